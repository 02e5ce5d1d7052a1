"""Plots of the training and the diagnoses of a user's own model."""

import logging
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import numpy as np
from matplotlib import dates, rc_context, rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font

from mdcnn_tf.diagnosis.evaluation import Scores
from mdcnn_tf.diagnosis.postprocessing import MAX_DISTANCE
from mdcnn_tf.diagnosis.prediction import Diagnosis
from mdcnn_tf.diagnosis.trend import find_persistent_alarm, is_trend, summarize_trend
from mdcnn_tf.reporting import run_plots
from mdcnn_tf.reporting.output import save_figure
from mdcnn_tf.reporting.style import BLUE, GREY, ORANGE, RED, create_figure

log = logging.getLogger(__name__)


def save_training_plots(
    scores: Scores, history: dict[str, list[float]], data_title: str, model_path: Path
) -> None:
    """Write MODEL_confusion.png and MODEL_learning.png beside the model."""
    with rc_context():  # restores the user's Matplotlib settings afterwards
        plots = {
            "confusion": plot_confusion(scores, data_title),
            "learning": plot_learning_curves(history, data_title),
        }
        for suffix, figure in plots.items():
            save_figure(figure, path := model_path.with_name(f"{model_path.stem}_{suffix}.png"))
            log.info(f"wrote {path}")


def _escape_missing_glyphs(name: str) -> str:
    """Return the name, with an escape such as \\u5185 for each character that no font can draw."""
    fonts = [
        get_font(findfont(FontProperties(family=[family]))) for family in rcParams["font.family"]
    ]
    missing = {
        character
        for character in name
        if not any(font.get_char_index(ord(character)) for font in fonts)
    }
    if missing:
        log.info(f"No installed font can draw {name!r} in a plot; the Noto fonts can.")
    return "".join(
        ascii(character)[1:-1] if character in missing else character for character in name
    )


def plot_confusion(scores: Scores, data_title: str) -> Figure:
    """Return a figure of the confusion matrix, in percent. `data_title` is in its title."""
    size = min(3.5 + 0.4 * len(scores.classes), 30)
    figure = create_figure(size + 1.2, size)
    axes = figure.subplots()
    names = [_escape_missing_glyphs(name) for name in scores.classes]
    image = run_plots.plot_confusion_matrix(axes, np.array(scores.confusion), names)
    figure.colorbar(image, label="Windows (% of the row)")
    axes.set_title(
        f"Held-out accuracy {scores.accuracy:.2%}\nData: {_escape_missing_glyphs(data_title)}"
    )
    return figure


def plot_learning_curves(history: dict[str, list[float]], data_title: str) -> Figure:
    """Return a figure of each epoch's loss and validation accuracy."""
    figure = create_figure(9, 3.5)
    figure.suptitle(f"Data: {_escape_missing_glyphs(data_title)}")
    epochs = range(1, len(history["loss"]) + 1)
    curves = {
        "Training loss": history["loss"],
        "Validation accuracy (%)": 100 * np.array(history["validation"]),
    }
    for axes, (name, values) in zip(figure.subplots(1, 2), curves.items(), strict=True):
        axes.plot(epochs, values, "o-")
        axes.set(xlabel="Epoch", ylabel=name)
        axes.locator_params(axis="x", integer=True)
        axes.grid()
    return figure


def plot_overview(diagnoses: Sequence[Diagnosis], times: list[datetime] | None) -> Figure:
    """Plot a trend for a healthy-only model with several recordings, or else a timeline."""
    if is_trend(diagnoses):
        return plot_trend(diagnoses, times)
    return plot_timeline([diagnosis for diagnosis in diagnoses if diagnosis.windows] or diagnoses)


def plot_timeline(diagnoses: Sequence[Diagnosis]) -> Figure:
    """Return a figure of each window's class and distance from the training data, by recording."""
    classes = diagnoses[0].card.classes
    figure = create_figure(11, len(diagnoses) * min(1.5 + 0.15 * len(classes), 4) + 0.6)
    grid = figure.subplots(len(diagnoses), 1 if len(classes) == 1 else 2, squeeze=False)
    for row, diagnosis in zip(grid, diagnoses, strict=True):
        is_familiar = diagnosis.is_valid & (diagnosis.distances <= MAX_DISTANCE)
        if len(classes) > 1:
            _plot_points(
                row[0], diagnosis.start_seconds, diagnosis.probabilities.argmax(axis=1), is_familiar
            )
            row[0].set_yticks(
                range(len(classes)), [_escape_missing_glyphs(name) for name in classes]
            )
            row[0].set(xlabel="Time (s)", ylim=(len(classes) - 0.5, -0.5))
        _plot_points(row[-1], diagnosis.start_seconds, diagnosis.distances, is_familiar)
        row[-1].axhline(MAX_DISTANCE, color=GREY, linestyle=":")
        row[-1].set(xlabel="Time (s)", ylabel="Distance", ylim=(0, None))
        row[0].set_title(
            _escape_missing_glyphs(f"{Path(diagnosis.file).name}: {diagnosis.verdict}"), loc="left"
        )
    figure.legend(
        grid[0, -1].lines[:2], ["familiar", "not familiar"], loc="outside upper right", ncols=2
    )
    return figure


def plot_trend(diagnoses: Sequence[Diagnosis], times: list[datetime] | None) -> Figure:
    """Return a figure of each recording's RMS, kurtosis and distance from the training data.

    A red line marks the first persistent alarm, and a grey line each recording that could not be
    assessed.

    Args:
        diagnoses: A healthy-only model's diagnoses, in order of time.
        times: Their timestamps, or None to number the recordings.
    """
    figure = create_figure(9, 6.5)
    panels = figure.subplots(3, sharex=True)
    x = np.array(times) if times else np.arange(1, len(diagnoses) + 1)
    is_assessed = np.array([diagnosis.is_assessed for diagnosis in diagnoses])
    is_normal = np.array([diagnosis.label is not None for diagnosis in diagnoses])
    alarm_index = find_persistent_alarm(diagnoses)
    for axes, name in zip(panels, ("RMS", "Kurtosis", "Distance"), strict=True):
        values = np.array([getattr(diagnosis, name.lower()) for diagnosis in diagnoses], float)
        _plot_points(axes, x[is_assessed], values[is_assessed], is_normal[is_assessed])
        # An invalid recording has no valid values, so its line spans the whole panel.
        transform = axes.get_xaxis_transform()
        axes.vlines(x[~is_assessed], 0, 1, GREY, "dashed", linewidth=1, transform=transform)
        if alarm_index is not None:
            axes.axvline(x[alarm_index], color=RED, linewidth=1)
        axes.set(ylabel=name, ylim=(0, None))
    panels[-1].axhline(MAX_DISTANCE, color=GREY, linestyle=":")
    panels[-1].set_xlabel("Time" if times else "Recording, in order of name")
    if times:
        locator = panels[-1].xaxis.get_major_locator()
        panels[-1].xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    else:
        panels[-1].locator_params(axis="x", integer=True)
    headline = "\n".join(map(_escape_missing_glyphs, summarize_trend(diagnoses, full_paths=False)))
    panels[0].set_title(headline, loc="left", wrap=True)
    legend: dict[str, Artist] = {"as before": panels[0].lines[0], "changed": panels[0].lines[1]}
    if alarm_index is not None:
        legend["first lasting alarm"] = panels[0].lines[-1]
    if not is_assessed.all():
        legend["could not be judged"] = panels[0].collections[0]
    figure.legend(legend.values(), legend, loc="outside upper right", ncols=len(legend))
    return figure


def _plot_points(axes: Axes, x: np.ndarray, values: np.ndarray, is_familiar: np.ndarray) -> None:
    axes.plot(x[is_familiar], values[is_familiar], ".", color=BLUE, ms=4)
    axes.plot(x[~is_familiar], values[~is_familiar], "x", color=ORANGE, ms=4)
