"""Our addition to the MLKDCE-PBiLSTM paper: confusion matrices and t-SNE of Fig. 13's runs."""

import pandas as pd

from mdcnn_tf.experiments import mlkdce_paper
from mdcnn_tf.experiments.embeddings import ConfusionAnalysis
from mdcnn_tf.experiments.options import TRAINING_OPTIONS, Options
from mdcnn_tf.experiments.run import Run
from mdcnn_tf.experiments.script import Experiment
from mdcnn_tf.reporting import comparisons, mlkdce_reports
from mdcnn_tf.reporting.output import Output


def create_runs(options: Options) -> list[Run]:
    return mlkdce_paper.create_runs(options, (mlkdce_paper.PROPOSED_MODEL,), "FGIJ", repeats=3)


def write_report(results: pd.DataFrame, output: Output) -> None:
    # Task G's errors resemble F's, and a fourth row would not fit on a page.
    selected_results = results[results.task != "G"] if results.task.nunique() > 3 else results
    if mlkdce_reports.has_paper_tasks(results, mlkdce_paper.TASKS):
        titles = {
            letter: f"{letter} ({mlkdce_reports.describe_task(mlkdce_paper.TASKS, letter)})"
            for letter in results.task.unique()
        }
        selected_results = selected_results.replace({"task": titles})
    comparisons.write_confusion_analysis(
        selected_results, output, "Where the errors fall in each task"
    )


EXPERIMENT = Experiment(
    "mlkdce_confusion",
    write_report,
    create_runs,
    analysis=ConfusionAnalysis(),
    options=TRAINING_OPTIONS - {"against"},
)

if __name__ == "__main__":
    EXPERIMENT.main(__doc__)
