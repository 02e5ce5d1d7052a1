"""Extracts windows, the fixed-length inputs of a network, from recordings.

A window is stored as an offset in its recording. Its samples are copied only when they are needed.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mdcnn_tf.errors import InputError
from mdcnn_tf.signals.recording import Recording


class Segment(NamedTuple):
    """The part of a recording from sample `start` up to, but not including, sample `stop`."""

    recording: Recording
    start: int
    stop: int


def whole(recordings: Sequence[Recording]) -> list[Segment]:
    """Return one full-length segment for each recording."""
    return [Segment(recording, 0, len(recording.signal)) for recording in recordings]


@dataclass(frozen=True, eq=False)
class Windows:
    """A set of labelled windows of `length` samples each. Indexing it returns a subset."""

    segments: tuple[Segment, ...]
    length: int
    segment_indices: np.ndarray  # for each window: the index of its segment,
    starts: np.ndarray  # its offset in the recording,
    labels: np.ndarray  # and its class index

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, indices: np.ndarray | slice) -> "Windows":
        return replace(
            self,
            segment_indices=self.segment_indices[indices],
            starts=self.starts[indices],
            labels=self.labels[indices],
        )

    @property
    def channel_count(self) -> int:
        """The number of channels in a window."""
        return self.segments[0].recording.channel_count if self.segments else 1

    def samples(self) -> np.ndarray:
        """Return the samples, of shape (windows, length), or (windows, length, channels)."""
        channel_axis = (self.channel_count,) if self.channel_count > 1 else ()
        rows = np.empty((len(self), self.length, *channel_axis), np.float32)
        for row, segment_index, start in zip(rows, self.segment_indices, self.starts, strict=True):
            row[:] = self.segments[segment_index].recording.signal[start : start + self.length]
        return rows

    def with_samples(self, rows: np.ndarray) -> "Windows":
        """Return windows with the same labels whose samples are `rows`, such as noisy copies."""
        source = self.segments[0].recording
        signal = rows.reshape(-1, *rows.shape[2:])
        concatenated = Recording(
            signal, source.rate, "transformed windows", channels=source.channels
        )
        starts = np.arange(len(self)) * self.length
        segments = tuple(
            Segment(concatenated, start, start + self.length) for start in starts.tolist()
        )
        return Windows(segments, self.length, np.arange(len(self)), starts, self.labels)


def cut(
    segments: Sequence[Segment], length: int, windows_per_class: int, classes: Sequence[str]
) -> Windows:
    """Extract evenly spaced windows from segments (Algorithm 1 of the MDCNN paper).

    The windows overlap if the segments are too short to contain them end to end.

    Args:
        segments: The parts of labelled recordings to use, such as `whole(recordings)`.
        length: The number of samples in a window.
        windows_per_class: The number of windows of a class, divided equally among its recordings.
        classes: The class names. A window's label is the index of its class in this list.

    Returns:
        The windows, ordered by class and recording.

    Raises:
        InputError: If a recording has no segment of at least `length` samples.
    """
    segment_indices_by_label: dict[str, dict[Recording, list[int]]] = {}
    for index, segment in enumerate(segments):
        indices_by_recording = segment_indices_by_label.setdefault(segment.recording.label, {})
        indices_by_recording.setdefault(segment.recording, []).append(index)
    columns = [np.empty((3, 0), int)]
    for label, indices_by_recording in segment_indices_by_label.items():
        edges = np.linspace(0, windows_per_class, len(indices_by_recording) + 1).round().astype(int)
        for indices, window_count in zip(
            indices_by_recording.values(), np.diff(edges), strict=True
        ):
            recording_segments = [segments[index] for index in indices]
            local_indices, starts = _compute_window_starts(recording_segments, length, window_count)
            labels = np.full(window_count, classes.index(label))
            columns.append(np.stack([np.array(indices)[local_indices], starts, labels]))
    segment_indices, starts, labels = np.concatenate(columns, axis=1)
    return Windows(tuple(segments), length, segment_indices, starts, labels)


def _compute_window_starts(
    segments: list[Segment], length: int, window_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Space windows evenly over the segments. Return each window's segment index and start."""
    start_counts = np.array([max(0, stop - start - length + 1) for _, start, stop in segments])
    if not start_counts.any():
        max_length = max(stop - start for _, start, stop in segments)
        raise InputError(
            f"{segments[0].recording.name}: too short. Expected a segment of at least {length} "
            f"samples (one window), but the longest has {max_length}."
        )
    cumulative_counts = start_counts.cumsum()
    positions = np.linspace(0, cumulative_counts[-1] - 1, window_count).round().astype(int)
    local_indices = np.searchsorted(cumulative_counts, positions, side="right")
    offsets = [segment.start for segment in segments] - (cumulative_counts - start_counts)
    return local_indices, offsets[local_indices] + positions


def overlap_share(test: Windows, train: Windows) -> float:
    """Return the fraction of `test` windows that have a sample in common with a `train` window."""
    train_starts = _group_starts_by_recording(train)
    overlap_count = 0
    for checksum, starts in _group_starts_by_recording(test).items():
        sorted_starts = np.sort(train_starts.get(checksum, []))
        first = np.searchsorted(sorted_starts, starts - train.length, side="right")
        last = np.searchsorted(sorted_starts, starts + test.length, side="left")
        overlap_count += int((last > first).sum())
    return overlap_count / len(test)


def _group_starts_by_recording(windows: Windows) -> dict[str, np.ndarray]:
    # By checksum, so that a copy of a recording counts as that recording.
    checksums = np.array([segment.recording.checksum for segment in windows.segments])
    return {
        checksum: windows.starts[(checksums == checksum)[windows.segment_indices]]
        for checksum in set(checksums)
    }
