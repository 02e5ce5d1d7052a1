"""The network's input: the numbers that describe each candidate.

In this module, `band`, `speed` and `order` have the shape (faults, candidates, 1), and each group
of features broadcasts to (faults, candidates, features).
"""

import numpy as np

from mdcnn_tf.signals.bearing import FaultOrders
from mdcnn_tf.signals.envelope.candidates import FAULTS, HARMONICS, Candidates, LogSpectra
from mdcnn_tf.signals.envelope.shaft import SHAFT_HARMONICS, SPEEDS
from mdcnn_tf.signals.envelope.spectra import POINTS_PER_ORDER, get_point_indices, sample_spectrum

MAINS_HZ = np.array([50, 60, 100, 120])
MIN_DEPTH = 0.03  # smaller modulation depths are all equally negligible
CEPSTRUM_PERIODS = np.array([0.5, 0.75, 1, 1.25, 1.5, 2, 2.5, 3, 3.5, 4, 5, 6])


def compute_features(
    spectra: LogSpectra, candidates: Candidates, orders: FaultOrders
) -> np.ndarray:
    """Describe each candidate by its own lines, and by those that other causes would produce.

    Args:
        spectra: The spectra of one segment.
        candidates: The candidates that were found in `spectra`.
        orders: The bearing's fault orders.

    Returns:
        An array of shape (faults, candidates, features).
    """
    band = candidates.bands[..., None]
    speed = candidates.speeds[..., None]
    order = np.array([getattr(orders, fault) for fault in FAULTS])[:, None, None] * speed
    groups = [
        *_describe_lines(spectra, band, order, speed, orders.cage),
        *_describe_depth(spectra, band, order),
        *_describe_bursts(spectra, order, orders.cage * spectra.shaft_order),
        *_describe_other_races(spectra, band, order, orders),
        *_describe_other_sources(spectra, band, order, speed),
        *_describe_context(spectra, band, order, speed),
        np.eye(len(FAULTS))[:, None],
    ]
    shape = candidates.bands.shape
    columns = [np.broadcast_to(group, (*shape, np.shape(group)[-1])) for group in groups]
    return np.concatenate(columns, axis=-1, dtype=np.float32)


def _sample_band(rows: np.ndarray, band: np.ndarray, orders: np.ndarray) -> np.ndarray:
    return rows[band, np.minimum(get_point_indices(orders), rows.shape[1] - 1)]


def _sample_sidebands(
    rows: np.ndarray, band: np.ndarray, lines: np.ndarray, spacing: np.ndarray | float
) -> np.ndarray:
    """Return the smaller sideband of each line, followed by the larger."""
    lower = _sample_band(rows, band, lines - spacing)
    upper = _sample_band(rows, band, lines + spacing)
    return np.concatenate([np.minimum(lower, upper), np.maximum(lower, upper)], axis=-1)


def _describe_lines(
    spectra: LogSpectra, band: np.ndarray, order: np.ndarray, speed: np.ndarray, cage_order: float
) -> list[np.ndarray]:
    """Describe the significance of the harmonics and sidebands that the fault would produce."""
    harmonics = order * HARMONICS
    half_harmonics = order * np.array([0.5, 1.5, 2.5])  # a ball strikes the two races unequally
    cage = cage_order * speed
    resolutions = (spectra.sharp, spectra.compressed, spectra.medium, spectra.broad)
    spacings = (spectra.shaft_order, 2 * spectra.shaft_order, speed, cage, 2 * cage)
    return [
        *(_sample_band(rows, band, harmonics) for rows in resolutions),
        *(sample_spectrum(row, harmonics) for row in (spectra.band_mean, spectra.pooled)),
        *(_sample_sidebands(spectra.sharp, band, harmonics[..., :3], step) for step in spacings),
        _sample_band(spectra.sharp, band, half_harmonics),
        _sample_band(spectra.broad, band, half_harmonics),
        _sample_band(spectra.broad, band, order * np.array([0.75, 1.25, 1.75, 2.25])),
        _sample_band(spectra.medium, band, cage * np.arange(0.5, 4.1, 0.5)),
        _sample_band(spectra.compressed, band, cage * HARMONICS[:3]),
        _sample_band(spectra.sharp, band, cage * np.arange(6, 20)).mean(axis=-1, keepdims=True),
    ]


def _describe_depth(spectra: LogSpectra, band: np.ndarray, order: np.ndarray) -> list[np.ndarray]:
    """Describe the lines' depth. A long recording makes any line significant, but not deep."""
    depths = spectra.linear.measure_depths(order * HARMONICS)
    noise_depth = np.sqrt(_sample_band(spectra.linear.depth_scale, band, order))
    groups = [np.take_along_axis(depths, band[None], axis=0)[0], depths.max(axis=0), noise_depth]
    return [np.log(group + MIN_DEPTH) for group in groups]


def _describe_bursts(spectra: LogSpectra, order: np.ndarray, cage_order: float) -> list[np.ndarray]:
    """Describe the intervals between impacts, which show in bursts that produce no lines."""
    slip = np.linspace(0.98, 1.02, 41)[:, None]
    cage_lags = np.array([0.5, 1, 2]) / cage_order
    return [
        spectra.sample_cepstrum(CEPSTRUM_PERIODS / order),
        spectra.sample_cepstrum(slip * cage_lags).max(axis=0),
        spectra.sample_cepstrum(np.array([0.5, 1, 2]) / spectra.shaft_order),
        sample_spectrum(spectra.pooled_broad, order * np.arange(0.5, 3.1, 0.5)),
        sample_spectrum(spectra.pooled, cage_order * HARMONICS[:3]),
    ]


def _describe_other_races(
    spectra: LogSpectra, band: np.ndarray, order: np.ndarray, orders: FaultOrders
) -> list[np.ndarray]:
    """Describe how well damage on another race would explain the same lines."""
    # The races' orders add up to the ball count, so each is a distant sideband of the other.
    other_race = (orders.inner + orders.outer) * spectra.shaft_order - order
    groups = [_sample_band(spectra.sharp, band, other_race * HARMONICS[:3])]
    # If the stated speed is wrong, the line may be either race's, with the shaft at this order.
    for shaft in (order / orders.inner, order / orders.outer):
        groups += [
            _sample_sidebands(spectra.sharp, band, order, shaft),
            _sample_band(spectra.medium, band, shaft),
            sample_spectrum(spectra.raw, shaft),
        ]
    return groups


def _describe_other_sources(
    spectra: LogSpectra, band: np.ndarray, order: np.ndarray, speed: np.ndarray
) -> list[np.ndarray]:
    """Describe how well the shaft, the mains or a slower source would explain the same lines."""
    shaft = spectra.shaft_order
    # If the line were a harmonic of the shaft, the shaft would turn at `implied_speed`.
    harmonic = np.maximum(np.rint(order / shaft), 1)
    implied_speed = order / harmonic
    neighbours = np.concatenate([k * harmonic + side for k in (1, 2) for side in (-1, 1)], axis=-1)
    mains = MAINS_HZ / spectra.linear.shaft_hz
    mains_distance = np.abs(order - np.maximum(np.rint(order / mains), 1) * mains)
    return [
        spectra.measure_harmonic_distance(order * HARMONICS),
        np.log(np.abs(implied_speed - shaft) + 0.001),
        np.log(np.abs(implied_speed - 1) + 0.003),
        _sample_band(spectra.sharp, band, shaft * SHAFT_HARMONICS[:8]),
        _sample_band(spectra.sharp, band, implied_speed * HARMONICS[:2]),
        _sample_band(spectra.sharp, band, implied_speed * neighbours),
        _sample_band(spectra.sharp, band, order * np.array([1 / 3, 2 / 3, 4 / 3])),
        *(
            np.interp(query, SPEEDS, scores, 0, 0)
            for scores in spectra.speed_scores
            for query in (implied_speed, speed, np.array([shaft]))
        ),
        np.minimum(mains_distance / spectra.resolution, 2),
    ]


def _describe_context(
    spectra: LogSpectra, band: np.ndarray, order: np.ndarray, speed: np.ndarray
) -> list[np.ndarray]:
    """Describe the band and the segment, which determine how high a line must be to count."""
    linear = spectra.linear
    low, high = np.array(linear.bands).T / linear.shaft_hz
    above_cage = slice(3 * POINTS_PER_ORDER // 2, None)
    band_features = [
        np.log(np.minimum(high - low, 1500)),
        low == 0,
        np.log(linear.impulsiveness + 0.1),
        np.log(linear.burstiness),
        spectra.sharp[:, above_cage].max(axis=1),
        spectra.sharp[:, above_cage].mean(axis=1),
        spectra.broad[:, above_cage].max(axis=1),
        spectra.broad[:, POINTS_PER_ORDER // 8],
    ]
    speed_errors = (speed - 1, speed - spectra.shaft_order)
    return [
        np.transpose(band_features)[band[..., 0]],
        *speed_errors,
        *(np.log(np.abs(error) + 0.003) for error in speed_errors),
        np.log(np.minimum(order, 15)),
        np.log([linear.turn_count, linear.impulsiveness.max() + 0.1, linear.burstiness.max()]),
        np.array([abs(spectra.shaft_order - 1)]),
    ]
