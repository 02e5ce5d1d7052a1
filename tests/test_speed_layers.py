import keras
import numpy as np
import pytest
from keras import layers

from mdcnn_tf.models.layers import (
    FusedBatchNormalization,
    FusedLSTM,
    SignalConv1D,
    SmallImageConv2D,
)

NORMALIZATION_CLASSES = FusedBatchNormalization, layers.BatchNormalization


@pytest.mark.parametrize(
    ("fast_class", "keras_class", "shape", "settings"),
    [
        (
            SignalConv1D,
            layers.Conv1D,
            (32, 1),
            {"filters": 2, "kernel_size": 3, "dilation_rate": 2},
        ),
        (
            SmallImageConv2D,
            layers.Conv2D,
            (3, 3, 2),
            {"filters": 2, "kernel_size": 5, "padding": "same", "dilation_rate": 2},
        ),
        (FusedLSTM, layers.LSTM, (4, 3), {"units": 2, "activation": "relu"}),
        (FusedLSTM, layers.LSTM, (4, 3), {"units": 2, "recurrent_activation": "hard_sigmoid"}),
        (FusedLSTM, layers.LSTM, (4, 3), {"units": 2, "use_bias": False}),
        (*NORMALIZATION_CLASSES, (3, 3), {"axis": 1}),
        (*NORMALIZATION_CLASSES, (5, 3), {"scale": False}),
        (*NORMALIZATION_CLASSES, (5, 3), {"center": False}),
    ],
)
def test_unsupported_settings_fall_back_to_the_keras_layer(
    fast_class, keras_class, shape, settings
):
    batch = keras.ops.array(np.random.default_rng(0).normal(2, 3, (4, *shape)), "float32")
    fast_layer = fast_class(**settings)
    keras_layer = keras_class(**settings)
    fast_layer.build(batch.shape)
    keras_layer.build(batch.shape)
    fast_layer.set_weights(keras_layer.get_weights())
    np.testing.assert_allclose(
        fast_layer(batch, training=True), keras_layer(batch, training=True), atol=1e-5
    )
