"""Table 5 of the MLKDCE-PBiLSTM paper: the CWRU tasks, counted from the data."""

from functools import partial

from mdcnn_tf.experiments import mlkdce_paper
from mdcnn_tf.experiments.script import Experiment
from mdcnn_tf.reporting import mlkdce_reports

compute_results = partial(mlkdce_paper.count_task_windows, tasks="FGHIJ")
write_report = partial(mlkdce_reports.write_task_sizes, table_number=5)
EXPERIMENT = Experiment(
    "mlkdce_table5",
    write_report,
    measure=compute_results,
    options={"data", "tasks", "protocol", "manifest"},
)

if __name__ == "__main__":
    EXPERIMENT.main(__doc__)
