import fcntl
import gc
import os
import pickle
import threading
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import settings
from support import RATE, simulate_vibration
from threadpoolctl import threadpool_limits

import mdcnn_tf
from mdcnn_tf import backend
from mdcnn_tf.experiments.workers import SINGLE_THREAD_ENVIRONMENT
from mdcnn_tf.training import recipes

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
# Each pytest process has one core, and idle BLAS threads would busy-wait on the other's.
os.environ.update(SINGLE_THREAD_ENVIRONMENT)
threadpool_limits(1)
backend.initialize_keras(threads=1)  # before any test imports Keras


def pytest_collection_finish():
    # The imported libraries have half a million objects, which each garbage collection would scan.
    gc.freeze()


@pytest.fixture(scope="session")
def trained(tmp_path_factory, testrun_uid):
    """Return a directory with simulated data/ and a robust model, and that model's scores."""
    directory = tmp_path_factory.getbasetemp().parent / f"trained-{testrun_uid}"
    scores_path = directory.with_suffix(".pickle")
    with directory.with_suffix(".lock").open("w") as lock_file:
        fcntl.flock(lock_file, fcntl.LOCK_EX)  # only the first pytest process trains
        if not scores_path.exists():
            scores_path.write_bytes(pickle.dumps(train_model(directory)))
    return directory, pickle.loads(scores_path.read_bytes())


def train_model(directory):
    for label in ("normal", "inner", "outer"):
        (directory / "data" / label).mkdir(parents=True)
        for seed in range(3):
            np.save(
                directory / "data" / label / f"{seed}.npy", simulate_vibration(label, seed=seed)
            )
    scores = mdcnn_tf.train(directory / "data", directory / "model.keras", rate=RATE, epochs=1)
    mdcnn_tf.export(directory / "model.keras", directory / "model.tflite")
    return scores


@pytest.fixture
def short_epochs(monkeypatch):
    """Give each epoch of the robust recipe a quarter of its steps."""
    monkeypatch.setattr(recipes, "ROBUST", replace(recipes.ROBUST, steps=120))


@pytest.fixture
def inline_workers(monkeypatch):
    """Train in this process, which saves each worker's import of TensorFlow."""
    lock = threading.Lock()  # Keras's seeds are global

    def call(function, *args):
        with lock:
            return function(*args)

    monkeypatch.setattr("mdcnn_tf.experiments.workers.Worker", lambda gpu: Mock(call=call))
