"""Fig. 5 of the MDCNN paper: t-SNE of subset A's test windows at eight layers."""

from dataclasses import replace

import pandas as pd

from mdcnn_tf.experiments import mdcnn_paper
from mdcnn_tf.experiments.embeddings import Embedding
from mdcnn_tf.experiments.options import TRAINING_OPTIONS, Options
from mdcnn_tf.experiments.run import Run
from mdcnn_tf.experiments.script import Experiment
from mdcnn_tf.reporting import run_plots, style
from mdcnn_tf.reporting.output import Output
from mdcnn_tf.reporting.paper_results import MDCNN, matches_dataset

PANEL_TITLES = {  # by MDCNN's layer names. Another model shows eight evenly spaced layers.
    "time": "Raw signal",
    "frequency_a1": "DWT approximation",
    "frequency_d1": "DWT detail",
    "statistics": "Six statistics",
    "time_block3": "CNN on the signal",
    "frequency_a1_block3": "CNN on approximation",
    "frequency_d1_block3": "CNN on the detail",
    "fusion": "Fused features",
}


def create_runs(options: Options) -> list[Run]:
    first_condition, *_ = mdcnn_paper.get_condition_names(options)
    return mdcnn_paper.runs(replace(options, runs=1), ("mdcnn",), conditions=(first_condition,))


def write_report(results: pd.DataFrame, output: Output) -> None:
    runs = results.groupby(["model", "protocol"], sort=False)
    figure = style.create_figure(style.PAGE, 0.5 + 3.6 * len(runs))
    subfigures = figure.subfigures(len(runs), squeeze=False).flat
    for subfigure, ((model, protocol), points) in zip(subfigures, runs, strict=True):
        subfigure.suptitle(f"{style.get_title(str(model))}, {protocol} protocol", fontsize="medium")
        titles = PANEL_TITLES if set(points.layer) <= set(PANEL_TITLES) else {}
        for index, (layer, layer_points) in enumerate(points.groupby("layer", sort=False)):
            axes = subfigure.add_subplot(2, 4, index + 1)
            run_plots.plot_embedding(
                axes, layer_points, f"({'abcdefgh'[index]}) {titles.get(str(layer), layer)}"
            )
        subfigure.legend(
            *axes.get_legend_handles_labels(), loc="outside right center", markerscale=2.5
        )
    condition = "subset A" if matches_dataset(results, MDCNN) else "the first condition"
    note = "Separability is the cross-validated accuracy of five nearest neighbours, before t-SNE."
    output.figure(figure, f"MDCNN paper, Fig. 5: features of {condition}", results, note)


EXPERIMENT = Experiment(
    "fig5",
    write_report,
    create_runs,
    analysis=Embedding(tuple(PANEL_TITLES), layer_count=8),
    options=TRAINING_OPTIONS - {"runs", "against"},
)

if __name__ == "__main__":
    EXPERIMENT.main(__doc__)
