"""Runs each epoch as one TensorFlow graph, which XLA compiles where that is faster."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from statistics import fmean
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from mdcnn_tf import backend
from mdcnn_tf.features import pipeline
from mdcnn_tf.signals.windows import Windows
from mdcnn_tf.training import prediction, rewriting
from mdcnn_tf.training.adam import FusedAdam
from mdcnn_tf.training.batches import Batches, create_buffer, load_windows
from mdcnn_tf.training.checkpoints import list_variables
from mdcnn_tf.training.epochs import Logs, Task

MIN_CPU_XLA_STEPS = 4000  # compiling takes several seconds, which a shorter training cannot repay

log = logging.getLogger(__name__)


class TensorFlowEpochs:
    """Implements `Epochs` for one task at a time. A later task overwrites the first's variables.

    Args:
        task: The task whose model is traced.
        always_compile: Whether a short training on a CPU uses XLA, if a long one would.
    """

    def __init__(self, task: Task, always_compile: bool = False) -> None:
        self.model, self.objective = task.model, task.objective
        self.features = self.model.get_layer("features")
        self.window_length = task.batches.windows.length
        recipe = task.batches.recipe
        is_long = always_compile or task.batches.step_count * recipe.epochs >= MIN_CPU_XLA_STEPS
        self.on_gpu = not backend.is_tensorflow_on_cpu()
        # XLA would ignore the seed of `tf.random`.
        use_xla = (self.on_gpu or is_long) and not rewriting.has_untracked_state(self.objective)
        if use_xla:
            self.network = rewriting.replace_layers(self.objective, training=True)
            use_xla = self.on_gpu or rewriting.is_faster_with_cpu_xla(self.network)
        self._create_functions(use_xla)

    def _create_functions(self, use_xla: bool) -> None:
        if not use_xla:
            is_selected = rewriting.is_wide_convolution
            self.network = rewriting.replace_layers(self.objective, True, is_selected)
        self.uses_xla = use_xla
        # A user's loss may need AutoGraph, which slows tracing.
        autograph = not isinstance(self.objective.optimizer, FusedAdam)
        self.train_epoch = tf.function(self._train_epoch, autograph=autograph, jit_compile=use_xla)
        network = self.model.get_layer("network")
        if use_xla and self.on_gpu:
            network = rewriting.replace_layers(network, training=False)
        self.predict_batch = tf.function(
            lambda windows: network(self.features(windows), training=False),
            autograph=False,
            jit_compile=use_xla and self.on_gpu,
        )

    def train(self, tasks: Sequence[Task]) -> Iterator[list[Logs]]:
        ((_, objective, batches, watch),) = tasks
        watch_batches = {
            name: list(map(tf.identity, prediction.generate_batches(watch[name]))) for name in watch
        }
        data, plans = self._prepare_data(batches)
        variables, traced_variables = list_variables(objective), list_variables(self.objective)
        while True:
            _copy_values(variables, traced_variables)
            epoch_plans = islice(plans, batches.plans_per_epoch)
            logs = {"loss": fmean(self._train_or_fall_back(data, plan) for plan in epoch_plans)}
            _copy_values(traced_variables, variables)
            for name, windows in watch.items():
                probabilities = self._predict_batches(watch_batches[name])
                logs[name] = prediction.compute_accuracy(probabilities, windows)
            yield [logs]

    def predict(
        self, models: Sequence[keras.Model], window_sets: Sequence[Windows]
    ) -> list[np.ndarray]:
        (model,), (windows,) = models, window_sets
        _copy_values(model.variables, self.model.variables)
        return [self._predict_batches(prediction.generate_batches(windows))[: len(windows)]]

    def _predict_batches(self, batches: Iterable) -> np.ndarray:
        return np.concatenate([self.predict_batch(batch) for batch in batches])

    def _prepare_data(self, batches: Batches) -> tuple[Any, Iterator]:
        """Return the data on the device, and the series of plans or of orders of examples."""
        windows = batches.windows
        if batches.is_static and pipeline.fits_in_memory(self.features, len(windows)):
            dataset = pipeline.make_dataset(windows, self.features, len(windows), shuffle=False)
            examples = tf.nest.map_structure(tf.identity, dataset.get_single_element())
            return examples, batches.generate_orders()
        buffer, recordings = create_buffer([batches])
        return recordings, batches.generate_plans(buffer)

    def _load_batch(self, data: Any, step_plan: Any) -> tuple[Any, tf.Tensor]:
        if not isinstance(step_plan, dict):
            return tf.nest.map_structure(lambda tensor: tf.gather(tensor, step_plan), data)
        windows = load_windows(data, step_plan, self.window_length)
        return self.features(windows), step_plan["labels"]

    def _train_or_fall_back(self, data: Any, plan: Any) -> tf.Tensor:
        try:
            return self.train_epoch(data, plan)
        except (tf.errors.InvalidArgumentError, tf.errors.UnimplementedError) as error:
            if not self.uses_xla:
                raise
            cause = error.message.strip().splitlines()[0][:300]
            log.warning(f"XLA cannot compile {self.model.name}, so it trains without XLA: {cause}")
            self._create_functions(use_xla=False)
            return self.train_epoch(data, plan)

    def _train_epoch(self, data: Any, plan: Any) -> tf.Tensor:
        step_count = tf.nest.flatten(plan)[0].shape[0]

        def take_step(step: tf.Tensor, total_loss: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            step_plan = tf.nest.map_structure(lambda array: array[step], plan)
            return step + 1, total_loss + self._train_step(*self._load_batch(data, step_plan))

        _, total_loss = tf.while_loop(
            lambda step, _: step < step_count,
            take_step,
            (tf.constant(0), tf.constant(0.0)),
            parallel_iterations=1,
        )
        return total_loss / step_count

    def _train_step(self, inputs: Any, labels: tf.Tensor) -> tf.Tensor:
        objective = self.objective
        with tf.GradientTape() as tape:
            loss = objective.compute_loss(inputs, labels, self.network(inputs, training=True))
            scaled_loss = objective.optimizer.scale_loss(loss)
        weights = objective.trainable_variables
        objective.optimizer.apply(tape.gradient(scaled_loss, weights), weights)
        return tf.cast(loss, tf.float32)


def _copy_values(sources: list[keras.Variable], targets: list[keras.Variable]) -> None:
    for source, target in zip(sources, targets, strict=True):
        if source is not target:
            target.assign(source)
