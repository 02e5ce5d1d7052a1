"""Measuring the shaft's angle over time from a tachometer's or an encoder's pulses."""

from numbers import Integral

import numpy as np
from scipy import ndimage

from mdcnn_tf.errors import InputError
from mdcnn_tf.signals.recording import Recording

MIN_TURNS = 8
MAX_IRREGULAR_FRACTION = 0.2  # of the intervals between pulses
MIN_RELATIVE_SPEED = 0.25  # of the median speed; a slower shaft is starting or stopping


def find_turn_times(tachometer: Recording, pulses_per_turn: int) -> np.ndarray:
    """Find the times at which the shaft completes each turn.

    Missing pulses are filled in, and spurious ones are dropped. If the shaft stops or nearly stops,
    only the longest run of turns is returned.

    Args:
        tachometer: Pulses of any shape, polarity and level.
        pulses_per_turn: The number of pulses in one turn of the bearing's shaft.

    Returns:
        Increasing times in seconds, one turn apart.

    Raises:
        InputError: If `pulses_per_turn` is not a positive integer, or the pulses are irregular or
            cover fewer than MIN_TURNS turns.
    """
    if not isinstance(pulses_per_turn, Integral) or pulses_per_turn < 1:
        raise InputError(
            f"pulses_per_turn: expected a positive integer; received {pulses_per_turn!r}"
        )
    edges = _find_rising_edges(tachometer.signal)
    if len(edges) <= MIN_TURNS:
        raise InputError(
            f"{tachometer.name}: expected a tachometer's pulses for at least {MIN_TURNS} turns; "
            f"found {len(edges)} pulses"
        )
    intervals = np.diff(edges)
    expected = ndimage.median_filter(intervals, 9, mode="reflect")
    # An interval of a few samples is inexact by a whole sample.
    is_regular = np.abs(intervals - expected) <= np.maximum(expected / 4, 1.01)
    if 1 - is_regular.mean() > MAX_IRREGULAR_FRACTION:
        raise InputError(
            f"{tachometer.name}: expected a tachometer's regular pulses; "
            f"{1 - is_regular.mean():.0%} of the {len(intervals)} intervals are irregular"
        )
    steps = np.where(is_regular, 1, np.rint(intervals / expected))
    steps[steps > 4] = 1  # the shaft stopped
    pulse_numbers, first_indices = np.unique(np.append(0, np.cumsum(steps)), return_index=True)
    # Using the same mark in every turn cancels any uneven spacing of the marks.
    turn_pulses = np.arange(0, pulse_numbers[-1] + 1, pulses_per_turn)
    times = np.interp(turn_pulses, pulse_numbers, edges[first_indices]) / tachometer.rate
    if len(times) > MIN_TURNS:
        times = _select_longest_run(times)
    if len(times) <= MIN_TURNS:
        raise InputError(
            f"{tachometer.name}: too short: expected at least {MIN_TURNS} consecutive turns; "
            f"found {len(times) - 1} at {pulses_per_turn} pulses per turn"
        )
    return times


def get_rpm_range(mean_rpm: float, turn_times: np.ndarray) -> tuple[float, float]:
    """Return the speeds of the slowest and the fastest turn."""
    periods = np.diff(turn_times)
    speeds = mean_rpm * periods.mean() / periods
    return float(speeds.min()), float(speeds.max())


def _find_rising_edges(signal: np.ndarray) -> np.ndarray:
    """Return the fractional indices at which a Schmitt trigger switches on."""
    # Percentiles of the samples would miss narrow pulses, and the extremes could be outliers.
    blocks = np.array_split(signal, min(MIN_TURNS, len(signal)))
    low = np.quantile([block.min() for block in blocks], 0.25)
    high = np.quantile([block.max() for block in blocks], 0.75)
    on_level = low + 0.65 * (high - low)
    is_on = signal > on_level
    is_off = signal < low + 0.35 * (high - low)
    rises = np.flatnonzero(is_on[1:] & ~is_on[:-1])
    resets = np.flatnonzero(is_off[:-1] & ~is_off[1:])
    rises = rises[np.diff(np.searchsorted(resets, rises, "right"), prepend=0) > 0]
    return rises + (on_level - signal[rises]) / (signal[rises + 1] - signal[rises])


def _select_longest_run(times: np.ndarray) -> np.ndarray:
    periods = np.diff(times)
    slow_turns = np.flatnonzero(periods > np.median(periods) / MIN_RELATIVE_SPEED)
    return max(np.split(times, slow_turns + 1), key=len)
