"""Searching the spectra for the sets of lines that each fault is most likely to have caused.

A line is a narrow peak in an envelope spectrum. A candidate is one band and one speed at which a
fault's lines are high.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from mdcnn_tf.signals.bearing import FaultOrders
from mdcnn_tf.signals.envelope.shaft import SPEEDS, estimate_speed, score_speeds
from mdcnn_tf.signals.envelope.spectra import (
    HARMONIC_COUNT,
    POINTS_PER_ORDER,
    Spectra,
    sample_spectrum,
)

FAULTS = ("inner", "outer", "ball", "cage")
HARMONICS = np.arange(1, HARMONIC_COUNT + 1)
TYPICAL_SLIP = 0.015  # the relative error of a line's order from slip and inexact geometry


class LogSpectra:
    """The logarithms of a segment's spectra, at several resolutions. Noise is near 0.7."""

    def __init__(self, spectra: Spectra) -> None:
        self.linear = spectra
        self.sharp = np.log1p(spectra.squared)
        self.compressed = np.log1p(spectra.compressed)
        self.pooled = np.log1p(spectra.pooled)
        self.raw = np.log1p(spectra.raw)
        # Impacts that are irregular, or that come in short bursts, give wide peaks and no lines.
        self.medium = _smooth_log(spectra.squared, 7)
        self.broad = _smooth_log(spectra.squared, 25)
        self.pooled_broad = _smooth_log(spectra.pooled, 25)
        band_mean = spectra.compressed.mean(axis=0)
        self.band_mean = np.log1p(band_mean)
        self.cepstrum = np.arcsinh(spectra.cepstrum / 2)
        # How well the shaft's harmonics match each of SPEEDS, in the signal and in its envelopes.
        self.speed_scores = [score_speeds(x, spectra.turn_count) for x in (spectra.raw, band_mean)]
        self.measured_speed = estimate_speed(np.add(*self.speed_scores))
        self.shaft_order = self.measured_speed or 1.0
        self.resolution = max(1 / spectra.turn_count, 1.5 / POINTS_PER_ORDER)  # in orders

    def sample_cepstrum(self, lags: np.ndarray) -> np.ndarray:
        """Return the cepstrum at these lags, which are in turns."""
        indices = np.rint(lags * self.linear.lags_per_turn).astype(int)
        return self.cepstrum.take(indices, mode="clip")

    def measure_harmonic_distance(self, orders: np.ndarray) -> np.ndarray:
        """Return 0 for an order on a harmonic of the shaft, and up to 1 for one far from all."""
        distance = np.abs(orders - np.rint(orders / self.shaft_order) * self.shaft_order)
        return np.minimum(distance / self.resolution / 2, 1)


@dataclass(frozen=True, eq=False)
class Candidates:
    """The candidates of one segment. Both arrays have the shape (faults, candidates)."""

    bands: np.ndarray  # indices of Spectra.bands
    speeds: np.ndarray  # multiples of the stated speed


def get_sideband_spacing(orders: FaultOrders, fault: str) -> float:
    """Return the distance, in orders, from a fault's lines to their sidebands, or 0 for none.

    It is the number of times that the defect passes the load zone in one turn of the shaft.
    """
    return {"inner": 1.0, "ball": orders.cage}.get(fault, 0.0)


def find_candidates(spectra: LogSpectra, orders: FaultOrders) -> Candidates:
    """Return each fault's candidates in these spectra, for a bearing with these orders."""
    bands, speeds = np.stack([_search_fault(spectra, orders, fault) for fault in FAULTS], axis=1)
    return Candidates(bands, SPEEDS[speeds])


def _smooth_log(power: np.ndarray, width: int) -> np.ndarray:
    return np.log1p(np.abs(ndimage.uniform_filter1d(power, width)))


def _search_fault(spectra: LogSpectra, orders: FaultOrders, fault: str) -> np.ndarray:
    """Return the indices of the band and the speed that maximise each of eight criteria."""
    order = getattr(orders, fault) * SPEEDS
    lines = np.outer(HARMONICS, order)
    weights = (HARMONICS**-0.5).astype(np.float32)
    sharp = sample_spectrum(spectra.sharp, lines)  # (bands, harmonics, speeds)
    compressed = sample_spectrum(spectra.compressed, lines)
    combined = weights @ (sharp + compressed)
    spacing = get_sideband_spacing(orders, fault) * SPEEDS
    sidebands = sum(sample_spectrum(spectra.sharp, lines + side * spacing) for side in (-1, 1))
    broad = weights[:3] @ sample_spectrum(spectra.broad, lines[:3])
    distance = spectra.measure_harmonic_distance(lines).astype(np.float32)
    criteria = [
        weights @ sharp,
        weights @ compressed,
        combined + weights @ sidebands / 2,
        broad,
        broad / 4 + weights @ spectra.sample_cepstrum(HARMONICS[:, None] / order),
        weights @ ((sharp + compressed - 1.5) * distance),
        combined * (abs(SPEEDS - spectra.shaft_order) < TYPICAL_SLIP),
        combined * (abs(SPEEDS - 1) < TYPICAL_SLIP),
    ]
    return np.array(np.unravel_index([scores.argmax() for scores in criteria], combined.shape))
