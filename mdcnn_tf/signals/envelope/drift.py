"""Order tracking without a tachometer, for a speed that drifts by a few percent.

When the speed changes by 1%, every line in the spectrum moves by 1%. On a logarithmic frequency
axis that is one common shift, which can be measured from each short frame to the next.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

FRAME_TURNS = 12
MIN_TURNS = 40
LOG_STEP = 0.0015  # one step on the logarithmic axis, which is 0.15% of the speed
SHIFTS = np.arange(-40, 41)  # a frame's possible offsets from the middle frame, in steps
TRANSITION_COST = 0.004  # of a change of one step between frames; a perfect match gains 1
REFERENCE_BAND_COUNT = 2  # bands in which the speed is measured, besides the signal itself
MIN_LINE_HEIGHT = 12  # as a multiple of the noise floor, which noise almost never reaches
MIN_SHARPNESS_GAIN = 1.15


def remove_drift(
    squared: np.ndarray, compressed: np.ndarray, raw: np.ndarray, turn_count: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Resample envelopes and their signal at equal steps of the shaft's estimated angle.

    Args:
        squared: The squared envelopes over time, of shape (bands, samples).
        compressed: Their logarithms, of the same shape.
        raw: The low-pass filtered signal, of shape (samples,).
        turn_count: The duration in turns of the shaft.

    Returns:
        The three arrays. They are unchanged unless resampling makes their lines clearly sharper.
    """
    if turn_count < MIN_TURNS:
        return squared, compressed, raw
    reference_bands = np.argsort(compressed.var(axis=1))[-REFERENCE_BAND_COUNT:]
    references = np.vstack([compressed[reference_bands], raw])
    speed = _estimate_relative_speed(references, turn_count)
    angle = np.cumsum(speed) - speed[0]
    positions = np.interp(np.linspace(0, angle[-1], len(angle)), angle, np.arange(len(angle)))
    resampled = resample_rows(references, positions)
    min_sharpness = MIN_SHARPNESS_GAIN * _measure_sharpness(references) + MIN_LINE_HEIGHT
    if _measure_sharpness(resampled) < min_sharpness:
        return squared, compressed, raw
    return resample_rows(squared, positions), resample_rows(compressed, positions), resampled[-1]


def resample_rows(rows: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Interpolate `rows` linearly along the last axis, at these fractional indices."""
    indices = np.minimum(positions.astype(int), rows.shape[-1] - 2)
    fraction = (positions - indices).astype(np.float32)
    return rows.take(indices, axis=-1) * (1 - fraction) + rows.take(indices + 1, axis=-1) * fraction


def _estimate_relative_speed(references: np.ndarray, turn_count: float) -> np.ndarray:
    """Return the speed at each sample, as a multiple of the speed in the middle."""
    sample_count = references.shape[1]
    width = round(FRAME_TURNS * sample_count / turn_count)
    starts = np.linspace(0, sample_count - width, round(2 * turn_count / FRAME_TURNS)).astype(int)
    frames = sliding_window_view(references, width, axis=1)[:, starts]
    length = fft.next_fast_len(3 * width, real=True)
    power = np.abs(fft.rfft(frames * np.hanning(width).astype(np.float32), length)) ** 2
    bins_per_order = length / width * FRAME_TURNS
    heights = np.log(power + 1e-6 * power.mean(axis=(1, 2), keepdims=True) + 1e-30)
    heights -= ndimage.uniform_filter1d(heights, round(2 * bins_per_order))
    axis = np.exp(np.arange(np.log(1.5 * bins_per_order), np.log(0.4 * length), LOG_STEP))
    lines = np.maximum(heights.take(np.rint(axis).astype(int), axis=2) - 1, 0)
    lines = lines.transpose(1, 0, 2).reshape(len(starts), -1)
    lines -= lines.mean(axis=1, keepdims=True)
    lines /= np.linalg.norm(lines, axis=1, keepdims=True) + 1e-9

    padded = np.pad(lines, ((0, 0), (SHIFTS[-1], SHIFTS[-1])))
    shifted = sliding_window_view(padded, lines.shape[1], axis=1)  # (frames, shifts, axis)
    template = lines[len(lines) // 2]
    for _ in range(3):  # align the frames with the template, then use their mean as the next one
        path = _find_best_path(np.array([np.correlate(row, template) for row in padded]))
        template = shifted[np.arange(len(path)), path].mean(axis=0)
        template /= np.linalg.norm(template) + 1e-9

    # The speed is extrapolated linearly before the first frame and after the last.
    log_speeds = np.pad(SHIFTS[path] * LOG_STEP, 3, "reflect", reflect_type="odd")
    centres = np.pad(starts + width / 2, 3, "reflect", reflect_type="odd")
    smoothed = ndimage.gaussian_filter1d(log_speeds, 1)
    return np.exp(np.interp(np.arange(sample_count), centres, smoothed))


def _find_best_path(correlations: np.ndarray) -> np.ndarray:
    """Return the shift of each frame that correlates best without sudden changes (Viterbi)."""
    cost = (TRANSITION_COST * (SHIFTS[:, None] - SHIFTS) ** 2).astype(np.float32)
    totals = [correlations[0]]
    for correlation in correlations[1:]:
        totals.append(correlation + (totals[-1][:, None] - cost).max(axis=0))
    path = [totals[-1].argmax()]
    for total in totals[-2::-1]:
        path.append((total - cost[path[-1]]).argmax())
    return np.array(path[::-1])


def _measure_sharpness(rows: np.ndarray) -> float:
    """Return the summed height of the significant lines, which rises as they become narrower."""
    sample_count = rows.shape[1]
    power = np.abs(fft.rfft(rows * np.hanning(sample_count).astype(np.float32))) ** 2
    width = sample_count // 40
    blocks = power[:, : 16 * width].reshape(len(rows), 16, width)
    heights = blocks / (np.median(blocks, axis=2, keepdims=True) + 1e-30)
    heights = heights.reshape(len(rows), -1)
    peaks = heights[heights == ndimage.maximum_filter1d(heights, width // 8 + 1)]
    return float(np.sum(np.sqrt(peaks[peaks > MIN_LINE_HEIGHT]) - np.sqrt(MIN_LINE_HEIGHT)))
