"""WDCNN: a deep CNN with wide first-layer kernels (Zhang et al., Sensors 17:425)."""

import keras
from keras import layers

from mdcnn_tf.models.layers import SignalConv1D, classify, create_batch_normalization

BLOCKS = (  # filters, kernel size, stride, padding
    (16, 64, 16, "valid"),
    (32, 3, 1, "same"),
    (64, 3, 1, "same"),
    (64, 3, 1, "same"),
    (64, 3, 1, "valid"),
)


def wdcnn(window: int = 2048, classes: int = 12, channels: int = 1) -> keras.Model:
    """Build WDCNN.

    Args:
        window: The number of samples in a window.
        classes: The number of classes.
        channels: The number of channels in a window.

    Returns:
        A network that maps signals of shape `(window, channels)` to class probabilities.
    """
    signal = keras.Input((window, channels), name="time")
    x = layers.ZeroPadding1D(24, name="pad")(signal)  # "same" padding for the wide kernel
    for number, (filters, kernel_size, stride, padding) in enumerate(BLOCKS, start=1):
        x = SignalConv1D(filters, kernel_size, stride, padding, name=f"conv{number}")(x)
        x = create_batch_normalization(f"norm{number}")(x)
        x = layers.MaxPooling1D(2, name=f"pool{number}")(x)
        x = layers.ReLU(name=f"block{number}")(x)
    x = layers.Dense(100, name="dense")(layers.Flatten(name="flatten")(x))
    x = layers.ReLU(name="hidden")(create_batch_normalization("norm")(x))
    return keras.Model(signal, classify(x, classes), name="network")
