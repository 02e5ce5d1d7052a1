"""Perturbs training windows at random, to simulate other sensor mountings, speeds and noise levels.

Each window gets one of two perturbations: a speed change with a strong filter and little noise, or
strong noise with a weak filter. Both together would leave no information about the class.
"""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy import fft

from mdcnn_tf.signals.noise import add_noise
from mdcnn_tf.signals.windows import Windows

STRONG_NOISE_PROBABILITY = 0.4
STRONG_NOISE_SNR_DB = (-12.0, -2.0)
STRONG_NOISE_EQUALIZER_DB = 1.0

MAX_SPEED_CHANGE = 0.05
SPEED_CHANGE_SNR_DB = (0.0, 20.0)  # for half of these windows; the others get no noise
SPEED_CHANGE_EQUALIZER_DB = 6.0

EQUALIZER_BAND_COUNT = 32
GROUP_COUNT = 20  # the windows of one group share the type of perturbation and the speed


def augment_windows(windows: Windows, rng: np.random.Generator) -> np.ndarray:
    """Return a randomly perturbed copy of each window.

    A copy comes from the same segment as its window, so it contains no held-out samples.

    Args:
        windows: The training windows.
        rng: The source of the perturbations.

    Returns:
        An array with the shape of `windows.samples()`. Its channels stay aligned in time.
    """
    signals = np.empty((len(windows), *windows[:1].samples().shape[1:]), np.float32)
    for group in range(min(GROUP_COUNT, len(windows))):
        rows = slice(group, None, GROUP_COUNT)
        perturb = _add_strong_noise if rng.random() < STRONG_NOISE_PROBABILITY else _perturb_speed
        signals[rows] = perturb(windows[rows], rng).swapaxes(1, -1)
    return signals


def _add_strong_noise(windows: Windows, rng: np.random.Generator) -> np.ndarray:
    signals = _filter_crops(windows, 1.0, STRONG_NOISE_EQUALIZER_DB, rng)
    return _add_random_noise(signals, STRONG_NOISE_SNR_DB, rng)


def _perturb_speed(windows: Windows, rng: np.random.Generator) -> np.ndarray:
    speed = 1 + rng.uniform(-MAX_SPEED_CHANGE, MAX_SPEED_CHANGE)
    signals = _filter_crops(windows, speed, SPEED_CHANGE_EQUALIZER_DB, rng)
    is_noisy = rng.random(len(signals)) < 0.5
    signals[is_noisy] = _add_random_noise(signals[is_noisy], SPEED_CHANGE_SNR_DB, rng)
    return signals


def _add_random_noise(
    signals: np.ndarray, snr_range_db: tuple[float, float], rng: np.random.Generator
) -> np.ndarray:
    """Add noise at one random signal-to-noise ratio for all the channels of each window."""
    snr_db = rng.uniform(*snr_range_db, (len(signals),) + (1,) * (signals.ndim - 1))
    return add_noise(signals, snr_db, rng)


def sample_filtered_crops(
    windows: Windows, equalizer_db: float, rng: np.random.Generator
) -> np.ndarray:
    """Return a random crop of each window's segment, through a random filter.

    Args:
        windows: Defines the segments and the output length.
        equalizer_db: The standard deviation of the filter's gain in each frequency band. The filter
            simulates another mounting of the sensor.
        rng: The source of the offsets and the gains.

    Returns:
        An array with the shape of `windows.samples()`.
    """
    return _filter_crops(windows, 1.0, equalizer_db, rng).swapaxes(1, -1)


def _filter_crops(
    windows: Windows, speed: float, equalizer_db: float, rng: np.random.Generator
) -> np.ndarray:
    """Return filtered crops, played at `speed`, with time as the last axis."""
    bin_count = windows.length // 2 + 1
    crops = _sample_crops(windows, fft.next_fast_len(round(windows.length * speed)), rng)
    spectra = fft.rfft(crops.swapaxes(1, -1), norm="forward")[..., :bin_count]
    band_gains_db = rng.normal(0, equalizer_db, (*spectra.shape[:-1], EQUALIZER_BAND_COUNT))
    gains_db = (band_gains_db @ _create_band_weights(bin_count)).astype(np.float32)
    spectra[..., 1:] *= np.exp(gains_db[..., 1 : spectra.shape[-1]] * np.float32(np.log(10) / 20))
    # Resampling a longer or shorter crop to the window's length changes the speed.
    return fft.irfft(spectra, windows.length, norm="forward")


@cache
def _create_band_weights(bin_count: int) -> np.ndarray:
    """Return the matrix that interpolates the bands' gains linearly to each frequency bin."""
    bands = np.arange(EQUALIZER_BAND_COUNT)
    distances = np.linspace(0, bands[-1], bin_count) - bands[:, None]
    return np.maximum(0, 1 - np.abs(distances))


def _sample_crops(windows: Windows, length: int, rng: np.random.Generator) -> np.ndarray:
    """Return crops at random offsets. The shortest segment limits their `length`."""
    segments = [windows.segments[index] for index in windows.segment_indices]
    starts, stops = np.array([(segment.start, segment.stop) for segment in segments]).T
    length = min(length, (stops - starts).min())
    crop_starts = rng.integers(starts, stops - length + 1)
    return replace(windows, length=length, starts=crop_starts).samples()
