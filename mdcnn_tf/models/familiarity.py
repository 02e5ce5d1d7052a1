"""The last layer of a saved model, which detects out-of-distribution windows.

It compares spectra. A network's own features would not work: the papers' networks give noise and
other machines features that look like those of their training classes.
"""

from typing import Any

import keras
from keras import KerasTensor as Tensor
from keras import ops

from mdcnn_tf.features import health  # noqa: F401 (a saved healthy-only model needs its layer)
from mdcnn_tf.features.channels import create_window_input, map_channels
from mdcnn_tf.features.spectrogram import LogSpectrogram
from mdcnn_tf.features.statistics import Standardise


def build_spectral_shape_model(window: int, channels: int = 1) -> keras.Model:
    """Return a model that gives each channel's log power in 32 bands, ignoring gain and offset.

    Args:
        window: The number of samples in a window.
        channels: The number of channels in a window.

    Returns:
        A model whose output has the shape (batch, channels, 32).
    """
    hop = 32 if window >= 256 else 16
    spectrum = LogSpectrogram(frame=64, hop=hop, pool=(window - 64) // hop + 1)
    standardise = Standardise()
    inputs = create_window_input(window, channels)
    shapes = map_channels(lambda signal: spectrum(standardise(signal)), inputs)
    if channels > 1:
        shapes = keras.layers.Reshape((channels, -1))(shapes)
    return keras.Model(inputs, shapes, name="spectral_shape")


@keras.saving.register_keras_serializable("mdcnn_tf")
class Familiarity(keras.layers.Layer):
    """Returns the class probabilities unchanged, and a window's distance from the training data.

    The distance is the minimum, over the prototype spectra, of the Euclidean distance divided by
    the prototype's radius. Each of several channels has its own prototypes. The window's distance
    is then the largest of its channels' distances, which are a third output.

    Args:
        count: The number of prototypes, which are stored channel after channel.
        card: The model's serialised metadata, stored here so that one file holds everything.
    """

    def __init__(self, count: int, card: dict[str, Any], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.count = count
        self.card = card

    def build(self, input_shapes: list[tuple]) -> None:
        self.prototypes = self.add_weight(
            (self.count, input_shapes[1][-1]), "zeros", trainable=False
        )
        self.radii = self.add_weight((self.count,), "ones", trainable=False)

    def call(self, inputs: list[Tensor]) -> tuple[Tensor, ...]:
        probabilities, shapes = inputs
        _, channel_count, band_count = shapes.shape
        prototypes = ops.reshape(self.prototypes, (channel_count, -1, band_count))
        radii = ops.reshape(self.radii, (channel_count, -1))
        distances = ops.sqrt(ops.sum(ops.square(shapes[:, :, None] - prototypes), axis=3))
        # Only recent releases of TensorFlow Lite Micro have the operator for `ops.min`.
        channel_distances = -ops.max(distances / -radii, axis=2)
        if channel_count == 1:
            return probabilities, channel_distances[:, 0]
        return probabilities, ops.max(channel_distances, axis=1), channel_distances

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"count": self.count, "card": self.card}


@keras.saving.register_keras_serializable("mdcnn_tf")
class NormalRange(Familiarity):
    """The last layer of a model that was trained only on a healthy machine.

    It takes the output of `HealthMeasures`. Each measure gets a score, which is 0 at its normal
    value, 1 at its upper limit and -1 at its lower limit. The layer returns the probability of the
    only class (always 1), the distance (the largest absolute score), and all the scores.
    """

    def build(self, input_shape: Any) -> None:
        self.lowest, self.normal, self.highest = (
            self.add_weight((self.count,), "zeros", trainable=False) for _ in range(3)
        )

    def call(self, measures: Tensor) -> tuple[Tensor, ...]:  # type: ignore[override]
        deviation = measures - self.normal
        above = ops.relu(deviation) / (self.highest - self.normal)
        below = ops.relu(-deviation) / (self.normal - self.lowest)
        return ops.ones_like(measures[:, :1]), ops.max(above + below, axis=1), above - below
