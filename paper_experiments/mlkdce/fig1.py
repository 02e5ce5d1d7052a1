"""Fig. 1 of the MLKDCE-PBiLSTM paper: a three-level wavelet packet tree."""

from functools import partial

import pandas as pd
import pywt

from mdcnn_tf.experiments import summaries
from mdcnn_tf.experiments.script import Experiment
from mdcnn_tf.reporting import style
from mdcnn_tf.reporting.output import Output
from mdcnn_tf.reporting.signal_plots import plot_waveform

LEVEL_COUNT = 3
WINDOW_LENGTH = 1024


def write_report(recordings: pd.DataFrame, output: Output) -> None:
    recording = recordings[recordings.label == "IR7"].iloc[0]
    tree = pywt.WaveletPacket(recording.signal[:WINDOW_LENGTH], "db2", maxlevel=LEVEL_COUNT)
    figure = style.create_figure(style.PAGE, 4.4)
    height_ratios = [1] * LEVEL_COUNT + [1.3]  # the last row has two-line titles and the axis label
    rows = figure.subfigures(LEVEL_COUNT + 1, squeeze=False, height_ratios=height_ratios)
    for level, row in enumerate(rows.flat):
        nodes = tree.get_level(level, order="freq") if level else [tree]
        grid = row.subplots(1, len(nodes), sharey=True, squeeze=False)[0]
        bandwidth_khz = recording.rate / 2 / len(nodes) / 1000
        for index, (axes, node) in enumerate(zip(grid, nodes, strict=True)):
            band = f"{index * bandwidth_khz:g}-{(index + 1) * bandwidth_khz:g} kHz"
            title = f"({level}, {index})" + ("\n" if level == LEVEL_COUNT else ": ") + band
            plot_waveform(
                axes, node.data, WINDOW_LENGTH / recording.rate, title, style.PALETTE[level]
            )
        grid[0].set_ylabel("Amplitude")
    row.supxlabel("Time (ms)", fontsize="medium")
    note = f"{recording.label} at {recording.condition} hp; db2."
    note += " Each node splits into the two below it."
    output.figure(figure, "MLKDCE-PBiLSTM paper, Fig. 1: the wavelet packet tree", recordings, note)


compute_results = partial(summaries.tabulate_recordings, dataset="cwru-10", conditions=("1",))
EXPERIMENT = Experiment("mlkdce_fig1", write_report, measure=compute_results, keeps_csv=False)

if __name__ == "__main__":
    EXPERIMENT.main(__doc__)
