"""Fig. 7 of the MDCNN paper: the ablation, as a radar plot with one spoke per run."""

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from mdcnn_tf.experiments import mdcnn_paper
from mdcnn_tf.experiments.options import Options
from mdcnn_tf.experiments.run import Run
from mdcnn_tf.experiments.script import Experiment
from mdcnn_tf.reporting import accuracy_plots, comparisons, style
from mdcnn_tf.reporting.output import Output
from mdcnn_tf.reporting.paper_results import MDCNN

ABLATIONS = ("tcnn", "fcnn", "tfcnn", "tscnn", "fscnn", "mdcnn")


def create_runs(options: Options) -> list[Run]:
    return mdcnn_paper.runs(options, ABLATIONS, repeats=(10, 3))


def write_report(results: pd.DataFrame, output: Output) -> None:
    protocols = results.groupby("protocol", sort=False)
    figure = style.create_figure(style.PAGE, 0.6 + 3.4 * len(protocols))
    paper_means = MDCNN["fig7"] if output.shows_printed(results, MDCNN) else {}
    for row, (protocol, group) in enumerate(protocols, start=1):
        axes = figure.add_subplot(len(protocols), 1, row, projection="polar")
        accuracies = 100 * group.pivot(index="run", columns="model", values="accuracy")
        accuracies = accuracies.rename(index="Run {}".format)
        accuracies.loc["Mean"] = accuracies.mean()
        angles = np.linspace(0, 2 * np.pi, len(accuracies) + 1)
        for model, _, style_kwargs in accuracy_plots.iterate_models(group):
            label = f"{style.get_title(model)}: {accuracies[model]['Mean']:.2f}"
            if model in paper_means:
                label += f" (the paper prints {paper_means[model]:.2f})"
            closed_curve = np.resize(accuracies[model], len(angles))
            axes.plot(angles, closed_curve, ms=3, label=label, **style_kwargs)
        span = max(100 - accuracies.min().min(), 0.05)
        axes.set(
            ylim=(100 - 1.5 * span, 100 + span / 20),
            theta_offset=np.pi / 2,
            theta_direction=-1,
            rlabel_position=180 / len(accuracies),
        )
        axes.set_xticks(angles[:-1], accuracies.index)
        axes.spines["polar"].set_visible(False)
        axes.tick_params(axis="x", pad=6)
        axes.tick_params(axis="y", labelsize=6)
        axes.yaxis.set_major_locator(MaxNLocator(4, prune="lower"))
        axes.set_title(f"Protocol: {protocol}" if len(protocols) > 1 else "")
        axes.legend(
            title=f"Our mean {output.metric_name} (%)",
            loc="center left",
            bbox_to_anchor=(1.15, 0.5),
        )
    note = "T, F and S are the time, frequency and statistics inputs. The centre is not zero."
    if paper_means:
        note += " The paper gives TSCNN and FSCNN as differences from MDCNN, FSCNN's as a minimum."
    title = f"MDCNN paper, Fig. 7: ablation on {comparisons.describe_all_conditions(results)}"
    output.figure(figure, title, results, note)
    pairs = comparisons.list_pairs(results, "mdcnn")
    table = comparisons.by_task(results.assign(task=f"{output.metric_title} (%)"), pairs=pairs)
    output.table(table, title, results)


EXPERIMENT = Experiment("fig7", write_report, create_runs)

if __name__ == "__main__":
    EXPERIMENT.main(__doc__)
