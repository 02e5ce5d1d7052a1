"""Short trainings on JAX. Keras selects its backend on import, so they run in a subprocess."""

import json
import os
import sys
import tempfile
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import keras
import numpy as np
import pytest
from keras import layers
from support import RATE, ROOT, run_python, simulate_vibration

from mdcnn_tf import models, protocols
from mdcnn_tf.experiments import data, mdcnn_paper, planning, stacking
from mdcnn_tf.experiments.execute import Execution, execute_stack
from mdcnn_tf.experiments.options import Options
from mdcnn_tf.signals.recording import Recording
from mdcnn_tf.training.adabn import apply_adabn
from mdcnn_tf.training.fit import Trainer, accuracy, fit
from mdcnn_tf.training.objective import get_custom_training
from mdcnn_tf.training.recipes import Recipe

WINDOW_LENGTH = 1024
TARGET_GAIN = 7
# Blocking TensorFlow proves that this code path does not use it, and saves its import time.
PROGRAM = """
import json, sys
sys.modules["tensorflow"] = None
import test_jax
print(json.dumps(test_jax.train_models() | test_jax.train_stack()))
"""


def create_split(gain=1):
    labels = ("normal", "outer")
    recordings = [
        Recording(gain * simulate_vibration(label), RATE, label, label) for label in labels
    ]
    return protocols.strict(recordings, protocols.Sampling(WINDOW_LENGTH, 100), 0)


def build_compiled_network(window, classes):
    network = keras.Sequential(
        [
            keras.Input((window, 1)),
            layers.BatchNormalization(momentum=0.5, name="norm"),
            layers.Conv1D(8, 32, 16, activation="relu"),
            layers.GlobalMaxPooling1D(),
            layers.Dense(classes, activation="softmax"),
        ]
    )
    network.compile(keras.optimizers.SGD(0.1), "categorical_crossentropy")
    return network


def train_models():
    """Train both models with this process's backend, and return the measurements."""
    keras.utils.set_random_seed(0)
    split = create_split()
    built_in = models.build("mdcnn", WINDOW_LENGTH, 2)
    history = fit(built_in, split.train, Recipe(2, steps=15))

    definition = models.Architecture("", build_compiled_network)
    compiled = models.build("compiled", WINDOW_LENGTH, 2, architecture=definition)
    fit(compiled, split.train, Recipe(2, steps=30))
    network = get_custom_training(compiled.get_layer("network")).model
    results = {
        "backend": keras.backend.backend(),
        "losses": history["loss"],
        "built-in accuracy": accuracy(built_in, split.test),
        "compiled accuracy": accuracy(compiled, split.test),
        "optimizer steps": int(network.optimizer.iterations),
    }

    target = create_split(TARGET_GAIN)
    apply_adabn(compiled, target.train)
    return results | {
        "adapted variance": float(network.get_layer("norm").moving_variance[0]),
        "adapted accuracy": accuracy(compiled, target.test),
    }


def build_dropout_network(window, classes):
    # A bias before batch normalisation has no gradient, so Adam would amplify its rounding errors.
    hidden = [
        layers.Conv1D(4, 16, 8, use_bias=False),
        layers.BatchNormalization(),
        layers.Dropout(0.2),
    ]
    hidden += [layers.MaxPooling1D(), layers.ReLU(), layers.Flatten(), layers.Dense(8, "relu")]
    return keras.Sequential([keras.Input((window, 1)), *hidden, layers.Dense(classes)])


def build_random_network(window, classes):
    scaling = layers.Rescaling(np.random.uniform(1, 2))
    return keras.Sequential(
        [keras.Input((window, 1)), scaling, layers.Flatten(), layers.Dense(classes)]
    )


def train_stack():
    """Train three runs singly, as a stack, and as a stack that resumes at different epochs."""
    architecture = models.Architecture("", build_dropout_network)
    recipe = Recipe(12, patience=2, learning_rate=0.01)
    runs = [
        replace(run, conditions=("0",), sampling=protocols.Sampling(64, 40), recipe=recipe)
        for run in mdcnn_paper.runs(Options(data="simulated", runs=3, models=["tcnn"]))
    ]
    trainer = Trainer()

    def execute(selected_runs, directory=None, callbacks=()):
        executions = [
            Execution(
                run,
                data.load_run_recordings(run),
                architecture,
                directory and Path(directory, f"{run.seed}.npz"),
                callbacks,
            )
            for run in selected_runs
        ]
        return execute_stack(executions, trainer)

    def interrupt(epoch, _):
        if epoch == 2:
            raise KeyboardInterrupt

    results = {"single": [execute([run])[0] for run in runs], "stacked": execute(runs)}
    # Without early stopping, no best weights would hide an epoch too many.
    fixed_runs = [replace(run, recipe=Recipe(3, augment=True)) for run in runs]
    trainer = Trainer()
    results["uninterrupted"] = execute(fixed_runs)
    with tempfile.TemporaryDirectory() as directory:
        with suppress(KeyboardInterrupt):
            callback = keras.callbacks.LambdaCallback(on_epoch_begin=interrupt)
            execute(fixed_runs[:1], directory, [callback])
        results["resumed"] = execute(fixed_runs, directory)

    def list_stack_sizes(builder, stack_size, free_bytes, last_run=runs[2]):
        definition = models.Architecture("", builder)
        jobs = [planning.create_local_job(run, definition) for run in [*runs[:2], last_run]]
        return list(map(len, stacking.create_stacks(jobs, stack_size, free_bytes)))

    longer_run = replace(runs[2], sampling=protocols.Sampling(64, 80))
    results["stack sizes"] = {
        "CPU": list_stack_sizes(build_dropout_network, None, 0),
        "--stack 2": list_stack_sizes(build_dropout_network, 2, 0),
        "much memory": list_stack_sizes(build_dropout_network, None, 10**9),
        "little memory": list_stack_sizes(build_dropout_network, None, 1000),
        "other shapes": list_stack_sizes(build_dropout_network, 3, 0, longer_run),
        "random constant": list_stack_sizes(build_random_network, 3, 0),
    }
    return results


@pytest.fixture(scope="module")
def results():
    jax_directory = Path(sys.prefix, "jax")  # where `make test` installs it
    if not (jax_directory.is_dir() or find_spec("jax") or "CI" in os.environ):
        pytest.skip("needs JAX")
    search_path = os.pathsep.join([str(ROOT), str(jax_directory)])
    environment = os.environ | {
        "KERAS_BACKEND": "jax",
        "JAX_PLATFORMS": "cpu",
        "XLA_FLAGS": "--xla_backend_optimization_level=0",  # compiling is most of the time
        "PYTHONPATH": search_path,
    }
    process = run_python("-c", PROGRAM, cwd=ROOT / "tests", env=environment)
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)


def test_built_in_model_converges(results):
    assert results["backend"] == "jax"
    assert results["losses"][-1] < results["losses"][0]
    assert results["built-in accuracy"] > 0.9


def test_compiled_model_trains_with_its_own_optimizer_and_loss(results):
    assert results["optimizer steps"] == 60
    assert results["compiled accuracy"] > 0.9


def test_adabn_adapts_to_a_gain(results):
    expected = np.var(create_split(TARGET_GAIN).train.samples())
    assert results["adapted variance"] == pytest.approx(expected, rel=1e-3)
    assert results["adapted accuracy"] > 0.9


def test_stacked_runs_may_resume_at_different_epochs(results):
    for actual, expected in zip(results["resumed"], results["uninterrupted"], strict=True):
        assert actual["history"]["loss"] == pytest.approx(expected["history"]["loss"], rel=1e-4)
        assert actual["trials"][0]["loss"] == pytest.approx(expected["trials"][0]["loss"], rel=1e-4)


def test_a_stacked_run_equals_the_same_run_alone(results):
    assert len({record["epochs"] for record in results["single"]}) > 1
    for actual, expected in zip(results["stacked"], results["single"], strict=True):
        assert actual["history"]["loss"] == pytest.approx(expected["history"]["loss"], rel=1e-4)
        assert actual["history"]["validation"] == expected["history"]["validation"]
        assert actual["trials"][0]["confusion"] == expected["trials"][0]["confusion"]


def test_only_runs_with_one_network_and_shape_are_stacked(results):
    assert results["stack sizes"] == {
        "CPU": [1, 1, 1],
        "--stack 2": [2, 1],
        "much memory": [3],
        "little memory": [1, 1, 1],
        "other shapes": [2, 1],
        "random constant": [1, 1, 1],
    }
