"""The trained weights that are packaged with the papers' models."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from support import needs_recordings

from mdcnn_tf import InputError, backend, models
from mdcnn_tf.architectures import get_weights_path
from mdcnn_tf.experiments import data, mdcnn_paper, planning, store
from mdcnn_tf.experiments.options import Options
from mdcnn_tf.models.mdcnn import mdcnn

NAMES = ["mdcnn", "mlkdce-pbilstm"]
NARROW_MDCNN = replace(models.MODELS["mdcnn"], network=partial(mdcnn, hidden_units=8))


def load_run(name):
    return store._parse_settings(models.get_weights_info(name).settings)


@needs_recordings
@pytest.mark.parametrize("name", NAMES)
def test_weights_reproduce_their_stored_accuracy(name):
    run = load_run(name)
    recordings = data.load_run_recordings(run)
    split = run.split_recordings(recordings)
    windows = run.get_test_windows(recordings, split, run.trials[0])
    model = models.build(name, weights="cwru")
    assert model.class_names == split.classes
    predictions = model.predict(windows.samples(), 128, verbose=0).argmax(axis=1)
    expected = models.get_weights_info(name).test_accuracy
    # Another processor's rounding may change the class of a few borderline windows.
    assert np.sum(predictions == windows.labels) == pytest.approx(expected * len(windows), abs=3)


def test_weights_take_under_2_mb_together():
    assert sum(get_weights_path(name, "cwru").stat().st_size for name in NAMES) < 2e6


@pytest.mark.parametrize("name", NAMES)
def test_another_class_count_replaces_only_the_output_layer(name):
    trained = models.build(name, weights="cwru")
    assert (len(trained.class_names), trained.sample_rate) == (trained.output_shape[1], 12_000)
    model = models.build(name, classes=4, weights="cwru")
    assert model.output_shape == (None, 4)
    assert not hasattr(model, "class_names")
    for actual, expected in zip(model.get_weights()[:-2], trained.get_weights()[:-2], strict=True):
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("wdcnn", {}, "Only mdcnn and mlkdce-pbilstm have them"),
        ("mdcnn", {"weights": "imagenet"}, 'expected weights="cwru"'),
        ("mdcnn", {"wavelet": "sym2"}, "need wavelet='db2', but got 'sym2'"),
        ("mdcnn", {"window": 2050}, "need window=2048"),
        ("mdcnn", {"channels": 2}, "need channels=1"),
        ("narrow", {"architecture": NARROW_MDCNN}, "no weights that fit its layer hidden"),
    ],
)
def test_settings_that_the_weights_were_not_trained_with_are_refused(name, arguments, message):
    with pytest.raises(InputError, match=message):
        models.build(name, **{"weights": "cwru"} | arguments)


def test_a_run_cannot_test_the_weights_on_their_training_recordings(monkeypatch):
    (run,) = mdcnn_paper.runs(Options(data="simulated", runs=1), ("mdcnn",), ("0",))
    run = replace(run, network_options={"weights": "cwru"})
    assert planning.create_jobs([run], backend.get_platform())
    recordings = data.load_run_recordings(run)
    monkeypatch.setattr(data, "load_run_recordings", lambda _: recordings)
    with pytest.raises(InputError, match="would leak"):
        planning.create_jobs([replace(run, source="official")], backend.get_platform())
