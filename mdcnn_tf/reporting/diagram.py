"""Draws any network from top to bottom, from its table of layers.

The boxes stand in rows. A connection that skips a row gets a slot of its own in that row, and lines
slant only in the gaps between rows, so no line crosses a box.
"""

from itertools import pairwise
from typing import cast

import numpy as np
import pandas as pd
import scipy
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mdcnn_tf.reporting import diagram_shapes as shapes
from mdcnn_tf.reporting.diagram_shapes import Box

NOTATION_NOTE = "Output shapes are in brackets; Conv reads filters @ kernel/stride."
HORIZONTAL_GAP = 0.2
VERTICAL_GAP = 0.26

# The boxes of a row by their module's name. A slot is a box of no width, whose input is itself.
Row = dict[str, Box]


def draw_network(layers: pd.DataFrame) -> Figure:
    """Draw a network with a box for each module and an arrow for each connection.

    Args:
        layers: A table of layers from `experiments.layer_table`.

    Returns:
        The figure, without a title.
    """
    boxes = shapes.create_boxes(layers, line_length=34)
    width = max(box.width for box in boxes.values())
    for box in boxes.values():
        box.width = width
    rows = _arrange_rows(boxes)
    _position_rows(rows)
    axes = shapes.create_canvas(
        shapes.get_bounds([box for row in rows for box in row.values()], margin=0.05)
    )
    for box in boxes.values():
        shapes.draw_box(axes, box)
    for lower_row, upper_row in pairwise(rows):
        _connect_rows(axes, upper_row, lower_row)
    return cast(Figure, axes.figure)


def _arrange_rows(boxes: dict[str, Box]) -> list[Row]:
    """Return the rows from the output upwards. A box is as far up as its longest path requires."""
    depths = dict.fromkeys(boxes, 0)
    for name in reversed(boxes):
        for input_name in boxes[name].inputs:
            depths[input_name] = max(depths[input_name], depths[name] + 1)
    rows = [{name: box for name, box in boxes.items() if depths[name] == 0}]
    while names := [name for box in rows[-1].values() for name in box.inputs]:
        rows.append(
            {
                name: boxes[name] if depths[name] == len(rows) else Box("", [], "", [name], "")
                for name in names
            }
        )
    return rows


def _position_rows(rows: list[Row]) -> None:
    """Centre each box above the boxes that it feeds, as far as its neighbours allow."""
    bottom = 0.0
    for row, lower_row in zip(rows, [{}, *rows], strict=False):
        targets = []
        for name in row:
            consumers = [box for box in lower_row.values() if name in box.inputs]
            consumers = [box for box in consumers if box.width] or consumers
            targets.append(np.mean([box.x for box in consumers] or [0]))
        widths = np.array([box.width for box in row.values()])
        offsets = np.cumsum(widths + HORIZONTAL_GAP) - widths / 2
        # The positions nearest to the targets that keep the order and the gaps. Slots give way.
        fit = scipy.optimize.isotonic_regression(targets - offsets, weights=widths + 1e-6)
        height = max(box.height for box in row.values())
        for box, x in zip(row.values(), fit.x + offsets, strict=True):
            box.x, box.y, box.height = x, bottom - height / 2, height
        bottom -= height + VERTICAL_GAP


def _connect_rows(axes: Axes, upper_row: Row, lower_row: Row) -> None:
    for box in lower_row.values():
        sources = sorted((upper_row[name] for name in box.inputs), key=lambda source: source.x)
        ports = box.x + box.width * np.linspace(-0.5, 0.5, len(sources) + 2)[1:-1]
        for source, port in zip(sources, ports, strict=True):
            start = np.clip(port, source.x - 0.4 * source.width, source.x + 0.4 * source.width)
            points = [(start, source.y + source.height / 2), (port, box.y - box.height / 2)]
            if not box.width:
                points.append((port, box.y + box.height / 2))
            shapes.draw_arrow(axes, points, has_head=box.width > 0)
