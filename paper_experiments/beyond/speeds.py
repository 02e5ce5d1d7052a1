"""Train at one UESTC speed and test at each of the others."""

from functools import partial

from mdcnn_tf.experiments import robustness
from mdcnn_tf.experiments.script import Experiment
from mdcnn_tf.reporting import comparisons

create_runs = partial(robustness.create_transfer_runs, dataset="uestc")
write_report = partial(
    comparisons.write_transfers,
    quantity="speed",
    unit="rpm",
    development_dataset="UESTC",
    development_conditions=("800", "1200"),
)
EXPERIMENT = Experiment("beyond_speeds", write_report, create_runs, datasets=("uestc",))

if __name__ == "__main__":
    EXPERIMENT.main(__doc__)
