"""The standard statistics and band energies on which the classical baselines train."""

import numpy as np
from scipy import fft, signal

BAND_COUNT = 32
EPSILON = 1e-30  # only keeps the features of a constant window finite


def compute_handcrafted_features(rows: np.ndarray, channels: int = 1) -> np.ndarray:
    """Return 10 statistics and 32 band energies for each channel of each window.

    Args:
        rows: One window in each row, with its channels one after another.
        channels: The number of channels in a window.

    Returns:
        A row of features for each window, channel after channel.
    """
    signals = np.reshape(rows, (len(rows) * channels, -1))
    blocks = np.array_split(signals, signals.size // 2**20 + 1)  # limits the temporary arrays
    features = [
        np.hstack([compute_statistics(block), compute_band_energies(block)])
        for block in (np.asarray(block, float) for block in blocks)
    ]
    return np.concatenate(features).reshape(len(rows), -1)


def compute_statistics(signals: np.ndarray) -> np.ndarray:
    """Return the time-domain statistics of each row, as columns."""
    mean = signals.mean(axis=1)
    centered = signals - mean[:, None]
    magnitudes = np.abs(centered)
    squares = centered**2
    rms = np.sqrt(squares.mean(axis=1)) + EPSILON
    peak = magnitudes.max(axis=1)
    mean_magnitude = magnitudes.mean(axis=1) + EPSILON
    statistics = {
        "mean": mean,
        "RMS": rms,
        "peak": peak,
        "peak to peak": np.ptp(signals, axis=1),
        "skewness": (squares * centered).mean(axis=1) / rms**3,
        "kurtosis": (squares**2).mean(axis=1) / rms**4,
        "crest factor": peak / rms,
        "shape factor": rms / mean_magnitude,
        "impulse factor": peak / mean_magnitude,
        "clearance factor": peak / (np.sqrt(magnitudes).mean(axis=1) ** 2 + EPSILON),
    }
    return np.column_stack(list(statistics.values()))


def compute_band_energies(signals: np.ndarray) -> np.ndarray:
    """Return the logarithm of each row's energy in `BAND_COUNT` equal frequency bands."""
    centered = signals - signals.mean(axis=1, keepdims=True)
    spectra = fft.rfft(centered * signal.get_window("hann", signals.shape[1]))[:, 1:]
    bands = np.array_split(np.abs(spectra) ** 2, min(BAND_COUNT, spectra.shape[1]), axis=1)
    return np.log(np.column_stack([band.mean(axis=1) for band in bands]) + EPSILON)
