"""Concatenates recordings into one array, from which a training step gathers its windows."""

from collections.abc import Iterable

import numpy as np
from keras import KerasTensor as Tensor
from keras import ops

from mdcnn_tf.errors import InputError
from mdcnn_tf.signals.windows import Windows

MAX_SAMPLE_COUNT = 2**30  # an index is an int32, and the buffer is padded


class SampleBuffer:
    """The recordings of several sets of windows, end to end. Each recording occurs once.

    Raises:
        InputError: If they have more than `MAX_SAMPLE_COUNT` samples.
    """

    def __init__(self, window_sets: Iterable[Windows]) -> None:
        signals = (s.recording.signal for windows in window_sets for s in windows.segments)
        self.signals = {id(signal): signal for signal in signals}
        *offsets, self.sample_count = np.cumsum([0, *map(len, self.signals.values())]).tolist()
        if self.sample_count > MAX_SAMPLE_COUNT:
            raise InputError(
                f"expected at most {MAX_SAMPLE_COUNT:,} samples to train on, "
                f"but the recordings have {self.sample_count:,}"
            )
        self.offsets = dict(zip(self.signals, offsets, strict=True))
        self.channel_shape = next(iter(self.signals.values())).shape[1:]

    def create_tensor(self) -> Tensor:
        """Copy the samples to the device."""
        # Data sets of a similar size get one shape, so that XLA does not compile for each.
        padding = -self.sample_count % 2 ** max(0, self.sample_count.bit_length() - 3)
        zeros = np.zeros((padding, *self.channel_shape), np.float32)
        return ops.convert_to_tensor(np.concatenate([*self.signals.values(), zeros], dtype="f4"))

    def get_starts(self, windows: Windows) -> np.ndarray:
        """Return the index of each window's first sample."""
        offsets = np.array([self.offsets[id(s.recording.signal)] for s in windows.segments])
        return (offsets[windows.segment_indices] + windows.starts).astype(np.int32)
