"""Reading Excel workbooks."""

import array
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from operator import itemgetter
from typing import Any, BinaryIO

import numpy as np

from mdcnn_tf.datasets.readers import limits, text
from mdcnn_tf.datasets.readers.blocks import MIN_BLOCK_ROWS
from mdcnn_tf.datasets.readers.columns import Column
from mdcnn_tf.datasets.readers.number_format import Row
from mdcnn_tf.datasets.readers.table import TableBuilder
from mdcnn_tf.datasets.readers.table_schema import TableSchema
from mdcnn_tf.errors import InputError

MAGIC_BYTES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # of xlsx and of xls
MAX_ROWS = 2**20  # Excel's limit
BATCH_ROWS = 1024
COLUMN_LETTERS = re.compile(rb""" r=["']([A-Z]{2,}|[I-Z])\d""")  # XFD in <c r="XFD1">; not A to H
ROW_NUMBER = re.compile(rb".[A-Z]*(\d+)")  # 12 in "B12"

Cells = Sequence[Any]


def read_workbook(stream: BinaryIO) -> list[Column]:
    """Return the Columns of all data sheets in an open xlsx or xls file."""
    columns: dict[str, list[Column]] = {}
    first_lines: dict[str, list[str]] = {}
    for name, rows in iterate_sheets(stream):
        first_lines[name] = [" ".join(format_row(row)) for row in rows[:MIN_BLOCK_ROWS]]
        columns[name] = _read_sheet(rows)
    lengths = {name: columns[name][0].length for name in columns if columns[name]}
    data_sheets = [s for s in lengths if lengths[s] >= min(max(lengths.values()), MIN_BLOCK_ROWS)]
    metadata = [line for name in columns if name not in data_sheets for line in first_lines[name]]
    return [
        replace(
            column,
            metadata=[*column.metadata, *metadata],
            aliases=[*column.aliases, f"{name}/{column.name}", f"{name}/{column.number}"],
            section=f"{name}/{column.section}".strip("/") if data_sheets[1:] else column.section,
        )
        for name in data_sheets
        for column in columns[name]
    ]


def _read_sheet(rows: Sequence[Cells]) -> list[Column]:
    text.reject_record_cell("".join(f"\t{cell}" for row in rows[-1:] for cell in row))
    if any(text.is_channel_row(row, len(rows)) for row in rows[: limits.MAX_CHANNELS]):
        return text.read_channel_rows(("\t".join(format_row(row)) + "\n" for row in rows), "\t")
    schema = TableSchema([format_row(row) for row in rows[: limits.HEAD_LENGTH // 8]])
    if not schema.has_data:
        return []
    builder = TableBuilder(schema)
    for start in range(schema.data_start, len(rows), BATCH_ROWS):
        batch = rows[start : start + BATCH_ROWS]
        with suppress(IndexError, TypeError):  # raised by cells that are not numbers
            cells = [map(itemgetter(n), batch) for n in range(len(batch[0]))]
            values = {n: np.frombuffer(array.array("d", list(cells[n]))) for n in builder.values}
            if not any(map(any, cells)) and builder.add_batch(values):  # the other cells are empty
                continue
        builder.add_rows(map(format_row, batch), start + 1)
    return builder.build_columns()


def format_row(row: Cells) -> Row:
    """Return a worksheet's `row` as text, with 2.0 written as "2" and an empty cell as ""."""
    cells = (int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in row)
    return ["" if cell is None else str(cell).strip() for cell in cells]


def iterate_sheets(stream: BinaryIO) -> Iterator[tuple[str, Sequence[Cells]]]:
    """Yield the name and the rows of each worksheet in an open xlsx or xls file."""
    from python_calamine import CalamineWorkbook

    if stream.read(4) == MAGIC_BYTES[0] and _has_sparse_sheet(stream):
        from openpyxl import load_workbook  # many times slower, but it stores no empty cells

        with warnings.catch_warnings(action="ignore"):  # about styles that it drops
            for sheet in load_workbook(stream, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()
                rows = islice(sheet.iter_rows(values_only=True), MAX_ROWS)
                yield sheet.title, [row[: 2 * limits.MAX_CHANNELS] for row in rows]
        return
    stream.seek(0)
    workbook = CalamineWorkbook.from_filelike(stream)
    for name in workbook.sheet_names:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        yield name, sheet.to_python(skip_empty_area=False, preserve_errors=True)


def _has_sparse_sheet(stream: BinaryIO) -> bool:
    """Return whether a cell is so far from the data that calamine's dense grid would not fit."""
    names = limits.list_zip_members(stream)
    if "xl/workbook.xml" not in names:
        raise InputError(f"{limits.UNSUPPORTED_FORMAT_MESSAGE}. Unpack a zip archive first")
    archive = zipfile.ZipFile(stream)
    for name in (name for name in names if name.startswith("xl/worksheets/")):
        width = 8
        height = 1
        chunk = b""
        with archive.open(name) as xml:
            while block := xml.read(2**22):
                chunk = chunk[-32:] + block  # a cell reference may span two blocks
                for letters in set(COLUMN_LETTERS.findall(chunk)):
                    width = max(width, sum((c - 64) * 26**n for n, c in enumerate(letters[::-1])))
                last_row = ROW_NUMBER.match(chunk.rpartition(b" r=")[2])
                height = max(height, int(last_row[1]) if last_row else 0)
        if width * height > max(archive.getinfo(name).file_size, 2**21):
            return True
    return False
