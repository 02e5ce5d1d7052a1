"""Power spectra of a batch of signals."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

MIN_FLOAT32_POWER = 1e-30  # well above the smallest normal float32
MAX_FLOAT32_RANGE = 1e10  # of the powers; a band this much weaker is precise to 0.1 dB


def compute_power_spectra(signals: np.ndarray, band_count: int) -> np.ndarray:
    """Estimate power spectra by Welch's method, after subtracting each frame's mean.

    Args:
        signals: An array whose last axis is time, with at least `2 * band_count` samples.
        band_count: The number of equal frequency bands up to the Nyquist frequency.

    Returns:
        An array whose last axis is the power in each band.
    """
    if signals.dtype == np.float32:  # faster, so it is used wherever it is precise enough
        with np.errstate(over="ignore", invalid="ignore"):
            power = _average_periodograms(signals, band_count)
        min_power = max(MIN_FLOAT32_POWER, power.max(initial=0) / MAX_FLOAT32_RANGE)
        if np.all(power > min_power):
            return power
    return _average_periodograms(signals.astype(float), band_count)


def _average_periodograms(signals: np.ndarray, band_count: int) -> np.ndarray:
    """Compute Welch's estimate in the precision of `signals`."""
    frame_length = 2 * band_count
    centered = signals - signals[..., :1]  # a converter's offset would use up the precision
    frames = sliding_window_view(centered, frame_length, axis=-1)[..., ::band_count, :]
    taper = np.hanning(frame_length + 1)[:-1].astype(signals.dtype)
    # With the default `norm`, NumPy would convert float32 to float64 and back.
    spectra = np.fft.rfft(frames * taper, norm="forward")
    # Through Hann's taper, a frame's mean m adds -m / 4 to bin 1, and nothing to higher bins.
    spectra[..., 1] += np.einsum("...t->...", frames) / (4 * frame_length)
    components = spectra.view(signals.dtype)  # real and imaginary parts, interleaved
    squares = np.einsum("...fb,...fb->...b", components, components)
    scale = 2 * frame_length / (frames.shape[-2] * np.sum(taper**2, dtype=float))
    return scale * (squares[..., 2::2] + squares[..., 3::2])


def to_decibels(power: np.ndarray) -> np.ndarray:
    """Return `power` in dB. A power of zero gives a finite value."""
    return 10 / np.log(10) * np.log(np.maximum(power, np.finfo(float).tiny))  # faster than log10
