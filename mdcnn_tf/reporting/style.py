"""The style that all figures share, and the title and colour of each model."""

import itertools
import re
from collections.abc import Iterable
from typing import Any

import matplotlib
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names
from matplotlib.rcsetup import cycler

from mdcnn_tf.architectures import get_architecture
from mdcnn_tf.errors import InputError

COLUMN = 3.5  # the width in inches of one column of a two-column journal
PAGE = 7.16  # the width of both columns

# Okabe and Ito's palette, which colour-blind readers can distinguish.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#777777", "#000000")
BLUE, ORANGE, GREEN, PINK, SKY, RED, GREY, BLACK = PALETTE
_COLORS = {"blue": BLUE, "orange": ORANGE, "green": GREEN, "pink": PINK, "sky": SKY, "red": RED}

# Fonts on Linux, Windows and macOS for the writing systems that Matplotlib's own font lacks.
_FALLBACK_FONT_PATTERN = re.compile(
    r"Noto Sans (CJK \w+|Devanagari|Bengali|Tamil|Thai)|WenQuanYi Zen Hei|Droid Sans Fallback"
    r"|Microsoft YaHei|Yu Gothic|Malgun Gothic|Nirmala UI|Leelawadee UI"
    r"|Arial Unicode MS|PingFang SC|Hiragino Sans|Apple SD Gothic Neo"
)
_RC_PARAMS: dict[Any, Any] = {
    "axes.titlesize": "medium",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.prop_cycle": cycler(color=PALETTE),
    "grid.color": "#E3E3E3",
    "legend.frameon": False,
    "pdf.fonttype": 42,  # editable text, which publishers ask for
    "text.parse_math": False,  # a $ in a user's label is not markup
}


def _get_title_and_color(model: str) -> tuple[str, str]:
    try:
        return get_architecture(model).title, get_architecture(model).colour
    except InputError:  # a CSV file may name a model that only its own script registers
        return "", ""


def get_title(model: str) -> str:
    """Return the name that tables and figures show for a model."""
    return _get_title_and_color(model)[0] or model


def assign_colors(models: Iterable[str]) -> dict[str, str]:
    """Assign a distinct colour to each model, as far as the palette allows.

    Args:
        models: Model names, which may repeat.

    Returns:
        Each model's registered colour if no earlier model has it, or else an unused one.
    """
    colors = dict.fromkeys(models, "")
    for model in colors:
        name = _get_title_and_color(model)[1]
        if (color := _COLORS.get(name, name)) not in colors.values():
            colors[model] = color
    unused = itertools.cycle(
        [color for color in PALETTE if color not in colors.values()] or PALETTE
    )
    return {model: color or next(unused) for model, color in colors.items()}


def lighten_color(color: str) -> tuple[float, ...]:
    """Return an opaque tint of `color`, as a background for black text."""
    return tuple(0.82 + 0.18 * channel for channel in to_rgb(color))


def apply_style(width: float) -> None:
    """Set Matplotlib's `rcParams` to the project's style for a figure of `width` inches."""
    font_size, line_width = (7.5, 1.1) if width <= PAGE else (10, 1.5)
    # Matplotlib takes each glyph from the first font that has it.
    fonts = ["DejaVu Sans", *sorted(filter(_FALLBACK_FONT_PATTERN.fullmatch, get_font_names()))]
    matplotlib.rcParams.update(
        _RC_PARAMS | {"font.family": fonts, "font.size": font_size, "lines.linewidth": line_width}
    )


def create_figure(width: float, height: float) -> Figure:
    """Create an empty figure, and set Matplotlib's `rcParams` to the project's style.

    Args:
        width: The width in inches. Text is sized for a journal up to `PAGE`, and else for a screen.
        height: The height in inches.

    Returns:
        The figure, with constrained layout.
    """
    apply_style(width)
    return Figure(figsize=(width, height), layout="constrained")


def in_reading_order(labels: Iterable[str]) -> list[str]:
    """Return the unique labels in natural order (IR7 before IR14), with the healthy class first."""

    def get_sort_key(label: str) -> tuple[bool, str]:
        padded_label = re.sub(r"\d+", lambda match: match[0].zfill(9), label)
        return label.lower() not in ("normal", "healthy"), padded_label

    return sorted(set(labels), key=get_sort_key)
