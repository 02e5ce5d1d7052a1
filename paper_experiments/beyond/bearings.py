"""Find the fault's location on CWRU bearings that training never saw."""

from dataclasses import replace

import pandas as pd

from mdcnn_tf.experiments import data, robustness
from mdcnn_tf.experiments.options import TRAINING_OPTIONS, NotApplicableError, Options
from mdcnn_tf.experiments.run import Run, Trial, select_recordings
from mdcnn_tf.experiments.script import Experiment
from mdcnn_tf.protocols import BEARING_FOLDS, class_names
from mdcnn_tf.reporting import comparisons
from mdcnn_tf.reporting.output import Output

MODELS = (*robustness.DEFAULT_MODELS, "resnet1d", "random-forest", "svm")


def create_runs(options: Options) -> list[Run]:
    if not options.has_manifest:  # in a manifest, each `group` is a bearing
        options.require_dataset("cwru")
        options = replace(options, data=None) if options.data == "cwru" else options
    runs = robustness.create_runs(
        replace(options, protocol=None), "cwru-bearings", "unseen-bearings", MODELS
    )
    if options.has_manifest and (labels := find_classes_split_by_condition(runs[0], options)):
        note = f"Split by condition here: {', '.join(labels)}."
        runs = [replace(run, columns=run.columns | {"note": note}) for run in runs]
    trials = [Trial(task=f"Fold {run.seed % BEARING_FOLDS + 1}") for run in runs]
    return [replace(run, trials=(trial,)) for run, trial in zip(runs, trials, strict=True)]


def find_classes_split_by_condition(run: Run, options: Options) -> list[str]:
    """Return the classes of a user's data set that have too few bearings to hold one fold out."""
    recordings = select_recordings(data.load_run_recordings(run), run.conditions)
    table = pd.DataFrame(map(vars, recordings), columns=["label", "group", "condition"])
    counts = table.groupby("label").nunique(dropna=False)
    labels = [label for label in class_names(recordings) if counts.group[label] < BEARING_FOLDS]
    if len(labels) == len(counts):
        raise NotApplicableError(
            f"{options.data}: no class has three groups, so no bearing would be unseen. "
            "Name each recording's physical bearing in a column called group."
        )
    for label in labels:
        if counts.condition[label] < BEARING_FOLDS:
            raise NotApplicableError(
                f"{options.data}: class {label} needs three groups or conditions"
            )
    return labels


def write_report(results: pd.DataFrame, output: Output) -> None:
    table = comparisons.by_task(comparisons.append_task_mean(results))
    note = (
        "The classes are of equal size. Each run holds out a third of each class's bearings (a "
        "manifest's groups). A class with fewer than three, such as CWRU's healthy one, is split "
        "by condition, so its bearings are not unseen."
    )
    if "note" in results:
        note += f" {results.note.iloc[0]}"
    output.table(table, "Fault location on unseen bearings (%)", results, note)


EXPERIMENT = Experiment(
    "beyond_bearings", write_report, create_runs, options=TRAINING_OPTIONS - {"protocol"}
)

if __name__ == "__main__":
    EXPERIMENT.main(__doc__)
