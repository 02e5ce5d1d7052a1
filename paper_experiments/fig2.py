"""Fig. 2 of the MDCNN paper: the architecture, drawn from the built model."""

from functools import partial

from mdcnn_tf.experiments import mdcnn_paper, summaries
from mdcnn_tf.experiments.script import Experiment
from mdcnn_tf.reporting import paper_diagrams

MODEL = "mdcnn"

compute_results = partial(
    summaries.tabulate_network,
    model_name=MODEL,
    window_length=mdcnn_paper.WINDOW,
    class_count=12,
    dataset="cwru",
)
write_report = partial(
    paper_diagrams.write_diagram,
    draw_function=paper_diagrams.draw_mdcnn,
    paper_model=MODEL,
    title="MDCNN paper, Fig. 2: the network",
)
EXPERIMENT = Experiment(
    "fig2", write_report, measure=compute_results, keeps_csv=False, options={"models", "data"}
)

if __name__ == "__main__":
    EXPERIMENT.main(__doc__)
