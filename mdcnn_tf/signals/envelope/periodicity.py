"""Detecting strictly periodic impacts, such as those of a synthetic signal with no slip.

Their spectrum is a comb of pure tones, which the usual whitening removes like a gear's tones. They
differ from those in exciting many consecutive high harmonics of one frequency.
"""

import numpy as np
from scipy import fft, ndimage

from mdcnn_tf.signals.envelope.features import MAINS_HZ
from mdcnn_tf.signals.envelope.spectra import SPEED_TOLERANCE

MIN_HARMONIC = 8  # healthy machines have tones at lower harmonics too
CONSECUTIVE_HARMONIC_COUNT = 10
MIN_TONE_HEIGHT = 20  # as a multiple of the geometric mean of the power around it


def has_harmonic_comb(signal: np.ndarray, sample_rate: float, frequency: float) -> bool:
    """Return whether `signal` has tones at consecutive high harmonics of about `frequency` Hz."""
    length = fft.prev_fast_len(len(signal), real=True)
    centred = signal[:length] - signal[:length].mean(dtype=np.float64)
    log_power = 2 * np.log(np.abs(fft.rfft(centred * np.hanning(length))) + 1e-300)
    heights = log_power - ndimage.uniform_filter1d(log_power, 101)
    is_tone = (heights > np.log(MIN_TONE_HEIGHT)) & (
        heights == ndimage.maximum_filter1d(heights, 5)
    )
    is_near_tone = np.append(ndimage.maximum_filter1d(is_tone, 3), False)
    spacing = frequency * length / sample_rate  # in bins
    for tone in np.flatnonzero(is_tone):
        # Try each harmonic number that this tone could have, as the first of the comb.
        low, high = tone / spacing / (1 + np.array([SPEED_TOLERANCE, -SPEED_TOLERANCE]))
        steps = tone / np.arange(max(np.ceil(low), MIN_HARMONIC), high)[:, None]
        bins = np.rint(tone + steps * np.arange(CONSECUTIVE_HARMONIC_COUNT)).astype(int)
        is_mains = (abs(steps * sample_rate / length / MAINS_HZ - 1) < 0.003).any(axis=1)
        if (is_near_tone.take(bins, mode="clip").all(axis=1) & ~is_mains).any():
            return True
    return False
