"""Locating a table's data, which are its long run of numeric rows. Other rows are metadata."""

import math
import re
from collections import Counter
from functools import lru_cache
from itertools import pairwise

from mdcnn_tf.datasets.readers.columns import casefold_name
from mdcnn_tf.datasets.readers.number_format import (
    EMPTY,
    NUMBER,
    TEXT,
    TIME,
    NumberFormat,
    Row,
    get_cell,
)
from mdcnn_tf.errors import InputError

WHITESPACE = " "  # the separator that stands for any run of spaces and tabs
COMMENT_PREFIX = re.compile(r"^[#%] +")  # the start of "# time"
ROW_CAPTION = re.compile(r"(?:legend|names?|channels?|units?):?", re.IGNORECASE)  # "Names:"
# A cell in a row of units: "(V)", "ms", "m/s²", "°C"
UNIT = re.compile(r"[(\[].*[)\]]|[mμunk]?(?:s|secs?|seconds?|g|v|volts?|pa|hz|m/s.*)|rpm|°.|ts|rn")
# The first cell of a comment, a setting or a summary: "# note", "Operator:", "Gain", "Mean"
METADATA_KEY = re.compile(
    r"[#%]|//|.*[:=]$|(?:sampl|rate|fs|dt|delta|x0|channels|gain|offset|scale|range|sensitiv|time"
    r"|min|max|mean|average|rms|std|peak|sum|total|count|points|rows|duration|speed|rpm|load)",
    re.IGNORECASE,
)
MALFORMED_NUMBER = re.compile(r"[^\d:=]{,9}\d\.\d+")  # "about 0.5"
MAX_HEADER_ROWS = 40


class TableSchema:
    """The cell type of each column and the first data row, inferred from a table's first rows.

    Args:
        head: The first rows of the table.
        separator: The separator of a text file, or "" for a worksheet.

    Raises:
        InputError: If the decimal mark is ambiguous.
    """

    def __init__(self, head: list[Row], separator: str = "") -> None:
        rows = [row for row in head if any(row)]
        sample = rows[len(rows) // 4 :: len(rows) // 100 + 1]  # well below the titles
        self.separator = separator
        self.number_format = NumberFormat(sample, separator)
        self.classify_cell = lru_cache(2048)(self.number_format.classify_cell)
        sample = [row for row in sample if NUMBER in map(self.classify_cell, row)]
        widths = Counter(map(len, sample))
        self.width = max(widths, key=lambda width: (widths[width], width), default=0)
        # Each of the next four lists has one item for each column.
        self.sample_cells = [[get_cell(row, n) for row in sample] for n in range(self.width)]
        self.cell_types = list(map(self._infer_cell_type, self.sample_cells))
        self.sample_values = [
            [self.number_format.parse_number(c) for c in cells if self.classify_cell(c) == NUMBER]
            for cells in self.sample_cells
        ]
        self.has_decimals = [any(value % 1 for value in values) for values in self.sample_values]
        # The columns that hold numbers or times.
        self.data_indices = [n for n in range(self.width) if self.cell_types[n] in (NUMBER, TIME)]
        self.data_start = self._find_data_start(head) if self.data_indices else len(head)
        self.has_data = self.data_start < len(head)
        self.preamble = [row for row in head[: self.data_start] if any(row)]

    def find_cells(self, cell_type: str, row: Row) -> list[int]:
        """Return those of `data_indices` at which `row` has a cell of `cell_type`."""
        return [n for n in self.data_indices if self.classify_cell(get_cell(row, n)) == cell_type]

    def is_increasing(self, index: int) -> bool:
        """Return whether the column at `index` mostly increases, as times and row numbers do."""
        values = self.sample_values[index]
        return sum(previous > value for previous, value in pairwise(values)) <= len(values) / 8

    def is_data(self, row: Row) -> bool:
        """Return whether `row` is data, even corrupt data, and not a title, setting or comment."""
        key_index = max(self.data_indices[0] - 1, 0)  # where a setting would have its name
        key = "" if any(row[:key_index]) else get_cell(row, key_index)
        is_new_text = self.classify_cell(key) == TEXT and key not in self.sample_cells[key_index]
        if is_new_text and (self.cell_types[key_index] == EMPTY or METADATA_KEY.match(key)):
            return False
        valid_count = sum(self._has_expected_type(row, index) for index in self.data_indices)
        text_indices = self.find_cells(TEXT, row)
        if not (text_indices and valid_count):
            is_malformed = self.width == 1 and MALFORMED_NUMBER.fullmatch(" ".join(row))
            return bool(valid_count or is_malformed)
        has_data_width = len(row) > self.data_indices[-1] and not any(row[self.width :])
        is_setting = self.data_indices[0] in text_indices and self._is_round_outlier(row)
        return has_data_width and len(text_indices) <= valid_count and not is_setting

    def get_header_rows(self) -> list[Row]:
        """Return the preamble's rows that are as wide as the data, with the column names first."""
        rows = [self._align_header(row) for row in self.preamble[::-1]]
        is_integer = all(cells[-1].removeprefix("-").isdecimal() for cells in self.sample_cells)
        if self.separator == "," and is_integer and rows and 1 < len(rows[0]) < self.width - 1:
            raise InputError(
                f"line {self.data_start + 1} has more cells than the header. If commas are both "
                "separators and decimal marks, save it with semicolons or with decimal points"
            )
        max_width = self.width if self.separator == WHITESPACE else math.inf  # wider is a title
        rows = [row for row in rows if self.data_indices[-1] < len(row) <= max_width]
        return [max(rows, key=self._count_names), *rows] if rows else []

    def _infer_cell_type(self, cells: list[str]) -> str:
        counts = Counter(map(self.classify_cell, cells))
        cell_type = max((NUMBER, TIME, TEXT), key=counts.__getitem__)
        return cell_type if counts[cell_type] > len(cells) / 10 else EMPTY

    def _has_expected_type(self, row: Row, index: int) -> bool:
        return self.classify_cell(get_cell(row, index)) == self.cell_types[index]

    def _is_round_outlier(self, row: Row) -> bool:
        """Return whether the numbers in `row` are all round and far above the data, like a rate."""
        indices = [n for n in self.find_cells(NUMBER, row) if self.cell_types[n] == NUMBER]
        for index in indices:
            value = self.number_format.parse_number(row[index])
            is_round = value % (1 if self.has_decimals[index] else 100) == 0
            if not (is_round and value > max(99, *(2 * abs(v) for v in self.sample_values[index]))):
                return False
        return bool(indices)

    def _is_numeric_header(self, row: Row) -> bool:
        """Return whether `row` numbers the columns: 0,1,2 from pandas, or x,1,2 from a recorder."""
        indices = self.find_cells(NUMBER, row)
        cells = [row[index] for index in indices]
        is_range = any(cells == [str(start + n) for n in range(len(cells))] for start in (0, 1))
        has_caption = self.data_indices[0] not in indices and (cells != ["0"] or not row[0])
        has_decimals = any(self.has_decimals[index] for index in indices[1:])
        return is_range and bool(cells) and (len(cells) > 2 or has_caption or has_decimals)

    def _can_start_data(self, row: Row) -> bool:
        """Return whether `row` can be the first data row, unlike a title such as "Pump 3"."""
        indices = self.find_cells(NUMBER, row)
        lacks_decimals = indices and all(
            row[n].isdecimal() and self.has_decimals[n] for n in indices
        )
        is_title = lacks_decimals and self.data_indices[0] in self.find_cells(TEXT, row)
        is_data = len(row) > self.data_indices[-1] and self.is_data(row) and not is_title
        return is_data and not (self._is_round_outlier(row) or self._is_numeric_header(row))

    def _find_data_start(self, head: list[Row]) -> int:
        """Return the index of the first data row, or the length of `head` if it has none."""
        start = len(head)
        for index, row in enumerate(head):
            if index > start + MAX_HEADER_ROWS:
                break
            is_header = len(self.find_cells(TEXT, row)) == len(self.data_indices) > 1
            if is_header and sum(map(self.is_data, head[start:index])) < 3:
                start = len(head)  # the few numbers above a header are settings
            elif index < start:
                is_complete = all(
                    self._has_expected_type(row, n)
                    for n in self.data_indices
                    if get_cell(row, n) or all(self.sample_cells[n])
                )
                if (
                    is_complete
                    and any(map(str.isdigit, "".join(row)))
                    and self._can_start_data(row)
                ):
                    start = index
        while 0 < start < len(head) and self._can_start_data(head[start - 1]):
            start -= 1  # a corrupt first row is reported, not skipped
        return start

    def _count_names(self, row: Row) -> int:
        """Count the distinct cells of a header row that can be column names, unlike units."""
        name_types = (TEXT, NUMBER) if self._is_numeric_header(row) else (TEXT,)
        return sum(
            self.classify_cell(cell) in name_types and not UNIT.fullmatch(casefold_name(cell))
            for cell in {get_cell(row, index) for index in self.data_indices}
        )

    def _align_header(self, row: Row) -> Row:
        """Return a header row with each cell at the index of the column that it names."""
        has_extra_cell = self.data_indices[0] == 0 and get_cell(row, self.data_indices[-1] + 1)
        is_comment = self.separator == WHITESPACE and row[0] in "#%"
        if is_comment or (has_extra_cell and ROW_CAPTION.fullmatch(row[0])):
            return row[1:]
        if row is self.preamble[-1] and len(row) == self.width - 1 and self.is_increasing(0):
            # R writes no name for its row numbers.
            return ["", *row] if all(map(str.isdecimal, self.sample_cells[0])) else row
        return [COMMENT_PREFIX.sub("", row[0]), *row[1:]]
