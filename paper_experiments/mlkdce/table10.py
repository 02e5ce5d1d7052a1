"""Table 10 and Fig. 17 of the MLKDCE-PBiLSTM paper: the BiLSTM."""

from functools import partial

from mdcnn_tf.experiments import mlkdce_paper
from mdcnn_tf.experiments.script import Experiment
from mdcnn_tf.reporting import mlkdce_reports

create_runs = partial(mlkdce_paper.create_ablation_runs, models=("mlkdce", "mlkdce-pbilstm"))
write_report = partial(
    mlkdce_reports.write_ablation,
    tasks=mlkdce_paper.TASKS,
    table_number=10,
    subject="the BiLSTM",
    pairs=[("mlkdce-pbilstm", "mlkdce")],
    model_note="MLKDCE is the same network without the BiLSTM.",
)
EXPERIMENT = Experiment("mlkdce_table10", write_report, create_runs, datasets=("cwru", "paderborn"))

if __name__ == "__main__":
    EXPERIMENT.main(__doc__)
