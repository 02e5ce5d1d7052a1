"""Saves the state of a training after each epoch, so that it can resume after an interruption."""

import json
import logging
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import keras
import numpy as np

from mdcnn_tf.files import write_atomically

History = dict[str, list[float]]

# TensorFlow's operations whose random state lives in the process, not in a variable.
STATEFUL_RANDOM_OPERATION = re.compile(r"Random.*|(Parameterized)?TruncatedNormal|Multinomial")

log = logging.getLogger(__name__)


@dataclass
class TrainingState:
    """What a training has produced so far."""

    history: History = field(default_factory=dict)
    best_weights: list[np.ndarray] = field(default_factory=list)
    variable_values: list[np.ndarray] = field(default_factory=list)  # only when read from a file
    seconds: float = 0.0  # the duration of the finished epochs, and of any pretraining

    @property
    def epoch_count(self) -> int:
        return len(self.history.get("loss", []))


def list_variables(model: keras.Model) -> list[keras.Variable]:
    """Return the weights, the random layers' seeds, and the optimiser's moments and step count."""
    return [*model.variables, *model.optimizer.variables]


def save_state(path: Path, state: TrainingState, model: keras.Model) -> None:
    """Write `state` and the variables of the compiled `model` to `path`."""
    arrays = [*state.best_weights, *map(keras.ops.convert_to_numpy, list_variables(model))]
    with write_atomically(path) as temporary_path:
        history = json.dumps(state.history)
        best_count = len(state.best_weights)
        np.savez(temporary_path, *arrays, history=history, at=best_count, seconds=state.seconds)


def load_state(path: Path | None) -> TrainingState:
    """Return the state saved at `path`, or an empty one if the file is missing or corrupt."""
    if not (path and path.is_file()):
        return TrainingState()
    try:
        with path.open("rb") as file, np.load(file) as saved:
            arrays = [saved[f"arr_{index}"] for index in range(len(saved) - 3)]
            history = json.loads(saved["history"].item())
            best_weights, variable_values = arrays[: saved["at"]], arrays[saved["at"] :]
            return TrainingState(history, best_weights, variable_values, saved["seconds"].item())
    except (BadZipFile, EOFError, KeyError, ValueError):
        log.warning(f"{path}: corrupt, so its run starts again")
        return TrainingState()


def restore_variables(model: keras.Model, state: TrainingState) -> None:
    """Assign the saved values to the variables of a compiled model, if `state` has any."""
    if state.variable_values:
        for variable, value in zip(list_variables(model), state.variable_values, strict=True):
            variable.assign(value)


def has_untracked_state(
    model: keras.Model, inputs: Any, step: Callable, label_shape: tuple[int, ...] = ()
) -> bool:
    """Return whether `step(inputs, labels)` uses state that `model` does not own, as `tf.random`.

    No checkpoint can restore such state. The step is traced with the shapes of `inputs`, not run.
    """
    if keras.backend.backend() != "tensorflow":
        return False
    import tensorflow as tf

    specs = keras.tree.map_structure(lambda x: tf.TensorSpec(x.shape), inputs)
    labels = tf.TensorSpec((None, *label_shape), tf.float32 if label_shape else tf.int32)
    function = tf.function(step).get_concrete_function(specs, labels)
    graph = function.graph.as_graph_def()
    nodes = [*graph.node, *(node for body in graph.library.function for node in body.node_def)]
    owned = [*model.variables, *model.metrics_variables]
    owned += model.optimizer.variables if model.compiled else []
    return any(STATEFUL_RANDOM_OPERATION.fullmatch(node.op) for node in nodes) or bool(
        set(map(id, function.variables)) - {id(variable.value) for variable in owned}
    )
