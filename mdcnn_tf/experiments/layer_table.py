"""Describes a built model as a table of its layers, from which diagrams and Table 4 are made."""

import re
from collections import Counter
from collections.abc import Container, Sequence
from itertools import count
from typing import Any

import keras
import pandas as pd
from keras import layers

from mdcnn_tf.features.dwt import DWT
from mdcnn_tf.features.scalogram import Scalogram
from mdcnn_tf.training import layer_graph

FEATURE_PREFIX = "features/"  # Keras allows no slash in a layer's own name
ABBREVIATIONS = {"BatchNormalization": "BN", "Activation": ""}

Row = dict[str, Any]


def describe_layers(
    network: keras.Model, model_name: str, features: keras.Model | None = None
) -> pd.DataFrame:
    """Describe each call of a layer or an operation, including those inside nested models.

    Args:
        network: A functional or a built sequential model.
        model_name: The value of the table's `model` column.
        features: The model that computes the network's inputs. Its rows come first, and are named
            `FEATURE_PREFIX` and their class.

    Returns:
        A row for each call, after the rows of its inputs, with its settings and its output shape.
        Rows with the same `module` are a chain of layers that a diagram shows as one box.
    """
    rows, _ = _trace_calls(network, is_features=False)
    if features is not None:
        feature_rows, output_names = _trace_calls(features, is_features=True)
        for row, output_name in zip(rows, output_names, strict=False):  # the inputs come first
            row["inputs"] = [output_name]
        rows = feature_rows + rows
    rows = _sort_by_branch(rows)
    table = pd.DataFrame(rows).assign(inputs=[" ".join(row["inputs"]) for row in rows])
    table.insert(0, "model", model_name)
    table.insert(2, "module", _assign_modules(rows))
    return table


def _trace_calls(model: keras.Model, is_features: bool) -> tuple[list[Row], list[str]]:
    """Return a row for each input and each call of `model`, and the names of its outputs' rows."""
    rows: dict[str, Row] = {}
    producers: dict[keras.KerasTensor, str] = {}
    counted_weights: set[int] = set()  # a shared layer's parameters count once

    def add_row(name: str, setting: str, outputs: Any, inputs: list[str], size: int = 0) -> None:
        name = _make_unique(FEATURE_PREFIX * is_features + "_".join(name.split()), rows)
        tensors = _list_tensors(outputs)
        producers.update(dict.fromkeys(tensors, name))
        shape = ", ".join(dict.fromkeys(_join_sizes(tensor.shape[1:]) for tensor in tensors))
        rows[name] = {"layer": name, "setting": setting, "shape": shape or "1"}
        rows[name] |= {"parameters": size, "inputs": list(dict.fromkeys(inputs))}

    def record_call(layer: keras.Operation, *args: Any, **kwargs: Any) -> Any:
        inputs = [producers[leaf] for leaf in _list_tensors([args, kwargs]) if leaf in producers]
        outputs = layer(*args, **kwargs)
        adds_channel_axis = is_features and isinstance(layer, layers.Reshape)
        if inputs and (adds_channel_axis or type(layer).__name__ == "ConvertToTensor"):
            producers[outputs] = inputs[0]
            return outputs
        weights = [w for w in getattr(layer, "weights", ()) if id(w) not in counted_weights]
        counted_weights.update(map(id, weights))
        size = sum(int(keras.ops.size(weight)) for weight in weights)
        name = type(layer).__name__ if is_features else layer.name
        add_row(name, _describe_settings(layer), outputs, inputs, size)
        return outputs

    functional = keras.Model(model.inputs, model.outputs)
    inlined, _ = layer_graph.inline_nested_models(functional, training=False)
    for tensor in inlined.inputs:
        name = re.sub(r"^keras_tensor(_\d+)?$", "input", tensor.name)
        add_row("window" if is_features else name, "Input", tensor, [])
    traced, _ = layer_graph.rewrite_graph(inlined, record_call)
    return list(rows.values()), [producers[tensor] for tensor in traced.outputs]


def _sort_by_branch(rows: list[Row]) -> list[Row]:
    """Return the rows in depth-first order, so that each branch is listed whole."""
    rows_by_name = {row["layer"]: row for row in rows}
    sorted_rows: dict[str, Row] = {}
    stack = list(rows_by_name)  # the output is last, so it is on top
    while stack:
        row = rows_by_name[stack[-1]]
        if pending_names := [name for name in row["inputs"] if name not in sorted_rows]:
            stack.append(pending_names[0])
        else:
            sorted_rows[stack.pop()] = row
    return list(sorted_rows.values())


def _list_tensors(structure: Any) -> list[keras.KerasTensor]:
    return [leaf for leaf in keras.tree.flatten(structure) if isinstance(leaf, keras.KerasTensor)]


def _join_sizes(sizes: Sequence[int | None]) -> str:
    return "x".join(str(size or "any") for size in sizes)


def _make_unique(name: str, used_names: Container[str]) -> str:
    candidates = (f"{name}#{number}" if number > 1 else name for number in count(1))
    return next(candidate for candidate in candidates if candidate not in used_names)


def _assign_modules(rows: list[Row]) -> list[str]:
    """Return each row's module. Layers share one if their names match and nothing branches off."""
    consumer_counts = Counter(name for row in rows for name in row["inputs"])
    heads: dict[str, str] = {}  # the first layer of each layer's chain
    for row in rows:
        name, inputs = row["layer"], row["inputs"]
        is_chained = len(inputs) == 1 and consumer_counts[inputs[0]] == 1
        is_member = is_chained and _get_module_name(inputs[0]) == _get_module_name(name)
        heads[name] = heads[inputs[0]] if is_member else name
    lengths = Counter(heads.values())
    modules = {head: head for head, length in lengths.items() if length == 1}
    for head in [head for head in lengths if head not in modules]:
        modules[head] = _make_unique(_get_module_name(head), modules.values())
    return [modules[head] for head in heads.values()]


def _get_module_name(layer_name: str) -> str:
    """Map time_conv2 and time_pool2 to time_block2, and stem_conv and stem_pool to stem."""
    layer_name = re.sub(r"(conv|norm|pool)(\d+)$", r"block\2", layer_name)
    return re.sub(r"_(conv|norm|swish|pool)$", "", layer_name)


def _describe_settings(layer: Any) -> str:
    """Return an operation's type and its main settings, such as "Conv 16 @ 6/3 relu"."""
    layer_class = type(layer)
    if layer_class.__module__.startswith("mdcnn_tf.models.layers"):  # faster, and otherwise equal
        layer_class = layer_class.__bases__[0]
    name = layer_class.__name__
    if isinstance(layer, DWT):
        return f"DWT {layer.wavelet}, level {layer.level}"
    if isinstance(layer, Scalogram):
        return f"CWT {layer.wavelet}"
    if not layer_class.__module__.startswith("keras."):  # its attributes could mean anything
        return name
    if isinstance(layer, layers.Bidirectional):
        return f"Bi{_describe_settings(layer.forward_layer).replace(' ', ' 2 x ', 1)}"
    if isinstance(layer, layers.Wrapper):
        return f"{name} {_describe_settings(layer.layer)}"
    words = [ABBREVIATIONS.get(name, re.sub(r"(?<=Pool)ing\dD|(?<=Conv)\dD", "", name))]
    words += _describe_sizes(layer)
    # The tanh of a recurrent layer is inside its cell, and is not applied to its output.
    if hasattr(layer, "activation") and not isinstance(layer, layers.RNN):
        activation = getattr(layer.activation, "__name__", type(layer.activation).__name__)
        words += [activation.replace("silu", "swish")] * (activation != "linear")
    return " ".join(words).strip() or "Identity"


def _describe_sizes(layer: Any) -> list[str]:
    if hasattr(layer, "kernel_size"):
        strides = layer.strides[:1] if len(set(layer.strides)) == 1 else layer.strides
        filter_count = getattr(layer, "filters", None) or f"x{layer.depth_multiplier}"
        words = [f"{filter_count} @ {_join_sizes(layer.kernel_size)}/{_join_sizes(strides)}"]
        words += [f"dilation {_join_sizes(layer.dilation_rate)}"] * (max(layer.dilation_rate) > 1)
        return [*words, f"in {layer.groups} groups"] if getattr(layer, "groups", 1) > 1 else words
    if hasattr(layer, "pool_size"):
        stride = f"/{_join_sizes(layer.strides)}" * (layer.strides != layer.pool_size)
        return [_join_sizes(layer.pool_size) + stride]
    if isinstance(layer, layers.MultiHeadAttention):
        return [f"{layer.num_heads} x {layer.key_dim}"]
    return [str(getattr(layer, name)) for name in ("units", "rate") if hasattr(layer, name)]
