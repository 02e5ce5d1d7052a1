"""How MLKDCE-PBiLSTM's accuracy at another load depends on the window and on the wavelet."""

from dataclasses import replace
from itertools import cycle

import pandas as pd

from mdcnn_tf.experiments import mlkdce_paper
from mdcnn_tf.experiments.options import TRAINING_OPTIONS, Options
from mdcnn_tf.experiments.run import Run
from mdcnn_tf.experiments.script import Experiment
from mdcnn_tf.reporting import accuracy_plots, comparisons, style
from mdcnn_tf.reporting.output import Output
from mdcnn_tf.reporting.paper_results import MLKDCE

WAVELETS = {"morl": "Morlet", "cmor3-3": "Complex Morlet magnitude"}


def create_runs(options: Options) -> list[Run]:
    options.require_dataset("cwru")
    return [
        replace(
            run,
            feature_options=mlkdce_paper.get_wavelet_options(wavelet),
            columns=run.columns | {"wavelet": wavelet},
        )
        for wavelet in WAVELETS
        for window in ((100, 300) if options.quick else (100, 300, 1000))
        for run in mlkdce_paper.create_runs(
            replace(mlkdce_paper.get_study_options(options), window=window),
            (mlkdce_paper.PROPOSED_MODEL,),
            "IJ",
        )
    ]


def write_report(results: pd.DataFrame, output: Output) -> None:
    tasks = {"I": "Task I: 1 hp → 3 hp", "J": "Task J: 3 hp → 1 hp"}
    tasks = {task: title for task, title in tasks.items() if task in set(results.task)}
    figure, rows = accuracy_plots.create_panels(
        results, style.PAGE, 2.6, len(tasks), output.metric_title
    )
    for row, group in rows:
        for axes, (task, panel_title) in zip(row, tasks.items(), strict=True):
            wavelets = group[group.task == task].groupby("wavelet", sort=False)
            for (wavelet, runs), line_format in zip(wavelets, cycle(["s-", ".--"])):
                means = 100 * runs.groupby("window").accuracy.mean()
                axes.plot(means, line_format, ms=6, label=WAVELETS.get(wavelet, wavelet))
            if output.shows_printed(results, MLKDCE):
                paper_accuracy = MLKDCE["tasks"][task]
                axes.plot(
                    100, paper_accuracy, "*", color=style.BLACK, ms=8, label="Printed in the paper"
                )
            axes.set(title=panel_title, xlabel="Window (samples)", xticks=group.window.unique())
            axes.set_ylim(max(0, 100 * group.accuracy.min() - 5), 101)
            accuracy_plots.add_legend(axes)
    title = "MLKDCE-PBiLSTM at another load, by window length and wavelet"
    output.figure(figure, title, results, comparisons.describe_scoring(results, output))


EXPERIMENT = Experiment(
    "mlkdce_window_wavelet", write_report, create_runs, options=TRAINING_OPTIONS - {"wavelet"}
)

if __name__ == "__main__":
    EXPERIMENT.main(__doc__)
