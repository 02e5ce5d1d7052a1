"""AdaBN adapts a trained model to a new load or speed, using windows that have no labels."""

import math
from typing import Any

import keras
import numpy as np
from keras import ops

from mdcnn_tf.errors import InputError
from mdcnn_tf.signals.windows import Windows
from mdcnn_tf.training import layer_graph

MAX_BATCH_SAMPLES = 2**21
MAX_BATCH_SIZE = 512


def require_batch_normalizations(model: keras.Model) -> list[keras.Layer]:
    """Return the model's batch-normalisation layers, including nested ones.

    Raises:
        InputError: If it has none.
    """
    if layers := _list_batch_normalizations(model):
        return layers
    raise InputError(f"{model.name} has no batch normalisation, so AdaBN has nothing to adapt")


def _list_batch_normalizations(root: Any) -> list[keras.Layer]:
    layers = layer_graph.list_layers(root)
    return [layer for layer in layers if isinstance(layer, keras.layers.BatchNormalization)]


class _TrainingMode(keras.layers.Wrapper):
    """Calls one layer in training mode. The rest of the model, such as dropout, is unaffected."""

    def call(self, inputs: Any) -> Any:
        return self.layer(inputs, training=True)

    def compute_output_spec(self, inputs: Any) -> Any:
        return self.layer(inputs)


def _use_batch_statistics(layer: keras.Operation, *args: Any, **kwargs: Any) -> Any:
    if _list_batch_normalizations(layer) and len(args) == 1:
        return _TrainingMode(layer)(*args)
    return layer(*args, **kwargs)


def apply_adabn(model: keras.Model, windows: Windows) -> None:
    """Replace the model's batch-normalisation statistics with those of `windows`.

    No label is read, and no weight is trained.

    Args:
        model: A model that takes raw windows. It is changed in place.
        windows: Windows whose classes have about the same proportions as in training.

    Raises:
        InputError: If the model has no batch normalisation.
    """
    AdaBN(model).apply(model, windows)


class AdaBN:
    """Applies `apply_adabn` to any model that has the layers of `model`. JAX compiles it once."""

    def __init__(self, model: keras.Model) -> None:
        self.model = model
        self.layers = require_batch_normalizations(model)
        inlined, _ = layer_graph.inline_nested_models(model, training=False)
        self.measuring_model, _ = layer_graph.rewrite_graph(inlined, _use_batch_statistics)
        self.measure_batch = self._measure_batch
        if keras.backend.backend() == "jax":
            import jax

            self.measure_batch = jax.jit(self._measure_batch)

    def apply(self, model: keras.Model, windows: Windows) -> None:
        batch_size = min(MAX_BATCH_SIZE, MAX_BATCH_SAMPLES // windows.length)
        # Shuffle, so that each batch has about the same statistics as all the windows together.
        order = np.random.default_rng(0).permutation(len(windows))
        values = [ops.convert_to_tensor(variable.numpy()) for variable in model.variables]
        moments = [
            self.measure_batch(values, windows[indices].samples())
            for indices in np.array_split(order, math.ceil(len(order) / batch_size))
        ]
        rows = np.stack(list(map(ops.convert_to_numpy, moments)), axis=1)
        mean, variance = rows[0].mean(axis=0), rows[1].mean(axis=0) + rows[0].var(axis=0)
        start = 0
        for layer in _list_batch_normalizations(model):
            stop = start + layer.moving_mean.shape[0]
            layer.moving_mean.assign(mean[start:stop])
            layer.moving_variance.assign(variance[start:stop])
            start = stop

    def _measure_batch(self, values: list, batch: Any) -> Any:
        """Return a row with every layer's means, and a row with their variances."""
        settings = [(layer.momentum, layer.trainable) for layer in self.layers]
        try:
            for layer in self.layers:
                layer.momentum = 0.0  # the moving statistics are then those of this batch
                layer.trainable = True
            with keras.StatelessScope(list(zip(self.model.variables, values, strict=True))):
                self.measuring_model(batch)
                moments = [
                    ops.stack([x.moving_mean.value, x.moving_variance.value]) for x in self.layers
                ]
            return ops.concatenate(moments, axis=1)
        finally:
            for layer, (momentum, trainable) in zip(self.layers, settings, strict=True):
                layer.momentum = momentum
                layer.trainable = trainable
