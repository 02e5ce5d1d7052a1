"""Spectral signatures: the typical spectra of each class, which verify a network's prediction.

A network predicts one of its classes for any signal. The prediction is accepted only if the
recording's spectrum has the resonances that the class had in training.
"""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mdcnn_tf import backend
from mdcnn_tf.diagnosis.segmentation import Blocks
from mdcnn_tf.signals.recording import Recording
from mdcnn_tf.signals.spectra import compute_power_spectra, to_decibels
from mdcnn_tf.signals.windows import Windows

MAX_BAND_COUNT = 128
USED_FRACTION = 0.9  # of the bands; the top tenth shows the logger's filter, not the machine
MAX_SPECTRA = 24  # for one class
FLOOR = 1e-3  # of the mean power; weaker bands are mostly noise
MAX_NOISE_FRACTION = 0.9  # a signal-to-noise ratio of about -10 dB
MIN_TOLERANCE = 0.8  # a residual ratio up to this always matches a class
GOOD_FIT_DISTANCE = 0.6  # a closer match is accepted without a comparison with other classes
MAX_DISTANCE_RATIO = 1.3  # of the predicted class's distance to the nearest class's
CLOSE_FIT_DISTANCE = 0.55  # the limit of a close match, unless the class itself varies more
SPREAD_FACTOR = 1.25  # a close match may differ this much more than the class's own recordings do
MIN_CLASS_DISTANCE = 0.35  # the spectra of two closer classes are indistinguishable
DISTINCT_RATIO = 1.1  # a match is distinct if every other class is this many times further away
HIGH_CONFIDENCE = 0.75  # three times the probability of all other classes together
MIN_CONFIDENCE = 0.5  # below this, the network itself expects its class to be wrong
MAX_PRECISE_VARIANCE = 1  # dB squared; a spectrum of fewer than about 20 frames has more


class Spectrum(NamedTuple):
    """The mean spectrum of some blocks of a signal."""

    levels: np.ndarray  # dB in each band
    variance: float  # of the estimate of a band's level, in dB squared

    @property
    def level_db(self) -> float:
        """The total power of all bands."""
        return float(to_decibels(np.sum(10 ** (self.levels / 10))))

    @property
    def shape(self) -> np.ndarray:
        """Each band's power as a multiple of the mean power. It does not depend on the gain."""
        return len(self.levels) * 10 ** ((self.levels - self.level_db) / 10)


class Signature(NamedTuple):
    """The spectra and levels that one class had in training. The field names are JSON keys."""

    spectra: np.ndarray  # the shapes of some training recordings as rows, and lastly their mean
    quietest: float  # the minimum level in dB
    loudest: float  # the maximum level in dB
    tolerance: float  # the largest residual ratio at which a spectrum matches this class
    spread: float | None = None  # the median residual ratio within the class; None before format 3
    confidence: float = 0  # the probability that nine in ten of its validation windows reach


def choose_band_count(sample_count: int) -> int:
    """Return the number of bands, a power of two, for which `sample_count` gives three frames."""
    return min(MAX_BAND_COUNT, 2 ** int(math.log2(sample_count / 4)))


def get_signature_band_count(signatures: Sequence[Signature]) -> int:
    """Return the number of bands of a model's signatures, or the maximum if it has none."""
    return _get_band_count(signatures[0].spectra) if signatures else MAX_BAND_COUNT


def _get_band_count(levels: np.ndarray) -> int:
    """Return the number of bands before the highest were discarded."""
    return 2 ** math.ceil(math.log2(levels.shape[-1]))


def compute_band_levels(blocks: np.ndarray, band_count: int) -> np.ndarray:
    """Return the band levels in dB of each row of at least `2 * band_count` samples."""
    batch_size = max(1, 2**17 // blocks.shape[1])  # limits the memory

    def compute_batch(start: int) -> np.ndarray:
        power = compute_power_spectra(blocks[start : start + batch_size], band_count)
        return to_decibels(power[:, : int(USED_FRACTION * band_count)])

    starts = range(0, len(blocks), batch_size)
    with ThreadPoolExecutor(backend.get_core_count()) as executor:  # NumPy releases the GIL
        return np.concatenate(list((executor.map if starts[1:] else map)(compute_batch, starts)))


def average_levels(levels: np.ndarray, block_length: int) -> Spectrum:
    """Average band levels in decibels, so that a single transient has little effect.

    Args:
        levels: Rows of the result of `compute_band_levels`.
        block_length: The number of samples from which each row was computed.
    """
    frame_count = len(levels) * (block_length // _get_band_count(levels) - 1)
    return Spectrum(levels.mean(axis=0), 1.1 * (10 / np.log(10)) ** 2 / frame_count)


def compute_spectrum(signal: np.ndarray, sample_rate: float, band_count: int) -> Spectrum:
    """Return the mean spectrum of a whole signal of at least `2 * band_count` samples."""
    blocks = Blocks(signal[:, None], sample_rate).samples
    return average_levels(compute_band_levels(blocks, band_count), blocks.shape[1])


def compute_channel_spectra(recording: Recording, band_count: int) -> list[Spectrum]:
    """Return the result of `compute_spectrum` for each channel of a recording."""
    return [
        compute_spectrum(channel.signal, channel.rate, band_count)
        for channel in recording.split_channels()
    ]


def fit_signatures(
    train: Windows, classes: Sequence[str], band_count: int | None = None
) -> list[Signature]:
    """Return the signature of each class, channel after channel.

    Args:
        train: Its segments give the spectra.
        classes: The class names. Each needs a segment of at least one window.
        band_count: The number of bands. By default, as many as the shortest segment allows.
    """
    segments = [entry for entry in train.segments if entry.stop - entry.start >= train.length]
    band_count = band_count or choose_band_count(min(stop - start for _, start, stop in segments))
    spectra: dict[str, list[list[Spectrum]]] = {label: [] for label in classes}
    for recording, start, stop in segments:
        excerpt = replace(recording, signal=recording.signal[start:stop])
        spectra[recording.label].append(compute_channel_spectra(excerpt, band_count))
    return [
        fit_signature([channel_spectra[channel_index] for channel_spectra in spectra[label]])
        for channel_index in range(train.channel_count)
        for label in classes
    ]


def merge_signatures(signature: Signature, addition: Signature) -> Signature:
    """Return `signature` with the spectra and levels of `addition`, and its own tolerances."""
    return signature._replace(
        spectra=np.vstack([addition.spectra, signature.spectra]),
        quietest=min(signature.quietest, addition.quietest),
        loudest=max(signature.loudest, addition.loudest),
    )


def fit_signature(spectra: Sequence[Spectrum]) -> Signature:
    """Return a class's signature, given the spectra of its training recordings."""
    subset = spectra[:: math.ceil(len(spectra) / MAX_SPECTRA)]
    shapes = np.array([spectrum.shape for spectrum in subset])
    # Leave-one-out: a new recording may differ as much as the training recordings do.
    residual_ratios = [
        _compute_residual_ratio(
            spectrum, np.delete(shapes, index, axis=0) if len(subset) > 1 else shapes
        )
        for index, spectrum in enumerate(subset)
    ]
    spread = float(np.median(residual_ratios))
    # The residual of a short burst has a high variance, so there the largest one is normal too.
    is_noisy = np.median([spectrum.variance for spectrum in subset]) > MAX_PRECISE_VARIANCE
    tolerance = max(MIN_TOLERANCE, 1.1 * (max(residual_ratios) if is_noisy else spread))
    # The mean is included because the spectra of short recordings are noisy.
    mean_shape = Spectrum(to_decibels(shapes).mean(axis=0), 0).shape
    levels_db = [spectrum.level_db for spectrum in spectra]
    return Signature(
        np.vstack([shapes, mean_shape]), min(levels_db), max(levels_db), tolerance, spread
    )


def compute_distance(spectrum: Spectrum, signature: Signature) -> float:
    """Return the distance of a spectrum from a class's signature. Up to 1 is a match."""
    # Noise masks the details of a spectrum, so a noisy recording gets a larger tolerance.
    tolerance = signature.tolerance + 0.15 * _estimate_noise_fraction(spectrum)
    return _compute_residual_ratio(spectrum, signature.spectra) / tolerance


def compute_relative_distance(
    spectrum: Spectrum, class_index: int, signatures: Sequence[Signature]
) -> float:
    """Return the distance from one class, raised above 1 if another class matches far better.

    Args:
        spectrum: The recording's spectrum.
        class_index: The predicted class.
        signatures: One signature for each class.
    """
    distance = compute_distance(spectrum, signatures[class_index])
    if distance < GOOD_FIT_DISTANCE or _is_coarse(spectrum):
        return distance
    min_distance = min(compute_distance(spectrum, signature) for signature in signatures)
    max_ratio = MAX_DISTANCE_RATIO + _estimate_noise_fraction(spectrum)
    return max(distance, distance / min_distance / max_ratio)


def compute_ambiguity(
    spectrum: Spectrum, class_index: int, confidence: float, signatures: Sequence[Signature]
) -> float:
    """Return a score that is above 1 if the evidence for the predicted class is too weak.

    On one machine, an unknown fault excites the same resonances as the known ones, so it matches
    several classes fairly well. A label therefore needs two of three conditions: a close match, a
    better match than any other class has, and a confident network.

    Args:
        spectrum: The recording's spectrum.
        class_index: The predicted class.
        confidence: The network's mean probability for that class.
        signatures: One signature for each class.

    Returns:
        The median of the three scores, each of which is 1 at its limit, or more if `confidence` is
        far too low. It is 0 for a model whose signatures have no `spread`.
    """
    signature = signatures[class_index]
    if signature.spread is None:
        return 0.0
    # Noise explains a drop in confidence from its level in validation. In a clean recording, only
    # an unknown fault or operating condition does.
    noise_fraction = _estimate_noise_fraction(spectrum)
    min_confidence = HIGH_CONFIDENCE * signature.confidence - noise_fraction / 2
    confidence_score = max(min_confidence, MIN_CONFIDENCE) / confidence
    if _is_coarse(spectrum):
        return confidence_score
    within_class_distance = SPREAD_FACTOR * signature.spread / signature.tolerance
    distance = compute_distance(spectrum, signature)
    # The spectrum cannot separate classes that differ only in their timing or their level.
    other_distances = [
        compute_distance(spectrum, other_signature)
        for index, other_signature in enumerate(signatures)
        if index != class_index
        and compute_distance(Spectrum(to_decibels(other_signature.spectra[-1]), 0), signature)
        > max(MIN_CLASS_DISTANCE, within_class_distance)
    ]
    scores = (
        distance / max(CLOSE_FIT_DISTANCE, within_class_distance),
        DISTINCT_RATIO * distance / min(other_distances, default=math.inf),
        HIGH_CONFIDENCE / confidence,
    )
    # Noise makes all the classes more similar, and lowers the network's confidence.
    return max(float(np.median(scores)) / (1 + noise_fraction / 3), confidence_score)


def _is_coarse(spectrum: Spectrum) -> bool:
    """Return whether the bands are so few that another class often matches better by chance."""
    return _get_band_count(spectrum.levels) < MAX_BAND_COUNT


def _compute_residual_ratio(spectrum: Spectrum, shapes: np.ndarray) -> float:
    """Return the fraction of the spectrum's variation that the best of `shapes` does not explain.

    0 is a perfect match, and 1 is no better than a flat spectrum. White noise may be added to a
    shape to make it match.
    """
    noise_fractions = np.linspace(0, _estimate_noise_fraction(spectrum), 12)[:, None, None]
    actual = to_decibels(spectrum.shape + FLOOR)
    expected = to_decibels((1 - noise_fractions) * shapes + noise_fractions + FLOOR)
    residual = _compute_detrended_variance(actual - expected).min() - spectrum.variance
    total = _compute_detrended_variance(actual) - spectrum.variance
    regularizer = 0.02 + spectrum.variance / 4  # so that a nearly flat spectrum never matches well
    return float(np.sqrt((max(residual, 0) + regularizer) / (max(total, 0) + regularizer)))


def _estimate_noise_fraction(spectrum: Spectrum) -> float:
    """Return an upper bound on the fraction of white noise in the power, from the weakest bands."""
    noise_floor = np.quantile(spectrum.shape, 0.03) * 10 ** (np.sqrt(spectrum.variance) / 10)
    return min(float(noise_floor), MAX_NOISE_FRACTION)


def _compute_detrended_variance(levels: np.ndarray) -> np.ndarray:
    """Return the variance across the bands. A slope counts less, as another speed causes one."""
    slope = np.linspace(-1, 1, levels.shape[-1])
    return levels.var(axis=-1) - 0.75 * (levels @ slope) ** 2 / (slope @ slope) / len(slope)
