"""Plots of accuracy by task, noise level and epoch."""

from collections.abc import Iterator, Sequence
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mdcnn_tf.reporting.significance import compute_margin_of_error
from mdcnn_tf.reporting.style import assign_colors, create_figure, get_title

MARKERS = "osD^vP"


def create_panels(
    results: pd.DataFrame,
    width: float,
    row_height: float,
    column_count: int = 1,
    metric_title: str = "Accuracy",
    width_ratios: Sequence[float] | None = None,
) -> tuple[Figure, list[tuple[list[Axes], pd.DataFrame]]]:
    """Create a figure with a row of accuracy axes for each protocol.

    Args:
        results: The results, with a `protocol` column.
        width: The figure's width in inches.
        row_height: Each row's height in inches.
        column_count: The number of axes in a row.
        metric_title: The start of the y-axis label.
        width_ratios: The relative widths of the axes in a row; by default, equal.

    Returns:
        The figure, and each protocol's axes with its results.
    """
    groups = list(results.groupby("protocol", sort=False))
    figure = create_figure(width, 0.7 + row_height * len(groups))
    grid = figure.subplots(len(groups), column_count, squeeze=False, width_ratios=width_ratios)
    for row, (protocol, _) in zip(grid, groups, strict=True):
        row[0].set_ylabel(f"{metric_title} (%)" + f", {protocol}" * (len(groups) > 1))
    for axes in grid.flat:
        axes.grid(axis="y")
    return figure, [(list(row), group) for row, (_, group) in zip(grid, groups, strict=True)]


def add_legend(axes: Axes, column_count: int = 2) -> None:
    """Add a legend below the x-axis label, where it covers no data."""
    line_count = 1 + max(label.get_text().count("\n") for label in axes.get_xticklabels())
    axes.legend(
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        borderaxespad=2.5 + 1.3 * line_count,
        ncols=column_count,
        columnspacing=1,
        handlelength=1.5,
    )


def iterate_models(results: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame, dict]]:
    """Yield each model's name, its results, and its `color` and `marker` as keyword arguments."""
    for (model, color), marker in zip(assign_colors(results.model).items(), cycle(MARKERS)):
        yield model, results[results.model == model], {"color": color, "marker": marker}


def _summarize_accuracy(results: pd.DataFrame, column: str) -> tuple[pd.Series, np.ndarray, str]:
    """Return one model's mean accuracy (%) by `column`, its error bars, and its legend label."""
    groups = results.groupby(column, sort=False).accuracy
    means = 100 * groups.mean()
    margins = 100 * groups.agg(compute_margin_of_error).to_numpy()
    error_bars = np.minimum(margins, [means, 100 - means]).clip(0)  # within 0 to 100%
    return means, error_bars, f"{get_title(results.model.iloc[0])} (mean {means.mean():.2f})"


def plot_bars(axes: Axes, results: pd.DataFrame) -> None:
    """Plot a group of bars for each task, with 95% confidence intervals."""
    tasks = list(results.task.unique())
    width = 0.8 / results.model.nunique()
    for index, (_, model_results, style_kwargs) in enumerate(iterate_models(results)):
        means, error_bars, label = _summarize_accuracy(model_results, "task")
        x = np.array([tasks.index(task) for task in means.index]) - 0.4 + (index + 0.5) * width
        axes.bar(
            x,
            means,
            width,
            color=style_kwargs["color"],
            label=label,
            yerr=error_bars,
            error_kw={"lw": 0.6},
        )
    arrow = "→" if max(map(len, tasks)) < 6 else "\n→"
    axes.set_xticks(range(len(tasks)), [task.replace("->", arrow) for task in tasks])
    if len(tasks) > 16:
        axes.tick_params(axis="x", labelsize=5)
    axes.set_ylim(0, 103)
    add_legend(axes, 4 if results.model.nunique() == 4 else 3)


def plot_points(row: list[Axes], results: pd.DataFrame) -> None:
    """Plot a point for each model, with its 95% confidence interval, on one axes for each task."""
    axes_by_task = dict(zip(results.task.unique(), row, strict=True))
    for index, (_, model_results, style_kwargs) in enumerate(iterate_models(results)):
        means, error_bars, label = _summarize_accuracy(model_results, "task")
        for (task, mean), errors in zip(means.items(), error_bars.T, strict=True):
            axes = axes_by_task[task]
            axes.errorbar(index, mean, errors[:, None], label=label, ls="", ms=4, **style_kwargs)
            axes.set(xticks=[], xlim=(-0.7, index + 0.7))


def plot_lines(axes: Axes, results: pd.DataFrame, x_column: str) -> None:
    """Plot each model's mean accuracy against `x_column`, with 95% confidence intervals."""
    step = np.ptp(results[x_column].to_numpy()) / 80  # between the models' error bars
    for index, (_, model_results, style_kwargs) in enumerate(iterate_models(results)):
        means, error_bars, label = _summarize_accuracy(model_results, x_column)
        x = means.index + step * (index - (results.model.nunique() - 1) / 2)
        axes.errorbar(x, means, error_bars, fmt="none", color=style_kwargs["color"], alpha=0.3)
        axes.plot(x, means, label=label, markersize=3, zorder=3, **style_kwargs)
    axes.set_xticks(sorted(results[x_column].unique()))


def plot_learning_curves(axes: Axes, results: pd.DataFrame) -> None:
    """Plot each model's mean accuracy by epoch, with a band from its lowest to its highest run."""
    for _, model_results, style_kwargs in iterate_models(results):
        if model_results.curve.isna().any():  # a scikit-learn estimator has no epochs
            axes.axhline(100 * model_results.accuracy.mean(), color=style_kwargs["color"], ls="--")
            continue
        curves = pd.DataFrame([np.array(str(text).split(), float) for text in model_results.curve])
        runs = 100 * curves.groupby(model_results.seed.to_numpy()).mean()
        epochs = runs.columns + 1
        axes.plot(epochs, runs.mean(), markersize=2.5, **style_kwargs)
        axes.fill_between(
            epochs, runs.min(), runs.max(), color=style_kwargs["color"], alpha=0.12, linewidth=0
        )
    axes.set_xlabel("Epoch")
    axes.locator_params(axis="x", integer=True)
