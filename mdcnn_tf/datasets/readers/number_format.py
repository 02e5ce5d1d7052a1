"""Parsing a table's cells: decimal commas, thousands separators and timestamps."""

import math
import re
from contextlib import suppress

from mdcnn_tf.errors import InputError

NUMBER, TIME, TEXT, EMPTY = "number", "time", "text", "empty"  # the cell types
# Placeholders for a number: "ERR", "overload", "n/a", "#DIV/0!"
MISSING_VALUE = re.compile(r"ERR(OR)?|OVER|OVF|(?i:#?n/?a|null|none|over(flow|load)|#\w[\w/]*[!?])")
# "10:15:30.25" or "15:30,25"
TIME_OF_DAY = r"(?:(?P<hours>\d+):)?(?P<minutes>\d+):(?P<seconds>\d+)(?:[.,:](?P<fraction>\d+))?"
DATE = r"[\d./-]+|\d+[ -]\w{3}[ -]\d+|\d+ days"  # "31.01.2024", "31-Jan-2024" or "0 days"
TIMESTAMP = re.compile(rf"(?:{DATE})?[ T_]*{TIME_OF_DAY}.{{0,9}}")  # "2024-01-31T10:15:30+01:00"
DATE_ONLY = re.compile(r"\d+([./-])\w+\1\d+")  # how midnight is often written: "2024-01-31"
COMMA_IN_TIME = re.compile(r":\d\d,\d+$")  # the end of "10:15:30,25"
NUMERIC_CELL = re.compile(r"[-+]?\d[-+\d.,eE]*")  # "-1.024,5" or "2,5e-3"
# Digits in groups of three: "2,048.5" for the comma, "2.048,5" for the point
GROUPED_NUMBER = {m: re.compile(rf"[-+]?[1-9]\d?\d?([{m}]\d{{3}})+([^\d{m}]\d+)?") for m in ",."}
THREE_DIGITS = re.compile(r"-?\d{3}")  # "512", beside which "1.024" may be 1024
# Maps decimal commas and Unicode points and minus signs to "." and "-", and deletes the Swiss and
# French thousands separators.
ASCII_TRANSLATION = str.maketrans(",\u2212\uff0e\uff0d", ".-.-", "'\u00a0\u202f")

Row = list[str]


class NumberFormat:
    """The decimal mark and the thousands separator of a table.

    Args:
        rows: A sample of the table's rows.
        separator: The separator between cells, or "" for a worksheet.

    Raises:
        InputError: If a mark may be either.
    """

    def __init__(self, rows: list[Row], separator: str) -> None:
        cells = [cell for row in rows for cell in row if NUMERIC_CELL.fullmatch(cell)]
        # A mark is decimal if it cannot separate thousands, like the comma in 0,5 or 1.024,5.
        has_comma, has_point = (
            any(cell.count(mark) == 1 and not pattern.fullmatch(cell) for cell in cells)
            for mark, pattern in GROUPED_NUMBER.items()
        )
        has_comma |= any(COMMA_IN_TIME.search(cell) for row in rows[-1:] for cell in row)
        self.thousands = "" if has_comma == has_point else "." if has_comma else ","
        if not (has_comma or has_point):
            _reject_ambiguous_marks(rows, separator)
            has_comma = any(map(GROUPED_NUMBER[","].fullmatch, cells))
        self.decimal = "," if has_comma else "."

    def parse_number(self, cell: str) -> float:
        """Return the value of `cell`, or NaN for "n/a" or the like. Other text is a ValueError."""
        if self.thousands and GROUPED_NUMBER[self.thousands].fullmatch(cell):
            cell = cell.replace(self.thousands, "")
        is_missing = MISSING_VALUE.fullmatch(cell)
        return math.nan if is_missing else float(cell.translate(ASCII_TRANSLATION))

    def classify_cell(self, cell: str) -> str:
        """Return the type of `cell`: NUMBER, TIME, TEXT or EMPTY."""
        with suppress(ValueError):
            self.parse_number(cell)
            return NUMBER
        return TIME if TIMESTAMP.fullmatch(cell) else TEXT if cell else EMPTY


def _reject_ambiguous_marks(rows: list[Row], separator: str) -> None:
    """Raise an InputError if the mark in a number such as 2,548 may be decimal or group thousands.

    A point is decimal, and so is a comma if `separator` is a semicolon, unless the column also has
    three-digit integers.
    """
    for mark, cells in ((mark, cells) for mark in ",." for cells in zip(*rows, strict=False)):
        is_ambiguous = any(map(THREE_DIGITS.fullmatch, cells)) or (mark == "," and separator != ";")
        if is_ambiguous and (cell := next(filter(GROUPED_NUMBER[mark].fullmatch, cells), "")):
            hint = format_mark_hint(cell, mark)
            raise InputError(f"the mark in {cell!r} may stand for thousands or decimals. {hint}")


def format_mark_hint(cell: str, mark: str) -> str:
    """Return the instructions for disambiguating `mark` in a `cell` such as 2,548."""
    decimal_hint = "replace each with '.'" if mark == "," else "write them with four decimals"
    return (
        f"In a copy of the file, delete every {mark!r} inside the numbers if this one means "
        f"{cell.replace(mark, '')}, or {decimal_hint} if it means {cell.replace(mark, '.')}. To "
        f"leave the file as it is, read it with pandas.read_csv, giving thousands={mark!r} or "
        f"decimal={mark!r}, and pass the column and its rate in place of the file's name"
    )


def parse_timestamp(cell: str) -> float:
    """Return the seconds since the last noon or midnight, or NaN if `cell` is not a timestamp.

    The date and "am" or "pm" are ignored. `timestamps.unwrap_times` removes the resulting jumps.
    """
    if not (match := re.search(TIME_OF_DAY, cell)):
        return 0.0 if DATE_ONLY.fullmatch(cell) else math.nan
    hours, minutes, seconds, fraction = match.groups("0")
    return int(hours) % 12 * 3600 + int(minutes) * 60 + float(f"{seconds}.{fraction}")


def get_cell(row: Row, index: int) -> str:
    """Return `row[index]`, or "" if `index` is out of range."""
    return row[index] if index < len(row) else ""
