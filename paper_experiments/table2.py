"""Table 2 of the MDCNN paper: the subsets, counted from the data."""

from dataclasses import replace

import pandas as pd

from mdcnn_tf import datasets
from mdcnn_tf.experiments import mdcnn_paper
from mdcnn_tf.experiments.options import Options
from mdcnn_tf.experiments.script import Experiment
from mdcnn_tf.protocols import PROTOCOLS
from mdcnn_tf.reporting.output import Output
from mdcnn_tf.reporting.paper_results import MDCNN, matches_dataset


def compute_results(options: Options) -> pd.DataFrame:
    rows = []
    for protocol in options.select_protocols():
        for subset, loads in mdcnn_paper.SUBSETS.items():
            recordings = datasets.load(options.require_dataset("cwru"), loads, options.source)
            sampling = mdcnn_paper.create_sampling(replace(options, quick=False), loads)
            split = PROTOCOLS[protocol](recordings, sampling, options.seed)
            window_sets = {"train": split.train, "validation": split.validation, "test": split.test}
            rows.append(
                {"protocol": protocol, "subset": subset, "load (hp)": " ".join(loads)}
                | {"classes": len(split.classes), "recordings": len(recordings)}
                | {name: len(windows) for name, windows in window_sets.items()}
                | {"windows": sum(map(len, window_sets.values()))}
            )
    return pd.DataFrame(rows).assign(data=datasets.describe("cwru", options.source))


def write_report(results: pd.DataFrame, output: Output) -> None:
    table = results.drop(columns="data").rename(columns=str.capitalize)
    note = ""
    if matches_dataset(results, MDCNN):
        table["Windows, printed"] = results.subset.map(MDCNN["windows"])
        note = "685 x 12 is 8220, not 8200."
    output.table(table, "MDCNN paper, Table 2: the subsets", results, note)


EXPERIMENT = Experiment(
    "table2", write_report, measure=compute_results, options={"data", "protocol"}
)

if __name__ == "__main__":
    EXPERIMENT.main(__doc__)
