"""Changes a recording's sample rate."""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mdcnn_tf.signals.recording import Recording

OUTPUTS_PER_MATRIX = 32  # adjacent output samples that are computed with one matrix of filter taps
SAMPLES_PER_PRODUCT = 2**16


def get_rate_ratio(new_rate: float, old_rate: float) -> Fraction:
    """Return the fraction by which `resample` multiplies the number of samples."""
    return Fraction(new_rate / old_rate).limit_denominator(max(2000, int(old_rate / new_rate)))


def resample(recording: Recording, rate: float) -> Recording:
    """Resample each channel of a recording, with an anti-aliasing filter.

    Args:
        recording: The recording to resample.
        rate: The new sample rate in Hz.

    Returns:
        A recording with the same metadata, or `recording` itself if it already has that rate.
    """
    rate_ratio = get_rate_ratio(rate, recording.rate)
    if rate_ratio == 1:
        return recording
    signals = [
        _resample_polyphase(channel.signal, rate_ratio.numerator, rate_ratio.denominator)
        for channel in recording.split_channels()
    ]
    signal = np.column_stack(signals) if len(signals) > 1 else signals[0]
    return replace(recording, signal=signal, rate=rate)


def _resample_polyphase(signal: np.ndarray, up: int, down: int) -> np.ndarray:
    """Compute `scipy.signal.resample_poly(signal, up, down, padtype="mean")` by matrix products.

    SciPy's function is not used, because importing it takes three times as long as all the rest of
    a prediction.
    """
    half_length = 10 * max(up, down)
    taps = np.sinc(np.arange(-half_length, half_length + 1) / max(up, down))
    taps *= np.kaiser(len(taps), 5)
    taps *= up / taps.sum()

    # The taps repeat in a cycle, which maps `cycle_inputs` samples to `cycle_outputs` samples.
    cycle_outputs = math.ceil(OUTPUTS_PER_MATRIX / up) * up
    cycle_inputs = cycle_outputs // up * down
    output_length = math.ceil(len(signal) * up / down)
    cycle_count = math.ceil(output_length / cycle_outputs)
    padding = half_length // up + 1
    # The mean is subtracted before filtering, or a sensor's offset would distort both ends.
    mean = np.float32(signal.mean(dtype=float))
    padded = np.pad(signal, (padding, padding + cycle_inputs + 1), constant_values=mean)

    resampled = np.empty((cycle_count, cycle_outputs), np.float32)
    for output_indices in np.array_split(
        np.arange(cycle_outputs), cycle_outputs // OUTPUTS_PER_MATRIX
    ):
        first, last = output_indices[[0, -1]]
        input_indices = np.arange(first * down // up - padding, last * down // up + padding + 1)
        lags = output_indices * down - input_indices[:, None] * up
        weights = np.where(abs(lags) <= half_length, taps.take(lags + half_length, mode="clip"), 0)
        frames = sliding_window_view(padded[padding + input_indices[0] :], len(input_indices))
        frames = frames[::cycle_inputs][:cycle_count]
        chunk_size = math.ceil(SAMPLES_PER_PRODUCT / len(input_indices))
        for start in range(0, cycle_count, chunk_size):
            # In double precision, so that every processor rounds to the same samples.
            centered = np.subtract(frames[start : start + chunk_size], mean, dtype=float)
            resampled[start : start + chunk_size, first : last + 1] = centered @ weights + mean
    return resampled.ravel()[:output_length]
