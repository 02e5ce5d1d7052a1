"""Executes a run of a scikit-learn estimator, on the same windows that a network would get."""

from typing import Any

import numpy as np

from mdcnn_tf.architectures import Architecture
from mdcnn_tf.errors import InputError
from mdcnn_tf.experiments import execute
from mdcnn_tf.experiments.run import Record, RecordingsByCondition, Run
from mdcnn_tf.experiments.run_data import RunData
from mdcnn_tf.signals.windows import Windows
from mdcnn_tf.training import estimators


def validate_estimator_run(run: Run) -> None:
    """Raise `InputError` if the run asks for a training method that needs a network."""
    reason = f"does not apply to {run.model}: it is a scikit-learn estimator, not a network"
    if run.adapt != "none":
        raise InputError(f"--adapt {run.adapt} {reason}")
    if run.recipe.augment:
        raise InputError(f"augmentation {reason}")


def execute_estimator_run(
    run: Run, recordings: RecordingsByCondition, architecture: Architecture | None = None
) -> Record:
    """Fit the estimator that `run` describes on its training windows, and test it.

    Args:
        run: The settings. Its recipe is not used.
        recordings: The recordings at each of `run.all_conditions`.
        architecture: The model's builders. By default, those of `run.model`.

    Returns:
        A record like a network's, but with no epochs, losses or parameter count.
    """
    data = RunData(run, recordings)
    classes = data.split.classes
    estimator = data.build_model(architecture, run.seed)
    estimators.fit_estimator(estimator, data.train, run.seed)

    def score_windows(windows: Windows) -> dict[str, Any]:
        one_hot = np.eye(len(classes))[estimators.predict_labels(estimator, windows)]
        scores = execute.score_predictions(one_hot, windows.labels)
        return {name: scores[name] for name in ("accuracy", "confusion")}

    record: Record = {
        "classes": classes,
        "trials": [
            score_windows(data.create_test_windows(trial))
            | {"curve": [], "overlap": data.compute_overlap(trial)}
            for trial in run.trials
        ],
        "history": {"loss": []},
        "epochs": 0,
        "train_windows": len(data.train),
        "parameters": None,
    }
    if len(data.validation):
        record["validation"] = score_windows(data.validation)
    return record
