"""Options, channels, and everything that a user's function may return."""

from functools import partial

import keras
import numpy as np
import pytest
import pywt

from mdcnn_tf import InputError, models
from mdcnn_tf.experiments.inspection import count_flops
from mdcnn_tf.training import objective

USER_SOURCE = """
from dataclasses import replace
import keras
from keras import layers
from mdcnn_tf import models
from mdcnn_tf.training.recipes import Recipe

def dense(size, classes, units=4):
    return keras.Sequential(
        [keras.Input((size,)), layers.Dense(units, name="hidden"), layers.Dense(classes)]
    )

def decimate(window, step=2):
    samples = keras.Input((window,))
    return keras.Model(samples, samples[:, ::step])

def decimated(window, classes):
    return models.Architecture(
        "", dense, decimate, title="Decimated", window=64, recipe=lambda window: Recipe(7)
    )

def trainable_features():
    return models.Architecture("", dense, lambda window: layers.Dense(4))

def variant(window, classes, **options):
    model = models.build("tcnn", window, classes, **options)
    model.compile(None, "categorical_focal_crossentropy")
    return model

variant.title = "Focal TCNN"

def autoencoder(window, classes):
    return models.build("dcae", window, classes)

def one_channel(window, classes):
    return keras.Sequential([keras.Input((window, 1)), layers.Flatten(), layers.Dense(classes)])

def any_channels(window, classes, channels):
    inputs = keras.Input((window, channels))
    return keras.Sequential([inputs, layers.Flatten(), layers.Dense(classes)])
"""


@pytest.fixture(scope="module")
def user_file(tmp_path_factory):
    (path := tmp_path_factory.mktemp("user") / "mine.py").write_text(USER_SOURCE)
    return path


def create_noise(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def test_an_option_reaches_both_the_features_and_the_network():
    model = models.build("mdcnn", wavelet="db4", level=2, kernels=5, filters=(4, 8, 8))
    samples = create_noise(2, 2048)
    actual = model.get_layer("features")(samples)["frequency_d2"][..., 0]
    np.testing.assert_allclose(actual, pywt.wavedec(samples, "db4", level=2)[1], atol=1e-5)
    assert model.get_layer("network").get_layer("frequency_d2_conv2").kernel.shape == (5, 4, 8)
    assert model(samples).shape == (2, 12)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("mdcnn", {"wavlet": "db4"}, "no option named wavlet. Expected one of domains, wavelet"),
        ("wdcnn", {"wavelet": "db4"}, "no option named wavelet. It has none"),
        ("mdcnn", {"filters": (8, 8)}, "of equal length"),
        ("mdcnn", {"level": 0}, "level of at least 1"),
        ("mdcnn", {"domains": ("time", "freq")}, "expected domains from"),
        ("bilstm", {"scaled": "imgae"}, "expected scaled="),
        ("wdcnn", {"channels": 0}, "positive integer for channels"),
    ],
)
def test_invalid_option_is_refused(name, options, message):
    with pytest.raises(InputError, match=message):
        models.build(name, **options)


def test_an_ablation_lists_and_routes_the_options_of_its_builders():
    assert models.list_options("mldce-m0")["kernels"] == (3,)
    routed = models.route_options("mlkdce", {"wavelet": "mexh", "filters": 8})
    assert routed == ({"wavelet": "mexh"}, {"filters": 8})
    assert not models.accepts_option("wdcnn", "wavelet")


def test_a_returned_architecture_supplies_its_features_options_and_fields(user_file):
    name = f"{user_file}:decimated"
    architecture = models.load_architecture(name)
    assert (architecture.title, architecture.get_recipe(64).epochs) == ("Decimated", 7)
    assert models.list_options(architecture) == {"step": 2, "units": 4}
    model = models.build(name, classes=3, step=4, units=5)
    assert model.get_layer("network").get_layer("hidden").kernel.shape == (16, 5)
    assert model(create_noise(2, 64)).shape == (2, 3)
    assert models.load_architecture(f"{name}+aug").title == "Decimated + augmentation"


def test_features_with_trainable_weights_are_refused(user_file):
    with pytest.raises(InputError, match="only the network is trained"):
        models.build(f"{user_file}:trainable_features", 64, 3)


def test_a_returned_model_keeps_its_features_loss_and_pretraining(user_file):
    assert models.load_architecture(f"{user_file}:variant").title == "Focal TCNN"
    network = models.build(f"{user_file}:variant", 512, 3, hidden_units=5).get_layer("network")
    assert network.get_layer("hidden").units == 5
    custom = objective.get_custom_training(network)
    assert (custom.customizations, custom.uses_one_hot_labels) == (("loss",), True)
    assert models.build(f"{user_file}:autoencoder", 100, 3).get_layer("network").pretraining_loss


def test_a_network_may_take_windows_without_a_channel_axis(user_file):
    assert models.build(f"{user_file}:dense", 64, 3)(create_noise(2, 64)).shape == (2, 3)


def test_a_users_builder_needs_a_channels_parameter_only_for_several(user_file):
    assert models.build(f"{user_file}:any_channels", 64, 3).input_shape == (None, 64)
    assert models.build(f"{user_file}:any_channels", 64, 3, channels=3).input_shape == (None, 64, 3)
    for function in ("one_channel", "decimated"):
        with pytest.raises(InputError, match="For 2 channels, add a `channels` parameter"):
            models.build(f"{user_file}:{function}", 64, 3, channels=2)


@pytest.mark.parametrize("name", ["mdcnn", "robust", "bilstm"])
def test_each_channel_gets_the_features_of_one_channel_and_reloads(name, tmp_path):
    model = models.build(name, channels=2)
    window = model.input_shape[1]
    samples = create_noise(2, window, 2) * np.float32([1, 5])
    compute_features = models.MODELS[name].features(window)
    expected = keras.tree.map_structure(
        lambda *parts: np.concatenate(parts, axis=-1),
        *(compute_features(samples[..., channel]) for channel in range(2)),
    )
    actual = model.get_layer("features").predict_on_batch(samples)  # as an optimised graph
    keras.tree.map_structure(partial(np.testing.assert_allclose, atol=1e-4), actual, expected)
    model.save(tmp_path / "model.keras")
    reloaded = keras.saving.load_model(tmp_path / "model.keras", safe_mode=True)
    np.testing.assert_array_equal(reloaded(samples), model(samples))


@pytest.mark.parametrize(
    "name", ["wdcnn", "msffcnn", "resnet1d", "mldce-m0", "cnn-lstm", "mscnn-2d", "lenet5"]
)
def test_a_networks_output_depends_on_each_channel(name):
    keras.utils.set_random_seed(0)
    model = models.build(name, channels=2)
    samples = np.repeat(create_noise(1, model.input_shape[1], 2), 3, axis=0)
    samples[1, :, 0] *= -1
    samples[2, :, 1] *= -1
    original, *changed = np.array(model(samples))
    assert np.abs(changed - original).max(axis=1).min() > 1e-6


def test_mscnn_averages_each_channel_separately_and_dcae_rebuilds_each():
    samples = create_noise(1, 2048, 2)
    network = models.build("mscnn", channels=2).get_layer("network")
    expected = samples.reshape(1, -1, 4, 2).mean(axis=2)
    np.testing.assert_allclose(network.get_layer("scale4")(samples), expected, atol=1e-6)
    network = models.build("dcae", channels=2).get_layer("network")
    assert network.pretraining_loss(network).get_layer("rebuilt").output.shape[-1] == 2


def test_flops_equal_a_manual_count():
    def build_network(window, classes):
        signal = keras.Input((window, 1))
        inner = keras.Sequential([keras.layers.Conv1D(4, 8, 8), keras.layers.BatchNormalization()])
        return keras.Model(signal, keras.layers.Dense(classes)(keras.layers.LSTM(5)(inner(signal))))

    model = models.build("", 64, 3, architecture=models.Architecture("", build_network))
    assert count_flops(model) == 2 * (8 * (8 * 4) + 8 * (4 * 5 * (4 + 5)) + 5 * 3)
