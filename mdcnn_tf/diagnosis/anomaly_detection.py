"""Aggregates a healthy-only model's outputs into an alarm, and describes what has changed."""

import numpy as np

from mdcnn_tf.diagnosis.metadata import ModelMetadata
from mdcnn_tf.diagnosis.postprocessing import MAX_DISTANCE, Prediction
from mdcnn_tf.diagnosis.segmentation import Blocks, describe_intervals, is_persistent

# The columns of the output of `features.health.HealthMeasures`.
LEVEL_INDEX = 0
KURTOSIS_INDICES = slice(1, 3)
ENVELOPE_PEAK_INDEX = 3
BAND_INDICES = slice(4, None)
ANOMALY_LABEL = "changed"


def detect_anomaly(
    metadata: ModelMetadata, windows: np.ndarray, distances: np.ndarray, measures: np.ndarray
) -> Prediction:
    """Decide whether a recording differs persistently from the healthy training data.

    Args:
        metadata: The healthy-only model's metadata.
        windows: The recording's windows, as rows. Several channels are a third axis.
        distances: One value for each window.
        measures: One row for each window, channel after channel. A measure is 1 at its upper limit
            and -1 at its lower.

    Returns:
        The healthy label, or no label and a description of the change.
    """
    healthy_label = metadata.classes[0]
    blocks = Blocks(windows, metadata.rate)
    is_anomalous = blocks.average_rows(distances) > MAX_DISTANCE
    if not is_persistent(is_anomalous):
        return Prediction(healthy_label, None, [], distances)
    median_measures = np.median(measures[is_anomalous[blocks.indices]], axis=0)
    reason = _describe_anomaly(median_measures.reshape(metadata.channel_count, -1), metadata)
    if not is_persistent(~is_anomalous):
        return Prediction(None, reason, [], distances)
    intervals = blocks.merge_labels([None if flag else healthy_label for flag in is_anomalous])
    reason += f" ({describe_intervals(intervals, ANOMALY_LABEL)})"
    return Prediction(None, reason, intervals, distances)


def detect_clipped_anomaly(
    metadata: ModelMetadata,
    windows: np.ndarray,
    distances: np.ndarray,
    measures: np.ndarray,
    clipped_indices: list[int],
) -> Prediction | None:
    """Return an alarm if a clipped recording's overall level is above its limit, or else None.

    Clipping can only lower the overall level, so that measure is a lower bound. It distorts all the
    other measures, which are ignored. `clipped_indices` are the clipped channels, and the other
    arguments are those of `detect_anomaly`.
    """
    levels = measures.reshape(len(windows), metadata.channel_count, -1)[:, :, LEVEL_INDEX]
    block_levels = Blocks(windows, metadata.rate).average_rows(levels)
    reason = (
        "compared with the healthy recordings, the overall level is higher, and the signal is "
        "clipped, so the true level is higher still"
    )
    for channel_index in clipped_indices:
        if is_persistent(block_levels[:, channel_index] > MAX_DISTANCE):
            return Prediction(None, metadata.prefix_channel(channel_index, reason), [], distances)
    return None


def _describe_anomaly(measures: np.ndarray, metadata: ModelMetadata) -> str:
    """Describe the measures that exceed their limits. `measures` has a row for each channel."""
    # Windows may exceed different limits, so that no median does. Then name the largest measure.
    is_exceeded = np.abs(measures) >= min(MAX_DISTANCE, np.abs(measures).max())
    findings = [
        metadata.prefix_channel(
            index, _describe_channel(measures[index], is_exceeded[index], metadata.rate)
        )
        for index in np.flatnonzero(is_exceeded.any(axis=1)).tolist()
    ]
    return f"compared with the healthy recordings, {'; '.join(findings)}"


def _describe_channel(measures: np.ndarray, is_exceeded: np.ndarray, sample_rate: float) -> str:
    findings = []
    if is_exceeded[LEVEL_INDEX]:
        findings.append(
            f"the overall level is {'higher' if measures[LEVEL_INDEX] > 0 else 'lower'}"
        )
    if (kurtoses := measures[KURTOSIS_INDICES][is_exceeded[KURTOSIS_INDICES]]).size:
        findings.append(f"there are {'more' if kurtoses.max() > 0 else 'fewer'} impacts (kurtosis)")
    if is_exceeded[ENVELOPE_PEAK_INDEX]:
        direction = "stronger" if measures[ENVELOPE_PEAK_INDEX] > 0 else "weaker"
        findings.append(f"regular impacts are {direction}")
    if band_count := is_exceeded[BAND_INDICES].sum():
        bands = measures[BAND_INDICES]
        index = np.abs(bands).argmax()
        band_hz = sample_rate / 2 / len(bands)
        findings.append(
            f"the band from {index * band_hz:.0f} to {(index + 1) * band_hz:.0f} Hz is "
            f"{'louder' if bands[index] > 0 else 'quieter'}"
            + (f" ({band_count} of {len(bands)} bands have changed)" if band_count > 1 else "")
        )
    return "; ".join(findings)
