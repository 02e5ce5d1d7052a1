"""White noise at a stated signal-to-noise ratio (equation 21 of the MDCNN paper)."""

import numpy as np


def add_noise(
    signals: np.ndarray, snr_db: float | np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Add white Gaussian noise, scaled to the variance of each signal.

    Args:
        signals: An array whose last axis is time.
        snr_db: The signal-to-noise ratio in dB: a number, or a column with one for each signal.
        rng: The source of the noise.

    Returns:
        A new array with the shape of `signals`.
    """
    noise_power = signals.var(axis=-1, keepdims=True) / 10 ** (np.asarray(snr_db) / 10)
    noise = rng.standard_normal(signals.shape, dtype=np.float32)
    noise *= np.sqrt(noise_power).astype(np.float32)
    return signals + noise
