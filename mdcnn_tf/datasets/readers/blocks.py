"""Tables that hold several blocks of numbers, each under its own heading."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from mdcnn_tf.datasets.readers.columns import FREQUENCY_NAME
from mdcnn_tf.datasets.readers.number_format import TEXT, Row
from mdcnn_tf.datasets.readers.rates import TOLERANCE, Rate, parse_rates
from mdcnn_tf.datasets.readers.table_schema import TableSchema
from mdcnn_tf.errors import InputError

CHANNEL_TITLE = re.compile(r"(channel|sensor|axis|ch)\W*\w+", re.IGNORECASE)  # "Channel: X"
SUMMARY_TITLE = re.compile(  # "RMS" or "Peak (g):", with its value in the next row
    r"(?i)(m(in|ax)(imum)?|mean|average|rms|std|peak|crest|kurtosis|sum|total|count)"
    r"( value| dev\w*| factor)? ?([(\[].*[)\]])?:?"
)
MIN_BLOCK_ROWS = 64  # a shorter block or sheet is metadata, if the file has a longer one


class Heading(NamedTuple):
    title: str = ""
    column_names: tuple[str, ...] = ()  # empty if they are those of the first block


def join_cells(row: Sequence[str]) -> str:
    """Return the non-empty cells of `row`, joined by spaces."""
    return " ".join(filter(None, row))


@lru_cache(1)  # a table may have a comment every few rows
def _parse_preamble(schema: TableSchema) -> tuple[Row, list[Rate]]:
    """Return the first block's column names and stated sample rates."""
    column_names = next(iter(schema.get_header_rows()), [])
    return column_names, parse_rates(list(map(join_cells, schema.preamble)))


def parse_heading(
    schema: TableSchema, previous: Heading, rows: Sequence[Row], is_continuous: bool
) -> Heading:
    """Determine the heading of the data that follow some metadata rows.

    Args:
        schema: The table's schema.
        previous: The heading of the data above `rows`.
        rows: The metadata rows between two runs of data.
        is_continuous: Whether the times continue across `rows`, and do not restart.

    Returns:
        The heading, which equals `previous` if the same block continues.

    Raises:
        InputError: If `rows` state another sample rate than the first block.
    """
    first_names, first_rates = _parse_preamble(schema)
    lines = list(map(join_cells, rows))
    for rate in parse_rates(lines) if first_rates else []:
        if not any(math.isclose(rate.hz, first.hz, rel_tol=TOLERANCE) for first in first_rates):
            raise InputError(
                f"the sample rates conflict: {first_rates[0].source} changes to {rate.source} "
                "between two blocks of data. Save each block in a separate file"
            )
    title = previous.title
    for line in lines:
        if (previous.title and CHANNEL_TITLE.fullmatch(line)) or SUMMARY_TITLE.fullmatch(line):
            title = line
    if first_names in rows:
        return Heading(title)
    has_time_column = schema.is_increasing(schema.data_indices[0])
    # A comment such as "Event,pump on" is not a header: it shares no name with the first header,
    # and the times continue after it.
    may_be_new_block = not is_continuous if has_time_column else bool(first_names)
    for row in rows:
        is_header = len(schema.find_cells(TEXT, row)) == len(schema.data_indices) > 1
        is_comment = any(row[schema.width :]) or re.match(r"[#%/;]|.*[:=]$", row[0])
        if is_header and not is_comment and (may_be_new_block or any(set(row) & set(first_names))):
            return Heading(title, tuple(row))
    return Heading(title, previous.column_names)


def group_blocks(starts: list[tuple[int, Heading]], row_count: int) -> dict[Heading, list[slice]]:
    """Group a table's rows by heading, omitting summaries and spectra.

    Args:
        starts: The first row index and the heading of each block.
        row_count: The number of data rows in the table.

    Returns:
        The row ranges under each heading.
    """
    blocks: dict[Heading, list[slice]] = {}
    for (start, heading), (stop, _) in pairwise([*starts, (row_count, Heading())]):
        if not FREQUENCY_NAME.match(join_cells(heading.column_names)):
            blocks.setdefault(heading, []).append(slice(start, stop))
    sizes = {heading: sum(rows.stop - rows.start for rows in blocks[heading]) for heading in blocks}
    min_size = min(max(sizes.values()), MIN_BLOCK_ROWS)
    return {heading: ranges for heading, ranges in blocks.items() if sizes[heading] >= min_size}
