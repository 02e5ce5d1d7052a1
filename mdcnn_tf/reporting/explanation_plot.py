"""Plots of a trained network's saliency and first-layer filters."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.ndimage import uniform_filter

from mdcnn_tf.reporting import style

if TYPE_CHECKING:
    from mdcnn_tf.diagnosis.explanation import Explanation

MAX_KERNEL_COUNT = 16


def plot_explanation(explanation: "Explanation", title: str) -> Figure:
    """Plot each channel over its saliency, and below them any input image and first filters.

    Args:
        explanation: The result of `mdcnn_tf.explain`.
        title: The start of the figure's title, which the predicted class follows.

    Returns:
        The figure.
    """
    lower_row: list = ["image", "saliency"] * (explanation.image is not None)
    lower_row += ["filters"] * (explanation.filters is not None)
    channel_count = max(1, len(explanation.channels))
    signal_rows = [[f"signal{index}"] * max(1, len(lower_row)) for index in range(channel_count)]
    figure = style.create_figure(9, (5.5 if lower_row else 2.8) + 2 * (channel_count - 1))
    rows: list = [*signal_rows, lower_row] if lower_row else signal_rows
    panels = figure.subplot_mosaic(rows)
    figure.suptitle(f"{title}: the network answers {explanation.label}")
    duration_ms = 1000 * len(explanation.window) / explanation.rate
    _plot_signals([panels[row[0]] for row in signal_rows], explanation, duration_ms)
    if explanation.image is not None and explanation.image_saliency is not None:
        image, saliency = map(_stack_planes, (explanation.image, explanation.image_saliency))
        extent = (0, duration_ms, 0.5, image.shape[1] + 0.5)
        row_label = "Row, channel after channel" if explanation.channels else "Row of the image"
        for name, values, colormap, panel_title in [
            ("image", image, "RdBu_r", "The image that it reads"),
            ("saliency", uniform_filter(saliency, 4), "Oranges", "Its saliency"),
        ]:
            panels[name].imshow(values.T, colormap, origin="lower", aspect="auto", extent=extent)
            panels[name].set(title=panel_title, xlabel="Time (ms)", ylabel=row_label)
    if spectra := explanation.spectra():
        _plot_frequency_responses(panels["filters"], *spectra)
    elif explanation.filters is not None:
        _plot_kernels(panels["filters"], explanation.filters[:MAX_KERNEL_COUNT])
    return figure


def _stack_planes(image: np.ndarray) -> np.ndarray:
    """Return an image with each channel's plane above the previous one."""
    return np.moveaxis(image, 1, -1).reshape(len(image), -1)


def _plot_signals(panels: list[Axes], explanation: "Explanation", duration_ms: float) -> None:
    length = len(explanation.window)
    signals = explanation.window.reshape(length, -1)
    # The gradient oscillates at the resonance frequency, so a moving average is easier to read.
    saliency = uniform_filter(explanation.saliency.reshape(length, -1), (max(3, length // 128), 1))
    times = np.linspace(0, duration_ms, length)
    color_scale = {"vmin": 0, "vmax": saliency.max()}  # shared, so that channels can be compared
    for index, axes in enumerate(panels):
        axes.plot(times, signals[:, index], color=style.BLACK, lw=0.6)
        extent = (0, duration_ms, *axes.get_ylim())
        axes.imshow(
            saliency.T[[index]], "Oranges", aspect="auto", extent=extent, alpha=0.8, **color_scale
        )
    for axes, name in zip(panels, explanation.channels, strict=False):
        axes.set_ylabel(name)
    panels[0].set_title("The window. Darker places matter more.")
    panels[-1].set_xlabel("Time (ms)")


def _plot_frequency_responses(axes: Axes, frequencies: np.ndarray, gains: np.ndarray) -> None:
    gains = gains[gains.argmax(axis=1).argsort()]
    relative_gains = gains / gains.max(axis=1, keepdims=True).clip(1e-12)
    axes.pcolormesh(
        frequencies, np.arange(1, len(gains) + 1), relative_gains, cmap="Blues", rasterized=True
    )
    axes.set(
        title="First filters. Each passes the dark frequencies.",
        xlabel="Frequency (Hz)",
        ylabel="Filter",
    )
    axes.locator_params(axis="y", integer=True)


def _plot_kernels(axes: Axes, kernels: np.ndarray) -> None:
    """Plot the kernels as tiles, four in a row, with time on x and frequency on y."""
    padding = [(0, -len(kernels) % 4), (0, 1), (0, 1)]
    tiles = np.pad(kernels.swapaxes(1, 2), padding, constant_values=np.nan)
    grid = np.block([list(row) for row in np.split(tiles, len(tiles) // 4)])
    max_weight = np.abs(kernels).max()
    axes.imshow(grid, "RdBu_r", origin="lower", vmin=-max_weight, vmax=max_weight)
    axes.set_title("First filters")
    axes.set_axis_off()
