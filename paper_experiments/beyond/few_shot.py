"""Accuracy with 1 to 100 training windows of each class, on all loads pooled."""

import logging
from dataclasses import replace

import pandas as pd

from mdcnn_tf.experiments import few_shot, robustness
from mdcnn_tf.experiments.options import Options
from mdcnn_tf.experiments.run import Run
from mdcnn_tf.experiments.script import Experiment
from mdcnn_tf.protocols import TooFewWindowsError
from mdcnn_tf.reporting import accuracy_plots, comparisons, style
from mdcnn_tf.reporting.output import Output

MODELS = ("mdcnn", "wdcnn", "robust", "random-forest")
WINDOW_COUNTS = (1, 3, 10, 30, 100)
QUICK_WINDOW_COUNTS = (1, 10)

log = logging.getLogger("mdcnn_tf.few_shot")


def create_runs(options: Options) -> list[Run]:
    full_runs = robustness.create_runs(options, "cwru", models=MODELS, repeats=1)
    if options.train_per_class:
        return full_runs
    runs = []
    for count in QUICK_WINDOW_COUNTS if options.quick else WINDOW_COUNTS:
        limited_options = replace(options, train_per_class=count)
        try:
            runs += [few_shot.limit_training_windows(run, limited_options) for run in full_runs]
        except TooFewWindowsError as error:  # a user's recordings may be shorter than CWRU's
            log.warning(f"left out: {error}")
    if not runs:
        raise TooFewWindowsError("no point of the curve is possible. Give --train-per-class.")
    return runs


def write_report(results: pd.DataFrame, output: Output) -> None:
    title = f"{output.metric_title} with few training windows"
    note = "The validation and test windows are the same at every point."
    if set(results.protocol) == {"strict"}:
        note += " The training windows do not overlap, and augmentation uses only their samples."
    early_stopping = results[results.validation_windows > 0]
    if len(early_stopping):
        names = " and ".join(map(style.get_title, early_stopping.model.unique()))
        note += f" Only {names} used the validation windows, to stop training."

    figure, rows = accuracy_plots.create_panels(results, style.COLUMN, 2.8, 1, output.metric_title)
    for (axes,), group in rows:
        for model, model_results, style_kwargs in accuracy_plots.iterate_models(group):
            scores = 100 * model_results.groupby("train_per_class").accuracy.agg(
                ["mean", "min", "max"]
            )
            axes.plot(scores["mean"], label=style.get_title(model), markersize=3, **style_kwargs)
            color = style_kwargs["color"]
            axes.fill_between(
                scores.index, scores["min"], scores["max"], color=color, alpha=0.15, lw=0
            )
        axes.set(xscale="log", xlabel="Training windows of each class")
        counts = group.train_per_class.unique()
        axes.set_xticks(counts, list(map(str, counts)))
        axes.minorticks_off()
        accuracy_plots.add_legend(axes)
    band_note = "A band spans a model's lowest and highest run." * (results.seed.nunique() > 1)
    output.figure(figure, title, results, f"{band_note} {note}")
    table = comparisons.by_task(results.assign(task=results.train_per_class.astype(str)))
    output.table(table, f"{title}, by their number per class (%)", results, note)


EXPERIMENT = Experiment("beyond_few_shot", write_report, create_runs)

if __name__ == "__main__":
    EXPERIMENT.main(__doc__)
