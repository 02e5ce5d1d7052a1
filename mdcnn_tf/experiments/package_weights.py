"""Packages a stored run's weights, for `models.build(name, weights="cwru")`. For maintainers.

Run `python -m mdcnn_tf.experiments.package_weights RECORD.json`. The run's .keras file must be
beside its record.
"""

import json
import sys
from pathlib import Path

import numpy as np

from mdcnn_tf import models
from mdcnn_tf.architectures import get_weights_path
from mdcnn_tf.errors import InputError, exit_on_input_error
from mdcnn_tf.experiments import data, store
from mdcnn_tf.models._pretrained import WeightsInfo, write_weights


def package_weights(record_path: Path) -> WeightsInfo:
    """Replace the packaged weights of a run's model with the run's own, and return their metadata.

    Raises:
        InputError: If the run is not a plain training on CWRU of a model with packaged weights.
    """
    run, record = store.read_record(record_path)
    is_plain = not (run.feature_options or run.network_options) and len(run.trials) == 1
    if not (is_plain and run.source == "official"):
        raise InputError(
            f"{record_path}: expected a run on official data, with default options and one test"
        )
    path = get_weights_path(run.model, run.dataset.partition("-")[0])
    model = models.build(run.model, run.sampling.length, len(record["classes"]))
    model.load_weights(record_path.with_suffix(".keras"))
    # The record's accuracy may be a mean over epochs, but its confusion matrix is of these weights.
    confusion = np.array(record["trials"][0]["confusion"])
    info = WeightsInfo(
        class_names=record["classes"],
        sample_rate=data.get_dataset(run.dataset, {}).rate,
        window=run.sampling.length,
        test_accuracy=float(confusion.trace() / confusion.sum()),
        settings=json.loads(record_path.read_bytes())["settings"],
    )
    write_weights(path, model.get_layer("network"), info)
    return info


if __name__ == "__main__":
    with exit_on_input_error():
        for argument in sys.argv[1:]:
            print(f"{argument}: test accuracy {package_weights(Path(argument)).test_accuracy:.2%}")
