"""Calls an architecture's builders, and turns what they return into features and a network."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import keras
import numpy as np

from mdcnn_tf.architectures import Architecture, Builder
from mdcnn_tf.errors import InputError
from mdcnn_tf.features.channels import create_window_input
from mdcnn_tf.features.inputs import raw_signal
from mdcnn_tf.models._builders import bind_builders, split_options
from mdcnn_tf.training import estimators, layer_graph, objective

ADDED_SOFTMAX = "added_softmax"
CHANNELS_HINT = "For {} channels, add a `channels` parameter to its builder, and use it."


class Sizes(NamedTuple):
    """The dimensions of a classification task."""

    window: int
    classes: int
    channels: int


class Parts(NamedTuple):
    """What an architecture's builders returned."""

    features: keras.Model | None  # None if `network` is an estimator on raw windows
    network: Any
    pretraining_loss: Builder | None


def assemble_model(name: str, architecture: Architecture, sizes: Sizes, *options: Mapping) -> Any:
    """Return a Keras model from raw windows to probabilities, or a scikit-learn estimator.

    Args:
        name: The model's name.
        architecture: Its builders.
        sizes: The dimensions of the task.
        *options: The keyword arguments of the features' builder, and those of the network's.

    Raises:
        InputError: If a builder returns something unsuitable. A builder's own errors propagate.
    """
    build_parts = partial(_build_parts, name, architecture, sizes, *options)
    features, raw_network, pretraining_loss = build_parts()
    if estimators.is_estimator(raw_network):
        return estimators.prepare_estimator(name, raw_network, features)
    network = _normalize_network(name, raw_network, features, sizes)
    if objective.list_customizations(raw_network):
        outputs_logits = network.layers[-1].name == ADDED_SOFTMAX
        inputs = _compute_noise_features(features, sizes.classes + 1)
        network.custom_training = objective.detect_custom_training(
            raw_network, outputs_logits, lambda: build_parts().network, inputs
        )
    elif custom_training := objective.get_custom_training(raw_network):
        network.custom_training = custom_training
    network.pretraining_loss = pretraining_loss
    return join(name, features, network)


def _build_parts(
    name: str,
    architecture: Architecture,
    sizes: Sizes,
    feature_options: Mapping[str, Any],
    network_options: Mapping[str, Any],
) -> Parts:
    window, class_count, channel_count = sizes
    build_features, build_network = bind_builders(architecture)
    features = build_features((window,), channel_count, feature_options)
    features = _normalize_features(name, features, sizes)

    # A network with one input gets that input's size. With named inputs, it gets `window`.
    size = window if isinstance(features.output, dict) else features.output.shape[1]
    inherited_options = {
        option: value
        for option, value in network_options.items()
        if option in dict(architecture.inherited_options)
        and not build_network.accepts_keyword(option)
    }
    options = {key: value for key, value in network_options.items() if key not in inherited_options}
    result = build_network((size, class_count), channel_count, options)

    if getattr(build_features.function, "func", build_features.function) is not raw_signal:
        return Parts(features, result, architecture.pretraining_loss)
    # The architecture has no features of its own, so the result may supply them.
    if isinstance(result, Architecture):
        return _build_parts(name, result, sizes, *split_options(name, result, inherited_options))
    if estimators.is_estimator(result):
        return Parts(None, result, None)
    if _is_joined(result):
        return _split_model(name, result, sizes)
    if _get_shapes(getattr(result, "inputs", None) or []) == [(window,)] and channel_count == 1:
        inputs = create_window_input(window)
        features = keras.Model(inputs, keras.layers.Identity()(inputs), name="features")
    return Parts(features, result, architecture.pretraining_loss)


def _is_joined(model: Any) -> bool:
    """Return whether `model` came from `join`, with at most an optimiser and a loss added."""
    return (
        isinstance(model, keras.Model)
        and [layer.name for layer in model.layers] == ["window", "features", "network"]
        and set(objective.list_customizations(model)) <= {"optimizer", "loss"}
    )


def _split_model(name: str, model: keras.Model, sizes: Sizes) -> Parts:
    """Undo `join`. The network takes over the optimiser and the loss of a compiled model."""
    network = model.get_layer("network")
    if objective.list_customizations(model):
        network.compile(model.optimizer, model.loss)
    features = _normalize_features(name, model.get_layer("features"), sizes)
    return Parts(features, network, getattr(network, "pretraining_loss", None))


def _normalize_features(name: str, features: Any, sizes: Sizes) -> keras.Model:
    """Validate a builder's features, and return them as a functional model named "features"."""
    if not isinstance(features, keras.Layer):
        raise InputError(
            f"{name}: expected a Keras model for its features, not {type(features).__name__}"
        )
    inputs = create_window_input(sizes.window, sizes.channels)
    if declared_inputs := getattr(features, "inputs", None):
        _validate_inputs(name, declared_inputs, [inputs], sizes)
    if features.name != "features" or not isinstance(features, keras.Function):
        features = keras.Model(inputs, features(inputs), name="features")
    if features.trainable_weights:
        raise InputError(
            f"{name}: its features have trainable weights, but only the network is trained. "
            "Move those layers into the network, or set their `trainable` to False."
        )
    return features


def _normalize_network(name: str, model: Any, features: keras.Model, sizes: Sizes) -> keras.Model:
    """Validate what a builder returned, and return it as a functional model with a softmax."""
    if not isinstance(model, keras.Model):
        raise InputError(
            f"{name}: expected a Keras model, an Architecture or a scikit-learn classifier, "
            f"but it returned {type(model).__name__}"
        )
    if isinstance(model, keras.Sequential) and not model.built:
        model.build(features.output.shape)
    if not hasattr(model, "inputs"):  # a subclass of keras.Model
        inputs = keras.tree.map_structure(lambda x: keras.Input(x.shape[1:]), features.output)
        model = keras.Model(inputs, model(inputs))
    if _get_shapes(model.inputs) != [(None, *features.outputs[0].shape[2:])]:  # any length
        _validate_inputs(name, model.inputs, features.outputs, sizes)
    if _get_shapes(model.outputs) != [(sizes.classes,)]:
        raise InputError(
            f"{name}: expected one output for each class, of shape ({sizes.classes},), "
            f"not {_format_shapes(model.outputs)}"
        )
    for layer in model.layers:
        if any(0 in tensor.shape for tensor in keras.tree.flatten(layer.output)):
            raise ValueError(f"layer {layer.name} has an empty output")

    inputs = model.input if keras.tree.is_nested(features.output) else model.inputs[0]
    network = keras.Model(inputs, model.outputs[0], name="network")
    has_softmax_layer = layer_graph.get_logits(network) is not None
    if has_softmax_layer or are_probabilities(network(_compute_noise_features(features, 4))):
        return network
    probabilities = keras.layers.Softmax(name=ADDED_SOFTMAX)(network.output)
    return keras.Model(inputs, probabilities, name="network")


def _validate_inputs(name: str, actual: list, expected: list, sizes: Sizes) -> None:
    if _get_shapes(actual) != _get_shapes(expected):
        hint = f". {CHANNELS_HINT.format(sizes.channels)}" if sizes.channels > 1 else ""
        raise InputError(
            f"{name}: expected an input of shape {_format_shapes(expected)}, "
            f"not {_format_shapes(actual)}{hint}"
        )


def _compute_noise_features(features: keras.Model, window_count: int) -> Any:
    shape = (window_count, *features.input_shape[1:])
    return features(np.random.default_rng(0).standard_normal(shape, np.float32))


def are_probabilities(outputs: keras.KerasTensor) -> bool:
    """Return whether a network's outputs have already been through a softmax."""
    values = keras.ops.convert_to_numpy(outputs).astype(float)
    return bool(values.min() >= 0 and np.allclose(values.sum(axis=-1), 1, atol=0.01))


def _get_shapes(tensors: list[keras.KerasTensor]) -> list[tuple]:
    return [tuple(tensor.shape[1:]) for tensor in tensors]


def _format_shapes(tensors: list[keras.KerasTensor]) -> str:
    return " and ".join(map(str, _get_shapes(tensors)))


def join(name: str, features: keras.Model, network: keras.Model) -> keras.Model:
    """Compose a feature model and a network.

    Args:
        name: The name of the result. Keras allows no path or "+" in it, so they are replaced.
        features: A model named "features" that maps raw windows to the network's inputs.
        network: A model named "network" that maps those inputs to class probabilities.

    Returns:
        A model that maps raw windows to class probabilities, and shares the two models' weights.
    """
    windows = keras.Input(features.input_shape[1:], name="window")
    model_name = name.rpartition(":")[2].replace("+", "-")
    return keras.Model(windows, network(features(windows)), name=model_name)
