"""Options and data that would give a misleading result are refused; corrupt files are ignored."""

import json
import re
from collections import Counter
from dataclasses import replace
from unittest.mock import Mock

import keras
import numpy as np
import pandas as pd
import pytest
from support import RATE, ROOT, run_cli, simulate_vibration

from mdcnn_tf import InputError, datasets
from mdcnn_tf.errors import exit_on_input_error
from mdcnn_tf.experiments import data, embeddings, job, options, registry, runner, store
from mdcnn_tf.experiments.options import Options
from mdcnn_tf.protocols import Sampling
from mdcnn_tf.reporting import tables
from mdcnn_tf.reporting.output import Output
from mdcnn_tf.training.recipes import Recipe

USER_MODEL_SOURCE = """
import keras
class Bend(keras.layers.Layer):
    def call(self, x):
        return keras.ops.tanh(x)
def tiny(window, classes):
    signal = keras.Input((window, 1))
    x = Bend()(keras.layers.Conv1D(4, 32, 16)(signal))
    return keras.Model(signal, keras.layers.Dense(classes)(keras.layers.Flatten()(x)))
"""


def load_experiment(name):
    return registry.load_script(name)["EXPERIMENT"]


@pytest.fixture
def manifest(tmp_path):
    rows = []
    for seed, condition in enumerate(["slow, hot", "slow, cold", "fast"]):
        for label in ("normal", "outer"):
            np.save(tmp_path / f"{label}{seed}.npy", simulate_vibration(label, seed))
            rows.append({"file": f"{label}{seed}.npy", "label": label, "condition": condition})
    pd.DataFrame(rows).assign(rate=RATE).to_csv(tmp_path / "rig.csv", index=False)
    yield tmp_path / "rig.csv"
    data.clear_cache()


def create_small_job(manifest, source=USER_MODEL_SOURCE):
    manifest.with_name("mine.py").write_text(source)
    script_options = Options(
        data=str(manifest), models=[f"{manifest.with_name('mine.py')}:tiny"], runs=1
    )
    (run,) = load_experiment("table5").create_runs(script_options)
    return runner.create_jobs([replace(run, sampling=Sampling(256, 40), recipe=Recipe(1))])[0]


def run_job(small_job, checkpoint):
    return job.run_jobs([small_job], [data.load_run_recordings(small_job.run)], [checkpoint])[0]


@pytest.mark.parametrize("value", [0, 3, np.nan, np.inf])
def test_t_sne_of_a_dead_layer_is_one_point(value):
    embedding = embeddings._compute_tsne(
        np.full((40, 4), value, np.float32), np.arange(40) % 2, seed=0
    )
    assert {*embedding["x"], *embedding["y"]} == {0}


def test_a_diverged_run_fails(manifest, tmp_path):
    with pytest.raises(InputError, match="diverged in epoch 1"):
        run_job(
            create_small_job(manifest, USER_MODEL_SOURCE.replace("tanh", "log")),
            tmp_path / "state.npz",
        )
    assert not (tmp_path / "state.npz").exists()


def test_a_resumed_runs_duration_covers_every_epoch(manifest, tmp_path, monkeypatch):
    small_job = create_small_job(manifest)
    small_job = replace(small_job, run=replace(small_job.run, recipe=Recipe(3)))
    clock = Mock(**{"perf_counter.return_value": 0})
    epoch_seconds = iter([100, None, 20, None, 3])  # None is an interruption

    def begin_epoch(_):
        if (seconds := next(epoch_seconds)) is None:
            raise KeyboardInterrupt
        clock.perf_counter.return_value += seconds

    monkeypatch.setattr("mdcnn_tf.progress.ProgressLogger.begin_epoch", begin_epoch)
    monkeypatch.setattr("mdcnn_tf.training.fit.time", clock)
    monkeypatch.setattr(job, "time", clock)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            run_job(small_job, tmp_path / "state.npz")
    record, _ = run_job(small_job, tmp_path / "state.npz")
    assert record["seconds"] == 123


def test_t_sne_needs_unchanged_inputs_and_never_imports_the_file_that_a_record_names(
    manifest, tmp_path, caplog
):
    small_job = create_small_job(manifest)
    run_store = store.Store(tmp_path)
    run_store.get_checkpoint_path(small_job).write_bytes(b"PK\x03\x04 and no more")
    run_store.put(small_job, *run_job(small_job, run_store.get_checkpoint_path(small_job)))
    assert "starts again" in caplog.text

    def plot_has_t_sne(model=small_job.run.model):
        data.clear_cache()
        run_cli(
            "runs",
            run_store.get_record_path(small_job),
            "--plot",
            tmp_path / "run.png",
            "--model",
            model,
        )
        return (
            embeddings.Embedding().key
            in json.loads(run_store.get_record_path(small_job).read_bytes())["result"]
        )

    marker = tmp_path / "imported"
    (tmp_path / "mine.py").write_text(f"{USER_MODEL_SOURCE}\nopen({str(marker)!r}, 'w').close()")
    assert not plot_has_t_sne(model="")
    assert "--model FILE.py:FUNCTION" in caplog.text
    assert not marker.exists()
    (tmp_path / "mine.py").write_text(USER_MODEL_SOURCE)

    for file, edit_text in [
        ("mine.py", lambda text: text.replace("tanh", "sin")),
        ("rig.csv", lambda text: text.replace("outer0.npy,outer", "outer0.npy,normal")),
    ]:
        (tmp_path / file).write_text(edit_text(text := (tmp_path / file).read_text()))
        assert not plot_has_t_sne()
        assert re.search(f"{file}.*: has changed since", caplog.text)
        (tmp_path / file).write_text(text)
    assert plot_has_t_sne()


@pytest.mark.parametrize("indent", ["", "    "], ids=["in the file", "in the builder"])
def test_a_global_keras_setting_is_refused_and_undone(manifest, indent):
    setting = f"{indent}keras.mixed_precision.set_global_policy('mixed_float16')\n"
    line = "    signal = " if indent else "def tiny"
    with pytest.raises(InputError, match="changes Keras's dtype_policy"):
        create_small_job(manifest, USER_MODEL_SOURCE.replace(line, setting + line))
    assert keras.config.dtype_policy().name == "float32"


def test_a_short_recording_is_refused_before_training_with_the_length_it_needs(manifest):
    np.save(manifest.with_name("outer0.npy"), simulate_vibration("outer", 0)[:2500])
    with pytest.raises(InputError, match=r"outer0.npy: too short.* at least 2560 samples"):
        create_small_job(manifest)
    np.save(manifest.with_name("outer0.npy"), simulate_vibration("outer", 0)[:2560])
    data.clear_cache()
    create_small_job(manifest)


def test_unseen_bearings_need_groups_and_the_other_classes_are_named(manifest, tmp_path):
    bearings = load_experiment("beyond/bearings")
    script_options = Options(data=str(manifest))
    with pytest.raises(InputError, match="no class has three groups"):
        bearings.create_runs(script_options)
    manifest_rows = pd.read_csv(manifest)
    manifest_rows.assign(
        group=manifest_rows.file.where(manifest_rows.label == "outer", "new")
    ).to_csv(manifest, index=False)
    data.clear_cache()
    run = bearings.create_runs(script_options)[0]
    row = run.columns | {"model": run.model, "protocol": run.protocol, "data": "rig.csv"}
    bearings.report(pd.DataFrame([row | {"task": "Fold 1", "accuracy": 1}]), Output(tmp_path, "b"))
    assert "by condition here: normal." in (tmp_path / "b.md").read_text(encoding="utf-8")


def test_conditions_with_commas_can_be_selected(manifest):
    expected = ["slow, hot->slow, cold", "slow, cold->fast"]
    script_options = options.parse_options(
        "", ["--data", str(manifest), "--tasks", ", ".join(expected)]
    )
    tasks = [
        trial.task
        for run in load_experiment("fig8").create_runs(script_options)
        for trial in run.trials
    ]
    assert script_options.select_tasks(tasks) == expected


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("table5", {"data": "uestc", "replot": True}, "results for CWRU only"),
        ("table5", {"wavelet": "morl"}, "not a discrete wavelet"),
        ("table5", {"models": ["wdcnn"], "wavelet": "db4"}, "no model here has"),
        ("fig5", {"metric": "macro_f1"}, "--metric"),
        ("mlkdce/readings", {"wavelet": "morl"}, "--wavelet"),
        ("fig5", {"runs": 2}, "--runs"),
        ("mlkdce/fig3", {"runs": 2}, "--runs"),
        ("mlkdce/fig3", {"protocol": "strict"}, "--protocol"),
        ("beyond/bearings", {"protocol": "published"}, "--protocol"),
    ],
)
def test_an_option_without_effect_is_refused(name, change, message, tmp_path, monkeypatch):
    monkeypatch.setattr(
        runner, "train_missing_runs", lambda *_, **__: pytest.fail("it began to train")
    )
    with pytest.raises(InputError, match=message):
        load_experiment(name).perform(replace(Options(data="simulated", out=tmp_path), **change))


def test_ten_class_results_are_labeled_and_omit_the_printed_twelve_class_accuracy(tmp_path):
    results = tables.read_csv(ROOT / "figures/table5.csv")
    ten_class_title = datasets.describe("cwru-10", datasets.OFFICIAL)
    for title, is_printed_shown in [("CWRU", True), (ten_class_title, False)]:
        load_experiment("table5").report(results.assign(data=title), Output(tmp_path, "table"))
        text = (tmp_path / "table.md").read_text(encoding="utf-8")
        assert ("Printed in the paper" in text) == is_printed_shown
        assert ("10-class" in text) != is_printed_shown


@pytest.mark.parametrize(
    ("settings", "expected_seed_counts"),
    [
        ({}, {"mlkdce-pbilstm": 3, "mldce-m0": 3, "lenet5": 3}),
        ({"runs": 2}, {"mlkdce-pbilstm": 2, "mldce-m0": 2, "lenet5": 2}),
        ({"against": "lenet5"}, {"mlkdce-pbilstm": 3, "mldce-m0": 3, "lenet5": 3}),
    ],
)
def test_the_second_papers_seed_counts(settings, expected_seed_counts):
    script_options = Options(models=list(expected_seed_counts), tasks=["H"], **settings)
    runs = load_experiment("mlkdce/fig13").create_runs(script_options)
    assert Counter(run.model for run in runs) == expected_seed_counts


def test_the_second_papers_tasks_accept_the_ten_class_dataset_name():
    runs = [
        load_experiment("mlkdce/fig13").create_runs(Options(data=name, tasks=["I"]))
        for name in ("cwru", "cwru-10")
    ]
    assert runs[0] == runs[1] != []


@pytest.mark.parametrize(
    "allocate", [lambda: np.empty(2**58, np.uint8), lambda: keras.ops.ones((2**25, 2**25))]
)
def test_a_failed_allocation_exits_with_one_message(allocate):
    with pytest.raises(SystemExit, match="error: out of memory"), exit_on_input_error():
        allocate()


def test_shared_options_are_ignored_under_all(tmp_path):
    load_experiment("mlkdce/fig3").perform(Options(runs=2, out=tmp_path), standalone=False)
    assert (tmp_path / "mlkdce_fig3.csv").is_file()


def test_a_wide_latex_table_is_split():
    table = pd.DataFrame([{"Model": "tiny"} | {f"T{n}": f"9{n}.99 ± 10.00" for n in range(10)}])
    rows = re.findall(r"^tiny & .*", tables.format_latex(table, "Title", "Note"), re.M)
    assert [row.count("pm") for row in rows] == [5, 5]
