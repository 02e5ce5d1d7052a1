"""MLKDCE-PBiLSTM under other readings that its paper's text allows."""

from dataclasses import replace

import pandas as pd

from mdcnn_tf.experiments import mlkdce_paper
from mdcnn_tf.experiments.options import TRAINING_OPTIONS, Options
from mdcnn_tf.experiments.run import Run, Trial
from mdcnn_tf.experiments.script import Experiment
from mdcnn_tf.protocols import Sampling
from mdcnn_tf.reporting import comparisons
from mdcnn_tf.reporting.output import Output
from mdcnn_tf.reporting.paper_results import MLKDCE

READINGS: dict[str, dict] = {
    "Ours": {},
    "Mexican hat": {"feature_options": {"wavelet": "mexh"}},
    "Mexican hat at scales 1 to 100": {"feature_options": {"wavelet": "mexh", "axis": "scale"}},
    "Complex Morlet magnitude": {"feature_options": {"wavelet": "cmor3-3"}},
    "Signal scaled, not the image": {"feature_options": {"scaled": "signal"}},
    "Half the filters": {"network_options": {"filters": (8, 8), "lstm_units": 16}},
    "Twice the filters": {"network_options": {"filters": (32, 32), "lstm_units": 64}},
}
ADABN_READING = "Normalised by the test load (uses test data)"
VALIDATION_TASK = "Validation"


def create_runs(options: Options) -> list[Run]:
    options = mlkdce_paper.get_study_options(options)
    runs = []
    for run in map(
        add_validation, mlkdce_paper.create_runs(options, (mlkdce_paper.PROPOSED_MODEL,), "FGIJ")
    ):
        for name, changes in READINGS.items():
            runs.append(replace(run, columns=run.columns | {"reading": name}, **changes))
        # A PyTorch model that is left in training mode normalises by the test batches.
        if transfer_trials := tuple(trial for trial in run.trials if trial.conditions):
            columns = run.columns | {"reading": ADABN_READING}
            runs.append(replace(run, trials=transfer_trials, adapt="adabn", columns=columns))
    return runs


def add_validation(run: Run) -> Run:
    """Return `run` with as many validation windows as test windows. The paper has none."""
    sampling = Sampling(run.sampling.length, run.sampling.per_class * 8 // 7, ratio=(6, 1, 1))
    trials = (Trial(task=VALIDATION_TASK, validation=True), *run.trials)
    return replace(run, sampling=sampling, trials=trials)


def write_report(results: pd.DataFrame, output: Output) -> None:
    # Each seed validates at every training load, and the table shows the mean of those.
    seed_means = results.groupby(
        ["protocol", "reading", "task", "seed"], sort=False
    ).accuracy.mean()
    tasks = sorted(results.task.unique(), key=lambda task: (task != VALIDATION_TASK, task))
    table = comparisons.by_task(seed_means.reset_index(), "reading")[
        ["Protocol", "Reading", *tasks]
    ]
    if output.shows_printed(results, MLKDCE):
        paper_accuracies = [MLKDCE["tasks"].get(task) for task in tasks]
        cells = [accuracy and f"{accuracy:.2f}" for accuracy in paper_accuracies]
        table.loc[len(table)] = ["published", "Printed in the paper", *cells]
    note = (
        "Ours is a Morlet wavelet on an even frequency axis, with each image scaled. The rows on "
        "filters change the LSTM's size in step. Only the validation column, which uses the "
        "training loads, may be used to choose among the rows. "
        f"{comparisons.describe_scoring(results, output)}"
    )
    output.table(table, "MLKDCE-PBiLSTM under other readings of its paper (%)", results, note)


EXPERIMENT = Experiment(
    "mlkdce_readings", write_report, create_runs, options=TRAINING_OPTIONS - {"wavelet"}
)

if __name__ == "__main__":
    EXPERIMENT.main(__doc__)
