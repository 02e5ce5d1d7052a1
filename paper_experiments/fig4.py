"""Fig. 4 of the MDCNN paper: a three-level db2 DWT of one window."""

from functools import partial

import pandas as pd
import pywt

from mdcnn_tf.experiments import mdcnn_paper, summaries
from mdcnn_tf.experiments.script import Experiment
from mdcnn_tf.reporting import style
from mdcnn_tf.reporting.output import Output
from mdcnn_tf.reporting.signal_plots import plot_waveform


def write_report(recordings: pd.DataFrame, output: Output) -> None:
    recording = recordings[recordings.label == "IR7"].iloc[0]
    window = recording.signal[: mdcnn_paper.WINDOW]
    nyquist = recording.rate / 2
    bands = [("Approximation a3", 0, nyquist / 8)]
    bands += [
        (f"Detail d{level}", nyquist / 2**level, nyquist / 2 ** (level - 1)) for level in (3, 2, 1)
    ]
    titles = [f"{recording.label}, {recording.condition} hp"]
    titles += [f"{name}: about {low:.0f} to {high:.0f} Hz" for name, low, high in bands]
    series = [window, *pywt.wavedec(window, "db2", level=3)]

    figure = style.create_figure(style.COLUMN, 4.6)
    grid = figure.subplots(5, sharex=True)
    for axes, values, title, color in zip(grid, series, titles, style.PALETTE, strict=False):
        plot_waveform(axes, values, len(window) / recording.rate, title, color)
    grid[-1].set_xlabel("Time (ms)")
    figure.supylabel("Acceleration (as recorded)", fontsize="medium")
    output.figure(figure, "MDCNN paper, Fig. 4: a three-level DWT", recordings)


compute_results = partial(summaries.tabulate_recordings, dataset="cwru", conditions=("0",))
EXPERIMENT = Experiment("fig4", write_report, measure=compute_results, keeps_csv=False)

if __name__ == "__main__":
    EXPERIMENT.main(__doc__)
