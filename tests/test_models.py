import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import cross_val_score
from support import run_python, simulate_vibration

from mdcnn_tf import InputError, models
from mdcnn_tf.models.dcae import dcae, reconstruction_error
from mdcnn_tf.models.layers import (
    FusedBatchNormalization,
    FusedLSTM,
    SignalConv1D,
    SmallImageConv2D,
)
from mdcnn_tf.models.mdcnn import mdcnn
from mdcnn_tf.models.mlkdce import mlkdce
from mdcnn_tf.models.robust import RandomTempo
from mdcnn_tf.models.wdcnn import wdcnn

NETWORK_NAMES = [name for name, entry in models.MODELS.items() if not entry.is_estimator]


def get_input_layer_names(network, layer_name):
    producers = {layer.output.name: layer.name for layer in network.layers}
    inputs = keras.tree.flatten(network.get_layer(layer_name).input)
    return [producers[tensor.name] for tensor in inputs]


@pytest.mark.parametrize("name", NETWORK_NAMES)
def test_every_model_runs_and_reloads_in_safe_mode(name, tmp_path):
    window = models.get_architecture(name).window_for(12_000)
    model = models.build(name, window, 5)
    samples = simulate_vibration("inner")[: 2 * window].reshape(2, -1)
    expected = model(samples).numpy()
    assert expected.shape == (2, 5)
    np.testing.assert_allclose(expected.sum(1), 1, atol=1e-5)
    model.save(tmp_path / "model.keras")
    actual = keras.saving.load_model(tmp_path / "model.keras", safe_mode=True)(samples)
    np.testing.assert_array_equal(actual, expected)


def test_published_parameter_counts():
    assert mdcnn().count_params() == 116_616
    assert wdcnn(classes=10).count_params() == 55_190


@pytest.mark.parametrize(
    ("name", "inputs"),
    [
        ("mdcnn", "frequency_a1 frequency_d1 statistics time"),
        ("tcnn", "time"),
        ("fcnn", "frequency_a1 frequency_d1"),
        ("tfcnn", "frequency_a1 frequency_d1 time"),
        ("tscnn", "statistics time"),
        ("fscnn", "frequency_a1 frequency_d1 statistics"),
    ],
)
def test_mdcnn_ablations_have_the_inputs_of_their_domains(name, inputs):
    assert sorted(models.MODELS[name].network().input) == inputs.split()


@pytest.mark.parametrize("level", [2, 3, 6])
def test_mdcnn_takes_any_dwt_level(level):
    model = models.build("mdcnn", 2048, 3, level=level, wavelet="sym4")
    assert len(model.get_layer("network").inputs) == level + 3
    assert model(np.ones((1, 2048))).shape == (1, 3)


@pytest.mark.parametrize(
    ("name", "kernels", "has_encoder", "has_skip", "has_c_l", "has_c_s"),
    [
        ("mldce-m0", [3], False, False, False, False),
        ("mldce-m1", [3], False, True, True, False),
        ("mldce-m2", [3], True, False, False, False),
        ("mldce-m3", [3], True, True, True, False),
        ("mkdce-b1", [3], True, False, False, False),
        ("mkdce-b2", [3, 5], True, False, False, True),
        ("mkdce-b3", [3, 5, 7], True, False, False, True),
        ("mlkdce-nlf", [3, 5, 7], True, True, False, True),
        ("mlkdce-nkf", [3, 5, 7], True, True, True, False),
        ("mlkdce-nlf-kf", [3, 5, 7], True, True, False, False),
        ("mlkdce", [3, 5, 7], True, True, True, True),
        ("mlkdce-pbilstm", [3, 5, 7], True, True, True, True),
    ],
)
def test_mlkdce_variants_connect_their_layers_as_in_the_paper(
    name, kernels, has_encoder, has_skip, has_c_l, has_c_s
):
    network = models.MODELS[name].network()
    output_names = []
    for kernel in kernels:
        branch = f"k{kernel}"
        assert get_input_layer_names(network, f"{branch}_m1_conv") == ["stem_pool"]
        assert network.get_layer(f"{branch}_m2_conv").kernel_size == (kernel, kernel)
        assert get_input_layer_names(network, f"{branch}_m2_swish") == [
            f"{branch}_m2_{'norm' if has_encoder else 'conv'}"
        ]
        branch_output = f"{branch}_m2_pool"
        if has_skip:
            assert get_input_layer_names(network, f"{branch}_skip") == [f"{branch}_m1_pool"]
            assert get_input_layer_names(network, f"{branch}_locations") == [
                branch_output,
                f"{branch}_skip",
            ]
            branch_output = f"{branch}_C_l" if has_c_l else f"{branch}_locations"
        if has_encoder:
            assert get_input_layer_names(network, f"{branch}_last_conv") == [branch_output]
            branch_output = f"{branch}_last_pool"
        output_names.append(branch_output)
    if len(kernels) > 1:
        assert get_input_layer_names(network, "kernels") == output_names
        output_names = ["C_s" if has_c_s else "kernels"]
    if name == "mlkdce-pbilstm":
        assert get_input_layer_names(network, "steps") == output_names
        output_names = ["bilstm"]
    assert get_input_layer_names(network, "gap") == output_names


def test_mlkdce_depth_and_skip_position_are_arguments():
    network = mlkdce(kernels=(5,), filters=(8, 8, 8), skip_from=1)
    assert get_input_layer_names(network, "k5_skip") == ["k5_m1_pool"]
    assert get_input_layer_names(network, "k5_locations") == ["k5_m3_pool", "k5_skip"]


def test_lstm_config_is_compatible_with_cudnn():
    lstm = mlkdce().get_layer("bilstm").forward_layer.get_config()
    expected = {"activation": "tanh", "recurrent_activation": "sigmoid", "recurrent_dropout": 0}
    expected |= {"unroll": False, "use_bias": True}
    assert {name: lstm[name] for name in expected} == expected


def test_dcae_decoder_shares_the_classifiers_encoder():
    network = dcae()
    decoder = reconstruction_error(network)
    assert decoder.get_layer("rebuilt").output.shape == (None, 100, 100, 1)
    assert decoder.get_layer("code") is network.get_layer("code")


def assert_same_outputs_and_gradients(fast_layer, keras_layer, inputs):
    rng = np.random.default_rng(0)
    inputs = tf.constant(inputs)
    fast_layer(inputs)
    keras_layer(inputs)
    weights = [rng.normal(0, 0.3, weight.shape) for weight in fast_layer.weights]
    results = []
    for layer in (fast_layer, keras_layer):
        layer.set_weights(weights)
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            outputs = keras.tree.flatten(layer(inputs, training=True))
            loss = sum(tf.reduce_mean(output**2) for output in outputs)
        results.append([*outputs, *tape.gradient(loss, [inputs, *layer.weights])])
    for actual, expected in zip(*results, strict=True):
        np.testing.assert_allclose(tf.convert_to_tensor(actual), expected, atol=1e-5)


@given(st.integers(1, 6), st.integers(1, 5), st.booleans(), st.booleans())
def test_fused_lstm_equals_lstm(units, steps, backwards, sequences):
    settings = {"go_backwards": backwards, "return_sequences": sequences, "return_state": True}
    inputs = np.random.default_rng(0).standard_normal((2, steps, 3), np.float32)
    assert_same_outputs_and_gradients(
        FusedLSTM(units, **settings), keras.layers.LSTM(units, **settings), inputs
    )


def test_mdcnn_branch_lengths_are_multiples_of_the_pool_size():
    branches = models.build("mdcnn", 2048, 12).get_layer("network").get_layer("time_frequency")
    assert [branch.shape[1] % 2 for branch in branches.input] == [0, 0, 0]


def test_bilstm_input_has_12_time_steps():
    network = models.build("mlkdce-pbilstm", 100, 10).get_layer("network")
    assert network.get_layer("bilstm").input.shape[1] == 12


@given(st.integers(1, 8), st.integers(1, 4), st.integers(40, 90), st.integers(0, 1))
def test_signal_conv_equals_conv1d(stride, strides_per_kernel, length, extra):
    settings = (3, stride * strides_per_kernel + extra, stride)
    inputs = np.random.default_rng(0).standard_normal((2, length, 1 + length % 3), np.float32)
    assert_same_outputs_and_gradients(
        SignalConv1D(*settings), keras.layers.Conv1D(*settings), inputs
    )


@given(st.integers(1, 7), st.integers(1, 8), st.integers(1, 8))
def test_small_image_conv_equals_conv2d(kernel, height, width):
    settings = (3, kernel, 1, "same")
    inputs = np.random.default_rng(0).standard_normal((2, height, width, 2), np.float32)
    assert_same_outputs_and_gradients(
        SmallImageConv2D(*settings), keras.layers.Conv2D(*settings), inputs
    )


@pytest.mark.parametrize("shape", [(4, 3), (2, 5, 3), (2, 4, 5, 3)])
@pytest.mark.parametrize("trainable", [True, False])
def test_fused_batch_normalization_equals_keras_in_training(shape, trainable):
    rng = np.random.default_rng(0)
    inputs, upstream = (tf.constant(rng.normal(2, 3, shape), "float32") for _ in range(2))
    weights = list(rng.uniform(0.5, 2, (4, 3)))
    results = []
    for layer_class in (FusedBatchNormalization, keras.layers.BatchNormalization):
        layer = layer_class(momentum=0.6)
        layer.build(shape)
        layer.set_weights(weights)
        layer.trainable = trainable
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            outputs = layer(inputs, training=True)
        gradients = tape.gradient(outputs, [inputs, *layer.trainable_weights], upstream)
        results.append([outputs, *gradients, *layer.get_weights(), layer(inputs)])
    for actual, expected in zip(*results, strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-4)


def test_random_tempo_resamples_within_each_example_and_only_in_training():
    keras.utils.set_random_seed(0)
    ramps = np.arange(200 * 50, dtype=np.float32).reshape(200, 50, 1)
    np.testing.assert_array_equal(RandomTempo()(ramps), ramps)
    resampled = RandomTempo()(ramps, training=True).numpy()
    np.testing.assert_array_equal(resampled // 50, ramps // 50)
    assert 0.2 < np.mean((resampled != ramps).any(axis=(1, 2))) < 0.4


def test_robust_is_invariant_to_gain_and_offset():
    model = models.build("robust", 2048, 4)
    samples = simulate_vibration("ball")[:4096].reshape(2, -1)
    for transformed in (0.1 * samples, 10 * samples, samples + 5):
        np.testing.assert_allclose(model(transformed), model(samples), atol=1e-4)


@pytest.mark.parametrize("name", ["mdcnn", "wdcnn", "mscnn", "msffcnn", "bilstm"])
def test_too_short_a_window_raises_input_error(name):
    with pytest.raises(InputError, match=f"64 samples is too short for {name}"):
        models.build(name, 64, 3)


def test_for_sklearn_supports_cross_val_score():
    keras.utils.set_random_seed(0)
    samples = np.concatenate(
        [simulate_vibration(label)[: 32 * 1024] for label in ("normal", "outer")]
    )
    classifier = keras.wrappers.SKLearnClassifier(
        models.for_sklearn, model_kwargs={"name": "tscnn"}
    )
    labels = np.repeat(["normal", "outer"], 32)
    fit_options = {"epochs": 20, "batch_size": 8, "verbose": 0}
    scores = cross_val_score(classifier, samples.reshape(64, -1), labels, cv=2, params=fit_options)
    assert scores.mean() > 0.9


def test_only_models_and_training_import_keras():
    imports = "api, cli, datasets, protocols; import mdcnn_tf.experiments.script"
    check = "import sys; print({'keras', 'tensorflow'} & set(sys.modules))"
    assert run_python("-c", f"from mdcnn_tf import {imports}; {check}").stdout == "set()\n"
