from dataclasses import replace

import keras
import numpy as np
import pytest
import tensorflow as tf
from support import RATE, simulate_vibration

from mdcnn_tf import InputError, models
from mdcnn_tf.experiments import data, execute, overrides, robustness
from mdcnn_tf.experiments.options import Options
from mdcnn_tf.protocols import Sampling
from mdcnn_tf.signals.recording import Recording
from mdcnn_tf.signals.windows import cut, overlap_share, whole
from mdcnn_tf.training.adabn import apply_adabn
from mdcnn_tf.training.domain_adaptation import DANN, Alignment
from mdcnn_tf.training.fit import accuracy, fit
from mdcnn_tf.training.recipes import Recipe


def create_windows(gain=1.0, window_count=600):
    recordings = [
        Recording(gain * simulate_vibration(name), RATE, name) for name in ("normal", "outer")
    ]
    return cut(whole(recordings), 2048, window_count, [""])


def test_adabn_sets_each_layer_to_the_statistics_of_its_adapted_input():
    model = models.build("wdcnn", 2048, 2)
    target = create_windows(gain=7)
    original_weights = [weight.numpy() for weight in model.trainable_weights]
    apply_adabn(model, target)
    network = model.get_layer("network")
    for name in ("norm1", "norm4"):
        layer = network.get_layer(name)
        layer_inputs = keras.Model(network.input, layer.input)(target.samples()[..., None]).numpy()
        np.testing.assert_allclose(layer.moving_mean, layer_inputs.mean(axis=(0, 1)), atol=0.02)
        np.testing.assert_allclose(layer.moving_variance, layer_inputs.var(axis=(0, 1)), rtol=0.03)
    for original, weight in zip(original_weights, model.trainable_weights, strict=True):
        np.testing.assert_array_equal(original, weight)
    adapted = layer.moving_mean.numpy()
    model(create_windows(window_count=4).samples())
    np.testing.assert_array_equal(layer.moving_mean, adapted)


def test_adabn_updates_nested_layers_with_dropout_disabled():
    normalization = keras.layers.BatchNormalization(trainable=False)

    class Backbone(keras.Model):
        def __init__(self):
            super().__init__()
            self.body = keras.Sequential([keras.layers.Dropout(0.8), normalization])

        def call(self, signal, training=False):
            return self.body(signal, training=training)

    layers = [Backbone(), keras.layers.Flatten(), keras.layers.Dense(2)]
    model = models.build(
        "nested", 2048, 2, architecture=models.Architecture("", lambda *_: keras.Sequential(layers))
    )
    target = create_windows(gain=7, window_count=50)
    apply_adabn(model, target)
    np.testing.assert_allclose(normalization.moving_variance, target.samples().var(), rtol=1e-3)
    assert (normalization.momentum, normalization.trainable) == (0.99, False)


def test_adabn_rejects_a_model_without_batch_normalization():
    with pytest.raises(InputError, match="mdcnn has no batch normalisation"):
        apply_adabn(models.build("mdcnn", 2048, 2), create_windows())


def create_transfer_run(method, protocol="strict", model="mdcnn", **changes):
    """Return a run that adapts from the simulator's lowest speed to its highest."""
    options = Options("simulated", runs=1, models=[model], protocol=protocol, window=1024)
    run = robustness.create_transfer_runs(options, "uestc")[0]
    (adapted,) = overrides.create_adapted_runs(
        replace(run, trials=run.trials[-1:]), method, quick=False
    )
    return replace(adapted, **changes)


def test_strict_protocol_separates_unlabeled_windows_from_test_windows():
    overlaps = {}
    for protocol in ("strict", "published"):
        run = create_transfer_run("mmd", protocol)
        recordings = data.load_run_recordings(run)
        split = run.split_recordings(recordings)
        test_windows = run.get_test_windows(recordings, split, *run.trials)
        unlabeled_windows = run.get_unlabeled_windows(recordings, split, *run.trials)
        assert overlap_share(unlabeled_windows, split.train) == 0
        overlaps[protocol] = overlap_share(test_windows, unlabeled_windows)
    assert overlaps == {"strict": 0, "published": 1}


@pytest.mark.parametrize(("method", "model"), [("dann", "tcnn"), ("adabn", "wdcnn")])
def test_adaptation_depends_on_target_signals_but_not_on_target_labels(method, model, monkeypatch):
    run = create_transfer_run(
        method, model=model, recipe=Recipe(1, steps=10), sampling=Sampling(1024, 40)
    )
    load = data.load_condition

    def train_and_predict(transform_target=lambda recording: recording):
        def load_transformed(dataset, source, condition, channel):
            recordings = load(dataset, source, condition, channel)
            is_source = condition in run.conditions
            return recordings if is_source else list(map(transform_target, recordings))

        monkeypatch.setattr(data, "load_condition", load_transformed)
        recordings = data.load_run_recordings(run)
        execution = execute.Execution(run, recordings)
        execute.execute_stack([execution])
        trained = execution.model
        with execution.data.prepare_test(run.trials[0], trained):
            return trained(execution.data.split.test[:8].samples()).numpy()

    expected = train_and_predict()
    relabeled = train_and_predict(lambda recording: replace(recording, label="inner"))
    amplified = train_and_predict(lambda recording: replace(recording, signal=2 * recording.signal))
    np.testing.assert_array_equal(relabeled, expected)
    assert not np.array_equal(amplified, expected)


def test_dann_reverses_the_gradient_of_the_features_but_not_of_the_discriminator():
    layer = DANN(step_count=10)
    features = tf.random.normal((8, 3), seed=0)
    layer.build(None, (8, 3))
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(features)
        domain_loss = layer.compute_loss(features, None, loss_weight=0.5)
        domain_labels = np.repeat([[0.0], [1.0]], 4, axis=0)
        unreversed_loss = keras.losses.BinaryCrossentropy(from_logits=True)(
            domain_labels, layer.discriminator(features)
        )
    for source, factor in [(features, -0.5), (layer.discriminator.weights[0], 1)]:
        expected = factor * tape.gradient(unreversed_loss, source)
        np.testing.assert_allclose(tape.gradient(domain_loss, source), expected, atol=1e-6)


def test_mmd_recovers_accuracy_under_covariate_shift():
    """Each of a window's two samples determines its class, and the target shifts one of them."""

    def create_domain(shift):
        rng = np.random.default_rng(0)
        recordings = []
        for label, mean in (("a", -1), ("b", 1)):
            samples = rng.normal([mean, mean + shift], 0.3, (400, 2)).astype("f4")
            recordings.append(Recording(samples.ravel(), 1, "", label))
        return cut(whole(recordings), 2, 400, "ab")

    source = create_domain(0)
    target = create_domain(3)
    scores = []
    for alignment in (None, Alignment("mmd", target)):
        keras.utils.set_random_seed(0)
        layers = [keras.layers.Flatten(), keras.layers.Dense(16, "tanh"), keras.layers.Dense(2)]
        definition = models.Architecture("", lambda *_, layers=layers: keras.Sequential(layers))
        model = models.build("pairs", 2, 2, architecture=definition)
        fit(model, source, Recipe(1, steps=600, learning_rate=0.005), alignment=alignment)
        scores.append(accuracy(model, target))
    assert scores[0] < 0.75
    assert scores[1] > 0.95
