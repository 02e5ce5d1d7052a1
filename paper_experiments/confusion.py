"""Our addition to the MDCNN paper: confusion matrices and t-SNE of Fig. 8's runs from subset A."""

from dataclasses import replace

import pandas as pd

from mdcnn_tf.experiments import mdcnn_paper
from mdcnn_tf.experiments.embeddings import ConfusionAnalysis
from mdcnn_tf.experiments.options import TRAINING_OPTIONS, Options
from mdcnn_tf.experiments.run import Run
from mdcnn_tf.experiments.script import Experiment
from mdcnn_tf.reporting import comparisons
from mdcnn_tf.reporting.output import Output
from mdcnn_tf.reporting.paper_results import MDCNN, matches_dataset


def create_runs(options: Options) -> list[Run]:
    runs = mdcnn_paper.create_transfer_runs(replace(options, models=options.models or ["mdcnn"]))
    return [run for run in runs if run.conditions == runs[0].conditions]


def write_report(results: pd.DataFrame, output: Output) -> None:
    note = "Subsets A to D are 0 to 3 hp." if matches_dataset(results, MDCNN) else ""
    title = "Where the errors fall at other conditions"
    comparisons.write_confusion_analysis(results, output, title, note)


EXPERIMENT = Experiment(
    "confusion",
    write_report,
    create_runs,
    analysis=ConfusionAnalysis(),
    options=TRAINING_OPTIONS - {"against"},
)

if __name__ == "__main__":
    EXPERIMENT.main(__doc__)
