"""Wen et al.'s LeNet-5 for fault images.

It follows public implementations. We have not checked it against the original paper.
"""

import keras
from keras import layers

from mdcnn_tf.models.layers import classify

BLOCKS = ((32, 5), (64, 3), (128, 3), (256, 3))  # filters, kernel size


def lenet5(size: int = 100, classes: int = 10, channels: int = 1) -> keras.Model:
    """Build LeNet-5.

    Args:
        size: The height and width of the scalogram.
        classes: The number of classes.
        channels: The number of the scalogram's planes, one for each channel.

    Returns:
        A network that maps scalograms of shape `(size, size, channels)` to class probabilities.
    """
    x = image = keras.Input((size, size, channels), name="scalogram")
    for number, (filters, kernel_size) in enumerate(BLOCKS, start=1):
        x = layers.Conv2D(filters, kernel_size, name=f"conv{number}")(x)
        x = layers.MaxPooling2D(2, name=f"pool{number}")(x)
        x = layers.ReLU(name=f"block{number}")(x)
    x = layers.Dense(120, activation="relu", name="dense")(layers.Flatten()(x))
    x = layers.Dense(84, activation="relu", name="hidden")(x)
    return keras.Model(image, classify(x, classes), name="network")
