"""Collecting a table's rows into Columns, for text files and worksheets."""

import array
import math
import re
from collections import deque
from collections.abc import Iterable
from functools import partial
from itertools import pairwise

import numpy as np

from mdcnn_tf.datasets.readers import blocks, limits
from mdcnn_tf.datasets.readers.columns import Column
from mdcnn_tf.datasets.readers.number_format import (
    EMPTY,
    NUMBER,
    TEXT,
    TIME,
    Row,
    get_cell,
    parse_timestamp,
)
from mdcnn_tf.datasets.readers.reshaping import encode_label, reshape_columns
from mdcnn_tf.datasets.readers.table_schema import MAX_HEADER_ROWS, WHITESPACE, TableSchema
from mdcnn_tf.errors import InputError

FREE_TEXT = re.compile(r"[^\s#%/:=*]+|[^\d#%/:=*]+")  # "no data", but not "# note" or "gain: 2"
INTEGER_PART = re.compile(r"^[-+]?\d*")
MAX_METADATA_ROWS = 1000

InvalidCell = tuple[int, str]  # its line number and its text


class TableBuilder:
    """Accumulates a table's values row by row or in batches, and then builds its Columns.

    Args:
        schema: The table's schema.

    Raises:
        InputError: If the table has too many columns.
    """

    def __init__(self, schema: TableSchema) -> None:
        self.schema = schema
        self.metadata_rows = list(schema.preamble)
        self.row_count = 0
        indices = [index for index, cell_type in enumerate(schema.cell_types) if cell_type != EMPTY]
        limits.check_limit(len(indices), limits.MAX_CHANNELS + 1, limits.CHANNELS_HINT)
        # An array.array grows without a copy. Times need more precision than samples.
        self.values = {n: array.array("d" if schema.is_increasing(n) else "f") for n in indices}
        self.labels = {n: dict[str, int]() for n in indices if schema.cell_types[n] == TEXT}
        self.invalid_cells: dict[int, InvalidCell] = {}  # the first in each column
        self.unexpected_text: InvalidCell | None = None  # an error if more data follow it
        self.pending_rows = deque[Row](maxlen=MAX_HEADER_ROWS)  # the metadata since the last data
        titles = filter(
            blocks.CHANNEL_TITLE.fullmatch, map(blocks.join_cells, schema.preamble[::-1])
        )
        self.block_starts = [(0, blocks.Heading(next(titles, "")))]

    def add_batch(self, batch: dict[int, np.ndarray]) -> bool:
        """Add rows that a library has parsed.

        Args:
            batch: The values of each column, by column index.

        Returns:
            False if nothing was added because a value is invalid. The caller must then use
            `add_rows`.
        """
        masks = {n: ~np.isfinite(batch[n]) for n in self.schema.data_indices}
        has_new_invalid_cell = any(masks[n].any() for n in masks if n not in self.invalid_cells)
        if has_new_invalid_cell or np.logical_and.reduce(list(masks.values())).any():
            return False
        with np.errstate(over="ignore"):
            for index, buffer in self.values.items():
                buffer.frombytes(batch[index].astype(buffer.typecode, copy=False).data.cast("B"))
        self._commit_rows(len(batch[self.schema.data_indices[0]]))
        return True

    def add_rows(self, rows: Iterable[Row], first_line_number: int) -> None:
        """Add rows cell by cell. This is slow, but distinguishes metadata from corrupt data.

        Args:
            rows: Data and metadata rows.
            first_line_number: The line number of the first of `rows`, for error messages.

        Raises:
            InputError: If a row has too many numbers, or unexpected text interrupts the data.
        """
        for line_number, row in ((n, r) for n, r in enumerate(rows, first_line_number) if any(r)):
            if self.schema.is_data(row):
                self._add_data_row(row, line_number)
                row = [cell for index, cell in enumerate(row) if cell and index not in self.values]
            else:
                self.pending_rows.append(row)
                line = blocks.join_cells(row)
                may_be_value = len(self.values) == 1 and FREE_TEXT.fullmatch(line)
                is_unexpected = may_be_value or blocks.CHANNEL_TITLE.fullmatch(line)
                if is_unexpected and row not in self.schema.preamble:  # not a repeated header
                    self.unexpected_text = self.unexpected_text or (line_number, line)
            if row and len(self.metadata_rows) < MAX_METADATA_ROWS:
                self.metadata_rows.append(row)

    def check_last_value(self, rows: list[Row]) -> None:
        """Check that the last value of a file without a final line break is complete.

        Args:
            rows: The file's last rows, which have already been added.

        Raises:
            InputError: If the value is shorter than its column's fixed format, or both short and
                far outside the range of the others.
        """
        index = len(rows[-1]) - 1
        if self.pending_rows or self.row_count <= 64 or index not in self.schema.data_indices:
            return
        *cells, last = [*self.schema.sample_cells[index], *(get_cell(row, index) for row in rows)]
        *widths, width = (len(INTEGER_PART.sub("", cell)) for cell in [*cells, last])
        values = np.asarray(self.values[index])
        is_outlier = np.ptp(values) > 1.5 * np.ptp(values[:-1]) and len(last) < max(map(len, cells))
        if last and (is_outlier or width < min(widths) == max(widths)):
            raise InputError(f"cut off inside its last value, {last!r}: delete that value")

    def build_columns(self) -> list[Column]:
        """Return the Columns of all blocks, once all rows have been added."""
        row_ranges = blocks.group_blocks(self.block_starts, self.row_count)
        columns = []
        for number, (heading, ranges) in enumerate(row_ranges.items(), 1):
            for column in self._build_block_columns(list(heading.column_names), ranges):
                if len(row_ranges) > 1:
                    if column.name == self.block_starts[0][1].title:
                        column.name = ""  # it is the first block's title, not a header
                    title = heading.title or f"block {number}"
                    column.section = f"{title}/{column.section}".strip("/")
                    column.aliases = [*column.aliases, *re.findall(r"(?<=\W)\w+$", heading.title)]
                columns.append(column)
        return columns

    def _add_data_row(self, row: Row, line_number: int) -> None:
        schema = self.schema
        extra_types = [schema.classify_cell(cell) for cell in row[schema.width :] if cell]
        has_header = schema.preamble and len(schema.preamble[-1]) >= len(row)
        # Some recorders append offsets to the first row.
        has_offsets = not self.row_count and len(extra_types) > 1
        if set(extra_types) == {NUMBER} and not (has_header or has_offsets):
            raise InputError(f"line {line_number} has more numbers than the table has columns")
        if schema.separator == WHITESPACE and len(row) <= schema.data_indices[-1]:
            row = []  # it is unknown which cell is missing
        for index, buffer in self.values.items():
            cell = get_cell(row, index)
            value = math.nan
            if schema.cell_types[index] == TEXT:
                value = encode_label(cell, self.labels[index])
            elif schema.cell_types[index] == TIME:
                value = parse_timestamp(cell)
            elif schema.classify_cell(cell) == NUMBER:
                value = schema.number_format.parse_number(cell)
            if not math.isfinite(value):
                self.invalid_cells.setdefault(index, (line_number, cell))
            buffer.append(value)
        self._commit_rows(1)

    def _commit_rows(self, count: int) -> None:
        """Record that `count` rows were appended. After metadata, they may start a new block."""
        if self.pending_rows and count:
            previous = self.block_starts[-1][1]
            times = self.values[self.schema.data_indices[0]]
            is_continuous = times[self.row_count] >= times[self.row_count - 1]
            heading = blocks.parse_heading(self.schema, previous, self.pending_rows, is_continuous)
            if heading != previous:
                self.block_starts.append((self.row_count, heading))
            elif self.unexpected_text and self.unexpected_text[1] != previous.title:
                raise InputError(
                    f"line {self.unexpected_text[0]}, column {self.schema.data_indices[0] + 1} is "
                    f"{self.unexpected_text[1][:40]!r}, among the samples: it is an invalid value, "
                    "or the title of other data, which must then go in a separate file"
                )
            self.unexpected_text = None
            self.pending_rows.clear()
        self.row_count += count
        limits.check_limit(self.row_count, limits.MAX_SAMPLES, "samples")

    def _build_block_columns(self, names: Row, ranges: list[slice]) -> list[Column]:
        schema = self.schema
        header_rows = [names] if names else schema.get_header_rows()
        columns = []
        for index, buffer in self.values.items():
            slices = [np.frombuffer(buffer, buffer.typecode)[rows] for rows in ranges]
            values = np.concatenate(slices) if slices[1:] else slices[0]
            invalid_cell = self.invalid_cells.get(index)
            if invalid_cell and not invalid_cell[1] and np.isnan(values[-2:]).all():  # ends early
                values = values[: len(values) - np.isfinite(values)[::-1].argmax()]
            name, *aliases = [get_cell(row, index) for row in header_rows] or [""]
            if not name and len(labels := list(self.labels.get(index - 1, ()))) == 1:
                name = labels[0].rstrip(":=")  # as in "x: 0.12 y: 0.34"
            if np.isfinite(values[:: len(values) // 1000 + 1]).any():
                columns.append(
                    Column(
                        name=name,
                        length=len(values),
                        read=partial(_read_values, values, index, invalid_cell),
                        metadata=self._format_metadata(index),
                        number=index + 1,
                        aliases=[cell for cell in aliases if schema.classify_cell(cell) == TEXT],
                        may_be_time=not name or index == schema.data_indices[0],
                        declared_time_unit="s" if schema.cell_types[index] == TIME else "",
                        labels=list(self.labels.get(index, ())),
                    )
                )
        return reshape_columns(columns)

    def _format_metadata(self, index: int) -> list[str]:
        """Return the metadata as lines. Of a row with a value for each column, keep `index`'s."""
        lines = []
        classify = self.schema.classify_cell
        for previous_row, row in pairwise([[], *self.metadata_rows]):
            cells = list(filter(None, row))
            is_split = cells[0][-1].isdigit()  # at a decimal comma, as in "12,8 kHz"
            has_own_value = index and get_cell(row, index) and not is_split
            if has_own_value and set(map(classify, cells[1:])) == {NUMBER}:
                cells = [cells[0], row[index]]
            lines.append(("," if is_split else " ").join(cells))
            if NUMBER not in map(classify, previous_row):  # keys above their values
                pairs = zip(previous_row, row, strict=False)
                lines += [f"{key} {value}" for key, value in pairs if classify(value) == NUMBER]
        return lines


def _read_values(
    values: np.ndarray, index: int, invalid_cell: InvalidCell | None, rows: slice
) -> np.ndarray:
    """Return `values[rows]`. An invalid cell is an error only when the whole column is read."""
    if invalid_cell and rows.stop is None and not np.isfinite(values).all():
        line_number, cell = invalid_cell
        raise InputError(
            f"line {line_number}, column {index + 1} is {repr(cell[:40]) if cell else 'missing'}: "
            "expected a finite number (NaN, infinite and missing values cannot be used)"
        )
    return values[rows]
