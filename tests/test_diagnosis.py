import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import soundfile
from ai_edge_litert.interpreter import Interpreter
from support import RATE, create_noise_recording, run_cli, run_python, simulate_vibration

import mdcnn_tf
from mdcnn_tf import InputError, models
from mdcnn_tf.diagnosis.keras_model import add_novelty_layer, save_model
from mdcnn_tf.diagnosis.metadata import FORMAT_VERSION, ModelMetadata, deserialize_metadata
from mdcnn_tf.diagnosis.micro import find_unsupported_operators
from mdcnn_tf.diagnosis.prediction import Diagnosis
from mdcnn_tf.diagnosis.preparation import deduplicate_recordings, validate_recordings
from mdcnn_tf.diagnosis.saved_model import get_output_names
from mdcnn_tf.reporting.diagnosis_text import write_window_table
from mdcnn_tf.signals import screening
from mdcnn_tf.signals.recording import Recording
from mdcnn_tf.training import recipes


def test_training_scores_held_out_recordings_and_saves_plots(trained):
    directory, scores = trained
    assert scores.accuracy > 0.95
    assert scores.meaning.startswith("Whole recordings were held out")
    assert set(scores.per_class) == {"inner", "normal", "outer"}
    assert {path.name for path in directory.glob("*.png")} == {
        "model_confusion.png",
        "model_learning.png",
    }


@pytest.mark.parametrize("suffix", ["keras", "tflite"])
def test_new_recordings_are_diagnosed_at_any_rate_and_gain(trained, suffix):
    model = mdcnn_tf.open_model(trained[0] / f"model.{suffix}")
    for label, rate, gain in [("inner", RATE, 1), ("outer", 48_000, 10), ("normal", RATE, 0.1)]:
        diagnosis = mdcnn_tf.predict(
            model, gain * simulate_vibration(label, 9, rate=rate), rate=rate
        )
        assert (diagnosis.label, diagnosis.familiar, diagnosis.windows) == (label, True, 17)


def test_a_missing_band_is_reported(trained, caplog):
    mdcnn_tf.predict(trained[0] / "model.tflite", simulate_vibration("inner")[::2], rate=6000)
    assert "nothing above 3000 Hz" in caplog.text


def test_invalid_file_does_not_abort_the_batch_and_tensorflow_is_not_imported(trained, tmp_path):
    valid_path = tmp_path / "good.wav"
    short_path = tmp_path / "short.wav"
    soundfile.write(valid_path, simulate_vibration("inner", 9), RATE, "FLOAT")
    soundfile.write(short_path, simulate_vibration("inner", 9)[:500], RATE, "FLOAT")
    outputs = ["--per-window", tmp_path / "windows.csv", "--plot", tmp_path / "timeline.png"]
    command = [
        "predict",
        trained[0] / "model.tflite",
        short_path,
        tmp_path / "absent.wav",
        valid_path,
        "--json",
        *outputs,
    ]
    process = run_python(
        "-X", "importtime", "-c", "from mdcnn_tf.cli import main; main()", *command
    )
    assert process.returncode == 1
    assert [(row["file"], row["label"]) for row in json.loads(process.stdout)] == [
        (str(short_path), None),
        (str(valid_path), "inner"),
    ]
    assert "short.wav: lasts" in process.stderr
    assert "absent.wav: no such file" in process.stderr
    assert "tensorflow" not in process.stderr
    assert len(pd.read_csv(tmp_path / "windows.csv")) == 17
    assert (tmp_path / "timeline.png").stat().st_size > 0


def test_evaluate_scores_new_recordings_and_rejects_training_recordings(trained):
    directory, scores = trained
    test_data = {label: simulate_vibration(label, 9) for label in ("inner", "outer")}
    swapped = {"inner": test_data["outer"], "outer": [test_data["outer"]]}
    assert mdcnn_tf.evaluate(directory / "model.tflite", test_data, rate=RATE).accuracy > 0.95
    assert mdcnn_tf.evaluate(directory / "model.tflite", swapped, rate=RATE).accuracy == 0.5
    training_path = next(
        path for path in (directory / "data/inner").iterdir() if str(path) not in scores.meaning
    )
    for copy in (training_path, 3 * np.load(training_path)[5001:11_001].round(6)):
        with pytest.raises(InputError, match="was trained on this recording"):
            mdcnn_tf.evaluate(directory / "model.tflite", {"inner": copy}, rate=RATE)
    with pytest.raises(InputError, match="labelled 'cage'"):
        mdcnn_tf.evaluate(directory / "model.tflite", {"cage": test_data["inner"]}, rate=RATE)


def make_recording(label, location="outer", seed=0, sample_count=9000):
    return Recording(
        simulate_vibration(location, seed)[:sample_count], RATE, f"{label}{seed}", label
    )


def test_duplicates_are_removed_and_conflicting_labels_rejected():
    first = make_recording("a")
    second = make_recording("b", seed=1)
    assert deduplicate_recordings([first, make_recording("a", sample_count=6000), second]) == [
        first,
        second,
    ]
    with pytest.raises(InputError, match="same signal"):
        deduplicate_recordings([first, make_recording("b")])


def test_idle_recording_is_rejected_unless_its_whole_class_is_idle():
    valid = make_recording("a")
    noise = create_noise_recording(9000, "a", name="loose.wav")
    with pytest.raises(InputError, match=r"loose\.wav: .*hiss"):
        validate_recordings([valid, noise], "data")
    assert validate_recordings([valid, replace(noise, label="off")], "data") == ["off"]


def test_training_screens_each_recording_once(tmp_path):
    data = {label: simulate_vibration(label, seconds=1) for label in ("normal", "inner")}
    data["off"] = create_noise_recording(RATE).signal
    with (
        patch.object(screening, "find_signal_defect", wraps=screening.find_signal_defect) as defect,
        patch.object(screening, "detect_idle_signal", wraps=screening.detect_idle_signal) as idle,
    ):
        mdcnn_tf.train(data, tmp_path / "m.keras", model="tcnn", rate=RATE, window=256, epochs=1)
    assert defect.call_count == idle.call_count == 3
    assert mdcnn_tf.open_model(tmp_path / "m.keras").card.hiss_is_a_class


def test_train_and_evaluate_reject_a_recording_with_dropouts(trained, tmp_path):
    zeros = simulate_vibration("inner", 9) * (np.arange(3 * RATE) < 1440)
    data = {"inner": zeros, "normal": simulate_vibration("normal", 9)}
    with pytest.raises(InputError, match=r"inner\[0\]: .*dropouts: 96%"):
        mdcnn_tf.train(data, tmp_path / "m.keras", rate=RATE)
    with pytest.raises(InputError, match=r"inner\[0\]: .*dropouts: 96%"):
        mdcnn_tf.evaluate(trained[0] / "model.tflite", data, rate=RATE)


def test_requested_model_is_trained_and_checks_the_gain(tmp_path, caplog):
    data = {label: simulate_vibration(label) for label in ("normal", "inner")}
    out = tmp_path / "M.KERAS"
    latin1_path = tmp_path / os.fsdecode(b"caf\xe9.keras")
    with caplog.at_level("INFO", "mdcnn_tf"):
        mdcnn_tf.train(data, out, model="WDCNN", rate=RATE, window=1024, epochs=2)
    assert "training wdcnn on CPU (TensorFlow)" in caplog.text
    assert mdcnn_tf.load_model(out).get_layer("network").get_layer("conv1").kernel_size == (64,)
    save_model(mdcnn_tf.load_model(out), latin1_path)
    model = mdcnn_tf.open_model(latin1_path)
    assert (model.card.model, model.all_outputs.jit_compile) == ("wdcnn", False)
    assert mdcnn_tf.predict(model, simulate_vibration("inner", 9), rate=RATE).label == "inner"
    amplified = mdcnn_tf.predict(model, 1000 * simulate_vibration("inner", 9), rate=RATE)
    assert amplified.label is None
    assert "dB louder" in amplified.reason


def test_user_model_is_trained_only_if_it_is_serializable(tmp_path):
    (tmp_path / "Custom.py").write_text(
        "import keras\n"
        "def tiny(window, classes, first=keras.layers.Identity):\n"
        "    return keras.Sequential([keras.Input((window, 1)), first(),\n"
        "        keras.layers.Conv1D(4, 16, 8), keras.layers.GlobalMaxPooling1D(),\n"
        "        keras.layers.Dense(classes)])\n"
        "def unsafe(window, classes):\n"
        "    return tiny(window, classes, lambda: keras.layers.Lambda(lambda x: x))\n"
    )
    data = {label: simulate_vibration(label) for label in ("normal", "inner")}
    settings = {"out": tmp_path / "m.keras", "rate": RATE, "window": 256, "epochs": 1}
    with pytest.raises(InputError, match="no Lambda"):
        mdcnn_tf.train(data, model=f"{tmp_path}/Custom.py:unsafe", **settings)
    mdcnn_tf.train(data, model=f"{tmp_path}/Custom.py:tiny", **settings)
    (tmp_path / "Custom.py").unlink()
    assert mdcnn_tf.open_model(tmp_path / "m.keras").card.model == "tiny"


def test_an_estimator_is_rejected_before_the_data_are_read(tmp_path):
    with pytest.raises(InputError, match="svm: is a scikit-learn estimator"):
        mdcnn_tf.train(tmp_path / "absent", tmp_path / "m.keras", model="svm")


@pytest.mark.filterwarnings("error:Glyph")
def test_classes_that_differ_only_in_level_get_a_hint(tmp_path, monkeypatch):
    monkeypatch.setattr(recipes, "ROBUST", replace(recipes.ROBUST, steps=20))
    data = {
        "soft": simulate_vibration("outer", 1),
        "響亮\U00010348": 4 * simulate_vibration("outer", 2),
    }
    scores = mdcnn_tf.train(data, tmp_path / "m.keras", rate=RATE, window=512, epochs=1)
    assert "differ in loudness by 12 dB" in scores.meaning


def test_adapting_changes_only_the_statistics_and_needs_a_mixture_of_classes(
    trained, tmp_path, monkeypatch
):
    monkeypatch.setattr("mdcnn_tf.diagnosis.adaptation.WINDOW_COUNT", 384)
    source = trained[0] / "model.keras"
    out = tmp_path / "new.keras"
    for label in ("normal", "inner", "outer"):
        np.save(tmp_path / f"{label}.npy", simulate_vibration(label, 20))
    with pytest.raises(SystemExit, match="only 1 of the model's 3 classes"):
        run_cli("adapt", source, tmp_path / "normal.npy", "--rate", RATE, "--out", out)
    run_cli("adapt", source, *tmp_path.glob("*.npy"), "--rate", RATE, "--out", out)
    old, new = (mdcnn_tf.load_model(path).weights for path in (source, out))
    changed = {a.name for a, b in zip(old, new, strict=True) if not np.array_equal(a, b)}
    assert changed == {"moving_mean", "moving_variance"}
    adapted = mdcnn_tf.open_model(out)
    assert mdcnn_tf.predict(adapted, simulate_vibration("outer", 21), rate=RATE).label == "outer"
    with pytest.raises(InputError, match="was trained on this recording"):
        mdcnn_tf.evaluate(adapted, {"inner": tmp_path / "inner.npy"}, rate=RATE)


def test_an_existing_model_is_not_overwritten(trained):
    directory = trained[0]
    before = (directory / "model.keras").read_bytes()
    with pytest.raises(SystemExit, match=r"model\.keras: already exists"):
        run_cli("train", directory / "data", "--rate", RATE, "--out", directory / "model.keras")
    assert (directory / "model.keras").read_bytes() == before


@pytest.mark.parametrize("suffix", ["keras", "tflite"])
@pytest.mark.parametrize("corruption", ["truncated", "flipped", "empty"])
def test_corrupt_model_error_names_the_file(trained, tmp_path, suffix, corruption):
    contents = bytearray((trained[0] / f"model.{suffix}").read_bytes())
    middle = len(contents) // 2
    contents[middle] ^= 0xFF
    path = tmp_path / f"broken.{suffix}"
    path.write_bytes(
        {"truncated": contents[:middle], "flipped": contents, "empty": b""}[corruption]
    )
    with pytest.raises(InputError, match=rf"broken\.{suffix}: damaged"):
        mdcnn_tf.open_model(path)


def test_newer_format_is_rejected(tmp_path):
    with pytest.raises(InputError, match="newer mdcnn-tf"):
        deserialize_metadata({"format": FORMAT_VERSION + 1}, tmp_path)


def test_plain_keras_opens_the_file_in_safe_mode(trained, tmp_path):
    shutil.copy(trained[0] / "model.keras", tmp_path)
    program = "import keras, mdcnn_tf.models; m = keras.saving.load_model('model.keras'); "
    program += "print(m.input_shape, m.output_shape, m.get_layer('familiarity').card['rate'])"
    assert run_python("-c", program, cwd=tmp_path).stdout == "(None, 2048) (None, 3) 12000.0\n"


# The omitted ablations only remove layers that these have.
ARCHITECTURES = ["mdcnn", "wdcnn", "mscnn", "msffcnn", "robust", "mlkdce-pbilstm", "mldce-m1"]
ARCHITECTURES += ["dcae", "bilstm", "cnn-lstm", "mscnn-2d", "lenet5"]
ONNX_ARCHITECTURES = ["mdcnn", "wdcnn", "robust", "mlkdce-pbilstm", "lenet5"]
TWO_CHANNEL_ARCHITECTURES = ["mdcnn", "robust", "lenet5"]


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_exports_agree_with_keras(name, tmp_path):
    window = 200 if name == "dcae" else models.MODELS[name].window_for(RATE)
    channels = ["x", "y"] if name in TWO_CHANNEL_ARCHITECTURES else []
    metadata = ModelMetadata(name, list("abc"), RATE, window, "simulated", [], channels=channels)
    model = models.build(name, window, 3, channels=metadata.channel_count)
    saved = add_novelty_layer(model, metadata, [np.eye(2, 32), np.array([5, 6])])
    saved.save(tmp_path / "m.keras")
    mdcnn_tf.export(tmp_path / "m.keras", tmp_path / "m.tflite")
    windows = np.resize(simulate_vibration("inner"), (4, *metadata.window_shape))
    windows[0] = 0.25
    keras_outputs, lite_outputs = (
        mdcnn_tf.open_model(tmp_path / f"m.{suffix}")(windows) for suffix in ("keras", "tflite")
    )
    for actual, expected in zip(lite_outputs, keras_outputs, strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-4)
    operators = Interpreter(str(tmp_path / "m.tflite"))._get_ops_details()
    assert not [operator for operator in operators if operator["op_name"].startswith("Flex")]
    unsupported = find_unsupported_operators((tmp_path / "m.tflite").read_bytes())
    assert "RFFT2D" in unsupported if name == "robust" else not unsupported
    if name == "robust":
        assert (tmp_path / "m.tflite").stat().st_size < 1.5 * 4 * saved.count_params()
    if name in ONNX_ARCHITECTURES:
        run_cli("export", tmp_path / "m.keras", "--out", tmp_path / "m.onnx")
        session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
        onnx_outputs = session.run(get_output_names(metadata), {"window": windows})
        for actual, expected in zip(onnx_outputs, keras_outputs, strict=True):
            np.testing.assert_allclose(actual, expected, atol=1e-4)
        assert json.loads(session.get_modelmeta().custom_metadata_map["card"])["rate"] == RATE


def test_threaded_inference_preserves_window_order(trained):
    model = mdcnn_tf.open_model(trained[0] / "model.tflite")
    windows = simulate_vibration("inner", seconds=100)[: 580 * 2048].reshape(580, -1)
    np.testing.assert_array_equal(model(windows)[1][-50:], model(windows[-50:])[1])


def test_lite_model_is_thread_safe(trained):
    model = mdcnn_tf.open_model(trained[0] / "model.tflite")
    batches = [
        simulate_vibration(label)[: 16 * 2048].reshape(16, -1) for label in ("inner", "outer")
    ] * 20
    with ThreadPoolExecutor(4) as executor:
        results = list(executor.map(model, batches))
    for windows, (probabilities, _) in zip(batches, results, strict=True):
        np.testing.assert_array_equal(probabilities, model(windows)[0])


def test_window_table_escapes_formulas(tmp_path):
    metadata = ModelMetadata("robust", ["=1+1", "内圈"], RATE, 2048, "", [])
    diagnosis = Diagnosis(
        "@x", metadata, "=1+1", None, [], np.array([[0.9, 0.1]] * 2), np.array([1, 2])
    )
    write_window_table([diagnosis], tmp_path / "w.csv")
    header, familiar, unfamiliar = (tmp_path / "w.csv").read_text("utf-8").splitlines()
    assert header.startswith("\ufefffile,") and header.endswith("p_内圈")
    assert familiar.startswith("'@x,0.0000,'=1+1,")
    assert unfamiliar.startswith("'@x,0.1707,,")
