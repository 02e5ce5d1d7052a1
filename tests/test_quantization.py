"""`mdcnn export --int8`, and the operators of TensorFlow Lite Micro."""

import json

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from support import RATE, ROOT, run_cli, simulate_vibration

import mdcnn_tf
from mdcnn_tf import InputError
from mdcnn_tf.diagnosis import quantization
from mdcnn_tf.diagnosis.metadata import ModelMetadata
from mdcnn_tf.diagnosis.micro import find_unsupported_operators
from mdcnn_tf.signals.recording import Recording
from mdcnn_tf.signals.windows import overlap_share

CLASSES = ["inner", "normal", "outer"]


def test_int8_mdcnn_is_measured_and_diagnoses_recordings(tmp_path, capsys):
    for label in CLASSES:
        (tmp_path / label).mkdir()
        np.save(tmp_path / label / "a.npy", simulate_vibration(label, 40))
    path = tmp_path / "m.tflite"
    model_path = ROOT / "tests/format1/mdcnn.keras"
    run_cli("export", model_path, "--int8", tmp_path, "--rate", RATE, "--out", path, "--json")
    report = json.loads(capsys.readouterr().out)
    assert report["accuracy_after"] >= report["accuracy_before"] - 0.01 > 0.9
    assert mdcnn_tf.predict(path, simulate_vibration("outer", 41), rate=RATE).label == "outer"
    assert find_unsupported_operators(path.read_bytes()) == []
    largest_tensor = max(
        Interpreter(str(path)).get_tensor_details(), key=lambda t: t["shape"].prod()
    )
    assert largest_tensor["dtype"] == np.int8


def test_nothing_is_written_if_quantization_loses_accuracy(tmp_path, monkeypatch):
    monkeypatch.setattr("mdcnn_tf.diagnosis.export.RANGE_SCALES", (1e-4,))
    locations = {"normal": ("normal", "normal"), "x": ("inner", "normal"), "y": ("normal", "outer")}
    data = {
        label: np.column_stack([simulate_vibration(x, 1, 1), 100 * simulate_vibration(y, 2, 1)])
        for label, (x, y) in locations.items()
    }
    with pytest.raises(InputError, match=r"m\.tflite: not written.* falls from"):
        mdcnn_tf.export(
            ROOT / "tests/format4/two_channels.keras", tmp_path / "m.tflite", int8=data, rate=RATE
        )
    assert not list(tmp_path.iterdir())


def test_a_loss_of_exactly_one_point_is_accepted(tmp_path):
    quantization.check_accuracy_loss(quantization.QuantizationReport(1, 0.99, 1, 100, 9), tmp_path)
    with pytest.raises(InputError, match=r"from 100\.00% to 98\.90%"):
        report = quantization.QuantizationReport(1, 0.989, 1, 1000, 9)
        quantization.check_accuracy_loss(report, tmp_path)


def test_calibration_covers_every_class_and_shares_no_sample_with_the_test():
    metadata = ModelMetadata("", CLASSES, RATE, 1024, "", [])
    recordings = [Recording(simulate_vibration(label, 0, 1), RATE, "", label) for label in CLASSES]
    calibration, test = quantization.split_windows(recordings, metadata, "data")
    assert set(calibration.labels) == set(test.labels) == {0, 1, 2}
    assert overlap_share(test, calibration) == 0
    with pytest.raises(InputError, match="class 'outer' has 0"):
        quantization.split_windows(recordings[:2], metadata, "data")


@pytest.mark.parametrize(
    ("model", "out", "message"),
    [
        ("format2/healthy", "m.tflite", "no network"),
        ("format1/mdcnn", "m.onnx", r"end in \.tflite"),
    ],
)
def test_int8_needs_a_classifier_and_litert(model, out, message, tmp_path):
    with pytest.raises(InputError, match=message):
        mdcnn_tf.export(ROOT / f"tests/{model}.keras", tmp_path / out, int8="simulated")


def test_an_unsupported_data_type_is_found():
    flatbuffer = (ROOT / "tests/format1/mdcnn.tflite").read_bytes()
    assert "GATHER on INT64" in find_unsupported_operators(flatbuffer)
