"""Computing the envelope spectra of one segment of a signal, with frequencies given in orders.

An order is a frequency divided by the stated speed of the shaft. In orders, slow and fast machines
have the same spectra, so one network serves both.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from mdcnn_tf.signals.bearing import FaultOrders
from mdcnn_tf.signals.envelope import demodulation
from mdcnn_tf.signals.envelope.drift import remove_drift, resample_rows

HARMONIC_COUNT = 5
SPEED_TOLERANCE = 0.07  # the relative error of a line's order, from slip and the rpm together
POINTS_PER_ORDER = 100
FLOOR_BLOCK_ORDERS = 2  # the width of the blocks whose medians give the noise floor
MAX_NOISE_HEIGHT = 4  # as a multiple of the floor; few points of noise exceed it
MIN_FLOOR = 1e-3  # as a fraction of the floor of whitened noise


@dataclass(frozen=True, eq=False)
class Spectra:
    """The power spectra of one segment, each divided by its noise floor."""

    squared: np.ndarray  # (bands, points): of the squared envelope, which shows rare bursts best
    compressed: np.ndarray  # (bands, points): of its logarithm, which outliers affect less
    pooled: np.ndarray  # (points,): of a weighted sum of all bands' envelopes
    raw: np.ndarray  # (points,): of the signal itself, which shows the shaft's harmonics
    # (bands, points): multiplies `squared` to give a line's squared modulation depth.
    depth_scale: np.ndarray
    # The cepstrum of the pooled envelope, in standard deviations of noise. It has a peak at the
    # interval between impacts even if they come in bursts that are too short to make lines.
    cepstrum: np.ndarray
    lags_per_turn: float  # the resolution of `cepstrum`
    impulsiveness: np.ndarray  # (bands,): the envelope's variance, as a multiple of noise's
    burstiness: np.ndarray  # (bands,): how unevenly that variance is distributed over the turns
    bands: list[demodulation.Band]
    turn_count: float
    shaft_hz: float  # as stated

    def measure_depths(self, orders: np.ndarray) -> np.ndarray:
        """Return each band's modulation depth at `orders`: 0 for noise, 1 for impacts alone."""
        excess = np.maximum(sample_spectrum(self.squared, orders) - MAX_NOISE_HEIGHT, 0)
        return np.sqrt(excess * sample_spectrum(self.depth_scale, orders))


def get_min_bandwidth(orders: FaultOrders) -> float:
    """Return the width, in orders, that a band needs to carry four harmonics and a sideband."""
    return 4 * max(orders.inner, orders.ball) + 1


def sample_spectrum(spectrum: np.ndarray, orders: np.ndarray) -> np.ndarray:
    """Return the values of `spectrum` along its last axis at the points nearest to `orders`."""
    return spectrum.take(get_point_indices(orders), axis=-1, mode="clip")


def get_point_indices(orders: np.ndarray) -> np.ndarray:
    """Return the index of each order in a spectrum. Negative orders are mirrored."""
    return np.rint(np.abs(orders) * POINTS_PER_ORDER).astype(int)


def compute_spectra(
    signal: np.ndarray,
    sample_rate: float,
    shaft_hz: float,
    orders: FaultOrders,
    angle_marks: np.ndarray | None = None,
    preserve_combs: bool = False,
) -> Spectra:
    """Compute the spectra of a segment that lasts up to a few hundred turns of the shaft.

    Args:
        signal: The segment's samples.
        sample_rate: In Hz.
        shaft_hz: The stated mean speed, in Hz.
        orders: The bearing's fault orders, which set the bands' width and the spectra's range.
        angle_marks: From a tachometer: fractional indices of `signal` at equal steps of the
            shaft's angle, from the segment's start to its end.
        preserve_combs: Whether whitening keeps the tones of strictly periodic impacts.

    Returns:
        The segment's spectra.
    """
    length = fft.prev_fast_len(len(signal), real=True)
    marks = np.array([0, len(signal)]) if angle_marks is None else angle_marks
    mark_angles = np.linspace(0, len(signal) / sample_rate * shaft_hz, len(marks))
    turn_count = float(np.interp(length, marks, mark_angles))
    max_shaft_hz = mark_angles[1] / np.diff(marks).min() * sample_rate
    max_order = max(HARMONIC_COUNT * max(orders.inner, orders.ball) * (1 + SPEED_TOLERANCE), 16)
    max_order = FLOOR_BLOCK_ORDERS * math.ceil(max_order / FLOOR_BLOCK_ORDERS)
    bin_count = math.ceil(max_order * max_shaft_hz * length / sample_rate)
    sample_count = fft.next_fast_len(math.ceil(2.4 * bin_count), real=True)  # room to interpolate

    bands = demodulation.make_bands(sample_rate, get_min_bandwidth(orders) * max_shaft_hz)
    edges = np.rint(np.array(bands) * length / sample_rate).astype(int)
    comb_bin_count = round(2 * orders.inner * turn_count) if preserve_combs else 0
    envelopes, raw = _demodulate_bands(
        signal[:length], edges, bin_count, sample_count, comb_bin_count
    )
    taper = demodulation.make_tukey_window(sample_count)
    baseline = taper**2 / np.mean(taper**2)  # the envelope of tapered stationary noise
    if np.diff(marks).max() > 1.1 * np.diff(marks).min():  # the level changes with the speed
        width = round(sample_count * max(1 / 8, 8 / turn_count))
        levels = ndimage.uniform_filter1d(envelopes, width) + MIN_FLOOR
        envelopes *= ndimage.uniform_filter1d(baseline, width) / levels
    # This scale gives noise a floor near 1 in every band.
    scale = np.sqrt(np.diff(edges) / sample_count).astype(np.float32)
    squared = (envelopes - baseline) * scale
    compressed = (np.log(np.maximum(envelopes, 0) + 0.5) - np.log(baseline + 0.5)) * scale
    compressed -= compressed.mean(axis=1, keepdims=True)
    if angle_marks is not None:
        # Resonances are fixed in Hz, so the envelopes are resampled, and not the signal.
        angles = np.linspace(0, turn_count, sample_count, endpoint=False)
        positions = np.interp(angles, mark_angles, marks) * sample_count / length
        squared, compressed, raw = (resample_rows(x, positions) for x in (squared, compressed, raw))
    squared, compressed, raw = remove_drift(squared, compressed, raw, turn_count)

    turn_starts = np.arange(0, sample_count, int(sample_count / turn_count))
    turn_energies = np.add.reduceat(squared**2, turn_starts, axis=1) + MIN_FLOOR
    # Amplified so that its floor, which is far below its tones, stays above MIN_FLOOR.
    raw *= np.hanning(sample_count) / (raw.std() or 1) * 1000
    rows = np.vstack([squared * taper, compressed * taper, _pool_bands(squared, scale), raw])
    power = _compute_order_power(rows, turn_count, max_order)
    floor = _estimate_floor(power)
    heights = power / floor
    cepstrum = _compute_cepstrum(power[-2], orders.ball) * math.sqrt(turn_count * max_order)
    # In a long segment a line is narrower than one point, which then holds only its mean power.
    line_dilution = max(turn_count / POINTS_PER_ORDER, 1)
    return Spectra(
        squared=heights[: len(bands)],
        compressed=heights[len(bands) : -2],
        pooled=heights[-2],
        raw=heights[-1],
        depth_scale=floor[: len(bands)] * (line_dilution / sample_count / scale**2),
        cepstrum=cepstrum,
        lags_per_turn=2 * (len(cepstrum) - 1) / POINTS_PER_ORDER,
        impulsiveness=squared.var(axis=1),
        burstiness=np.mean(turn_energies**2, axis=1) / turn_energies.mean(axis=1) ** 2,
        bands=bands,
        turn_count=turn_count,
        shaft_hz=shaft_hz,
    )


def _demodulate_bands(
    signal: np.ndarray, edges: np.ndarray, bin_count: int, sample_count: int, comb_bin_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each whitened band's squared envelope with mean 1, and the low-passed signal."""
    centred = signal - signal.mean(dtype=np.float64)
    scaled = (centred / (np.abs(centred).max() or 1)).astype(np.float32)
    spectrum = fft.rfft(scaled * demodulation.make_tukey_window(len(signal)))
    whitened = demodulation.whiten_spectrum(spectrum, comb_bin_count)
    envelopes = np.array(
        [
            demodulation.compute_squared_envelope(whitened[low:high], bin_count, sample_count)
            for low, high in edges
        ]
    )
    envelopes /= envelopes.mean(axis=1, keepdims=True) + np.finfo(np.float32).tiny
    return envelopes, fft.irfft(spectrum[:bin_count], sample_count)


def _pool_bands(squared: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Return a weighted sum of the envelopes in which the most impulsive bands dominate."""
    # This logarithm is linear for noise, and keeps a few large impacts from masking the others.
    envelopes = np.log(np.maximum(squared / scale, -1) + 4) * (4 * scale)
    envelopes -= envelopes.mean(axis=1, keepdims=True)
    weights = envelopes.var(axis=1) ** 2 + MIN_FLOOR
    return weights / np.linalg.norm(weights) @ envelopes


def _compute_cepstrum(power: np.ndarray, ball_order: float) -> np.ndarray:
    log_power = np.log(power + MIN_FLOOR)
    # A moving average of this width removes the trend, but no ripple at the ball's intervals.
    log_power -= ndimage.uniform_filter1d(log_power, round(ball_order * POINTS_PER_ORDER))
    log_power[: POINTS_PER_ORDER // 4] = 0  # slow changes of level
    return fft.rfft(log_power, 2 * fft.next_fast_len(4 * len(power), real=True)).real / len(power)


def _compute_order_power(rows: np.ndarray, turn_count: float, max_order: int) -> np.ndarray:
    """Return each row's power spectrum from order 0 to `max_order`."""
    sample_count = rows.shape[1]
    oversampling = max(POINTS_PER_ORDER / turn_count, 1.5)
    length = fft.next_fast_len(math.ceil(sample_count * oversampling), real=True)
    bins_per_point = length / sample_count * turn_count / POINTS_PER_ORDER
    centres = np.arange(max_order * POINTS_PER_ORDER) * bins_per_point
    spectrum = fft.rfft(rows, length)[:, : int(centres[-1] + bins_per_point) + 3]
    power = np.abs(spectrum) ** 2 / sample_count
    # Each point is a weighted mean of the bins near it, so a line between two points is not lost.
    radius = math.ceil(bins_per_point)
    neighbours = centres.astype(int) + np.arange(1 - radius, radius + 1)[:, None]
    weights = np.maximum(1 - np.abs(neighbours - centres) / bins_per_point, 0).astype(np.float32)
    weights /= weights.sum(axis=0)
    total = np.zeros((len(rows), len(centres)), np.float32)
    for indices, weight in zip(np.abs(neighbours), weights, strict=True):
        total += power.take(indices, axis=1) * weight
    return total


def _estimate_floor(power: np.ndarray) -> np.ndarray:
    """Return each row's noise floor: a smooth curve through the medians of its blocks."""
    width = FLOOR_BLOCK_ORDERS * POINTS_PER_ORDER
    blocks = np.sort(power.reshape(len(power), -1, width)[:, :, ::2], axis=2)
    log_medians = np.log(blocks[:, :, width // 4] + MIN_FLOOR)
    # Each point blends its own block with the two beside it, weighted by distance.
    offsets = (np.arange(width, dtype=np.float32) + 0.5) / width - 0.5
    weights = np.maximum(1.5 - np.abs(offsets - np.array([[-1], [0], [1]], np.float32)), 0)

    def blend_blocks(rows: np.ndarray) -> np.ndarray:
        windows = sliding_window_view(np.pad(rows, ((0, 0), (1, 1))), 3, axis=1)
        return (windows.reshape(-1, 3) @ weights).reshape(len(rows), -1)

    return np.exp(blend_blocks(log_medians) / blend_blocks(np.ones_like(log_medians[:1])))
