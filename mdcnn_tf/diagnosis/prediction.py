"""A saved model's diagnosis of one recording."""

import logging
import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np

from mdcnn_tf.diagnosis import anomaly_detection, postprocessing
from mdcnn_tf.diagnosis.metadata import ModelMetadata
from mdcnn_tf.diagnosis.preparation import require_channel_count
from mdcnn_tf.diagnosis.saved_model import SavedModel
from mdcnn_tf.diagnosis.segmentation import LabeledInterval
from mdcnn_tf.errors import InputError
from mdcnn_tf.signals import screening
from mdcnn_tf.signals.recording import Recording
from mdcnn_tf.signals.resampling import resample

MAX_UPSAMPLING = 16  # beyond this nearly all of the model's band would be empty
SAMPLES_PER_CALL = 2**23  # so that an hour's recording is never copied whole
SUMMARY_FIELDS = (
    *("file", "label", "verdict", "reason", "likeliest", "segments", "confidence", "familiar"),
    *("windows", "agreement", "distance", "rms", "kurtosis"),
)

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """A model's result for one recording. Its numbers are None if no window could be computed."""

    file: str
    card: ModelMetadata = field(repr=False)
    label: str | None  # the diagnosis, or None if the recording cannot be given one
    reason: str | None  # why the label is None
    segments: list[LabeledInterval]  # empty unless the recording changes over time
    probabilities: np.ndarray = field(repr=False)  # one row for each window, in order
    distances: np.ndarray = field(repr=False)  # from the training data; up to 1 is familiar
    is_valid: bool = True  # False if the recording has a defect, or the model cannot be run on it
    # With several channels, `rms` is their root sum of squares, and `kurtosis` their maximum.
    rms: float | None = None  # root mean square without the mean, in the recording's own unit
    kurtosis: float | None = None  # 3 for Gaussian noise; impacts raise it
    is_alarm: bool = False  # a healthy-only model found a change, even if the signal is clipped

    @property
    def is_assessed(self) -> bool:
        """Whether the recording gives information about the machine's condition."""
        return self.is_valid or self.is_alarm

    @property
    def windows(self) -> int:
        """The number of windows."""
        return len(self.distances)

    @property
    def likeliest(self) -> str | None:
        """The class with the highest mean probability. It is given even when `label` is None."""
        return self.card.classes[self.probabilities.mean(axis=0).argmax()] if self.windows else None

    @property
    def confidence(self) -> float | None:
        """The mean probability of the likeliest class."""
        return float(self.probabilities.mean(axis=0, dtype=float).max()) if self.windows else None

    @property
    def agreement(self) -> float | None:
        """The fraction of the windows whose prediction is the likeliest class."""
        window_labels = np.take(self.card.classes, self.probabilities.argmax(axis=1))
        return float(np.mean(window_labels == self.likeliest)) if self.windows else None

    @property
    def distance(self) -> float | None:
        """The windows' median distance from the training data."""
        return float(np.median(self.distances)) if self.windows else None

    @property
    def familiar(self) -> bool:
        """Whether the recording is valid, and most of its windows are in distribution."""
        return self.is_valid and (self.distance or 0) <= postprocessing.MAX_DISTANCE

    @property
    def verdict(self) -> str:
        """The label or, if there is none, a short form of the reason."""
        if self.label is not None:
            return self.label
        if not self.is_assessed:
            return "unusable"
        if self.is_alarm:
            return anomaly_detection.ANOMALY_LABEL
        return "changes over time" if self.segments else "unfamiliar"

    @property
    def start_seconds(self) -> np.ndarray:
        """The time at which each window starts."""
        return np.arange(self.windows) * self.card.window / self.card.rate

    def get_summary(self) -> dict[str, object]:
        """Return the fields that `mdcnn predict --json` prints."""
        return {name: getattr(self, name) for name in SUMMARY_FIELDS} | {
            "model_data": self.card.data
        }

    def __repr__(self) -> str:
        return f"Diagnosis({self.get_summary()})"


def diagnose_recording(model: SavedModel, recording: Recording) -> Diagnosis:
    """Run a model on every whole window of a recording, and aggregate the outputs.

    Args:
        model: An open model file.
        recording: The recording, at any sample rate.

    Returns:
        The diagnosis. If the recording is invalid, too short or out of distribution, it has no
        label and gives the reason.

    Raises:
        InputError: If the recording and the model have different numbers of channels.
    """
    metadata = model.card
    require_channel_count(recording, metadata.channel_count)
    if mismatch := _check_rate_and_length(recording, metadata):
        return create_unusable_diagnosis(recording.name, metadata, mismatch)
    with ThreadPoolExecutor(1) as executor:  # both read the whole signal, and release the GIL
        screening_result = executor.submit(postprocessing.screen_recording, recording, metadata)
        channel_rms, kurtoses = np.transpose(
            [_compute_rms_and_kurtosis(channel.signal) for channel in recording.split_channels()]
        )
    defect = screening_result.result()
    if not channel_rms.all():
        return create_unusable_diagnosis(recording.name, metadata, defect)
    windows = extract_windows(recording, metadata)
    # Scaling to an RMS of 1 keeps very large or very small values from losing precision.
    gain = np.float32(1 / channel_rms if metadata.ignores_gain else 1)
    batches = np.array_split(windows, math.ceil(windows.size / SAMPLES_PER_CALL))
    outputs = zip(*(model(gain * batch) for batch in batches), strict=True)
    probabilities, distances, *details = map(np.concatenate, outputs)
    if not (np.isfinite(probabilities).all() and np.isfinite(distances).all()):
        return create_unusable_diagnosis(
            recording.name, metadata, "its values are too large for the model to compute with"
        )

    prediction = None
    if not defect and metadata.healthy_only:
        prediction = anomaly_detection.detect_anomaly(metadata, windows, distances, details[0])
    elif not defect:
        channel_distances = details[0] if details else distances[:, None]
        prediction = postprocessing.aggregate_predictions(
            metadata, windows, probabilities, channel_distances
        )
    elif metadata.healthy_only:
        prediction = anomaly_detection.detect_clipped_anomaly(
            metadata, windows, distances, details[0], _find_clipped_channels(recording)
        )
    label, reason, intervals, distances = prediction or (None, defect, [], distances)
    return Diagnosis(
        file=recording.name,
        card=metadata,
        label=label,
        reason=reason,
        segments=intervals,
        probabilities=probabilities,
        distances=distances,
        is_valid=not defect,
        rms=float(np.linalg.norm(channel_rms)),
        kurtosis=float(kurtoses.max()),
        is_alarm=metadata.healthy_only and prediction is not None and label is None,
    )


def diagnose_valid_recording(model: SavedModel, recording: Recording) -> Diagnosis:
    """Call `diagnose_recording`, but raise an InputError for an invalid or too short recording."""
    diagnosis = diagnose_recording(model, recording)
    if not diagnosis.is_valid:
        raise InputError(f"{recording.name}: {diagnosis.reason}")
    return diagnosis


def validate_and_resample(recording: Recording, metadata: ModelMetadata) -> Recording:
    """Return a recording at a model's sample rate, or raise an InputError if it is invalid."""
    require_channel_count(recording, metadata.channel_count)
    mismatch = _check_rate_and_length(recording, metadata)
    if reason := mismatch or postprocessing.screen_recording(recording, metadata):
        raise InputError(f"{recording.name}: {reason}")
    return resample(recording, metadata.rate)


def create_unusable_diagnosis(file: str, metadata: ModelMetadata, reason: str | None) -> Diagnosis:
    """Return the diagnosis of a file on which the model could not be run.

    Args:
        file: The file's name.
        metadata: The model's metadata.
        reason: Why the model could not be run, or None if that is reported elsewhere.

    Returns:
        A diagnosis with no label and no windows.
    """
    probabilities = np.empty((0, len(metadata.classes)))
    return Diagnosis(file, metadata, None, reason, [], probabilities, np.empty(0), is_valid=False)


def _find_clipped_channels(recording: Recording) -> list[int]:
    defects = map(screening.find_signal_defect, recording.split_channels())
    return [
        index
        for index, defect in enumerate(defects)
        if defect and defect.startswith(screening.CLIPPING_MESSAGE)
    ]


def _check_rate_and_length(recording: Recording, metadata: ModelMetadata) -> str | None:
    if recording.rate * MAX_UPSAMPLING < metadata.rate:
        return (
            f"sampled at {recording.rate:g} Hz, far too slowly for a model of {metadata.rate:g} Hz"
        )
    if (sample_count := round(recording.seconds * metadata.rate)) < metadata.window:
        return (
            f"lasts {recording.seconds:.3g} s, which is {sample_count} samples at the model's "
            f"rate, but its window is {metadata.window} samples"
        )
    return None


def extract_windows(recording: Recording, metadata: ModelMetadata) -> np.ndarray:
    """Return the recording at the model's sample rate, as rows of windows that do not overlap."""
    if recording.rate < 0.99 * metadata.rate:
        log.warning(
            f"{recording.name}: holds nothing above {recording.rate / 2:g} Hz, but the model "
            f"uses the band up to {metadata.rate / 2:g} Hz. The result may be wrong."
        )
    signal = resample(recording, metadata.rate).signal
    sample_count = len(signal) // metadata.window * metadata.window
    return signal[:sample_count].reshape(-1, *metadata.window_shape)


def _compute_rms_and_kurtosis(signal: np.ndarray) -> tuple[float, float]:
    mean = signal.mean(dtype=float)
    square_sum = fourth_power_sum = 0.0
    for chunk in np.array_split(signal, len(signal) // 2**16 + 1):  # limits the memory
        squares = np.subtract(chunk, mean, dtype=float)
        squares *= squares
        square_sum += squares.sum()
        fourth_power_sum += np.einsum("i,i", squares, squares)
    if not square_sum:
        return 0.0, 0.0
    kurtosis = fourth_power_sum * len(signal) / square_sum**2
    return float(np.sqrt(square_sum / len(signal))), float(kurtosis)
