"""Fig. 3 of the MLKDCE-PBiLSTM paper: Swish and its derivative (equations 4 to 6)."""

import numpy as np
import pandas as pd

from mdcnn_tf.experiments.options import Options
from mdcnn_tf.experiments.script import Experiment
from mdcnn_tf.reporting import style
from mdcnn_tf.reporting.output import Output


def compute_results(_: Options) -> pd.DataFrame:
    x = np.linspace(-6, 4, 101)
    sigmoid = 1 / (1 + np.exp(-x))
    swish = x * sigmoid
    curves = pd.DataFrame({"x": x, "swish": swish, "derivative": swish + sigmoid * (1 - swish)})
    return curves.round(5).assign(data="none (a formula)")


def write_report(results: pd.DataFrame, output: Output) -> None:
    figure = style.create_figure(style.COLUMN, 2.8)
    axes = figure.subplots()
    axes.plot(results.x, results.swish, label="Swish")
    axes.plot(results.x, results.derivative, "--", label="Its derivative")
    axes.plot(results.x, results.x.clip(lower=0), ":", color=style.GREY, label="ReLU")
    axes.set(xlabel="Input", ylabel="Output")
    axes.grid()
    axes.legend()
    output.figure(figure, "MLKDCE-PBiLSTM paper, Fig. 3: Swish", results)


EXPERIMENT = Experiment("mlkdce_fig3", write_report, measure=compute_results, options=set())

if __name__ == "__main__":
    EXPERIMENT.main(__doc__)
