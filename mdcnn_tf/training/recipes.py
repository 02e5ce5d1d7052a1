"""Training configurations: the epochs, batches, optimiser, loss and augmentation."""

import math
from dataclasses import dataclass, replace

OPTIMIZERS = ("adam", "adamw", "adamax", "nadam", "adagrad", "adadelta", "lion", "rmsprop", "sgd")
# Each name's function in `keras.losses`. None is the papers' cross-entropy, computed from logits.
LOSSES = {
    "crossentropy": None,
    "categorical_crossentropy": None,
    "sparse_categorical_crossentropy": None,
    "focal": "categorical_focal_crossentropy",
    "categorical_focal_crossentropy": "categorical_focal_crossentropy",
    "categorical_hinge": "categorical_hinge",
    "mse": "mean_squared_error",
    "mean_squared_error": "mean_squared_error",
}


@dataclass(frozen=True)
class Recipe:
    """The configuration of one training.

    Args:
        epochs: The maximum number of epochs.
        patience: Stop after this many epochs without a better validation accuracy, and restore the
            best epoch's weights.
        steps: The number of batches in an epoch. By default, one pass over the windows.
        batch_size: The number of windows in a batch.
        learning_rate: The learning rate, or its peak with `anneal`.
        anneal: Whether to use a warm-up followed by a cosine decay.
        augment: Whether to perturb the training windows at random.
        optimizer: One of `OPTIMIZERS`, with Keras's defaults except for the learning rate.
        loss: A key of `LOSSES`.
    """

    epochs: int
    patience: int | None = None
    steps: int | None = None
    batch_size: int = 32
    learning_rate: float = 0.001
    anneal: bool = False
    augment: bool = False
    optimizer: str = "adam"
    loss: str = "crossentropy"


MDCNN_PAPER = Recipe(epochs=100, patience=10)
MLKDCE_PAPER = Recipe(epochs=20)
ROBUST = Recipe(epochs=10, steps=480, learning_rate=0.004, anneal=True, augment=True)
# MMD and DANN train for a fixed time, because early stopping would need the new condition's labels.
DOMAIN_ADAPTATION = Recipe(epochs=10, steps=100, batch_size=64, anneal=True)

ROBUST_WINDOW_SECONDS = 1 / 6  # long enough for several impacts of any fault, even at 600 rpm
MIN_ROBUST_WINDOW = 512
MAX_ROBUST_WINDOW = 32_768


def get_robust_window_length(sample_rate: float, min_recording_length: float = math.inf) -> int:
    """Return the robust model's window length in samples.

    Args:
        sample_rate: The recordings' sample rate in Hz.
        min_recording_length: The number of samples in the shortest recording. The window is halved
            until four fit, so that a segment can be held out.

    Returns:
        A power of two that lasts between a sixth and a third of a second, clipped to the range from
        `MIN_ROBUST_WINDOW` to `MAX_ROBUST_WINDOW`.
    """
    window_length = 2 ** math.ceil(math.log2(sample_rate * ROBUST_WINDOW_SECONDS))
    while window_length > min_recording_length / 4:
        window_length //= 2
    return min(max(window_length, MIN_ROBUST_WINDOW), MAX_ROBUST_WINDOW)


def get_robust_recipe(window_length: int) -> Recipe:
    """Return the robust model's recipe. Long windows take more time, so batches are smaller."""
    return ROBUST if window_length <= 4096 else replace(ROBUST, batch_size=16)
