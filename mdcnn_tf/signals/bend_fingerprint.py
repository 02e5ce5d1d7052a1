"""Matches the fingerprints of model formats 1 and 2. New models store those of fingerprint.py.

Such a fingerprint is a list of landmarks. A landmark is a position in the signal and a pattern of
64 bits, which are the signs of the second difference (the bend) at each of the next 64 samples.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from mdcnn_tf.signals.recording import Recording
from mdcnn_tf.signals.resampling import get_rate_ratio, resample

MIN_MATCHING_LANDMARKS = 3  # this many show that two recordings share samples
HASH_BITS = 22
END_SECONDS = 1.0
MAX_PHASES = 32

# One row for each landmark: its position and its pattern, as 64-bit integers.
BendFingerprint = np.ndarray


def _compute_patterns(is_convex: np.ndarray) -> np.ndarray:
    """Return the 64-bit pattern that starts at every eighth sample."""
    packed = np.packbits(is_convex)
    return np.ndarray(max(0, len(packed) - 8), "<u8", packed, strides=(1,))


def _hash_patterns(patterns: np.ndarray) -> np.ndarray:
    """Fibonacci hashing: the product's top bits depend on every bit of the pattern."""
    return ((patterns * np.uint64(0x9E3779B97F4A7C15)) >> (64 - HASH_BITS)).view(np.int64)


class BendIndex:
    """The fingerprints of indexed recordings, all at one sample rate, prepared for searching."""

    def __init__(self, fingerprints: Sequence[BendFingerprint], rate: float) -> None:
        self.rate = rate
        landmarks = np.concatenate([np.empty((0, 2), np.uint64), *fingerprints])
        order = np.argsort(landmarks[:, 1])
        self.positions = landmarks[order, 0].astype(int)
        self.patterns = landmarks[order, 1]
        self.recording_indices = np.repeat(
            np.arange(len(fingerprints)), list(map(len, fingerprints))
        )[order]
        # One look-up in this table rules out nearly every pattern, much faster than a search.
        self.has_hash = np.zeros(2**HASH_BITS, bool)
        self.has_hash[_hash_patterns(self.patterns)] = True

    def find_matches(self, recording: Recording) -> set[int]:
        """Return the indices of the indexed recordings that share samples with `recording`."""
        matches: set[int] = set()
        for signal in self._iterate_resampled(recording):
            bends = np.diff(signal, 2)
            matches |= self._match_landmarks(bends > 0)
            matches |= self._match_landmarks(bends < 0)  # a copy may be negated
        return matches

    def _iterate_resampled(self, recording: Recording) -> Iterator[np.ndarray]:
        """Yield the signal at the index's rate, and then shifted versions of its two ends.

        Resampling gives different values if it starts at a different sample, and a shortened copy
        may start anywhere. So the ends are also resampled from each of the next few samples.
        """
        yield resample(recording, self.rate).signal
        phase_count = get_rate_ratio(self.rate, recording.rate).denominator
        signal = recording.signal
        length = int(END_SECONDS * recording.rate)
        for end in (
            (signal[:length], signal[-length:]) if 1 < phase_count < len(signal) // 8 else ()
        ):
            for phase in range(min(phase_count, MAX_PHASES)):
                yield resample(replace(recording, signal=end[phase:]), self.rate).signal

    def _match_landmarks(self, is_convex: np.ndarray) -> set[int]:
        """Return the indexed recordings with enough matching landmarks at one offset."""
        votes: Counter[tuple[int, int]] = Counter()
        for shift in range(8):
            patterns = _compute_patterns(is_convex[shift:])
            hits = np.flatnonzero(self.has_hash[_hash_patterns(patterns)])
            starts = np.searchsorted(self.patterns, patterns[hits])
            stops = np.searchsorted(self.patterns, patterns[hits], "right")
            ranges = np.column_stack([hits, starts, stops])[stops > starts]
            for byte, start, stop in ranges.tolist():
                offsets = 8 * byte + shift - self.positions[start:stop]
                votes.update(
                    zip(self.recording_indices[start:stop].tolist(), offsets.tolist(), strict=True)
                )
        return {index for (index, _), count in votes.items() if count >= MIN_MATCHING_LANDMARKS}
