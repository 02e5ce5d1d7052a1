"""Removes the predictable part of a signal, such as tones and resonances, to leave its noise."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

MAX_ORDER = 32  # two coefficients cancel one tone
MAX_EQUATIONS = 4096
MAX_AUTOCORRELATION = 0.4  # of noise, at a lag of two samples or more


def fit_whitening_filter(signal: np.ndarray) -> np.ndarray:
    """Return the coefficients that give the error of a signal's best linear predictor.

    Args:
        signal: The samples, or excerpts of them as rows.
    """
    order = min(MAX_ORDER, signal.shape[-1] // 6)
    frames = sliding_window_view(np.atleast_2d(signal), order + 1, axis=1)
    count = frames.shape[0] * frames.shape[1]
    indices = np.arange(min(count, MAX_EQUATIONS))
    if count > MAX_EQUATIONS:  # evenly spaced frames could all have the same phase of a period
        indices = np.random.default_rng(0).integers(count, size=MAX_EQUATIONS)
    equations = frames[np.divmod(indices, frames.shape[1])].astype(float)
    equations -= equations.mean(axis=0)
    covariance = equations.T @ equations
    identity = np.eye(order + 1)
    weights = np.linalg.solve(covariance / (covariance.max() or 1) + 1e-12 * identity, identity[-1])
    return (weights / weights[-1]).astype(np.float32)


def whiten(signal: np.ndarray, whitening_filter: np.ndarray) -> np.ndarray:
    """Return the signal after a filter from `fit_whitening_filter`, with mean 0 and peak 1."""
    residual = np.correlate(signal - signal.mean(), whitening_filter)
    residual -= residual.mean()
    residual /= max(residual.max(), -residual.min()) or 1
    return residual


def is_periodic(residual: np.ndarray) -> bool:
    """Return whether `residual` repeats, as it does if there are too many tones to cancel."""
    power = np.abs(np.fft.rfft(residual, 2 * len(residual))) ** 2
    autocorrelation = np.fft.irfft(power, 8 * len(residual))  # at every quarter of a sample
    peak = autocorrelation[8 : 4 * len(residual)].max(initial=0)
    return bool(peak > MAX_AUTOCORRELATION * autocorrelation[0])
