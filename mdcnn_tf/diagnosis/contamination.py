"""Detects faulty recordings in a training set that is labelled as healthy.

One such recording would widen the limits until the same fault raised no alarm. For each feature,
the recordings are sorted by value, and a minority above a wide gap is a group of outliers. Another
speed or load changes the features too, so a group that may be one needs a wider gap.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mdcnn_tf.diagnosis.anomaly_detection import ENVELOPE_PEAK_INDEX, KURTOSIS_INDICES, LEVEL_INDEX
from mdcnn_tf.diagnosis.preparation import MIN_WINDOW
from mdcnn_tf.errors import InputError
from mdcnn_tf.signals.recording import Recording
from mdcnn_tf.signals.spectra import compute_power_spectra, to_decibels
from mdcnn_tf.signals.windows import Windows, whole

IMPACT_GAP_DB = 6  # twice the margin of the alarm limit
RESONANCE_GAP_DB = 9  # a band's level relative to the median band, which a gain does not change
LEVEL_GAP_DB = 15  # an absolute level; twice the speed adds about 12 dB
MIN_LEVEL_RECORDINGS = 4  # in a smaller set, each recording may have its own speed and level
CONDITION_FRACTION = 0.25  # several recordings that are this much of the set may be a speed or load
MIN_WINDOW_COUNT = 5  # for each recording
MAX_WINDOW_COUNT = 16
BATCH_SIZE = 32
TRANSIENT_WINDOW_COUNT = 2  # a single transient can overlap two windows
BAND_COUNT = 16
BINS_PER_BAND = 16  # half as many in a window under 512 samples
MAX_LISTED_NAMES = 12


class Feature(NamedTuple):
    """One value in dB for each recording, and the gap that separates outliers from the rest."""

    description: str
    values: np.ndarray
    min_gap_db: float
    min_condition_gap_db: float = math.inf  # for a group that may be another speed or load
    is_candidate: np.ndarray | None = None  # a mask of the recordings that can be outliers


def reject_faulty_recordings(
    recordings: Sequence[Recording],
    max_window_length: int,
    compute_measures: Callable[[Windows], np.ndarray],
) -> None:
    """Check that no recording of a healthy-only training set looks faulty beside the others.

    Args:
        recordings: Recordings with one label and one sample rate.
        max_window_length: The model's window, in samples. Short recordings get a shorter one.
        compute_measures: Returns the output of `HealthMeasures`, with a row for each window.

    Raises:
        InputError: If there are outliers. The message names them.
    """
    windows = _extract_windows(recordings, max_window_length)
    features = [
        *_compute_overall_features(windows, compute_measures(windows)),
        *_compute_band_features(windows),
    ]

    # An outlier can hide another one, so the search repeats without those that were found.
    evidence: dict[int, str] = {}
    while outliers := {
        index: finding
        for feature in reversed(features)
        for index, finding in _find_outliers(feature, recordings, excluded=set(evidence)).items()
    }:
        evidence |= outliers
    if not evidence:
        return
    indices = sorted(evidence)
    names = ", ".join(recordings[index].name for index in indices[:MAX_LISTED_NAMES])
    if len(indices) > MAX_LISTED_NAMES:
        names += f" and {len(indices) - MAX_LISTED_NAMES} more"
    verb, pronoun = ("looks", "it") if len(indices) == 1 else ("look", "them")
    raise InputError(
        f"{names}: {verb} faulty beside the other recordings labelled {recordings[0].label!r} "
        f"({evidence[indices[0]]}). A model trained on {pronoun} would miss that fault, so remove "
        f"{pronoun}. If this is a healthy speed or load, name it in a manifest's `condition` "
        "column, or train a separate model for it."
    )


def _extract_windows(recordings: Sequence[Recording], max_length: int) -> Windows:
    """Return evenly spaced windows that do not overlap, so that a transient affects few."""
    sample_counts = [len(recording.signal) for recording in recordings]
    length = max(MIN_WINDOW, min(max_length, min(sample_counts) // MIN_WINDOW_COUNT))
    starts = [
        np.linspace(0, count - length, min(count // length, MAX_WINDOW_COUNT), dtype=int)
        for count in sample_counts
    ]
    sources = np.repeat(range(len(recordings)), list(map(len, starts)))
    return Windows(tuple(whole(recordings)), length, sources, np.concatenate(starts), 0 * sources)


def _compute_sustained_values(windows: Windows, values: np.ndarray) -> np.ndarray:
    """Return, for each recording, the values that a quarter of its windows reach.

    `values` has a row for each window. The highest rows are ignored, because of transients.
    """
    sustained = []
    for rows in np.split(values, np.flatnonzero(np.diff(windows.segment_indices)) + 1):
        ignored_count = min(max(TRANSIENT_WINDOW_COUNT, len(rows) // 4 - 1), len(rows) // 2)
        sustained.append(np.sort(rows, axis=0)[-1 - ignored_count])
    return np.array(sustained)


def _compute_overall_features(windows: Windows, measures: np.ndarray) -> Iterator[Feature]:
    values = _compute_sustained_values(windows, measures)
    is_candidate = np.bincount(windows.segment_indices) > 1  # one window may be a transient
    limits = (IMPACT_GAP_DB, 2 * IMPACT_GAP_DB, is_candidate)
    yield Feature("the peak of the envelope spectrum", values[:, ENVELOPE_PEAK_INDEX], *limits)
    for kurtosis in values[:, KURTOSIS_INDICES].T:
        yield Feature("the kurtosis", kurtosis, *limits)
    if len(values) >= MIN_LEVEL_RECORDINGS:
        yield Feature("the overall level", values[:, LEVEL_INDEX], LEVEL_GAP_DB)


def _compute_band_features(windows: Windows) -> Iterator[Feature]:
    recording_count = len(windows.segments)
    if recording_count < 3:  # of two spectra, neither is the normal one
        return
    bin_count = min(BAND_COUNT * BINS_PER_BAND, 2 ** int(math.log2(windows.length // 2)))
    band_count = min(BAND_COUNT, 2 * bin_count // BINS_PER_BAND)
    spectra = [
        compute_power_spectra(windows[start : start + BATCH_SIZE].samples(), bin_count)
        for start in range(0, len(windows), BATCH_SIZE)
    ]
    # The median of a band's bins ignores a tone that another speed moves into the band.
    power = np.median(np.concatenate(spectra).reshape(len(windows), band_count, -1), axis=2)
    levels = _compute_sustained_values(windows, to_decibels(power))
    median_level = np.median(levels, axis=1)
    band_hz = windows.segments[0].recording.rate / 2 / band_count
    for band, level in enumerate(levels.T):
        description = f"the band from {band * band_hz:.0f} to {(band + 1) * band_hz:.0f} Hz"
        if recording_count >= MIN_LEVEL_RECORDINGS:
            yield Feature(description, level, LEVEL_GAP_DB)
        # A band that stands out only because the other bands are weaker is not a resonance.
        is_elevated = level > np.median(level) + RESONANCE_GAP_DB
        yield Feature(description, level - median_level, RESONANCE_GAP_DB, is_candidate=is_elevated)


def _find_outliers(
    feature: Feature, recordings: Sequence[Recording], excluded: set[int]
) -> dict[int, str]:
    """Return a finding for the index of each recording above the feature's lowest wide gap."""
    order = [index for index in np.argsort(feature.values).tolist() if index not in excluded]
    values = feature.values[order]
    # Outliers are a minority of all the recordings, or one of two.
    max_outlier_count = max(1, (len(recordings) - 1) // 2) - len(excluded)
    for split in range(max(1, len(order) - max_outlier_count), len(order)):
        gap_db = values[split] - values[split - 1]
        # Where the other recordings spread widely, a wide gap is to be expected.
        spread_db = 2 * (values[split - 1] - values[(split - 1) // 2 : split // 2 + 1].mean())
        if gap_db <= max(feature.min_gap_db, spread_db):
            continue
        inliers = order[:split]
        outliers = order[split:]
        conditions = {"", *(recordings[index].condition for index in inliers)}
        is_declared = all(recordings[index].condition not in conditions for index in outliers)
        is_common = len(outliers) >= max(2, CONDITION_FRACTION * len(recordings))
        if gap_db > feature.min_condition_gap_db or not (is_declared or is_common):
            return {
                index: f"{feature.description} is {value - values[split - 1]:.0f} dB higher"
                for index, value in zip(outliers, values[split:], strict=True)
                if feature.is_candidate is None or feature.is_candidate[index]
            }
    return {}
