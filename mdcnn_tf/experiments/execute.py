"""Executes the runs of networks: trains them, tests them and creates their records."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import keras
import numpy as np

from mdcnn_tf import backend
from mdcnn_tf.architectures import Architecture
from mdcnn_tf.experiments.run import Record, RecordingsByCondition, Run
from mdcnn_tf.experiments.run_data import RunData
from mdcnn_tf.signals.windows import Windows
from mdcnn_tf.training import adabn, domain_adaptation
from mdcnn_tf.training.fit import Trainer, Training
from mdcnn_tf.training.prediction import compute_accuracy


class Execution:
    """One run, with its windows and its untrained model.

    Args:
        run: The settings.
        recordings: The recordings at each of `run.all_conditions`.
        architecture: The model's builders. By default, those of `run.model`.
        checkpoint: A file that holds the training state after each epoch, for resuming.
        callbacks: Keras callbacks for the training.
    """

    def __init__(
        self,
        run: Run,
        recordings: RecordingsByCondition,
        architecture: Architecture | None = None,
        checkpoint: Path | None = None,
        callbacks: Sequence[keras.callbacks.Callback] = (),
    ) -> None:
        self.run = run
        self.data = data = RunData(run, recordings)
        watch = {"validation": data.validation} if run.recipe.patience else {}
        for index, trial in enumerate(run.trials):
            if run.mean_of_last and run.adapt != "adabn":
                watch[f"trial{index}"] = data.create_test_windows(trial)
        alignment = None
        if run.adapt in ("mmd", "dann"):
            target = data.create_unlabeled_windows(run.trials[0])
            alignment = domain_adaptation.Alignment(run.adapt, target)

        keras.utils.clear_session(free_memory=False)
        with backend.build_on_host():
            self.model = model = data.build_model(architecture, run.seed)
            self.training = Training(
                model, data.train, run.recipe, run.seed, watch, callbacks, checkpoint, alignment
            )

    def create_record(self, trial_results: Sequence[dict[str, Any]]) -> Record:
        """Return the finished run's record, from each trial's `score_predictions`."""
        run, split = self.run, self.data.split
        history = self.training.state.history
        for index, (trial, result) in enumerate(zip(run.trials, trial_results, strict=True)):
            result["curve"] = history.pop(f"trial{index}", [])
            if result["curve"]:
                result["accuracy"] = float(np.mean(result["curve"][-run.mean_of_last :]))
            result["overlap"] = self.data.compute_overlap(trial)
        custom = self.training.custom
        return {
            "classes": split.classes,
            "trials": list(trial_results),
            "history": history,
            "epochs": len(history["loss"]),
            "train_windows": len(split.train),
            "parameters": self.model.count_params(),
            "customizations": list(custom.customizations) if custom else [],
        }


def execute_stack(executions: Sequence[Execution], trainer: Trainer | None = None) -> list[Record]:
    """Train and test runs, and return their records.

    Args:
        executions: One run or, with JAX, several that have the same network and shapes.
        trainer: The trainer of earlier runs with this network and recipe, to reuse its compilation.
    """
    trainer = trainer or Trainer()
    first = executions[0]
    predict = trainer.get_epochs(first.training).predict
    adapt = adabn.AdaBN(first.model).apply if first.run.adapt == "adabn" else adabn.apply_adabn

    def log_adapted_accuracies(execution: Execution) -> keras.callbacks.Callback:
        def log_accuracies(_: int, logs: dict[str, float]) -> None:
            for index, trial in enumerate(execution.run.trials):
                with execution.data.prepare_test(trial, execution.model, adapt) as windows:
                    (probabilities,) = predict([execution.model], [windows])
                logs[f"trial{index}"] = compute_accuracy(probabilities, windows)

        return keras.callbacks.LambdaCallback(on_epoch_end=log_accuracies)

    for execution in executions:
        if execution.run.mean_of_last and execution.run.adapt == "adabn":
            execution.training.callbacks.callbacks.insert(0, log_adapted_accuracies(execution))
    trainer.train([execution.training for execution in executions])

    def score_models(window_sets: list[Windows]) -> list[dict[str, Any]]:
        outputs = predict([execution.model for execution in executions], window_sets)
        return list(map(score_predictions, outputs, (windows.labels for windows in window_sets)))

    results = []
    for trials in zip(*(execution.run.trials for execution in executions), strict=True):
        with ExitStack() as contexts:
            tests = (
                execution.data.prepare_test(trial, execution.model, adapt)
                for execution, trial in zip(executions, trials, strict=True)
            )
            results.append(score_models(list(map(contexts.enter_context, tests))))
    records = list(map(Execution.create_record, executions, zip(*results, strict=True)))
    if len(first.data.validation):
        scores = score_models([execution.data.validation for execution in executions])
        for record, score in zip(records, scores, strict=True):
            record["validation"] = score
    return records


def score_predictions(probabilities: np.ndarray, labels: np.ndarray) -> dict[str, Any]:
    """Return the accuracy, the cross-entropy and the confusion matrix."""
    confusion = np.zeros((probabilities.shape[1],) * 2, int)  # a row for each true class
    np.add.at(confusion, (labels, probabilities.argmax(axis=1)), 1)
    likelihoods = probabilities[np.arange(len(labels)), labels].astype(float)
    return {
        "accuracy": float(confusion.trace() / len(labels)),
        "loss": float(-np.log(likelihoods.clip(keras.config.epsilon())).mean()),
        "confusion": confusion.tolist(),
    }
