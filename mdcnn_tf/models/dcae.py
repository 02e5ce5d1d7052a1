"""DCAE: a five-layer convolutional autoencoder whose encoder then learns to classify.

It follows equations 7 to 9 of the MLKDCE-PBiLSTM paper. We chose the sizes.
"""

import keras
from keras import layers, ops

from mdcnn_tf.models.layers import classify
from mdcnn_tf.models.mlkdce import module


def dcae(size: int = 100, classes: int = 10, channels: int = 1) -> keras.Model:
    """Build DCAE's encoder and classifier.

    Args:
        size: The height and width of the scalogram.
        classes: The number of classes.
        channels: The number of the scalogram's planes, one for each channel.

    Returns:
        A network that maps scalograms of shape `(size, size, channels)` to class probabilities.
    """
    image = keras.Input((size, size, channels), name="scalogram")
    x = module(image, 16, 7, "encoder1", stride=2)
    for number, filters in enumerate((32, 64, 64), start=2):
        x = module(x, filters, 3, f"encoder{number}")
    code = layers.Conv2D(128, 3, padding="same", activation="swish", name="code")(x)
    x = layers.Dense(128, activation="swish", name="hidden")(layers.Flatten()(code))
    return keras.Model(image, classify(x, classes), name="network")


def reconstruction_error(network: keras.Model) -> keras.Model:
    """Add a decoder to DCAE's encoder.

    Args:
        network: A network from `dcae`.

    Returns:
        A model that shares its encoder, and maps each image to its loss (equation 9).
    """
    image = network.input
    x = network.get_layer("code").output
    for filters in (64, 32, 16):
        x = layers.Conv2DTranspose(filters, 3, 2, activation="swish")(x)
    x = layers.Conv2DTranspose(image.shape[-1], 4, 4, activation="tanh")(x)
    margin = x.shape[1] - image.shape[1]
    decoded = layers.Cropping2D([(margin // 2, margin - margin // 2)] * 2, name="rebuilt")(x)
    return keras.Model(image, ops.mean(ops.square(decoded - image), axis=(1, 2, 3)) / 2)
