"""The MLKDCE-PBiLSTM paper's MSCNN: the same CNN design on the image at three resolutions.

The three outputs are only concatenated. No layer fuses them.
"""

import keras
from keras import layers

from mdcnn_tf.models.layers import classify
from mdcnn_tf.models.mlkdce import module, stem


def mscnn_2d(size: int = 100, classes: int = 10, channels: int = 1) -> keras.Model:
    """Build the two-dimensional MSCNN.

    Args:
        size: The height and width of the scalogram.
        classes: The number of classes.
        channels: The number of the scalogram's planes, one for each channel.

    Returns:
        A network that maps scalograms of shape `(size, size, channels)` to class probabilities.
    """
    image = keras.Input((size, size, channels), name="scalogram")
    branches = []
    for scale in (1, 2, 3):
        x = image if scale == 1 else layers.AveragePooling2D(scale, name=f"scale{scale}")(image)
        x = stem(x, f"scale{scale}_module1")
        x = module(x, 32, 3, f"scale{scale}_module2")
        x = module(x, 64, 3, f"scale{scale}_module3")
        branches.append(layers.Flatten()(x))
    x = layers.Concatenate(name="scales")(branches)
    return keras.Model(image, classify(x, classes), name="network")
