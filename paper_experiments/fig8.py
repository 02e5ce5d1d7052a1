"""Fig. 8 of the MDCNN paper: train at one load, test at the other three."""

import pandas as pd

from mdcnn_tf.experiments import mdcnn_paper
from mdcnn_tf.experiments.script import Experiment
from mdcnn_tf.reporting import comparisons, style
from mdcnn_tf.reporting.output import Output
from mdcnn_tf.reporting.paper_results import MDCNN, matches_dataset


def write_report(results: pd.DataFrame, output: Output) -> None:
    x_label = "Training condition → test condition"
    note = ""
    if matches_dataset(results, MDCNN):
        x_label = "Training subset → test subset (A to D are 0 to 3 hp)"
    if output.shows_printed(results, MDCNN):
        paper_means = [f"{style.get_title(name)} {mean}" for name, mean in MDCNN["fig8"].items()]
        note = f"Printed means: {', '.join(paper_means)}."
    title = "MDCNN paper, Fig. 8: transfer between loads"
    comparisons.write_bar_chart(results, output, title, x_label, note)
    pairs = comparisons.list_pairs(results, "mdcnn")
    table = comparisons.by_task(comparisons.append_task_mean(results), pairs=pairs)
    output.table(table, f"{title} (%)", results, note)


EXPERIMENT = Experiment("fig8", write_report, mdcnn_paper.create_transfer_runs)

if __name__ == "__main__":
    EXPERIMENT.main(__doc__)
