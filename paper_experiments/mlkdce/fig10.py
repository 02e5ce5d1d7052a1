"""Fig. 10 of the MLKDCE-PBiLSTM paper: each class in time and in frequency."""

from functools import partial

import numpy as np
import pandas as pd

from mdcnn_tf.experiments import summaries
from mdcnn_tf.experiments.script import Experiment
from mdcnn_tf.reporting import style
from mdcnn_tf.reporting.output import Output
from mdcnn_tf.reporting.signal_plots import plot_waveform

WINDOW_LENGTH = 2048


def write_report(recordings: pd.DataFrame, output: Output) -> None:
    figure = style.create_figure(style.PAGE, 7.6)
    grid = figure.subplots(len(recordings), 2, sharex="col")
    for (time_axes, spectrum_axes), recording in zip(grid, recordings.itertuples(), strict=True):
        window = recording.signal[:WINDOW_LENGTH]
        plot_waveform(
            time_axes,
            window,
            WINDOW_LENGTH / recording.rate,
            f"{recording.label}, {recording.condition} hp",
        )
        amplitudes = 2 * np.abs(np.fft.rfft(window - window.mean())) / WINDOW_LENGTH
        spectrum_axes.plot(
            np.fft.rfftfreq(WINDOW_LENGTH, 1 / recording.rate), amplitudes, style.RED, linewidth=0.4
        )
        spectrum_axes.margins(x=0)
    time_axes.set_xlabel("Time (ms)")
    spectrum_axes.set_xlabel("Frequency (Hz)")
    figure.supylabel("Acceleration (as recorded)", fontsize="medium")
    output.figure(figure, "MLKDCE-PBiLSTM paper, Fig. 10: signals and spectra", recordings)


compute_results = partial(summaries.tabulate_recordings, dataset="cwru-10", conditions=("1",))
EXPERIMENT = Experiment("mlkdce_fig10", write_report, measure=compute_results, keeps_csv=False)

if __name__ == "__main__":
    EXPERIMENT.main(__doc__)
