"""Times MDCNN in plain Keras, ONNX Runtime and LiteRT. Prints microseconds per window."""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path

import keras  # before the package, so that the baseline keeps TensorFlow's default settings
import numpy as np
import onnxruntime
import pywt

import mdcnn_tf
from mdcnn_tf import datasets
from mdcnn_tf.experiments.inspection import measure_median_seconds

RATE = 12_000
WINDOW = 2048


def compute_numpy_features(windows: np.ndarray) -> dict[str, np.ndarray]:
    approximation, detail = pywt.dwt(windows, "db2")
    mean = windows.mean(1)
    std = windows.std(1)
    scores = (windows - mean[:, None]) / std[:, None]
    squares = scores * scores
    moments = [(squares * scores).mean(1), (squares * squares).mean(1)]
    return {
        "time": windows[..., None],
        "frequency_a1": approximation[..., None],
        "frequency_d1": detail[..., None],
        "statistics": np.stack([mean, windows.max(1), windows.min(1), std, *moments], 1),
    }


def compare_runtimes(directory: Path, signal: np.ndarray) -> dict[str, list[float]]:
    network = mdcnn_tf.load_model(directory / "m.keras").get_layer("network")
    lite_model = mdcnn_tf.open_model(directory / "m.tflite")
    windows = signal[: len(signal) // WINDOW * WINDOW].reshape(-1, WINDOW)
    onnx_session = onnxruntime.InferenceSession(directory / "m.onnx")
    batches = np.array_split(windows, len(windows) // 32)

    def time_per_window(function: Callable[[], object], window_count: int) -> float:
        return 1e6 * measure_median_seconds(function, 2) / window_count

    single_time = time_per_window(lambda: lite_model(windows[:1]), 1)
    batch_time = time_per_window(lambda: lite_model(windows), len(windows))
    keras_time = time_per_window(
        lambda: network.predict(compute_numpy_features(windows), verbose=0), len(windows)
    )
    return {
        "One window, beside plain Keras": [
            time_per_window(
                lambda: network.predict_on_batch(compute_numpy_features(windows[:1])), 1
            ),
            single_time,
        ],
        "One window, beside ONNX Runtime": [
            time_per_window(lambda: onnx_session.run(None, {"window": windows[:1]}), 1),
            single_time,
        ],
        "Ten minutes, beside plain Keras": [keras_time, batch_time],
        "Ten minutes, beside ONNX Runtime": [
            time_per_window(
                lambda: [onnx_session.run(None, {"window": batch}) for batch in batches],
                len(windows),
            ),
            batch_time,
        ],
        "Ten minutes with the checks of `predict`, beside plain Keras": [
            keras_time,
            time_per_window(lambda: mdcnn_tf.predict(lite_model, signal, rate=RATE), len(windows)),
        ],
    }


if __name__ == "__main__":
    keras.ops.zeros(1)  # starts TensorFlow with its default threads, before the package can
    with tempfile.TemporaryDirectory() as temporary:
        directory = Path(temporary)
        mdcnn_tf.train("simulated:0", directory / "m.keras", model="mdcnn", epochs=1)
        mdcnn_tf.export(directory / "m.keras", directory / "m.tflite")
        mdcnn_tf.export(directory / "m.keras", directory / "m.onnx")
        signal = np.resize(datasets.load("cwru", ["1"], datasets.SIMULATED)[1].signal, 600 * RATE)
        print(json.dumps(compare_runtimes(directory, signal)))
