"""Fits a network to a split of a user's recordings, with the checks that `predict` applies."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations, cycle

import keras
import numpy as np

from mdcnn_tf import backend, models
from mdcnn_tf.architectures import Architecture
from mdcnn_tf.diagnosis import pseudo_labels
from mdcnn_tf.diagnosis.keras_model import add_novelty_layer, check_serializable
from mdcnn_tf.diagnosis.metadata import ModelMetadata
from mdcnn_tf.diagnosis.novelty import WINDOW_COUNT, fit_prototypes
from mdcnn_tf.diagnosis.signatures import Signature
from mdcnn_tf.errors import InputError
from mdcnn_tf.protocols import Split
from mdcnn_tf.signals.recording import Recording
from mdcnn_tf.signals.windows import Windows
from mdcnn_tf.training.domain_adaptation import Alignment, find_last_features
from mdcnn_tf.training.fit import History, fit, predict
from mdcnn_tf.training.recipes import DOMAIN_ADAPTATION

MIN_CONFUSION_RATE = 0.1  # of two classes' test windows, above which they count as confused
MIN_LEVEL_GAP_DB = 2

log = logging.getLogger(__name__)


def fit_classifier(
    model_architecture: Architecture,
    split: Split,
    metadata: ModelMetadata,
    epochs: int | None,
    seed: int,
    unlabeled: Sequence[Recording] = (),
) -> tuple[keras.Model, ModelMetadata, np.ndarray, History]:
    """Train a network, and fit its novelty detector.

    Args:
        model_architecture: The architecture that `metadata.model` names.
        split: The training, validation and test windows.
        metadata: The metadata that are known before training, including the signatures.
        epochs: The maximum number of epochs, or None for the architecture's default.
        seed: The seed of the initial weights and of the training.
        unlabeled: Pseudo-labelled recordings of another condition, to which MMD adapts the network.

    Returns:
        The model, its completed metadata, its test predictions and its training history.

    Raises:
        InputError: If the model cannot be saved safely or adapted, or the training diverges.
    """
    keras.utils.set_random_seed(seed)
    model = models.build_keras_model(
        metadata.model,
        metadata.window,
        len(split.classes),
        architecture=model_architecture,
        channels=metadata.channel_count,
    )
    check_serializable(model, metadata.model)
    if not (is_gain_invariant := _is_gain_invariant(model)):
        model = _add_input_scaling(model, split.train)

    recipe = model_architecture.get_recipe(metadata.window)
    alignment = None
    if unlabeled:
        _check_alignable(model, metadata.model)
        windows_per_class = len(split.train) // len(split.classes)
        target = pseudo_labels.cut_balanced_windows(unlabeled, metadata, windows_per_class)
        alignment = Alignment("mmd", target)
        if recipe.patience:  # early stopping would end the training before it had adapted
            recipe = DOMAIN_ADAPTATION
    recipe = replace(recipe, epochs=epochs or recipe.epochs)
    log.info(
        f"training {metadata.model} on {backend.get_device_name()}: {len(split.classes)} classes, "
        f"windows of {metadata.window} samples at {metadata.rate:g} Hz"
        + (f", with MMD on {len(unlabeled)} unlabelled recordings" if unlabeled else "")
    )
    callbacks = [keras.callbacks.LambdaCallback(on_epoch_end=_log_epoch)]
    watch = {"validation": split.validation}
    history = fit(model, split.train, recipe, seed, watch, callbacks, alignment=alignment)
    if not np.isfinite(history["loss"]).all():
        raise InputError(f"{metadata.data}: training diverged; the signals may hold extreme values")

    metadata = replace(
        metadata,
        model=model.name if ":" in metadata.model else metadata.model,  # omit a user's file path
        signatures=_add_confidences(metadata, model, split.validation),
        ignores_gain=is_gain_invariant,
    )
    window_sets = [split.train]
    # Otherwise the checks of `predict` would know only the old condition, and reject the new one.
    if confirmed := pseudo_labels.select_confirmed(unlabeled, metadata, partial(predict, model)):
        window_sets.append(pseudo_labels.cut_balanced_windows(confirmed, metadata, WINDOW_COUNT))
        metadata = pseudo_labels.extend_signatures(metadata, window_sets[-1])
    full_model = add_novelty_layer(
        model, metadata, fit_prototypes(window_sets, recipe.augment, seed)
    )
    return full_model, metadata, predict(model, split.test).argmax(axis=1), history


def _check_alignable(model: keras.Model, name: str) -> None:
    try:
        find_last_features(model.get_layer("network"))
    except InputError as error:
        raise InputError(f"{name}: cannot be trained with --unlabelled: {error}") from None


def _is_gain_invariant(model: keras.Model) -> bool:
    """Return whether the features are unchanged when each channel is amplified by its own gain."""
    features = model.get_layer("features")
    window = np.random.default_rng(0).standard_normal((1, *features.input_shape[1:]), np.float32)
    gains = np.linspace(8, 2, np.atleast_3d(window).shape[2], dtype=np.float32)
    original, amplified = (keras.tree.flatten(features(gain * window)) for gain in (1, gains))
    return all(np.allclose(a, b, atol=1e-3) for a, b in zip(original, amplified, strict=True))


def _add_input_scaling(model: keras.Model, train: Windows) -> keras.Model:
    """Prepend a layer that standardises each channel, so that its unit does not matter."""
    samples = train[:: len(train) // 512 + 1].samples()
    mean = samples.mean(axis=(0, 1), dtype=float)
    std = samples.std(axis=(0, 1), dtype=float)
    std = np.where(std > 0, std, 1.0)
    inputs = keras.Input(model.input_shape[1:], name="window")
    scaling = keras.layers.Rescaling((1 / std).tolist(), (-mean / std).tolist(), name="units")
    features = keras.Model(inputs, model.get_layer("features")(scaling(inputs)), name="features")
    return models.join(model.name, features, model.get_layer("network"))


def _log_epoch(epoch: int, logs: dict[str, float]) -> None:
    log.info(f"epoch {epoch + 1}: loss {logs['loss']:.3f}, validation {logs['validation']:.1%}")


def _add_confidences(
    metadata: ModelMetadata, model: keras.Model, validation: Windows
) -> list[Signature]:
    """Return the signatures, each with the network's confidence in its class."""
    probabilities = predict(model, validation)
    confidences = [
        float(np.quantile(probabilities[validation.labels == index, index], 0.1))
        for index in range(len(metadata.classes))
    ]
    return [
        signature._replace(confidence=confidence)
        for signature, confidence in zip(metadata.signatures, cycle(confidences))
    ]


def get_level_hint(metadata: ModelMetadata, confusion: list[list[int]]) -> str | None:
    """Return a hint if a model confuses two classes that differ in level.

    Args:
        metadata: The gain-invariant model's metadata.
        confusion: Its confusion matrix, with a row for each true class.
    """
    levels_db = np.reshape(
        [(entry.quietest + entry.loudest) / 2 for entry in metadata.signatures],
        (metadata.channel_count, -1),
    )
    for first, second in combinations(range(len(metadata.classes)), 2):
        error_count = confusion[first][second] + confusion[second][first]
        confusion_rate = error_count / sum(confusion[first] + confusion[second])
        gap_db = np.abs(levels_db[:, first] - levels_db[:, second]).max()
        if confusion_rate > MIN_CONFUSION_RATE and gap_db > MIN_LEVEL_GAP_DB:
            return (
                f"{metadata.classes[first]!r} and {metadata.classes[second]!r} are mixed up, "
                f"though they differ in loudness by {gap_db:.0f} dB. {metadata.model} ignores the "
                "level on purpose; if that is what sets them apart, train with --model mdcnn."
            )
    return None
