"""Fig. 6 of the MLKDCE-PBiLSTM paper: the network, drawn from the built model."""

from functools import partial

from mdcnn_tf.experiments import mlkdce_paper, summaries
from mdcnn_tf.experiments.script import Experiment
from mdcnn_tf.reporting import paper_diagrams

MODEL = "mlkdce-pbilstm"

compute_results = partial(
    summaries.tabulate_network,
    model_name=MODEL,
    window_length=mlkdce_paper.WINDOW,
    class_count=10,
    dataset="cwru-10",
)
write_report = partial(
    paper_diagrams.write_diagram,
    draw_function=paper_diagrams.draw_mlkdce,
    paper_model=MODEL,
    title="MLKDCE-PBiLSTM paper, Fig. 6: the network",
)
EXPERIMENT = Experiment(
    "mlkdce_fig6",
    write_report,
    measure=compute_results,
    keeps_csv=False,
    options={"models", "data"},
)

if __name__ == "__main__":
    EXPERIMENT.main(__doc__)
