"""Sorts the recordings of one machine by time, and finds the first persistent alarm."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from mdcnn_tf.diagnosis.prediction import Diagnosis
from mdcnn_tf.errors import InputError

MIN_CONSECUTIVE_ALARMS = 3
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")

_YEAR = r"(?P<year>(?:19|20)\d\d)"
_MONTH = r"(?P<month>\d\d?)"
_DAY = r"(?P<day>\d\d?)"
_YY, _MM, _DD = (rf"(?P<{unit}>\d\d)" for unit in ("year", "month", "day"))
# The date formats. The patterns in one row can match the same text, so all are tried.
DATE_PATTERNS = [
    [rf"{_YEAR}\D{_MONTH}\D{_DAY}"],
    [f"{_YEAR}{_MM}{_DD}"],
    [rf"{_DAY}\D{_MONTH}\D{_YEAR}", rf"{_MONTH}\D{_DAY}\D{_YEAR}"],
    [rf"{_DD}[-.]{_MM}[-.]{_YY}", rf"{_MM}[-.]{_DD}[-.]{_YY}", rf"{_YY}[-.]{_MM}[-.]{_DD}"],
]
# A time such as 0905, 9h05, 09.05.30 or 9-05 pm, but not the 1500 of 1500rpm or the 1 of ch1_0900.
TIME_PATTERN = re.compile(
    r"(?<![a-su-z\d])(?P<hour>[01]?\d|2[0-3])[-_.:h]?(?P<minute>[0-5]\d)"
    r"(?:[-_.:m]?(?P<second>[0-5]\d)s?)?(?:[ _]?(?P<half>[ap])m|z)?(?![a-z\d])"
)


def sort_by_timestamp(files: Sequence[Path]) -> tuple[list[Path], list[datetime] | None]:
    """Sort files by the timestamps in their names.

    Args:
        files: The files. If any name has no date, they are sorted by name, with 9 before 10.

    Returns:
        The sorted files, and their timestamps. The timestamps are None if they are missing, or if
        several date formats match and give the same order.

    Raises:
        InputError: If several date formats match and give different orders.
    """
    files = sorted(files, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), str(file)))
    parses = []
    for pattern_group in DATE_PATTERNS:
        for pattern in pattern_group:
            times = [time for file in files if (time := _parse_timestamp(file.name, pattern))]
            if files and len(times) == len(files):
                parses.append(sorted(zip(times, files, strict=True), key=lambda pair: pair[0]))
        if parses:
            break
    if not parses:
        return files, None
    orders = [[file for _, file in parse] for parse in parses]
    if any(order != orders[0] for order in orders):
        raise InputError(
            f"{files[0]}: the dates in these names can be read in more than one way, and the "
            "order depends on which. Put the whole year first, as in 2024-03-01."
        )
    # If several parses give one order, the order is certain but the dates are not.
    is_unambiguous = all(parse == parses[0] for parse in parses)
    return orders[0], [time for time, _ in parses[0]] if is_unambiguous else None


def _parse_timestamp(name: str, pattern: str) -> datetime | None:
    name = name.lower()
    # 3mar2024 and march-3-2024 become 2024-3-3.
    for number, month_name in enumerate(MONTHS, start=1):
        month_pattern = rf"(?<![a-z]){month_name}[a-z]*"
        name = re.sub(rf"(\d{{4}})\W?{month_pattern}\W?(\d\d?)", rf"\1-{number}-\2", name)
        name = re.sub(rf"(\d\d?)\W?{month_pattern}\W?(\d{{4}})", rf"\2-{number}-\1", name)
        name = re.sub(rf"{month_pattern}\W?(\d\d?)\W+(\d{{4}})", rf"\2-{number}-\1", name)
    if not (date := re.search(rf"(?<!\d){pattern}", name)):
        return None
    year, month, day = (int(date[unit]) for unit in ("year", "month", "day"))
    hour = minute = second = 0
    if time := TIME_PATTERN.search(name[date.end() :]):
        hour, minute, second = (int(time[unit] or 0) for unit in ("hour", "minute", "second"))
        if time["half"]:
            hour = hour % 12 + 12 * (time["half"] == "p")
    with suppress(ValueError):
        return datetime(year if year > 99 else 2000 + year, month, day, hour, minute, second)
    return None


def is_trend(diagnoses: Sequence[Diagnosis]) -> bool:
    """Return whether these are a healthy-only model's diagnoses of several recordings."""
    return len(diagnoses) > 1 and diagnoses[0].card.healthy_only


def find_persistent_alarm(diagnoses: Sequence[Diagnosis]) -> int | None:
    """Return the index of the first of three consecutive alarms, or None if there is no such run.

    A recording that could not be assessed neither extends a run nor ends it.
    """
    run: list[int] = []
    for index, diagnosis in enumerate(diagnoses):
        if diagnosis.is_assessed:
            run = [*run, index] if diagnosis.is_alarm else []
        if len(run) == MIN_CONSECUTIVE_ALARMS:
            return run[0]
    return None


def summarize_trend(diagnoses: Sequence[Diagnosis], full_paths: bool = True) -> list[str]:
    """Return the headline for a healthy-only model's diagnoses.

    Args:
        diagnoses: One diagnosis for each file, in order of time.
        full_paths: Whether to name files with their directories.

    Returns:
        One or two sentences. They report no alarm only if every recording was assessed, no
        alarm persists, and the latest recording is not an alarm.
    """

    def get_name(diagnosis: Diagnosis) -> str:
        return diagnosis.file if full_paths else Path(diagnosis.file).name

    assessed = [diagnosis for diagnosis in diagnoses if diagnosis.is_assessed]
    unassessed = [diagnosis for diagnosis in diagnoses if not diagnosis.is_assessed]
    sentences = []
    if (index := find_persistent_alarm(diagnoses)) is not None:
        sentences.append(f"The first lasting alarm begins at {get_name(diagnoses[index])}.")
    elif assessed and assessed[-1].is_alarm:
        sentences.append(
            f"Alarm at {get_name(assessed[-1])}: it is too early to say whether it lasts."
        )
    if unassessed:
        sentences.append(
            f"{'' if sentences else 'Condition unknown: '}{len(unassessed)} of {len(diagnoses)} "
            f"recordings could not be judged, starting at {get_name(unassessed[0])}."
        )
    return sentences or ["No lasting alarm: no three recordings in a row have changed."]
