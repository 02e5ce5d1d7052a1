"""Searches fingerprints for the recordings of which a new one is a copy or an excerpt.

A hash look-up proposes alignments, and the bit error rate of the codes around each one decides.
Independent noise gives a rate of 0.5. But a faulty bearing repeats its impacts so exactly that two
recordings of it can fall below 0.1. So a match must also be far better than the other alignments.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mdcnn_tf.signals import fingerprint
from mdcnn_tf.signals.fingerprint import CODE_BITS, FRAME, CodeSequence, Fingerprint
from mdcnn_tf.signals.recording import Recording
from mdcnn_tf.signals.resampling import resample
from mdcnn_tf.signals.whitening import fit_whitening_filter, is_periodic, whiten

QUERY_HOP = 4  # samples between a query's codes, because an excerpt may start at any sample
KEY_BITS = 22  # a code's lowest bits are its key in the look-up
KEY_COUNT = 2**KEY_BITS
CODES_PER_BATCH = 2**14
MAX_SHORT_QUERY_LENGTH = 2000  # codes
MAX_CANDIDATES = 8  # for a key or a batch, so that periodic signals do not take quadratic time
MAX_CANDIDATE_ERROR_RATE = 0.3

# A match is either a short span with few errors, or a long span that is far better than the rest.
MIN_SPAN = 12  # codes
SHORT_SPAN = 32
MAX_SHORT_ERROR_RATE = 0.1
TOLERANCE_BITS = 10  # subtracted from the permitted errors, which makes a shorter span stricter
MIN_SHIFTED_RATIO = 4  # of the errors at any other alignment with the same recording
MIN_OTHER_RATIO = 2.5  # of the errors with any recording that is not a copy too
LONG_SPAN = 96
MIN_LONG_SECONDS = 1
MIN_LONG_GAP = 0.2  # by which the error rate is higher at any other alignment


class FingerprintIndex:
    """A searchable set of fingerprints.

    Args:
        fingerprints: Results of `compute_fingerprint`.
        rate: The sample rate, in Hz, of the recordings that they were computed from.
    """

    def __init__(self, fingerprints: Sequence[Fingerprint], rate: float) -> None:
        self.rate = rate
        self.coarse = _CodeIndex([entry.coarse for entry in fingerprints], fingerprint.COARSE_HOP)
        self.fine = _CodeIndex([entry.fine for entry in fingerprints], fingerprint.FINE_HOP)

    def find_matches(self, recording: Recording) -> set[int]:
        """Return the indices of the fingerprints whose recordings share samples with this one."""
        recording = replace(resample(recording, self.rate), rate=self.rate)
        return self.coarse.search(fingerprint.decimate(recording)) | self.fine.search(recording)


class _Spans(NamedTuple):
    """Runs of stored codes, each aligned with the query. Every field has one value per run."""

    positions: np.ndarray  # of the first code, in the query
    indices: np.ndarray  # of the first code, in the stored codes
    counts: np.ndarray
    error_rates: np.ndarray

    def select(self, rows: np.ndarray | list[int]) -> "_Spans":
        return _Spans(*(field[rows] for field in self))


def _find_first_indices(values: np.ndarray) -> np.ndarray:
    """Return the index at which each distinct value first occurs, in ascending order."""
    return np.sort(np.unique(values, return_index=True)[1])


class _CodeIndex:
    """The codes of several signals, stored at every `hop`-th sample and sorted by key."""

    def __init__(self, sequences: Sequence[CodeSequence], hop: int) -> None:
        self.sequences = sequences
        self.hop = hop
        self.codes = np.concatenate([np.empty(0, np.uint32), *(codes for codes, _ in sequences)])
        self.edges = np.cumsum([0, *(len(codes) for codes, _ in sequences)])
        self.order = np.argsort(self.codes % KEY_COUNT, kind="stable")
        self.keys = self.codes[self.order] % KEY_COUNT
        self.has_key = np.zeros(KEY_COUNT, bool)  # much faster than a search for every code
        self.has_key[self.keys] = True

    def search(self, recording: Recording) -> set[int]:
        """Return the indices of the sequences of which a span occurs in `recording`."""
        matches: set[int] = set()
        if not len(self.codes):
            return matches
        signal = recording.signal
        residual = whiten(signal, fit_whitening_filter(signal))
        query = fingerprint.compute_codes(residual, QUERY_HOP)
        # A burst has no other alignments that would show its period, so it must match exactly.
        is_exact = len(residual) < SHORT_SPAN * self.hop and is_periodic(residual)
        max_error_rate = 0 if is_exact else MAX_SHORT_ERROR_RATE
        for start in range(0, len(query), CODES_PER_BATCH):
            candidates = self._find_candidates(query, start)
            sequence_ids = self._get_sequence_ids(candidates.indices)
            for row in _find_first_indices(sequence_ids)[:MAX_CANDIDATES]:
                span = candidates.select([row])
                if sequence_ids[row] not in matches and (
                    self._is_short_match(signal, query, span, candidates, max_error_rate)
                    or self._is_long_match(query, span, recording.rate)
                ):
                    matches.add(int(sequence_ids[row]))
        return matches

    def _get_sequence_ids(self, indices: np.ndarray) -> np.ndarray:
        """Return the index of the sequence that holds each of these stored codes."""
        return np.searchsorted(self.edges, indices, "right") - 1

    def _find_candidates(self, query: np.ndarray, start: int) -> _Spans:
        """Return the spans around the equal keys in one batch of `query`, the best one first."""
        keys = query[start : start + CODES_PER_BATCH] % KEY_COUNT
        # A short query may have no key without errors, so it also tries each with one bit flipped.
        flips = 2 ** np.arange(KEY_BITS + 1 if len(query) < MAX_SHORT_QUERY_LENGTH else 1) // 2
        keys = (keys[:, None] ^ flips.astype(np.uint32)).ravel()
        hits = np.flatnonzero(self.has_key[keys])
        first_indices = np.searchsorted(self.keys, keys[hits])
        counts = np.searchsorted(self.keys, keys[hits], "right") - first_indices
        rows, ranks = np.nonzero(np.arange(MAX_CANDIDATES) < counts[:, None])
        positions = start + hits[rows] // len(flips)
        indices = self.order[first_indices[rows] + ranks]
        spans = self._compare_spans(query, positions, indices, SHORT_SPAN)
        # Of equally good spans, the longest comes first.
        ranking = np.lexsort([-spans.counts, spans.error_rates])
        return spans.select(ranking[spans.error_rates[ranking] <= MAX_CANDIDATE_ERROR_RATE])

    def _is_short_match(
        self, signal: np.ndarray, query: np.ndarray, span: _Spans, candidates: _Spans, limit: float
    ) -> bool:
        tolerance = TOLERANCE_BITS / (CODE_BITS * span.counts[0])
        limit = max(0, limit - tolerance)
        error_rate = span.error_rates[0]
        if error_rate:
            error_rate = min(error_rate, self._refine_error_rate(signal, span))
        if error_rate > limit:
            return False
        if (
            self._compute_shifted_error_rate(query, span, SHORT_SPAN)
            <= MIN_SHIFTED_RATIO * error_rate + tolerance
        ):
            return False
        # Copies form a cluster of low error rates. Recordings of a repetitive machine leave no gap.
        sequence_ids = self._get_sequence_ids(candidates.indices)
        is_competitor = sequence_ids != self._get_sequence_ids(span.indices)
        is_competitor &= (
            np.abs(candidates.positions - span.positions) < SHORT_SPAN * self.hop // QUERY_HOP
        )
        rates = candidates.error_rates[is_competitor][
            _find_first_indices(sequence_ids[is_competitor])
        ]
        rates = np.r_[error_rate, rates[rates > error_rate], 0.5]
        is_gap = rates[1:] > MIN_OTHER_RATIO * rates[:-1] + tolerance
        return bool(np.any(is_gap & (rates[:-1] <= limit)))

    def _is_long_match(self, query: np.ndarray, span: _Spans, sample_rate: float) -> bool:
        span = self._compare_spans(query, span.positions, span.indices, LONG_SPAN)
        return (
            span.counts[0] == LONG_SPAN
            and LONG_SPAN * self.hop >= MIN_LONG_SECONDS * sample_rate
            and self._compute_shifted_error_rate(query, span, LONG_SPAN)
            > span.error_rates[0] + MIN_LONG_GAP
        )

    def _compare_spans(
        self, query: np.ndarray, positions: np.ndarray, indices: np.ndarray, length: int
    ) -> _Spans:
        """Return a span of up to `length` codes around each aligned position and index.

        Its error rate is 1 if the query and the stored sequence overlap too little.
        """
        stride = self.hop // QUERY_HOP
        sequence_ids = self._get_sequence_ids(indices)
        starts = self.edges[sequence_ids]
        stops = self.edges[sequence_ids + 1]
        before = np.minimum(indices - starts, positions // stride)
        after = np.minimum(stops - 1 - indices, (len(query) - 1 - positions) // stride)
        counts = np.minimum(before + 1 + after, length)
        steps = np.clip(-length // 2, -before, after + 1 - counts)[:, None] + np.arange(length)
        span_positions = positions[:, None] + stride * steps
        span_indices = indices[:, None] + steps
        differences = query.take(span_positions, mode="clip")
        differences ^= self.codes.take(span_indices, mode="clip")
        errors = np.bitwise_count(differences).sum(axis=1, where=steps <= after[:, None])
        min_counts = np.minimum(stops - starts, min(MIN_SPAN, len(query) // stride)).clip(2)
        error_rates = np.where(counts >= min_counts, errors / (CODE_BITS * counts), 1)
        return _Spans(span_positions[:, 0], span_indices[:, 0], counts, error_rates)

    def _refine_error_rate(self, signal: np.ndarray, span: _Spans) -> float:
        """Return one span's error rate with the stored whitening filter, at the best sample."""
        position, index, count, _ = (field.item() for field in span)
        whitening_filter = self.sequences[int(self._get_sequence_ids(index))].whitening_filter
        start = position * QUERY_HOP
        excerpt = signal[max(0, start - FRAME) : start + count * self.hop + 3 * FRAME]
        codes = fingerprint.compute_codes(whiten(excerpt, whitening_filter), 1)
        extent = (count - 1) * self.hop + 1
        if len(codes) < extent:
            return 1
        alignments = sliding_window_view(codes, extent)[:, :: self.hop]
        errors = np.bitwise_count(alignments ^ self.codes[index : index + count]).sum(axis=1)
        return errors.min() / (CODE_BITS * count)

    def _compute_shifted_error_rate(self, query: np.ndarray, span: _Spans, length: int) -> float:
        """Return the lowest error rate at other alignments. It is low for a periodic signal."""
        shifts = np.arange(FRAME // 2, SHORT_SPAN * fingerprint.COARSE_HOP, QUERY_HOP) // QUERY_HOP
        middle = span.counts // 2
        positions = span.positions + middle * (self.hop // QUERY_HOP) + np.r_[-shifts, shifts]
        positions = positions[(positions >= 0) & (positions < len(query))]
        spans = self._compare_spans(query, positions, span.indices + middle, length)
        return spans.error_rates.min(initial=0.5)
