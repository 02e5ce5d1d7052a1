"""Train once on CWRU subset E, then test with noise, another gain and an offset."""

from functools import partial

import pandas as pd

from mdcnn_tf.experiments import robustness
from mdcnn_tf.experiments.run import Trial
from mdcnn_tf.experiments.script import Experiment
from mdcnn_tf.reporting import comparisons
from mdcnn_tf.reporting.output import Output

TRIALS = (
    Trial(task="Clean"),
    Trial(snr_db=4, task="4 dB"),
    Trial(snr_db=-4, task="-4 dB"),
    Trial(snr_db=-10, task="-10 dB"),
    *(Trial(gain=gain, task=f"Gain {gain}") for gain in (0.1, 0.5, 2, 10)),
    Trial(offset=1, task="Offset 1"),
)


def write_report(results: pd.DataFrame, output: Output) -> None:
    title = "One trained model under noise, gain and offset"
    output.table(comparisons.by_task(results), f"{title} (%)", results)
    comparisons.write_bar_chart(results, output, title, "What was done to the test windows")


create_runs = partial(robustness.create_runs, dataset="cwru", trials=TRIALS)
EXPERIMENT = Experiment("beyond_disturbances", write_report, create_runs)

if __name__ == "__main__":
    EXPERIMENT.main(__doc__)
