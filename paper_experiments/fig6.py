"""Fig. 6 of the MDCNN paper: accuracy in white noise, trained with it and without."""

from dataclasses import replace

import pandas as pd

from mdcnn_tf.experiments import mdcnn_paper
from mdcnn_tf.experiments.options import Options
from mdcnn_tf.experiments.run import Run, Trial
from mdcnn_tf.experiments.script import Experiment
from mdcnn_tf.reporting import accuracy_plots, comparisons, style
from mdcnn_tf.reporting.output import Output
from mdcnn_tf.reporting.paper_results import MDCNN

PANEL_TITLES = {"matched": "Trained at the tested noise level", "clean": "Trained without noise"}


def create_runs(options: Options) -> list[Run]:
    snrs_db = (-4, 10) if options.quick else range(-4, 11, 2)
    trials = tuple(Trial(snr_db=snr_db) for snr_db in snrs_db)
    settings: list[tuple[str, dict]] = [
        ("matched", {"train_snr_db": trial.snr_db, "trials": (trial,)}) for trial in trials
    ]
    return [
        replace(run, columns=run.columns | {"trained": trained})
        for trained, run_kwargs in [*settings, ("clean", {"trials": trials})]
        for run in mdcnn_paper.runs(options, repeats=(3, 1), **run_kwargs)
    ]


def write_report(results: pd.DataFrame, output: Output) -> None:
    figure, rows = accuracy_plots.create_panels(results, style.PAGE, 2.9, 2, output.metric_title)
    for row, group in rows:
        for axes, (trained, panel_title) in zip(row, PANEL_TITLES.items(), strict=True):
            accuracy_plots.plot_lines(axes, group[group.trained == trained], "snr_db")
            axes.set(title=panel_title, xlabel="Signal-to-noise ratio (dB)")
        if output.shows_printed(results, MDCNN):
            label = f"MDCNN, printed:\nover 99, mean {MDCNN['fig6_mean']}"
            row[0].axhline(99, color=style.BLACK, linestyle=":", label=label)
        for axes in row:
            accuracy_plots.add_legend(axes)
    title = f"MDCNN paper, Fig. 6: white noise on {comparisons.describe_all_conditions(results)}"
    note = "The models are offset sideways at each level. The two scales differ."
    output.figure(figure, title, results, f"{comparisons.describe_error_bars(results)} {note}")
    results_by_snr = results.assign(task=results.snr_db.map("{:g} dB".format))
    pairs = comparisons.list_pairs(results, "mdcnn")
    tables = {
        trained: comparisons.by_task(comparisons.append_task_mean(group), pairs=pairs)
        for trained, group in results_by_snr.groupby("trained", sort=False)
    }
    table = pd.concat(tables, names=["Trained"]).reset_index("Trained")
    output.table(table, f"{title} (%)", results)


EXPERIMENT = Experiment("fig6", write_report, create_runs)

if __name__ == "__main__":
    EXPERIMENT.main(__doc__)
