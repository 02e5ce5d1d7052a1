"""Times the Python API on simulated arrays, after the imports. Prints milliseconds per call.

The last rows are the ratios of the time of `predict` to that of the exported model alone.
"""

import json
import tempfile
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import mdcnn_tf
from mdcnn_tf.datasets.simulated import Fault, simulate
from mdcnn_tf.experiments.inspection import measure_median_seconds
from mdcnn_tf.signals.bearing import BEARINGS

SAMPLE_RATE = 25_600
OTHER_SAMPLE_RATE = 44_100
RPM = 1450
MODELS = ("robust", "mdcnn")
DURATIONS = (1, 10, 600)  # seconds


def make_signal(location: str, seconds: int, rate: int = SAMPLE_RATE, seed: int = 1) -> np.ndarray:
    return simulate(Fault(location, 2, location), BEARINGS["6205"], RPM, rate, seconds, seed)


def make_calls(directory: Path, seconds: int) -> dict[str, Callable[[], object]]:
    lite_model = mdcnn_tf.open_model(directory / "robust.tflite")
    keras_model = mdcnn_tf.open_model(directory / "robust.keras")
    signal = make_signal("inner", seconds)
    other_rate_signal = make_signal("inner", seconds, OTHER_SAMPLE_RATE)
    return {
        "predict, exported": partial(mdcnn_tf.predict, lite_model, signal, rate=SAMPLE_RATE),
        "predict, exported, resampling": partial(
            mdcnn_tf.predict, lite_model, other_rate_signal, rate=OTHER_SAMPLE_RATE
        ),
        "predict, Keras": partial(mdcnn_tf.predict, keras_model, signal, rate=SAMPLE_RATE),
        "evaluate, exported": partial(
            mdcnn_tf.evaluate, lite_model, {"inner": signal}, rate=SAMPLE_RATE
        ),
        "envelope": partial(mdcnn_tf.envelope, signal, RPM, "6205", rate=SAMPLE_RATE),
    }


def measure_check_ratio(path: Path, seconds: int) -> float:
    """Return how many times as long `predict` takes as the model does on the same windows."""
    model = mdcnn_tf.open_model(path)
    signal = make_signal("inner", seconds)
    window_length = model.card.window
    windows = signal[: len(signal) // window_length * window_length].reshape(-1, window_length)
    checked_seconds = measure_median_seconds(
        partial(mdcnn_tf.predict, model, signal, rate=SAMPLE_RATE)
    )
    return checked_seconds / measure_median_seconds(partial(model, windows))


if __name__ == "__main__":
    rows: dict[str, dict[str, float]] = defaultdict(dict)
    with tempfile.TemporaryDirectory() as temporary:
        directory = Path(temporary)
        data = {label: make_signal(label, 10, seed=0) for label in ("inner", "outer", "ball")}
        for name in MODELS:
            path = directory / f"{name}.keras"
            mdcnn_tf.train(data, path, model=name, rate=SAMPLE_RATE, epochs=1)
            mdcnn_tf.export(path, path.with_suffix(".tflite"))
        for seconds in DURATIONS:
            for name, call in make_calls(directory, seconds).items():
                rows[name][f"{seconds} s"] = 1e3 * measure_median_seconds(call)
            for name in MODELS:
                ratio = measure_check_ratio(directory / f"{name}.tflite", seconds)
                rows[f"ratio of predict to the model alone, {name}"][f"{seconds} s"] = ratio
    print(json.dumps(rows))
