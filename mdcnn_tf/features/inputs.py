"""Small Keras models that map raw windows to the inputs of each network.

In every function here, `window` is the number of samples in one window, and `channels` is the
number of sensors or axes. Each channel gets the same features, along the outputs' last axis.
"""

from collections.abc import Sequence

import keras
from keras import KerasTensor as Tensor
from keras import layers

from mdcnn_tf.features.channels import create_window_input, map_channels
from mdcnn_tf.features.dwt import DWT
from mdcnn_tf.features.scalogram import IMAGE_SIZE, Scalogram
from mdcnn_tf.features.spectrogram import LogSpectrogram, limit_frame_length
from mdcnn_tf.features.statistics import Standardise, Statistics, UnitRange

DOMAINS = ("time", "frequency", "statistics")


def multi_domain(
    window: int,
    domains: Sequence[str] = DOMAINS,
    wavelet: str = "db2",
    level: int = 1,
    channels: int = 1,
) -> keras.Model:
    """Return a model that gives a window's signal, DWT and statistics (MDCNN paper, equation 15).

    Args:
        window: The number of samples in a window.
        domains: The outputs to include, from `DOMAINS`.
        wavelet: The name of the DWT's wavelet.
        level: The number of DWT levels.
        channels: The number of channels in a window.

    Returns:
        A model whose outputs are a dictionary.
    """
    if not ({domains} if isinstance(domains, str) else set(domains)) <= set(DOMAINS):
        raise ValueError(f"expected domains from {DOMAINS}, got {domains!r}")
    inputs = create_window_input(window, channels)
    outputs = {}
    if "time" in domains:
        outputs["time"] = layers.Reshape((window, channels))(inputs)
    if "frequency" in domains:
        bands = [f"frequency_a{level}", *(f"frequency_d{n}" for n in range(level, 0, -1))]
        outputs |= dict(zip(bands, map_channels(DWT(wavelet, level), inputs), strict=True))
    if "statistics" in domains:
        outputs["statistics"] = map_channels(Statistics(), inputs)
    return keras.Model(inputs, outputs, name="features")


def raw_signal(window: int, channels: int = 1) -> keras.Model:
    """Return a model that gives each window unchanged, in the shape `(window, channels)`."""
    inputs = create_window_input(window, channels)
    return keras.Model(inputs, layers.Reshape((window, channels))(inputs), name="features")


def build_two_resolution_features(window: int, channels: int = 1) -> keras.Model:
    """Return a model that gives the robust network's two inputs, "spectrogram" and "spectrum".

    The spectrogram has a high time resolution, and the spectrum a high frequency resolution.
    """
    # A longer window means a higher sample rate. Pooling keeps one step at a few milliseconds.
    short_frame = limit_frame_length(64, window // 2)
    spectrogram = LogSpectrogram(short_frame, short_frame // 4, max(2, window // 2048))
    long_frame = limit_frame_length(512, window)
    spectrum = LogSpectrogram(long_frame, long_frame // 2, 2 * window // long_frame - 1)

    def transform_channel(samples: Tensor) -> dict[str, Tensor]:
        signal = Standardise()(samples)
        return {"spectrogram": spectrogram(signal), "spectrum": layers.Flatten()(spectrum(signal))}

    inputs = create_window_input(window, channels)
    return keras.Model(inputs, map_channels(transform_channel, inputs), name="features")


def scalogram_image(
    window: int,
    wavelet: str = "morl",
    scaled: str = "image",
    axis: str = "frequency",
    channels: int = 1,
) -> keras.Model:
    """Return a model that turns a window into a 100 x 100 image (MLKDCE-PBiLSTM paper, 4.3).

    Args:
        window: The number of samples in a window.
        wavelet: The wavelet of `Scalogram`.
        scaled: What the paper's "-1 to 1 normalization" applies to, which it does not say: "image"
            (our reading) or "signal".
        axis: The vertical axis of `Scalogram`.
        channels: The number of channels in a window. Each becomes one plane of the image.

    Returns:
        A model whose output has the shape (100, 100, channels).
    """
    if scaled not in ("image", "signal"):
        raise ValueError(f'expected scaled="image" or scaled="signal", got {scaled!r}')
    cwt = Scalogram(wavelet, axis=axis)

    def compute_plane(signal: Tensor) -> Tensor:
        image = UnitRange()(cwt(signal)) if scaled == "image" else cwt(UnitRange()(signal))
        return layers.Reshape((IMAGE_SIZE, IMAGE_SIZE, 1))(image)

    inputs = create_window_input(window, channels)
    return keras.Model(inputs, map_channels(compute_plane, inputs), name="features")
