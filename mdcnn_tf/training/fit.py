"""The steps of a training, from top to bottom."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np

from mdcnn_tf.progress import ProgressLogger
from mdcnn_tf.signals.windows import Windows
from mdcnn_tf.training import checkpoints, objective
from mdcnn_tf.training.batches import Batches
from mdcnn_tf.training.callbacks import HistoryCallback
from mdcnn_tf.training.checkpoints import History, TrainingState
from mdcnn_tf.training.domain_adaptation import Alignment
from mdcnn_tf.training.epochs import Epochs, Logs, Task
from mdcnn_tf.training.keras_epochs import KerasEpochs
from mdcnn_tf.training.prediction import accuracy, predict
from mdcnn_tf.training.recipes import Recipe

__all__ = ["History", "Trainer", "Training", "accuracy", "count_steps", "fit", "predict"]

PRETRAINING_RATIO = 0.25  # epochs of reconstruction for each epoch of classification


def fit(
    model: keras.Model,
    train: Windows,
    recipe: Recipe,
    seed: int = 0,
    watch: Mapping[str, Windows] | None = None,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    checkpoint: Path | None = None,
    alignment: Alignment | None = None,
) -> History:
    """Train a model in place.

    Args:
        model: A model from `models.build`.
        train: The training windows.
        recipe: The epochs, batch size, learning rate and augmentation.
        seed: The seed of the windows' order and their augmentation.
        watch: Named sets of windows whose accuracy is measured after each epoch. A recipe with
            early stopping needs one named "validation". The others do not affect the training.
        callbacks: Keras callbacks, which are called for the training and for each epoch.
        checkpoint: A file through which an interrupted training reaches the same result.
        alignment: Unlabelled windows of another condition, and the method that adapts to them.

    Returns:
        A list under "loss" with each epoch's loss, and a list of accuracies for each name in
        `watch`.
    """
    training = Training(model, train, recipe, seed, watch, callbacks, checkpoint, alignment)
    Trainer().train([training])
    return training.state.history


def count_steps(recipe: Recipe, train: Windows) -> int:
    """Return the number of batches in one epoch."""
    return recipe.steps or math.ceil(len(train) / recipe.batch_size)


class Training:
    """One model's training, ready for a `Trainer`. The arguments are those of `fit`."""

    def __init__(
        self,
        model: keras.Model,
        train: Windows,
        recipe: Recipe,
        seed: int = 0,
        watch: Mapping[str, Windows] | None = None,
        callbacks: Sequence[keras.callbacks.Callback] = (),
        checkpoint: Path | None = None,
        alignment: Alignment | None = None,
    ) -> None:
        self.recipe = recipe
        network = model.get_layer("network")
        self.custom = objective.get_custom_training(network)
        rng = np.random.default_rng(seed)
        step_count = count_steps(recipe, train)

        # 1. Give the network its loss and its optimiser.
        total_step_count = recipe.epochs * step_count
        compiled = self._compile(
            *objective.create_objective(network, recipe, total_step_count, alignment)
        )

        # 2. Resume from the checkpoint, if that can be done exactly.
        self.state = checkpoints.load_state(checkpoint)
        if self.state.epoch_count and self._has_untracked_state(compiled, network):
            self.state = TrainingState()
        checkpoints.restore_variables(compiled, self.state)
        self.seconds_before_resuming = self.state.seconds

        # 3. An autoencoder first learns to reconstruct its input.
        self.pretraining_task = None
        if getattr(network, "pretraining_loss", None):
            epoch_count = math.ceil(PRETRAINING_RATIO * min(recipe.epochs, 20))
            batch_seed = int(rng.integers(2**32))
            batches = Batches(train, replace(recipe, epochs=epoch_count), step_count, batch_seed)
            optimizer = objective.create_optimizer(recipe, epoch_count * step_count)
            loss_model = self._compile(network.pretraining_loss(network), lambda _, x: x, optimizer)
            if not self.state.epoch_count:
                self.pretraining_task = Task(model, loss_model, batches, {})

        # 4. Then the network learns to classify.
        batch_seed = int(rng.integers(2**32))
        unlabeled = alignment.target if alignment else None
        batches = Batches(train, recipe, step_count, batch_seed, self.state.epoch_count, unlabeled)
        self.task = Task(model, compiled, batches, watch or {})
        history_callback = HistoryCallback(self.state, recipe.patience, checkpoint)
        self.callbacks = keras.callbacks.CallbackList(
            [*callbacks, history_callback], model=compiled
        )

    @property
    def needs_keras_fit(self) -> bool:
        """Whether the model has its own training step, or anything else that only Keras runs."""
        return bool(self.custom and self.custom.needs_keras_fit)

    @property
    def is_finished(self) -> bool:
        return self.state.epoch_count >= self.recipe.epochs or self.task.objective.stop_training

    def end_epoch(self, logs: Logs) -> None:
        """Pass an epoch's logs to the callbacks."""
        model, compiled, _, watch = self.task
        if self.state.epoch_count + 1 == self.recipe.epochs and compiled.optimizer.use_ema:
            compiled.optimizer.finalize_variable_values(compiled.trainable_weights)
            logs |= {name: accuracy(model, watch[name]) for name in watch}
        self.callbacks.on_epoch_end(self.state.epoch_count, logs)
        compiled.stop_training = self.is_finished

    def _compile(
        self, model: keras.Model, loss: Callable, optimizer: keras.Optimizer
    ) -> keras.Model:
        if not self.needs_keras_fit:
            model.compile(optimizer, loss, jit_compile=False)
        if not model.optimizer.built:
            model.optimizer.build(model.trainable_variables)
        return model

    def _has_untracked_state(self, compiled: keras.Model, network: keras.Model) -> bool:
        is_one_hot = self.needs_keras_fit and self.custom and self.custom.uses_one_hot_labels
        return checkpoints.has_untracked_state(
            compiled,
            network.input,
            lambda *batch: compiled.train_step(batch),
            network.output_shape[1:] if is_one_hot else (),
        )


class Trainer:
    """Runs trainings that have one network and one recipe, and compiles their loop only once.

    Args:
        always_compile: Whether TensorFlow uses XLA on a CPU even for a short training.
    """

    def __init__(self, always_compile: bool = False) -> None:
        self.always_compile = always_compile
        self._epochs: dict[tuple[bool, int], Epochs] = {}

    def train(self, trainings: Sequence[Training]) -> None:
        """Train to the end. With JAX, `trainings` may be several with the same number of steps."""
        start_time = time.perf_counter()
        if tasks := [t.pretraining_task for t in trainings if t.pretraining_task]:
            epochs = self.get_epochs(trainings[0], tasks[0]).train(tasks)
            epoch_count = tasks[0].batches.recipe.epochs
            progress = ProgressLogger(f"{tasks[0].model.name}, pretraining", epoch_count)
            for epoch_index in range(epoch_count):
                progress.begin_epoch()
                next(epochs)
                progress.end_epoch(epoch_index)

        for training in trainings:
            training.callbacks.on_train_begin()
        active = [training for training in trainings if not training.is_finished]
        stack = list(active)
        epochs = self.get_epochs(trainings[0]).train([training.task for training in stack])
        while active:
            for training in active:
                training.callbacks.on_epoch_begin(training.state.epoch_count)
            for training, logs in zip(stack, next(epochs), strict=True):
                if training in active:
                    seconds = (time.perf_counter() - start_time) / len(trainings)
                    training.state.seconds = training.seconds_before_resuming + seconds
                    training.end_epoch(logs)
            active = [training for training in active if not training.is_finished]
        for training in trainings:
            training.callbacks.on_train_end()

    def get_epochs(self, training: Training, pretraining_task: Task | None = None) -> Epochs:
        """Return the backend's loop for a training, or for its pretraining."""
        if training.needs_keras_fit:
            return KerasEpochs()
        task = pretraining_task or training.task
        key = (task is pretraining_task, task.batches.step_count)
        if key not in self._epochs:
            if keras.backend.backend() == "jax":
                from mdcnn_tf.training.jax_epochs import JaxEpochs

                self._epochs[key] = JaxEpochs(task)
            else:
                from mdcnn_tf.training.tensorflow_epochs import TensorFlowEpochs

                self._epochs[key] = TensorFlowEpochs(task, self.always_compile)
        return self._epochs[key]
