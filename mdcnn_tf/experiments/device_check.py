"""Trains briefly on each device, to show that an installation works and how fast it is."""

import time
from collections.abc import Sequence
from contextlib import closing
from typing import NamedTuple

import keras
import numpy as np

from mdcnn_tf import datasets, models, protocols
from mdcnn_tf.experiments.workers import Worker
from mdcnn_tf.gpus import Gpu
from mdcnn_tf.training.fit import Trainer, Training, predict
from mdcnn_tf.training.recipes import Recipe

STEPS_PER_EPOCH = {"mdcnn": 200, "mlkdce-pbilstm": 30}  # in each of two epochs
TOLERANCE = 0.01  # the allowed difference in a probability; GPUs multiply with less precision


class DeviceCheckResult(NamedTuple):
    """The outcome of training one model on one device."""

    model: str
    device: str
    windows_per_second: float
    loss_decreased: bool
    max_difference: float = 0  # from the CPU's probabilities, with equal weights

    @property
    def passed(self) -> bool:
        return self.loss_decreased and self.max_difference <= TOLERANCE


def check_devices(gpus: Sequence[Gpu]) -> list[DeviceCheckResult]:
    """Train both papers' models on simulated signals, on one CPU core and on each of `gpus`.

    Each device has its own worker. In a process that sees a GPU, Keras would use cuDNN for the
    reference too.
    """
    results = []
    with closing(Worker()) as cpu_worker:
        for name in STEPS_PER_EPOCH:
            results.append(cpu_worker.call(_train_briefly, name)[0])
        for gpu in gpus:
            with closing(Worker(gpu)) as gpu_worker:
                for name in STEPS_PER_EPOCH:
                    result, weights, outputs = gpu_worker.call(_train_briefly, name)
                    expected = cpu_worker.call(_predict_with_weights, name, weights)
                    difference = float(np.abs(outputs - expected).max())
                    results.append(
                        result._replace(device=f"gpu:{gpu.name}", max_difference=difference)
                    )
    return results


def _create_model_and_split(model_name: str) -> tuple[keras.Model, protocols.Split]:
    recordings = datasets.load("uestc", ["1200"], datasets.SIMULATED)
    window_length = models.get_architecture(model_name).window_for(recordings[0].rate)
    split = protocols.strict(recordings, protocols.Sampling(window_length, 160), seed=0)
    keras.utils.set_random_seed(0)
    return models.build_keras_model(model_name, window_length, len(split.classes)), split


def _train_briefly(model_name: str) -> tuple[DeviceCheckResult, list[np.ndarray], np.ndarray]:
    """Return the result, the trained weights, and their probabilities on the test windows."""
    model, split = _create_model_and_split(model_name)
    recipe = Recipe(epochs=2, steps=STEPS_PER_EPOCH[model_name])
    end_times = []
    timer = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: end_times.append(time.perf_counter())
    )
    training = Training(model, split.train, recipe, callbacks=[timer])
    trainer = Trainer()
    trainer.train([training])
    (outputs,) = trainer.get_epochs(training).predict([model], [split.test])
    # The first epoch includes compiling, so only the second is timed.
    rate = STEPS_PER_EPOCH[model_name] * recipe.batch_size / (end_times[1] - end_times[0])
    first_loss, second_loss = training.state.history["loss"]
    result = DeviceCheckResult(model_name, "cpu", rate, second_loss < first_loss)
    return result, model.get_weights(), outputs


def _predict_with_weights(model_name: str, weights: list[np.ndarray]) -> np.ndarray:
    model, split = _create_model_and_split(model_name)
    model.set_weights(weights)
    return predict(model, split.test)
