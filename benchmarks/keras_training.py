"""Training rates of this package and of plain Keras, in windows per second."""

import math
import os
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from stopwatch import measure_call_rate

BATCH_SIZE = 32
CLASS_COUNT = 12
STEPS_PER_CALL = 20


def _build_model(name: str) -> tuple[Any, Any]:
    """Return a model, and simulated training windows for it."""
    from mdcnn_tf import datasets, models, protocols

    sampling = protocols.Sampling(models.get_architecture(name).window_for(12_000), 100)
    split = protocols.published(datasets.load("cwru", ["0"], datasets.SIMULATED), sampling, 0)
    return models.build(name, sampling.length, CLASS_COUNT), split.train


def start_backend() -> None:
    from mdcnn_tf import backend

    backend.initialize_keras(threads=1)


@cache
def _make_steps_function(name: str) -> Callable[[], object]:
    from mdcnn_tf.training.fit import Trainer, Training
    from mdcnn_tf.training.recipes import Recipe

    model, windows = _build_model(name)
    # So few windows have their features computed beforehand.
    training = Training(model, windows[:BATCH_SIZE], Recipe(1, steps=STEPS_PER_CALL))
    epochs = Trainer(always_compile=True).get_epochs(training).train([training.task])
    return lambda: next(epochs)


def measure_steps(name: str, seconds: float) -> float:
    """Return the rate of our training steps alone, on a fixed batch."""
    return STEPS_PER_CALL * BATCH_SIZE * measure_call_rate(_make_steps_function(name), seconds)


def measure_run(name: str, data: str | None, seed: int, epochs: int | None) -> float:
    """Return the rate of a worker's run of Table 5 or task F, from the split to the saved model."""
    from mdcnn_tf.architectures import get_architecture
    from mdcnn_tf.experiments import job, mdcnn_paper, mlkdce_paper, overrides, runner
    from mdcnn_tf.experiments.data import load_run_recordings
    from mdcnn_tf.experiments.options import Options

    options = Options(data=data, models=[name], runs=1, seed=seed, epochs=epochs)
    uses_images = get_architecture(name).window == mlkdce_paper.WINDOW
    if uses_images and epochs:  # even a quarter has too many images to cache, as a full run has
        options = replace(options, fraction=0.25)
    runs = (
        mlkdce_paper.create_runs(options, (name,), "F")
        if uses_images
        else mdcnn_paper.runs(options)
    )
    jobs = runner.create_jobs(overrides.apply_overrides(lambda _: runs, options))
    run = jobs[0].run
    recordings = load_run_recordings(run)
    with tempfile.TemporaryDirectory() as directory:
        start_time = time.perf_counter()
        checkpoint = Path(directory, "checkpoint.npz")
        ((record, _),) = job.run_jobs(jobs, [recordings], [checkpoint], always_compile=True)
        seconds = time.perf_counter() - start_time
    steps = run.recipe.steps or math.ceil(record["train_windows"] / BATCH_SIZE)
    return record["epochs"] * steps * BATCH_SIZE / seconds


@cache
def _make_fit_function(name: str) -> tuple[Callable[[], object], int]:
    import keras

    environment = dict(os.environ)
    from mdcnn_tf.models.layers import FusedBatchNormalization

    for variable in set(os.environ) - set(environment):  # undo the package's TensorFlow settings
        del os.environ[variable]

    def make_standard_layer(layer: keras.Layer) -> keras.Layer:
        is_fused = isinstance(layer, FusedBatchNormalization)
        return (keras.layers.BatchNormalization if is_fused else type(layer)).from_config(
            layer.get_config()
        )

    model, windows = _build_model(name)
    network = keras.models.clone_model(
        model.get_layer("network"), clone_function=make_standard_layer
    )
    network.compile("adam", "sparse_categorical_crossentropy")
    inputs = model.get_layer("features").predict_on_batch(windows.samples())
    return lambda: network.fit(inputs, windows.labels, BATCH_SIZE, 10, verbose=0), 10 * len(windows)


def measure_plain_fit(name: str, seconds: float) -> float:
    """Return the rate of standard layers and `fit` on all cores, with precomputed features."""
    fit, window_count = _make_fit_function(name)
    return window_count * measure_call_rate(fit, seconds)
