"""Groups a recording's windows into blocks, and tests whether a change in some of them persists."""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import TypedDict

import numpy as np

BLOCK_SECONDS = 1 / 6  # long enough for several impacts, so that one block can be classified
MIN_BLOCK_LENGTH = 1024  # samples, for a stable spectrum
MIN_CONSECUTIVE_BLOCKS = 3  # a single transient can overlap two
MIN_INTERMITTENT_FRACTION = 0.1  # of all blocks, for an intermittent fault
MAX_DESCRIBED_INTERVALS = 4


class LabeledInterval(TypedDict):
    """A time interval of a recording, in seconds, and its label."""

    start: float
    end: float
    label: str | None


class Blocks:
    """Consecutive windows, joined into blocks. The remaining windows belong to the last block.

    Args:
        windows: A recording's windows, as rows. Several channels are a third axis.
        sample_rate: Its sample rate in Hz.
    """

    def __init__(self, windows: np.ndarray, sample_rate: float) -> None:
        window_count, window_length, *channel_axis = windows.shape
        min_length = max(BLOCK_SECONDS * sample_rate, MIN_BLOCK_LENGTH)
        windows_per_block = min(window_count, math.ceil(min_length / window_length))
        block_count = window_count // windows_per_block
        self.samples = windows[: block_count * windows_per_block].reshape(
            block_count, -1, *channel_axis
        )
        # For each window, the index of its block.
        self.indices = np.minimum(np.arange(window_count) // windows_per_block, block_count - 1)
        self.window_seconds = window_length / sample_rate

    def average_rows(self, values: np.ndarray) -> np.ndarray:
        """Return the mean in each block of `values`, which has a row for each window."""
        starts = np.searchsorted(self.indices, np.arange(len(self.samples)))
        return (np.add.reduceat(values, starts).T / np.bincount(self.indices)).T

    def merge_labels(self, labels: Sequence[str | None]) -> list[LabeledInterval]:
        """Return an interval for each run of equal block labels, or [] if there is only one run."""
        intervals = []
        start = 0.0
        for label, run in groupby(labels[index] for index in self.indices.tolist()):
            end = start + len(list(run)) * self.window_seconds
            intervals.append(LabeledInterval(start=round(start, 4), end=round(end, 4), label=label))
            start = end
        return intervals if len(intervals) > 1 else []


def is_persistent(mask: np.ndarray) -> bool:
    """Return whether `mask` selects three consecutive blocks, or a tenth of all the blocks."""
    # A change at the start or end may continue outside the recording, so it gets one more block.
    run_length = np.convolve(np.pad(mask, 1, "edge"), np.ones(MIN_CONSECUTIVE_BLOCKS)).max()
    is_intermittent = mask.mean() >= MIN_INTERMITTENT_FRACTION and (mask.sum() > 1 or len(mask) < 4)
    return bool(run_length >= MIN_CONSECUTIVE_BLOCKS or is_intermittent)


def describe_intervals(intervals: list[LabeledInterval], default_label: str) -> str:
    """Return the intervals as text, with `default_label` for those that have no label."""
    description = ", ".join(
        f"{interval['label'] or default_label} from {interval['start']:.1f} to "
        f"{interval['end']:.1f} s"
        for interval in intervals[:MAX_DESCRIBED_INTERVALS]
    )
    return description + (", and so on" if len(intervals) > MAX_DESCRIBED_INTERVALS else "")
