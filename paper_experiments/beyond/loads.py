"""Train at one CWRU load and test at each of the others."""

from functools import partial

from mdcnn_tf.experiments import robustness
from mdcnn_tf.experiments.script import Experiment
from mdcnn_tf.reporting import comparisons

create_runs = partial(robustness.create_transfer_runs, dataset="cwru")
write_report = partial(
    comparisons.write_transfers,
    quantity="load",
    unit="hp",
    development_dataset="CWRU",
    development_conditions=("0", "2"),
)
EXPERIMENT = Experiment("beyond_loads", write_report, create_runs)

if __name__ == "__main__":
    EXPERIMENT.main(__doc__)
