"""Plots of one run: its confusion matrix, t-SNE embedding and learning curves."""

import textwrap
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from scipy.spatial.distance import cdist

from mdcnn_tf.reporting import style

# The style's palette and four more colours. With five markers, 60 classes have a unique style.
CLASS_COLORS = (style.BLACK, *style.PALETTE[:7], "#332288", "#A6D854", "#882255", "#8C6D1F")
CLASS_MARKERS = "os^vD"


def plot_embedding(axes: Axes, points: pd.DataFrame, title: str) -> None:
    """Plot one layer's t-SNE, and label each class that forms a cluster.

    Args:
        axes: The axes to draw on. Its lines have the class names as legend labels.
        points: A row for each window, with `x`, `y`, `label` and `separability` columns.
        title: The title, which the separability follows.
    """
    xy = points[["x", "y"]].to_numpy()
    xy = (xy - xy.min(axis=0)) / np.ptp(xy, axis=0).clip(1e-9)
    labels = points.label.to_numpy()
    obstacles = xy  # the points, and then also the labels that have been placed
    for label, color, marker in zip(
        style.in_reading_order(labels), cycle(CLASS_COLORS), cycle(CLASS_MARKERS)
    ):
        class_xy = xy[labels == label]
        axes.plot(*class_xy.T, marker, label=label, color=color, ms=2, mew=0)
        medoid = class_xy[cdist(class_xy, class_xy).sum(axis=1).argmin()]
        neighbors = cdist([medoid], xy)[0].argsort()[: len(class_xy)]
        if np.mean(labels[neighbors] == label) >= 0.5:
            position = _find_label_position(medoid, obstacles)
            obstacles = np.vstack([obstacles, np.add(position, np.outer([-1, 0, 1], [0.09, 0]))])
            arrow = {"arrowstyle": "-", "color": color, "lw": 0.5, "shrinkA": 0, "shrinkB": 0}
            axes.annotate(
                label, medoid, position, size=5.5, ha="center", va="center", arrowprops=arrow
            )
    axes.set_title(f"{title}\nseparability {100 * points.separability.iloc[0]:.1f}%")
    axes.set(xticks=[], yticks=[], xlim=(-0.12, 1.12), ylim=(-0.12, 1.12))


def _find_label_position(center: np.ndarray, obstacles: np.ndarray) -> tuple[float, float]:
    """Return the position nearest to `center`, in the unit square, that has room for a label."""
    candidates = np.mgrid[0:1:41j, -0.06:1.06:41j].reshape(2, -1).T
    half_size = np.array([0.11, 0.055])
    clearances = cdist(candidates / half_size, obstacles / half_size, "chebyshev").min(axis=1)
    return tuple(candidates[np.argmin(cdist([center], candidates)[0] - 2 * clearances.clip(max=1))])


def plot_confusion_matrix(axes: Axes, counts: np.ndarray, class_names: list[str]) -> AxesImage:
    """Plot a confusion matrix in percent of each row, with the classes in natural order.

    Args:
        axes: The axes to draw on. The percentages are written in if its cells are wide enough.
        counts: Window counts, with a row for each true class and a column for each predicted one.
        class_names: The names of the rows and columns of `counts`.

    Returns:
        The image, for a colour bar.
    """
    sorted_names = style.in_reading_order(class_names)
    order = [class_names.index(name) for name in sorted_names]
    counts = counts[np.ix_(order, order)]
    percentages = 100 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    cell_points = 72 * min(axes.bbox.size) / axes.figure.dpi / len(counts)
    for row, column in (
        np.argwhere(percentages > 0.5) if cell_points > rcParams["font.size"] else ()
    ):
        value = percentages[row, column]
        color = "white" if value > 60 else style.BLACK
        size = 0.8 * rcParams["font.size"]
        axes.text(column, row, f"{value:.0f}", ha="center", va="center", color=color, size=size)
    axes.set_xticks(range(len(counts)), sorted_names, rotation=90)
    axes.set_yticks(range(len(counts)), sorted_names)
    axes.set(xlabel="Predicted class", ylabel="True class", title="Confusion (%)")
    return axes.imshow(percentages, "Blues", vmin=0, vmax=100)


def plot_run(
    record: dict[str, Any], trial_index: int, points: pd.DataFrame | None, title: str
) -> Figure:
    """Plot a stored run's confusion matrix, t-SNE embedding and learning curves.

    Args:
        record: The run's stored result.
        trial_index: The index of the trial to show.
        points: The trial's embedding, or None to leave its panel empty.
        title: The figure's title.

    Returns:
        The figure.
    """
    figure = style.create_figure(style.PAGE, 6)
    (matrix_axes, embedding_axes), (loss_axes, accuracy_axes) = figure.subplots(2, 2)
    trial = record["trials"][trial_index]
    plot_confusion_matrix(matrix_axes, np.array(trial["confusion"]), record["classes"])
    if points is None:
        embedding_axes.set_axis_off()
    else:
        plot_embedding(embedding_axes, points, f"t-SNE of layer {points.layer.iloc[0]}")
        embedding_axes.legend(loc="upper left", bbox_to_anchor=(1, 1), markerscale=2.5)
    epochs = np.arange(1, record["epochs"] + 1)
    loss_axes.plot(epochs, record["history"]["loss"], ".-")
    loss_axes.set(xlabel="Epoch", ylabel="Training loss", visible=epochs.size > 0)
    accuracies = trial["curve"] or record["history"].get("validation")
    if accuracies and epochs.size:  # a scikit-learn estimator has no epochs
        accuracy_axes.plot(epochs, 100 * np.array(accuracies), ".-")
        split_name = "Test" if trial["curve"] else "Validation"
        accuracy_axes.set(xlabel="Epoch", ylabel=f"{split_name} accuracy (%)")
    else:
        accuracy_axes.set_axis_off()
    for axes in (loss_axes, accuracy_axes):
        axes.locator_params(axis="x", integer=True, min_n_ticks=1)
    figure.suptitle(textwrap.fill(title, 110))
    return figure
