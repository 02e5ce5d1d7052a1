"""Estimates the classes of unlabelled recordings, for `adapt` and `train --unlabelled`.

At a new load or speed, the spectral signatures are more reliable than the network. So a recording's
pseudo-label is the class with the nearest signature. It is never a target of the training: it
shows whether the classes are all present, and gives each class the same number of windows.
"""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mdcnn_tf.datasets import inputs
from mdcnn_tf.diagnosis import signatures
from mdcnn_tf.diagnosis.copies import create_copy_detector
from mdcnn_tf.diagnosis.metadata import ModelMetadata, hash_recordings
from mdcnn_tf.diagnosis.prediction import validate_and_resample
from mdcnn_tf.errors import InputError
from mdcnn_tf.protocols import class_names
from mdcnn_tf.signals.recording import Recording
from mdcnn_tf.signals.windows import Windows, cut, whole

MIN_CLASS_FRACTION = 0.8  # of the model's classes, which the pseudo-labels must cover
# At this distance, a signature fits no better than a flat spectrum.
MAX_CONFIRMED_DISTANCE = 1 / signatures.MIN_TOLERANCE
MAX_VOTE_WINDOWS = 128  # of one recording

log = logging.getLogger(__name__)


def load_unlabeled(
    signals: inputs.Signal | Sequence[inputs.Signal], channels: Sequence[str], **reader_options: Any
) -> list[Recording]:
    """Load files or arrays with a model's `channels`, and the `rate`, `channel` and `encoding`."""
    return [
        inputs.load_recording(
            signal, name=f"unlabelled[{index}]", expected_channels=channels, **reader_options
        )
        for index, signal in enumerate([signals] if isinstance(signals, inputs.Signal) else signals)
    ]


def prepare_unlabeled(
    unlabeled: Sequence[Recording], labeled: Sequence[Recording], metadata: ModelMetadata
) -> list[Recording]:
    """Validate, resample and pseudo-label the recordings of a new condition, before training.

    Args:
        unlabeled: The recordings of the new condition.
        labeled: All labelled recordings. A copy of one is left out, because the network would
            otherwise train on samples that are held out for its test.
        metadata: The metadata of the model that will be trained, with its signatures.

    Returns:
        The pseudo-labelled recordings, at the model's sample rate.

    Raises:
        InputError: If a recording is invalid, or the recordings cover too few classes.
    """
    find_labeled_channel = create_copy_detector(hash_recordings(labeled), metadata.rate)
    pseudo_labeled = []
    for recording in unlabeled:
        resampled = validate_and_resample(recording, metadata)
        if find_labeled_channel(resampled):
            log.warning(f"{recording.name}: left out, as it repeats samples of the labelled data")
        elif (distances := compute_class_distances(resampled, metadata)) is None:
            raise InputError(f"{recording.name}: too short to compare with the classes' spectra")
        else:
            pseudo_labeled.append(replace(resampled, label=metadata.classes[distances.argmin()]))
    if not pseudo_labeled:
        raise InputError("--unlabelled: every recording repeats samples of the labelled data")
    require_class_coverage(pseudo_labeled, metadata, "--unlabelled", "MMD")
    return pseudo_labeled


def compute_class_distances(recording: Recording, metadata: ModelMetadata) -> np.ndarray | None:
    """Return a recording's distance from each class's signature, averaged over the channels.

    Args:
        recording: A recording at the model's sample rate.
        metadata: The model's metadata.

    Returns:
        The distances, or None if the model has no signatures or the recording is too short.
    """
    band_count = signatures.get_signature_band_count(metadata.signatures)
    if not metadata.signatures or len(recording.signal) < 2 * band_count:
        return None
    distances = [
        [signatures.compute_distance(spectrum, entry) for entry in metadata.get_signatures(index)]
        for index, spectrum in enumerate(signatures.compute_channel_spectra(recording, band_count))
    ]
    return np.mean(distances, axis=0)


def require_class_coverage(
    recordings: Sequence[Recording], metadata: ModelMetadata, source: str, method: str
) -> None:
    """Require nearly all classes. Adapted to one class, a model divides it among all its labels.

    Args:
        recordings: The pseudo-labelled recordings.
        metadata: The model's metadata.
        source: The start of the error message.
        method: The name of the adaptation method in that message.

    Raises:
        InputError: If the pseudo-labels cover too few of the model's classes.
    """
    classes = class_names(recordings)
    if len(classes) < max(2, MIN_CLASS_FRACTION * len(metadata.classes)):
        raise InputError(
            f"{source}: the recordings seem to hold only {len(classes)} of the model's "
            f"{len(metadata.classes)} classes ({', '.join(classes)}). {method} needs a mixture of "
            "nearly all of them, or it makes the model worse."
        )


def cut_balanced_windows(
    recordings: Sequence[Recording], metadata: ModelMetadata, windows_per_class: int
) -> Windows:
    """Return as many windows of each pseudo-label, and at least one of every recording."""
    window_count = max(windows_per_class, len(recordings))
    return cut(whole(recordings), metadata.window, window_count, metadata.classes)


def record_adaptation(metadata: ModelMetadata, recordings: Sequence[Recording]) -> ModelMetadata:
    """Return metadata in which the recordings count as training data, which `evaluate` refuses."""
    return replace(
        metadata,
        data=f"{metadata.data}, adapted to {len(recordings)} unlabelled recordings",
        trained_on=metadata.trained_on + hash_recordings(recordings),
    )


def select_confirmed(
    recordings: Sequence[Recording],
    metadata: ModelMetadata,
    predict: Callable[[Windows], np.ndarray],
) -> list[Recording]:
    """Return the recordings on whose class the signatures and the adapted network agree.

    The signatures check the network. If they learnt from its answers alone, they would accept its
    errors too.

    Args:
        recordings: The result of `prepare_unlabeled`.
        metadata: The model's metadata, with the signatures of the labelled data.
        predict: Returns the network's probabilities for some windows.
    """
    confirmed = []
    for recording in recordings:
        window_count = min(MAX_VOTE_WINDOWS, len(recording.signal) // metadata.window)
        probabilities = predict(cut_balanced_windows([recording], metadata, window_count))
        network_label = metadata.classes[probabilities.mean(axis=0).argmax()]
        distances = compute_class_distances(recording, metadata)
        if distances is None or distances.min() > MAX_CONFIRMED_DISTANCE:
            reason = "its spectrum resembles no class"
        elif network_label != recording.label:
            reason = f"the network says {network_label!r}, and its spectrum {recording.label!r}"
        else:
            confirmed.append(recording)
            continue
        log.warning(f"{recording.name}: {reason}, so recordings like it may get no label")
    return confirmed


def extend_signatures(metadata: ModelMetadata, windows: Windows) -> ModelMetadata:
    """Return metadata whose signatures also match the segments of pseudo-labelled `windows`."""
    classes = class_names([segment.recording for segment in windows.segments])
    band_count = signatures.get_signature_band_count(metadata.signatures)
    additions = iter(signatures.fit_signatures(windows, classes, band_count))
    extended = list(metadata.signatures)
    for channel_index in range(metadata.channel_count):
        for label in classes:
            index = channel_index * len(metadata.classes) + metadata.classes.index(label)
            extended[index] = signatures.merge_signatures(extended[index], next(additions))
    return replace(metadata, signatures=extended)
