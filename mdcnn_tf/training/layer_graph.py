"""Inspects and rewrites a network's graph. A rewritten network shares the original's weights."""

from collections.abc import Callable
from contextlib import suppress
from inspect import signature
from typing import Any, NamedTuple

import keras
from keras import KerasTensor as Tensor


class LayerCall(NamedTuple):
    """One call of a layer or an operation, with its first input and its first output."""

    layer: keras.Operation
    input: Tensor
    output: Tensor

    @property
    def is_composite(self) -> bool:
        """Whether the layer is a model or a user's layer that contains other layers."""
        return _is_composite(self.layer)


def list_layers(root: Any) -> list[keras.Layer]:
    """Return `root` and every layer inside it, each once."""
    layers: dict[int, keras.Layer] = {}
    pending = [root]
    while pending:
        value = pending.pop()
        if isinstance(value, list | tuple):
            pending += value
        elif isinstance(value, keras.Layer) and id(value) not in layers:
            layers[id(value)] = value
            pending += vars(value).values()
    return list(layers.values())


def rewrite_graph(
    network: keras.Model, call_function: Callable
) -> tuple[keras.Model, list[LayerCall]]:
    """Rebuild a functional model, applying `call_function(layer, *args, **kwargs)` for each call.

    Returns:
        The new model, and its calls in the order of execution.
    """
    calls = []

    def record_call(layer: keras.Operation, *args: Any, **kwargs: Any) -> Any:
        outputs = call_function(layer, *args, **kwargs)
        inputs = [leaf for leaf in keras.tree.flatten([args, kwargs]) if isinstance(leaf, Tensor)]
        calls.append(LayerCall(layer, inputs[0], keras.tree.flatten(outputs)[0]))
        return outputs

    uncompiled = keras.Model(network.input, network.output)  # or Keras would clone its optimiser
    rewritten = keras.models.clone_model(
        uncompiled, network.input, clone_function=lambda layer: layer, call_function=record_call
    )
    return rewritten, calls


def inline_nested_models(
    network: keras.Model, training: bool
) -> tuple[keras.Model, list[LayerCall]]:
    """Replace each nested model or composite layer with the calls that it makes, where possible.

    Args:
        network: A functional model.
        training: The mode in which the result will be called, since `call` may branch on it.

    Returns:
        An equivalent model, and its calls in the order of execution.
    """
    inlined_layers = []

    def inline_call(layer: keras.Operation, *args: Any, **kwargs: Any) -> Any:
        if _is_composite(layer) and not layer.activity_regularizer:
            mode = {"training": training} if "training" in signature(layer.call).parameters else {}
            # This fails for a `call` that needs real tensors. That layer then stays as it is.
            with suppress(Exception):
                outputs = layer.call(*args, **kwargs | mode)
                inputs = [leaf for leaf in keras.tree.flatten(args) if isinstance(leaf, Tensor)]
                operations = keras.Function(inputs, outputs).operations
                # A variable that `call` uses directly would become a constant.
                variables = {id(v) for op in operations for v in getattr(op, "variables", ())}
                if variables >= set(map(id, layer.variables)):
                    inlined_layers.append(layer)
                    return outputs
        return layer(*args, **kwargs)

    with suppress(ValueError):  # raised if two nested layers have the same name
        while True:
            inlined_layers.clear()
            network, calls = rewrite_graph(network, inline_call)
            if not inlined_layers:
                return network, calls
    return rewrite_graph(network, call_layer)


def call_layer(layer: keras.Operation, *args: Any, **kwargs: Any) -> Any:
    """Call `layer`. With this, `rewrite_graph` only lists a network's calls."""
    return layer(*args, **kwargs)


def find_output_call(calls: list[LayerCall]) -> LayerCall:
    """Return the call of the output layer, which is the last layer that has weights."""
    return next((call for call in calls[::-1] if getattr(call.layer, "weights", None)), calls[-1])


def get_logits(network: keras.Model) -> Tensor | None:
    """Return the input of the Softmax layer that produces the output, or None if there is none."""
    last_layer = network.layers[-1]
    is_output = isinstance(last_layer, keras.layers.Softmax) and last_layer.output is network.output
    return last_layer.input if is_output else None


def is_custom(layer: keras.Operation) -> bool:
    """Return whether a layer's class is a user's."""
    return not type(layer).__module__.startswith(("keras.", "mdcnn_tf."))


def _is_composite(layer: keras.Operation) -> bool:
    return isinstance(layer, keras.Model) or (is_custom(layer) and len(list_layers(layer)) > 1)
