"""A bidirectional LSTM that reads the scalogram directly. The paper gives no sizes."""

import keras
from keras import layers

from mdcnn_tf.models.layers import classify
from mdcnn_tf.models.mlkdce import bilstm_over_time


def bilstm(size: int = 100, classes: int = 10, channels: int = 1) -> keras.Model:
    """Build the BiLSTM baseline.

    Args:
        size: The height and width of the scalogram.
        classes: The number of classes.
        channels: The number of the scalogram's planes, one for each channel.

    Returns:
        A network that maps scalograms of shape `(size, size, channels)` to class probabilities.
    """
    image = keras.Input((size, size, channels), name="scalogram")
    x = layers.GlobalAveragePooling1D(name="gap")(bilstm_over_time(image, units=64))
    x = layers.Dense(128, activation="relu", name="hidden")(x)
    return keras.Model(image, classify(x, classes), name="network")
