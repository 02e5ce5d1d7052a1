"""Fig. 11 of the MLKDCE-PBiLSTM paper: overlapping windows, at the paper's sample count."""

from functools import partial

import numpy as np
import pandas as pd

from mdcnn_tf.experiments import mlkdce_paper, summaries
from mdcnn_tf.experiments.script import Experiment
from mdcnn_tf.reporting import style
from mdcnn_tf.reporting.output import Output
from mdcnn_tf.reporting.signal_plots import plot_waveform
from mdcnn_tf.signals.recording import Recording
from mdcnn_tf.signals.windows import cut, whole

PLOTTED_WINDOW_COUNT = 6


def write_report(recordings: pd.DataFrame, output: Output) -> None:
    recording = recordings[recordings.label == "IR7"].iloc[0]
    length = mlkdce_paper.WINDOW
    window_count = mlkdce_paper.WINDOWS_PER_CLASS
    starts = cut(
        whole([Recording(recording.signal, recording.rate, "")]), length, window_count, [""]
    ).starts
    stride = np.diff(starts).mean()
    sample_count = starts[PLOTTED_WINDOW_COUNT] + length

    figure = style.create_figure(style.COLUMN, 3.2)
    signal_axes, window_axes = figure.subplots(2, sharex=True)
    plot_waveform(
        signal_axes,
        recording.signal[:sample_count],
        sample_count / recording.rate,
        f"IR7, {recording.condition} hp",
    )
    signal_axes.set_ylabel("Acceleration")
    names = [f"Window {index + 1}" for index in range(PLOTTED_WINDOW_COUNT)]
    window_axes.barh(
        names,
        1000 * length / recording.rate,
        left=1000 * starts[:PLOTTED_WINDOW_COUNT] / recording.rate,
    )
    window_axes.invert_yaxis()
    window_axes.set_xlabel("Time (ms)")
    note = f"{window_count} windows of {length} samples lie {stride:.1f} apart: "
    note += f"each shares {1 - stride / length:.0%} with the next."
    output.figure(figure, "MLKDCE-PBiLSTM paper, Fig. 11: overlap sampling", recordings, note)


compute_results = partial(summaries.tabulate_recordings, dataset="cwru-10", conditions=("1",))
EXPERIMENT = Experiment("mlkdce_fig11", write_report, measure=compute_results, keeps_csv=False)

if __name__ == "__main__":
    EXPERIMENT.main(__doc__)
