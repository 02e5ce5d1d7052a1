"""Table 9 and Fig. 16 of the MLKDCE-PBiLSTM paper: the fusion layers."""

from functools import partial

from mdcnn_tf.experiments import mlkdce_paper
from mdcnn_tf.experiments.script import Experiment
from mdcnn_tf.reporting import mlkdce_reports

create_runs = partial(
    mlkdce_paper.create_ablation_runs,
    models=("mlkdce-nlf", "mlkdce-nkf", "mlkdce-nlf-kf", "mlkdce"),
)
write_report = partial(
    mlkdce_reports.write_ablation,
    tasks=mlkdce_paper.TASKS,
    table_number=9,
    subject="the fusion layers",
    pairs=[("mlkdce", "mlkdce-nlf"), ("mlkdce", "mlkdce-nkf"), ("mlkdce", "mlkdce-nlf-kf")],
    model_note="NLF has no location fusion, NKF no kernel fusion, and NLF-KF neither.",
)
EXPERIMENT = Experiment("mlkdce_table9", write_report, create_runs, datasets=("cwru", "paderborn"))

if __name__ == "__main__":
    EXPERIMENT.main(__doc__)
