"""Fits an anomaly detector to healthy recordings alone. No network is trained."""

from collections.abc import Sequence

import keras
import numpy as np

from mdcnn_tf.diagnosis.anomaly_detection import ENVELOPE_PEAK_INDEX, KURTOSIS_INDICES
from mdcnn_tf.diagnosis.contamination import reject_faulty_recordings
from mdcnn_tf.diagnosis.keras_model import NOVELTY_LAYER
from mdcnn_tf.diagnosis.metadata import ModelMetadata
from mdcnn_tf.diagnosis.postprocessing import MAX_DISTANCE
from mdcnn_tf.features.channels import create_window_input, map_channels
from mdcnn_tf.features.health import HealthMeasures
from mdcnn_tf.models.familiarity import NormalRange
from mdcnn_tf.protocols import Split
from mdcnn_tf.signals.recording import Recording
from mdcnn_tf.signals.windows import Windows, cut, whole
from mdcnn_tf.training.fit import predict

QUANTILES = (0.01, 0.5, 0.99)  # of the healthy windows: low, normal and high
UPPER_MARGIN_DB = 6  # twice the amplitude
LOWER_MARGIN_DB = 12  # a fault rarely lowers the level, but a lower speed does
IMPACT_MARGIN_DB = 3  # twice the kurtosis, or twice the power of the envelope spectrum's peak


def fit_baseline(
    recordings: Sequence[Recording], split: Split, metadata: ModelMetadata
) -> tuple[keras.Model, np.ndarray]:
    """Fit alarm limits on the training windows, test them, and then refit on all recordings.

    Args:
        recordings: The healthy recordings.
        split: Their training, validation and test windows.
        metadata: The model's metadata.

    Returns:
        The refitted model, and the test predictions from before the refit, in which 1 is an alarm.

    Raises:
        InputError: If a recording appears faulty in comparison with the others.
    """
    for channel_index in range(metadata.channel_count):
        reject_faulty_recordings(
            [recording.extract_channel(channel_index) for recording in recordings],
            metadata.window,
            lambda windows: predict(_build_measures_model(windows.length), windows),
        )
    measures_model = _build_measures_model(metadata.window, metadata.channel_count)
    layer = NormalRange(measures_model.output_shape[1], metadata.serialize(), name=NOVELTY_LAYER)
    probability, distance, _ = layer(measures_model.output)

    layer.set_weights(_compute_limits(measures_model, split.train))
    is_alarm = predict(keras.Model(measures_model.input, distance), split.test) > MAX_DISTANCE

    window_count = len(split.train) + len(split.validation) + len(split.test)
    all_windows = cut(whole(recordings), metadata.window, window_count, split.classes)
    layer.set_weights(_compute_limits(measures_model, all_windows))
    return keras.Model(measures_model.input, probability, name=metadata.model), is_alarm.astype(int)


def _build_measures_model(window_length: int, channel_count: int = 1) -> keras.Model:
    inputs = create_window_input(window_length, channel_count)
    return keras.Model(inputs, map_channels(HealthMeasures(window_length, name="health"), inputs))


def _compute_limits(measures_model: keras.Model, windows: Windows) -> list[np.ndarray]:
    """Return each measure's lower limit, normal value and upper limit, channel after channel."""
    low, normal, high = np.quantile(predict(measures_model, windows), QUANTILES, axis=0)
    margins = np.full(len(normal) // windows.channel_count, UPPER_MARGIN_DB)
    margins[KURTOSIS_INDICES] = margins[ENVELOPE_PEAK_INDEX] = IMPACT_MARGIN_DB
    upper_margins = np.tile(margins, windows.channel_count)
    return [low - LOWER_MARGIN_DB, normal, high + upper_margins]
