"""Tables that split the time over several columns, or hold several sensors in one column."""

import re
from dataclasses import replace
from functools import partial

import numpy as np

from mdcnn_tf.datasets.readers.columns import TIME_NAME, Column
from mdcnn_tf.datasets.readers.timestamps import unwrap_times

# The name of a column that identifies each row's sensor: "sensor", "channel id"
SENSOR_NAME = re.compile(
    r"(sensor|channel|ch|axis|node|device|variable|tag|location)( id| name| no)?"
)
PACKET_NAME = re.compile(r"packet|frame|block|seq|slot|sample|index|idx")  # counters, not sensors
MAX_SENSORS = 64


def encode_label(text: str, labels: dict[str, int]) -> int:
    """Return the integer code of `text` in its column's `labels`, adding it if it is new."""
    text = text.strip(' "')
    return labels.setdefault(text, len(labels)) if len(labels) <= MAX_SENSORS else MAX_SENSORS


def reshape_columns(columns: list[Column]) -> list[Column]:
    """Drop a table's text columns, and split a table in long format by sensor.

    Args:
        columns: All columns of the table.

    Returns:
        The numeric columns; in long format, once for each sensor, which becomes their `section`.
    """
    numeric = [column for column in columns if not column.labels]
    # Columns of hours, minutes and seconds may be followed by one of fractions of a second. Only
    # that one is needed, as a time that wraps every second.
    for *fields, fraction in zip(*(numeric[start:] for start in range(4)), strict=False):
        if fraction.is_increasing and all(np.isin(c.head, np.arange(60)).all() for c in fields):
            numeric = [column for column in numeric if column not in fields]
            fraction.aliases = [*fraction.aliases, "us" if fraction.head.max() > 1000 else "ms"]
    for key in sorted(columns, key=lambda c: not SENSOR_NAME.fullmatch(c.normalized_name)):
        is_key = (
            (key.labels and 3 * np.count_nonzero(np.diff(key.head)) > len(key.head))
            or SENSOR_NAME.fullmatch(key.normalized_name)
            or _has_repeated_times(key, numeric)
        )
        if is_key and (sensor_rows := _group_rows(key)):
            return [
                replace(
                    column, section=name, length=len(rows), read=partial(_take_rows, column, rows)
                )
                for name, rows in sensor_rows.items()
                for column in numeric
                if column is not key and not _is_row_counter(column)
            ]
    return numeric


def _has_repeated_times(key: Column, numeric: list[Column]) -> bool:
    """Return whether the times repeat or restart where `key` changes, as between sensors."""
    name = key.normalized_name
    is_index = key.declared_time_unit or TIME_NAME.match(name) or PACKET_NAME.match(name)
    if is_index or not (key.labels or key in numeric) or len(set(key.head[:256])) > MAX_SENSORS:
        return False
    candidates = [c for c in numeric if c is not key and c.length == key.length and c.is_increasing]
    if not candidates:
        return False
    time_column = max(candidates, key=lambda column: column.is_time)
    rows = slice(len(key.head) if np.diff(key.head).any() else key.length)
    times = time_column.read(rows).astype(np.float64)
    steps = np.diff(unwrap_times(times) if time_column.declared_time_unit else times)
    steps_at_changes = steps[np.diff(key.read(rows)) != 0]
    threshold = steps.mean() / 2 if len(steps_at_changes) > 0.9 * len(steps) else 0
    return bool((steps_at_changes < threshold).sum() > 0.45 * len(steps_at_changes))


def _is_row_counter(column: Column) -> bool:
    """Return whether `column` counts all rows. Split by sensor, it would seem to have gaps."""
    return column.is_counter and bool((np.diff(column.read(slice(column.length))) == 1).all())


def _group_rows(key: Column) -> dict[str, np.ndarray]:
    """Return the row indices of each sensor in `key`, or {} if it does not identify sensors."""
    values = key.read(slice(key.length))
    ids, counts = np.unique(values, return_counts=True)
    # A low-level signal named "sensor" also has few values, but not equally many of each.
    is_balanced = counts.min() > max(0.9 * counts.max(), 9)
    if not (1 < len(ids) <= MAX_SENSORS and (key.labels or is_balanced)):
        return {}
    names = (key.labels[int(n)] or "unnamed" if key.labels else f"{n:g}" for n in ids)
    return {name: np.flatnonzero(values == n) for name, n in zip(names, ids, strict=True)}


def _take_rows(column: Column, indices: np.ndarray, rows: slice) -> np.ndarray:
    return column.read(slice(column.length))[indices[indices < column.length][rows]]
