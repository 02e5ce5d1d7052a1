"""Explains a network's prediction by the saliency of one window, and by its first filters."""

from dataclasses import dataclass

import keras
import numpy as np
from keras import KerasTensor as Tensor
from keras import ops

from mdcnn_tf.diagnosis.preparation import require_channel_count
from mdcnn_tf.errors import InputError
from mdcnn_tf.features.statistics import EPSILON
from mdcnn_tf.models import are_probabilities
from mdcnn_tf.signals.recording import Recording
from mdcnn_tf.training.layer_graph import list_layers

MIN_FFT_LENGTH = 512


@dataclass(frozen=True, eq=False)
class Explanation:
    """The saliency of one window, and the network's first filters.

    Saliency is the magnitude of the gradient of the predicted class's log-odds, scaled so that its
    maximum is 1. With several channels, the window, the image and their saliencies have a last axis
    for the channel, and the filters have a row for each channel of each filter.
    """

    label: str  # the predicted class
    window: np.ndarray
    rate: float
    saliency: np.ndarray  # one value for each sample of the window
    image: np.ndarray | None  # the (time, frequency) image that the network reads, if it has one
    image_saliency: np.ndarray | None
    filters: np.ndarray | None  # the first layer's kernels, if it reads the signal or the image
    channels: tuple[str, ...] = ()  # their names, if there are several

    def spectra(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Return frequencies and a row of gains for each filter, or None for image filters."""
        if self.filters is None or self.filters.ndim != 2:
            return None
        length = max(MIN_FFT_LENGTH, self.filters.shape[1])
        return np.fft.rfftfreq(length, 1 / self.rate), np.abs(np.fft.rfft(self.filters, length))


def explain_prediction(
    model: keras.Model, recording: Recording, classes: list[str] | None
) -> Explanation:
    """Explain the prediction for the window around the recording's peak.

    Args:
        model: A model from windows of a signal to class scores.
        recording: The recording, at the model's sample rate.
        classes: The class names, or None to number the classes.

    Returns:
        The predicted class, the saliency and the first filters.

    Raises:
        InputError: If the backend is not TensorFlow, the model's input or output is unsuitable, or
            the recording is shorter than a window or has another number of channels.
    """
    if keras.backend.backend() != "tensorflow":
        raise InputError("explain needs Keras's TensorFlow backend")
    import tensorflow as tf

    window_length, channel_count = _get_window_shape(model)
    require_channel_count(recording, channel_count)
    window = _extract_peak_window(recording, window_length or len(recording.signal))
    batch = tf.constant(window.reshape(1, len(window), *model.inputs[0].shape[2:]), tf.float32)
    features, network = _split_model(model)
    with tf.GradientTape() as tape:
        tape.watch(batch)
        inputs = features(batch)
        logits = _compute_logits(network, inputs)
        top_index = int(np.argmax(logits))
        # A saturated probability has no gradient, but its log-odds do.
        other_logits = ops.take(logits, np.delete(range(len(logits)), top_index))
        log_odds = logits[top_index] - ops.logsumexp(other_logits)
    images = [tensor for tensor in keras.tree.flatten(inputs) if _is_image(tensor, channel_count)][
        :1
    ]
    gradients = tape.gradient(log_odds, [batch, *images], unconnected_gradients="zero")
    gradients = list(map(tf.convert_to_tensor, gradients))
    if channel_count > 1:  # per standard deviation, so that the channels' units do not matter
        gradients[0] *= window.std(axis=0)
    saliency, *image_saliency = map(_normalize_magnitude, gradients)
    return Explanation(
        classes[top_index] if classes else f"class {top_index}",
        window,
        recording.rate,
        saliency,
        np.squeeze(images[0]) if images else None,
        image_saliency[0] if images else None,
        _get_first_filters(network, len(window), channel_count),
        recording.channels if channel_count > 1 else (),
    )


def _is_image(tensor: Tensor, channel_count: int) -> bool:
    """Return whether a network's input has two long axes, besides any axis for the channels."""
    shape = tensor.shape[1:-1] if tensor.shape[-1] == channel_count else tensor.shape[1:]
    return sum(size > 1 for size in shape) == 2


def _get_window_shape(model: keras.Model) -> tuple[int | None, int]:
    """Return the model's input length, which is None if it is variable, and its channel count."""
    input_shapes = [tuple(tensor.shape[1:]) for tensor in getattr(model, "inputs", None) or []]
    if len(input_shapes) != 1 or len(input_shapes[0]) not in (1, 2):
        raise InputError(
            f"{model.name}: expected one input, of shape (window,) or (window, channels). "
            f"Received: {input_shapes}"
        )
    output_shapes = [tuple(tensor.shape[1:]) for tensor in getattr(model, "outputs", None) or []]
    if len(output_shapes) != 1 or len(output_shapes[0]) != 1 or output_shapes[0][0] < 2:
        raise InputError(
            f"{model.name}: expected one output, with a score for two or more classes. "
            f"Received: {output_shapes}"
        )
    length, *channel_axis = input_shapes[0]
    return length, (channel_axis[0] if channel_axis else None) or 1


def _extract_peak_window(recording: Recording, length: int) -> np.ndarray:
    signal = recording.signal
    if len(signal) < length:
        raise InputError(f"{recording.name}: has {len(signal)} samples, and a window is {length}")
    # Channels may have different units, so each is measured in its own standard deviations.
    z_scores = np.abs(signal - signal.mean(axis=0)) / np.maximum(signal.std(axis=0), EPSILON)
    peak = z_scores.argmax() // recording.channel_count
    start = np.clip(peak - length // 2, 0, len(signal) - length)
    return signal[start : start + length]


def _split_model(model: keras.Model) -> tuple[keras.Layer, keras.Model]:
    """Return our models' features and network. Any other model has identity features."""
    submodels = {layer.name: layer for layer in model.layers if isinstance(layer, keras.Model)}
    if {"features", "network"} <= set(submodels):
        return submodels["features"], submodels["network"]
    return keras.layers.Identity(), model


def _compute_logits(network: keras.Model, inputs: Tensor) -> Tensor:
    """Return the class scores before any softmax, for a batch of one."""
    last_layer = network.layers[-1]
    if isinstance(last_layer, keras.layers.Softmax) and not isinstance(network, keras.Sequential):
        return keras.Model(network.input, last_layer.input)(inputs)[0]
    outputs = ops.cast(network(inputs)[0], "float32")
    return ops.log(outputs + 1e-35) if are_probabilities(outputs) else outputs


def _normalize_magnitude(gradient: Tensor) -> np.ndarray:
    magnitude = np.abs(np.squeeze(gradient))
    return magnitude / (magnitude.max() or 1)


def _get_first_filters(
    network: keras.Model, window_length: int, channel_count: int
) -> np.ndarray | None:
    """Return the kernels of the first convolution over the whole signal or its image."""
    for layer in list_layers(network):
        is_convolution = isinstance(layer, keras.layers.Conv1D | keras.layers.Conv2D)
        if is_convolution and layer.trainable and layer.built:
            # A shorter signal, such as a wavelet band, has another sample rate.
            input_length = layer.get_build_config()["input_shape"][1] or window_length
            is_full_rate = layer.rank == 2 or input_length >= window_length
            if layer.kernel.shape[-2] == channel_count and is_full_rate:
                kernels = np.moveaxis(ops.convert_to_numpy(layer.kernel), (-1, -2), (0, 1))
                return kernels.reshape(-1, *kernels.shape[2:])
    return None
