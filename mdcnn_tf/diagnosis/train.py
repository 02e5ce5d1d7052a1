"""The steps from a user's files to a saved model. Keras is imported after the data are checked."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from mdcnn_tf import backend, protocols
from mdcnn_tf.architectures import Architecture, get_architecture, normalize_model_name
from mdcnn_tf.datasets import inputs
from mdcnn_tf.diagnosis import evaluation, preparation, pseudo_labels, signatures
from mdcnn_tf.diagnosis.metadata import ModelMetadata, hash_recordings
from mdcnn_tf.errors import InputError
from mdcnn_tf.signals.recording import Recording
from mdcnn_tf.signals.windows import whole
from mdcnn_tf.training.recipes import get_robust_window_length

DEFAULT_MODEL = "robust"
BASELINE_MODEL = "healthy-baseline"
BASELINE_WINDOW_COUNT = 2000
WINDOW_COUNT_RANGE = (685, 2740)  # per class: the MDCNN paper's counts for one load and for four
MIN_WINDOWS_PER_RECORDING = 10
MAX_LISTED_NAMES = 12

log = logging.getLogger(__name__)


def train_model(
    data: inputs.LabeledData,
    output_path: Path,
    model_name: str | None,
    window_length: int | None,
    epochs: int | None,
    seed: int,
    unlabeled_signals: Sequence[inputs.Signal] = (),
    **reader_options: Any,
) -> tuple[evaluation.Scores, dict[str, list[float]], str]:
    """Train a classifier, or an anomaly detector if there is only one class, and save it.

    Args:
        data: The labelled recordings, in any form that `mdcnn_tf.train` accepts.
        output_path: The .keras file to write.
        model_name: The classifier's architecture, or None for `DEFAULT_MODEL`.
        window_length: The number of samples in a window, or None for the model's default.
        epochs: The maximum number of epochs, or None for the model's default.
        seed: The seed of the split and of the training.
        unlabeled_signals: Files or arrays of another condition, to which MMD adapts the network.
        **reader_options: The `rate`, `channel` and `encoding` of the files.

    Returns:
        The scores on held-out data, the training history (empty for an anomaly detector), and a
        description of the data.

    Raises:
        InputError: If the data or the options are invalid.
    """
    model_architecture = _resolve_architecture(model_name or DEFAULT_MODEL)
    if model_architecture.is_estimator:
        raise InputError(
            f"{model_name}: is a scikit-learn estimator, and a saved model holds only a Keras "
            f"network. A paper script can score it: mdcnn paper table5 --models {model_name}"
        )

    # 1. Load.
    recordings, title = inputs.load_labeled_recordings(data, **reader_options)
    source = str(data) if isinstance(data, str | PathLike) else title
    channels = recordings[0].channels
    if len(channels) > 1:
        log.info(f"channels: {', '.join(channels)}")
    unlabeled = pseudo_labels.load_unlabeled(unlabeled_signals, channels, **reader_options)

    # 2. Validate.
    idle_classes = preparation.validate_recordings(recordings, source)
    is_healthy_only = len(protocols.class_names(recordings)) == 1
    if is_healthy_only and (model_name or epochs or unlabeled):
        raise InputError(
            f"{source}: only one class ({recordings[0].label}), and a network needs two or more. "
            "To learn what is normal from it, leave out --model, --epochs and --unlabelled."
        )

    # 3. Deduplicate.
    recordings = preparation.deduplicate_recordings(recordings)

    # 4. Split. The anomaly detector is refitted on every recording after its test.
    sampling = _choose_sampling(recordings, model_architecture, window_length, seed)
    split, split_levels = protocols.split_user_data(recordings, sampling, seed)
    segments = (
        whole(recordings) if is_healthy_only else split.train.segments + split.validation.segments
    )
    training_recordings = list(dict.fromkeys(segment.recording for segment in segments))
    metadata = ModelMetadata(
        model=BASELINE_MODEL
        if is_healthy_only
        else normalize_model_name(model_name or DEFAULT_MODEL),
        classes=split.classes,
        rate=recordings[0].rate,
        window=sampling.length,
        data=title,
        trained_on=hash_recordings(training_recordings),
        hiss_is_a_class=bool(idle_classes),
        signatures=[] if is_healthy_only else signatures.fit_signatures(split.train, split.classes),
        channels=list(channels),
    )
    if unlabeled:
        unlabeled = pseudo_labels.prepare_unlabeled(unlabeled, recordings, metadata)
        metadata = pseudo_labels.record_adaptation(metadata, unlabeled)

    # 5. Train.
    if not backend.initialize_keras():
        backend.warn_about_unused_gpu()
    from mdcnn_tf.diagnosis import baseline, classifier, keras_model

    history: dict[str, list[float]] = {}
    if is_healthy_only:
        model, predictions = baseline.fit_baseline(recordings, split, metadata)
    else:
        model, metadata, predictions, history = classifier.fit_classifier(
            model_architecture, split, metadata, epochs, seed, unlabeled
        )

    # 6. Score.
    test_names = [member.name for member in recordings if member not in training_recordings]
    description = _describe_test(metadata, test_names, is_adapted=bool(unlabeled))
    scores = evaluation.compute_scores(
        split.test.labels, predictions, metadata, description, split_levels
    )
    if metadata.ignores_gain and (hint := classifier.get_level_hint(metadata, scores.confusion)):
        log.warning(hint)
        scores = replace(scores, meaning=f"{hint} {scores.meaning}")

    # 7. Save.
    keras_model.save_model(model, output_path)
    return scores, history, title


def _resolve_architecture(name: str) -> Architecture:
    """Return a model's architecture. A user's function may return its own window and recipe."""
    if ":" in name:
        backend.initialize_keras()
        from mdcnn_tf import models

        return models.load_architecture(name)
    return get_architecture(name)


def _choose_sampling(
    recordings: Sequence[Recording],
    model_architecture: Architecture,
    requested_length: int | None,
    seed: int,
) -> protocols.Sampling:
    """Choose the window length and count. Every class gets the same count, so equal weight."""
    lengths = [len(recording.signal) for recording in recordings]
    recording_counts = Counter(recording.label for recording in recordings)
    if is_healthy_only := len(recording_counts) == 1:
        # With enough recordings to hold some out whole, a window may be as long as a recording.
        length_factor = 4 if len(recordings) >= 3 else 1
        default_length = get_robust_window_length(recordings[0].rate, length_factor * min(lengths))
    else:
        default_length = model_architecture.window_for(recordings[0].rate, min(lengths))
    length = preparation.choose_window_length(recordings, requested_length, default_length, seed)
    hop_count = sum(lengths) / len(recording_counts) / max(length // 4, 512)
    window_count = (
        BASELINE_WINDOW_COUNT if is_healthy_only else int(np.clip(hop_count, *WINDOW_COUNT_RANGE))
    )
    min_window_count = MIN_WINDOWS_PER_RECORDING * max(recording_counts.values())
    return protocols.Sampling(length, max(window_count, min_window_count))


def _describe_test(metadata: ModelMetadata, test_names: list[str], is_adapted: bool) -> str:
    if metadata.healthy_only:
        return (
            "The score is the share of held-out healthy windows that raise no alarm. It says "
            "nothing of how well damage is noticed. The saved model then learnt from them too. "
            f"Data: {metadata.data}."
        )
    names = ", ".join(test_names[:MAX_LISTED_NAMES])
    ellipsis = ", ..." if len(test_names) > MAX_LISTED_NAMES else ""
    caveat = "The unlabelled recordings are not in this score. " if is_adapted else ""
    return f"{caveat}Data: {metadata.data}." + (f" Held out: {names}{ellipsis}" if names else "")
