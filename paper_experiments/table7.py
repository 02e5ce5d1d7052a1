"""Table 7 of the MDCNN paper: the four transfer cases that Fig. 8 runs."""

from dataclasses import replace

import pandas as pd

from mdcnn_tf import datasets
from mdcnn_tf.experiments import data, mdcnn_paper
from mdcnn_tf.experiments.options import Options
from mdcnn_tf.experiments.script import Experiment
from mdcnn_tf.reporting.output import Output


def compute_results(options: Options) -> pd.DataFrame:
    options.require_dataset("cwru")
    rows = []
    for run in mdcnn_paper.create_transfer_runs(
        replace(options, models=["mdcnn"], runs=1, quick=False)
    ):
        recordings = data.load_run_recordings(run)
        split = run.split_recordings(recordings)
        test_counts = [len(run.get_test_windows(recordings, split, trial)) for trial in run.trials]
        rows.append(
            {
                "protocol": run.protocol,
                "training load (hp)": run.conditions[0],
                "transfers": ", ".join(trial.task for trial in run.trials),
                "training windows": len(split.train),
                "test windows": ", ".join(map(str, test_counts)),
            }
        )
    return pd.DataFrame(rows).assign(data=datasets.describe("cwru", options.source))


def write_report(results: pd.DataFrame, output: Output) -> None:
    table = results.drop(columns="data").rename(columns=str.capitalize)
    output.table(table, "MDCNN paper, Table 7: the transfer cases", results)


EXPERIMENT = Experiment(
    "table7", write_report, measure=compute_results, options={"data", "protocol"}
)

if __name__ == "__main__":
    EXPERIMENT.main(__doc__)
