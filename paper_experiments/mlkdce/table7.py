"""Table 7 and Fig. 14 of the MLKDCE-PBiLSTM paper: the skip connection."""

from functools import partial

from mdcnn_tf.experiments import mlkdce_paper
from mdcnn_tf.experiments.script import Experiment
from mdcnn_tf.reporting import mlkdce_reports

create_runs = partial(
    mlkdce_paper.create_ablation_runs, models=("mldce-m0", "mldce-m1", "mldce-m2", "mldce-m3")
)
write_report = partial(
    mlkdce_reports.write_ablation,
    tasks=mlkdce_paper.TASKS,
    table_number=7,
    subject="the skip connection",
    pairs=[("mldce-m1", "mldce-m0"), ("mldce-m3", "mldce-m2"), ("mldce-m2", "mldce-m0")],
    model_note="M0 is the basic CNN and M2 the encoder; M1 and M3 add the skip to them.",
)
EXPERIMENT = Experiment("mlkdce_table7", write_report, create_runs, datasets=("cwru", "paderborn"))

if __name__ == "__main__":
    EXPERIMENT.main(__doc__)
