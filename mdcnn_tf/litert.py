"""Converts a Keras model to LiteRT, which runs without TensorFlow, in float32 or with int8."""

import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from ai_edge_litert.tools import flatbuffer_utils

from mdcnn_tf import backend

Endpoint = Callable[[tf.Tensor], dict[str, tf.Tensor]]


def convert_to_litert(model: keras.Model, compute_outputs: Endpoint, input_name: str) -> bytes:
    """Convert a function of a model to a LiteRT flatbuffer, for a batch size of one.

    Args:
        model: The model that holds the weights and defines the input shape.
        compute_outputs: Calls `model` on an input tensor, and returns the named outputs.
        input_name: The name of the input in the flatbuffer's signature.

    Returns:
        The contents of a .tflite file.
    """
    with _open_converter(model, compute_outputs, input_name) as converter:
        return converter.convert()


def convert_to_int8(
    model: keras.Model,
    compute_outputs: Endpoint,
    input_name: str,
    calibration_inputs: np.ndarray,
    range_scales: Sequence[float],
) -> list[bytes]:
    """Convert a model as `convert_to_litert` does, with its inner model "network" in int8.

    The other operations stay in float32, because eight bits cannot hold a fourth power or a power
    spectrum. So do the layer "logits" and the softmax, which are small but sensitive to rounding.

    Args:
        model: As for `convert_to_litert`.
        compute_outputs: As for `convert_to_litert`.
        input_name: As for `convert_to_litert`.
        calibration_inputs: Inputs on which the range of each tensor is measured.
        range_scales: Factors for those ranges. Below 1, large values saturate, and small ones get
            a finer resolution.

    Returns:
        The contents of a .tflite file for each of the `range_scales`.
    """
    with _open_converter(model, compute_outputs, input_name) as converter:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: ([row[None]] for row in calibration_inputs)
        # The debugger is TensorFlow's public interface for leaving some operations in float32.
        debugger = tf.lite.experimental.QuantizationDebugger(converter=converter)
        calibrated = debugger.calibrated_model
        names = [tensor.name.decode() for tensor in _parse_model(calibrated).subgraphs[0].tensors]
        debugger.options.denylisted_ops = ["SOFTMAX"]
        debugger.options.denylisted_nodes = [
            name for name in names if "/network" not in name or "/logits/" in name
        ]
        flatbuffers = []
        for scale in range_scales:
            debugger.calibrated_model = _scale_ranges(calibrated, scale)
            flatbuffers.append(debugger.get_nondebug_quantized_model())
        return flatbuffers


def _parse_model(flatbuffer: bytes) -> Any:
    return flatbuffer_utils.convert_bytearray_to_object(flatbuffer)


def _scale_ranges(calibrated_flatbuffer: bytes, scale: float) -> bytes:
    model = _parse_model(calibrated_flatbuffer)
    for tensor in model.subgraphs[0].tensors:
        if (limits := tensor.quantization) and limits.min is not None:
            limits.min, limits.max = scale * limits.min, scale * limits.max
    return bytes(flatbuffer_utils.convert_object_to_bytearray(model))


@contextmanager
def _open_converter(
    model: keras.Model, compute_outputs: Endpoint, input_name: str
) -> Iterator[tf.lite.TFLiteConverter]:
    with (
        tempfile.TemporaryDirectory() as directory,
        backend.filter_native_logs(),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")
        archive = keras.export.ExportArchive()
        archive.track(model)
        input_spec = tf.TensorSpec((1, *model.input_shape[1:]), name=input_name)
        archive.add_endpoint("serving_default", compute_outputs, [input_spec])
        archive.write_out(directory, verbose=False)
        yield tf.lite.TFLiteConverter.from_saved_model(directory)
