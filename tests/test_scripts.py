import re
import shutil
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.font_manager import get_font_names
from matplotlib.text import Text
from scipy import stats
from support import ROOT, needs_recordings, run_cli, run_python

from mdcnn_tf import InputError, datasets
from mdcnn_tf.experiments import data, registry, runner
from mdcnn_tf.experiments.options import Options
from mdcnn_tf.reporting import output, run_plots, style, tables
from mdcnn_tf.reporting.significance import compute_welch_p_value
from mdcnn_tf.signals.windows import overlap_share
from mdcnn_tf.training import recipes

SCRIPT_DIRECTORY = ROOT / "paper_experiments"
ALL_EXPERIMENTS = registry.select_experiments(Options(data="simulated"))
EXPERIMENTS = {experiment.name: experiment for experiment in ALL_EXPERIMENTS}


@pytest.fixture
def no_training(monkeypatch):
    monkeypatch.setattr(runner, "_train_stacks", lambda *_: pytest.fail("training started"))


@pytest.mark.parametrize(
    "name", [experiment.name for experiment in ALL_EXPERIMENTS if experiment.measure]
)
def test_scripts_without_runs_write_their_output(name, tmp_path, capsys, monkeypatch):
    def load_excerpts(*args, load=datasets.load):
        by_label = {recording.label: recording for recording in load(*args)}
        return [replace(r, signal=r.signal[: int(3 * r.rate)]) for r in by_label.values()]

    monkeypatch.setattr(recipes, "ROBUST", replace(recipes.ROBUST, steps=20))
    if name == "beyond_envelope":
        monkeypatch.setattr(datasets, "load", load_excerpts)
    models = ["cnn-lstm"] if name in ("timing", "mlkdce_table6") else None
    EXPERIMENTS[name].perform(Options(data="simulated", quick=True, models=models, out=tmp_path))
    suffixes = {path.suffix for path in tmp_path.glob(f"{name}.*")}
    assert suffixes - {".csv"} in ({".md", ".tex"}, {".png", ".pdf"})
    assert (".csv" in suffixes) == EXPERIMENTS[name].keeps_csv
    assert "Data: CWRU" not in capsys.readouterr().out


@pytest.mark.parametrize(
    "name", [experiment.name for experiment in ALL_EXPERIMENTS if experiment.plan]
)
def test_planned_runs_have_no_train_test_overlap_under_the_strict_protocol(name):
    runs = EXPERIMENTS[name].plan(Options(data="simulated", quick=True, protocol="strict"))
    for run in (runs[0], runs[-1]):
        split = run.split_recordings(recordings := data.load_run_recordings(run))
        for trial in run.trials:
            assert overlap_share(run.get_test_windows(recordings, split, trial), split.train) == 0


def test_table6_and_fig7_reuse_the_eighty_runs_of_table5():
    table5, table6, fig7 = (
        EXPERIMENTS[name].plan(Options()) for name in ("table5", "table6", "fig7")
    )
    assert len(table5) == 80
    assert all(run in table5 for run in table6)
    assert sum(run in table5 for run in fig7) == 10


@pytest.mark.usefixtures("inline_workers")
def test_scalogram_accuracy_is_the_mean_over_epochs_on_the_selected_task(tmp_path):
    options = Options(data="simulated", quick=True, models=["cnn-lstm"], tasks=["D"], out=tmp_path)
    EXPERIMENTS["mlkdce_fig12"].perform(options)
    (row,) = pd.read_csv(tmp_path / "mlkdce_fig12.csv").itertuples()
    assert (row.task, row.train_windows) == ("D", 13 * 18)
    assert row.accuracy == pytest.approx(np.array(row.curve.split(), float).mean(), abs=1e-3)


def test_replot_redraws_the_committed_tables_without_data_or_tensorflow(tmp_path, monkeypatch):
    monkeypatch.setenv("MDCNN_DATA", str(tmp_path / "empty"))
    monkeypatch.setenv("MDCNN_MIRROR", "http://127.0.0.1:9")
    completed_process = run_python(
        "-X", "importtime", SCRIPT_DIRECTORY / "all.py", "--replot", cwd=tmp_path
    )
    assert completed_process.returncode == 0
    assert "tensorflow" not in completed_process.stderr
    table_paths = list((tmp_path / "results").glob("*.md"))
    assert len(table_paths) > 15
    for table in table_paths:
        assert table.read_bytes() == (ROOT / "figures" / table.name).read_bytes()


def test_format_1_results_can_be_redrawn(tmp_path):
    shutil.copytree(ROOT / "tests/format1/results", tmp_path, dirs_exist_ok=True)
    for name in ("table5", "mlkdce/table10"):
        run_cli("paper", name, "--replot", "--out", tmp_path)
    assert re.search(r"Mean +\| 100.00", (tmp_path / "table5.md").read_text(encoding="utf-8"))
    assert "11.67" in (tmp_path / "mlkdce_table10.md").read_text(encoding="utf-8")


def test_replot_filters_by_models_and_tasks(tmp_path):
    run_cli(
        "paper",
        "mlkdce/fig13",
        "--replot",
        "--models",
        "cnn-lstm",
        "--tasks",
        "i",
        "--out",
        tmp_path,
    )
    header, _, *rows = re.findall(r"^\|.*", (tmp_path / "mlkdce_fig13.md").read_text(), re.M)
    assert header.replace(" ", "") == "|Protocol|Model|I|"
    assert ["CNN-LSTM" in row for row in rows] == [True]


@pytest.mark.parametrize(
    ("run_count", "epochs", "expected_ending"),
    [
        (3, 20, "over seeds. A run scores its mean test accuracy over its last 10 epochs."),
        (1, 2, "own scale. A run scores its mean test accuracy over its last 2 epochs."),
        (1, 1, "own scale. A run is scored after its last epoch."),
    ],
)
def test_a_caption_describes_the_runs_that_are_plotted(
    run_count, epochs, expected_ending, tmp_path, monkeypatch
):
    results = tables.read_csv(ROOT / "figures/mlkdce_fig13.csv").assign(epochs=epochs)
    figures = []
    monkeypatch.setattr(output, "save_figure", lambda figure, _: figures.append(figure))
    results = results[(results.run <= run_count) & (results.task == "H")]
    EXPERIMENTS["mlkdce_fig13"].report(results, output.Output(tmp_path, "fig13"))
    assert " ".join(figures[0].get_supxlabel().split()).endswith(expected_ending)


@pytest.mark.parametrize("name", [e.name for e in ALL_EXPERIMENTS if e.plan])
def test_reports_omit_the_papers_results_for_other_datasets(name, tmp_path, monkeypatch, capsys):
    results = tables.read_csv(ROOT / f"figures/{name.replace('fig12', 'fig13')}.csv")
    text_artists = []
    monkeypatch.setattr(
        output, "save_figure", lambda figure, _: text_artists.extend(figure.findobj(Text))
    )
    EXPERIMENTS[name].report(results.assign(data="rig.csv"), output.Output(tmp_path, name))
    text = capsys.readouterr().out + " ".join(artist.get_text() for artist in text_artists)
    assert "rig.csv" in text
    assert "print" not in text.lower()


@pytest.mark.parametrize(
    ("name", "overrides", "message"),
    [
        ("mlkdce_fig13", {"data": "nowhere"}, "nowhere: neither"),
        ("mlkdce_fig13", {"data": "paderborn"}, "needs cwru"),
        ("mlkdce_fig13", {"models": ["resnet"]}, "resnet: no such model"),
        ("mlkdce_fig13", {"tasks": ["A"]}, "choose from F"),
        ("mlkdce_fig13", {"wavelet": "db2"}, "not a continuous wavelet"),
        ("mlkdce_readings", {"models": ["dcae"]}, "runs mlkdce-pbilstm only"),
        ("fig5", {"tasks": ["A"]}, "has no tasks"),
        ("fig3", {"models": ["wdcnn"]}, "no models to choose"),
        ("fig2", {"models": ["wdcnn", "mdcnn"]}, "one model"),
        ("table2", {"epochs": 3}, "--epochs: this script trains nothing"),
        ("table5", {"adapt": "mmd"}, "nothing here is tested at another"),
        ("table5", {"models": ["mdcnn"], "against": "mdcnn"}, "no other model"),
        ("table5", {"models": ["absent.py:tiny"]}, "absent.py: no such file"),
        ("fig8", {"adapt": "adabn"}, "does not apply to mdcnn"),
        ("fig8", {"data": None, "replot": True, "models": ["tcnn"]}, "no results for the model"),
        ("fig8", {"replot": True}, "no results to redraw"),
    ],
)
def test_unsupported_options_are_rejected_before_training(
    name, overrides, message, tmp_path, no_training
):
    options = replace(Options(data="simulated", quick=True, out=tmp_path), **overrides)
    with pytest.raises(InputError, match=message):
        EXPERIMENTS[name].perform(options)


def test_unwritable_output_directory_fails_before_training(tmp_path, no_training):
    (tmp_path / "file").touch()  # unlike directory permissions, this stops root too
    with pytest.raises(InputError, match=r"table5.csv: cannot be written"):
        EXPERIMENTS["table5"].perform(Options(data="simulated", out=tmp_path / "file/results"))


def test_recipe_overrides_apply_to_every_run_and_appear_in_the_provenance():
    options = Options(data="simulated", epochs=7, batch_size=8, learning_rate=0.02)
    runs = EXPERIMENTS["beyond_disturbances"].create_runs(options)
    assert {
        (run.recipe.epochs, run.recipe.batch_size, run.recipe.learning_rate) for run in runs
    } == {(7, 8, 0.02)}
    note = output.describe_provenance(pd.DataFrame([runs[0].columns | {"model": "robust"}]))
    assert "CHANGED RECIPE: epochs 7, batch size 8, learning rate 0.02" in note


@pytest.mark.parametrize(("name", "full_count"), [("mlkdce_fig13", 4800), ("table5", 1918)])
def test_window_count_defaults_to_the_papers_and_a_fraction_is_labeled(name, full_count):
    for fraction, expected_fraction in [(None, 1), (0.1, 0.1)]:
        run = EXPERIMENTS[name].create_runs(Options(fraction=fraction))[0]
        assert run.sampling.count_windows(0) == round(expected_fraction * full_count)
        note = output.describe_provenance(pd.DataFrame([run.columns | {"model": run.model}]))
        assert ("SHORTENED to 10%" in note) == bool(fraction)


def test_readings_validation_windows_overlap_neither_training_nor_test_windows():
    run = EXPERIMENTS["mlkdce_readings"].create_runs(Options(data="simulated"))[0]
    split = run.split_recordings(recordings := data.load_run_recordings(run))
    validation = run.get_test_windows(recordings, split, run.trials[0])
    assert (len(split.train), len(validation)) == (4800, 800)
    assert overlap_share(validation, split.train) == overlap_share(validation, split.test) == 0


@needs_recordings
def test_all_reuses_the_cached_csv_of_a_script_that_trains_without_runs(tmp_path):
    shutil.copy(ROOT / "figures/beyond_screening.csv", tmp_path)
    experiment = replace(EXPERIMENTS["beyond_screening"], measure=lambda _: 1 / 0)
    experiment.perform(Options(out=tmp_path), standalone=False)
    for options, standalone in [
        (Options(out=tmp_path), True),
        (Options(out=tmp_path, seed=1), False),
    ]:
        with pytest.raises(ZeroDivisionError):
            experiment.perform(options, standalone)


def test_monitoring_skips_datasets_that_cannot_be_downloaded(monkeypatch, caplog):
    def load_dataset(name, *_, original_load=datasets.load):
        if name in ("mfpt", "femto"):
            raise InputError(f"{name}: not in the cache")
        return original_load(name, datasets.DATASETS[name].conditions[:2], "simulated")

    measure = EXPERIMENTS["beyond_monitoring"].measure
    monkeypatch.setattr(datasets, "load", load_dataset)
    monkeypatch.setitem(measure.__globals__, "fit_detectors", lambda _: lambda _: (False,) * 3)
    assert list(measure(Options()).data.unique()) == ["CWRU", "UESTC"]
    assert "left out: mfpt" in caplog.text and "left out: femto" in caplog.text


def test_against_pairs_runs_by_seed(tmp_path):
    results = tables.read_csv(ROOT / "figures/table5.csv").query("protocol == 'strict'")
    tables.write_csv(results.sample(frac=1, random_state=0), tmp_path / "table5.csv")
    run_cli("paper", "table5", "--replot", "--against", "wdcnn", "--out", tmp_path)
    runs = [results[results.model == name] for name in ("mdcnn", "wdcnn")]
    t_test = stats.ttest_rel(*(100 * model_runs.accuracy.to_numpy() for model_runs in runs))
    low, high = t_test.confidence_interval()
    row = re.search(r"\| MDCNN .*", (tmp_path / "table5_against.md").read_text(encoding="utf-8"))[0]
    difference, p_value = (cell.strip() for cell in row.split("|")[-3:-1])
    assert difference == f"{(low + high) / 2:.2f} ± {(high - low) / 2:.2f}"
    assert p_value == f"{t_test.pvalue:.2g}"


def test_welch_p_value_matches_scipy_and_handles_degenerate_samples():
    first = np.array([0.99, 0.98, 1])
    second = np.array([0.9, 0.97, 0.95])
    welch = stats.ttest_ind(first, second, equal_var=False)
    assert compute_welch_p_value(first, second) == pytest.approx(welch.pvalue)
    assert compute_welch_p_value(np.ones(10), np.ones(10)) == 1
    assert np.isnan(compute_welch_p_value(first[:1], second[:1]))


@pytest.mark.parametrize(
    ("accuracies", "expected"),
    [
        ([0.9], "90.00"),
        ([1, 1], "100.00 ± 0.00"),
        ([0.89, 0.9, 0.91], "90.00 ± 2.48"),
        ([0.98, 0.99, 1], "99.00 (96.52 to 100.00)"),
        ([0, 0.01, 0.02], "1.00 (0.00 to 3.48)"),
    ],
)
def test_accuracy_intervals_stay_between_0_and_100(accuracies, expected):
    assert tables.format_mean_accuracy(pd.Series(accuracies)) == expected


def test_markdown_and_latex_cells_are_escaped():
    table = pd.DataFrame({"a_b": ["50% | <b> & $x$ \\input"]})
    assert r"| 50% \| \<b> & $x$ \\input |" in tables.format_markdown(table, "", "")
    expected = r"50\% \textbar{} \textless{}b\textgreater{} \& \$x\$ \textbackslash{}input"
    assert expected in tables.format_latex(table, "", "")
    assert r"\toprule" in tables.format_latex(table, "", "")


def test_csv_escapes_formulas_and_round_trips_user_text(tmp_path):
    results = pd.DataFrame({"task": ["=1+1", "NA", "800", "内圈", "'-5"], "snr_db": [-4] * 5})
    tables.write_csv(results, path := tmp_path / "results.csv")
    assert path.read_bytes().startswith(b"\xef\xbb\xbftask,snr_db\n'=1+1,-4\n")
    assert tables.read_csv(path).to_dict() == results.to_dict()


@pytest.mark.skipif("Noto Sans CJK JP" not in get_font_names(), reason="needs fonts-noto-cjk")
def test_non_latin_labels_have_no_missing_glyphs(tmp_path):
    figure = style.create_figure(style.COLUMN, 2)
    figure.subplots().set_title("内圈 내륜 Внутреннее")
    with warnings.catch_warnings():
        warnings.simplefilter("error")  # Matplotlib warns of each missing glyph
        for name in ("labels.png", "labels.pdf"):
            output.save_figure(figure, tmp_path / name)


def test_embedding_has_a_color_per_class_and_labels_only_the_clusters():
    results = tables.read_csv(ROOT / "figures/fig5.csv")
    clustered_axes, mixed_axes = style.create_figure(style.PAGE, 3).subplots(1, 2)
    run_plots.plot_embedding(clustered_axes, results[results.layer == results.layer.iloc[-1]], "")
    run_plots.plot_embedding(mixed_axes, results[results.layer == "time"], "")
    assert len({line.get_color() for line in clustered_axes.lines}) == 12
    assert {text.get_text() for text in clustered_axes.texts} == set(results.label)
    assert {text.get_text() for text in mixed_axes.texts} <= {"Normal"}


def test_models_in_one_figure_have_distinct_colors():
    colors = style.assign_colors(["mine.py:tiny", "mdcnn", "mlkdce-pbilstm", "wdcnn"])
    assert len(set(colors.values())) == 4
    assert (colors["mdcnn"], colors["wdcnn"]) == (style.BLUE, style.ORANGE)


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ((1, 1, 1), "; 1 run each;"),
        ((3, 3, 3), "; 3 runs each;"),
        ((1, 3, 1), "; 3 runs of WDCNN and 1 run of each other model;"),
        ((3, 1, 3), "; 1 run of WDCNN and 3 runs of each other model;"),
    ],
)
def test_provenance_names_the_models_with_another_run_count(counts, expected):
    rows = [
        {"model": model, "run": run}
        for model, count in zip(("mdcnn", "wdcnn", "mscnn"), counts, strict=True)
        for run in range(count)
    ]
    assert expected in output.describe_provenance(pd.DataFrame(rows))
