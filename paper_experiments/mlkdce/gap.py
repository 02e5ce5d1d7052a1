"""How much of the gap to the printed tasks I and J the two best other readings explain."""

from dataclasses import replace

import pandas as pd

from mdcnn_tf.experiments import mlkdce_paper
from mdcnn_tf.experiments.options import TRAINING_OPTIONS, Options
from mdcnn_tf.experiments.run import Run
from mdcnn_tf.experiments.script import Experiment
from mdcnn_tf.reporting import comparisons
from mdcnn_tf.reporting.output import Output
from mdcnn_tf.reporting.paper_results import MLKDCE
from mdcnn_tf.reporting.tables import format_mean_accuracy

DEFAULT_READING = "Ours"
# A PyTorch model that is left in training mode normalises by the test batches, as AdaBN does.
ADAPTATION_BY_READING = {
    "Complex Morlet magnitude": "none",
    "That, normalised by the test load (uses test data)": "adabn",
}


def create_runs(options: Options) -> list[Run]:
    options.require_dataset("cwru")
    runs = []
    for run in mlkdce_paper.create_runs(options, (mlkdce_paper.PROPOSED_MODEL,), "IJ", repeats=3):
        runs.append(replace(run, columns=run.columns | {"reading": DEFAULT_READING}))  # Fig. 13's
        runs += [
            replace(
                run,
                feature_options={"wavelet": "cmor3-3"},
                trials=tuple(trial for trial in run.trials if trial.conditions),
                adapt=adaptation,
                columns=run.columns | {"reading": reading},
            )
            for reading, adaptation in ADAPTATION_BY_READING.items()
        ]
    return runs


def write_report(results: pd.DataFrame, output: Output) -> None:
    rows = []
    transfers = results[results.task.isin(["I", "J"])]
    for (protocol, task), group in transfers.groupby(["protocol", "task"]):
        scores = group.pivot_table("accuracy", index="seed", columns="reading", sort=False)
        for reading in scores:
            gains = scores[reading] - scores[DEFAULT_READING]
            row = {"Protocol": protocol, "Task": task, "Reading": reading}
            row[output.metric_title] = format_mean_accuracy(scores[reading])
            if reading != DEFAULT_READING:
                row["Gain over ours"] = format_mean_accuracy(gains, minimum=-1)
            if protocol == "published" and output.shows_printed(results, MLKDCE):
                paper_accuracy = MLKDCE["tasks"][task]
                gap = paper_accuracy / 100 - scores[DEFAULT_READING].mean()
                row["Printed"] = f"{paper_accuracy:.2f}"
                if reading != DEFAULT_READING and gap > 0:
                    row["Gap explained"] = f"{gains.mean() / gap:.0%}"
            rows.append(row)
    columns = ["Protocol", "Task", "Reading", output.metric_title]
    columns += ["Gain over ours", "Printed", "Gap explained"]
    note = (
        "These are other readings of the paper, not our reproduction. They were selected as the "
        "best of many on these same tests, so their gains are optimistic. Gains are paired by "
        f"seed. {comparisons.describe_scoring(results, output)}"
    )
    title = "MLKDCE-PBiLSTM at another load under two other readings (%)"
    output.table(pd.DataFrame(rows).filter(columns), title, results, note)


EXPERIMENT = Experiment(
    "mlkdce_gap",
    write_report,
    create_runs,
    options=TRAINING_OPTIONS - {"manifest", "models", "against", "adapt", "wavelet"},
)

if __name__ == "__main__":
    EXPERIMENT.main(__doc__)
