"""Cutting a channel into segments that the network can read, and scoring each one."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mdcnn_tf.signals.bearing import FaultOrders
from mdcnn_tf.signals.envelope.candidates import FAULTS, HARMONICS, LogSpectra, find_candidates
from mdcnn_tf.signals.envelope.demodulation import Band
from mdcnn_tf.signals.envelope.features import compute_features
from mdcnn_tf.signals.envelope.lite_network import LiteNetwork
from mdcnn_tf.signals.envelope.periodicity import has_harmonic_comb
from mdcnn_tf.signals.envelope.spectra import Spectra, compute_spectra
from mdcnn_tf.signals.envelope.speed_check import score_speed_ratios
from mdcnn_tf.signals.recording import Recording

MAX_SEGMENT_TURNS = 320
MAX_SEGMENT_COUNT = 32  # more would hardly change the mean of their evidence
ANGLE_MARK_COUNT = 4 * MAX_SEGMENT_TURNS
# A race with evidence in this range is scored again if its impacts are strictly periodic.
MIN_RESCORED_DB = -15
MAX_RESCORED_DB = 20
MIN_COMB_DEPTH = 0.65  # summed over the harmonics; the tones of wavy races beat less deeply


@dataclass(frozen=True, eq=False)
class ScoredSegment:
    """One segment's best candidates. The first four fields have an element for each of FAULTS."""

    evidence: np.ndarray  # dB
    speeds: np.ndarray  # multiples of the stated speed
    bands: list[Band]
    amplitudes: np.ndarray  # the envelope spectrum of each of `bands`
    threshold: float  # dB
    measured_speed: float | None  # from the shaft's harmonics, as a multiple of the stated speed
    ratio_scores: np.ndarray  # the result of `score_speed_ratios`


def score_segments(
    network: LiteNetwork,
    channel: Recording,
    rpm: float,
    orders: FaultOrders,
    turn_times: np.ndarray | None,
) -> Iterator[ScoredSegment]:
    """Score up to MAX_SEGMENT_COUNT evenly spaced segments of one channel.

    Args:
        network: The trained network.
        channel: The vibration.
        rpm: The shaft's mean speed.
        orders: The bearing's fault orders.
        turn_times: The result of `find_turn_times`, or None if the speed is steady.

    Yields:
        The scores of each segment. All segments last the same number of turns.
    """
    times = np.array([0, channel.seconds]) if turn_times is None else turn_times
    turn_count = np.ptp(times) * rpm / 60
    segment_count = math.ceil(turn_count / MAX_SEGMENT_TURNS)
    for index in np.linspace(0, segment_count - 1, min(segment_count, MAX_SEGMENT_COUNT)).round():
        angles = np.linspace(index, index + 1, ANGLE_MARK_COUNT)
        marks = np.interp(angles, np.linspace(0, segment_count, len(times)), times) * channel.rate
        start = round(marks[0])
        signal = channel.signal[start : round(marks[-1])]
        shaft_hz = turn_count / segment_count * channel.rate / len(signal)
        angle_marks = None if turn_times is None else marks - start
        spectra = compute_spectra(signal, channel.rate, shaft_hz, orders, angle_marks)
        segment = _score_spectra(network, spectra, orders)
        periodic_races = [
            race
            for race in ("inner", "outer")
            if MIN_RESCORED_DB < segment.evidence[FAULTS.index(race)] < MAX_RESCORED_DB
            and has_harmonic_comb(signal, channel.rate, getattr(orders, race) * shaft_hz)
        ]
        if periodic_races:
            spectra = compute_spectra(
                signal, channel.rate, shaft_hz, orders, angle_marks, preserve_combs=True
            )
            _rescore_races(network, segment, spectra, orders, periodic_races)
        yield segment


def _rescore_races(
    network: LiteNetwork,
    segment: ScoredSegment,
    spectra: Spectra,
    orders: FaultOrders,
    races: list[str],
) -> None:
    """Update `segment` for each race that has more evidence and deep lines in `spectra`."""
    rescored = _score_spectra(network, spectra, orders)
    for race in races:
        index = FAULTS.index(race)
        lines = getattr(orders, race) * rescored.speeds[index] * HARMONICS
        depth = spectra.measure_depths(lines).sum(axis=1).max()
        if depth > MIN_COMB_DEPTH and rescored.evidence[index] > segment.evidence[index]:
            segment.evidence[index] = rescored.evidence[index]
            segment.speeds[index] = rescored.speeds[index]
            segment.bands[index] = rescored.bands[index]
            segment.amplitudes[index] = rescored.amplitudes[index]


def _score_spectra(network: LiteNetwork, spectra: Spectra, orders: FaultOrders) -> ScoredSegment:
    log_spectra = LogSpectra(spectra)
    candidates = find_candidates(log_spectra, orders)
    features = compute_features(log_spectra, candidates, orders)
    evidence, threshold = network.score_candidates(features, spectra.turn_count)
    best = np.arange(len(FAULTS)), evidence.argmax(axis=1)
    return ScoredSegment(
        evidence=evidence[best],
        speeds=candidates.speeds[best],
        bands=[spectra.bands[index] for index in candidates.bands[best]],
        amplitudes=np.sqrt(spectra.squared[candidates.bands[best]]),
        threshold=threshold,
        measured_speed=log_spectra.measured_speed,
        ratio_scores=score_speed_ratios(spectra),
    )
