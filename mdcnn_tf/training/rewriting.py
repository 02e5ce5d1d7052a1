"""Chooses which layers of a network to replace with those of `matrix_products`."""

import math
import operator
from collections.abc import Callable
from typing import Any

import keras
from keras import layers

from mdcnn_tf.training import checkpoints, layer_graph, matrix_products

MAX_PATCH_VALUES = 2**22  # for one window; a larger matrix of patches would take too much memory
MAX_UNROLLED_STEPS = 128
# Without AVX-512, oneDNN has fast code for a kernel's gradient only up to this size.
MAX_FAST_KERNEL_SIZE = 13


def replace_layers(
    network: keras.Model, training: bool, is_selected: Callable[[Any], bool] = bool
) -> keras.Model:
    """Return a model that shares the weights of `network` and computes the same outputs.

    Args:
        network: A functional model.
        training: The mode in which the result will be called.
        is_selected: Returns whether a layer should be replaced, if it can be. By default, all are.
    """
    if not any(map(is_selected, layer_graph.list_layers(network))):
        return network
    # Inlining evaluates a subclass's `call` once, which would freeze a `tf.random` value.
    if not has_untracked_state(network):
        network, _ = layer_graph.inline_nested_models(network, training)

    def call_replacement(layer: keras.Operation, *args: Any, **kwargs: Any) -> Any:
        tensors = [
            x for x in keras.tree.flatten([args, kwargs]) if keras.backend.is_keras_tensor(x)
        ]
        has_static_shape = len(tensors) == 1 and all(tensors[0].shape[1:])
        if has_static_shape and is_selected(layer) and (cls := _find_replacement(layer, *tensors)):
            return cls(layer)(*tensors)
        return layer(*args, **kwargs)

    return layer_graph.rewrite_graph(network, call_replacement)[0]


def has_untracked_state(network: keras.Model) -> bool:
    """Return whether a user's layer has state that Keras does not track, as `tf.random` has."""
    has_user_code = any(
        layer_graph.is_custom(layer) or isinstance(layer, layers.Lambda)
        for layer in layer_graph.list_layers(network)
    )
    return has_user_code and checkpoints.has_untracked_state(
        network, network.input, lambda x, _: network(x, training=True)
    )


def is_wide_convolution(layer: keras.Operation) -> bool:
    """Return whether TensorFlow's own operation may train `layer` over ten times more slowly."""
    return type(layer) is layers.Conv1D and layer.kernel_size[0] > MAX_FAST_KERNEL_SIZE


def is_faster_with_cpu_xla(network: keras.Model) -> bool:
    """Return whether a result of `replace_layers` trains faster on a CPU with XLA than without.

    XLA gains by fusing the many small operations of batch normalisation. It ties
    or loses on convolutions alone, and it loses heavily on images and on layers not replaced.
    """
    _, calls = layer_graph.rewrite_graph(network, layer_graph.call_layer)
    has_slow_layer = any(
        isinstance(call.layer, matrix_products.UnrolledLSTM | layers.RNN | layers.Bidirectional)
        or hasattr(call.layer, "strides")
        or len(call.output.shape) > 3
        or call.is_composite
        for call in calls
    )
    is_normalized = any(isinstance(call.layer, layers.BatchNormalization) for call in calls)
    return is_normalized and not has_slow_layer


def _find_replacement(layer: Any, inputs: keras.KerasTensor) -> type | None:
    if layer_graph.is_custom(layer) or getattr(layer, "activity_regularizer", None):
        return None
    if isinstance(layer, layers.LSTM | layers.Bidirectional):
        is_supported = inputs.shape[1] <= MAX_UNROLLED_STEPS and _is_plain_lstm(layer)
        return matrix_products.UnrolledLSTM if is_supported else None
    if getattr(layer, "data_format", None) != "channels_last":
        return None
    if isinstance(layer, layers.MaxPooling1D | layers.MaxPooling2D):
        return matrix_products.ElementwiseMaxPooling if layer.strides == layer.pool_size else None
    if isinstance(layer, layers.Conv1D | layers.Conv2D) and layer.groups == 1:
        position_count = math.prod(inputs.shape[1:-1]) / math.prod(layer.strides)
        is_small = position_count * layer.kernel_size[-1] * inputs.shape[-1] <= MAX_PATCH_VALUES
        return matrix_products.ProductConvolution if is_small else None
    if isinstance(layer, layers.Conv2DTranspose):
        settings = (layer.padding, layer.output_padding, layer.dilation_rate)
        is_supported = settings == ("valid", None, (1, 1))
        is_supported &= all(map(operator.ge, layer.kernel_size, layer.strides))
        return matrix_products.ProductTransposedConvolution if is_supported else None
    return None


def _is_plain_lstm(layer: layers.Layer) -> bool:
    lstms = matrix_products.list_directions(layer)
    if not all(isinstance(x, layers.LSTM) and not layer_graph.is_custom(x) for x in lstms):
        return False
    has_extras = any(
        x.stateful or x.return_state or x.dropout or x.recurrent_dropout or x.activity_regularizer
        for x in lstms
    )
    settings = {(x.units, x.activation, x.recurrent_activation, x.use_bias) for x in lstms}
    is_concatenated = getattr(layer, "merge_mode", "concat") == "concat"
    return is_concatenated and len(settings) == 1 and lstms[0].use_bias and not has_extras
