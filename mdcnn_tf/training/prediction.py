"""Applies a model to windows, in batches of one size."""

import math
from collections.abc import Iterator

import keras
import numpy as np

from mdcnn_tf.signals.windows import Windows

BATCH_SIZE = 128


def generate_batches(windows: Windows, min_window_count: int = 0) -> Iterator[np.ndarray]:
    """Yield the samples in batches. Repeats fill the last, since each size is traced anew."""
    batch_count = math.ceil(max(len(windows), min_window_count) / BATCH_SIZE)
    for indices in np.resize(np.arange(len(windows)), (batch_count, BATCH_SIZE)):
        yield windows[indices].samples()


def compute_accuracy(probabilities: np.ndarray, windows: Windows) -> float:
    """Return the fraction of `windows` whose label is the most probable class."""
    return float(np.mean(probabilities[: len(windows)].argmax(axis=1) == windows.labels))


def predict(model: keras.Model, windows: Windows) -> np.ndarray:
    """Return the model's output as an array with one row for each window."""
    if keras.backend.backend() == "tensorflow":
        model.jit_compile = False  # on a GPU, Keras would choose XLA, which cannot use cuDNN's LSTM
    outputs = [model.predict_on_batch(batch) for batch in generate_batches(windows)]
    return np.concatenate(outputs)[: len(windows)]


def accuracy(model: keras.Model, windows: Windows) -> float:
    """Return the fraction of the windows that the model classifies correctly."""
    return compute_accuracy(predict(model, windows), windows)
