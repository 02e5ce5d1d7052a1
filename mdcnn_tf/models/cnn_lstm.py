"""Convolution modules, then a unidirectional LSTM along time. The paper gives no sizes."""

import keras

from mdcnn_tf.models.layers import FusedLSTM, classify
from mdcnn_tf.models.mlkdce import FREQUENCY_ONLY, module, reshape_to_sequence, stem


def cnn_lstm(size: int = 100, classes: int = 10, channels: int = 1) -> keras.Model:
    """Build the CNN-LSTM baseline.

    Args:
        size: The height and width of the scalogram.
        classes: The number of classes.
        channels: The number of the scalogram's planes, one for each channel.

    Returns:
        A network that maps scalograms of shape `(size, size, channels)` to class probabilities.
    """
    image = keras.Input((size, size, channels), name="scalogram")
    x = module(stem(image), 32, 3, "module1", pool_size=FREQUENCY_ONLY)
    x = module(x, 64, 3, "module2", pool_size=FREQUENCY_ONLY)
    x = FusedLSTM(96, name="lstm")(reshape_to_sequence(x))
    return keras.Model(image, classify(x, classes), name="network")
