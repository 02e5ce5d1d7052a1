"""The .onnx file. It takes a batch of raw windows, and stores the metadata under the key `card`."""

import json
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import tensorflow as tf
import tf2onnx

from mdcnn_tf import backend
from mdcnn_tf.diagnosis.metadata import ModelMetadata

OPSET = 17  # the first with a Fourier transform


def convert_to_onnx(compute_outputs: Callable, metadata: ModelMetadata) -> bytes:
    """Convert a model to ONNX.

    Args:
        compute_outputs: Maps a batch of windows to the model's named outputs.
        metadata: The model's metadata.

    Returns:
        The contents of an .onnx file.
    """
    input_spec = tf.TensorSpec((None, *metadata.window_shape), name="window")
    handlers: dict = {
        "RFFT": (_convert_rfft, []),
        "Real": (_convert_complex_part, []),
        "Imag": (_convert_complex_part, []),
    }
    with backend.filter_native_logs(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model, _ = tf2onnx.convert.from_function(
            tf.function(compute_outputs), [input_spec], opset=OPSET, custom_op_handlers=handlers
        )
    onnx.helper.set_model_props(model, {"card": json.dumps(metadata.serialize())})
    return model.SerializeToString()


# ONNX has no complex type. It stores the real and imaginary parts along a last axis of size two,
# and tf2onnx does not convert these three operations to that layout.
def _convert_rfft(graph: Any, node: Any, name: str, _: list) -> None:
    signal = node.input[0]
    last_axis = graph.make_const(f"{name}_last", np.array([-1], np.int64)).output[0]
    real = graph.make_node("Unsqueeze", [signal, last_axis]).output[0]
    attributes = {"onesided": 1, "axis": graph.get_rank(signal) - 1}
    _replace_node(graph, node, "DFT", [real], attributes)


def _convert_complex_part(graph: Any, node: Any, name: str, _: list) -> None:
    index = graph.make_const(f"{name}_index", np.array(node.type == "Imag", np.int64)).output[0]
    _replace_node(graph, node, "Gather", [node.input[0], index], {"axis": -1})


def _replace_node(graph: Any, node: Any, op_type: str, inputs: list[str], attributes: dict) -> None:
    graph.remove_node(node.name)
    graph.make_node(
        op_type, inputs, attributes, outputs=node.output, dtypes=[onnx.TensorProto.FLOAT]
    )
