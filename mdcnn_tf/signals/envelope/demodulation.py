"""Amplitude demodulation. An envelope is the amplitude of one frequency band over time."""

import numpy as np
from scipy import fft, ndimage  # not scipy.signal, whose import takes longer than an analysis

from mdcnn_tf.errors import InputError

Band = tuple[float, float]  # low and high edge in Hz

# Maps a number of equal divisions of the spectrum to how many of them are used, from the lowest.
BAND_COUNTS = {1: 1, 2: 2, 4: 4, 8: 8, 16: 4, 32: 3}
WHITENING_BIN_COUNT = 9
WHITENING_FLOOR = 1e-4  # bins that are 80 dB below the mean, such as rounding error, stay weak


def envelope_spectrum(signal: np.ndarray, rate: float, band: Band) -> tuple[np.ndarray, np.ndarray]:
    """Return the amplitude spectrum of the signal's envelope in one band.

    Args:
        signal: One channel of samples.
        rate: The sample rate in Hz.
        band: The low and the high edge of the band, in Hz.

    Returns:
        The frequencies in Hz, and the amplitudes in the unit of `signal`.

    Raises:
        InputError: If `band` is empty or lies outside 0 to `rate` / 2.
    """
    low, high = band
    if not 0 <= low < high <= rate / 2:
        raise InputError(
            f"band: expected increasing edges within 0 to {rate / 2:g} Hz; "
            f"received {low:g} to {high:g}"
        )
    signal = np.asarray(signal, np.float64)
    frequencies = fft.rfftfreq(len(signal), 1 / rate)
    in_band = (low <= frequencies) & (frequencies <= high)
    # Keeping only positive frequencies gives the analytic signal, whose magnitude is the envelope.
    envelope = np.abs(fft.ifft(2 * fft.rfft(signal - signal.mean()) * in_band, len(signal)))
    taper = np.hanning(len(signal) + 1)[:-1]
    amplitudes = 2 * np.abs(fft.rfft((envelope - envelope.mean()) * taper)) / taper.sum()
    return frequencies[frequencies <= high - low], amplitudes[frequencies <= high - low]


def make_bands(sample_rate: float, min_width: float) -> list[Band]:
    """Return the whole spectrum, its halves and so on, down to bands of `min_width` Hz."""
    return [
        (index * width, (index + 1) * width)
        for division_count, band_count in BAND_COUNTS.items()
        if (width := sample_rate / 2 / division_count) >= min_width or division_count == 1
        for index in range(band_count)
    ]


def whiten_spectrum(spectrum: np.ndarray, comb_bin_count: int = 0) -> np.ndarray:
    """Return a complex spectrum with flat magnitudes and unchanged phases.

    Like cepstral pre-whitening, this attenuates the steady tones of gears and motors. Impacts
    remain, because their timing is in the phases. Each bin is divided by the level of a few
    neighbouring bins. A comb of tones with a spacing of up to `comb_bin_count` bins is preserved.
    """
    power = np.abs(spectrum) ** 2
    if comb_bin_count:
        power = np.abs(ndimage.uniform_filter1d(power, comb_bin_count))
    kernel = np.full(WHITENING_BIN_COUNT, 1 / WHITENING_BIN_COUNT, power.dtype)
    power = np.convolve(power, kernel, "same")
    floor = WHITENING_FLOOR**2 * power.mean() + np.finfo(power.dtype).tiny
    return spectrum / np.sqrt(power + floor)


def compute_squared_envelope(
    band_spectrum: np.ndarray, bin_count: int, sample_count: int
) -> np.ndarray:
    """Return the squared envelope of one band of a complex spectrum, as `sample_count` values.

    The envelope is low-pass filtered to its lowest `bin_count` frequency bins.
    """
    # Transforming only the band shifts it to 0 Hz, which is faster and gives the same envelope.
    # The padding keeps the squaring from aliasing into the retained bins.
    length = fft.next_fast_len(max(len(band_spectrum), bin_count) + bin_count, real=True)
    squared = np.abs(fft.ifft(band_spectrum, length, norm="ortho")) ** 2
    return fft.irfft(fft.rfft(squared, norm="forward")[:bin_count], sample_count, norm="forward")


def make_tukey_window(length: int) -> np.ndarray:
    """Return a window that is tapered over its first and last 5%."""
    window = np.ones(length, np.float32)
    taper_length = length // 20
    window[:taper_length] = np.sin(np.linspace(0, np.pi / 2, taper_length, dtype=np.float32)) ** 2
    window[length - taper_length :] = window[:taper_length][::-1]
    return window
