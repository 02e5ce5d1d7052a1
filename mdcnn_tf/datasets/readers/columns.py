"""Classifying a file's columns as signals, times or counters."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mdcnn_tf.datasets.readers import limits
from mdcnn_tf.datasets.readers.rates import parse_rates, parse_time_unit

# The next three patterns match a column's `normalized_name`.
TIME_NAME = re.compile(  # "t", "time ms", "elapsed", "seconds"
    r"\b(?:t\d?\b|time|date|elapsed|zeit|temps\b|tiempo|时间)"
    r"|(?:year|month|day|hour|minute|sec|second)s?$"
)
COUNTER_NAME = re.compile(r"(sample|row)s?( (index|number|no|id))?|index|idx|n|i|id|record")
NON_VIBRATION_NAME = re.compile(  # "oil temperature", "shaft speed", but not "high speed shaft"
    r"rpm|(?<!high)(?<!low)(?<!high )(?<!low )speed|drehzahl|ppr\b|angle$"
    r"|\b(?:tach|key ?phas|encoder\d*$|trigger|temp(?!l)|torque|current|v?bat(?:t|\b)|humid)"
    r"|\b(?:label|class|status)"
)
FREQUENCY_NAME = re.compile(r"(?i)\W*(freq|k?hz\b|f\W+k?hz)")  # the first column of a spectrum
# "run/" in "run/accel", but not "m/" in "m/s"
PARENT_PATH = re.compile(r"^([^(\[]|\[\d+\])*/(?=[^/]{3}|[tT]$)")
WORD_BOUNDARY = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z][a-z])")  # inside "time_ms" and "timeMs"
UNIT_SUFFIX = re.compile(r"\s*[(\[].*")  # " (g)" in "accel (g)"
EXCERPT_LENGTH = 2**17  # samples; enough for several turns of a shaft
MIN_CHANGE_FRACTION = 0.02  # of the samples; a setting or a slow sensor changes in fewer


@dataclass(eq=False)
class Column:
    """One array of a file, such as a table's column, with its metadata."""

    name: str  # "" if it has none; "/" separates the levels of a path
    length: int
    read: Callable[[slice], np.ndarray]  # lazy, so large files are read only as far as needed
    metadata: Sequence[str] = ()  # lines such as "fs = 12000"
    number: int = 0  # counted from 1
    aliases: Sequence[str] = ()  # such as its cells in the other header rows
    sensor_name: str = ""  # such as "DE", if `name` differs from file to file
    section: str = ""  # its sheet, block or sensor, if the file has several
    may_be_time: bool = False  # it is unnamed or first, so it may hold times
    declared_time_unit: str = ""  # such as "s", if its data type is a time
    labels: Sequence[str] = ()  # for a text column, whose values are indices into these
    priority: int = 1  # 0 is the default channel, and 2 is selected only by name
    rate_hint: str = ""  # appended to the message that asks for the sample rate

    @cached_property
    def head(self) -> np.ndarray:
        """The finite values among the first HEAD_LENGTH."""
        values = self.read(slice(limits.HEAD_LENGTH)).astype(np.float64)
        return values[np.isfinite(values)]

    @cached_property
    def normalized_name(self) -> str:
        """The last level of the name, as lower-case words: "run/timeMs" gives "time ms"."""
        name = unicodedata.normalize("NFKC", PARENT_PATH.sub("", self.name))
        return WORD_BOUNDARY.sub(" ", name).casefold().strip()

    @property
    def full_name(self) -> str:
        return f"{self.section}/{self.name}".strip("/")

    @cached_property
    def is_increasing(self) -> bool:
        """Whether the values nearly always increase. Times may wrap a few times."""
        steps = np.diff(self.head)
        return bool((steps > 0).sum() >= 2 + 10 * (steps < 0).sum())

    @cached_property
    def unit_seconds(self) -> float | None:
        """The unit in seconds, if the data type, a header row or the name gives a time unit."""
        words = [] if "/s" in self.name[-6:] else self.normalized_name.split()[::-1]  # not m/s
        aliases = (casefold_name(alias).strip("([])") for alias in self.aliases)
        units = map(parse_time_unit, [self.declared_time_unit, *aliases, *words])
        return next(filter(None, units), None)

    @cached_property
    def is_time(self) -> bool:
        name = self.normalized_name
        has_time_name = bool(TIME_NAME.match(name))
        if self.declared_time_unit or (has_time_name and self.unit_seconds):
            return True
        # Times in whole seconds hardly change, but neither does a temperature named "T".
        if not self.is_increasing:
            return has_time_name and len(name) > 2 and len(np.unique(self.head)) <= 3
        if self.unit_seconds or not (has_time_name or self.may_be_time):
            return bool(self.unit_seconds)
        return not (COUNTER_NAME.fullmatch(name) or (np.diff(self.head) == 1).mean() > 0.5)

    @cached_property
    def is_counter(self) -> bool:
        return self.is_increasing and not self.is_time and (np.diff(self.head) == 1).mean() > 0.9

    @cached_property
    def rate_metadata(self) -> list[str]:
        """A line such as "fs = 12000", if this column repeats the sample rate in every row."""
        lines = [f"{self.name} = {self.head[0]:.15g}"] if len(self.head) else []
        return lines if parse_rates(lines) and not np.ptp(self.head) else []

    @property
    def has_auxiliary_name(self) -> bool:
        """Whether the name or the file's format shows that this is not a vibration sensor."""
        names = (self.normalized_name, WORD_BOUNDARY.sub(" ", self.section).casefold())
        return self.priority == 2 or any(map(NON_VIBRATION_NAME.search, names))

    @cached_property
    def excerpt(self) -> np.ndarray:
        """The finite values among the first EXCERPT_LENGTH."""
        values = self.read(slice(EXCERPT_LENGTH)).astype(np.float64)
        return values[np.isfinite(values)]

    @property
    def is_pulse_train(self) -> bool:
        """Whether the values switch regularly between two levels, as a tachometer's do."""
        if not len(self.excerpt) or not (value_range := np.ptp(self.excerpt)):
            return False
        levels = (self.excerpt - self.excerpt.min()) / value_range
        is_settled = np.abs(levels - 0.5) > 0.3
        rising_edges = np.diff((levels[is_settled] > 0.5).astype(np.int8)) == 1
        periods = np.diff(np.flatnonzero(is_settled)[1:][rising_edges])
        # Clipped vibration also has two levels, but it does not switch regularly.
        is_regular = np.abs(np.diff(periods)) <= 1 + 0.1 * periods[1:]
        return bool(is_settled.mean() > 0.9 and len(is_regular) > 1 and is_regular.mean() > 0.9)

    @property
    def may_be_vibration(self) -> bool:
        """Whether "all" selects this signal."""
        if self.has_auxiliary_name or self.is_pulse_train:
            return False
        # The excerpt may precede the machine's start.
        return _changes_often(self.excerpt) or _changes_often(self.read(slice(self.length or None)))

    @cached_property
    def accepted_names(self) -> set[str]:
        """The case-folded names that select this column, with and without unit and parent path."""
        names = {casefold_name(name) for name in (self.name, self.sensor_name, *self.aliases)}
        names |= {UNIT_SUFFIX.sub("", name) for name in names}
        names |= {name.rpartition("/")[2] for name in names}
        if section := casefold_name(self.section):
            names |= {section} | {f"{section}/{name}" for name in (*names, self.number)}
        return names

    def matches_name(self, channel: str) -> bool:
        """Return whether `channel` names this column, ignoring case, unit and parent path."""
        return casefold_name(channel) in self.accepted_names


def _changes_often(values: np.ndarray) -> bool:
    return bool(np.count_nonzero(values[1:] != values[:-1]) > MIN_CHANGE_FRACTION * len(values))


def find_time_column(signal: Column, columns: list[Column]) -> Column | None:
    """Find the column that holds a signal's times.

    Args:
        signal: One of `columns`.
        columns: All columns of the file.

    Returns:
        The time column, or None. Of several, an increasing one with a unit is preferred, and then
        the nearest before `signal`. A column that is empty in many rows is ignored.
    """
    index = columns.index(signal)
    candidates = [
        column
        for column in columns[:index][::-1] + columns[index + 1 :]
        if (column.length, column.section) == (signal.length, signal.section)
        and column.is_time
        and len(column.head) > 0.6 * min(column.length, limits.HEAD_LENGTH)
    ]
    return max(candidates, key=lambda c: (c.is_increasing, bool(c.unit_seconds)), default=None)


def casefold_name(name: str) -> str:
    """Return `name` in a form for comparison: case-folded, in Unicode's NFKC."""
    return unicodedata.normalize("NFKC", name).casefold()
