"""Do MDCNN's CWRU weights help on another rig that has few labelled windows?"""

from dataclasses import replace

import pandas as pd

from mdcnn_tf.architectures import WEIGHTS_DATASET
from mdcnn_tf.experiments import mdcnn_paper
from mdcnn_tf.experiments.options import FEW_SHOT_OPTIONS, RECIPE_OPTIONS, Options
from mdcnn_tf.experiments.run import Run
from mdcnn_tf.experiments.script import Experiment
from mdcnn_tf.reporting.output import Output
from mdcnn_tf.reporting.tables import format_mean_accuracy
from mdcnn_tf.training.recipes import Recipe

DATASET = "uestc"
WINDOW_COUNTS = (1, 4, 16, 64)  # training windows of each class
QUICK_WINDOW_COUNTS = (4,)
# A fixed number of steps, because early stopping would need more labelled windows.
RECIPE = Recipe(epochs=3, steps=100, anneal=True)
QUICK_RECIPE = replace(RECIPE, epochs=1, steps=20)
INITIALIZATIONS = {"random": {}, "CWRU": {"weights": WEIGHTS_DATASET}}


def create_runs(options: Options) -> list[Run]:
    dataset = options.get_dataset_name(DATASET)
    window_counts = QUICK_WINDOW_COUNTS if options.quick else WINDOW_COUNTS
    return [
        replace(
            run,
            sampling=replace(run.sampling, train_per_class=window_count),
            recipe=QUICK_RECIPE if options.quick else RECIPE,
            network_options=network_options,
            columns=run.columns | {"initialization": name},
        )
        for window_count in (
            [options.train_per_class] if options.train_per_class else window_counts
        )
        for name, network_options in INITIALIZATIONS.items()
        for run in mdcnn_paper.runs(options, ("mdcnn",), (), "strict", (3, 1), dataset)
    ]


def write_report(results: pd.DataFrame, output: Output) -> None:
    rows = []
    for (protocol, window_count), group in results.groupby(["protocol", "train_per_class"]):
        scores = group.pivot(index="seed", columns="initialization", values="accuracy")
        rows.append(
            {
                "Protocol": protocol,
                "Windows a class": window_count,
                "From scratch": format_mean_accuracy(scores["random"]),
                "Fine-tuned": format_mean_accuracy(scores["CWRU"]),
                "Difference": format_mean_accuracy(scores["CWRU"] - scores["random"], minimum=-1),
            }
        )
    note = "With each seed, both train every layer on the same windows, for the same steps."
    output.table(pd.DataFrame(rows), "MDCNN with and without CWRU weights (%)", results, note)


EXPERIMENT = Experiment(
    "beyond_fine_tuning",
    write_report,
    create_runs,
    options={"data", "manifest", "protocol", "runs", "set", *FEW_SHOT_OPTIONS, *RECIPE_OPTIONS},
    datasets=(DATASET,),
)

if __name__ == "__main__":
    EXPERIMENT.main(__doc__)
