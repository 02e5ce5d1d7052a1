import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from keras import layers

from mdcnn_tf import models, protocols
from mdcnn_tf.architectures import Architecture
from mdcnn_tf.signals.recording import Recording
from mdcnn_tf.training import rewriting
from mdcnn_tf.training.fit import Trainer, Training
from mdcnn_tf.training.recipes import Recipe

PADDINGS = st.sampled_from(["valid", "same"])
PAIRS = st.tuples(st.integers(1, 4), st.integers(1, 4))


def assert_replacement_is_equal(layer, shape, gradients=True):
    """Compare the outputs and all gradients. Rounded inputs give pooling many ties."""
    keras.utils.set_random_seed(0)
    inputs = keras.Input(shape)
    network = keras.Model(inputs, layer(inputs))
    rewritten = rewriting.replace_layers(network, training=True)
    assert rewritten.layers[-1].layer is layer
    batch = tf.round(tf.random.normal((3, *shape)))
    results = []
    for model in (rewritten, network):
        with tf.GradientTape() as tape:
            tape.watch(batch)
            outputs = model(batch, training=True)
            loss = tf.reduce_sum(tf.sin(outputs))
        sources = [batch, *network.trainable_variables]
        results.append([outputs, *(tape.gradient(loss, sources) if gradients else ())])
    for actual, expected in zip(*results, strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=2e-4)


@given(
    length=st.integers(60, 75),
    channel_count=st.integers(1, 3),
    kernel_size=st.integers(1, 30),
    strides=st.sampled_from([1, 1, 2, 7, 50]),
    padding=st.sampled_from(["valid", "same", "causal"]),
    use_bias=st.booleans(),
)
def test_conv1d(length, channel_count, **options):
    dilation = 2 if options["strides"] == 1 and length % 2 else 1
    layer = layers.Conv1D(
        4, activation="tanh", bias_initializer="random_normal", dilation_rate=dilation, **options
    )
    assert_replacement_is_equal(layer, (length, channel_count))


@given(filters=st.sampled_from([2, 16]), kernel_size=PAIRS, strides=PAIRS, padding=PADDINGS)
def test_conv2d(**options):
    assert_replacement_is_equal(layers.Conv2D(**options), (9, 8, 3))


def test_dilated_conv2d():
    assert_replacement_is_equal(layers.Conv2D(2, 3, 1, "same", dilation_rate=(2, 3)), (9, 8, 3))


@given(kernel_size=PAIRS, strides=PAIRS)
def test_transposed_conv2d(**options):
    if np.greater_equal(options["kernel_size"], options["strides"]).all():
        assert_replacement_is_equal(layers.Conv2DTranspose(2, **options), (3, 4, 3))
    else:
        assert not rewriting._find_replacement(layers.Conv2DTranspose(2, **options), None)


@given(pool_size=PAIRS, padding=PADDINGS)
def test_max_pooling(pool_size, padding):
    assert_replacement_is_equal(layers.MaxPooling1D(pool_size[0], padding=padding), (9, 2))
    # oneDNN's choice among tied values in two dimensions is not specified.
    assert_replacement_is_equal(layers.MaxPooling2D(pool_size, padding=padding), (9, 7, 2), False)


@pytest.mark.parametrize("return_sequences", [False, True])
@pytest.mark.parametrize("direction", ["forward", "backward", "both"])
def test_lstm(direction, return_sequences):
    lstm = layers.LSTM(4, return_sequences=return_sequences, go_backwards=direction == "backward")
    assert_replacement_is_equal(layers.Bidirectional(lstm) if direction == "both" else lstm, (5, 3))


class HostOperation(layers.Layer):
    def call(self, x):
        zero = tf.numpy_function(lambda: np.float32(0), [], tf.float32, stateful=False)
        return x + tf.ensure_shape(zero, ())


def train(*first_layers, always_compile):
    """Return the losses, and the loop that trained a model with a nested convolution."""

    def build_network(window, classes):
        inner = keras.Sequential([layers.Conv1D(4, 16, 8, use_bias=False), layers.MaxPooling1D()])
        return keras.Sequential(
            [
                *first_layers,
                inner,
                layers.Flatten(),
                layers.BatchNormalization(),
                layers.Dense(classes),
            ]
        )

    rng = np.random.default_rng(0)
    recordings = [Recording(rng.standard_normal(2000, "f4"), 1, name, name) for name in "ab"]
    split = protocols.strict(recordings, protocols.Sampling(64, 50), 0)
    keras.utils.set_random_seed(0)
    model = models.build("nested", 64, 2, architecture=Architecture("", build_network))
    training = Training(model, split.train, Recipe(2, learning_rate=0.01))
    trainer = Trainer(always_compile)
    trainer.train([training])
    return training.state.history["loss"], trainer.get_epochs(training)


def test_xla_and_its_fallback_give_the_losses_of_the_plain_graph(caplog):
    expected, epochs = train(always_compile=False)
    assert not epochs.uses_xla
    losses, epochs = train(always_compile=True)
    assert epochs.uses_xla and losses == pytest.approx(expected, rel=1e-5)
    losses, epochs = train(HostOperation(), always_compile=True)
    assert not epochs.uses_xla and losses == pytest.approx(expected, rel=1e-5)
    assert "XLA cannot compile nested" in caplog.text


@pytest.mark.parametrize(
    ("name", "expected"), [("mdcnn", False), ("wdcnn", True), ("mlkdce-pbilstm", False)]
)
def test_only_normalized_one_dimensional_models_use_xla_on_a_cpu(name, expected):
    network = rewriting.replace_layers(models.build(name).get_layer("network"), training=True)
    assert rewriting.is_faster_with_cpu_xla(network) is expected
