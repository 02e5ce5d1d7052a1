"""Measures how much of a signal is clipped, also after a high-pass filter (AC coupling).

A tone also has many samples near its peaks, but they are noisy. Clipping removes the noise, so both
measures count only samples that agree far more closely than the signal's own noise would allow.
"""

import numpy as np

from mdcnn_tf.signals.whitening import fit_whitening_filter

NOISE_FRACTION = 0.25  # of the noise's standard deviation; closer samples count as equal
MIN_EXCESS = 3  # equal samples must be this many times more common than nearly equal ones
PEAK_THRESHOLDS = (0.4, 0.75)  # fractions of the peak value above which samples are compared


def estimate_noise(rows: np.ndarray) -> float:
    """Return the standard deviation of a linear predictor's error, in the median row."""
    whitening_filter = fit_whitening_filter(rows)
    return float(np.median([np.correlate(row, whitening_filter).std() for row in rows]))


def count_sorted_values(sorted_samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return what `np.unique_counts` does, without sorting the samples again."""
    is_edge = np.ones(len(sorted_samples) + 1, bool)
    is_edge[1:-1] = sorted_samples[1:] != sorted_samples[:-1]
    edges = np.flatnonzero(is_edge)
    return sorted_samples[edges[:-1]], np.diff(edges)


def measure_limit_fraction(sorted_samples: np.ndarray, noise_std: float) -> float:
    """Return the fraction of the samples that are concentrated at the highest value.

    Args:
        sorted_samples: The samples in ascending order.
        noise_std: The result of `estimate_noise`.
    """
    lowest, limit = sorted_samples[[len(sorted_samples) // 200, -1 - len(sorted_samples) // 200]]
    # A margin lets a limit be found even where a little noise was added after the clipping.
    margin = min((limit - lowest) / 500, NOISE_FRACTION * noise_std)
    first = np.searchsorted(sorted_samples, limit - margin)
    count = len(sorted_samples) - first
    # A quantised tone has up to 2.4 times as many samples at its peak as at the next value.
    next_count = (
        first - np.searchsorted(sorted_samples, sorted_samples[first - 1] - margin) if first else 0
    )
    # A tone that is synchronous with the sampling repeats its other values as often as its peak.
    interior = sorted_samples[np.searchsorted(sorted_samples, lowest + margin, "right") : first]
    mode_count = count_sorted_values(interior)[1].max(initial=0)
    return (
        count / len(sorted_samples) if count > max(MIN_EXCESS * next_count, 2 * mode_count) else 0
    )


def measure_plateau_fraction(rows: np.ndarray, noise_std: float) -> float:
    """Return the fraction of the samples that lie on an upper limit which drifts.

    Args:
        rows: Excerpts of the signal, of equal length.
        noise_std: The result of `estimate_noise`.
    """
    signal = (rows - rows.mean(axis=1, keepdims=True)).ravel()
    integral = np.cumsum(signal) - signal / 2
    peak = np.quantile(signal, 0.995)
    is_central = np.abs(signal) < PEAK_THRESHOLDS[0] * peak
    tied_count = 0
    for threshold in PEAK_THRESHOLDS:
        indices = np.flatnonzero(signal > threshold * peak)
        if len(indices) < 16:
            continue
        steps = np.diff(signal[indices])
        areas = np.diff(integral[indices])
        # A high-pass filter subtracts a multiple of the signal's integral. That is undone here.
        droop = np.median(steps * areas / (areas**2 + 1e-6 * peak**2))
        steps = np.abs(steps - droop * areas)
        # If the noise is below one quantisation step, samples far from the peaks repeat too.
        lag = int(np.median(np.diff(indices)))
        central_steps = np.abs(signal[lag:] - signal[:-lag])[is_central[lag:]]
        max_tolerance = min(NOISE_FRACTION * noise_std, (1 - threshold) * peak / 8)
        for tolerance in (max_tolerance, max_tolerance / 4):
            counts = np.histogram(steps, 64, (0, 64 * tolerance))[0]
            central_rate = np.sum(central_steps < tolerance) / max(len(central_steps), 1)
            expected = max(counts[1:].max(), central_rate * len(steps)) + 4
            if counts[0] > MIN_EXCESS * expected:
                tied_count = max(tied_count, counts[0])
    return tied_count / len(signal)
