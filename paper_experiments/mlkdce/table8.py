"""Table 8 and Fig. 15 of the MLKDCE-PBiLSTM paper: the number of kernel sizes."""

from functools import partial

from mdcnn_tf.experiments import mlkdce_paper
from mdcnn_tf.experiments.script import Experiment
from mdcnn_tf.reporting import mlkdce_reports

create_runs = partial(
    mlkdce_paper.create_ablation_runs, models=("mkdce-b1", "mkdce-b2", "mkdce-b3")
)
write_report = partial(
    mlkdce_reports.write_ablation,
    tasks=mlkdce_paper.TASKS,
    table_number=8,
    subject="the number of kernel sizes",
    pairs=[("mkdce-b2", "mkdce-b1"), ("mkdce-b3", "mkdce-b2"), ("mkdce-b3", "mkdce-b1")],
    model_note="B1 to B3 have one to three branches, each with its own kernel size.",
)
EXPERIMENT = Experiment("mlkdce_table8", write_report, create_runs, datasets=("cwru", "paderborn"))

if __name__ == "__main__":
    EXPERIMENT.main(__doc__)
