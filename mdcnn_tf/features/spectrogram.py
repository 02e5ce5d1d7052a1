"""Power in equal frequency bands over time, on a logarithmic scale."""

from typing import Any

import keras
import numpy as np
from keras import KerasTensor as Tensor
from keras import ops

FLOOR = 1e-3  # 30 dB below a standardised window's mean power; weaker bands are mostly noise
MAX_CONVOLUTION_FRAME = 128  # samples; up to this length a convolution is faster than an FFT


def limit_frame_length(frame: int, sample_count: int) -> int:
    """Return `frame`, or the largest power of two up to `sample_count` if that is smaller."""
    return min(frame, 2 ** int(np.log2(sample_count)))


@keras.saving.register_keras_serializable("mdcnn_tf")
class LogSpectrogram(keras.layers.Layer):
    """Maps each window to its log power, with the shape (time, frequency band).

    Args:
        frame: The number of samples in a frame, which is tapered with a Hann window.
        hop: The number of samples between the starts of two frames.
        pool: The number of frames whose power is averaged into one time step.
        floor: The power that is added before the logarithm.
    """

    def __init__(
        self, frame: int, hop: int, pool: int, floor: float = FLOOR, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.frame = frame
        self.hop = hop
        self.pool = pool
        self.floor = floor
        taper = np.hanning(frame + 1)[:-1]
        self.taper = (taper / np.linalg.norm(taper)).astype(np.float32)

    def call(self, windows: Tensor) -> Tensor:
        if windows.shape[1] < self.frame:
            raise ValueError(
                f"Expected windows of at least frame={self.frame} samples. "
                f"Received: {windows.shape[1]}"
            )
        hop_count = windows.shape[1] // self.hop
        hops = ops.reshape(windows[:, : hop_count * self.hop], (-1, hop_count, self.hop))
        is_short = self.frame <= MAX_CONVOLUTION_FRAME
        power = self._compute_conv_power(hops) if is_short else self._compute_fft_power(hops)
        return ops.log(power + self.floor)

    def _compute_conv_power(self, hops: Tensor) -> Tensor:
        basis = np.fft.rfft(np.diag(self.taper))[:, 1:]
        filters = np.hstack([basis.real, basis.imag]).reshape(-1, self.hop, self.frame)
        squares = ops.square(ops.conv(hops, filters.astype(np.float32)))
        return ops.add(*ops.split(ops.average_pool(squares, self.pool, self.pool), 2, axis=-1))

    def _compute_fft_power(self, hops: Tensor) -> Tensor:
        hops_per_frame = self.frame // self.hop
        frame_count = hops.shape[1] - hops_per_frame + 1
        frames = ops.concatenate(
            [hops[:, offset : offset + frame_count] for offset in range(hops_per_frame)], axis=-1
        )
        real, imaginary = ops.rfft(frames * self.taper)
        power = ops.square(real) + ops.square(imaginary)
        return ops.average_pool(power, self.pool, self.pool)[..., 1:]

    def get_config(self) -> dict[str, Any]:
        names = ("frame", "hop", "pool", "floor")
        return super().get_config() | {name: getattr(self, name) for name in names}
