"""Table 4 of the MDCNN paper: each model's layers, read from the built models."""

import pandas as pd

from mdcnn_tf.experiments import mdcnn_paper, summaries
from mdcnn_tf.experiments.options import Options
from mdcnn_tf.experiments.script import Experiment
from mdcnn_tf.reporting import style
from mdcnn_tf.reporting.output import Output


def compute_results(options: Options) -> pd.DataFrame:
    return summaries.tabulate_layers(
        options, mdcnn_paper.COMPARED_MODELS, mdcnn_paper.WINDOW, class_count=12
    )


def write_report(results: pd.DataFrame, output: Output) -> None:
    modules = results.groupby(["model", "module"], sort=False).agg(
        Layers=("setting", ", ".join), Output=("shape", "last"), Parameters=("parameters", "sum")
    )
    table = modules.reset_index().rename(columns=str.capitalize)
    # These layers have no settings, and without them the table fits on one page.
    table = table[~table.Layers.isin(["Input", "Flatten", "Softmax"])]
    table["Model"] = table.Model.map(style.get_title)
    note = "Conv reads filters @ kernel/stride. Only WDCNN's sizes are published ones."
    output.table(table, "MDCNN paper, Table 4: layer settings", results, note)


EXPERIMENT = Experiment("table4", write_report, measure=compute_results, options={"models"})

if __name__ == "__main__":
    EXPERIMENT.main(__doc__)
