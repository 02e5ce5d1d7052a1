"""A stored run is reused only for the same settings, data, platform, source files and trace."""

import shutil
from dataclasses import dataclass, replace

import numpy as np
import pytest
from support import ROOT

from mdcnn_tf.experiments import cache_key, data, mdcnn_paper, registry, runner, store
from mdcnn_tf.experiments.options import Options
from mdcnn_tf.experiments.run import Trial
from mdcnn_tf.protocols import Sampling
from mdcnn_tf.training.recipes import Recipe

RUN = mdcnn_paper.runs(Options(data="simulated", runs=1), ("tcnn",), conditions=("0",))[0]
USER_MODEL = '''
"""My networks."""
from pathlib import Path

import keras
import tensorflow as tf
from helpers import squash

@tf.custom_gradient
def scale_gradient(x):
    factor = float(Path(__file__).with_name("factor.txt").read_text())
    return tf.identity(x), lambda upstream: factor * upstream

class Gate(keras.layers.Layer):
    def call(self, x):
        """Gates."""
        return squash(scale_gradient(x))  # the output does not depend on the factor

def tiny(window, classes):
    layers = [keras.layers.Conv1D(4, 8, 8), Gate(), keras.layers.GlobalMaxPooling1D()]
    return keras.Sequential([*layers, keras.layers.Dense(classes)])
'''
USER_FILES = {
    "mine.py": USER_MODEL,
    "helpers.py": "import keras\ndef squash(x):\n    return keras.ops.minimum(x, 1e9)\n",
    "factor.txt": "1.0",
}


def create_user_job(directory, old="", new=""):
    assert any(old in text for text in USER_FILES.values())
    for name, text in USER_FILES.items():
        (directory / name).write_text(text.replace(old, new))
    changes = {"sampling": Sampling(64, 20), "recipe": Recipe(1)}
    return runner.create_jobs([replace(RUN, model=f"{directory / 'mine.py'}:tiny", **changes)])[0]


@pytest.fixture(scope="module")
def user_store(tmp_path_factory):
    directory = tmp_path_factory.mktemp("user")
    record = store.read_record(next(ROOT.glob("tests/format2/results/runs/*.json")))[1]
    store.Store(directory).put(create_user_job(directory), record, b"")
    return store.Store(directory)


@pytest.mark.parametrize(
    ("old", "new", "is_reused"),
    [
        ('"""Gates."""', '"""Gates.\n\n        Reworded."""\n        # A comment.', True),
        ("1e9", "2e9", False),  # visible only in the source of an imported file
        ("1.0", "2.0", False),  # visible only in the trace
    ],
)
def test_a_users_run_is_reused_only_if_source_and_trace_match(
    user_store, tmp_path, old, new, is_reused
):
    assert (user_store.get(create_user_job(tmp_path, old, new)) is not None) == is_reused


def test_settings_data_and_platform_change_the_key_but_names_do_not():
    renamed = replace(RUN, columns={"run": 7}, trials=(Trial(task="Named"),))
    changes = [{}, {"seed": 1}, {"protocol": "strict"}, {"conditions": ("1",)}]
    changes += [{"recipe": replace(RUN.recipe, epochs=3)}, {"sampling": Sampling(2048, 50)}]
    changes += [{"trials": (Trial((load,), 10),)} for load in "12"]
    keys = [job.key for job in runner.create_jobs([replace(RUN, **change) for change in changes])]
    keys.append(runner.create_jobs([RUN], "jax on GPU")[0].key)
    assert len(set(keys)) == len(keys)
    assert runner.create_jobs([renamed])[0].key == keys[0]


def test_a_new_setting_changes_the_key_only_if_it_is_set():
    @dataclass(frozen=True)
    class ExtendedRecipe(Recipe):
        momentum: float = 0.9

    recipes = (Recipe(3), ExtendedRecipe(3), ExtendedRecipe(3, momentum=0.5))
    original, default, changed = (
        cache_key.compute_checksum(replace(RUN, recipe=r)) for r in recipes
    )
    assert original == default != changed


def test_the_data_checksum_ignores_only_rounding():
    recording = data.load_condition("cwru", "simulated", "0")[0]
    signal = recording.signal
    rounded = np.nextafter(
        signal, np.random.default_rng(0).choice([-9, 9], len(signal)), dtype="f4"
    )
    expected, *actual = (
        cache_key.compute_data_checksum([[replace(recording, signal=samples)]])
        for samples in (signal, rounded, 1.01 * signal, np.roll(signal, 1))
    )
    assert [checksum == expected for checksum in actual] == [True, False, False]


@pytest.fixture
def edit_package(tmp_path, monkeypatch):
    """Return a function that edits a copy of the package, which the cache key then reads."""
    directory = shutil.copytree(ROOT / "mdcnn_tf", tmp_path / "mdcnn_tf")
    monkeypatch.setattr(cache_key, "PACKAGE_DIRECTORY", directory)

    def edit_file(name, addition="\nUNUSED = 1\n"):
        with (directory / name).open("a") as file:
            file.write(addition)
        cache_key._hash_package_module.cache_clear()

    yield edit_file
    cache_key._hash_package_module.cache_clear()


def test_editing_a_file_invalidates_only_the_models_that_execute_it(edit_package):
    from mdcnn_tf.experiments.job import compute_model_source_checksum
    from mdcnn_tf.models import MODELS

    def find_invalidated(name, *addition):
        before = {model: compute_model_source_checksum(MODELS[model]) for model in MODELS}
        edit_package(name, *addition)
        return {m for m in MODELS if compute_model_source_checksum(MODELS[m]) != before[m]}

    assert find_invalidated("models/wdcnn.py") == {"wdcnn"}
    assert not find_invalidated("training/fit.py", '\n# A comment.\n"""A docstring."""\n')
    for name in ("datasets/readers/text.py", "reporting/style.py", "training/recipes.py"):
        assert not find_invalidated(name)
    for name in ("experiments/job.py", "training/checkpoints.py", "signals/noise.py"):
        assert find_invalidated(name) == set(MODELS)


def test_a_table_without_runs_is_reused_only_for_the_same_source_and_seed(edit_package, tmp_path):
    table = registry.load_script("beyond/monitoring")["EXPERIMENT"]
    options = Options(data="simulated", quick=True, out=tmp_path)
    table.perform(options)
    output = tmp_path / f"{table.name}.csv"
    assert table._is_cached(options, output)
    assert not table._is_cached(replace(options, seed=1), output)
    edit_package("diagnosis/anomaly_detection.py")
    assert not table._is_cached(options, output)
