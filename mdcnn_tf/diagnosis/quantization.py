"""Chooses the windows that calibrate an int8 model, and checks its accuracy on the others."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mdcnn_tf.diagnosis.evaluation import require_known_label
from mdcnn_tf.diagnosis.metadata import ModelMetadata
from mdcnn_tf.diagnosis.prediction import validate_and_resample
from mdcnn_tf.diagnosis.saved_model import SavedModel
from mdcnn_tf.errors import InputError
from mdcnn_tf.signals.recording import Recording
from mdcnn_tf.signals.windows import Windows, whole

MAX_LOSS_POINTS = 1  # percentage points of accuracy
MIN_CALIBRATION_STRIDE = 4  # at most every fourth window calibrates
MAX_CALIBRATION_WINDOWS = 512  # divided equally among the classes
MAX_TEST_WINDOWS = 8192  # likewise
BATCH_SIZE = 512

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class QuantizationReport:
    """A model's accuracy before and after quantisation, on windows that did not calibrate it."""

    accuracy_before: float
    accuracy_after: float
    agreement: float  # the fraction of the windows whose predicted class is unchanged
    windows: int
    calibration_windows: int

    def describe(self) -> str:
        """Return the figures as sentences."""
        return (
            f"Accuracy {self.accuracy_before:.2%} before quantisation (float32) and "
            f"{self.accuracy_after:.2%} after (int8), on {self.windows} windows; "
            f"{self.agreement:.2%} keep their class. Another {self.calibration_windows} windows "
            "were used for calibration. On training data, these accuracies are not test scores."
        )


def split_windows(
    recordings: Sequence[Recording], metadata: ModelMetadata, title: str
) -> tuple[Windows, Windows]:
    """Cut recordings into windows that do not overlap, for calibration and for a test.

    Args:
        recordings: Labelled recordings. They may include the model's training data.
        metadata: The model's metadata.
        title: The name of the recordings in messages.

    Returns:
        The calibration windows and the test windows. Both are spread evenly over each class.

    Raises:
        InputError: If a recording is invalid or has an unknown label, or a class has fewer than
            two windows. The ranges would then be too narrow for that class, with no test of it.
    """
    for recording in recordings:
        require_known_label(recording, metadata)
    resampled = [validate_and_resample(recording, metadata) for recording in recordings]
    window_counts = [len(recording.signal) // metadata.window for recording in resampled]
    windows = Windows(
        tuple(whole(resampled)),
        metadata.window,
        np.repeat(range(len(resampled)), window_counts),
        np.concatenate([metadata.window * np.arange(count) for count in window_counts]),
        np.repeat([metadata.classes.index(member.label) for member in resampled], window_counts),
    )
    class_count = len(metadata.classes)
    calibration_indices = []
    test_indices = []
    for class_index, label in enumerate(metadata.classes):
        indices = np.flatnonzero(windows.labels == class_index)
        if len(indices) < 2:
            raise InputError(
                f"{title}: --int8 needs at least 2 windows of every class, "
                f"but class {label!r} has {len(indices)}"
            )
        stride = math.ceil(len(indices) * class_count / MAX_CALIBRATION_WINDOWS)
        calibration_indices.append(indices[:: max(stride, MIN_CALIBRATION_STRIDE)])
        indices = np.setdiff1d(indices, calibration_indices[-1])
        test_indices.append(indices[:: math.ceil(len(indices) * class_count / MAX_TEST_WINDOWS)])
    test = windows[np.concatenate(test_indices)]
    if len(test) * MAX_LOSS_POINTS < 100:
        log.warning(f"{title}: {len(test)} test windows are too few to measure a loss of one point")
    return windows[np.concatenate(calibration_indices)], test


def compare_models(
    float_model: SavedModel, int8_model: SavedModel, test: Windows, calibration_count: int
) -> QuantizationReport:
    """Score both models on the `test` windows. `calibration_count` is copied to the report."""
    before, after = (_predict_classes(model, test) for model in (float_model, int8_model))
    return QuantizationReport(
        accuracy_before=float(np.mean(before == test.labels)),
        accuracy_after=float(np.mean(after == test.labels)),
        agreement=float(np.mean(before == after)),
        windows=len(test),
        calibration_windows=calibration_count,
    )


def _predict_classes(model: SavedModel, windows: Windows) -> np.ndarray:
    batches = (windows[start : start + BATCH_SIZE] for start in range(0, len(windows), BATCH_SIZE))
    return np.concatenate([model(batch.samples())[0].argmax(axis=1) for batch in batches])


def check_accuracy_loss(report: QuantizationReport, output_path: Path) -> None:
    """Raise an InputError that names `output_path` if the loss is above `MAX_LOSS_POINTS`."""
    loss_points = round(100 * (report.accuracy_before - report.accuracy_after), 9)
    if loss_points > MAX_LOSS_POINTS:
        raise InputError(
            f"{output_path}: not written. With int8, the accuracy on {report.windows} windows "
            f"falls from {report.accuracy_before:.2%} to {report.accuracy_after:.2%}, which is "
            f"more than {MAX_LOSS_POINTS} point. Export without --int8."
        )
