"""Aggregates a classifier's window predictions into one label, or a reason for abstaining."""

from typing import NamedTuple

import numpy as np

from mdcnn_tf.diagnosis import signatures
from mdcnn_tf.diagnosis.metadata import ModelMetadata
from mdcnn_tf.diagnosis.segmentation import (
    Blocks,
    LabeledInterval,
    describe_intervals,
    is_persistent,
)
from mdcnn_tf.signals import screening
from mdcnn_tf.signals.recording import Recording

MAX_DISTANCE = 1  # every distance is scaled so that a larger one is out of distribution
LEVEL_MARGIN_DB = 12  # around the training levels, for a model that depends on the gain
OUTLIER_BLOCK_DB = 3.5  # a block whose spectrum is this far from the median is tested separately
MIN_CHANGE_DB = 0.5  # two segments whose spectra are closer than this are the same signal
MIN_DISTANCE_INCREASE = 0.15  # from the majority class, for a segment to count as a change


class Prediction(NamedTuple):
    """The label of a whole recording, or the reason why it has none."""

    label: str | None
    reason: str | None
    intervals: list[LabeledInterval]
    distances: np.ndarray  # for each window


def screen_recording(recording: Recording, metadata: ModelMetadata) -> str | None:
    """Return why a recording is invalid input for the model, or None if it is valid."""
    defect = screening.find_signal_defect(recording)
    return defect if defect or metadata.hiss_is_a_class else screening.detect_idle_signal(recording)


def aggregate_predictions(
    metadata: ModelMetadata,
    windows: np.ndarray,
    probabilities: np.ndarray,
    channel_distances: np.ndarray,
) -> Prediction:
    """Combine the model's outputs for a recording's windows.

    Groups of blocks with different spectra are classified separately.

    Args:
        metadata: The classifier's metadata.
        windows: The recording's windows, as rows. Several channels are a third axis.
        probabilities: One row for each window.
        channel_distances: The distance from the training data, by window and channel.

    Returns:
        A prediction, which has a label only if every group has the same one.
    """
    blocks = Blocks(windows, metadata.rate)
    block_length = blocks.samples.shape[1]
    majority_class = int(probabilities.mean(axis=0).argmax())
    band_count = signatures.get_signature_band_count(metadata.signatures)
    distances = channel_distances.max(axis=1)
    if block_length < 2 * band_count:  # far shorter than the training recordings
        reason = _check_novelty(metadata, channel_distances)
        return Prediction(
            None if reason else metadata.classes[majority_class], reason, [], distances
        )
    channel_blocks = np.moveaxis(np.atleast_3d(blocks.samples), -1, 0)
    levels = np.stack(  # by block, channel and band
        [signatures.compute_band_levels(samples, band_count) for samples in channel_blocks], axis=1
    )
    block_classes = blocks.average_rows(probabilities).argmax(axis=1)
    groups = _group_blocks(metadata, levels, block_length, block_classes, majority_class)

    labels = np.full(len(levels), None)
    reasons = []
    for class_index, block_mask in groups:
        window_mask = block_mask[blocks.indices]
        reason = _check_novelty(metadata, channel_distances[window_mask])
        if metadata.signatures:
            spectra = _average_channels(levels[block_mask], block_length)
            confidence = float(probabilities[window_mask, class_index].mean())
            distance, mismatch = _check_signatures(metadata, class_index, spectra, confidence)
            distances[window_mask] = np.maximum(distances[window_mask], distance)
            reason = reason or mismatch
        if len(groups) > 1:  # the whole recording has been screened, but this group has not
            signal = blocks.samples[block_mask].reshape(-1, *windows.shape[2:])
            excerpt = Recording(signal, metadata.rate, "", channels=tuple(metadata.channels))
            reason = screen_recording(excerpt, metadata) or reason
        reasons.append(reason)
        labels[block_mask] = None if reason else metadata.classes[class_index]

    if intervals := blocks.merge_labels(labels.tolist()):
        timeline = describe_intervals(intervals, "no known class")
        return Prediction(
            None, f"the recording changes over time: {timeline}", intervals, distances
        )
    return Prediction(labels[0], reasons[0], [], distances)


def _average_channels(levels: np.ndarray, block_length: int) -> list[signatures.Spectrum]:
    """Return each channel's mean spectrum, given the levels by block, channel and band."""
    return [signatures.average_levels(channel, block_length) for channel in levels.swapaxes(0, 1)]


def _group_blocks(
    metadata: ModelMetadata,
    levels: np.ndarray,
    block_length: int,
    block_classes: np.ndarray,
    majority_class: int,
) -> list[tuple[int, np.ndarray]]:
    """Return each group's class index and a mask of its blocks, the majority class first."""
    single_group = [(majority_class, np.ones(len(levels), bool))]
    is_majority = block_classes == majority_class
    if not is_majority.any():
        return single_group

    def is_change(class_index: int, mask: np.ndarray) -> bool:
        pairs = zip(
            _average_channels(levels[mask], block_length),
            _average_channels(levels[is_majority], block_length),
            strict=True,
        )
        return any(
            _has_spectrum_changed(
                *pair, metadata.get_signatures(channel_index), class_index, majority_class
            )
            for channel_index, pair in enumerate(pairs)
        ) and (bool(metadata.signatures) or is_persistent(mask))

    # An unknown fault may be assigned the majority class, but its spectrum still differs.
    squared_errors = (levels - np.median(levels[is_majority], axis=0)) ** 2
    deviations = np.sqrt(squared_errors.mean(axis=2)).max(axis=1)
    is_majority &= deviations <= max(OUTLIER_BLOCK_DB, np.median(deviations[is_majority]))
    groups = [
        (class_index, mask)
        for class_index in set(block_classes[~is_majority].tolist())
        if is_change(class_index, mask := ~is_majority & (block_classes == class_index))
    ]
    is_changed = sum((mask for _, mask in groups), start=np.zeros(len(levels), bool))
    if not is_persistent(is_changed):
        return single_group
    # Each remaining block joins the group with the nearest mean spectrum.
    groups.insert(0, (majority_class, is_majority))
    errors = [np.mean((levels - levels[mask].mean(axis=0)) ** 2, axis=(1, 2)) for _, mask in groups]
    nearest_groups = np.where(is_majority | is_changed, -1, np.argmin(errors, axis=0))
    return [
        (class_index, mask | (nearest_groups == group_index))
        for group_index, (class_index, mask) in enumerate(groups)
    ]


def _has_spectrum_changed(
    spectrum: signatures.Spectrum,
    majority_spectrum: signatures.Spectrum,
    class_signatures: list[signatures.Signature],
    class_index: int,
    majority_class: int,
) -> bool:
    """A network may alternate between similar classes, so a channel's spectrum must change too."""
    squared_error = np.mean((spectrum.levels - majority_spectrum.levels) ** 2)
    if squared_error - spectrum.variance - majority_spectrum.variance < MIN_CHANGE_DB**2:
        return False
    if not class_signatures:
        return True
    majority_signature = class_signatures[majority_class]
    distance = signatures.compute_distance(spectrum, majority_signature)
    increase = distance - signatures.compute_distance(majority_spectrum, majority_signature)
    class_distance = signatures.compute_distance(spectrum, class_signatures[class_index])
    return increase > MIN_DISTANCE_INCREASE and distance > min(class_distance, MAX_DISTANCE)


def _check_novelty(metadata: ModelMetadata, channel_distances: np.ndarray) -> str | None:
    """Return a reason to abstain if most windows are out of distribution, or else None."""
    if np.median(channel_distances.max(axis=1)) <= MAX_DISTANCE:
        return None
    return metadata.prefix_channel(
        int(np.median(channel_distances, axis=0).argmax()),
        "its spectrum is unlike all of the training data: it may be another machine, "
        "another sensor position or a fault that the model has not learnt",
    )


def _check_signatures(
    metadata: ModelMetadata, class_index: int, spectra: list[signatures.Spectrum], confidence: float
) -> tuple[float, str | None]:
    """Return the result of `_check_signature` for the channel with the largest distance."""
    results = [
        _check_signature(metadata, channel_index, class_index, spectrum, confidence)
        for channel_index, spectrum in enumerate(spectra)
    ]
    channel_index = int(np.argmax([distance for distance, _ in results]))
    distance, reason = results[channel_index]
    return distance, reason and metadata.prefix_channel(channel_index, reason)


def _check_signature(
    metadata: ModelMetadata,
    channel_index: int,
    class_index: int,
    spectrum: signatures.Spectrum,
    confidence: float,
) -> tuple[float, str | None]:
    """Return the distance from the predicted class, and a reason to abstain if it is too large."""
    class_signatures = metadata.get_signatures(channel_index)
    signature = class_signatures[class_index]
    level_db = spectrum.level_db
    excess_db = level_db - np.clip(level_db, signature.quietest, signature.loudest)
    if not metadata.ignores_gain and abs(excess_db) > LEVEL_MARGIN_DB:
        return abs(excess_db) / LEVEL_MARGIN_DB, (
            f"it is {abs(excess_db):.0f} dB {'louder' if excess_db > 0 else 'quieter'} than the "
            "training recordings of its likeliest class, and this model depends on the level. "
            "Check the unit and the gain"
        )
    distance = signatures.compute_relative_distance(spectrum, class_index, class_signatures)
    if distance > MAX_DISTANCE:
        return distance, (
            "its spectrum does not match the training recordings of its likeliest class: "
            "it may be a fault or a working condition that the model has not learnt"
        )
    ambiguity = signatures.compute_ambiguity(spectrum, class_index, confidence, class_signatures)
    if ambiguity > MAX_DISTANCE:
        return ambiguity, (
            "the network and the spectrum do not single out one class: it may be a fault that "
            "the model has not learnt, or too noisy or too short to tell the classes apart"
        )
    return distance, None
