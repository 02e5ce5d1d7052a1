"""MLKDCE-PBiLSTM, as in section 3 and Figs. 6 to 8 of its paper, which gives no layer sizes."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import keras
from keras import KerasTensor as Tensor
from keras import layers

from mdcnn_tf.models.layers import (
    FusedLSTM,
    SmallImageConv2D,
    classify,
    create_batch_normalization,
    repeat_scalar,
)

# An image's axes are time and frequency. The branches pool along frequency alone, so that the
# BiLSTM still has 12 time steps to read.
FREQUENCY_ONLY = (1, 2)

# Section 5.3. Only the full model has the BiLSTM.
_SINGLE_BRANCH: dict[str, Any] = {"kernels": (3,), "lstm_units": 0}
VARIANTS: dict[str, dict[str, Any]] = {
    "mlkdce-pbilstm": {},
    "mlkdce": {"lstm_units": 0},
    "mldce-m0": _SINGLE_BRANCH | {"basic": True, "skip_from": None},
    "mldce-m1": _SINGLE_BRANCH | {"basic": True},
    "mldce-m2": _SINGLE_BRANCH | {"skip_from": None},
    "mldce-m3": _SINGLE_BRANCH,
    "mkdce-b1": _SINGLE_BRANCH | {"skip_from": None},
    "mkdce-b2": {"kernels": (3, 5), "skip_from": None, "lstm_units": 0},
    "mkdce-b3": {"skip_from": None, "lstm_units": 0},
    "mlkdce-nlf": {"fuse_locations": False, "lstm_units": 0},
    "mlkdce-nkf": {"fuse_kernels": False, "lstm_units": 0},
    "mlkdce-nlf-kf": {"fuse_locations": False, "fuse_kernels": False, "lstm_units": 0},
}


def mlkdce(
    size: int = 100,
    classes: int = 10,
    *,
    channels: int = 1,
    kernels: int | Sequence[int] = (3, 5, 7),
    filters: int | Sequence[int] = (16, 16),
    skip_from: int | None = -2,
    fuse_locations: bool = True,
    fuse_kernels: bool = True,
    lstm_units: int = 32,
    basic: bool = False,
) -> keras.Model:
    """Build MLKDCE-PBiLSTM, or one of its ablations.

    Args:
        size: The height and width of the scalogram.
        classes: The number of classes.
        channels: The number of the scalogram's planes, one for each channel.
        kernels: The kernel size of each parallel branch. One number gives one branch.
        filters: The number of filters in each module of a branch. One number gives two modules.
        skip_from: The index of the module at which the skip connection starts, or None for no skip.
            The stem has index 0. The paper's starts at the second to last module.
        fuse_locations: Whether the convolution C_l fuses the skip connection with its branch.
        fuse_kernels: Whether the convolution C_s fuses the branches.
        lstm_units: The number of units in each direction of the BiLSTM, or 0 for no BiLSTM.
        basic: Whether to build the paper's "basic CNN", which has no batch normalisation and no
            module after the skip connection.

    Returns:
        A network that maps scalograms of shape `(size, size, channels)` to class probabilities.
    """
    kernels = repeat_scalar(kernels, 1)
    filters = repeat_scalar(filters, 2)
    image = keras.Input((size, size, channels), name="scalogram")
    stem_output = stem(image, basic=basic)
    encode = partial(module, basic=basic, pool_size=FREQUENCY_ONLY)

    branches = []
    for kernel_size in kernels:  # 3.1.2: each branch has its own time scale
        name = f"k{kernel_size}"
        outputs = [stem_output]
        for number, filter_count in enumerate(filters, start=1):
            outputs.append(encode(outputs[-1], filter_count, kernel_size, f"{name}_m{number}"))
        x = outputs[-1]
        if skip_from is not None:  # 3.1.1: concatenate an earlier output with the last
            skipped_count = len(outputs[skip_from:]) - 1  # each skipped module halves the width
            pooling = layers.MaxPooling2D(
                (1, 2**skipped_count), padding="same", name=f"{name}_skip"
            )
            skip = pooling(outputs[skip_from])
            x = layers.Concatenate(name=f"{name}_locations")([x, skip])
            if fuse_locations:
                x = layers.Conv2D(filters[-1], 1, activation="swish", name=f"{name}_C_l")(x)
        branches.append(x if basic else encode(x, filters[-1], kernel_size, f"{name}_last"))

    x = branches[0]
    if len(branches) > 1:  # 3.2
        x = layers.Concatenate(name="kernels")(branches)
        if fuse_kernels:
            x = layers.Conv2D(2 * filters[-1], 1, activation="swish", name="C_s")(x)

    if lstm_units:  # 3.3
        x = layers.GlobalAveragePooling1D(name="gap")(bilstm_over_time(x, lstm_units))
    else:
        x = layers.GlobalAveragePooling2D(name="gap")(x)
    return keras.Model(image, classify(x, classes), name="network")  # 3.4


def stem(image: Tensor, name: str = "stem", basic: bool = False) -> Tensor:
    """Apply the "elementary features extraction layer". Its kernel is bigger than any branch's."""
    return module(image, 16, 8, name, stride=4, basic=basic)


def module(
    x: Tensor,
    filters: int,
    kernel_size: int,
    name: str,
    stride: int = 1,
    basic: bool = False,
    pool_size: tuple[int, int] = (2, 2),
) -> Tensor:
    """Apply the "CNN integration module": convolution, batch normalisation, Swish, max-pooling.

    Args:
        x: Images of shape `(batch, time, frequency, channels)`.
        filters: The convolution's number of filters.
        kernel_size: The height and width of its kernel.
        name: The prefix of the layers' names.
        stride: Its stride. With a stride above 1, the input is not padded.
        basic: Whether to use a bias instead of batch normalisation.
        pool_size: The pooling's size along time and frequency.

    Returns:
        The pooled feature maps.
    """
    padding = "same" if stride == 1 else "valid"
    x = SmallImageConv2D(
        filters, kernel_size, stride, padding, use_bias=basic, name=f"{name}_conv"
    )(x)
    if not basic:
        x = create_batch_normalization(f"{name}_norm")(x)
    x = layers.Activation("swish", name=f"{name}_swish")(x)
    # "same" padding keeps the last row or column when their number is odd.
    return layers.MaxPooling2D(pool_size, padding="same", name=f"{name}_pool")(x)


def reshape_to_sequence(image: Tensor) -> Tensor:
    """Reshape a (time, frequency, channel) image into a sequence with one vector per time step."""
    return layers.Reshape((image.shape[1], image.shape[2] * image.shape[3]), name="steps")(image)


def bilstm_over_time(image: Tensor, units: int) -> Tensor:
    """Run a bidirectional LSTM along the image's time axis, and return its output at every step."""
    # On a GPU, cuDNN needs the default activations, no dropout and no unrolling.
    lstm = FusedLSTM(units, return_sequences=True)
    return layers.Bidirectional(lstm, name="bilstm")(reshape_to_sequence(image))
