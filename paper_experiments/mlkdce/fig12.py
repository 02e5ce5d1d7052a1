"""Fig. 12 of the MLKDCE-PBiLSTM paper: six models on the Paderborn tasks, A to E."""

from functools import partial

from mdcnn_tf.experiments import mlkdce_paper
from mdcnn_tf.experiments.options import Options
from mdcnn_tf.experiments.run import Run
from mdcnn_tf.experiments.script import Experiment
from mdcnn_tf.reporting import mlkdce_reports


def create_runs(options: Options) -> list[Run]:
    return mlkdce_paper.create_runs(options, mlkdce_paper.COMPARED_MODELS, "ABCDE", repeats=3)


write_report = partial(
    mlkdce_reports.write_model_comparison, figure_number=12, tasks=mlkdce_paper.TASKS
)
EXPERIMENT = Experiment("mlkdce_fig12", write_report, create_runs, datasets=("paderborn",))

if __name__ == "__main__":
    EXPERIMENT.main(__doc__)
