"""The .keras file: raw windows in, probabilities out, with the metadata inside."""

import json
import math
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras.saving import get_registered_object

from mdcnn_tf.diagnosis.metadata import ModelMetadata, deserialize_metadata
from mdcnn_tf.diagnosis.saved_model import open_model_archive
from mdcnn_tf.errors import InputError
from mdcnn_tf.files import write_atomically
from mdcnn_tf.models.familiarity import Familiarity, build_spectral_shape_model

NOVELTY_LAYER = "familiarity"  # the last layer of a model from `train`; it stores the metadata
SAMPLES_PER_BATCH = 2**19
MAX_BATCH_SIZE = 256
# Keras 3.16 writes these config entries, and 3.13 rejects them. Omitting a default has no effect.
NEW_DEFAULTS = (
    *(("input_axes", None), ("output_axes", None), ("quantization_config", None)),
    *(("renorm", False), ("renorm_clipping", None), ("renorm_momentum", 0.99)),
)


def add_novelty_layer(
    model: keras.Model, metadata: ModelMetadata, weights: list[np.ndarray]
) -> keras.Model:
    """Append the layer that stores a classifier's metadata and detects novel windows.

    Args:
        model: A trained model from raw windows to probabilities.
        metadata: The model's metadata.
        weights: The prototypes and their radii, from `novelty.fit_prototypes`.

    Returns:
        A model with the same input and output, which is ready to save.
    """
    layer = Familiarity(len(weights[0]), metadata.serialize(), name=NOVELTY_LAYER)
    spectral_shapes = build_spectral_shape_model(metadata.window, metadata.channel_count)(
        model.input
    )
    probabilities, *_ = layer([model.output, spectral_shapes])
    layer.set_weights(weights)
    return keras.Model(model.input, probabilities, name=model.name)


def read_metadata(model: keras.Model, path: Path) -> ModelMetadata | None:
    """Return the metadata of a model from `train`, or else None. Error messages name `path`."""
    if NOVELTY_LAYER not in [layer.name for layer in model.layers]:
        return None
    return deserialize_metadata(model.get_layer(NOVELTY_LAYER).card, path)


# Keras accepts only UTF-8 paths that end in ".keras" in lower case, and treats some names as URLs.
# So both functions give it a temporary file.
def save_model(model: keras.Model, path: Path) -> None:
    """Write a .keras file atomically."""
    with write_atomically(path) as temporary_path, tempfile.TemporaryDirectory() as directory:
        model.save(keras_path := Path(directory, "model.keras"))
        shutil.copyfile(keras_path, temporary_path)


def load_model(path: Path, custom_objects: dict[str, Any] | None = None) -> keras.Model:
    """Load a .keras file, without running code that the file contains or names.

    Args:
        path: The .keras file.
        custom_objects: Maps the names of the user's layers and functions to them.

    Returns:
        The uncompiled model.

    Raises:
        InputError: If the file is missing or corrupt, or needs code that is not available.
    """
    with open_model_archive(path) as archive, tempfile.TemporaryDirectory() as directory:
        with zipfile.ZipFile(keras_path := Path(directory, "model.keras"), "w") as copy:
            config = json.loads(archive.read("config.json"), object_hook=_remove_new_defaults)
            copy.writestr("config.json", json.dumps(config))
            for name in set(archive.namelist()) - {"config.json"}:
                copy.writestr(name, archive.read(name))
        try:
            model = keras.saving.load_model(
                keras_path, custom_objects, compile=False, safe_mode=True
            )
        except Exception as error:
            if message := _describe_custom_code(config, custom_objects, error):
                raise InputError(f"{path}: {message}") from error
            raise
    model.jit_compile = False  # on a GPU, XLA would recompile for each batch size
    return model


def _describe_custom_code(
    config: dict, custom_objects: dict[str, Any] | None, error: Exception
) -> str | None:
    """Return why the user's code in a model's `config` did not load, or None if it has none."""
    entries = list(_find_custom_entries(config))
    if not entries:
        return None
    hint = (
        "build the model with `mdcnn_tf.models.build` or your own code, call its `load_weights` "
        "on this file, and use that model"
    )
    if any(entry["class_name"] == "__lambda__" for entry in entries):
        return f"holds a Python lambda, and code in a file is never run. Instead, {hint}."
    names = {str(entry.get("registered_name") or entry["class_name"]) for entry in entries}
    if missing := [
        name for name in sorted(names) if not get_registered_object(name, custom_objects)
    ]:
        return (
            f"holds {', '.join(missing)}, whose code is not part of Keras or of mdcnn-tf. In "
            f"Python, pass `custom_objects` to `load_model` or `explain`; or {hint}."
        )
    return (
        f"Keras cannot restore {', '.join(sorted(names))} from the saved configuration "
        f"({type(error).__name__}); `get_config` may be incomplete. Instead, {hint}."
    )


def _find_custom_entries(config: Any) -> Iterator[dict]:
    """Yield each serialised lambda, function and class that is neither Keras's nor ours."""
    if isinstance(config, dict):
        package = str(config.get("module")).partition(".")[0]
        is_foreign = "module" in config and package not in ("keras", "mdcnn_tf")
        if is_foreign and config.get("class_name") == "function":
            yield config | {"registered_name": config["config"]}
        elif is_foreign or config.get("class_name") == "__lambda__":
            yield config
        config = [value for key, value in config.items() if key != "compile_config"]
    if isinstance(config, list):
        for value in config:
            yield from _find_custom_entries(value)


def _remove_new_defaults(config: dict) -> dict:
    return {name: value for name, value in config.items() if (name, value) not in NEW_DEFAULTS}


def check_serializable(model: keras.Model, name: str) -> None:
    """Check, before training, that a model could be loaded in safe mode.

    Args:
        model: The model to check.
        name: Its name in the error message.

    Raises:
        InputError: If it contains a Lambda or a custom layer.
    """
    try:
        config_json = json.dumps(keras.saving.serialize_keras_object(model))
        keras.saving.deserialize_keras_object(json.loads(config_json), safe_mode=True)
    except Exception as error:
        raise InputError(
            f"{name}: a saved model never runs a user's code, so it may hold only Keras's own "
            "layers and `keras.ops`, and no Lambda or custom layer"
        ) from error


class KerasModel:
    """An open .keras file from `train`. It is a `SavedModel`."""

    def __init__(self, path: Path) -> None:
        self.model = load_model(path)
        with open_model_archive(path):  # reports malformed metadata as corruption
            metadata = read_metadata(self.model, path)
        if metadata is None:
            raise InputError(
                f"{path}: a Keras model, but not one from `mdcnn train`, so its classes and sample "
                "rate are unknown. `mdcnn_tf.load_model` opens it."
            )
        self.card = metadata
        self.all_outputs = keras.Model(self.model.input, self.model.get_layer(NOVELTY_LAYER).output)
        self.all_outputs.jit_compile = False

    def __call__(self, windows: np.ndarray) -> tuple[np.ndarray, ...]:
        batch_size = min(MAX_BATCH_SIZE, max(1, SAMPLES_PER_BATCH // math.prod(windows.shape[1:])))
        batches = np.split(windows, range(batch_size, len(windows), batch_size))
        results = map(self._predict_batch, batches)
        return tuple(np.concatenate(output) for output in zip(*results, strict=True))

    def _predict_batch(self, batch: np.ndarray) -> list[np.ndarray]:
        # For a batch size of 1, TensorFlow selects oneDNN's unoptimised convolution on AVX2.
        padded_batch = batch.repeat(2, axis=0) if len(batch) == 1 else batch
        return [output[: len(batch)] for output in self.all_outputs.predict_on_batch(padded_batch)]
