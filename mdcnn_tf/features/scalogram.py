"""The continuous wavelet transform, which makes the input image of MLKDCE-PBiLSTM."""

from functools import cache
from typing import Any, Self

import keras
import numpy as np
import pywt
from keras import KerasTensor as Tensor
from keras import ops

IMAGE_SIZE = 100  # the image has this many time steps and this many frequencies
PRECISION = 12  # sample a wavelet at 2**12 points; PyWavelets' default depends on its version


@keras.saving.register_keras_serializable("mdcnn_tf")
class Scalogram(keras.layers.Layer):
    """Transforms each window into a square image, with the same values as `pywt.cwt`.

    The image's first axis is time, in even steps.

    Args:
        wavelet: The name of a continuous wavelet in PyWavelets. A real wavelet gives signed
            coefficients, and a complex wavelet gives magnitudes.
        size: The image's height and width. A window must have at least this many samples.
        axis: The image's second axis. "frequency" has even steps up to half the sample rate, and
            "scale" has the scales 1 to `size`.
    """

    def __init__(
        self, wavelet: str = "morl", size: int = IMAGE_SIZE, axis: str = "frequency", **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.wavelet = wavelet
        self.size = size
        self.axis = axis

    def call(self, windows: Tensor) -> Tensor:
        length = windows.shape[1]
        if length < self.size:
            raise ValueError(f"expected windows of at least size={self.size} samples, got {length}")
        filters = _compute_filters(self.wavelet, self.size, self.axis, length)
        if length == self.size:
            # For such a short window, one matrix product is the fastest way to apply the filters.
            lags = np.subtract.outer(np.arange(length), np.arange(length)) + length - 1
            product = ops.matmul(windows, filters[lags].reshape(length, -1))
            image = ops.reshape(product, (-1, self.size, filters.shape[1]))
        else:
            padded = ops.pad(windows, [(0, 0), (length - 1, length - 1)])
            image = ops.conv(padded[:, :, None], filters[:, None], strides=length // self.size)
            image = image[:, : self.size]
        if filters.shape[1] == self.size:
            return image
        real, imaginary = ops.split(image, 2, axis=-1)
        return ops.sqrt(ops.square(real) + ops.square(imaginary))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "wavelet": self.wavelet,
            "size": self.size,
            "axis": self.axis,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        # Version 1.0.0 had only the scale axis, and did not store it.
        return super().from_config({"axis": "scale"} | config)


def compute_scales(wavelet: str, size: int, axis: str) -> np.ndarray:
    """Return the wavelet's scale at each of the `size` indices of the image's second axis."""
    if axis not in ("frequency", "scale"):
        raise ValueError(f'expected axis="frequency" or axis="scale", got {axis!r}')
    steps = np.arange(1, size + 1)
    return steps if axis == "scale" else pywt.frequency2scale(wavelet, steps / (2 * size))


@cache
def _compute_filters(wavelet: str, size: int, axis: str, length: int) -> np.ndarray:
    """Return the filters that transform windows of `length` samples, one column for each scale.

    They are PyWavelets' impulse response, which defines the transform because it is linear and
    time-invariant. For a complex wavelet, the real parts precede the imaginary parts.
    """
    impulse = np.zeros(2 * length - 1)
    impulse[length - 1] = 1
    response, _ = pywt.cwt(
        impulse, compute_scales(wavelet, size, axis), wavelet, precision=PRECISION
    )
    if np.iscomplexobj(response):
        response = np.concatenate([response.real, response.imag])
    return np.ascontiguousarray(response.T[::-1], np.float32)
