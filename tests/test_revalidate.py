"""`make revalidate` accepts refactorings of a copy of the package, and rejects changed results."""

import json
import os
import shutil
from functools import cache

import pytest
from support import ROOT, run_python

from mdcnn_tf.experiments import store, traces

# This configuration has batch normalisation, early stopping and noise.
CONFIGURATION = (
    "wdcnn published none {window: 2048, batch: 32, rate: 0.001} early stopping, test noise"
)


@cache
def find_record():
    paths = sorted(ROOT.glob("figures/runs/wdcnn-*.json"))
    return next(
        p for p in paths if traces.describe_configuration(store.read_record(p)[0]) == CONFIGURATION
    )


@pytest.fixture
def package(tmp_path):
    (tmp_path / "figures/runs").mkdir(parents=True)
    shutil.copy(find_record(), tmp_path / "figures/runs")
    shutil.copy(ROOT / "figures/traces.json", tmp_path / "figures")
    return shutil.copytree(ROOT / "mdcnn_tf", tmp_path / "mdcnn_tf")


def replace_text(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")


def run_revalidate(package):
    """Return the finished process, and the source checksums that it added."""
    path = package / "experiments/validated.json"
    before = json.loads(path.read_bytes())[CONFIGURATION]
    environment = os.environ | {"PYTHONPATH": str(package.parent)}
    command = ["-B", "-m", "mdcnn_tf.experiments.revalidate", "figures"]
    process = run_python(*command, cwd=package.parent, env=environment)
    after = json.loads(path.read_bytes())[CONFIGURATION]
    assert after[: len(before)] == before
    record_copy = package.parent / "figures/runs" / find_record().name
    assert record_copy.read_bytes() == find_record().read_bytes()
    return process, after[len(before) :]


def test_a_rename_and_a_moved_file_are_accepted(package):
    replace_text(package / "training/fit.py", "batch_seed", "order_seed")
    (package / "training/adam.py").rename(package / "training/fused_adam.py")
    for name in ("objective", "tensorflow_epochs"):
        replace_text(package / f"training/{name}.py", "training.adam", "training.fused_adam")
    process, added_checksums = run_revalidate(package)
    assert process.returncode == 0, process.stderr
    assert len(added_checksums) == 1


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("experiments/run_data.py", "set_random_seed(seed)", "set_random_seed(0)"),
        ("training/adam.py", "1e-7", "1e-8"),
        ("models/layers.py", "momentum=0.9", "momentum=0.91"),
        ("training/callbacks.py", ">= self.patience", "> self.patience"),
        ("experiments/run_data.py", "trial.snr_db, rng", "trial.snr_db + 0.5, rng"),
    ],
    ids=["seed", "Adam epsilon", "momentum", "stopping rule", "noise level"],
)
def test_a_changed_computation_is_rejected_and_its_runs_are_named(package, name, old, new):
    replace_text(package / name, old, new)
    # The test above compiles with XLA, which takes several seconds.
    replace_text(package / "experiments/revalidate.py", "compile=True", "compile=False")
    process, added_checksums = run_revalidate(package)
    assert (process.returncode, added_checksums) == (1, [])
    assert find_record().name in process.stderr
