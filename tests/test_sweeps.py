"""--set, --wavelet, --against, few-shot and imbalanced training, and the derived scores."""

import re
from dataclasses import replace
from itertools import product

import keras
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sklearn_metrics
from support import RATE, ROOT, create_noise_recording, run_cli, simulate_vibration, split_run

from mdcnn_tf import InputError, models, protocols
from mdcnn_tf.experiments import data, metrics, registry, results, runner, store
from mdcnn_tf.experiments.options import Options, parse_options
from mdcnn_tf.protocols import Sampling
from mdcnn_tf.reporting import tables
from mdcnn_tf.signals.windows import overlap_share
from mdcnn_tf.training import objective
from mdcnn_tf.training.recipes import LOSSES, OPTIMIZERS, Recipe

RECORDINGS = [
    create_noise_recording(10_000, label, condition=str(index), seed=3 * number + index)
    for number, label in enumerate(["normal", "outer"])
    for index in range(3)
]
SAMPLING = Sampling(100, 300)


def load_experiment(name):
    return registry.load_script(name)["EXPERIMENT"]


def plan_runs(name, command_line):
    options = parse_options("", ["--data", "simulated", "--quick", *command_line.split()])
    return load_experiment(name).create_runs(options)


def test_values_are_literals_and_never_code(tmp_path):
    code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    arguments = [
        "a=1,2.5,1,true,None",
        "b=(6,6,3),[1,2]",
        "c-d=bior1.1,cmor1.5-1.0,'x,y'",
        f"e={code}",
    ]
    options = parse_options("", [f"--set={argument}" for argument in arguments])
    assert options.set == {
        "a": [1, 2.5, True, None],
        "b": [(6, 6, 3), [1, 2]],
        "c_d": ["bior1.1", "cmor1.5-1.0", "x,y"],
        "e": [code],
    }
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("text", ["level", "=1", "level=", "a=1,,2", "a=(1,2", "a=1e999", "a={1}"])
def test_a_malformed_setting_is_refused(text, capsys):
    with pytest.raises(SystemExit):
        parse_options("", ["--set", text])
    assert "argument --set" in capsys.readouterr().err


def test_a_grid_applies_to_the_models_that_have_each_setting():
    common = "--models mdcnn,wdcnn --runs 1 --protocol strict"
    runs = plan_runs("table5", f"{common} --set wavelet=db2,db4 --set level=1,2")
    assert [run.model for run in runs].count("wdcnn") == 1
    assert [run.feature_options for run in runs if run.model == "mdcnn"] == [
        {},
        {"level": 2},
        {"wavelet": "db4"},
        {"wavelet": "db4", "level": 2},
    ]
    assert replace(runs[0], columns={}) == replace(plan_runs("table5", common)[0], columns={})


def test_wavelet_applies_only_to_the_models_with_a_wavelet_of_its_type():
    for wavelet, expected in [("mexh", "lenet5"), ("db4", "mdcnn")]:
        runs = plan_runs("mlkdce/fig13", f"--models lenet5,mdcnn,wdcnn --wavelet {wavelet}")
        assert {run.model for run in runs if run.feature_options} == {expected}


@pytest.mark.parametrize("protocol", ["published", "strict"])
def test_a_sweep_without_validation_windows_takes_them_from_training(protocol):
    common = f"--models lenet5 --tasks F --protocol {protocol}"
    full = split_run(plan_runs("mlkdce/fig13", common)[0])
    swept = split_run(plan_runs("mlkdce/fig13", f"{common} --set learning_rate=0.1,0.01")[0])
    assert len(swept.validation) > 0
    assert len(swept.train) + len(swept.validation) == len(full.train)
    np.testing.assert_array_equal(swept.test.samples(), full.test.samples())


@pytest.mark.parametrize(
    ("name", "command_line", "message"),
    [
        ("table5", "--set levle=2", "no model here has .* mdcnn has .*level.* optimizer, loss"),
        ("table5", "--set optimizer=adam,eve", "expected one of adam"),
        ("table5", "--set epochs=1.5", "expected an integer"),
        ("table5", "--set epochs=1 --epochs 2", "Give one of them"),
        ("table5", "--set level=1,2 --against wdcnn", "ranked by validation"),
        ("table5", "--against wdcnn --runs 1", "at least two seeds"),
        ("table5", "--protocol strict --train-per-class 200", r"has only \d+ .* do not overlap"),
        ("table5", "--train-per-class 2 --imbalance 10", "no training window"),
        ("mlkdce/readings", "--set wavelet=mexh", "chooses its own wavelet"),
    ],
)
def test_impossible_options_are_refused_while_planning(name, command_line, message):
    with pytest.raises(InputError, match=message):
        plan_runs(name, command_line)


def test_a_loss_that_the_users_model_would_ignore_is_refused(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import keras\n"
        "def tiny(window, classes):\n"
        "    layers = [keras.Input((window, 1)), keras.layers.Flatten()]\n"
        "    model = keras.Sequential([*layers, keras.layers.Dense(classes, 'softmax')])\n"
        "    model.compile(loss='sparse_categorical_crossentropy')\n"
        "    return model\n"
    )
    options = Options(
        data="simulated", models=[f"{tmp_path}/mine.py:tiny"], set={"loss": ["focal"]}
    )
    with pytest.raises(InputError, match=r"--set loss does not apply .* its own loss"):
        runner.create_jobs(load_experiment("table5").create_runs(options))


def test_the_recipe_selects_the_optimizer_and_the_loss():
    for name in OPTIMIZERS[1:]:
        optimizer = objective.create_optimizer(Recipe(1, learning_rate=0.5, optimizer=name), 1)
        assert (type(optimizer).__name__.lower(), float(optimizer.learning_rate)) == (name, 0.5)
    model = models.build("tcnn", 512, 3)
    inputs = model.get_layer("features")(RECORDINGS[0].signal[:1536].reshape(3, 512))
    network = model.get_layer("network")
    for name, keras_name in LOSSES.items():
        trained, loss, _ = objective.create_objective(network, Recipe(1, loss=name), 1, None)
        expected = keras.losses.get(keras_name or "categorical_crossentropy")(
            np.eye(3), network(inputs)
        )
        actual = loss(np.arange(3), trained(inputs))
        assert np.mean(actual) == pytest.approx(np.mean(expected), rel=1e-4)


def test_against_gives_both_models_the_same_two_seeds():
    runs = plan_runs("mlkdce/fig13", "--models lenet5 --against mlkdce-pbilstm --tasks H")
    assert sorted(run.seed for run in runs) == [0, 0, 1, 1]


def test_the_sweep_table_ranks_by_validation_and_not_by_test(tmp_path):
    rows = [
        {"model": "mine.py:a", "title": "Tiny", "protocol": "strict", "data": "rig.csv", "run": 1}
        | {"seed": 0, "record": settings, "sweep": True, "settings": settings}
        | {"validation_accuracy": validation, "accuracy": test, "macro_f1": test / 2}
        for settings, validation, test in [("n=1", 0.5, 0.9), ("n=2", 0.7, 0.2), ("n=3", 0.7, 0.8)]
    ]
    tables.write_csv(pd.DataFrame(rows), tmp_path / "fig8.csv")
    load_experiment("fig8").perform(Options(replot=True, out=tmp_path, metric="macro_f1"))
    lines = re.findall(r"^\| strict.*", (tmp_path / "fig8.md").read_text(encoding="utf-8"), re.M)
    assert [line.replace("|", " ").split()[1:] for line in lines] == [
        ["1", "Tiny", "n=2", "70.00", "10.00"],
        ["1", "Tiny", "n=3", "70.00", "40.00"],
        ["3", "Tiny", "n=1", "50.00", "45.00"],
    ]


@pytest.mark.usefixtures("inline_workers")
def test_a_sweeps_progress_names_each_runs_settings(manifest, tmp_path, caplog):
    arguments = ["--data", manifest, "--quick", "--runs", 1, "--out", tmp_path]
    run_cli(
        "paper", "table5", *arguments, "--channel", 1, "--models", "svm", "--set", "window=128,256"
    )
    progress = re.findall(r"\d/2 svm .* with (.*);", caplog.text)
    assert sorted(progress) == ["window=128", "window=256"]


def test_a_title_that_could_mean_two_models_is_not_used():
    table = pd.DataFrame(
        {"model": ["mdcnn", "a.py:a", "a.py:b", "a.py:c", "a.py:d"]}
        | {"title": [None, "MDCNN", "Mine", "Mine", "Other"]}
    )
    assert results.map_model_titles(table) == {"a.py:d": "Other"}


def test_class_scores_match_scikit_learn():
    true, predicted = [0, 0, 0, 1, 1, 2], [0, 0, 1, 1, 3, 0]  # class 4 never occurs
    confusion = sklearn_metrics.confusion_matrix(true, predicted, labels=range(5))
    scores = metrics.compute_class_scores(confusion.tolist(), list("abcde"))
    expected = sklearn_metrics.precision_recall_fscore_support(
        true, predicted, average=None, zero_division=0
    )
    np.testing.assert_allclose(scores[["precision", "recall", "f1", "windows"]].T, expected)


def test_a_committed_record_gives_the_new_columns():
    name = tables.read_csv(ROOT / "figures/table5.csv").query("protocol == 'strict'").record.iloc[0]
    run, record = store.read_record(ROOT / f"figures/runs/{name}.json")
    (row,) = results.generate_rows(run, record)
    assert row["validation_accuracy"] == pytest.approx(max(record["history"]["validation"]), 1e-5)
    assert row["macro_f1"] == pytest.approx(row["accuracy"], abs=0.02)


@pytest.mark.parametrize("protocol", protocols.PROTOCOLS)
def test_few_shot_and_imbalance_change_only_the_training_windows(protocol):
    split_recordings = protocols.PROTOCOLS[protocol]
    full = split_recordings(RECORDINGS, SAMPLING, 1)
    for changes, expected_counts in [
        ({"train_per_class": 7}, [7, 7]),
        ({"imbalance": 10, "healthy_classes": ("normal",)}, [210, 21]),
        ({"train_per_class": 8, "imbalance": 4, "healthy_classes": ("normal",)}, [8, 2]),
    ]:
        split = split_recordings(RECORDINGS, replace(SAMPLING, **changes), 1)
        assert np.bincount(split.train.labels).tolist() == expected_counts
        np.testing.assert_array_equal(split.test.samples(), full.test.samples())
        np.testing.assert_array_equal(split.validation.samples(), full.validation.samples())
        # Augmentation reads anywhere in a segment, so each segment must be exactly its window.
        segment_samples = [s.recording.signal[s.start : s.stop] for s in split.train.segments]
        np.testing.assert_array_equal(segment_samples, split.train.samples())


def test_strict_few_shot_windows_are_disjoint_balanced_and_nested():
    def select_windows(count, seed=4):
        return protocols.strict(RECORDINGS, replace(SAMPLING, train_per_class=count), seed)

    split = select_windows(210)  # all that fit
    starts = pd.DataFrame(split.train.segments, columns=["recording", "start", "stop"])
    assert starts.groupby("recording", sort=False).start.diff().min() == 100
    assert (
        overlap_share(split.test, split.train) == overlap_share(split.validation, split.train) == 0
    )
    few = select_windows(3).train.segments
    assert {segment.recording for segment in few} == set(RECORDINGS)
    assert set(few) < set(select_windows(6).train.segments)
    assert set(few) != set(select_windows(3, seed=14).train.segments)  # the same time blocks
    with pytest.raises(InputError, match="has only 210"):
        select_windows(211)


def test_few_shot_keeps_enough_steps_and_all_unlabeled_windows():
    (full, *_), (run, *_) = (
        plan_runs("fig8", f"--models mdcnn --adapt adabn --protocol strict {option}")
        for option in ("", "--train-per-class 1 --imbalance 1")
    )
    assert run.recipe.steps == np.ceil(len(split_run(full).train) / run.recipe.batch_size)
    recordings = data.load_run_recordings(run)
    unlabeled = run.get_unlabeled_windows(recordings, split_run(run), run.trials[0])
    assert len(unlabeled) == len(split_run(full).train)


def test_the_adaptation_control_has_the_recipe_of_mmd_without_its_penalty():
    runs = {
        (run.model, run.columns["adapt"]): run for run in plan_runs("beyond/adaptation", "--runs 1")
    }
    control, mmd = runs["mdcnn", "control"], runs["mdcnn", "mmd"]
    assert (control.recipe, control.adapt) == (mmd.recipe, "none")
    assert mmd.trials[0] in control.trials
    assert runs["robust", "mmd"].recipe == runs["robust", "none"].recipe


@pytest.fixture
def manifest(tmp_path):
    """A rig with two axes, two speeds, and recordings of two seconds."""
    rows = []
    for index, (label, speed) in enumerate(product(["Healthy_1", "outer"], ["slow", "fast"])):
        location = "outer" if label == "outer" else "normal"
        axes = [simulate_vibration(location, 2 * index + axis, seconds=2) for axis in range(2)]
        np.save(tmp_path / f"{index}.npy", np.stack(axes, axis=1))
        rows.append({"file": f"{index}.npy", "label": label, "condition": speed, "rate": RATE})
    pd.DataFrame(rows).to_csv(tmp_path / "rig.csv", index=False)
    yield str(tmp_path / "rig.csv")
    data.clear_cache()


def test_sensors_trains_on_each_channel_and_on_all(manifest):
    sensors = load_experiment("beyond/sensors")
    runs = {run.columns["channel"]: run for run in sensors.create_runs(Options(data=manifest))}
    first, second, both = (data.get_first_recording(run).signal for run in runs.values())
    np.testing.assert_array_equal(np.stack([first, second], axis=1), both)
    with pytest.raises(InputError, match="two or more"):
        sensors.create_runs(Options(data=manifest, channel="2"))


def test_the_few_shot_curve_omits_the_points_that_a_rig_cannot_supply(manifest, caplog):
    options = Options(data=manifest, channel="1", models=["wdcnn"], runs=1, imbalance=3)
    runs = load_experiment("beyond/few_shot").create_runs(options)
    counts = [np.bincount(split_run(run).train.labels).tolist() for run in runs]
    assert counts == [[3, 1], [10, 3]]
    assert "train_per_class 30: class Healthy_1 has only 16" in caplog.text


def test_other_packaged_weights_give_another_data_checksum(manifest, tmp_path, monkeypatch):
    options = Options(data=manifest, channel="1", models=["mdcnn"], set={"weights": ["cwru"]})
    run = load_experiment("table5").create_runs(options)[0]
    original_checksum = data.compute_run_data_checksum(run)
    (tmp_path / "other.npz").write_bytes(b"other weights")
    monkeypatch.setattr(data, "get_weights_path", lambda *_: tmp_path / "other.npz")
    assert data.compute_run_data_checksum(run) != original_checksum
