"""Measures built models: their operation count, size and speed."""

import math
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path
from statistics import median

import keras
import numpy as np

from mdcnn_tf import backend, models
from mdcnn_tf.training import estimators, layer_graph


def count_flops(model: keras.Model) -> int | None:
    """Count the floating-point operations with which a model's network classifies one window.

    Args:
        model: A model from `models.build`. Its features, such as the DWT, are not counted.

    Returns:
        Two operations for each multiply-add of the convolutional, dense, recurrent and attention
        layers. None for a scikit-learn estimator.
    """
    if estimators.is_estimator(model):
        return None
    _, calls = layer_graph.inline_nested_models(model.get_layer("network"), training=False)
    return 2 * sum(map(_count_multiply_adds, calls))


def _count_multiply_adds(call: layer_graph.LayerCall) -> int:
    layer = call.layer
    kernel_size = sum(
        math.prod(weight.shape)
        for weight in getattr(layer, "weights", ())
        if len(weight.shape) > 1 and weight.name != "bias"
    )
    # These layers apply their kernels at each position of the input, and the others of the output.
    is_recurrent = isinstance(layer, keras.layers.RNN | keras.layers.Bidirectional)
    tensor = call.input if is_recurrent or "Transpose" in type(layer).__name__ else call.output
    position_count = math.prod(size or 1 for size in tensor.shape[1:-1])
    if isinstance(layer, keras.layers.MultiHeadAttention):  # counted as self-attention
        kernel_size += position_count * layer.num_heads * (layer.key_dim + layer.value_dim)
    return kernel_size * position_count


def measure_cost(
    model_name: str, window_length: int, class_count: int, batch_size: int
) -> dict[str, object]:
    """Measure an untrained model's size, and its time from raw windows to probabilities.

    Args:
        model_name: The model to build.
        window_length: The number of samples in a window.
        class_count: The number of outputs.
        batch_size: The number of windows that are timed together.

    Returns:
        A table row, with the microseconds per window in a batch and for a single window.
    """
    model = models.build_keras_model(model_name, window_length, class_count)
    model.jit_compile = keras.backend.backend() == "jax"  # or JAX runs one operation at a time
    windows = np.random.default_rng(0).standard_normal((batch_size, window_length), np.float32)
    with tempfile.TemporaryDirectory() as directory:
        model.save(path := Path(directory, "model.keras"))
        byte_count = path.stat().st_size
    # predict_on_batch returns NumPy arrays, so the timing includes a GPU's asynchronous work.
    predict = model.predict_on_batch
    return {
        "model": model_name,
        "parameters": model.count_params(),
        "megabytes": round(byte_count / 1e6, 2),
        "batch": batch_size,
        "us_batched": round(measure_median_seconds(lambda: predict(windows)) / batch_size * 1e6, 1),
        "us_alone": round(measure_median_seconds(lambda: predict(windows[:1])) * 1e6),
        "data": "untrained models on random input",
        "device": backend.get_device_name(),
    }


def measure_median_seconds(function: Callable[[], object], min_total_seconds: float = 1.0) -> float:
    """Return the median duration of at least three calls of `function`, after a warm-up call."""
    function()
    durations: list[float] = []
    while len(durations) < 3 or sum(durations) < min_total_seconds:
        durations.append(timeit.timeit(function, "gc.enable()", number=1))
    return median(durations)
