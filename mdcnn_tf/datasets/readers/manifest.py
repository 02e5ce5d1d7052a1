"""Reading a manifest, which is a table that lists recordings and their labels."""

import csv
import io
import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from mdcnn_tf.datasets.readers import limits, text, workbook
from mdcnn_tf.datasets.readers.columns import casefold_name
from mdcnn_tf.datasets.readers.number_format import Row, get_cell
from mdcnn_tf.datasets.readers.rates import parse_rates
from mdcnn_tf.errors import InputError

COLUMN_NAMES = (  # the accepted names of each column, in order of preference
    ("file", "path", "filepath", "filename", "recording"),
    ("label", "class", "classname", "fault", "faulttype", "category", "target"),
    ("rate", "samplerate", "samplingrate", "samplingfrequency", "fs", "sr"),
    ("channel", "channels"),
    ("group",),
    ("condition",),
)
CHANNEL_COLUMN = 3  # its index in COLUMN_NAMES
MAX_TITLE_ROWS = 100
IGNORED_IN_HEADER = re.compile(r"[\W_]|hz\W*$")  # "sample_rate (hz)" is "samplerate"
INTEGRAL_FLOAT = re.compile(r"^(\d+)[.,]0$")  # "2.0", as pandas writes 2 beside empty cells


@dataclass(frozen=True)
class Entry:
    """One labelled file. `line_number` is its line in the manifest, for error messages."""

    path: Path
    label: str
    group: str = ""
    rate: float | None = None
    channel: str = ""
    line_number: int = 0
    condition: str = ""


def read_manifest(path: Path, encoding: str | None = None) -> list[Entry]:
    """Read a manifest.

    Args:
        path: A text table or a workbook.
        encoding: The text's encoding, if it is not UTF-8 or UTF-16.

    Returns:
        An Entry for each non-empty row.

    Raises:
        InputError: If the file is unreadable, or has no header, no rows or an invalid row.
    """
    with (
        limits.wrap_read_errors(path),
        limits.open_checked(path, limits.MAX_MANIFEST_BYTES) as file,
    ):
        for table in _read_candidate_tables(file, encoding):
            rows = enumerate(table, 1)
            header, indices = _find_header(rows)
            if header:
                cells = ((n, _extract_cells(row, n, header, indices)) for n, row in rows)
                if entries := [_parse_entry(path.parent, n, row) for n, row in cells if any(row)]:
                    return entries
                raise InputError("lists no files")
        raise InputError("not a manifest: it has no header with the columns 'file' and 'label'")


def normalize_name(name: str) -> str:
    """Return `name` with single spaces, in Unicode's NFC. macOS stores file names decomposed."""
    return " ".join(unicodedata.normalize("NFC", name).strip("\0").split())


def _read_candidate_tables(stream: BinaryIO, encoding: str | None) -> Iterable[Iterable[Row]]:
    """Return the tables that may have the header: each sheet, or the text by each separator."""
    is_workbook = stream.read(4) in workbook.MAGIC_BYTES
    stream.seek(0)
    if is_workbook:
        return [map(workbook.format_row, rows) for _, rows in workbook.iterate_sheets(stream)]
    # Legacy encodings are not detected, because a few labels are too little text.
    with text.open_text(stream, [encoding] if encoding else []) as file:
        content = file.read().removeprefix("\ufeff")
    return (
        csv.reader(io.StringIO(content), delimiter=separator, skipinitialspace=True)
        for separator in text.SEPARATORS + " "
    )


def _find_header(rows: Iterator[tuple[int, Row]]) -> tuple[Row, list[int]]:
    """Consume `rows` up to the header, and return it and the index of each of COLUMN_NAMES in it.

    A missing column gets an index beyond any row. Both are empty if there is no header.
    """
    for _, row in islice(rows, MAX_TITLE_ROWS):
        cells = [IGNORED_IN_HEADER.sub("", casefold_name(cell)) for cell in row]
        names = [next(filter(cells.__contains__, aliases), None) for aliases in COLUMN_NAMES]
        if all(names[:2]):
            if duplicates := [name for name in names if name and cells.count(name) > 1]:
                raise InputError(f"has two columns named {duplicates[0]!r}")
            return row, [cells.index(name) if name else sys.maxsize for name in names]
    return [], []


def _extract_cells(row: Row, line_number: int, header: Row, indices: list[int]) -> Row:
    """Return the cell of each of COLUMN_NAMES. A list of channels without quotes spans several."""
    channel_index = indices[CHANNEL_COLUMN]
    if get_cell(row, channel_index).strip() and "".join(row[len(header) :]).strip():
        if channel_index != len(header) - 1:
            raise InputError(
                f"line {line_number} has {len(row)} cells, but the header has {len(header)}. Put "
                'a list of channels in quotes, as in "DE,FE"'
            )
        row = [*row[:channel_index], ",".join(row[channel_index:])]
    return [get_cell(row, index).strip() for index in indices]


def _parse_entry(directory: Path, line_number: int, cells: Row) -> Entry:
    file, label, rate, channel, group, condition = cells
    if not (file and label):
        raise InputError(f"line {line_number} has no {'label' if file else 'file'}")
    rates = parse_rates([f"fs (Hz) {rate}"])
    if rate and not rates:
        raise InputError(f"line {line_number}: the rate {rate!r} is not a number of Hz")
    return Entry(
        path=directory / file.replace("\\", "/"),
        label=normalize_name(label),
        group=normalize_name(group),
        rate=rates[0].hz if rates else None,
        channel=INTEGRAL_FLOAT.sub(r"\1", channel),
        line_number=line_number,
        condition=normalize_name(condition),
    )
