"""Chooses the loss and the optimiser: the recipe's, or those that a user's model brings."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from keras import ops

from mdcnn_tf.errors import InputError
from mdcnn_tf.training import layer_graph
from mdcnn_tf.training.domain_adaptation import Alignment
from mdcnn_tf.training.recipes import LOSSES, Recipe


@dataclass(frozen=True, eq=False)
class CustomTraining:
    """How a user's model trains itself. Keras does not save this object with the network."""

    model: keras.Model  # as its builder returned it
    outputs_logits: bool
    customizations: tuple[str, ...]  # from `list_customizations`
    uses_one_hot_labels: bool = False

    @property
    def needs_keras_fit(self) -> bool:
        """Whether it customises more than our training loop can take over."""
        return bool(set(self.customizations) - {"optimizer", "loss"})

    def encode_labels(self, labels: Any, class_count: int) -> Any:
        """Return integer labels in the form that the model's loss expects."""
        labels = ops.cast(labels, "int32")
        return ops.one_hot(labels, class_count) if self.uses_one_hot_labels else labels


def list_customizations(model: keras.Model) -> tuple[str, ...]:
    """Return the names of the parts of Keras's training that `model` sets or overrides."""
    loss = getattr(model, "loss", None)
    is_set = {
        "optimizer": getattr(model, "optimizer", None) is not None,
        "loss": loss is not None,
        "loss structure": keras.tree.is_nested(loss),
        # Keras has no public attribute for this, and its compile config rejects some losses.
        "loss_weights": loss is not None and model._compile_loss._user_loss_weights is not None,
        "run_eagerly": model.run_eagerly,
    }
    for method in ("train_step", "compute_loss"):
        is_set[method] = getattr(getattr(model, method), "__func__", None) is not getattr(
            keras.Model, method
        )
    return tuple(name for name in is_set if is_set[name])


def detect_custom_training(
    model: keras.Model, outputs_logits: bool, build_copy: Callable[[], keras.Model], inputs: Any
) -> CustomTraining:
    """Return the custom training of a user's model that has customisations.

    Keras does not declare whether a loss takes integer or one-hot labels, so a copy tries both.

    Args:
        model: The model that the user's builder returned.
        outputs_logits: Whether its outputs have not been through a softmax.
        build_copy: Returns another instance of the model.
        inputs: A batch whose size differs from the class count, so that labels cannot broadcast.

    Raises:
        Exception: The model's own error, if it can train on neither form of labels.
    """
    customizations = list_customizations(model)
    batch_size, class_count = model(inputs).shape
    errors = []
    for uses_one_hot_labels in (False, True):
        candidate = CustomTraining(
            build_copy(), outputs_logits, customizations, uses_one_hot_labels
        )
        labels = candidate.encode_labels(np.arange(batch_size) % class_count, class_count)
        _compile_missing_parts(candidate, Recipe(epochs=1), step_count=1)
        candidate.model.run_eagerly = keras.backend.backend() == "tensorflow"
        try:
            candidate.model(inputs)
            candidate.model.fit(inputs, labels, batch_size, shuffle=False, verbose=0)
            return CustomTraining(model, outputs_logits, customizations, uses_one_hot_labels)
        except Exception as error:
            errors.append(error)
    raise errors[0]


def create_optimizer(recipe: Recipe, step_count: int) -> keras.Optimizer:
    """Return the recipe's optimiser and learning rate, for a training of `step_count` steps."""
    learning_rate = float(recipe.learning_rate)
    if recipe.anneal:
        warmup_steps = step_count // 20
        learning_rate = keras.optimizers.schedules.CosineDecay(
            0.0, step_count - warmup_steps, warmup_target=learning_rate, warmup_steps=warmup_steps
        )
    if recipe.optimizer != "adam" or keras.backend.backend() != "tensorflow":
        return type(keras.optimizers.get(recipe.optimizer))(learning_rate)
    from mdcnn_tf.training.adam import FusedAdam

    return FusedAdam(learning_rate)


def validate_alignment(network: keras.Model) -> None:
    """Raise `InputError` if an MMD or DANN penalty cannot be added to the network's training."""
    custom = get_custom_training(network)
    if custom and custom.needs_keras_fit:
        raise InputError(f"it would replace the model's own {custom.customizations[-1]}")


def get_custom_training(network: keras.Model) -> CustomTraining | None:
    """Return the custom training that `models.build` attached to a network, if any."""
    return getattr(network, "custom_training", None)


def create_objective(
    network: keras.Model, recipe: Recipe, step_count: int, alignment: Alignment | None
) -> tuple[keras.Model, Callable, keras.Optimizer]:
    """Return a model that shares the network's weights, its loss of integer labels, and optimiser.

    Args:
        network: The "network" of a model from `models.build`.
        recipe: The recipe. A model's own optimiser replaces its learning rate and schedule.
        step_count: The number of batches in the whole training.
        alignment: Adds a domain-adaptation penalty, if given.
    """
    custom = get_custom_training(network)
    if alignment:
        validate_alignment(network)
    if custom and custom.needs_keras_fit:
        _compile_missing_parts(custom, recipe, step_count)
        return custom.model, custom.model.loss, custom.model.optimizer

    # Cross-entropy is more accurate on logits. A user's loss gets what the user's model outputs.
    has_custom_loss = custom is not None and "loss" in custom.customizations
    logits = layer_graph.get_logits(network)
    from_logits = custom.outputs_logits if custom and has_custom_loss else logits is not None
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=from_logits)
    if custom and has_custom_loss:
        custom_loss = keras.losses.get(custom.model.loss)

        def loss(labels: Any, outputs: Any) -> Any:
            return custom_loss(custom.encode_labels(labels, outputs.shape[1]), outputs)

    elif loss_name := LOSSES[recipe.loss]:
        from_logits = False
        one_hot_loss = keras.losses.get(loss_name)

        def loss(labels: Any, outputs: Any) -> Any:
            return one_hot_loss(ops.one_hot(ops.cast(labels, "int32"), outputs.shape[1]), outputs)

    model = keras.Model(network.input, logits if from_logits else network.output)
    if alignment:
        model, loss = alignment.add_domain_loss(model, loss, from_logits, step_count)
    optimizer = custom and custom.model.optimizer
    return model, loss, optimizer or create_optimizer(recipe, step_count)


def _compile_missing_parts(custom: CustomTraining, recipe: Recipe, step_count: int) -> None:
    """Give a user's model the recipe's optimiser and cross-entropy, where it has none itself."""
    model = custom.model
    if {"optimizer", "loss"} <= set(custom.customizations):
        return
    # A compiled model with its own step or `compute_loss` may need no loss at all.
    if model.compiled and {"train_step", "compute_loss"} & set(custom.customizations):
        return
    loss_class = keras.losses.SparseCategoricalCrossentropy
    if custom.uses_one_hot_labels:
        loss_class = keras.losses.CategoricalCrossentropy
    keras.Model.compile(
        model,
        getattr(model, "optimizer", None) or create_optimizer(recipe, step_count),
        getattr(model, "loss", None) or loss_class(from_logits=custom.outputs_logits),
        run_eagerly=model.run_eagerly,
    )
