"""ResNet-18 (He et al., arXiv:1512.03385), with one-dimensional convolutions on the raw signal."""

import keras
from keras import KerasTensor as Tensor
from keras import layers

from mdcnn_tf.models.layers import classify, create_batch_normalization


def resnet1d(
    window: int = 2048, classes: int = 12, channels: int = 1, filters: int = 16
) -> keras.Model:
    """Build a one-dimensional ResNet-18.

    Args:
        window: The number of samples in a window.
        classes: The number of classes.
        channels: The number of channels in a window.
        filters: The width of the first stage, which each later stage doubles. The network for
            images has 64, which takes 16 times as many operations as the default.

    Returns:
        A network that maps signals of shape `(window, channels)` to class probabilities.
    """
    signal = keras.Input((window, channels), name="time")
    x = layers.ReLU(name="stem")(_add_convolution(signal, filters, 7, 2, "stem"))
    x = layers.MaxPooling1D(3, 2, "same", name="stem_pool")(x)
    for stage in range(4):
        stride = 2 if stage else 1
        x = add_residual_block(x, filters * 2**stage, stride, f"stage{stage + 1}a")
        x = add_residual_block(x, filters * 2**stage, 1, f"stage{stage + 1}b")
    x = layers.GlobalAveragePooling1D(name="gap")(x)
    return keras.Model(signal, classify(x, classes), name="network")


def add_residual_block(x: Tensor, filters: int, stride: int, name: str) -> Tensor:
    """Apply two convolutions and add their input, which is projected if `stride` is above 1."""
    shortcut = x if stride == 1 else _add_convolution(x, filters, 1, stride, f"{name}_shortcut")
    x = layers.ReLU(name=f"{name}_1")(_add_convolution(x, filters, 3, stride, f"{name}_1"))
    x = _add_convolution(x, filters, 3, 1, f"{name}_2")
    return layers.ReLU(name=name)(layers.Add(name=f"{name}_sum")([x, shortcut]))


def _add_convolution(x: Tensor, filters: int, kernel_size: int, stride: int, name: str) -> Tensor:
    x = layers.Conv1D(filters, kernel_size, stride, "same", use_bias=False, name=f"{name}_conv")(x)
    return create_batch_normalization(f"{name}_norm")(x)
