"""Statistics of a window (equations 9 to 14 of the MDCNN paper), and layers that rescale it."""

import keras
from keras import KerasTensor as Tensor
from keras import ops

NAMES = ("mean", "max", "min", "std", "skewness", "kurtosis")
EPSILON = 1e-18  # far below any sensor's resolution, in any unit


def standardize_windows(windows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Scale each window to zero mean and unit variance.

    Args:
        windows: A tensor with one window in each row.

    Returns:
        The z-scores, a column of means, and a column of population standard deviations. The
        z-scores of a constant window are all zero.
    """
    # Subtracting the first sample makes a constant window exactly zero, with no rounding error.
    first_samples = windows[:, :1]
    shifted = windows - first_samples
    mean = ops.mean(shifted, axis=1, keepdims=True)
    centered = shifted - mean
    std = ops.sqrt(ops.mean(ops.square(centered), axis=1, keepdims=True))
    return centered * (1 / ops.maximum(std, EPSILON)), mean + first_samples, std


@keras.saving.register_keras_serializable("mdcnn_tf")
class Statistics(keras.layers.Layer):
    """Computes the statistics in `NAMES`. As in the paper, Gaussian noise has kurtosis 3."""

    def call(self, windows: Tensor) -> Tensor:
        z_scores, mean, std = standardize_windows(windows)
        squares = ops.square(z_scores)
        skewness = ops.mean(squares * z_scores, axis=1, keepdims=True)
        kurtosis = ops.mean(ops.square(squares), axis=1, keepdims=True)
        maximum = ops.max(windows, axis=1, keepdims=True)
        minimum = -ops.max(-windows, axis=1, keepdims=True)  # older TFLite Micro has no minimum
        return ops.concatenate([mean, maximum, minimum, std, skewness, kurtosis], axis=1)


@keras.saving.register_keras_serializable("mdcnn_tf")
class Standardise(keras.layers.Layer):
    """Removes a sensor's gain and offset from each window."""

    def call(self, windows: Tensor) -> Tensor:
        return standardize_windows(windows)[0]


@keras.saving.register_keras_serializable("mdcnn_tf")
class UnitRange(keras.layers.Layer):
    """Rescales each window or image linearly to the range [-1, 1]."""

    def call(self, batch: Tensor) -> Tensor:
        axes = list(range(1, len(batch.shape)))
        minimum = ops.min(batch, axis=axes, keepdims=True)
        span = ops.max(batch, axis=axes, keepdims=True) - minimum
        return (batch - (minimum + span / 2)) * (2 / ops.maximum(span, EPSILON))
