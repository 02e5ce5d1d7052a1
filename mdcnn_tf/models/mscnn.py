"""MSCNN: one small CNN on each of four coarse-grained copies of the signal (Jiang et al.).

Each copy holds the means of groups of 1, 2, 3 or 4 samples. We chose sizes comparable with MDCNN's.
"""

import keras
import numpy as np
from keras import layers

from mdcnn_tf.models.layers import SignalConv1D, classify

BLOCKS = ((16, 16, 8, 2), (32, 4, 2, 4))  # filters, kernel size, stride, pool size


def mscnn(window: int = 2048, classes: int = 12, channels: int = 1) -> keras.Model:
    """Build MSCNN.

    Args:
        window: The number of samples in a window.
        classes: The number of classes.
        channels: The number of channels in a window.

    Returns:
        A network that maps signals of shape `(window, channels)` to class probabilities.
    """
    signal = keras.Input((window, channels), name="time")
    branches = []
    for scale in (1, 2, 3, 4):
        name = f"scale{scale}"
        # A fixed convolution takes each channel's means, far faster than pooling does.
        mean = keras.initializers.Constant((np.eye(channels) / scale).tolist())
        settings = {"use_bias": False, "kernel_initializer": mean, "trainable": False}
        x = SignalConv1D(channels, scale, scale, name=name, **settings)(signal)
        for number, (filters, kernel_size, stride, pool_size) in enumerate(BLOCKS, start=1):
            x = SignalConv1D(filters, kernel_size, stride, name=f"{name}_conv{number}")(x)
            x = layers.MaxPooling1D(pool_size, name=f"{name}_pool{number}")(x)
            x = layers.ReLU(name=f"{name}_block{number}")(x)
        branches.append(x)
    x = layers.Flatten(name="flatten")(layers.Concatenate(axis=1, name="scales")(branches))
    x = layers.Dense(100, activation="relu", name="hidden")(x)
    return keras.Model(signal, classify(x, classes), name="network")
