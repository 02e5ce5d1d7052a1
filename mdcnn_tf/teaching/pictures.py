"""The labs' plots and audio players. Each public function displays its result in the notebook."""

import io
import math
from collections.abc import Mapping
from dataclasses import replace

import keras
import matplotlib
import numpy as np
import pandas as pd
from IPython.display import Audio, Image, display
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Wedge

from mdcnn_tf.diagnosis.explanation import explain_prediction
from mdcnn_tf.experiments.layer_table import describe_layers
from mdcnn_tf.reporting import diagram, explanation_plot, run_plots, style
from mdcnn_tf.signals.bearing import BEARINGS
from mdcnn_tf.signals.recording import Recording


def _display_figure(figure: Figure) -> None:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=100)
    display(Image(buffer.getvalue()))
    # Our style would otherwise shrink the student's own plots, and break their logarithmic axes.
    matplotlib.rcParams.update({"font.size": 10, "text.parse_math": True})


def bearing() -> None:
    """Draw a bearing with a pit in each of three locations, and the impulses that each causes."""
    figure = style.create_figure(10, 5)
    top_row, bottom_row = figure.subplots(2, 3, height_ratios=(2, 1))
    orders = BEARINGS["6205"]
    turns = np.linspace(0, 2, 2000)
    # Each pit's distance from the centre, and its passes through the load zone per shaft turn.
    pits = {"outer": (0.86, 0.0), "inner": (0.54, 1.0), "ball": (0.82, orders.cage)}
    for top_axes, bottom_axes, (fault, (radius, modulation_order)) in zip(
        top_row, bottom_row, pits.items(), strict=True
    ):
        _draw_races_and_balls(top_axes)
        angle = np.radians(-90 if fault != "ball" else -70)
        top_axes.plot(radius * np.cos(angle), radius * np.sin(angle), "*", color=style.RED, ms=16)
        top_axes.set_title("A pit on a ball" if fault == "ball" else f"A pit on the {fault} race")
        order = getattr(orders, fault)
        turns_since_impulse = turns % (1 / order)
        amplitude = 0.6 + 0.4 * np.cos(2 * np.pi * modulation_order * (turns - turns_since_impulse))
        response = np.exp(-25 * turns_since_impulse) * np.sin(250 * turns_since_impulse)
        bottom_axes.plot(turns, amplitude * response, lw=0.7)
        bottom_axes.set(title=f"{order:.1f} strikes in each turn", xlabel="Shaft turns", yticks=[])
    figure.suptitle("A sketch, not a measurement. The star marks the pit.")
    _display_figure(figure)


def _draw_races_and_balls(axes: Axes) -> None:
    for outer_radius in (1.0, 0.56):
        axes.add_patch(Wedge((0, 0), outer_radius, 0, 360, width=0.16, color=style.GREY))
    for angle in np.radians(np.arange(9) * 40 - 70):
        axes.add_patch(Circle((0.7 * np.cos(angle), 0.7 * np.sin(angle)), 0.14, color=style.SKY))
    axes.text(0, 0, "shaft\n↻", ha="center", va="center")
    axes.annotate("load", (1.15, -0.9), (1.15, -0.2), ha="center", arrowprops={"arrowstyle": "->"})
    axes.set(xlim=(-1.3, 1.3), ylim=(-1.05, 1.05), aspect="equal")
    axes.set_axis_off()


def sound(name: str, recording: Recording, slower: int = 1) -> None:
    """Show a player for three seconds of a recording, slowed by the factor `slower`."""
    rate = round(recording.rate / slower)
    print(name)
    display(Audio(recording.signal[: 3 * rate], rate=rate))


def network(model: keras.Model) -> None:
    """Draw a network, with the shape of each part's output."""
    figure = diagram.draw_network(describe_layers(model, model.name))
    figure.suptitle(f"{model.count_params():,} parameters. {diagram.NOTATION_NOTE}", fontsize=8)
    _display_figure(figure)


def fields(window: np.ndarray, rate: float, widths: Mapping[str, int], title: str) -> None:
    """Draw a window, and under it a bar for each receptive field, whose `widths` are in samples."""
    figure = style.create_figure(9, 2.6 + 0.25 * len(widths))
    top_axes, bottom_axes = figure.subplots(2, sharex=True, height_ratios=(6, len(widths)))
    times = 1000 * np.arange(len(window)) / rate
    peak_time = times[np.abs(window).argmax()]
    top_axes.plot(times, window, color=style.BLACK, lw=0.6)
    for (name, sample_count), color in zip(widths.items(), style.PALETTE * 2, strict=False):
        width = 1000 * sample_count / rate
        bars = bottom_axes.barh(name, width, left=peak_time - width / 2, color=color)
        bottom_axes.bar_label(bars, [f" {sample_count} samples"], fontsize=8)
        top_axes.axvspan(peak_time - width / 2, peak_time + width / 2, color=color, alpha=0.12)
    bottom_axes.set(xlabel="Time (ms)", xlim=(0, times[-1]))
    bottom_axes.invert_yaxis()
    figure.suptitle(title)
    _display_figure(figure)


def scalograms(images: Mapping[str, np.ndarray], rate: float, title: str) -> None:
    """Draw each (time, frequency) image of 100 samples under its name, five in a row."""
    row_count = math.ceil(len(images) / 5)
    figure = style.create_figure(11, 0.8 + 2.2 * row_count)
    grid = figure.subplots(row_count, min(5, len(images)), sharex=True, sharey=True, squeeze=False)
    style_kwargs: dict = {"origin": "lower", "aspect": "auto", "vmin": -1, "vmax": 1}
    for axes, (name, image) in zip(grid.flat, images.items(), strict=False):
        axes.imshow(image.T, "RdBu_r", extent=(0, 1e5 / rate, 0, rate / 2000), **style_kwargs)
        axes.set(title=name, xlabel="Time (ms)", ylabel="Frequency (kHz)")
        axes.label_outer()
    figure.suptitle(title)
    _display_figure(figure)


def confusion(counts: np.ndarray, classes: list[str], title: str) -> None:
    """Draw a confusion matrix, whose `counts` have a row for each true class."""
    figure = style.create_figure(7.5, 5)
    run_plots.plot_confusion_matrix(figure.subplots(), counts, classes)
    figure.suptitle(title)
    _display_figure(figure)


def accuracies(scores: Mapping[str, Mapping[str, float]], title: str) -> None:
    """Draw and print a group of bars for each model. `scores[model][test]` is a fraction."""
    table = 100 * pd.DataFrame(scores).T
    print(table.rename(index=lambda name: " ".join(name.split())).round(1).to_string())
    figure = style.create_figure(9, 3.6)
    axes = table.plot.bar(ax=figure.subplots(), rot=0, ylim=(0, 110), width=0.8, legend=False)
    for bars in axes.containers:
        axes.bar_label(bars, fmt="%.1f", fontsize=8)
    axes.set(title=title, ylabel="Accuracy (%)")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    _display_figure(figure)


def attention(model: keras.Model, recording: Recording, classes: list[str], title: str) -> None:
    """Draw the saliency and filters from `mdcnn_tf.explain`, for the last half second."""
    last_segment = replace(recording, signal=recording.signal[-round(recording.rate / 2) :])
    _display_figure(
        explanation_plot.plot_explanation(
            explain_prediction(model, last_segment, classes), f"{title}. Given {recording.label}"
        )
    )
