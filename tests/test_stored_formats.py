"""Model files of released versions, trained on simulated signals. Never regenerate them.

`outputs.npz` holds a signal, and each model's outputs for it in the released code.
"""

import keras
import numpy as np
import pytest
from packaging.version import Version
from scipy.signal import resample_poly
from support import RATE, ROOT, run_python, simulate_vibration

import mdcnn_tf

FORMAT_1 = ROOT / "tests/format1"
FORMAT_2 = ROOT / "tests/format2"
FORMAT_3 = ROOT / "tests/format3"
FORMAT_4 = ROOT / "tests/format4"
STORED = np.load(FORMAT_1 / "outputs.npz")
MODELS = ["mdcnn.keras", "mdcnn.tflite", "wdcnn.keras", "robust.keras", "mlkdce-pbilstm.keras"]


@pytest.mark.parametrize("file", MODELS)
def test_format_1_outputs_are_unchanged(file):
    diagnosis = mdcnn_tf.predict(FORMAT_1 / file, STORED["signal"], rate=RATE)
    np.testing.assert_allclose(diagnosis.probabilities, STORED[f"{file} probabilities"], atol=1e-4)
    np.testing.assert_allclose(diagnosis.distances, STORED[f"{file} distances"], atol=1e-4)
    assert diagnosis.label == "inner"
    assert diagnosis.card.classes == ["inner", "normal", "outer"]
    assert len(diagnosis.card.trained_on) == 6


def test_format_1_model_supports_screening_segmentation_and_leak_detection():
    model = mdcnn_tf.open_model(FORMAT_1 / "robust.keras")
    noise = np.random.default_rng(0).standard_normal(RATE)
    assert "hiss" in mdcnn_tf.predict(model, noise, rate=RATE).reason
    assert mdcnn_tf.predict(model, 1e-12 * STORED["signal"], rate=RATE).label == "inner"
    changing = np.r_[simulate_vibration("normal", 9), STORED["signal"]]
    segments = mdcnn_tf.predict(model, changing, rate=RATE).segments
    assert [interval["label"] for interval in segments] == ["normal", "inner"]
    with pytest.raises(mdcnn_tf.InputError, match="was trained on this recording"):
        mdcnn_tf.evaluate(model, {"inner": STORED["trained_on"][999:7000]}, rate=RATE)


@pytest.mark.parametrize(
    ("file", "label"), [("wdcnn.keras", "inner"), ("healthy.keras", None), ("healthy.tflite", None)]
)
def test_format_2_outputs_are_unchanged(file, label):
    stored = np.load(FORMAT_2 / "outputs.npz")  # for format 1's signal
    diagnosis = mdcnn_tf.predict(FORMAT_2 / file, STORED["signal"], rate=RATE)
    np.testing.assert_allclose(diagnosis.probabilities, stored[f"{file} probabilities"], atol=1e-4)
    np.testing.assert_allclose(diagnosis.distances, stored[f"{file} distances"], atol=1e-3)
    assert (diagnosis.label, diagnosis.card.format) == (label, 2)
    assert len(diagnosis.card.signatures) == (3 if label else 0)


@pytest.mark.parametrize(("file", "label"), [("bursts.keras", "inner"), ("healthy.tflite", None)])
def test_format_3_outputs_are_unchanged_and_resampled_copies_match(file, label):
    stored = np.load(FORMAT_3 / "outputs.npz")
    model = mdcnn_tf.open_model(FORMAT_3 / file)
    diagnosis = mdcnn_tf.predict(model, STORED["signal"][:4096], rate=RATE)
    np.testing.assert_allclose(diagnosis.probabilities, stored[f"{file} probabilities"], atol=1e-4)
    np.testing.assert_allclose(diagnosis.distances, stored[f"{file} distances"], atol=1e-3)
    assert (diagnosis.label, model.card.format) == (label, 3)
    copy = resample_poly(stored[f"{file} trained_on"], 3, 2)
    with pytest.raises(mdcnn_tf.InputError, match="was trained on this recording"):
        mdcnn_tf.evaluate(model, {"normal": copy}, rate=1.5 * RATE)


@pytest.mark.parametrize(("file", "label"), [("two_channels.keras", "y"), ("healthy.tflite", None)])
def test_format_4_outputs_are_unchanged(file, label):
    stored = np.load(FORMAT_4 / "outputs.npz")
    diagnosis = mdcnn_tf.predict(FORMAT_4 / file, stored["signal"], rate=RATE)
    np.testing.assert_allclose(diagnosis.probabilities, stored[f"{file} probabilities"], atol=1e-4)
    np.testing.assert_allclose(diagnosis.distances, stored[f"{file} distances"], atol=1e-3)
    assert (diagnosis.label, diagnosis.card.format) == (label, 4)
    assert diagnosis.card.channels == ["x", "y"]


def test_legacy_fingerprints_survive_adaptation_and_export(tmp_path, monkeypatch):
    monkeypatch.setattr("mdcnn_tf.diagnosis.adaptation.WINDOW_COUNT", 384)
    unlabeled = [simulate_vibration(label, 30) for label in ("inner", "normal", "outer")]
    mdcnn_tf.adapt(FORMAT_2 / "wdcnn.keras", unlabeled, tmp_path / "new.keras", rate=RATE)
    mdcnn_tf.export(tmp_path / "new.keras", tmp_path / "new.tflite")
    model = mdcnn_tf.open_model(tmp_path / "new.tflite")
    assert model.card.format == 4
    for signal in (
        simulate_vibration("inner", seconds=1),
        unlabeled[0],
    ):  # from training and adapting
        with pytest.raises(mdcnn_tf.InputError, match="was trained on this recording"):
            mdcnn_tf.evaluate(model, {"inner": 3 * signal[999:7000]}, rate=RATE)
    assert (
        mdcnn_tf.evaluate(model, {"inner": simulate_vibration("inner", 31)}, rate=RATE).accuracy
        > 0.9
    )


def test_plain_keras_loads_every_stored_model():
    program = "import sys, keras, mdcnn_tf.models; "
    program += "print(len([keras.saving.load_model(path) for path in sys.argv[1:]]))"
    paths = list(ROOT.glob("tests/format*/*.keras"))
    if Version(keras.__version__) < Version("3.16"):  # which wrote them
        paths = [FORMAT_2 / "healthy.keras"]
    assert run_python("-c", program, *paths).stdout == f"{len(paths)}\n"
