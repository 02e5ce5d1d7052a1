"""Fig. 3 of the MDCNN paper: one window of each class, at one load and at varying loads."""

from functools import partial
from itertools import cycle

import pandas as pd

from mdcnn_tf.experiments import mdcnn_paper, summaries
from mdcnn_tf.experiments.script import Experiment
from mdcnn_tf.reporting import style
from mdcnn_tf.reporting.output import Output
from mdcnn_tf.reporting.signal_plots import plot_waveform

# Section 4.2 names these groups of classes as hard to tell apart, each class at a load in hp.
SIMILAR_GROUPS = {
    "(a) The same load": [
        dict.fromkeys(["Normal", "Ball7", "Ball21", "IR7", "IR28", "OR14"], "0"),
        dict.fromkeys(["IR14", "OR21"], "0"),
    ],
    "(b) Different loads": [{"Ball7": "0", "Ball21": "2", "IR28": "3", "OR14": "1"}],
}
GROUP_COLORS = (style.RED, style.BLUE)


def write_report(recordings: pd.DataFrame, output: Output) -> None:
    figure = style.create_figure(style.PAGE, 5.4)
    panels = figure.subfigures(1, 2, squeeze=False).flat
    for panel, (panel_title, groups) in zip(panels, SIMILAR_GROUPS.items(), strict=True):
        panel.suptitle(panel_title)
        entries = [
            (label, load, color)
            for group, color in zip(groups, GROUP_COLORS, strict=False)
            for label, load in group.items()
        ]
        other_labels = recordings.label[~recordings.label.isin([entry[0] for entry in entries])]
        loads = cycle(sorted(set(groups[0].values())))
        entries += [(label, next(loads), style.GREY) for label in other_labels.unique()]
        grid = panel.subplots(6, 2, sharex=True)
        for axes, (label, load, color) in zip(grid.flat, entries, strict=True):
            recording = recordings.set_index(["label", "condition"]).loc[label, load]
            window = recording.signal[: mdcnn_paper.WINDOW]
            plot_waveform(axes, window, len(window) / recording.rate, f"{label}, {load} hp", color)
        panel.supxlabel("Time (ms)", fontsize="medium")
        panel.supylabel("Acceleration (as recorded)", fontsize="medium")
    note = (
        "In each panel, the paper names the signals of one colour as look-alikes, and does not "
        "name the grey ones. Each signal has its own vertical scale."
    )
    output.figure(figure, "MDCNN paper, Fig. 3: the signals", recordings, note)


EXPERIMENT = Experiment(
    "fig3",
    write_report,
    measure=partial(summaries.tabulate_recordings, dataset="cwru"),
    keeps_csv=False,
)

if __name__ == "__main__":
    EXPERIMENT.main(__doc__)
