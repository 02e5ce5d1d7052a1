"""Measuring the sampling interval from a time column, and detecting gaps in that column.

The times may be jittered, repeated or rounded. They may also wrap, as at midnight, or restart in
each block.
"""

import numpy as np

from mdcnn_tf.datasets.readers.limits import BLOCK_LENGTH
from mdcnn_tf.errors import InputError

WRAP_PERIODS = (60, 1000, 3600, 43_200, 2**16, 86_400, 10**6, 2**24, 10**9, 2**32)
MAX_DRIFT = 0.01  # the deviation from evenly spaced times, as a fraction of the duration
FIT_POINT_COUNT = 10_000  # enough times to measure the step


def measure_step(times: np.ndarray, is_optional: bool) -> tuple[float, float] | None:
    """Measure the step between samples.

    Args:
        times: The time of each sample, in any unit.
        is_optional: Whether times that jump back repeatedly are ignored as an unknown notation.

    Returns:
        The step in the unit of `times` and its relative uncertainty, or None if the times are
        constant or ignored.

    Raises:
        InputError: If a time is missing, there is a gap, or the sample rate changes.
    """
    if not np.isfinite(times.sum(dtype=np.float64)):
        raise InputError(f"the time of sample {np.isfinite(times).argmin() + 1} is missing")
    times = times.astype(np.float64, copy=False)
    step_count = len(times) - 1
    step = (times[-1] - times[0]) / step_count
    jitter = 0.0
    blocks = (np.diff(times[n : n + BLOCK_LENGTH + 1]) for n in range(0, step_count, BLOCK_LENGTH))
    max_error = max(max(step - steps.min(), steps.max() - step) for steps in blocks)
    if max_error > step / 2 or step <= 0:  # only irregular times need the slow checks
        times = _remove_restarts(unwrap_times(_decode_packed_times(times)))
        if is_optional and (np.diff(times) < -20 * np.ptp(times) / step_count).sum() > 2:
            return None
        step, jitter, step_count, max_error = _check_gaps(times)
    if step <= 0:
        return None
    # A line fitted to many times is less affected by rounding than the first and last time are.
    indices = np.arange(0, len(times), len(times) // FIT_POINT_COUNT | 1)
    residuals = times[indices] - times[0] - step * indices
    drift = np.abs(residuals).max()
    duration = times[-1] - times[0]
    if drift > MAX_DRIFT * duration + 2 * max_error + 2 * jitter * np.sqrt(len(times)):
        position = indices[np.abs(residuals).argmax()] + 1
        raise InputError(f"the time column is uneven: its rate changes near sample {position}")
    error_factor = 1 if drift > 3 * max_error else 3 / np.sqrt(min(step_count, len(indices)))
    centered = indices - indices.mean()
    slope = (residuals * centered).sum() / (centered**2).sum()
    return float(step + slope), float(max(error_factor * drift / duration, 1e-9))


def check_counter(counts: np.ndarray, name: str) -> None:
    """Check that a sample counter never skips forward.

    Args:
        counts: The counter's values. They may restart, or be too large to be stored exactly.
        name: The column's name, for the message.

    Raises:
        InputError: If the counter skips a value.
    """
    steps = np.diff(_decode_packed_times(counts.astype(np.float64, copy=False)))
    for index in np.flatnonzero((steps > 1) & np.r_[True, steps[:-1] == 1])[:1]:
        raise InputError(
            f"the counter {name or 'column'} has a gap after sample {index + 1}: it goes from "
            f"{counts[index]:.15g} to {counts[index + 1]:.15g}, so samples were lost"
        )


def infer_epoch_unit(time: float, step: float) -> float | None:
    """Return the unit in seconds if the magnitude of `time` shows a Unix time in ms, us or ns."""
    units = (unit for unit in (1e-3, 1e-6, 1e-9) if 1e9 < time * unit < 4e9 and step * unit < 0.01)
    return next(units, None)


def unwrap_times(times: np.ndarray) -> np.ndarray:
    """Return `times` with the period added after each wrap at one of WRAP_PERIODS."""
    steps = np.diff(times)
    for period in WRAP_PERIODS:
        if times.max() <= period and steps.min() < -0.9 * period:
            is_wrap = (steps < 0) & (steps + period <= max(2 * steps.max(), 1))
            return times + period * np.r_[0, np.cumsum(is_wrap)]
    return times


def _decode_packed_times(times: np.ndarray) -> np.ndarray:
    """Decode digits such as 101459998 (10:14:59.998), if the largest jump is a minute's carry."""
    index = np.abs(np.diff(times)).argmax()
    for ticks_per_second in (1, 100, 10**3, 10**6):
        modulus = 100 * ticks_per_second
        before, after = times[index : index + 2] % modulus / ticks_per_second
        if 59 <= before <= 60 and after < 1 and times[index] > modulus:
            hours, minutes = np.divmod(times // modulus % 10**4, 100)
            return (hours * 60 + minutes) * 60 * ticks_per_second + times % modulus
    return times


def _remove_restarts(times: np.ndarray) -> np.ndarray:
    """Return `times` continued across each return to zero or to the first time."""
    steps = np.diff(times)
    margin = 2 * steps.max()
    is_at_start = np.minimum(abs(times), abs(times - times[0])) <= margin
    is_restart = (steps < -4 * margin) & is_at_start[1:]
    # A single restart is an unexplained jump, unless it ends the longer block.
    if is_restart.sum() < 2 and not (times[:-1][is_restart] >= times.max() - margin).any():
        return times
    return times[0] + np.r_[0, np.where(is_restart, steps[~is_restart].mean(), steps).cumsum()]


def _check_gaps(times: np.ndarray) -> tuple[float, float, int, float]:
    """Raise an InputError if the times jump and stay shifted, as they do after lost samples.

    Jitter and rounding also shift a time, but not the times after it. Returns the mean step, the
    typical jitter, the number of non-zero steps, and the largest error of a step.
    """
    steps = np.diff(times)
    mean = steps.mean()
    median = np.median(steps[:BLOCK_LENGTH])
    jitter, peak_jitter = np.percentile(np.abs(steps[:BLOCK_LENGTH] - median), [75, 99])
    # If exact times have many gaps, the mean step would make the gaps look like rounding.
    is_precise = jitter < median / 10 and steps.min() > median / 2 and steps.max() > 2.5 * median
    step = median if is_precise or mean <= 0 else mean
    # Compare the times with evenly spaced ones. After a gap, all the residuals in a segment are
    # higher than those in the segment before it.
    nonzero_indices = np.flatnonzero(steps)
    segment_length = max(32, 2 * np.diff(nonzero_indices, prepend=0, append=len(steps)).max())
    starts = np.arange(0, len(steps), 4 if is_precise else segment_length)
    residuals = times - step * np.arange(len(times))
    minima, maxima = (
        np.r_[residuals[0], ufunc.reduceat(residuals, starts), residuals[-1]]
        for ufunc in (np.minimum, np.maximum)
    )
    forward = np.minimum(np.maximum.reduceat(steps, starts) - step, minima[2:] - maxima[:-2])
    backward = np.minimum(-np.minimum.reduceat(steps, starts), minima[:-2] - maxima[2:])
    shifts = np.maximum(forward, backward)
    if shifts.max() > max(0.75 * step, 4 * min(peak_jitter, 10 * jitter)):
        start, stop = np.r_[starts, len(steps)][shifts.argmax() :][:2]
        index = start + np.abs(steps[start:stop] - step).argmax()
        raise InputError(
            f"the time column has a gap or jump after sample {index + 1}: "
            f"from {times[index]:.15g} to {times[index + 1]:.15g}"
        )
    return mean, jitter, len(nonzero_indices), np.abs(steps - mean).max()
