"""Detecting a stated speed that is far from the true one.

The two races' orders differ by a factor near 3/2, so a wrong speed can turn one fault into another.
But a gearbox has other shafts, and a fault's own lines resemble a shaft's harmonics. So harmonics
only propose other speeds. The stated one is rejected if one of them also explains a fault better.
"""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from mdcnn_tf.errors import InputError
from mdcnn_tf.signals.envelope.result import EnvelopeAnalysis
from mdcnn_tf.signals.envelope.spectra import (
    POINTS_PER_ORDER,
    SPEED_TOLERANCE,
    Spectra,
    sample_spectrum,
)

SPEED_RATIOS = np.exp(np.arange(-1200, 1201) / 1000)  # 0.3 to 3.3 times the stated speed
HARMONICS = np.arange(1, 7)
WEIGHTS = HARMONICS**-0.75
MAX_ALTERNATIVE_COUNT = 4
MIN_SCORE = 0.15
# A shaft at half the stated speed has all of its harmonics too, so it need not score higher.
MIN_SCORE_GAINS = np.where(SPEED_RATIOS < 0.55, -0.1, 0.03)
DB_PER_SCORE = 40
MIN_MARGIN_DB = 10


class SpeedMismatchError(InputError):
    """The signal contradicts the stated speed."""


def score_speed_ratios(spectra: Spectra) -> np.ndarray:
    """Score each of SPEED_RATIOS from 0 to 1, by the shaft's harmonics and by sidebands."""
    raw = _measure_significance(spectra.raw)
    envelope = _measure_significance(np.maximum(spectra.pooled, spectra.compressed.max(axis=0) / 2))
    harmonics = sample_spectrum(raw + envelope, np.outer(HARMONICS, SPEED_RATIOS))
    # The strongest line above the shaft's lowest harmonics is probably a fault's.
    start = 2 * POINTS_PER_ORDER
    line = (start + spectra.pooled[start:].argmax()) / POINTS_PER_ORDER
    sidebands = sample_spectrum(envelope, line + np.outer([-1, 1], SPEED_RATIOS)).min(axis=0)
    return (WEIGHTS @ harmonics + sidebands) / (2 * WEIGHTS.sum() + 1)


def find_alternatives(segment_scores: Sequence[np.ndarray]) -> list[tuple[float, float]]:
    """Find the speeds that match the signal better than the stated one.

    Args:
        segment_scores: The result of `score_speed_ratios` for each segment of each channel.

    Returns:
        Each speed's ratio to the stated one, and the gain in its score, with the best first.
    """
    scores = np.max(segment_scores, axis=0)
    is_stated = abs(SPEED_RATIOS - 1) <= SPEED_TOLERANCE
    gains = scores - scores[is_stated].max()
    remaining = np.where(~is_stated & (gains > MIN_SCORE_GAINS), scores, 0)
    alternatives: list[tuple[float, float]] = []
    while len(alternatives) < MAX_ALTERNATIVE_COUNT and remaining.max() > MIN_SCORE:
        best = remaining.argmax()
        alternatives.append((float(SPEED_RATIOS[best]), float(gains[best])))
        remaining[abs(SPEED_RATIOS / SPEED_RATIOS[best] - 1) < SPEED_TOLERANCE] = 0
    return alternatives


def explains_fault_better(
    alternative: EnvelopeAnalysis, stated: EnvelopeAnalysis, score_gain: float
) -> bool:
    """Return whether the analysis at another speed is clearly better than at the stated one."""
    cage_harmonic = alternative.rpm / 60 / stated.fault_frequencies["cage"]
    has_cage_lines = max(stated.evidence["ball"], stated.evidence["cage"]) > 0
    if has_cage_lines and any(abs(cage_harmonic / HARMONICS[:3] - 1) < 0.03):
        return False  # the other "shaft" is the cage
    if stated.faults == alternative.faults == ["ball"]:
        return False  # a ball may strike once or twice in a spin, so it fits two speeds
    gain_db = max(alternative.evidence.values()) - max(stated.threshold, *stated.evidence.values())
    return bool(alternative.faults) and gain_db + DB_PER_SCORE * score_gain > MIN_MARGIN_DB


def _measure_significance(power: np.ndarray) -> np.ndarray:
    """Return 0 where a spectrum has noise, and up to 1 where it has a line."""
    heights = np.log10(ndimage.maximum_filter1d(power, 3) + 1)
    return np.clip((heights - 0.8) / 1.2, 0, 1)
