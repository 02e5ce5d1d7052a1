"""Reading CSV, TSV and other text tables."""

import csv
import io
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, pairwise
from typing import BinaryIO, TextIO

import numpy as np

from mdcnn_tf.datasets.readers import limits
from mdcnn_tf.datasets.readers.arrow import convert_to_numpy
from mdcnn_tf.datasets.readers.columns import Column
from mdcnn_tf.datasets.readers.json_file import read_json
from mdcnn_tf.datasets.readers.number_format import EMPTY, NUMBER, TIME, Row, format_mark_hint
from mdcnn_tf.datasets.readers.table import TableBuilder
from mdcnn_tf.datasets.readers.table_schema import WHITESPACE, TableSchema
from mdcnn_tf.errors import InputError

SEPARATORS = "\t;|,"  # a comma is last because it may be a decimal mark
# A line of key-value pairs, "12:00:01 -> x:0.1,y:0.2", and its punctuation but the time's colons
KEY_VALUE_LINE = re.compile(r"->|[A-Za-z]\d?[:=] ?-?\d+\.?\d*([,;\s]|$)")
KEY_VALUE_PUNCTUATION = re.compile(r"->|[,;=]|:(?<=[A-Za-z]:)|:(?<=[A-Za-z]\d:)")
WORD = re.compile("[A-Za-z]{3}")  # "option", but not "1e-3"
QUOTED_CELL = re.compile(r'(?<![^\s,;|])"(?:[^"]|""){,1000}"(?![^\s,;|])')  # "a, b"
# A cell between whitespace: x, "a b", Time (s)
TOKEN = re.compile(r'"([^"]*)"|(\S+(?: [(\[][^)\]]*[)\]])?)')
NAME_SEPARATOR = re.compile(r"\t|  +")  # between the names in "Axis X  Axis Y"
PADDING = re.compile(r"\t|\s | \n")  # any whitespace but the single space in "0.1 0.2"
# A comma that may be a decimal mark: "0,5" or "1,2e-3" between whitespace, or "10:15:30,25"
DECIMAL_COMMA = re.compile(r"(?<!\S)[-+\d']+,\d+(?:[eE]\S*)?(?!\S)|:\d\d,\d+(?!\S)")
TIMESTAMP_AND_INTEGER = re.compile(r"\S+ \S+:\d+,\d+")  # "2024-01-31 10:15:30,512"
COMMA_NUMBER = re.compile(r"\s*([-+]?\d+)[-+\d,eE]*\s*")  # "3,123" or "7", and its integer part
NOT_TWO_INTEGERS = re.compile(r"^-0,|,0\d|[eE]|^[^,]*$")  # "-0,5", "1,05", "1,5e3" or "7"
THOUSANDS_TEMPLATE = r"[{}](?<=\d.)(?<!\b0.)(?=\d{{3}}\b)"  # the mark in "2,048", not in "0,048"
# The start of an object or an array, but not one line of JSON above a table, or "[12.5] 0.1"
JSON_START = re.compile(r'(?!.*\}\n+[^{\s])\s*(\{\s*"|\[\s*([\[{]|[-+.\deE]+\s*,))')
BINARY_OR_MARKUP = re.compile(r"[\0-\x08\x0e-\x19]|</\w+>")  # control characters and end tags
# 64 numbers in one cell, which is quoted or has a separator of its own: 7,0.1;0.2;0.3
RECORD_CELL = re.compile(r'([,;|\t"\[]) ?[-+.\deE]+((?!\1)[,;| ])(?: ?[-+.\deE]+\2){62}')
CHUNK_CHARACTERS = 2**20
MIN_BATCH_LINES = 32  # fewer lines are parsed cell by cell if Arrow rejects them


def open_text(stream: BinaryIO, encodings: list[str], sample_size: int = -1) -> TextIO:
    """Wrap a binary stream as text.

    Args:
        stream: An open file.
        encodings: The candidates besides UTF-8 and UTF-16.
        sample_size: The number of bytes from which the encoding is detected; by default, all.

    Returns:
        The text stream.

    Raises:
        InputError: If no candidate decodes the sample.
    """
    from charset_normalizer import from_bytes

    match = from_bytes(
        stream.read(sample_size), threshold=1e6, cp_isolation=["utf_8", "utf_16", *encodings]
    ).best()
    if match is None:
        raise InputError(
            f"is not {' or '.join(['UTF-8', *encodings])} text, so its encoding is not known: name "
            "it with --encoding (such as cp1252, cp1251, gbk or shift_jis), or save it as UTF-8"
        )
    stream.seek(0)
    return io.TextIOWrapper(stream, match.encoding, errors="replace")


def read_text(stream: BinaryIO, encoding: str | None = None) -> list[Column]:
    """Read a text table or JSON.

    Args:
        stream: An open file.
        encoding: Its encoding, if it is not UTF-8, UTF-16 or Windows-1252.

    Returns:
        The Columns; none if there are no numeric rows.

    Raises:
        InputError: If the file is in another format, invalid or ambiguous.
    """
    file_size = os.fstat(stream.fileno()).st_size
    with open_text(stream, [encoding] if encoding else ["cp1252", "latin_1"], 2**16) as file:
        first_chunk = next(chunks := _iterate_chunks(file), "")
        if JSON_START.match(first_chunk[:10_000]) or re.search(r"(?i)\.(nd)?jsonl?$", stream.name):
            limits.check_limit(file_size, limits.MAX_JSON_BYTES, "bytes of JSON")
            return read_json("".join([first_chunk, *chunks]))
        first_chunk = _join_quoted_lines(first_chunk)
        _check_is_table(first_chunk)
        head = _get_head_lines(first_chunk)
        chunks = chain([first_chunk], chunks)
        if all(map(KEY_VALUE_LINE.search, head[-MIN_BATCH_LINES:-1] or [""])):
            head = [KEY_VALUE_PUNCTUATION.sub(" ", line) for line in head]
            chunks = (KEY_VALUE_PUNCTUATION.sub(" ", chunk) for chunk in chunks)
        separator = _detect_separator(head)
        longest_line = max(head, key=len)
        row_count = max(len(head), file_size // (len(longest_line) + 1))
        if is_channel_row(_split_line(longest_line[:50_000], separator), row_count):
            lines = (line for chunk in chunks for line in chunk.splitlines(keepends=True))
            return read_channel_rows(lines, separator)
        return _read_table(chunks, head, separator)


def reject_record_cell(line: str) -> None:
    """Raise an InputError if one cell of `line` holds a whole record, beside other cells."""
    reversed_end = line.strip(SEPARATORS + " ")[:-10_000:-1]  # for a record in the first cell
    if RECORD_CELL.search(f"{line[:10_000]}\n{reversed_end}"):
        raise InputError(limits.RECORD_CELL_MESSAGE)


def is_channel_row(row: Iterable[object], row_count: int) -> bool:
    """Return whether `row` is so long, in a table of `row_count` rows, that it is a channel."""
    cell_count = sum(cell not in ("", None) for cell in row)
    return cell_count > max(64, min(row_count, limits.MAX_CHANNELS + 1))


def read_channel_rows(lines: Iterable[str], separator: str) -> list[Column]:
    """Read a table in which each long row is a channel. The short rows are metadata.

    Args:
        lines: The table's lines, with their line breaks.
        separator: The separator between cells.

    Returns:
        A Column for each long row, or none if one of them holds column names.

    Raises:
        InputError: If there are too many long rows, or one is invalid.
    """
    columns: list[Column] = []
    metadata: list[str] = []
    for line in lines:
        if not is_channel_row(cells := _split_line(line[:2000], separator), 0):
            metadata.append(" ".join(cells))
            continue
        line = _collapse_whitespace(line) if separator == WHITESPACE else line
        transposed = line.replace(separator, "\n")
        if not (row_columns := _read_table([transposed], _get_head_lines(transposed), ";")):
            return []
        columns += row_columns
        limits.check_limit(len(columns), limits.MAX_CHANNELS, limits.CHANNELS_HINT)
    for number, column in enumerate(columns, 1):
        column.number = number
        column.metadata = metadata
        if columns[0].is_increasing and column.length == columns[0].length + 1:  # pandas's index
            column.length -= 1
            column.read = column.read(slice(None))[1:].__getitem__
    return columns


def _iterate_chunks(file: TextIO) -> Iterator[str]:
    """Yield the text in chunks that end at a line break or at the end of the file."""
    while chunk := file.read(CHUNK_CHARACTERS):
        chunk += file.readline(limits.MAX_LINE_CHARACTERS + 1)
        limits.check_limit(len(chunk), limits.MAX_LINE_CHARACTERS, "characters in a line")
        yield chunk.replace("\ufeff", "").replace("\N{MINUS SIGN}", "-")


def _check_is_table(text: str) -> None:
    """Reject binary data and markup, which may follow a text header, and records in cells."""
    middle = len(text.rstrip("\0")) // 2  # loggers pad preallocated files with NULs
    is_other_format = text[:1000].count("\0") > 2 or text.startswith(("<?xml", "%PDF"))
    if is_other_format or len(BINARY_OR_MARKUP.findall(text[middle : 2 * middle][:2000])) > 8:
        raise InputError(limits.UNSUPPORTED_FORMAT_MESSAGE)
    reject_record_cell(text[text.rfind("\n", 0, middle) + 1 :].partition("\n")[0])


def _join_quoted_lines(text: str) -> str:
    """Move line breaks from quoted cells to the ends of their rows, preserving line numbers."""
    # Only the start is searched, for speed. Further down, Arrow parses such cells itself.
    if "\n" not in "".join(text[: 2**17].split('"')[1::2]):
        return text
    rows = QUOTED_CELL.sub(lambda match: match[0].replace("\n", "\r"), text).split("\n")
    return "\n".join(row.replace("\r", " ") + "\n" * row.count("\r") for row in rows)


def _get_head_lines(text: str) -> list[str]:
    """Return enough lines to infer the table's schema. A long preamble needs more of them."""
    count = limits.HEAD_LENGTH if WORD.search("".join(text.split("\n", 220)[200:220])) else 800
    return text.split("\n", count)[:count]


def _detect_separator(head: list[str]) -> str:
    """Return the separator that `csv.Sniffer` detects, unless it is a decimal comma."""
    lines = [line[:2000].strip(" ") for line in head[-100:] if any(map(str.isdigit, line))]
    sample = [QUOTED_CELL.sub("0", line) for line in lines[len(lines) // 2 :][:10]]
    sniffer = csv.Sniffer()
    sniffer.preferred = list(SEPARATORS)
    text = max(sample, key=len) if any(line[1900:] for line in sample) else "\n".join(sample)
    try:
        separator = sniffer.sniff(text.replace(",\t", ","), SEPARATORS).delimiter
    except csv.Error:  # a single column, or whitespace between the cells
        return WHITESPACE
    if separator != "," or "," in DECIMAL_COMMA.sub("", "\n".join(sample)):
        return separator
    has_whitespace = any(line.split()[1:] for line in sample)
    is_spaced = has_whitespace and not TIMESTAMP_AND_INTEGER.fullmatch(sample[0])
    return WHITESPACE if is_spaced or _has_decimal_commas(head) else ","


def _has_decimal_commas(head: list[str]) -> bool:
    """Return whether lines such as 0,123 are one number each, and not two integers."""
    matches = list(filter(None, map(COMMA_NUMBER.fullmatch, head)))
    lines = [match[0].strip() for match in matches]
    if all(int(a[1]) < int(b[1]) for a, b in pairwise(matches)) or ",-" in "".join(lines):
        return False  # the first column counts the rows, or the second has a sign
    if any(map(NOT_TWO_INTEGERS.search, lines[1:-1])):
        return True
    header = "".join(head[: head.index(matches[0][0])][-1:])
    if "," in header.replace(", ", " ").rstrip(",\t"):
        return False
    raise InputError(
        f"{lines[0]!r} is ambiguous: it may be one number or two columns. For two columns, add a "
        f"line such as a,b above the data. {format_mark_hint(lines[0], ',')}"
    )


def _split_line(line: str, separator: str) -> Row:
    if line.strip() == '""':
        return ["NaN"]  # how a missing value is written when it is alone in its row
    if separator == WHITESPACE:
        return [quoted or unquoted for quoted, unquoted in TOKEN.findall(line.strip("\0\x1a"))]
    if '"' not in line:
        return [cell.strip() for cell in line.split(separator)]
    return [c.strip() for c in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def _collapse_whitespace(text: str) -> str:
    """Leave one space between cells, and none around a line."""
    codes = np.frombuffer(f"\n{text.rstrip(' ')}".replace("\t", " ").encode(), np.uint8)
    text = codes[1:][(codes[1:] != ord(" ")) | (codes[:-1] > ord(" "))].tobytes().decode()
    return text.replace(" \n", "\n") if " \n" in text[:10_000] else text


def _read_table(chunks: Iterable[str], head: list[str], separator: str) -> list[Column]:
    schema = TableSchema([_split_line(line, separator) for line in head], separator)
    if not schema.has_data:
        return []
    header = head[schema.data_start - 1] if schema.data_start else ""
    if separator == WHITESPACE and len(header.split()) > schema.width:
        schema.preamble.append(NAME_SEPARATOR.split(header.strip()))
    builder = TableBuilder(schema)
    line_number = 1
    for chunk in chunks:
        is_terminated = chunk.endswith("\n")
        chunk = chunk.removesuffix("\n")
        newline_count = int(np.count_nonzero(np.frombuffer(chunk.encode(), np.uint8) == ord("\n")))
        next_line_number = line_number + newline_count + 1
        if line_number == 1:
            line_number += schema.data_start
            chunk = chunk.split("\n", schema.data_start)[-1]
        # If the table has a text column, Arrow may parse a footer as data. So the last lines are
        # always parsed cell by cell.
        tail_length = MIN_BATCH_LINES // 2 if len(chunk) < CHUNK_CHARACTERS else 0
        body, *tail = chunk.rsplit("\n", tail_length)
        _add_lines(builder, body, line_number)
        rows = [_split_line(x, separator) for x in _join_quoted_lines("\n".join(tail)).split("\n")]
        builder.add_rows(rows, next_line_number - len(tail))
        if tail and not is_terminated:
            builder.check_last_value(rows)
        line_number = next_line_number
    return builder.build_columns()


def _add_lines(builder: TableBuilder, text: str, line_number: int) -> None:
    """Add lines with Arrow, which is fast. If it fails, split them and recurse."""
    import pyarrow as pa

    with suppress(pa.ArrowInvalid, IndexError):
        if builder.add_batch(_parse_batch(builder, text)):
            return
    lines = _join_quoted_lines(text).split("\n")
    if len(lines) <= MIN_BATCH_LINES:
        rows = (_split_line(line, builder.schema.separator) for line in lines)
        return builder.add_rows(rows, line_number)
    for start in range(0, len(lines), size := max(MIN_BATCH_LINES, len(lines) // 8)):
        _add_lines(builder, "\n".join(lines[start : start + size]), line_number + start)


def _parse_batch(builder: TableBuilder, text: str) -> dict[int, np.ndarray]:
    """Return the columns of lines that hold only data. Arrow raises an error on other lines."""
    from pyarrow import csv as arrow_csv
    from pyarrow import py_buffer

    schema = builder.schema
    thousands = schema.number_format.thousands
    if schema.separator == WHITESPACE and PADDING.search(text[:10_000]):
        text = _collapse_whitespace(text)
    if thousands not in ("", schema.separator) and TIME not in schema.cell_types:
        text = re.sub(THOUSANDS_TEMPLATE.format(thousands), "", text)
    types = {str(n): "f8" if t == NUMBER else "string" for n, t in enumerate(schema.cell_types)}
    types |= {
        str(n): "null" for n in range(schema.data_indices[0]) if schema.cell_types[n] == EMPTY
    }
    table = arrow_csv.read_csv(
        content := py_buffer(text.encode()),
        arrow_csv.ReadOptions(use_threads=False, block_size=len(content) + 1, column_names=types),
        arrow_csv.ParseOptions(delimiter=schema.separator),
        arrow_csv.ConvertOptions(column_types=types, decimal_point=schema.number_format.decimal),
    )
    return {n: convert_to_numpy(table[n].chunk(0), builder.labels.get(n)) for n in builder.values}
