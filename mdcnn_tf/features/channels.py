"""Extends a one-channel feature to windows from several sensors or axes."""

from collections.abc import Callable
from typing import Any

import keras
from keras import KerasTensor as Tensor


def create_window_input(window: int, channels: int = 1) -> Tensor:
    """Return an input of shape `(window,)`, or `(window, channels)` for several channels."""
    return keras.Input((window,) if channels == 1 else (window, channels), name="window")


def map_channels(transform: Callable[[Tensor], Any], windows: Tensor) -> Any:
    """Apply a one-channel transform to each channel.

    Args:
        transform: Maps a batch of shape `(batch, window)` to a tensor, or a list or dict of them.
        windows: A tensor from `create_window_input`.

    Returns:
        The transform's outputs, with the channels concatenated in order along the last axis.
    """
    if len(windows.shape) == 2:
        return transform(windows)
    # Not `unstack`: TensorFlow's graph optimiser confuses its outputs when it rewrites `max(-x)`.
    outputs = [transform(windows[:, :, index]) for index in range(windows.shape[2])]
    return keras.tree.map_structure(lambda *parts: keras.layers.Concatenate()(parts), *outputs)
