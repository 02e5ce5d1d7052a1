"""Writes tables as CSV, Markdown and LaTeX. Cells are escaped, so they are never read as code."""

import math
import re
from pathlib import Path

import numpy as np
import pandas as pd

from mdcnn_tf.files import write_text
from mdcnn_tf.reporting.significance import compute_margin_of_error

# pandas does not escape the first four, which LaTeX's default font renders as other glyphs.
_LATEX_ESCAPES = str.maketrans(
    {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': "''"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"±": r"$\pm$", "→": r"$\rightarrow$", "[": "{[}", "*": "{*}"}
    | {symbol: "\\" + symbol for symbol in "&%$#_{}"}
)
MAX_COLUMN_CHARACTERS = 55  # per line, in one column of a journal
MAX_PAGE_CHARACTERS = 130  # per line across the page, in the smallest font

USER_TEXT_COLUMNS = (
    "model",
    "task",
    "label",
    "layer",
    "data",
    "record",
    "settings",
    "channel",
    "title",
)
FORMULA_PREFIX = r"[=+\-@\t\r]"


def format_percent(fraction: float) -> str:
    """Return a fraction in percent, with two decimals and no % sign, or "-" if it is missing."""
    return "-" if pd.isna(fraction) else f"{100 * fraction:z.2f}"


def format_mean_accuracy(accuracies: pd.Series, minimum: float = 0) -> str:
    """Format the mean over runs in percent, with its 95% confidence interval.

    Args:
        accuracies: Each run's accuracy, as a fraction.
        minimum: The lowest possible value, which is -1 for differences of accuracies.

    Returns:
        Text such as "99.74 ± 0.12", or "99.74" for a single run. An interval that passes `minimum`
        or 100% is clipped and given by its bounds, as in "99.74 (99.20 to 100.00)".
    """
    mean = accuracies.mean()
    margin = compute_margin_of_error(accuracies)
    # Compared as printed, so that the rounded figures cannot add up to more than 100 either.
    if round(mean, 4) + round(margin, 4) > 1 + 1e-9 or mean - margin < minimum:
        low, high = np.clip([mean - margin, mean + margin], minimum, 1)
        return f"{format_percent(mean)} ({format_percent(low)} to {format_percent(high)})"
    return format_percent(mean) + (f" ± {format_percent(margin)}" if len(accuracies) > 1 else "")


def write_csv(results: pd.DataFrame, path: Path) -> None:
    """Write a CSV file, with a quote before any name that a spreadsheet would run as a formula."""
    names = results.filter(USER_TEXT_COLUMNS).replace(rf"^('*{FORMULA_PREFIX})", r"'\1", regex=True)
    text = results.assign(**names).to_csv(index=False, lineterminator="\n")
    # Excel needs a byte order mark to read UTF-8, but not to read ASCII.
    write_text(path, text if text.isascii() else "\ufeff" + text)


def read_csv(path: Path) -> pd.DataFrame:
    """Return the table that `write_csv` wrote. Names such as NA or 800 are read as text."""
    dtypes = dict.fromkeys(USER_TEXT_COLUMNS, str)
    results = pd.read_csv(path, dtype=dtypes, keep_default_na=False, na_values=[""])
    names = results.filter(USER_TEXT_COLUMNS).replace(rf"^'('*{FORMULA_PREFIX})", r"\1", regex=True)
    return results.assign(**names)


def format_cells(table: pd.DataFrame) -> list[list[str]]:
    """Return the table as rows of text, with the header first and "-" for a missing value."""
    rows = [table.columns, *table.astype(object).where(table.notna(), "-").to_numpy()]
    return [[" ".join(str(cell).split()) for cell in row] for row in rows]


def format_markdown(table: pd.DataFrame, title: str, note: str) -> str:
    """Return the table as Markdown, with `title` above it and `note` below it."""
    from tabulate import tabulate

    def escape_text(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<|])", r"\\\1", text)

    header, *rows = [list(map(escape_text, row)) for row in format_cells(table)]
    body = tabulate(rows, header, "github", disable_numparse=True)
    return f"**{escape_text(title)}**\n\n{body}\n\n{escape_text(note)}\n"


def format_latex(table: pd.DataFrame, title: str, note: str) -> str:
    """Format a table as LaTeX for the booktabs package.

    Args:
        table: The cells. A table wider than a journal's column spans both columns. One wider than
            the page is split into stacked parts, each of which repeats the leading text columns.
        title: The start of the caption.
        note: The rest of the caption.

    Returns:
        A `table` or `table*` environment.
    """
    columns = list(zip(*format_cells(table), strict=True))
    is_numeric = [all(re.match(r"[-+<> ]*\d|-$", cell) for cell in body) for _, *body in columns]
    widths = [max(map(len, column)) + 2 for column in columns]
    label_count = max(1, is_numeric.index(True)) if any(is_numeric[1:]) else len(columns)
    available_width = max(MAX_PAGE_CHARACTERS - sum(widths[:label_count]), *widths)
    part_count = max(1, math.ceil(sum(widths[label_count:]) / available_width))
    value_indices = np.array_split(range(label_count, len(columns)), part_count)
    header, *rows = [list(map(_escape_latex, row)) for row in format_cells(table)]
    body = "\\par\\medskip\n".join(
        pd.DataFrame(rows, columns=header)
        .iloc[:, part]
        .style.hide()
        .to_latex(column_format="".join("r" if is_numeric[i] else "l" for i in part), hrules=True)
        for part in ([*range(label_count), *indices] for indices in value_indices)
    )
    span = sum(widths) / MAX_COLUMN_CHARACTERS
    environment = "table" if span <= 1 else "table*"
    size = r"\footnotesize" if span <= 2 else r"\scriptsize\tabcolsep=3pt"
    caption = _format_caption(title, note)
    return f"\\begin{{{environment}}}\n\\centering{size}\n{caption}\n{body}\\end{{{environment}}}\n"


def format_latex_figure(file_name: str, title: str, note: str, is_wide: bool) -> str:
    """Return a `figure` environment with a caption, or `figure*` if it spans both columns."""
    environment = "figure*" if is_wide else "figure"
    graphic = f"\\includegraphics[width=\\linewidth]{{{file_name}}}"
    caption = _format_caption(title, note)
    return f"\\begin{{{environment}}}\n\\centering\n{graphic}\n{caption}\n\\end{{{environment}}}\n"


def _format_caption(title: str, note: str) -> str:
    return f"\\caption{{{_escape_latex(title)}. {_escape_latex(note)}}}"


def _escape_latex(text: str) -> str:
    return text.replace("->", "→").translate(_LATEX_ESCAPES)
