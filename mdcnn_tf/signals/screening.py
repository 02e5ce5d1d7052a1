"""Validates that a recording contains a machine's vibration and has no measurement defect.

No check depends on the signal's unit or gain.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mdcnn_tf.errors import InputError
from mdcnn_tf.signals import clipping
from mdcnn_tf.signals.recording import Recording
from mdcnn_tf.signals.spectra import compute_power_spectra, to_decibels

MAX_DROPOUT_FRACTION = 0.01
MAX_CLIPPED_FRACTION = 0.1
MIN_DISTINCT_VALUES = 8  # a signal with fewer is mostly quantisation noise
MAINS_HZ = (50, 60)
MAINS_HARMONIC_COUNT = 20
MAINS_DRIFT_HZ = 0.2
MAX_ANALYZED_SAMPLES = 2**18  # enough to estimate a recording's histogram and spectrum
MIN_SPECTRUM_SAMPLES = 4096  # with fewer, the spectra of noise and of a machine look the same
CLIPPING_MESSAGE = "the signal is clipped"


def require_sound(recording: Recording) -> None:
    """Validate a recording.

    Args:
        recording: The recording to validate.

    Raises:
        InputError: If it has a signal defect, or contains only noise or mains interference.
    """
    if message := find_signal_defect(recording) or detect_idle_signal(recording):
        raise InputError(f"{recording.name}: {message}")


def find_signal_defect(recording: Recording) -> str | None:
    """Check for non-finite samples, a constant signal, quantisation noise, dropouts and clipping.

    Args:
        recording: The recording to check.

    Returns:
        A description of the first defect, or None. For clipping it starts with `CLIPPING_MESSAGE`.
        If there are several channels, the name of the defective one precedes it.
    """
    if recording.channel_count > 1:
        return _check_each_channel(recording, find_signal_defect)
    signal = recording.signal
    minimum, maximum = signal.min(), signal.max()  # NaN if any sample is
    if not np.isfinite([minimum, maximum]).all():
        return "some samples are not finite numbers"
    if minimum == maximum:
        return f"the signal is constant at {signal[0]:g}: a dead sensor or a wrong channel"
    sorted_samples = np.sort(signal[:: len(signal) // MAX_ANALYZED_SAMPLES + 1]).astype(float)
    tail_length = len(sorted_samples) // 200
    values, counts = clipping.count_sorted_values(
        sorted_samples[tail_length : len(sorted_samples) - tail_length]
    )
    if len(values) < np.clip(len(signal) / 8, 2, MIN_DISTINCT_VALUES):
        return (
            "the signal takes only a few distinct values, so it holds little but rounding noise: "
            "the machine is off, the sensor is loose or the gain is far too low"
        )
    clipped_fractions = _measure_clipping(signal, sorted_samples)
    is_dropout = _find_dropouts(recording, values, counts)
    dropout_fraction = np.count_nonzero(is_dropout) / len(signal)
    # Long plateaus resemble dropouts, but only clipping puts them at both limits.
    if dropout_fraction > MAX_DROPOUT_FRACTION and min(clipped_fractions) <= MAX_CLIPPED_FRACTION:
        return (
            f"the signal has dropouts: {dropout_fraction:.0%} of its samples are zero-filled or "
            f"frozen, the first at {is_dropout.argmax() / recording.rate:.3f} s"
        )
    if sum(clipped_fractions) > MAX_CLIPPED_FRACTION:
        return (
            f"{CLIPPING_MESSAGE}: {sum(clipped_fractions):.0%} of its samples lie at the limits of "
            "the range. Record it again with a lower gain"
        )
    return None


def _check_each_channel(
    recording: Recording, check: Callable[[Recording], str | None]
) -> str | None:
    for index, name in enumerate(recording.channels):
        if message := check(recording.extract_channel(index)):
            return f"channel {name}: {message}"
    return None


def _measure_clipping(signal: np.ndarray, sorted_samples: np.ndarray) -> list[float]:
    """Return the fractions of the samples that are clipped at the upper and the lower limit."""
    excerpts = _extract_excerpts(signal, max_count=16, max_length=1024)
    noise_std = clipping.estimate_noise(excerpts)
    return [
        max(
            clipping.measure_limit_fraction(sign * sorted_samples[::sign], noise_std),
            clipping.measure_plateau_fraction(sign * excerpts, noise_std),
        )
        for sign in (1, -1)
    ]


def _find_dropouts(recording: Recording, values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return a mask of the samples that the recorder lost and filled in.

    `values` are the signal's distinct values in ascending order, and `counts` their frequencies.
    """
    signal = recording.signal
    steps = np.diff(values)
    # Clipping repeats the lowest and highest values. An extreme value that is far from all the
    # others is a fill value, not a limit of the range.
    limits = values[[0, -1]][steps[[0, -1]] < np.ptp(values) / 5]
    is_repeat = np.zeros(len(signal) + 1, bool)
    np.equal(signal[1:], signal[:-1], out=is_repeat[1:-1])
    run_starts, run_ends = np.flatnonzero(is_repeat[1:] != is_repeat[:-1]).reshape(-1, 2).T
    run_lengths = run_ends - run_starts + 1
    # A coarsely quantised signal also repeats values, but it reaches them in small steps. A dropout
    # starts with a discontinuity.
    is_discontinuous = np.abs(signal[run_starts] - signal[run_starts - 1]) > 2.5 * steps.min()
    is_filled = is_discontinuous & (run_lengths >= 8) & ~np.isin(signal[run_starts], limits)
    is_filled |= run_lengths > max(8, recording.rate / 20)
    is_dropout = np.zeros(len(signal), bool)
    for start, end in zip(run_starts[is_filled], run_ends[is_filled], strict=True):
        is_dropout[start : end + 1] = True
    # If zero is far more frequent than any other value, isolated dropouts were zero-filled.
    if 0 not in limits and counts[values == 0].sum() > 10 * counts[values != 0].max():
        is_dropout |= signal == 0
    return is_dropout


def detect_idle_signal(recording: Recording) -> str | None:
    """Check whether a recording contains only sensor noise or mains interference.

    The spectrum of a running machine has resonances and lines. That of sensor noise is flat or
    slopes smoothly. A loose cable adds lines at multiples of 50 or 60 Hz.

    Args:
        recording: The recording to check.

    Returns:
        A description of the idle signal, or None if there is vibration or too few samples to tell.
        If there are several channels, it starts with the name of the first idle one.
    """
    if recording.channel_count > 1:
        return _check_each_channel(recording, detect_idle_signal)
    if len(recording.signal) < MIN_SPECTRUM_SAMPLES:
        return None
    excerpts = _extract_excerpts(recording.signal, 8, max_length=MAX_ANALYZED_SAMPLES // 8)
    excerpt_count, excerpt_length = excerpts.shape
    power = compute_power_spectra(excerpts, excerpt_length // 2).mean(axis=0)
    frequencies = np.arange(1, len(power) + 1) * recording.rate / excerpt_length
    is_mains = max(
        (_find_mains_bins(power, frequencies, mains_hz) for mains_hz in MAINS_HZ),
        key=lambda mask: power @ mask,
    )
    mains_fraction = (power @ is_mains) / power.sum() if is_mains.mean() < 0.5 else 0
    # The logger's filters shape both ends of the spectrum, so only a line counts there.
    is_passband = (frequencies > 20) & (frequencies < 0.4 * recording.rate)
    is_usable = ~((is_mains | _find_leakage(power, is_mains)) & (mains_fraction > 0.1))
    is_featureless = _is_featureless(
        power[is_passband & is_usable], frequencies[is_passband & is_usable], excerpt_count
    ) and not _has_line(power, ~is_passband & is_usable, excerpt_count)
    is_pure_mains = mains_fraction > 0.99 and is_mains.mean() < 0.1
    if mains_fraction > 0.5 and (is_featureless or is_pure_mains):
        return "the signal is only mains hum: the machine is off or the sensor's cable is loose"
    if is_featureless and not _has_impacts(excerpts):
        return (
            "the signal is only hiss, with no resonances, lines or impacts: "
            "the machine is off or the sensor is not connected"
        )
    return None


def _extract_excerpts(signal: np.ndarray, max_count: int, max_length: int) -> np.ndarray:
    """Return up to `max_count` evenly spaced excerpts of equal length, as rows."""
    length = min(2 ** int(np.log2(len(signal))), max_length)
    starts = np.linspace(0, len(signal) - length, min(max_count, len(signal) // length)).astype(int)
    return np.array([signal[start : start + length] for start in starts], float)


def _find_mains_bins(power: np.ndarray, frequencies: np.ndarray, mains_hz: float) -> np.ndarray:
    """Return a mask of the bins at multiples of `mains_hz`; all False without interference."""
    harmonics = np.clip(np.rint(frequencies / mains_hz), 1, MAINS_HARMONIC_COUNT)
    bin_hz = frequencies[0]
    # The taper makes each peak four bins wide.
    mask = np.abs(frequencies - harmonics * mains_hz) < MAINS_DRIFT_HZ * harmonics + 2 * bin_hz
    is_peak = mask & (power > _get_line_threshold(1) * np.median(power))
    detected_harmonics = []
    for harmonic in np.unique(harmonics[is_peak]).astype(int):
        bins = mask & (harmonics == harmonic)
        error = abs(np.average(frequencies[bins], weights=power[bins]) - harmonic * mains_hz)
        if error < MAINS_DRIFT_HZ * harmonic + bin_hz / 4:
            detected_harmonics.append(harmonic)
    # A machine's line may coincide with some multiple. Interference has the mains frequency as its
    # fundamental, or twice that frequency if it comes from a rectifier.
    fundamental = math.gcd(*detected_harmonics)
    return mask & (fundamental == 1 or (fundamental == 2 and power @ mask > power.sum() / 2))


def _find_leakage(power: np.ndarray, is_line: np.ndarray) -> np.ndarray:
    """Return a mask of the bins that the taper's side lobes around `is_line` raise noticeably."""
    side_lobes = np.maximum(np.abs(np.arange(-32.0, 33)), 1) ** -6 / 4
    return np.convolve(power * is_line, side_lobes, "same") > np.median(power) / 4


def _get_line_threshold(average_count: int) -> float:
    """Return the multiple of its mean that a bin of noise exceeds with a probability below e^-13.

    This is Laurent and Massart's bound for the mean of `average_count` periodograms.
    """
    return 1 + math.sqrt(26 / average_count) + 13 / average_count


def _has_line(power: np.ndarray, mask: np.ndarray, average_count: int) -> bool:
    """Return whether a bin in `mask` is far above the median of its neighbours."""
    indices = np.flatnonzero(mask)
    indices = indices[indices >= 4]  # drift dominates the lowest bins
    neighbors = sliding_window_view(np.pad(power, 16, "reflect"), 33)[indices]
    # The factor allows for the error of so few neighbours, and for a steep slope.
    thresholds = 4 * _get_line_threshold(average_count) * np.median(neighbors, axis=1)
    return bool(np.any(power[indices] > thresholds))


def _is_featureless(power: np.ndarray, frequencies: np.ndarray, average_count: int) -> bool:
    """Return whether the spectrum deviates from a smooth trend only as much as noise would."""
    if len(power) < 256:  # the sample rate is so low that few bins are above 20 Hz
        return False
    x = frequencies / frequencies[-1]
    design_matrix = np.column_stack([np.ones(len(x)), np.log(x), x**2, x**4])
    trend_db = design_matrix @ np.linalg.lstsq(design_matrix, to_decibels(power), rcond=None)[0]
    detrended = power / 10 ** (trend_db / 10)
    detrended /= detrended.mean()
    bands = detrended[: len(detrended) // 32 * 32].reshape(32, -1)
    # Tapering halves the number of independent bins.
    standard_error = np.sqrt(2 / (bands.shape[1] * average_count))
    has_resonances = bands.mean(axis=1).std() > max(1.6 * standard_error, 0.02)
    has_lines = detrended.max() > _get_line_threshold(average_count)
    return not (has_resonances or has_lines)


def _has_impacts(excerpts: np.ndarray) -> bool:
    """Return whether the kurtosis is significantly above 3, which is that of Gaussian noise."""
    squares = np.diff(excerpts) ** 2  # differencing attenuates mains interference and drift
    return bool(np.mean(squares**2) / squares.mean() ** 2 > 3 + 40 / np.sqrt(squares.size))
