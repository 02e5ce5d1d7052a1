"""Section 5 of the MDCNN paper: time per window, parameters and file size."""

import pandas as pd

from mdcnn_tf.experiments import mdcnn_paper, summaries
from mdcnn_tf.experiments.options import Options
from mdcnn_tf.experiments.script import Experiment
from mdcnn_tf.reporting import style
from mdcnn_tf.reporting.output import Output
from mdcnn_tf.reporting.paper_results import MDCNN


def compute_results(options: Options) -> pd.DataFrame:
    return summaries.tabulate_costs(
        options, mdcnn_paper.COMPARED_MODELS, mdcnn_paper.WINDOW, class_count=12, batch_size=128
    )


def write_report(results: pd.DataFrame, output: Output) -> None:
    table = pd.DataFrame(
        {
            "Model": results.model.map(style.get_title),
            "Parameters": results.parameters.map("{:,}".format),
            f"us per window, batch of {results.batch[0]}": results.us_batched,
            "us for one alone": results.us_alone,
            "us, printed": results.model.map(MDCNN["microseconds"]),
            "MB": results.megabytes,
            "MB, printed": results.model.map(MDCNN["megabytes"]),
        }
    )
    note = (
        "Keras, with features and any transfer to the device included; the files hold no optimiser "
        "state. Keras is slow on one window alone: export the model for that."
    )
    output.table(table, "MDCNN paper, section 5: speed and size", results, note)


EXPERIMENT = Experiment("timing", write_report, measure=compute_results, options={"models"})

if __name__ == "__main__":
    EXPERIMENT.main(__doc__)
