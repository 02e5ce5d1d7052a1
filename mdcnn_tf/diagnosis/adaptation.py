"""Adapts a saved model to another load or speed, with unlabelled recordings."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import keras

from mdcnn_tf.diagnosis import pseudo_labels
from mdcnn_tf.diagnosis.keras_model import NOVELTY_LAYER, KerasModel
from mdcnn_tf.diagnosis.prediction import diagnose_valid_recording
from mdcnn_tf.errors import InputError
from mdcnn_tf.protocols import class_names
from mdcnn_tf.signals.recording import Recording
from mdcnn_tf.signals.resampling import resample
from mdcnn_tf.training.adabn import apply_adabn, require_batch_normalizations

WINDOW_COUNT = 2048


def adapt_model(
    saved_model: KerasModel, path: Path, recordings: Sequence[Recording]
) -> keras.Model:
    """Apply AdaBN: re-estimate each batch normalisation's mean and variance on new recordings.

    Args:
        saved_model: A .keras file from `train`, whose model is changed in place.
        path: That file, for error messages.
        recordings: Unlabelled recordings of nearly all the model's classes.

    Returns:
        The adapted model, with updated metadata.

    Raises:
        InputError: If the model has no batch normalisation, a recording is invalid, or the
            recordings appear to cover too few classes.
    """
    metadata = saved_model.card
    try:
        require_batch_normalizations(saved_model.model)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    pseudo_labeled = [_assign_pseudo_label(saved_model, recording) for recording in recordings]
    pseudo_labels.require_class_coverage(pseudo_labeled, metadata, str(path), "AdaBN")
    windows_per_class = WINDOW_COUNT // len(class_names(pseudo_labeled))
    windows = pseudo_labels.cut_balanced_windows(pseudo_labeled, metadata, windows_per_class)
    apply_adabn(saved_model.model, windows)
    metadata = pseudo_labels.record_adaptation(metadata, pseudo_labeled)
    saved_model.model.get_layer(NOVELTY_LAYER).card = metadata.serialize()
    return saved_model.model


def _assign_pseudo_label(saved_model: KerasModel, recording: Recording) -> Recording:
    """Return the recording at the model's sample rate, labelled with the nearest class."""
    metadata = saved_model.card
    label = str(diagnose_valid_recording(saved_model, recording).likeliest)
    recording = resample(recording, metadata.rate)
    distances = pseudo_labels.compute_class_distances(recording, metadata)
    return replace(
        recording, label=label if distances is None else metadata.classes[distances.argmin()]
    )
