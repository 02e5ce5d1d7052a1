"""MSFFCNN: multi-scale feature fusion (Shao, Kim and Kim, CMC 65(1):543-561).

We built it from a summary of the paper's abstract, and have not checked it against the paper
itself. We chose the sizes.
"""

import keras
from keras import layers

from mdcnn_tf.models.layers import SignalConv1D, classify


def msffcnn(window: int = 2048, classes: int = 12, channels: int = 1) -> keras.Model:
    """Build MSFFCNN.

    Args:
        window: The number of samples in a window.
        classes: The number of classes.
        channels: The number of channels in a window.

    Returns:
        A network that maps signals of shape `(window, channels)` to class probabilities.
    """
    signal = keras.Input((window, channels), name="time")

    wide = SignalConv1D(16, 64, 8, activation="relu", name="wide_conv")(signal)
    wide = layers.MaxPooling1D(4, name="wide_pool")(wide)

    scales = [
        layers.Conv1D(16, kernel, padding="same", activation="relu", name=f"local{kernel}")(wide)
        for kernel in (3, 5, 7)
    ]
    local = layers.MaxPooling1D(2, name="local_pool")(layers.Concatenate(name="local")(scales))

    global_features = layers.Conv1D(32, 10, 10, activation="relu", name="global_conv")(local)

    stages = [
        layers.MaxPooling1D(2, name="wide_summary")(wide),
        layers.MaxPooling1D(4, name="local_summary")(local),
        global_features,
    ]
    x = layers.Concatenate(name="fusion")([layers.Flatten()(stage) for stage in stages])
    x = layers.Dense(100, activation="relu", name="hidden")(x)
    return keras.Model(signal, classify(x, classes), name="network")
