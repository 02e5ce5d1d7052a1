"""Recordings of a few hundred samples, as microcontroller loggers write them."""

from unittest.mock import Mock

import numpy as np
import pytest
from support import ROOT, create_noise_recording

import mdcnn_tf
from mdcnn_tf import InputError
from mdcnn_tf.diagnosis.preparation import choose_window_length

RATE = 200


def make_bursts(label, sample_count, burst_count, seed):
    rng = np.random.default_rng([seed, label == "healthy"])
    phases = 2 * np.pi * (24.3 * np.arange(sample_count) / RATE + rng.random((burst_count, 1)))
    second_harmonic = 0 if label == "healthy" else np.sin(2 * phases)
    return list(np.sin(phases) + second_harmonic + rng.normal(0, 0.1, phases.shape))


def make_recordings(*lengths):
    return [create_noise_recording(length, seed=seed) for seed, length in enumerate(lengths)]


@pytest.mark.parametrize(
    ("lengths", "expected"),
    [
        ([200] * 3, 128),
        ([196, 200, 204], 128),
        ([64] * 3, 64),
        ([600] * 3, 512),
        ([256], 64),
        ([1000, 1000], 128),
    ],
)
def test_the_window_is_the_longest_that_the_split_can_hold(lengths, expected):
    assert choose_window_length(make_recordings(*lengths), None, 512, seed=0) == expected


@pytest.mark.parametrize(
    ("lengths", "requested", "message"),
    [
        ([63] * 3, None, r"a\d: too short, with 63 samples.* shortest window is 64 samples"),
        ([200], None, "three recordings of 64 samples, or one of 256"),
        ([9000] * 3, 32, "--window 32: the shortest window is 64 samples"),
        ([9000, 9000, 9000, 100], None, "a3: too short.* median of its class is 9000"),
    ],
)
def test_recordings_that_no_window_fits_are_rejected(lengths, requested, message):
    with pytest.raises(InputError, match=message):
        choose_window_length(make_recordings(*lengths), requested, 512, seed=0)


@pytest.mark.parametrize(
    ("sample_count", "labels", "options"),
    [(200, ["healthy"], {}), (64, ["healthy"], {}), (64, ["healthy", "bent"], {"epochs": 1})],
)
def test_bursts_are_trained_on_evaluated_and_diagnosed(sample_count, labels, options, tmp_path):
    training_data = {label: make_bursts(label, sample_count, 30, seed=0) for label in labels}
    mdcnn_tf.train(training_data, tmp_path / "model.keras", rate=RATE, **options)
    model = mdcnn_tf.open_model(tmp_path / "model.keras")
    test_data = {label: make_bursts(label, sample_count, 10, 1) for label in ("healthy", "bent")}
    assert mdcnn_tf.evaluate(model, test_data, rate=RATE).accuracy == 1
    for label, bursts in test_data.items():
        expected = label if label in labels else None
        assert {mdcnn_tf.predict(model, burst, rate=RATE).label for burst in bursts} == {expected}


def test_a_single_window_is_padded_for_keras_and_its_outputs_are_unchanged(monkeypatch):
    model = mdcnn_tf.open_model(ROOT / "tests/format2/wdcnn.keras")
    windows = np.random.default_rng(0).standard_normal((3, *model.model.input_shape[1:]), "f4")
    expected_outputs = [output[:1] for output in model(windows)]
    predict_on_batch = Mock(wraps=model.all_outputs.predict_on_batch)
    monkeypatch.setattr(model.all_outputs, "predict_on_batch", predict_on_batch)
    for actual, expected in zip(model(windows[:1]), expected_outputs, strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-5, strict=True)
    assert len(predict_on_batch.call_args.args[0]) == 2
