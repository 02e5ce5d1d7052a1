"""Measuring the shaft's speed from its harmonics, near the speed that was stated."""

import numpy as np
from scipy import ndimage

from mdcnn_tf.signals.envelope.spectra import POINTS_PER_ORDER, SPEED_TOLERANCE

SPEEDS = 1 + np.linspace(-SPEED_TOLERANCE, SPEED_TOLERANCE, 225)  # multiples of the stated speed
SHAFT_HARMONICS = np.arange(1, 13)
MIN_SCORE = 0.45
DISTANCE_PENALTY = 5  # subtracted from a score, times the distance from the stated speed


def score_speeds(power: np.ndarray, turn_count: float) -> np.ndarray:
    """Score each of SPEEDS by the peaks that a spectrum has at its harmonics.

    Args:
        power: One power spectrum, divided by its noise floor.
        turn_count: The segment's duration in turns, which determines the width of a peak.

    Returns:
        A non-negative score for each of SPEEDS.
    """
    heights = np.log1p(power[: 14 * POINTS_PER_ORDER])
    contrast = (heights - ndimage.uniform_filter1d(heights, POINTS_PER_ORDER // 2))[1:-1]
    rises = heights[1:-1] - heights[:-2]
    falls = heights[1:-1] - heights[2:]
    peaks = np.flatnonzero((rises > 0) & (falls >= 0) & (contrast > 0.3))
    # Parabolic interpolation gives each peak's position between the points.
    offsets = (rises - falls)[peaks] / (rises + falls)[peaks] / 2
    orders = ((peaks + 1 + offsets) / POINTS_PER_ORDER).astype(np.float32)

    speeds = SPEEDS[:, None].astype(np.float32)
    harmonics = np.clip(np.rint(orders / speeds), 1, len(SHAFT_HARMONICS))
    errors = (orders - harmonics * speeds) / (0.15 / turn_count + 0.002 + 0.0005 * harmonics)
    votes = contrast[peaks] * np.exp(-np.minimum(errors**2 / 2, 30))
    cells = harmonics.astype(int) - 1 + len(SHAFT_HARMONICS) * np.arange(len(SPEEDS))[:, None]
    totals = np.bincount(cells.ravel(), votes.ravel(), len(SPEEDS) * len(SHAFT_HARMONICS))
    weights = SHAFT_HARMONICS**-0.75
    # A fault at order 3.05 resembles every third harmonic of a slightly faster shaft, and a motor's
    # hum resembles every second one. So the strongest such family of harmonics is not counted.
    outside_family = SHAFT_HARMONICS % SHAFT_HARMONICS[1:, None] > 0
    scores = totals.reshape(len(SPEEDS), -1) @ (outside_family * weights).T
    return scores.min(axis=1) / weights.sum()


def estimate_speed(scores: np.ndarray) -> float | None:
    """Return the best of SPEEDS, given the score of each, or None if no score is significant."""
    best = np.argmax(scores - DISTANCE_PENALTY * abs(SPEEDS - 1))
    return float(SPEEDS[best]) if scores[best] > MIN_SCORE else None
