"""Fig. 2 of the MLKDCE-PBiLSTM paper: scalograms at two loads, as the network sees them."""

import numpy as np
import pandas as pd

from mdcnn_tf import backend
from mdcnn_tf.experiments import mlkdce_paper, summaries
from mdcnn_tf.experiments.options import Options
from mdcnn_tf.experiments.script import Experiment
from mdcnn_tf.reporting import style
from mdcnn_tf.reporting.output import Output

CLASSES = ("Normal", "Ball14", "IR14", "OR14")


def compute_results(options: Options) -> pd.DataFrame:
    recordings = summaries.tabulate_recordings(options, "cwru-10", ("1", "3"))
    recordings = recordings[recordings.label.isin(CLASSES)]
    backend.initialize_keras()
    from mdcnn_tf.features.inputs import scalogram_image

    length = max(options.window or 0, mlkdce_paper.WINDOW)
    features = scalogram_image(length, **mlkdce_paper.get_wavelet_options(options.wavelet))
    windows = np.stack(
        [summaries.extract_peak_window(signal, length) for signal in recordings.signal]
    )
    images = features.predict_on_batch(windows)
    return recordings.assign(
        image=list(images[..., 0]), milliseconds=1000 * length / recordings.rate
    )


def write_report(results: pd.DataFrame, output: Output) -> None:
    figure = style.create_figure(style.PAGE, 3.9)
    grid = figure.subplots(2, len(CLASSES), sharex=True, sharey=True)
    for axes, recording in zip(grid.T.flat, results.itertuples(), strict=True):
        extent = (0, recording.milliseconds, 0, recording.rate / 2000)
        image_kwargs: dict = {"aspect": "auto", "origin": "lower", "vmin": -1, "vmax": 1}
        image = axes.imshow(
            recording.image.T, "RdBu_r", extent=extent, interpolation="none", **image_kwargs
        )
        axes.set_title(f"{recording.label}, {recording.condition} hp")
        axes.set(xlabel="Time (ms)", ylabel="Frequency (kHz)")
        axes.label_outer()
    figure.colorbar(image, ax=grid, label="Wavelet coefficient, scaled to [-1, 1]")
    note = "Each window is placed on a peak of its signal. Many training windows hold no impulse."
    output.figure(figure, "MLKDCE-PBiLSTM paper, Fig. 2: scalograms", results, note)


EXPERIMENT = Experiment(
    "mlkdce_fig2",
    write_report,
    measure=compute_results,
    keeps_csv=False,
    options={"data", "wavelet"},
)

if __name__ == "__main__":
    EXPERIMENT.main(__doc__)
