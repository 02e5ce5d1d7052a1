"""Draws the two papers' networks from left to right, under the papers' names for their parts.

Only the positions and the titles are written here. The modules, their settings, their shapes and
their connections come from the built model's table of layers.
"""

import re
from collections.abc import Callable, Sequence
from typing import cast

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from mdcnn_tf.reporting import diagram, style
from mdcnn_tf.reporting import diagram_shapes as shapes
from mdcnn_tf.reporting.diagram_shapes import Box
from mdcnn_tf.reporting.output import Output

COLUMN_GAP = 0.38
STACK_GAP = 0.22
TITLES = {  # by a pattern for the module's name
    "features/window": "Raw window",
    "features/DWT": "Wavelet\ntransform",
    "features/Statistics": "Statistics",
    "time": "Time domain",
    r"frequency_(a\d)": r"Approximation \1",
    r"frequency_(d\d)": r"Detail \1",
    "statistics": "Statistical domain",
    r".*_block(\d)": r"Block \1",
    "time_frequency": "Merge",
    "fusion": "Fusion",
    "hidden": "Hidden layer",
    "logits": "Output layer",
    "probabilities": "Probabilities",
    "features/Scalogram": "Wavelet transform",
    "features/UnitRange": "Scale to [-1, 1]",
    "scalogram": "Scalogram",
    "stem": "Elementary feature\nextraction",
    r"k\d+_(m\d|last)": "CNN module",
    r"k\d+_skip": "Skip",
    r"k\d+_C_l": "Location fusion C_l",
    "C_s": "Kernel fusion C_s",
    "bilstm": "PBiLSTM",
    "gap": "GAP",
}
UNTITLED_PATTERN = r"flatten|steps|kernels|k\d+_locations"  # their settings say all
MDCNN_STEPS = {  # section 3: each step's name and its number of columns
    "Input construction": 3,
    "CNN feature extraction": 3,
    "Time-frequency\nfusion": 1,
    "Feature\nfusion": 1,
    "Fault\ndiagnosis": 1,
}

Column = dict[str, float]  # the y of each module


def write_diagram(
    results: pd.DataFrame,
    output: Output,
    paper_model: str,
    title: str,
    draw_function: Callable[[pd.DataFrame], Figure | None],
) -> None:
    """Write the diagram of a table of layers.

    Args:
        results: The table.
        output: The destination.
        paper_model: The model that the paper's figure shows. Any other is drawn from top to bottom.
        title: The title of the paper's figure.
        draw_function: `draw_mdcnn` or `draw_mlkdce`.
    """
    model = results.model.iloc[0]
    note = diagram.NOTATION_NOTE
    note += " BN is batch normalisation." * bool((results.setting == "BN").any())
    figure = None
    if model == paper_model:
        figure = draw_function(results)
        note += " The sizes are our reading."
        if "sample_note" in results:
            note += f" {results.sample_note.iloc[0]}"
    else:
        title = style.get_title(model)
    title += f" ({results.parameters.sum():,} parameters)"
    output.figure(figure or diagram.draw_network(results), title, results, note)


def draw_mdcnn(layers: pd.DataFrame) -> Figure | None:
    """Draw Fig. 2 of the MDCNN paper, or return None if the model has other modules."""
    boxes = _create_titled_boxes(layers)
    branches = {"time": 0.0, "frequency_a1": 1.5, "frequency_d1": 2.6}
    statistics_y = 3.95
    columns: list[Column] = [
        {"features/window": 2.05},
        {"features/DWT": 2.05, "features/Statistics": statistics_y},
        branches | {"statistics": statistics_y},
        *({f"{name}_block{depth}": y for name, y in branches.items()} for depth in (1, 2, 3)),
        {"time_frequency": 1.5, "flatten": 2.6},
        {"fusion": statistics_y},
        {"hidden": statistics_y, "logits": 2.6, "probabilities": 1.5},
    ]
    if set(boxes) != {name for column in columns for name in column}:
        return None
    _position_columns(boxes, columns)
    bounds = shapes.get_bounds(boxes.values(), margin=0.17) - [0, 0.6, 0, 0]
    axes = _draw_graph(boxes, bounds)
    remaining_columns = iter(columns)
    for number, (step_name, column_count) in enumerate(MDCNN_STEPS.items(), start=1):
        members = [boxes[name] for _ in range(column_count) for name in next(remaining_columns)]
        left, _, right, _ = shapes.get_bounds(members, margin=0.16)
        size = (right - left, bounds[3] - bounds[1])
        axes.add_patch(Rectangle((left, bounds[1]), *size, color="#F3F3F3", lw=0, zorder=0))
        text_kwargs: dict = {"ha": "center", "va": "top", "size": 10}
        axes.text(
            (left + right) / 2, bounds[1] + 0.08, f"Step {number}", weight="bold", **text_kwargs
        )
        axes.text((left + right) / 2, bounds[1] + 0.27, step_name, **text_kwargs)
    for domain, color in (("time", style.BLUE), ("frequency", style.RED)):
        frame = shapes.get_bounds(_select_boxes(boxes, rf"{domain}_.*block\d"), margin=0.08)
        shapes.draw_frame(axes, frame, f"{domain.capitalize()}-domain feature extraction", color)
    return cast(Figure, axes.figure)


def draw_mlkdce(layers: pd.DataFrame) -> Figure | None:
    """Draw Fig. 6, 7 or 8 of the MLKDCE-PBiLSTM paper, or return None for other modules."""
    boxes = _create_titled_boxes(layers)
    branch_names = [name.removesuffix("_m1") for name in boxes if name.endswith("_m1")]
    has_skip = bool(_select_boxes(boxes, ".*_skip"))
    skip_offset, pitch = (0.8, 2.0) if has_skip else (0, 1.3)  # within and between branches
    branches = {
        name: pitch * (index - (len(branch_names) - 1) / 2) - skip_offset / 2
        for index, name in enumerate(sorted(branch_names))
    }

    def align_with_branches(suffix: str, offset: float = 0) -> Column:
        return {f"{name}_{suffix}": y + offset for name, y in branches.items()}

    input_names = ["features/window", "features/Scalogram", "features/UnitRange", "scalogram"]
    output_names = ["steps", "bilstm", "gap", "logits", "probabilities"]
    output_column = _stack_boxes(boxes, output_names, gap=0.36)
    columns = [
        _stack_boxes(boxes, [*input_names, "stem"]),
        align_with_branches("m1"),
        align_with_branches("m2") | align_with_branches("skip", skip_offset),
        *map(align_with_branches, ["locations", "C_l", "last"]),
        {"kernels": -skip_offset / 2, "C_s": min(output_column.values())},
        output_column,
    ]
    if not set(boxes) <= {name for column in columns for name in column}:
        return None
    _position_columns(boxes, columns)
    label_margins = [0, -0.42, 0, 0] if len(branches) > 1 else [0, 0, 0, 0.28]
    axes = _draw_graph(boxes, shapes.get_bounds(boxes.values(), margin=0.2) + label_margins)
    _draw_mlkdce_frames(axes, boxes, list(branches), has_skip)
    return cast(Figure, axes.figure)


def _draw_mlkdce_frames(
    axes: Axes, boxes: dict[str, Box], branch_names: list[str], has_skip: bool
) -> None:
    def get_frame(pattern: str, margin: float = 0.08) -> np.ndarray:
        return shapes.get_bounds(_select_boxes(boxes, pattern), margin)

    for name in branch_names:
        label = "Multilocation scale module (MLS)" if has_skip else "Branch"
        label += f" with {name[1:]}x{name[1:]} kernels"
        shapes.draw_frame(axes, get_frame(f"{name}_.*"), label, style.BLUE)
    if len(branch_names) > 1:
        label = "Multikernel scale module (MKS)"
        label += ": with MLS in each branch, generalized multiscale learning (GMSL)" * has_skip
        frame = get_frame(r"k\d+_.*|kernels|C_s", 0.14) - [0, 0.2, 0, 0]
        shapes.draw_frame(axes, frame, label, style.RED)
    if "bilstm" in boxes:
        shapes.draw_frame(axes, get_frame("steps|bilstm"), "Multifeature\nprotection", style.GREEN)
    frame = get_frame("gap|logits|probabilities")
    shapes.draw_frame(axes, frame, "Fault\nclassification", style.GREY, is_label_below=True)


def _create_titled_boxes(layers: pd.DataFrame) -> dict[str, Box]:
    boxes = shapes.create_boxes(layers, line_length=16)
    samples = dict(zip(layers.module, layers.get("sample", ()), strict=False))
    for name, box in boxes.items():
        for pattern, title in TITLES.items():
            if match := re.fullmatch(pattern, name):
                box.title = match.expand(title)
        if re.fullmatch(UNTITLED_PATTERN, name):
            box.title = ""
        if box.lines in (["Input"], [name.removeprefix("features/")]):
            box.lines = []
        if isinstance(sample := samples.get(name), dict):
            values = [f"{key} {value:.2g}" for key, value in sample.items()]
            box.lines = [", ".join(values[:2]), ", ".join(values[2:4]), *values[4:]]
        elif isinstance(sample, np.ndarray):
            box.sample = sample
            box.lines = ["time →, frequency ↑"] * (sample.ndim == 2)
        box.fit_text()
    return boxes


def _select_boxes(boxes: dict[str, Box], pattern: str) -> list[Box]:
    return [box for name, box in boxes.items() if re.fullmatch(pattern, name)]


def _stack_boxes(boxes: dict[str, Box], names: Sequence[str], gap: float = STACK_GAP) -> Column:
    """Return a column, centred on y = 0, of those of `names` that are in `boxes`."""
    heights = pd.Series({name: boxes[name].height + gap for name in names if name in boxes})
    return (heights.cumsum() - heights / 2 - heights.sum() / 2).to_dict()


def _position_columns(boxes: dict[str, Box], columns: list[Column]) -> None:
    left = 0.0
    for column in columns:
        if names := [name for name in column if name in boxes]:
            width = max(boxes[name].width for name in names)
            for name in names:
                box = boxes[name]
                box.x, box.y, box.width = left + width / 2, column[name], width
            left += width + COLUMN_GAP


def _draw_graph(boxes: dict[str, Box], bounds: np.ndarray) -> Axes:
    """Draw the boxes, and arrows that turn only in the gap after their source's column."""
    axes = shapes.create_canvas(bounds)
    for box in boxes.values():
        shapes.draw_box(axes, box)
        for source in map(boxes.__getitem__, box.inputs):
            if source.x == box.x:
                sign = np.sign(box.y - source.y)
                start, end = source.y + sign * source.height / 2, box.y - sign * box.height / 2
                points = [(box.x, start), (box.x, end)]
            else:
                start = source.x + source.width / 2
                turn = start + COLUMN_GAP / 2
                end = box.x - box.width / 2
                points = [(start, source.y), (turn, source.y), (turn, box.y), (end, box.y)]
            shapes.draw_arrow(axes, points)
    return axes
