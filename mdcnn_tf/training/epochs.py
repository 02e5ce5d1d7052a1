"""What `fit` needs from a backend's training loop."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

import keras
import numpy as np

from mdcnn_tf.signals.windows import Windows
from mdcnn_tf.training.batches import Batches

Logs = dict[str, float]  # an epoch's mean loss, and its accuracy on each watched set of windows


class Task(NamedTuple):
    """One model to train, and its data."""

    model: keras.Model  # maps windows to probabilities
    objective: keras.Model  # shares its weights, takes features, and has a loss and an optimiser
    batches: Batches
    watch: Mapping[str, Windows]


class Epochs(Protocol):
    """A training loop. It is compiled for one task, and serves any task with the same layers."""

    def train(self, tasks: Sequence[Task]) -> Iterator[list[Logs]]:
        """For each `next`, train one epoch. A task with `stop_training` keeps its values."""

    def predict(
        self, models: Sequence[keras.Model], window_sets: Sequence[Windows]
    ) -> list[np.ndarray]:
        """Return each model's probabilities for its own set of windows."""
