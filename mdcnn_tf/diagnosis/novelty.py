"""Fits the prototype spectra with which a saved classifier detects out-of-distribution windows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import keras
import numpy as np
from sklearn.cluster import KMeans

from mdcnn_tf.models.familiarity import build_spectral_shape_model
from mdcnn_tf.signals.noise import add_noise
from mdcnn_tf.signals.windows import Windows
from mdcnn_tf.training.augmentation import sample_filtered_crops
from mdcnn_tf.training.fit import predict

WINDOW_COUNT = 256  # for each class and perturbation
PROTOTYPE_COUNT = 4  # for each class and perturbation
COVERAGE = 0.99  # the fraction of those windows within the radius of their nearest prototype
MIN_RADIUS = 0.1
EQUALIZER_DB = 4.2  # slightly more than a change of load alters a spectrum
SNR_RANGES_DB = ((-5, -2), (-2, 5), (5, 20))  # even weak noise raises a spectrum's lowest levels


def fit_prototypes(
    window_sets: Sequence[Windows], include_noise: bool, seed: int
) -> list[np.ndarray]:
    """Cluster the spectra of perturbed training windows, in each channel.

    Args:
        window_sets: The training windows, and any windows of a condition to which the model was
            adapted. Each class of each set gets its own prototypes.
        include_noise: Whether the model was trained with added noise, so that noisy windows are in
            distribution too.
        seed: The seed of the perturbations and of the clustering.

    Returns:
        The prototypes as rows, channel after channel, and their radii. A window is in distribution
        if the spectrum of each channel is within the radius of one of that channel's prototypes.
    """
    shape_model = build_spectral_shape_model(window_sets[0].length)
    results = [
        _fit_channel(shape_model, _extract_channel(windows, channel_index), include_noise, seed)
        for channel_index in range(window_sets[0].channel_count)
        for windows in window_sets
    ]
    return [np.concatenate(arrays) for arrays in zip(*results, strict=True)]


def _extract_channel(windows: Windows, channel_index: int) -> Windows:
    recordings = {segment.recording for segment in windows.segments}
    channels = {recording: recording.extract_channel(channel_index) for recording in recordings}
    segments = (
        segment._replace(recording=channels[segment.recording]) for segment in windows.segments
    )
    return replace(windows, segments=tuple(segments))


def _fit_channel(
    shape_model: keras.Model, train: Windows, include_noise: bool, seed: int
) -> list[np.ndarray]:
    rng = np.random.default_rng(seed)
    prototypes = []
    radii = []
    for label in np.unique(train.labels):
        class_windows = train[rng.choice(np.flatnonzero(train.labels == label), WINDOW_COUNT)]
        for samples in _iterate_perturbations(class_windows, include_noise, rng):
            shapes = predict(shape_model, class_windows.with_samples(samples))[:, 0]
            kmeans = KMeans(PROTOTYPE_COUNT, n_init=1, random_state=seed).fit(shapes)
            radius = np.quantile(kmeans.transform(shapes).min(axis=1), COVERAGE)
            prototypes.append(kmeans.cluster_centers_)
            radii += [max(radius, MIN_RADIUS)] * PROTOTYPE_COUNT
    return [np.concatenate(prototypes), np.array(radii)]


def _iterate_perturbations(
    windows: Windows, include_noise: bool, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    yield sample_filtered_crops(windows, EQUALIZER_DB, rng)
    for low, high in SNR_RANGES_DB if include_noise else ():
        # With stronger filtering, pure noise would be in distribution.
        samples = sample_filtered_crops(windows, EQUALIZER_DB / 2, rng)
        yield add_noise(samples, rng.uniform(low, high, (len(samples), 1)), rng)
