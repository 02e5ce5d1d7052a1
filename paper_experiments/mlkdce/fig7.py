"""Fig. 7 of the MLKDCE-PBiLSTM paper: the multilocation scale module, from the built model."""

from functools import partial

from mdcnn_tf.experiments import mlkdce_paper, summaries
from mdcnn_tf.experiments.script import Experiment
from mdcnn_tf.reporting import paper_diagrams

MODEL = "mldce-m3"

compute_results = partial(
    summaries.tabulate_network, model_name=MODEL, window_length=mlkdce_paper.WINDOW, class_count=10
)
write_report = partial(
    paper_diagrams.write_diagram,
    draw_function=paper_diagrams.draw_mlkdce,
    paper_model=MODEL,
    title="MLKDCE-PBiLSTM paper, Fig. 7: the multilocation scale module, MLDCE-M3",
)
EXPERIMENT = Experiment("mlkdce_fig7", write_report, measure=compute_results, options={"models"})

if __name__ == "__main__":
    EXPERIMENT.main(__doc__)
