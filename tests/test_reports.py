"""Reports label their metric, devices and caveats, and pair their differences by seed."""

import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from scipy import stats
from support import ROOT

from mdcnn_tf.experiments import registry
from mdcnn_tf.reporting import output, style, tables
from mdcnn_tf.reporting.output import Output


@pytest.fixture
def figure_texts(monkeypatch):
    """The texts of every figure that is saved, which is then not rendered."""
    texts = set()

    def collect_texts(figure, _):
        texts.update(artist.get_text() for artist in figure.findobj(Text))

    monkeypatch.setattr(output, "save_figure", collect_texts)
    return texts


def create_results(scores_by_model):
    return pd.DataFrame(
        {"model": model, "seed": seed, "run": seed + 1, "accuracy": score, "curve": f"0.5 {score}"}
        | {"protocol": "published", "task": "H", "data": "10-class CWRU", "overlap": 0}
        | {"record": f"{model}-{seed}", "epochs": 2, "parameters": 1000}
        | ({"device": "GPU", "seconds": 2} if seed else {"device": "CPU", "seconds": 100})
        for model, scores in scores_by_model.items()
        for seed, score in enumerate(scores)
    )


def write_table(script_name, results, directory):
    registry.load_script(script_name)["EXPERIMENT"].report(results, Output(directory, "report"))
    return re.sub(" +", " ", (directory / "report.md").read_text(encoding="utf-8"))


@pytest.mark.parametrize("script_name", ["mlkdce/table10", "mlkdce/fig13"])
def test_gain_is_paired_over_the_seeds_that_both_models_ran(script_name, tmp_path, figure_texts):
    scores = {"mlkdce": [0.5, 0.7, 0.9], "mlkdce-pbilstm": [0.52, 0.71, 0.93, 0.1]}
    results = create_results(scores).sample(frac=1, random_state=0)
    low, high = stats.ttest_rel([52, 71, 93], [50, 70, 90]).confidence_interval()
    expected = f"| MLKDCE-PBiLSTM minus MLKDCE | 2.00 ± {(high - low) / 2:.2f} |"
    assert expected in write_table(script_name, results, tmp_path)


def test_gap_explained_is_the_paired_gain_over_the_gap_to_the_printed_accuracy(tmp_path):
    scores = {"Ours": [0.7436, 0.7536, 0.7636], "Other": [0.7836, 0.8036, 0.8236]}
    results = create_results(scores).rename(columns={"model": "reading"})
    text = write_table("mlkdce/gap", results.assign(model="mlkdce-pbilstm", task="I"), tmp_path)
    assert "| Other | 80.36 ± 4.97 | 5.00 ± 2.48 | 95.36 | 25% |" in text


def test_seconds_are_given_for_each_device_and_an_estimator_has_no_epochs(tmp_path):
    results = create_results({"mdcnn": [0.9, 0.9, 0.9], "svm": [0.8]})
    results.loc[results.model == "svm", ["epochs", "parameters"]] = [0, np.nan]
    text = write_table("table5", results, tmp_path)
    assert "| Seconds per run on CPU | 100 | 100 |" in text
    assert "| Seconds per run on GPU | 2 | - |" in text
    assert "| Parameters | 1,000 | - |" in text and "| Epochs | 2.0 | - |" in text
    assert "devices: CPU for 2 trainings and GPU for 2 trainings" in text


def test_ablation_shows_an_estimator_that_has_no_learning_curve(tmp_path, figure_texts):
    results = create_results({"mlkdce": [0.9], "svm": [0.8]})
    results.loc[results.model == "svm", "curve"] = np.nan
    for selected_results in (results, results[results.model == "svm"].drop(columns="curve")):
        figure_texts.clear()
        write_table("mlkdce/table10", selected_results, tmp_path)
        assert f"{style.get_title('svm')} (mean 80.00)" in figure_texts


@pytest.mark.parametrize(
    "script_name",
    ["table5", "table6", "fig6", "fig7", "fig8", "beyond/loads", "mlkdce/fig13", "mlkdce/table7"],
)
def test_macro_f1_is_labeled_and_has_no_printed_accuracy(script_name, tmp_path, figure_texts):
    experiment = registry.load_script(script_name)["EXPERIMENT"]
    results = tables.read_csv(ROOT / f"figures/{experiment.name}.csv")
    experiment.report(results, Output(tmp_path, "report", metric="macro_f1"))
    figure_texts.update(path.read_text(encoding="utf-8") for path in tmp_path.glob("*.md"))
    text = " ".join(figure_texts).lower()
    assert "macro f1" in text
    assert not re.search("accuracy|print", text)


@pytest.mark.parametrize(
    ("columns", "expected_texts"),
    [
        ({}, set()),
        ({"data": "simulated (CWRU-like)"}, {"Data: simulated (CWRU-like)"}),
        ({"scale": "shortened", "fraction": 0.2}, {"SHORTENED to 20% of the paper's windows"}),
    ],
)
def test_figure_without_captions_keeps_only_its_caveats(
    columns, expected_texts, tmp_path, figure_texts
):
    results = create_results({"mdcnn": [0.9]}).assign(**columns)
    figure = style.create_figure(style.COLUMN, 2)
    Output(tmp_path, "plot", captions=False).figure(figure, "Gain (%)", results, "A note.")
    assert figure_texts == expected_texts
    caption = (tmp_path / "plot_caption.tex").read_text(encoding="utf-8")
    assert re.search(r"\{plot.pdf\}\n\\caption\{Gain \(\\%\)\. Data: .* A note\.\}", caption)


def test_confusion_of_an_estimator_is_drawn_without_an_embedding(tmp_path, figure_texts):
    results = tables.read_csv(ROOT / "figures/confusion.csv").query("task == 'A->D' and run == 2")
    write_table("confusion", results.drop(columns=["x", "y"]), tmp_path)
    assert "True class" in figure_texts
    assert not any(text.startswith("t-SNE") for text in figure_texts)


def test_the_index_links_to_every_committed_table_and_figure():
    directory = ROOT / "figures"
    links = re.findall(r"\]\((.+?)\)", (directory / "README.md").read_text(encoding="utf-8"))
    paths = [*directory.rglob("*.md"), *directory.rglob("*.png")]
    assert {path.relative_to(directory).as_posix() for path in paths} - set(links) == {"README.md"}
