"""The discrete wavelet transform (equations 7 and 8 of the MDCNN paper)."""

from typing import Any

import keras
import numpy as np
import pywt
from keras import KerasTensor as Tensor
from keras import ops


@keras.saving.register_keras_serializable("mdcnn_tf")
class DWT(keras.layers.Layer):
    """Decomposes windows into wavelet bands, with the same values as `pywt.wavedec`.

    The output is the list [a_n, d_n, ..., d_1], in which every band has one channel.

    Args:
        wavelet: The name of a discrete wavelet in PyWavelets.
        level: The number of levels, n.
    """

    def __init__(self, wavelet: str = "db2", level: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if level < 1:
            raise ValueError(f"expected a level of at least 1, got {level}")
        self.wavelet = wavelet
        self.level = level
        low_pass, high_pass, *_ = pywt.Wavelet(wavelet).filter_bank
        # Reverse the filters, because a Keras convolution does not flip its kernel.
        self.filters = np.array([low_pass[::-1], high_pass[::-1]], np.float32).T[:, None]

    def call(self, windows: Tensor) -> list[Tensor]:
        approximation = ops.expand_dims(windows, -1)
        details = []
        tap_count = len(self.filters)
        for _ in range(self.level):
            padded = _pad_symmetrically(approximation, before=tap_count - 2, after=tap_count - 1)
            bands = ops.conv(padded, self.filters, strides=2)
            # Move the bands to the first axis, because splitting the last axis is far slower.
            approximation, detail = ops.unstack(ops.moveaxis(bands, -1, 0)[..., None])
            details.append(detail)
        return [approximation, *reversed(details)]

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"wavelet": self.wavelet, "level": self.level}


def _pad_symmetrically(signals: Tensor, before: int, after: int) -> Tensor:
    """Pad signals with `before` mirrored samples at the start, and `after` at the end.

    This is PyWavelets' symmetric padding. Unlike with `ops.pad`, it may be longer than the signal.
    """
    # TensorFlow Lite Micro cannot gather with 64-bit indices.
    indices = np.pad(np.arange(signals.shape[1], dtype=np.int32), (before, after), "symmetric")
    head = [ops.take(signals, indices[:before], axis=1)] if before else []
    tail = ops.take(signals, indices[-after:], axis=1)
    return ops.concatenate([*head, signals, tail], axis=1)
