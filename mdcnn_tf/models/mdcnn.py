"""MDCNN, as in Fig. 2 and section 3 of its paper.

The paper gives no kernel sizes, strides or hidden layer, so we chose them. Our sizes give the
paper's 116,616 parameters, but other sizes would too. The three branches end with 20, 10 and 10
steps. These are even numbers, so the pooling of equation 18 never mixes two branches or drops a
step.
"""

from collections.abc import Sequence

import keras
from keras import KerasTensor as Tensor
from keras import layers

from mdcnn_tf.features.inputs import DOMAINS, multi_domain
from mdcnn_tf.models.layers import SignalConv1D, classify, repeat_scalar

# One value for each of the three convolution blocks.
FILTERS = (16, 32, 64)
KERNELS = (6, 6, 3)
STRIDES = (3, 2, 2)

BlockSizes = int | Sequence[int]


def mdcnn(
    window: int = 2048,
    classes: int = 12,
    domains: Sequence[str] = DOMAINS,
    wavelet: str = "db2",
    level: int = 1,
    *,
    channels: int = 1,
    filters: BlockSizes = FILTERS,
    kernels: BlockSizes = KERNELS,
    strides: BlockSizes = STRIDES,
    hidden_units: int = 68,
) -> keras.Model:
    """Build MDCNN.

    Args:
        window: The number of samples in a window.
        classes: The number of classes.
        domains: A subset of "time", "frequency" and "statistics" (the ablations of section 4.6).
        wavelet: The name of a discrete wavelet in PyWavelets.
        level: The number of DWT levels. There is one branch for each of the `level + 1` bands.
        channels: The number of channels in a window. The paper has one.
        filters: The number of filters in each block, or one number for all blocks.
        kernels: The kernel size of each block, likewise.
        strides: The stride of each block, likewise.
        hidden_units: The size of the hidden dense layer.

    Returns:
        A network that maps the outputs of `multi_domain` to class probabilities.
    """
    # Step 1, equation 15: one input for the signal, each DWT band, and the statistics.
    features = multi_domain(window, domains, wavelet, level, channels).output
    inputs = {name: keras.Input(features[name].shape[1:], name=name) for name in features}

    # Step 2, equations 16 and 17: the same three blocks on the signal and on each band.
    branches = [
        blocks(signal, name, filters, kernels, strides)
        for name, signal in inputs.items()
        if name != "statistics"
    ]

    # Step 3, equation 18: concatenate the branches along time, and pool again.
    x = layers.Concatenate(axis=1, name="time_frequency")(branches)
    x = layers.MaxPooling1D(2, name="time_frequency_pool")(x)
    x = layers.Flatten(name="flatten")(x)

    # Step 4, equation 19: append the statistics.
    if "statistics" in inputs:
        x = layers.Concatenate(name="fusion")([x, inputs["statistics"]])

    # Step 5, equation 20.
    x = layers.Dense(hidden_units, activation="relu", name="hidden")(x)
    return keras.Model(inputs, classify(x, classes), name="network")


def blocks(
    x: Tensor,
    name: str,
    filters: BlockSizes = FILTERS,
    kernels: BlockSizes = KERNELS,
    strides: BlockSizes = STRIDES,
) -> Tensor:
    """Apply the convolution blocks to a signal or band. `name` prefixes the layers' names."""
    block_sizes = _list_block_sizes(filters, kernels, strides)
    missing_length = _compute_min_length(block_sizes) - x.shape[1]
    if name != "time" and missing_length > 0:  # a DWT with many levels has short bands
        x = layers.ZeroPadding1D((0, missing_length), name=f"{name}_pad")(x)
    for number, (filter_count, kernel_size, stride) in enumerate(block_sizes, start=1):
        x = SignalConv1D(filter_count, kernel_size, stride, name=f"{name}_conv{number}")(x)
        x = layers.MaxPooling1D(2, name=f"{name}_pool{number}")(x)
        # ReLU before or after max-pooling gives the same result. After it, ReLU has half the work.
        x = layers.ReLU(name=f"{name}_block{number}")(x)
    return x


def _list_block_sizes(*arguments: BlockSizes) -> list[tuple[int, ...]]:
    """Return the number of filters, the kernel size and the stride of each block."""
    lengths = {len(sizes) for sizes in arguments if isinstance(sizes, Sequence)} or {len(FILTERS)}
    if len(lengths) > 1:
        raise ValueError(f"expected filters, kernels and strides of equal length, got {arguments}")
    return list(zip(*(repeat_scalar(sizes, *lengths) for sizes in arguments), strict=True))


def _compute_min_length(block_sizes: list[tuple[int, ...]]) -> int:
    """Return the length of the shortest input of which the blocks leave one step."""
    length = 1
    for _, kernel_size, stride in reversed(block_sizes):
        length = (2 * length - 1) * stride + kernel_size
    return length
