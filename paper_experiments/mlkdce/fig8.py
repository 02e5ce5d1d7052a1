"""Fig. 8 of the MLKDCE-PBiLSTM paper: the multi-kernel module, drawn from the built model."""

from functools import partial

from mdcnn_tf.experiments import examples, mlkdce_paper
from mdcnn_tf.experiments.script import Experiment
from mdcnn_tf.reporting import comparisons

MODEL = "mkdce-b3"

measure = partial(examples.one_network, model=MODEL, window=mlkdce_paper.WINDOW, classes=10)
report = partial(
    comparisons.network,
    figure="MLKDCE-PBiLSTM paper, Fig. 8",
    model=MODEL,
    subject="the multi-kernel module, MKDCE-B3",
)
EXPERIMENT = Experiment("mlkdce_fig8", report, measure=measure, options={"models"})

if __name__ == "__main__":
    EXPERIMENT.main(__doc__)
