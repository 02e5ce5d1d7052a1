"""Table 6 of the MDCNN paper: t-tests between Table 5's runs, which it reuses."""

from itertools import combinations

import numpy as np
import pandas as pd

from mdcnn_tf.experiments import mdcnn_paper
from mdcnn_tf.experiments.options import NotApplicableError, Options
from mdcnn_tf.experiments.run import Run
from mdcnn_tf.experiments.script import Experiment
from mdcnn_tf.reporting import comparisons, style
from mdcnn_tf.reporting.output import Output
from mdcnn_tf.reporting.paper_results import MDCNN
from mdcnn_tf.reporting.significance import compute_welch_p_value


def create_runs(options: Options) -> list[Run]:
    if len(options.select_models(mdcnn_paper.COMPARED_MODELS)) < 2:
        raise NotApplicableError("--models: a t-test needs two models or more, but received one")
    return mdcnn_paper.runs(options, repeats=(10, 2))


def write_report(results: pd.DataFrame, output: Output) -> None:
    rows = []
    for protocol, group in results.groupby("protocol", sort=False):
        for first, second in combinations(group.model.unique(), 2):
            first_accuracies = group[group.model == first].accuracy.to_numpy()
            second_accuracies = group[group.model == second].accuracy.to_numpy()
            p_value = compute_welch_p_value(first_accuracies, second_accuracies)
            difference = first_accuracies.mean() - second_accuracies.mean()
            rows.append(
                {
                    "Protocol": protocol,
                    "Pair": f"{style.get_title(first)} - {style.get_title(second)}",
                    "Difference (points)": f"{100 * difference:+.3f}",
                    "Paired by seed": comparisons.format_paired_difference(group, first, second),
                    "p": "needs two runs" if np.isnan(p_value) else f"{p_value:.2g}",
                    "p, printed": MDCNN["table6"].get(first, {}).get(second),
                }
            )
    note = "p is from Welch's two-sided test, and is 1 if every run of both models scores the same."
    table = pd.DataFrame(rows)
    if not output.shows_printed(results, MDCNN):
        table = table.drop(columns="p, printed", errors="ignore")
    output.table(table, "MDCNN paper, Table 6: t-tests", results, note)


EXPERIMENT = Experiment("table6", write_report, create_runs)

if __name__ == "__main__":
    EXPERIMENT.main(__doc__)
