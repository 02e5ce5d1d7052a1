"""Runs each epoch through Keras's own `fit`, for a model that has its own training step."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import keras
import numpy as np

from mdcnn_tf.signals.windows import Windows
from mdcnn_tf.training import objective, prediction
from mdcnn_tf.training.batches import create_buffer, load_windows
from mdcnn_tf.training.epochs import Logs, Task


class KerasEpochs:
    """Implements `Epochs` for one task at a time."""

    def train(self, tasks: Sequence[Task]) -> Iterator[list[Logs]]:
        ((model, training_model, batches, watch),) = tasks
        custom = objective.get_custom_training(model.get_layer("network"))
        buffer, samples = create_buffer([batches])

        def load_batch(step_plan: dict[str, np.ndarray]) -> tuple[Any, Any]:
            windows = load_windows(samples, step_plan, batches.windows.length)
            labels = step_plan["labels"]
            labels = custom.encode_labels(labels, model.output_shape[1]) if custom else labels
            return model.get_layer("features")(windows), labels

        step_plans = (
            {name: plan[name][step] for name in plan}
            for plan in batches.generate_plans(buffer)
            for step in range(len(plan["labels"]))
        )
        while True:
            epoch = (load_batch(plan) for plan in islice(step_plans, batches.step_count))
            history = training_model.fit(
                epoch, steps_per_epoch=batches.step_count, shuffle=False, verbose=0
            ).history
            # A custom `train_step` may report its loss under another name, or not at all.
            names = sorted((name for name in history if "loss" in name), key=len)
            logs = {"loss": history[names[0]][0] if names else 0.0}
            yield [logs | {name: prediction.accuracy(model, watch[name]) for name in watch}]

    def predict(
        self, models: Sequence[keras.Model], window_sets: Sequence[Windows]
    ) -> list[np.ndarray]:
        return list(map(prediction.predict, models, window_sets))
