import json
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import keras
import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import LocalCluster
from support import ROOT, needs_recordings, run_cli, run_python, split_run

from mdcnn_tf import InputError
from mdcnn_tf.experiments import data, execute, mdcnn_paper, runner, store
from mdcnn_tf.experiments.options import Options
from mdcnn_tf.experiments.results import tabulate_results
from mdcnn_tf.experiments.run import Trial
from mdcnn_tf.experiments.run_data import perturb_windows
from mdcnn_tf.protocols import Sampling
from mdcnn_tf.training.fit import Trainer, predict
from mdcnn_tf.training.recipes import Recipe

TABLE5 = ROOT / "paper_experiments/table5.py"
CUSTOM_LAYER_SOURCE = """
import keras

class Magnitude(keras.layers.Layer):
    def call(self, x):
        return keras.ops.abs(x)

def tiny(window, classes):
    layers = [keras.layers.Conv1D(4, 32, 16), Magnitude(), keras.layers.GlobalMaxPooling1D()]
    return keras.Sequential([keras.Input((window, 1)), *layers, keras.layers.Dense(classes)])
"""
MINIMAL_SYSTEM_SCRIPT = """
import os, sys, time
sys.modules["psutil"] = None
from mdcnn_tf.experiments.workers import Worker
worker = Worker()
worker.call(exec, "import os; os.getppid = lambda parent=os.getppid(): parent")  # as on Windows
worker.pipe.send((time.sleep, (600,)))
"""


def create_small_runs(count=3):
    runs = mdcnn_paper.runs(Options(data="simulated", runs=count, models=["tcnn"]), ("tcnn",))
    overrides = {"conditions": ("0",), "sampling": Sampling(512, 200), "recipe": Recipe(2)}
    return [replace(run, **overrides) for run in runs]


def execute_run(run, trainer=None):
    execution = execute.Execution(run, data.load_run_recordings(run))
    return execution.model, execute.execute_stack([execution], trainer)[0]


def read_accuracies(runs, directory):
    return tabulate_results(runner.create_jobs(runs), store.Store(directory)).accuracy.tolist()


@pytest.mark.parametrize(
    ("model", "recipe"),
    [("tcnn", Recipe(2)), ("robust", Recipe(1, steps=20, anneal=True, augment=True))],
)
def test_a_reused_trainer_gives_the_same_result_as_a_new_one(model, recipe):
    first, second = (replace(run, model=model, recipe=recipe) for run in create_small_runs(2))
    standalone, record = execute_run(second)
    trainer = Trainer()
    execute_run(first, trainer)
    reused, reused_record = execute_run(second, trainer)
    assert len(trainer._epochs) == 1 and reused_record == record
    for pair in zip(reused.get_weights(), standalone.get_weights(), strict=True):
        np.testing.assert_array_equal(*pair)


def test_cached_and_streamed_features_give_the_same_result(monkeypatch):
    (run,) = create_small_runs(1)
    in_memory = execute_run(run)[1]
    monkeypatch.setattr("mdcnn_tf.features.pipeline.MAX_CACHE_BYTES", 0)
    assert execute_run(run)[1] == in_memory


def wait_until(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)


@pytest.fixture(scope="module")
def reference_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("one")
    runner.train_missing_runs(create_small_runs(), store.Store(directory), worker_count=1)
    return directory


def test_two_workers_agree_with_one_and_a_failed_run_does_not_abort_the_others(
    reference_directory, tmp_path
):
    runs = create_small_runs()
    broken = replace(runs[0], protocol="strict", sampling=Sampling(16_384, 200))
    with pytest.raises(InputError, match=r"1 of 4 runs failed.*too short"):
        runner.train_missing_runs([broken, *runs], store.Store(tmp_path), worker_count=2)
    assert read_accuracies(runs, tmp_path) == read_accuracies(runs, reference_directory)
    assert len(set(read_accuracies(runs, tmp_path))) > 1


def test_dask_agrees_though_a_worker_and_a_child_are_killed(reference_directory, tmp_path):
    (model_path := tmp_path / "mine.py").write_text(CUSTOM_LAYER_SOURCE)
    user_run = replace(create_small_runs()[0], model=f"{model_path}:tiny")
    run_store = store.Store(tmp_path)
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as dask, ThreadPoolExecutor() as threads:
        job = threads.submit(
            runner.train_missing_runs,
            [*create_small_runs(), user_run],
            run_store,
            None,
            dask.scheduler_address,
        )
        first, second = dask.workers.values()
        wait_until(lambda: all(worker.processing for worker in dask.scheduler.workers.values()))
        model_path.unlink()  # as on another machine
        wait_until(lambda: list_worker_processes(second.pid))
        list_worker_processes(second.pid)[0].kill()
        psutil.Process(first.pid).kill()
        jobs = job.result(timeout=240)
    assert read_accuracies(create_small_runs(), tmp_path) == read_accuracies(
        create_small_runs(), reference_directory
    )
    assert run_store.get(jobs[-1])["parameters"] == 33 * 4 + 5 * 12


def list_worker_processes(pid):
    """Return the training processes that a process has started."""
    return [
        child for child in psutil.Process(pid).children() if "popen_loky" in str(child.cmdline())
    ]


def test_a_record_matches_its_saved_model(reference_directory):
    run_store = store.Store(reference_directory)
    (job,) = runner.create_jobs(create_small_runs(1))
    run, record = store.read_record(run_store.get_record_path(job))
    assert run == replace(job.run, columns={})
    assert {"tensorflow", "python"} <= set(record["versions"])
    assert len(record["history"]["loss"]) == 2
    assert run_store.get_record_path(job).stat().st_size < 4000
    test = split_run(run).test
    predicted = predict(keras.saving.load_model(run_store.get_model_path(job)), test).argmax(axis=1)
    expected = np.histogram2d(test.labels, predicted, [range(13)] * 2)[0]
    np.testing.assert_array_equal(record["trials"][0]["confusion"], expected)
    assert record["trials"][0]["accuracy"] == np.mean(predicted == test.labels)
    assert not list(reference_directory.glob("*.npz"))


def test_a_stored_run_plots_identically_without_its_model_file(
    reference_directory, tmp_path, caplog
):
    directory = shutil.copytree(reference_directory, tmp_path / "runs")
    path = next(directory.glob("*.json"))
    run_cli("runs", path, "--plot", tmp_path / "first.png")
    path.with_suffix(".keras").unlink()
    run_cli("runs", path, "--plot", tmp_path / "second.png")
    assert "no t-SNE" not in caplog.text
    assert (tmp_path / "first.png").read_bytes() == (tmp_path / "second.png").read_bytes()


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda contents: [],
        lambda contents: contents | {"result": {}},
        lambda contents: contents | {"result": contents["result"] | {"trials": []}},
        lambda contents: contents | {"result": contents["result"] | {"seconds": "many"}},
        lambda contents: contents | {"settings": None},
    ],
)
def test_a_record_of_the_wrong_shape_counts_as_missing(
    reference_directory, tmp_path, corrupt, caplog
):
    (job,) = runner.create_jobs(create_small_runs(1))
    run_store = store.Store(tmp_path)
    contents = json.loads(store.Store(reference_directory).get_record_path(job).read_text())
    run_store.get_record_path(job).write_text(json.dumps(corrupt(contents)))
    assert run_store.get(job) is None
    assert f"{run_store.get_record_path(job)}: not the record of a run" in caplog.text


def test_a_record_of_a_later_format_is_neither_read_nor_replaced(tmp_path):
    (job,) = runner.create_jobs(create_small_runs(1))
    run_store = store.Store(tmp_path)
    run_store.get_record_path(job).write_text('{"format": 99}')
    with pytest.raises(InputError, match="format 99 by a newer mdcnn-tf"):
        runner.train_missing_runs(create_small_runs(1), run_store)


@pytest.mark.parametrize(("number", "count"), [(1, 4), (2, 1), (3, 1)])
def test_records_of_each_format_can_be_listed(number, count, capsys):
    directory = ROOT / f"tests/format{number}/results"
    run_cli("runs", directory, "--json")
    rows = json.loads(capsys.readouterr().out)
    assert len(rows) == count
    for row in rows:
        contents = json.loads((directory / f"runs/{row['record']}.json").read_text())
        assert row["accuracy"] == pytest.approx(
            contents["result"]["trials"][0]["accuracy"], abs=1e-6
        )


def test_pruning_moves_only_unplanned_runs(reference_directory, tmp_path):
    run_store = store.Store(shutil.copytree(reference_directory, tmp_path / "runs"))
    (run_store.directory / "notes.json").write_text("mine")
    (job,) = runner.create_jobs(create_small_runs(1))
    run_store.prune(runner.create_jobs(create_small_runs(1), "jax on GPU"))
    left = {
        run_store.get_record_path(job),
        run_store.get_model_path(job),
        run_store.directory / "notes.json",
        run_store.directory / "dropped",
    }
    assert set(run_store.directory.iterdir()) == left
    assert len(list((run_store.directory / "dropped").iterdir())) == 4


def test_perturbation_adds_noise_of_the_stated_power_then_gain_and_offset():
    clean = split_run(create_small_runs()[0]).test
    rows = clean.samples()
    noisy = perturb_windows(clean, Trial(snr_db=-4, gain=2, offset=1), seed=0)
    noise = (noisy.samples() - 1) / 2 - rows
    snr_db = 10 * np.log10(rows.var(axis=1) / noise.var(axis=1))
    assert snr_db.mean() == pytest.approx(-4, abs=0.1)
    assert abs(noise.mean()) < 0.02 * noise.std()
    np.testing.assert_array_equal(noisy.labels, clean.labels)
    other = perturb_windows(clean, Trial(snr_db=-4, gain=2, offset=1), seed=0, stream=1)
    assert abs(np.corrcoef(noise.ravel(), ((other.samples() - 1) / 2 - rows).ravel())[0, 1]) < 0.05


def test_a_run_scores_the_mean_of_its_last_ten_epochs_with_each_trial_perturbed():
    trials = (Trial(), Trial(snr_db=-30))
    run = replace(
        create_small_runs()[0], recipe=Recipe(13, steps=15), mean_of_last=10, trials=trials
    )
    clean, noisy = execute_run(run)[1]["trials"]
    assert len(clean["curve"]) == 13
    assert clean["accuracy"] == pytest.approx(np.mean(clean["curve"][3:]), abs=1e-12)
    assert clean["curve"][0] < clean["accuracy"] < max(clean["curve"])
    assert noisy["accuracy"] < 0.2 < clean["accuracy"]


def test_a_busy_worker_ends_with_its_parent_without_psutil_pgrep_or_getppid(tmp_path):
    for last_statement in ("worker.close()", "os._exit(0)"):
        process = run_python(
            "-c", MINIMAL_SYSTEM_SCRIPT + last_statement, env=os.environ | {"PATH": str(tmp_path)}
        )
        assert (process.returncode, process.stderr) == (
            0,
            "",
        )  # it returns once the child has gone too


def test_a_script_resumes_after_ctrl_c_and_kill_and_leaves_no_workers(tmp_path):
    arguments = [TABLE5, "--data", "simulated", "--quick", "--models", "tcnn", "--workers", "1"]
    arguments += ["--epochs", "1", "--out", tmp_path]

    def list_records():
        return {path: path.stat().st_mtime_ns for path in tmp_path.glob("runs/*.json")}

    for record_count, stop_signal in enumerate([signal.SIGINT, signal.SIGKILL], start=1):
        script = subprocess.Popen(
            [sys.executable, *arguments],
            stderr=subprocess.PIPE,
            text=True,
            # A shell's background job ignores Ctrl-C, and its children would inherit that.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        wait_until(lambda: len(list_records()) >= record_count)  # noqa: B023
        descendants = psutil.Process(script.pid).children(recursive=True)
        script.send_signal(stop_signal)
        assert "Traceback" not in script.communicate(timeout=60)[1]
        assert script.returncode != 0
        assert descendants
        wait_until(lambda: not any(map(is_alive, descendants)))  # noqa: B023
    before = list_records()
    process = run_python(*arguments)
    assert f"{4 - len(before)} of 4 runs remain" in process.stderr
    assert process.stderr.index(" s left") < process.stderr.index("\n1/")
    assert before.items() <= list_records().items()
    assert "simulated" in process.stdout
    assert all("simulated" in (tmp_path / f"table5.{end}").read_text() for end in ("md", "tex"))
    table = pd.read_csv(tmp_path / "table5.csv")
    assert {"run", "accuracy", "epochs", "train_windows", "seconds"} <= set(table)
    overlap = table.groupby("protocol").overlap.mean()
    assert overlap["strict"] == 0 < overlap["published"]


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@needs_recordings
@pytest.mark.usefixtures("inline_workers")
def test_mdcnn_learns_the_real_recordings_without_a_leak(tmp_path):
    options = ["--quick", "--models", "mdcnn", "--protocol", "strict", "--runs", "1"]
    run_cli("paper", "table5", *options, "--out", tmp_path)
    assert pd.read_csv(tmp_path / "table5.csv").accuracy[0] > 0.9
