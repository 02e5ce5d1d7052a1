"""Saved models that take several channels."""

import json

import numpy as np
import pandas as pd
import pytest
from support import RATE, ROOT, run_cli, simulate_vibration

import mdcnn_tf
from mdcnn_tf import InputError
from mdcnn_tf.diagnosis.preparation import deduplicate_recordings, validate_recordings
from mdcnn_tf.signals.recording import Recording

FORMAT_4 = ROOT / "tests/format4"
# Each class has its fault in another channel, and the channels have different units.
LOCATIONS = {"normal": ("normal", "normal"), "x": ("inner", "normal"), "y": ("normal", "outer")}

USER_MODEL = """
import keras
from keras import layers
from mdcnn_tf.models import Architecture

def build_network(window, classes, channels):
    return keras.Sequential([
        keras.Input((window, channels)), layers.Conv1D(8, 16, 8, activation="relu"),
        layers.GlobalMaxPooling1D(), layers.BatchNormalization(momentum=0.5), layers.Dense(classes),
    ])

def tiny(window, classes, channels=1):
    return Architecture("tiny", build_network, window=512)
"""


def simulate_channels(label, seed=9, seconds=1):
    signals = [
        simulate_vibration(location, 2 * seed + index, seconds)
        for index, location in enumerate(LOCATIONS[label])
    ]
    return np.column_stack(signals) * np.float32([1, 100])


def write_table(path, signal, names=("x", "y")):
    columns = {"time": np.arange(len(signal)) / RATE} | dict(zip(names, signal.T, strict=True))
    pd.DataFrame(columns).to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def classifier():
    return mdcnn_tf.open_model(FORMAT_4 / "two_channels.keras")


def test_channels_are_found_by_name_in_any_order(classifier, tmp_path):
    signal = simulate_channels("y")
    expected = mdcnn_tf.predict(classifier, signal, rate=RATE)
    assert expected.label == "y"
    path = write_table(tmp_path / "a.csv", signal[:, [1, 0, 0]] * [1, -1, 1], ("y", "z", "x"))
    for channel in (None, "y,x"):
        actual = mdcnn_tf.predict(classifier, path, channel=channel)
        np.testing.assert_allclose(actual.probabilities, expected.probabilities, atol=1e-5)
    with pytest.raises(InputError, match=r"b\.csv: .*'y'"):
        mdcnn_tf.predict(classifier, write_table(tmp_path / "b.csv", signal, ("x", "z")))
    with pytest.raises(InputError):
        mdcnn_tf.predict(classifier, signal[:, 0], rate=RATE)


def test_a_one_channel_model_rejects_several():
    with pytest.raises(InputError, match="takes 1 channel, but received 2"):
        mdcnn_tf.predict(ROOT / "tests/format1/mdcnn.tflite", simulate_channels("x"), rate=RATE)


@pytest.mark.parametrize("index", [0, 1])
@pytest.mark.parametrize(
    ("transform", "message"),
    [
        (lambda signal: 0 * signal, "constant"),
        (lambda signal: signal.clip(-signal.std() / 3, signal.std() / 3), "clipped"),
        (lambda signal: np.random.default_rng(0).normal(size=len(signal)), "hiss"),
        (lambda signal: 30 * signal, "dB louder"),
        (lambda signal: signal * (-1) ** np.arange(len(signal)), "does not match"),
        (
            lambda signal: np.sin(2.5 * np.arange(len(signal))) + signal / signal.std() / 9,
            "unlike all",
        ),
    ],
)
def test_the_reason_names_the_channel(classifier, index, transform, message):
    signal = simulate_channels("normal")
    signal[:, index] = transform(signal[:, index])
    diagnosis = mdcnn_tf.predict(classifier, signal, rate=RATE)
    assert diagnosis.label is None
    assert diagnosis.reason.startswith(f"channel {'xy'[index]}: ")
    assert message in diagnosis.reason


def test_a_change_in_the_second_channel_is_segmented(classifier):
    signal = np.vstack([simulate_channels(label, seconds=2) for label in ("normal", "y")])
    segments = mdcnn_tf.predict(classifier, signal, rate=RATE).segments
    assert [interval["label"] for interval in segments] == ["normal", "y"]


def test_one_copied_channel_makes_a_duplicate():
    first, second, third = (
        Recording(simulate_channels("x", seed), RATE, str(seed), "x") for seed in range(3)
    )
    third.signal[:, 0] = first.signal[:, 1] / 7
    assert deduplicate_recordings([first, second, third]) == [first, second]


def test_training_names_a_channel_that_is_idle_in_every_class():
    recordings = [Recording(simulate_channels(label), RATE, "a", label) for label in "xy"]
    for seed, recording in enumerate(recordings):
        recording.signal[:, 1] = np.random.default_rng(seed).normal(size=RATE)
    with pytest.raises(InputError, match=r"a, channel col2: .*hiss"):
        validate_recordings(recordings, "data")


def test_train_evaluate_adapt_and_explain(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("mdcnn_tf.diagnosis.adaptation.WINDOW_COUNT", 384)
    monkeypatch.setattr("mdcnn_tf.reporting.diagnosis_plots.save_training_plots", lambda *_: None)
    for label in LOCATIONS:
        (tmp_path / "data" / label).mkdir(parents=True)
        order = [1, 0] if label == "x" else [0, 1]
        signal = simulate_channels(label, seed=list(LOCATIONS).index(label))
        write_table(
            tmp_path / "data" / label / "a.csv", signal[:, order], np.take(["x", "y"], order)
        )
    (tmp_path / "tiny.py").write_text(USER_MODEL)
    path = tmp_path / "m.keras"
    options = ["--model", f"{tmp_path}/tiny.py:tiny", "--epochs", 5, "--channel", "all"]
    run_cli("train", tmp_path / "data", "--out", path, "--json", *options)
    assert json.loads(capsys.readouterr().out)["accuracy"] > 0.95
    model = mdcnn_tf.open_model(path)
    order = ["xy".index(name) for name in model.card.channels]
    signals = {label: simulate_channels(label)[:, order] for label in LOCATIONS}
    assert mdcnn_tf.evaluate(model, signals, rate=RATE).accuracy > 0.95
    mixed = np.column_stack([simulate_channels("x")[:, 0], simulate_channels("y", 2)[:, 1]])
    with pytest.raises(InputError, match="was trained on this recording"):
        mdcnn_tf.evaluate(model, {"y": mixed[:, order]}, rate=RATE)

    mdcnn_tf.adapt(path, list(signals.values()), tmp_path / "adapted.keras", rate=RATE)
    signal = simulate_channels("y", 10)[:, order]
    assert mdcnn_tf.predict(tmp_path / "adapted.keras", signal, rate=RATE).label == "y"

    explanation = mdcnn_tf.explain(path, signal, rate=RATE, plot=tmp_path / "e.png")
    assert (explanation.label, explanation.image) == ("y", None)
    assert explanation.saliency.shape == explanation.window.shape == (512, 2)
    assert explanation.filters.shape == (8 * 2, 16)


def test_a_healthy_only_model_names_the_channel_that_changed(tmp_path):
    healthy = [simulate_channels("normal", seed) for seed in range(3)]
    mdcnn_tf.train({"normal": healthy}, tmp_path / "m.keras", rate=RATE, window=1024)
    model = mdcnn_tf.open_model(tmp_path / "m.keras")
    assert mdcnn_tf.predict(model, simulate_channels("normal"), rate=RATE).label == "normal"
    clipped = simulate_channels("normal")
    limit = 10 * clipped[:, 1].std()
    clipped[:, 1] = (30 * clipped[:, 1]).clip(-limit, limit)
    for signal, changed, unchanged in [
        (simulate_channels("x"), "col1", "col2"),
        (simulate_channels("y"), "col2", "col1"),
        (clipped, "col2", "col1"),
    ]:
        diagnosis = mdcnn_tf.predict(model, signal, rate=RATE)
        assert diagnosis.verdict == "changed"
        assert f"channel {changed}: " in diagnosis.reason and unchanged not in diagnosis.reason
    healthy[1] = simulate_channels("y", 1)
    with pytest.raises(InputError, match=r"normal\[1\], channel col2: looks faulty"):
        mdcnn_tf.train({"normal": healthy}, tmp_path / "other.keras", rate=RATE, window=1024)
