"""Train at the first or last load and test at the others, with each sensor and with all."""

from dataclasses import replace

import pandas as pd

from mdcnn_tf.errors import InputError
from mdcnn_tf.experiments import data, robustness
from mdcnn_tf.experiments.options import NotApplicableError, Options
from mdcnn_tf.experiments.run import Run
from mdcnn_tf.experiments.script import Experiment
from mdcnn_tf.reporting import comparisons
from mdcnn_tf.reporting.output import Output
from mdcnn_tf.reporting.tables import format_mean_accuracy

MODELS = ("mdcnn", "wdcnn", "robust")
SEED_COUNT = 2
DATASET = "cwru-10"  # the two 28 mil classes have no fan-end channel


def create_runs(options: Options) -> list[Run]:
    options = replace(options, data=DATASET) if options.data == "cwru" else options
    try:
        runs = robustness.create_transfer_runs(
            replace(options, channel=options.channel or "all"), DATASET, MODELS, SEED_COUNT
        )
        channels = data.get_first_recording(runs[0]).channels
    except InputError as error:  # all.py goes on if a rig's files do not share all their channels
        raise error if options.channel else NotApplicableError(str(error)) from None
    if len(channels) < 2:
        raise NotApplicableError(
            f"{data.describe_data(runs[0])}: one channel is selected, and this script needs two or "
            "more. List them in --channel, or in the manifest's channel column."
        )
    runs = [run for run in runs if run.conditions in (runs[0].conditions, runs[-1].conditions)]
    selections = [*enumerate(channels), (None, ",".join(channels))]
    return [
        replace(run, channel_index=index, columns=run.columns | {"channel": name})
        for index, name in selections
        for run in runs
    ]


def write_report(results: pd.DataFrame, output: Output) -> None:
    seed_means = results.groupby(
        ["protocol", "model", "channel", "seed"], sort=False
    ).accuracy.mean()
    table = comparisons.by_task(seed_means.rename_axis(index={"channel": "task"}).reset_index())
    combined = max(results.channel, key=len)  # its name lists all the others
    gains = []
    for _, group in seed_means.groupby(["protocol", "model"], sort=False):
        scores = group.unstack("channel")
        best_single = scores.drop(columns=combined).mean().idxmax()
        gains.append(format_mean_accuracy(scores[combined] - scores[best_single], minimum=-1))
    table["Gain over the best single sensor"] = gains
    note = (
        "Each score is the mean over the other conditions, after training at the first or the "
        "last. The gain is paired by seed, and the best single sensor is the one with the highest "
        "test score."
    )
    title = f"{output.metric_title} at another condition, by sensor (%)"
    output.table(table, title, results, note)


EXPERIMENT = Experiment("beyond_sensors", write_report, create_runs)

if __name__ == "__main__":
    EXPERIMENT.main(__doc__)
