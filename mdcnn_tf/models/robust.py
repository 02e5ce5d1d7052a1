"""Our own network, designed to generalise to other loads, speeds, gains and noise levels.

It is not from either paper. The spectrogram branch detects impacts, which is robust to load and
speed. The spectrum branch detects spectral lines, which is robust to strong noise.
"""

from typing import Any

import keras
from keras import KerasTensor as Tensor
from keras import layers, ops

from mdcnn_tf.features.inputs import build_two_resolution_features
from mdcnn_tf.models.layers import classify, create_batch_normalization


def robust(window: int = 2048, classes: int = 12, channels: int = 1) -> keras.Model:
    """Return the network that maps a window's spectrogram and spectrum to class probabilities.

    Args:
        window: The number of samples in a window.
        classes: The number of classes.
        channels: The number of channels in a window.
    """
    features = build_two_resolution_features(window, channels).output
    inputs = {name: keras.Input(tensor.shape[1:], name=name) for name, tensor in features.items()}

    x = RandomTempo(name="tempo")(inputs["spectrogram"])
    x = create_batch_normalization("spectrogram_norm")(x)
    for block in (1, 2, 3):
        x = layers.Conv1D(64, 5, 2, "same", use_bias=False, name=f"conv{block}")(x)
        x = layers.ReLU(name=f"block{block}")(create_batch_normalization(f"norm{block}")(x))
    average = layers.GlobalAveragePooling1D(name="typical")(x)
    maximum = layers.GlobalMaxPooling1D(name="strongest")(x)  # some faults have rare impacts

    y = create_batch_normalization("spectrum_norm")(inputs["spectrum"])
    y = layers.Dense(64, use_bias=False, name="lines_dense")(y)
    y = layers.ReLU(name="lines")(create_batch_normalization("lines_norm")(y))
    # Spectral lines move with load and speed, so this branch gets weight only in a noisy window.
    noise_fraction = NoiseShare(channels, name="noise_share")(inputs["spectrum"])
    y = layers.Multiply(name="gated_lines")([y, noise_fraction])

    fused = layers.Concatenate(name="fusion")([average, maximum, y])
    return keras.Model(inputs, classify(fused, classes), name="network")


@keras.saving.register_keras_serializable("mdcnn_tf")
class NoiseShare(layers.Layer):
    """Estimates the fraction of white noise in a standardised window, from its weakest band.

    Args:
        channels: The number of concatenated spectra. The estimate is that of the cleanest.
    """

    BAND_COUNT = 16

    def __init__(self, channels: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.channels = channels

    def call(self, log_spectra: Tensor) -> Tensor:
        band_count = self.BAND_COUNT * self.channels
        bands = ops.reshape(log_spectra, (-1, band_count, log_spectra.shape[1] // band_count))
        return ops.exp(ops.min(ops.mean(bands, axis=2), axis=1, keepdims=True))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"channels": self.channels}


@keras.saving.register_keras_serializable("mdcnn_tf")
class RandomTempo(layers.Layer):
    """During training, time-stretches some spectrograms by a factor between 0.5 and 2.

    This simulates another shaft speed, which changes the rate of impacts but not the resonances.
    """

    PROBABILITY = 0.3

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.seed_generator = keras.random.SeedGenerator()

    def call(self, spectrograms: Tensor, training: bool | None = None) -> Tensor:
        if not training:
            return spectrograms
        shape = (ops.shape(spectrograms)[0], 1)
        step_count = spectrograms.shape[1]
        tempo = 2 ** (2 * self._draw_uniform(shape) - 1)
        is_stretched = self._draw_uniform(shape) < self.PROBABILITY
        times = ops.arange(step_count, dtype="float32") * ops.where(is_stretched, tempo, 1.0)
        rows = ops.cast(times, "int32") % step_count + step_count * ops.arange(shape[0])[:, None]
        return ops.take(ops.reshape(spectrograms, (-1, spectrograms.shape[2])), rows, axis=0)

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return input_shape

    def _draw_uniform(self, shape: tuple) -> Tensor:
        # TensorFlow's random floats differ with and without XLA, but its random integers do not.
        integers = keras.random.randint(shape, 0, 2**23, seed=self.seed_generator)
        return ops.cast(integers, "float32") / 2**23
