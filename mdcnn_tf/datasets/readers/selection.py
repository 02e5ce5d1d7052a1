"""Selecting a file's channels: those that the user requests, or those that a model expects."""

import re
from collections.abc import Sequence

import numpy as np

from mdcnn_tf.datasets.readers.columns import (
    FREQUENCY_NAME,
    TIME_NAME,
    UNIT_SUFFIX,
    Column,
    casefold_name,
)
from mdcnn_tf.errors import InputError

Channels = str | int | Sequence[str | int] | None

MATRIX_CHANNEL_NAME = re.compile(r"\d*|.*\[\d+\]")  # "", "3" or "data[3]"
POSITIONAL_NAME = re.compile(r"col(\d+)|.*\[(\d+)\]")  # "col3" or "data[3]"
PARENT_NAMES = re.compile(r".*(?<!\bm)(?<!\bmm)/")  # "rig/" in "rig/x", but not "m/" in "m/s"


def list_selectors(channel: Channels) -> list[str]:
    """Return `channel` as a list of strings, which is empty for the default channel."""
    items = [] if channel is None else [channel] if isinstance(channel, str | int) else channel
    return [selector for item in items if (selector := str(item).strip())]


def find_signals(columns: list[Column]) -> list[Column]:
    """Return the columns that are not times, counters or rates, or raise an InputError."""
    if not columns:
        raise InputError("holds no rows of numbers, or fewer such rows than it has named columns")
    _check_time_axis(columns[0])
    if signals := [
        column
        for column in columns
        if not (column.is_time or column.rate_metadata or (column.is_increasing and columns[1:]))
    ]:
        return signals
    raise InputError("holds no signal: no column of numbers besides times or row numbers")


def select_channels(columns: list[Column], channel: Channels) -> list[Column]:
    """Select signals among a file's columns.

    Args:
        columns: All columns of the file.
        channel: A name or a number, a list of them, a string such as "2,3", "all", or None for the
            file's only or default signal.

    Returns:
        The selected columns, in the order of `channel`.

    Raises:
        InputError: If the file has no signal, or a name matches none or several. The message lists
            the choices.
    """
    signals = find_signals(columns)
    return [
        column
        for selector in _split_selectors(channel, signals) or [""]
        for column in _apply_selector(selector, signals, columns)
    ]


def select_expected_channels(
    columns: list[Column], channel: Channels, expected: Sequence[str]
) -> list[Column]:
    """Select the signals that correspond to the channels of a model, or of another recording.

    Args:
        columns: All columns of the file.
        channel: The user's selection, as for `select_channels`. For None and "all", the signals
            are found by name, or by position where there are no names.
        expected: Results of `get_channel_name`. The file may lack a single name, because a model
            with one channel applies to any sensor.

    Returns:
        One column for each name of `expected`, in that order.

    Raises:
        InputError: If a channel is missing, or `channel` contradicts `expected`.
    """
    signals = find_signals(columns)
    selectors = _split_selectors(channel, signals)
    matches = [_find_by_name(name, signals) for name in expected]
    is_automatic = [casefold_name(selector) for selector in selectors] in ([], ["all"])
    if is_automatic and all(len(match) == 1 for match in matches):
        return [match[0] for match in matches]
    if is_automatic and len(expected) > 1:
        return _find_by_position(expected, matches, signals)

    selected = select_channels(columns, channel)
    requested = ", ".join(get_channel_name(column, signals) for column in selected)
    mismatch = InputError(f"expected the channels {', '.join(expected)}; received {requested}")
    if len(selected) != len(expected):
        raise mismatch
    matches = [_find_by_name(name, selected) for name in expected]
    if all(len(match) == 1 for match in matches):
        return [match[0] for match in matches]
    # The user may substitute any sensor by name. A number that selects another sensor while other
    # names agree shows that this file's columns are in a different order.
    has_common_names = any(matches)
    for column, match in zip(selected, matches, strict=True):
        is_substitute = not match and any(map(column.matches_name, selectors))
        if has_common_names and not (column in match or is_substitute):
            raise mismatch
    return selected


def get_channel_name(column: Column, signals: list[Column]) -> str:
    """Return the shortest name that identifies `column` among `signals`, or else "col2" or so.

    A unit and a parent path are omitted where possible, because they may differ between files.
    """
    short_name = PARENT_NAMES.sub("", UNIT_SUFFIX.sub("", column.name))
    names = (column.sensor_name, short_name, column.name, column.section, column.full_name)
    for name in filter(None, (*names, *column.aliases)):
        if _find_by_name(name, signals) == [column]:
            return name
    return f"{column.section}/{column.number}" if column.section else f"col{column.number}"


def _split_selectors(channel: Channels, signals: list[Column]) -> list[str]:
    """Split `channel` at each comma that is not part of a signal's name."""
    names = {name for column in signals for name in column.accepted_names}
    max_part_count = 1 + max(name.count(",") for name in names)
    selectors = []
    for text in list_selectors(channel):
        parts = text.split(",")
        while parts:
            prefixes = [",".join(parts[:count]).strip() for count in range(max_part_count, 0, -1)]
            selector = next((p for p in prefixes if casefold_name(p) in names), prefixes[-1])
            selectors.append(selector)
            del parts[: selector.count(",") + 1]
    return list(filter(None, selectors))


def _apply_selector(selector: str, signals: list[Column], columns: list[Column]) -> list[Column]:
    """Return the one signal that `selector` names or numbers, or several for "all"."""
    if selector:
        matches = _find_by_name(selector, signals)
    else:
        top_priority = min(column.priority for column in signals)
        matches = [column for column in signals if column.priority == top_priority]
    if not selector.startswith("col"):
        check_not_windows(signals)
    if not matches and casefold_name(selector) == "all":
        return [column for column in signals if column.may_be_vibration] or signals
    if (number := selector.removeprefix("col")).isdecimal():
        number_matches = [column for column in signals if column.number == int(number)]
        if matches and number_matches and matches != number_matches and number == selector:
            raise InputError(
                f"{selector} is the name of one channel and the number of another: use --channel "
                f"{matches[0].full_name if matches[0].section else f'col{matches[0].number}'} for "
                f"the one named {selector}, or --channel col{selector} for column {selector}"
            )
        matches = matches or number_matches
    if len(matches) == 1:
        return matches
    choices = _format_choices(matches or signals)
    if matches:
        hint = ". If they are windows of one channel, join them into one vector"
        problem = f"several channels match {selector!r}" if selector else "has several channels"
        raise InputError(f"{problem}: {choices}{hint if _is_matrix(matches) else ''}")
    if any(column.matches_name(selector) or str(column.number) == selector for column in columns):
        raise InputError(f"channel {selector!r} is a time, an index or a rate: {choices}")
    raise InputError(f"has no channel {selector!r}: {choices}")


def _find_by_name(name: str, signals: list[Column]) -> list[Column]:
    """Return the signals that `name` matches. An exact match, or else a usual one, is preferred."""
    key = casefold_name(name)
    matches = [column for column in signals if key in column.accepted_names]
    exact_matches = [column for column in matches if casefold_name(column.full_name) == key]
    # Of "x" and "X", only the letter case identifies one.
    exact_matches = [column for column in exact_matches if column.name == name] or exact_matches
    return exact_matches or [column for column in matches if column.priority < 2] or matches


def _find_by_position(
    expected: Sequence[str], matches: list[list[Column]], signals: list[Column]
) -> list[Column]:
    """Return a signal for each expected channel, provided that either side has no names.

    `matches` holds the signals that each name of `expected` matches.
    """
    positions = [POSITIONAL_NAME.fullmatch(name) for name in expected]
    numbers = [int(position[1] or position[2]) for position in positions if position]
    is_unnamed_model = len(numbers) == len(expected) or all(map(str.isdecimal, expected))
    is_unnamed_file = _is_matrix(signals)
    if is_unnamed_file:
        check_not_windows(signals)
        signal_by_number = {column.number: column for column in signals}
        if len(numbers) == len(expected) and set(numbers) <= signal_by_number.keys():
            return [signal_by_number[number] for number in numbers]
    if is_unnamed_model or is_unnamed_file:
        # A constant signal keeps its position, so that a dead sensor is reported, not replaced.
        sensors = [c for c in signals if not c.has_auxiliary_name and not c.is_pulse_train]
        if len(sensors) == len(expected):
            return sensors
        problem = f"has {len(sensors)} channel{'s' * (len(sensors) != 1)}"
    else:
        name, match = next((n, m) for n, m in zip(expected, matches, strict=True) if len(m) != 1)
        problem = f"several channels match {name!r}" if match else f"has no channel {name!r}"
    raise InputError(
        f"{problem}, but {len(expected)} are expected ({', '.join(expected)}). To use others in "
        f"their place, {_format_choices(signals)}"
    )


def _check_time_axis(first_column: Column) -> None:
    """Reject a table whose rows do not advance in time."""
    if FREQUENCY_NAME.match(name := first_column.name) and first_column.is_increasing:
        raise InputError(f"holds a spectrum, not a recording: its first column is {name!r}")
    has_time_name = TIME_NAME.match(first_column.normalized_name)
    if has_time_name and len(first_column.head) > 8 and (np.diff(first_column.head) < 0).all():
        raise InputError("its times run backwards: sort the rows so that the earliest is first")


def _is_matrix(signals: list[Column]) -> bool:
    return all(MATRIX_CHANNEL_NAME.fullmatch(c.name) and not c.section for c in signals)


def check_not_windows(signals: list[Column]) -> None:
    """Reject a matrix that probably holds one window in each row: its columns are not signals."""
    length = signals[0].length
    if (len(signals) > 64 or (len(signals) > 16 and 8192 % length == 0)) and _is_matrix(signals):
        raise InputError(
            f"holds {len(signals)} x {length} values, which may be windows of one channel rather "
            "than channels: join them into one vector, or select a channel with --channel col1, "
            "col2, ..."
        )


def _format_choices(columns: list[Column]) -> str:
    names = [c.full_name if c.section else f"{c.number} ({c.name or 'unnamed'})" for c in columns]
    remainder = f" and {len(names) - 16} more" if names[16:] else ""
    return f"choose with --channel from {', '.join(names[:16])}{remainder}"
