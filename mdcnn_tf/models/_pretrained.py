"""Reads and writes the trained weights that are packaged with the papers' models."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import keras
import numpy as np

from mdcnn_tf.errors import InputError
from mdcnn_tf.files import write_atomically
from mdcnn_tf.training.layer_graph import list_layers

OUTPUT_LAYER = "logits"


@dataclass(frozen=True)
class WeightsInfo:
    """What a set of packaged weights was trained on, and how it scored.

    Args:
        class_names: The class of each output.
        sample_rate: The sample rate of the training recordings, in Hz.
        window: The number of samples in a window.
        test_accuracy: The fraction of the run's test windows that these weights classify correctly.
        settings: The `settings` of the run's record.
    """

    class_names: list[str]
    sample_rate: float
    window: int
    test_accuracy: float
    settings: dict[str, Any]


def read_weights_info(path: Path) -> WeightsInfo:
    """Return the metadata in a file from `write_weights`."""
    with np.load(path) as arrays:
        return WeightsInfo(**json.loads(arrays["info"].item()))


def write_weights(path: Path, network: keras.Model, info: WeightsInfo) -> None:
    """Write a network's weights, by layer name, and their metadata to an .npz file."""
    arrays: dict[str, Any] = {"info": json.dumps(asdict(info))}
    for layer in network.layers:
        arrays |= {
            f"{layer.name}.{index}": array for index, array in enumerate(layer.get_weights())
        }
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        np.savez_compressed(file, **arrays)


def load_weights(path: Path, model: keras.Model) -> None:
    """Load a file from `write_weights` into a model from `models.build`.

    If the class counts are equal, the model gets the attributes `class_names` and `sample_rate`.
    Otherwise its output layer keeps its random weights, for fine-tuning.

    Raises:
        InputError: If the model has a layer that the trained network did not have.
    """
    info = read_weights_info(path)
    has_same_classes = model.output_shape[1] == len(info.class_names)
    with np.load(path) as arrays:
        for layer in model.get_layer("network").layers:
            if has_same_classes or layer.name != OUTPUT_LAYER:
                indices = range(len(layer.weights))
                try:
                    layer.set_weights([arrays[f"{layer.name}.{index}"] for index in indices])
                except (KeyError, ValueError):
                    raise InputError(
                        f"{model.name}: {path.name} has no weights that fit its layer {layer.name}"
                    ) from None
                layer.has_packaged_weights = bool(layer.weights)
    if has_same_classes:
        model.class_names = info.class_names
        model.sample_rate = info.sample_rate


def has_packaged_weights(model: Any) -> bool:
    """Return whether any layer of a model, ours or a user's, starts from packaged weights."""
    return any(getattr(layer, "has_packaged_weights", False) for layer in list_layers(model))
