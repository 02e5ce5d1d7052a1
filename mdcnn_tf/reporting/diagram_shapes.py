"""The boxes, arrows and frames of a network's diagram. Lengths are in inches, and y points down."""

import textwrap
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch, Rectangle
from matplotlib.path import Path
from matplotlib.textpath import text_to_path

from mdcnn_tf.reporting import style

FONT_SIZE = 8.5
LINE_HEIGHT = 0.145
PADDING = 0.06
CAPTION_HEIGHT = 0.9  # the space for a title and a footer
DARK_GREY = "#444444"


@dataclass
class Box:
    """One module of a network.

    Args:
        title: The text in bold, which may have several lines.
        lines: The settings of its layers.
        shape: The shape of its output.
        inputs: The names of the modules that feed it.
        color: The colour of its outline.
        sample: A signal or an image to draw inside it.
        width: Its width, which `fit_text` sets.
        height: Its height, which `fit_text` sets.
        x: The position of its centre.
        y: The position of its centre.
    """

    title: str
    lines: list[str]
    shape: str
    inputs: list[str]
    color: str
    sample: np.ndarray | None = None
    width: float = 0
    height: float = 0
    x: float = 0
    y: float = 0

    @property
    def sample_height(self) -> float:
        return 0 if self.sample is None else 0.5 if self.sample.ndim == 1 else 1.25

    def list_text_lines(self) -> list[tuple[str, dict]]:
        """Return each line of text, with its keyword arguments for Matplotlib."""
        return [
            *((line, {"weight": "bold"}) for line in self.title.splitlines()),
            *((line, {}) for line in self.lines),
            (f"[{self.shape.replace('x', '×')}]", {"color": DARK_GREY}),  # noqa: RUF001
        ]

    def fit_text(self) -> None:
        """Set the smallest size that holds the text and the sample."""
        lines = self.list_text_lines()
        text_width = max(_measure_text(line, kwargs.get("weight")) for line, kwargs in lines)
        self.width = max(text_width, 1.25 * (self.sample is not None)) + 2.5 * PADDING
        self.height = LINE_HEIGHT * len(lines) + self.sample_height + 2 * PADDING


def _measure_text(text: str, weight: str | None) -> float:
    font = FontProperties(size=FONT_SIZE, weight=weight or "normal")
    return text_to_path.get_text_width_height_descent(text, font, ismath=False)[0] / 72


def create_boxes(layers: pd.DataFrame, line_length: int) -> dict[str, Box]:
    """Return a box for each module in a table of layers, after the boxes of its inputs.

    Args:
        layers: A table from `experiments.layer_table`.
        line_length: The number of characters after which a list of settings is wrapped.
    """
    style.apply_style(style.PAGE)  # text is measured in the font in which it is drawn
    module_by_layer = dict(zip(layers.layer, layers.module, strict=True))
    boxes = {}
    for name, rows in layers.fillna({"inputs": ""}).groupby("module", sort=False):
        inputs = [module_by_layer[layer] for layer in rows.inputs.iloc[0].split()]
        is_input = rows.setting.iloc[0] == "Input"
        color = style.GREEN if is_input else style.ORANGE if len(inputs) > 1 else style.SKY
        # Lines break between layers, and not inside one layer's settings.
        text = ", ".join(rows.setting.str.replace(" ", "\N{NO-BREAK SPACE}"))
        lines = textwrap.wrap(text, line_length, break_long_words=False, break_on_hyphens=False)
        lines = [line.replace("\N{NO-BREAK SPACE}", " ").rstrip(",") for line in lines]
        title = str(name).rpartition("/")[2]
        boxes[str(name)] = Box(title, lines, str(rows["shape"].iloc[-1]), inputs, color)
        boxes[str(name)].fit_text()
    return boxes


def get_bounds(boxes: Collection[Box], margin: float = 0) -> np.ndarray:
    """Return the left, top, right and bottom of the rectangle around `boxes`."""
    centers = np.array([(box.x, box.y) for box in boxes])
    half_sizes = np.array([(box.width, box.height) for box in boxes]) / 2 + margin
    return np.concatenate([(centers - half_sizes).min(axis=0), (centers + half_sizes).max(axis=0)])


def create_canvas(bounds: np.ndarray) -> Axes:
    """Return the invisible axes of a new figure that shows `bounds` at their true size."""
    left, top, right, bottom = bounds
    width = max(right - left + 0.1, style.PAGE)
    axes = style.create_figure(width, bottom - top + CAPTION_HEIGHT).subplots()
    axes.set(xlim=(left, right), ylim=(bottom, top), aspect="equal")
    axes.set_axis_off()
    return axes


def draw_box(axes: Axes, box: Box) -> None:
    """Draw a box with its text, and its sample below the text."""
    left, top, right, bottom = get_bounds([box])
    fill = "white" if box.sample is not None else style.lighten_color(box.color)
    outline = "round,pad=0,rounding_size=0.05"
    axes.add_patch(
        FancyBboxPatch((left, top), box.width, box.height, outline, fc=fill, ec=box.color, zorder=2)
    )
    lines = box.list_text_lines()
    text_top = box.y - (LINE_HEIGHT * len(lines) + box.sample_height) / 2
    for index, (line, kwargs) in enumerate(lines):
        y = text_top + LINE_HEIGHT * (index + 0.78)
        axes.text(box.x, y, line, ha="center", va="baseline", size=FONT_SIZE, **kwargs)
    if box.sample is None:
        return
    left, right, bottom = left + PADDING, right - PADDING, bottom - PADDING
    top = bottom - box.sample_height + PADDING / 2
    limit = np.abs(box.sample).max() or 1
    if box.sample.ndim == 1:
        y = (top + bottom) / 2 - box.sample / limit * (bottom - top) / 2
        axes.plot(np.linspace(left, right, len(y)), y, color=style.BLUE, lw=0.5, zorder=3)
    else:  # its axes are time and frequency
        image_kwargs: dict = {"vmin": -limit, "vmax": limit, "interpolation": "none", "zorder": 3}
        extent = (left, right, bottom, top)
        axes.imshow(box.sample.T, "RdBu_r", origin="lower", extent=extent, **image_kwargs)


def draw_arrow(axes: Axes, points: Sequence[tuple[float, float]], has_head: bool = True) -> None:
    """Draw a line through `points`, which ends in an arrowhead if `has_head`."""
    arrow_kwargs: dict = {"mutation_scale": 9, "color": DARK_GREY, "linewidth": 0.9, "zorder": 2}
    path = Path(points)
    axes.add_patch(
        FancyArrowPatch(path=path, arrowstyle="-|>" if has_head else "-", **arrow_kwargs)
    )


def draw_frame(
    axes: Axes, bounds: np.ndarray, label: str, color: str, is_label_below: bool = False
) -> None:
    """Draw a dotted frame around `bounds`, which is enlarged to hold its label."""
    left, top, right, bottom = bounds
    label_height = LINE_HEIGHT * len(label.splitlines()) + PADDING
    label_top = bottom - PADDING / 2 if is_label_below else top - label_height + PADDING
    top, bottom = (top, bottom + label_height) if is_label_below else (top - label_height, bottom)
    size = (right - left, bottom - top)
    axes.add_patch(Rectangle((left, top), *size, fill=False, ec=color, ls=":", lw=1.5))
    text_kwargs: dict = {"size": FONT_SIZE, "weight": "bold", "color": color}
    axes.text((left + right) / 2, label_top, label, ha="center", va="top", **text_kwargs)
