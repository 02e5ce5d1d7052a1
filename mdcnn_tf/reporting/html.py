"""Writes a report as one web page that needs no other files. All text in it is escaped."""

import base64
import io
from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

from mdcnn_tf import __version__
from mdcnn_tf.files import write_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    # A paragraph, a table whose first row is its header, or a plot.
    Item = str | list[list[str]] | Figure

STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 62em; margin: 2em auto; padding: 0 1em; }
h1, h2, td { overflow-wrap: anywhere; }
table { border-collapse: collapse; margin: 1em 0; }
th, td { border-bottom: 1px solid #ccc; padding: 0.3em 0.8em; text-align: left; }
img { max-width: 100%; }
footer { color: #555; font-size: 0.85em; margin-top: 3em; }
"""


def write_report(path: Path, title: str, sections: Sequence[tuple[str, Sequence["Item"]]]) -> None:
    """Write a self-contained web page.

    Args:
        path: The file to write.
        title: The page's title.
        sections: The heading and the items of each section.
    """
    lines = [
        '<!DOCTYPE html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width">',
        f"<title>{escape(title)}</title><style>{STYLE}</style><h1>{escape(title)}</h1>",
    ]
    for heading, items in sections:
        lines += [f"<h2>{escape(heading)}</h2>", *(_render_item(item, heading) for item in items)]
    write_text(path, "\n".join([*lines, f"<footer>mdcnn-tf {__version__}</footer></html>\n"]))


def _render_item(item: "Item", heading: str) -> str:
    if isinstance(item, str):
        return f"<p>{escape(item)}</p>"
    if isinstance(item, list):
        rows = [_render_row(item[0], "th"), *(_render_row(cells, "td") for cells in item[1:])]
        return "\n".join(["<table>", *rows, "</table>"])
    item.savefig(png_buffer := io.BytesIO(), format="png", dpi=110)
    data = base64.b64encode(png_buffer.getvalue()).decode()
    return f'<img alt="Plot: {escape(heading)}" src="data:image/png;base64,{data}">'


def _render_row(cells: list[str], tag: str) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"
