"""Scores a model on labelled recordings that it was not trained on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mdcnn_tf.diagnosis.anomaly_detection import ANOMALY_LABEL
from mdcnn_tf.diagnosis.copies import create_copy_detector
from mdcnn_tf.diagnosis.metadata import ModelMetadata
from mdcnn_tf.diagnosis.postprocessing import MAX_DISTANCE
from mdcnn_tf.diagnosis.prediction import diagnose_valid_recording
from mdcnn_tf.diagnosis.saved_model import SavedModel
from mdcnn_tf.errors import InputError
from mdcnn_tf.signals.recording import Recording

SPLIT_DESCRIPTIONS = {
    "groups": "Whole groups were held out{}, so the score is what to expect on a new group.",
    "recordings": "Whole recordings were held out{}, so the score is what to expect on a new "
    "recording of the same bearings. A new bearing may score far less.",
    "time": "The end of each recording was held out{}, as there are too few to spare one. That "
    "score is for more of the same recordings; a new recording or bearing may score far less.",
}


@dataclass(frozen=True)
class Scores:
    """A model's classification metrics on the windows of a test set."""

    accuracy: float
    macro_f1: float  # over the classes in the test set
    windows: int
    per_class: dict[str, dict[str, float]]  # precision, recall and windows
    classes: list[str]
    confusion: list[list[int]]  # a row for each true class
    meaning: str  # a description of the test set
    held_out: dict[str, str]  # the level at which each class was split: groups, recordings or time


def compute_scores(
    labels: np.ndarray,
    predictions: np.ndarray,
    metadata: ModelMetadata,
    description: str,
    split_levels: dict[str, str],
) -> Scores:
    """Compute the metrics of a test set.

    Args:
        labels: The true class index of each window. For a healthy-only model, 1 is an anomaly.
        predictions: The predicted class index of each window.
        metadata: The model's metadata.
        description: A description of the test set.
        split_levels: The level at which each class was split, or empty for separate test data.

    Returns:
        The scores. Their `meaning` explains the split, and ends with `description`.
    """
    from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

    classes = [*metadata.classes, ANOMALY_LABEL] if metadata.healthy_only else metadata.classes
    test_labels = np.unique(labels)
    precisions, recalls, f1_scores, window_counts = precision_recall_fscore_support(
        labels, predictions, labels=test_labels, average=None, zero_division=0
    )
    return Scores(
        accuracy=float(np.mean(labels == predictions)),
        macro_f1=float(f1_scores.mean()),
        windows=len(labels),
        per_class={
            classes[label]: {
                "precision": float(precisions[index]),
                "recall": float(recalls[index]),
                "windows": int(window_counts[index]),
            }
            for index, label in enumerate(test_labels)
        },
        classes=classes,
        confusion=confusion_matrix(labels, predictions, labels=np.arange(len(classes))).tolist(),
        meaning=" ".join([*_describe_split(split_levels), description]),
        held_out=split_levels,
    )


def _describe_split(split_levels: dict[str, str]) -> list[str]:
    return [
        template.format(f" for {', '.join(classes)}" if len(classes) < len(split_levels) else "")
        for level, template in SPLIT_DESCRIPTIONS.items()
        if (classes := [label for label in split_levels if split_levels[label] == level])
    ]


def require_known_label(recording: Recording, metadata: ModelMetadata) -> None:
    """Raise an InputError unless the recording's label is one of the model's classes."""
    if recording.label not in metadata.classes:
        raise InputError(
            f"{recording.name}: labelled {recording.label!r}, "
            f"but the model's classes are {', '.join(metadata.classes)}"
        )


def evaluate_model(model: SavedModel, recordings: Sequence[Recording], title: str) -> Scores:
    """Score a saved model on every window of some labelled recordings.

    Args:
        model: The model. A healthy-only one is expected to raise an alarm for every other label.
        recordings: The test recordings.
        title: A description of the recordings.

    Returns:
        The scores.

    Raises:
        InputError: If a recording is invalid, has an unknown label, or was used in training.
    """
    metadata = model.card
    find_training_channel = create_copy_detector(metadata.trained_on, metadata.rate)
    labels = []
    predictions = []
    unlabeled_count = 0
    for recording in recordings:
        if not metadata.healthy_only:
            require_known_label(recording, metadata)
        diagnosis = diagnose_valid_recording(model, recording)
        if channel := find_training_channel(recording):
            raise InputError(
                f"{channel.name}: the model was trained on this recording, so it is no test. "
                "Evaluate on recordings that training did not use."
            )
        if metadata.healthy_only:
            predictions.append((diagnosis.distances > MAX_DISTANCE).astype(int))
            labels.append(np.full(diagnosis.windows, int(recording.label not in metadata.classes)))
        else:
            predictions.append(diagnosis.probabilities.argmax(axis=1))
            labels.append(np.full(diagnosis.windows, metadata.classes.index(recording.label)))
        unlabeled_count += diagnosis.label is None
    description = (
        f"Tested on {len(recordings)} recordings ({title}) that training did not use; `predict` "
        f"would give {unlabeled_count} of them no label. The model was trained on: {metadata.data}."
    )
    return compute_scores(
        np.concatenate(labels), np.concatenate(predictions), metadata, description, {}
    )
