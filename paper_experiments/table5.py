"""Table 5 of the MDCNN paper: four models, ten runs each, on subset E (all four loads)."""

import pandas as pd

from mdcnn_tf.experiments import mdcnn_paper
from mdcnn_tf.experiments.options import Options
from mdcnn_tf.experiments.run import Run
from mdcnn_tf.experiments.script import Experiment
from mdcnn_tf.reporting import comparisons, style
from mdcnn_tf.reporting.output import Output
from mdcnn_tf.reporting.paper_results import MDCNN
from mdcnn_tf.reporting.tables import format_mean_accuracy, format_percent


def create_runs(options: Options) -> list[Run]:
    return mdcnn_paper.runs(options, protocol="both", repeats=(10, 2))


def format_column(
    runs: pd.DataFrame, shows_printed: bool, names_devices: bool
) -> dict[str, object]:
    """Return one model's cells by row name."""
    cells: dict[str, object] = {
        f"Run {run.run}": format_percent(run.accuracy) for run in runs.itertuples()
    }
    cells["Mean"] = format_mean_accuracy(runs.accuracy)
    cells["Standard deviation"] = format_percent(runs.accuracy.std())
    if shows_printed:
        cells["Printed in the paper"] = MDCNN["table5"].get(runs.model.iloc[0], "-")
    # A scikit-learn estimator has neither a parameter count nor epochs.
    parameter_count = runs.iloc[0].get("parameters")
    cells |= {
        "Test windows overlapping training": format_percent(runs.overlap.mean()),
        "Parameters": "-" if pd.isna(parameter_count) else f"{parameter_count:,.0f}",
        "Epochs": f"{runs.epochs.mean():.1f}" if runs.epochs.any() else "-",
    }
    for device, seconds in runs.groupby("device", sort=False).seconds.mean().items():
        cells["Seconds per run" + f" on {device}" * names_devices] = f"{seconds:.0f}"
    return cells


def write_report(results: pd.DataFrame, output: Output) -> None:
    shows_printed = output.shows_printed(results, MDCNN)
    blocks = []
    for protocol, group in results.groupby("protocol", sort=False):
        columns = {
            style.get_title(model): format_column(runs, shows_printed, results.device.nunique() > 1)
            for model, runs in group.groupby("model", sort=False)
        }
        block = pd.DataFrame(columns).reset_index(names="Measure")
        block.insert(0, "Protocol", protocol)
        blocks.append(block)
    note = ""
    if shows_printed:
        ranking = " > ".join(map(style.get_title, MDCNN["table5_ranking"]))
        note = f"The printed figure is for the published protocol; the paper ranks {ranking}."
    conditions = comparisons.describe_all_conditions(results)
    title = f"MDCNN paper, Table 5: {output.metric_name} on {conditions} (%)"
    output.table(pd.concat(blocks), title, results, note)


EXPERIMENT = Experiment("table5", write_report, create_runs)

if __name__ == "__main__":
    EXPERIMENT.main(__doc__)
