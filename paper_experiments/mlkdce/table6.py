"""Table 6 of the MLKDCE-PBiLSTM paper: how long each model takes over one test set."""

import pandas as pd

from mdcnn_tf.experiments import mlkdce_paper, summaries
from mdcnn_tf.experiments.options import Options
from mdcnn_tf.experiments.script import Experiment
from mdcnn_tf.reporting import style
from mdcnn_tf.reporting.output import Output
from mdcnn_tf.reporting.paper_results import MLKDCE

TEST_WINDOW_COUNT = 8000  # 800 for each of CWRU's ten classes


def compute_results(options: Options) -> pd.DataFrame:
    return summaries.tabulate_costs(
        options, mlkdce_paper.COMPARED_MODELS, mlkdce_paper.WINDOW, class_count=10, batch_size=32
    )


def write_report(results: pd.DataFrame, output: Output) -> None:
    seconds = results.us_batched * TEST_WINDOW_COUNT / 1e6
    table = pd.DataFrame(
        {
            "Model": results.model.map(style.get_title),
            "Parameters": results.parameters.map("{:,}".format),
            "us per window": results.us_batched,
            f"Seconds per {TEST_WINDOW_COUNT} windows": seconds.round(2),
            "Seconds, printed": results.model.map(MLKDCE["table6"]),
        }
    )
    note = (
        "Timed on batches of 32, scalograms included. The paper's CWRU times are a GTX 1660 Ti's."
    )
    output.table(table, "MLKDCE-PBiLSTM paper, Table 6: testing time", results, note)


EXPERIMENT = Experiment("mlkdce_table6", write_report, measure=compute_results, options={"models"})

if __name__ == "__main__":
    EXPERIMENT.main(__doc__)
