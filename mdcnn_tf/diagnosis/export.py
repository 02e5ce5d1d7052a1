"""Exports a .keras model to ONNX, or to a LiteRT file that uses only built-in operators."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from mdcnn_tf.diagnosis import quantization
from mdcnn_tf.diagnosis.keras_model import KerasModel
from mdcnn_tf.diagnosis.lite_model import LiteInterpreter, LiteModel, write_lite_model
from mdcnn_tf.diagnosis.micro import find_unsupported_operators
from mdcnn_tf.diagnosis.saved_model import get_output_names
from mdcnn_tf.errors import InputError
from mdcnn_tf.files import write_atomically
from mdcnn_tf.litert import Endpoint, convert_to_int8, convert_to_litert
from mdcnn_tf.signals.recording import Recording
from mdcnn_tf.training.layer_graph import list_layers

# Faults may be 40 times as strong as a healthy machine's signal, which their full range would
# round to a few levels. So narrower ranges are tried too.
RANGE_SCALES = (1, 0.8, 0.64, 0.5, 0.4)

log = logging.getLogger(__name__)


def export_model(saved_model: KerasModel, output_path: Path) -> None:
    """Convert a model from `train` to another format, in float32.

    Args:
        saved_model: The open .keras file.
        output_path: The .tflite or .onnx file to write.

    Raises:
        InputError: If ONNX is requested without its extra.
    """
    is_onnx = output_path.suffix.lower() == ".onnx"
    if is_onnx and not find_spec("tf2onnx"):
        raise InputError(f'{output_path}: writing ONNX needs an extra: pip install ".[onnx]"')
    endpoint = _create_endpoint(saved_model)
    with write_atomically(output_path) as temporary_path:
        if is_onnx:
            from mdcnn_tf.diagnosis.onnx_file import convert_to_onnx

            temporary_path.write_bytes(convert_to_onnx(endpoint, saved_model.card))
        else:
            flatbuffer = convert_to_litert(saved_model.model, endpoint, "window")
            write_lite_model(temporary_path, flatbuffer, saved_model.card)
            _log_micro_support(flatbuffer)


def export_int8_model(
    saved_model: KerasModel, output_path: Path, recordings: Sequence[Recording], title: str
) -> quantization.QuantizationReport:
    """Write a LiteRT file whose network is quantised to int8, if it is accurate enough.

    Args:
        saved_model: An open .keras file with a classifier.
        output_path: The .tflite file to write.
        recordings: Labelled recordings of every class, for the calibration and the comparison.
        title: A description of the recordings.

    Returns:
        The accuracy before and after quantisation.

    Raises:
        InputError: If the recordings are unsuitable, or quantisation loses too much accuracy.
            Nothing is written then.
    """
    metadata = saved_model.card
    calibration, test = quantization.split_windows(recordings, metadata, title)
    flatbuffer = _quantize_model(saved_model, calibration.samples())
    with write_atomically(output_path) as temporary_path:
        data = f"{metadata.data}, quantised to int8"
        write_lite_model(temporary_path, flatbuffer, replace(metadata, data=data))
        report = quantization.compare_models(
            saved_model, LiteModel(temporary_path), test, len(calibration)
        )
        quantization.check_accuracy_loss(report, output_path)
    _log_micro_support(flatbuffer)
    return report


def _quantize_model(saved_model: KerasModel, windows: np.ndarray) -> bytes:
    """Return the int8 model whose probabilities for the calibration `windows` change least."""
    endpoint = _create_endpoint(saved_model)
    candidates = convert_to_int8(saved_model.model, endpoint, "window", windows, RANGE_SCALES)
    expected = saved_model(windows)[0]

    def compute_error(flatbuffer: bytes) -> float:
        actual = LiteInterpreter(flatbuffer, saved_model.card).run(windows)[0]
        return float(np.abs(actual - expected).mean())

    return min(candidates, key=compute_error)


def _log_micro_support(flatbuffer: bytes) -> None:
    if operators := find_unsupported_operators(flatbuffer):
        log.info(
            "This model runs in LiteRT, but not in TensorFlow Lite Micro, which lacks "
            + ", ".join(operators)
        )


def _create_endpoint(saved_model: KerasModel) -> Endpoint:
    """Return a function from windows to the named outputs, in a form that can be converted."""
    for layer in list_layers(saved_model.model):
        if isinstance(layer, keras.layers.RNN):
            layer.unroll = True  # a loop would need operators that LiteRT does not have

    def compute_outputs(window: tf.Tensor) -> dict[str, tf.Tensor]:
        outputs = saved_model.all_outputs(window, training=False)
        return dict(zip(get_output_names(saved_model.card), outputs, strict=True))

    return compute_outputs
