"""Trains a stack of models as one JAX computation: `scan` repeats a step, and `vmap` stacks it."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

import jax
import keras
import numpy as np

from mdcnn_tf.signals.windows import Windows
from mdcnn_tf.training import prediction, rewriting
from mdcnn_tf.training.batches import Plan, create_buffer, load_windows
from mdcnn_tf.training.checkpoints import list_variables
from mdcnn_tf.training.epochs import Logs, Task
from mdcnn_tf.training.prefetching import prefetch

Values = list[Any]  # an array for each variable


class JaxEpochs:
    """Implements `Epochs` for any number of tasks that have the layers and shapes of `task`."""

    def __init__(self, task: Task) -> None:
        self.model, self.objective = task.model, task.objective
        self.window_length = task.batches.windows.length
        self.variables = list_variables(self.objective)
        self.network = rewriting.replace_layers(self.objective, training=True)
        self.train_epoch = jax.jit(jax.vmap(self._train_epoch, in_axes=(0, None, 0)))
        self.predict_batch = jax.jit(jax.vmap(self._predict_batch))

    def train(self, tasks: Sequence[Task]) -> Iterator[list[Logs]]:
        variable_lists = [list_variables(task.objective) for task in tasks]
        epochs = self._generate_epochs(tasks, variable_lists)
        for values, logs in epochs if len(tasks) == 1 else prefetch(epochs):
            # The callbacks only read the variables, so they can stay in the host's memory.
            with keras.device("cpu:0"):
                for index, task in enumerate(tasks):
                    if not task.objective.stop_training:
                        for variable, stacked in zip(variable_lists[index], values, strict=True):
                            variable.assign(stacked[index])
            yield logs

    def predict(
        self, models: Sequence[keras.Model], window_sets: Sequence[Windows]
    ) -> list[np.ndarray]:
        values = _stack_values([model.get_layer("network").variables for model in models])
        outputs = self._predict_batches(values, _stack_batches(window_sets))
        return [rows[: len(windows)] for rows, windows in zip(outputs, window_sets, strict=True)]

    def _generate_epochs(
        self, tasks: Sequence[Task], variable_lists: list[list[keras.Variable]]
    ) -> Any:
        """Yield the stacked values of the variables and each task's logs, after each epoch."""
        buffer, samples = create_buffer([task.batches for task in tasks])
        watch_batches = {
            name: list(_stack_batches([task.watch[name] for task in tasks]))
            for name in tasks[0].watch
        }
        plans = zip(*(task.batches.generate_plans(buffer) for task in tasks), strict=True)
        stacked_plans = prefetch(jax.tree.map(lambda *arrays: np.stack(arrays), *p) for p in plans)
        values = None
        while True:
            if values is None or len(tasks) == 1:  # a single task's callback may set a variable
                values = _stack_values(variable_lists)
            losses = []
            for plan in islice(stacked_plans, tasks[0].batches.plans_per_epoch):
                values, plan_losses = self.train_epoch(values, samples, plan)
                losses.append(plan_losses.block_until_ready())  # or plans would queue up in memory
            value_by_id = dict(zip(map(id, self.variables), values, strict=True))
            logs = [{"loss": loss} for loss in np.mean(losses, axis=0).tolist()]
            for name, batches in watch_batches.items():
                network_values = [value_by_id[id(v)] for v in self._network_variables]
                outputs = self._predict_batches(network_values, batches)
                for task, task_logs, rows in zip(tasks, logs, outputs, strict=True):
                    task_logs[name] = prediction.compute_accuracy(rows, task.watch[name])
            yield jax.device_get(values), logs

    def _train_epoch(self, values: Values, samples: jax.Array, plan: Plan) -> tuple[Values, Any]:
        def take_step(values: Values, step_plan: Plan) -> tuple[Values, jax.Array]:
            # A GPU's default, TF32, would move a spectrum's weakest bands by several dB.
            with jax.default_matmul_precision("float32"):
                windows = load_windows(samples, step_plan, self.window_length)
                inputs = self.model.get_layer("features")(windows)
            with jax.default_matmul_precision("default"):
                return self._train_step(values, inputs, step_plan["labels"])

        values, losses = jax.lax.scan(take_step, values, plan)
        return values, losses.mean()

    def _train_step(self, values: Values, inputs: Any, labels: jax.Array) -> tuple[Values, Any]:
        objective = self.objective
        weights = objective.trainable_variables

        def compute_loss(weight_values: Values) -> tuple[jax.Array, tuple[jax.Array, Values]]:
            mapping = [*zip(self.variables, values, strict=True)]
            mapping += zip(weights, weight_values, strict=True)
            with keras.StatelessScope(mapping, collect_losses=True) as scope:
                loss = objective.compute_loss(inputs, labels, self.network(inputs, training=True))
                scaled_loss = objective.optimizer.scale_loss(loss)
            return scaled_loss, (loss, list(map(scope.get_current_value, self.variables)))

        def select_values(variables: list[keras.Variable]) -> Values:
            return [value_by_id[id(variable)] for variable in variables]

        value_by_id = dict(zip(map(id, self.variables), values, strict=True))
        gradients, (loss, new_values) = jax.grad(compute_loss, has_aux=True)(select_values(weights))
        weight_values, optimizer_values = objective.optimizer.stateless_apply(
            select_values(objective.optimizer.variables), gradients, select_values(weights)
        )
        value_by_id = dict(zip(map(id, self.variables), new_values, strict=True))
        updated_variables = [*weights, *objective.optimizer.variables]
        value_by_id |= zip(
            map(id, updated_variables), [*weight_values, *optimizer_values], strict=True
        )
        return select_values(self.variables), loss

    @cached_property
    def _network_variables(self) -> list[keras.Variable]:
        return self.model.get_layer("network").variables

    @cached_property
    def _inference_network(self) -> keras.Model:
        return rewriting.replace_layers(self.model.get_layer("network"), training=False)

    def _predict_batch(self, values: Values, windows: jax.Array) -> jax.Array:
        with jax.default_matmul_precision("float32"):
            inputs = self.model.get_layer("features")(windows)
        mapping = list(zip(self._network_variables, values, strict=True))
        with keras.StatelessScope(mapping), jax.default_matmul_precision("default"):
            return self._inference_network(inputs, training=False)

    def _predict_batches(self, values: Values, batches: Iterable[jax.Array]) -> np.ndarray:
        _ = self._inference_network  # it must be built outside the trace
        return np.hstack(jax.device_get([self.predict_batch(values, batch) for batch in batches]))


def _stack_values(variable_lists: list[list[keras.Variable]]) -> Values:
    columns = zip(*variable_lists, strict=True)
    return jax.device_put([np.stack([variable.numpy() for variable in c]) for c in columns])


def _stack_batches(window_sets: Sequence[Windows]) -> Iterator[jax.Array]:
    window_count = max(map(len, window_sets))
    streams = (prediction.generate_batches(windows, window_count) for windows in window_sets)
    return (jax.device_put(np.stack(batches)) for batches in zip(*streams, strict=True))
