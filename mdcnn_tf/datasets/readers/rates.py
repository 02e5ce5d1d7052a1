"""Parsing the sample rates that a file states, and checking that all of them agree."""

import math
import re
from collections.abc import Sequence
from numbers import Real
from typing import NamedTuple

from mdcnn_tf.errors import InputError

TOLERANCE = 0.005
TIME_COLUMN_SOURCE = "the time column"  # the source of a rate that was measured, not stated
# Outside this range, a number without a unit is probably not a rate in Hz or a step in seconds.
MIN_UNITLESS_HZ = 100
MAX_UNITLESS_HZ = 10**7
TIME_UNITS = {  # the pattern of each unit, and its length in seconds
    r"s|secs?|seconds?": 1.0,
    r"ms(?:ecs?)?|milli\w*": 1e-3,
    r"[uμ]s(?:ecs?)?|micros(?:ec\w*)?": 1e-6,
    r"ns(?:ecs?)?|nanos\w*": 1e-9,
    r"min(?:utes)?": 60.0,
}
IMPLICIT_UNITS = (1, 1e-3, 1e-6, 1e-9, 86_400)  # the possible units of a unitless step, in seconds
UNIT = rf"[km]?(?:hz|sps|sa?/s|samples/s(?:ec)?)|k|{'|'.join(TIME_UNITS)}"  # "khz", "ks/s", "ms"
RATE_NAME = (  # "sample rate", "sampling frequency", "fs"
    r"(?:sampl(?:e|ing)|scan|acquisition|data) ?rate|sampl(?:e|ing) ?freq(?:uency)?"
    r"|samples per second|f ?s|sr|srate|odr|abtastrate|messrate|abtastfrequenz"
)
STEP_NAME = (  # "sample interval", "dt", "delta x", "wf increment"
    r"sampl(?:e|ing) ?(?:interval|period)|dt|delta ?[tx]|time ?(?:step|delta)"
    r"|(?:wf|x|time) ?incr(?:ement)?|x ?inc|t ?interval"
)
# "rate", but not "shaft rate"
GENERIC_NAME = r"^\W*(?P<generic>rate|(?P<generic_step>increment|interval))"
GROUPED = r"(?P<grouped>[1-9]\d?(?:[,'\s]\d{3})+|[1-9]\d\d,000)(?!\d|\s*k)"  # "12,000", "12 000"
UNGROUPED = r"(?P<ungrouped>-?(?:(?:\d+(?:[.,]\d+)?|\.\d+)(?:e[-+]?\d+)?|nan|inf))(?!\d|\.\d)"
OTHER_UNIT = (  # a symbol or a last word after the number, as in the full scale "fs: 2000 mg"
    r"[-/:]\d|[a-z]|\s*(?![(\[]?(?:hertz|samples|points|pts|per|for|and|on|at|in|sa?)\b)"
    r"(?:[(\[]?(?:[%°]|[a-zμ]{1,3}\b(?!\s*[:=]))|[a-z]+\s*(?:[,;/]|$))"
)
RATE_STATEMENT = re.compile(  # "sample rate: 12 khz" or "dt (ms), 0.05"
    rf"(?:\b(?:{RATE_NAME}|(?P<step>{STEP_NAME}))|{GENERIC_NAME})"
    rf"\W*?(?:in )?(?P<unit_before>{UNIT})?\W*?(?:(?:of|is)\s)?"
    rf"(?:{GROUPED}|{UNGROUPED})(?:\W{{0,2}}(?P<unit>{UNIT})\b|(?!{OTHER_UNIT}))"
)
UNIT_STATEMENT = re.compile(r"\b(?:x|dt|time|horizontal) ?units?(?: string| label)?\W+(\w+)")
POINT_THOUSANDS = re.compile(r"[1-9]\d?\.\d{3}")  # "12.000"


class Rate(NamedTuple):
    hz: float
    source: str  # completes "12000 Hz from ..."
    uncertainty: float = 0.0  # relative
    has_unit: bool = True  # False for a step that may be in s, ms, us or ns


def parse_time_unit(unit: str) -> float | None:
    """Return the length in seconds of a `unit` such as "ms", or None if it is not a time unit."""
    return next(
        (TIME_UNITS[pattern] for pattern in TIME_UNITS if re.fullmatch(pattern, unit)), None
    )


def convert_step(step: float, unit: float | None, uncertainty: float, source: str) -> Rate:
    """Convert a step between samples to a sample rate.

    Args:
        step: The step, in `unit`.
        unit: The unit in seconds, or None if it is unknown.
        uncertainty: The relative uncertainty of `step`.
        source: Where the step comes from, for error messages.

    Returns:
        The rate with the fewest digits within `uncertainty`: 12000, not 11999.98.
    """
    exact_hz = 1 / (step * (unit or 1))
    candidates = (float(f"{exact_hz:.{digit_count}g}") for digit_count in range(1, 18))
    hz = next((hz for hz in candidates if abs(hz - exact_hz) <= uncertainty * exact_hz), exact_hz)
    return Rate(hz, source, uncertainty, bool(unit))


def parse_rates(metadata: Sequence[str]) -> list[Rate]:
    """Parse the sample rates in a file's metadata.

    Args:
        metadata: Lines such as "Sample rate: 12 kHz", "fs = 12000" or "dt (ms), 0.05".

    Returns:
        The stated rates. A generic name such as "rate" may mean the shaft speed, so it is used
        only if there is no other.

    Raises:
        InputError: If a rate such as 12.000 is ambiguous.
    """
    lines = [line[:500].casefold().replace("_", " ") for line in metadata]
    unit_match = UNIT_STATEMENT.search("\n".join(lines))
    specific_rates: list[Rate] = []
    generic_rates: list[Rate] = []
    for original_line, line in zip(metadata, lines, strict=True):
        for match in RATE_STATEMENT.finditer(line):
            number = re.sub(r"\D", "", match["grouped"] or "") or match["ungrouped"]
            value = float(number := number.replace(",", "."))
            unit = match["unit"] or match["unit_before"] or ""
            source = repr(" ".join(original_line.split())[:80])
            rates = generic_rates if match["generic"] else specific_rates
            if not (match["step"] or match["generic_step"]):
                scale = {"k": 1e3, "m": 1e6}.get(unit[:1], 1)
                if scale == 1 and POINT_THOUSANDS.fullmatch(number):
                    raise InputError(f"the point in the rate {number} may mark thousands")
                if (unit or not 0 < value < MIN_UNITLESS_HZ) and not parse_time_unit(unit):
                    rates.append(Rate(value * scale, source))
            elif 0 < value < math.inf and (unit or value != 1):  # 1 stands for "no timing"
                # A step of 0.000083 s is a rounded 12 kHz, but 0.00008 s is exact.
                significand = int(number.partition("e")[0].replace(".", ""))
                is_exact = float(f"{1 / value:.4g}") == float(f"{1 / value:.12g}")
                uncertainty = 1e-9 if is_exact else min(max(0.5 / significand, 1e-7), 0.01)
                unit_seconds = parse_time_unit(unit or (unit_match[1] if unit_match else ""))
                rates.append(convert_step(value, unit_seconds, uncertainty, source))
    return specific_rates or [rate for rate in generic_rates if rate.hz >= MIN_UNITLESS_HZ]


def resolve_sample_rate(rates: list[Rate], requested: float | None, hint: str = "") -> float:
    """Determine a signal's sample rate.

    Args:
        rates: The rates that the file states or that were measured.
        requested: The user's --rate. It selects among stated rates, but cannot override one that
            was measured.
        hint: Text to append to the message that asks for a rate.

    Returns:
        The least uncertain rate, in Hz.

    Raises:
        InputError: If there is no usable rate, or the rates conflict.
    """
    if not (requested is None or isinstance(requested, Real)):
        raise InputError(f"the sample rate must be a number of Hz, got {requested!r}")
    if requested is not None:
        matches = [r for r in rates if abs(r.hz - requested) <= (TOLERANCE + r.uncertainty) * r.hz]
        rates = [r for r in rates if not matches or r in matches or r.source == TIME_COLUMN_SOURCE]
        rates.append(Rate(float(requested), "--rate"))
    for rate in rates:
        if not 0 < rate.hz < math.inf:
            raise InputError(f"the sample rate must be positive and finite, got {rate.hz:g}")
    if not rates:
        raise InputError(f"holds no sample rate: give it with --rate{hint}")
    # The other steps may be in ticks of any length.
    usable_rates = [r for r in rates if r.has_unit or MIN_UNITLESS_HZ <= r.hz <= MAX_UNITLESS_HZ]
    if not usable_rates:
        raise InputError(
            f"{rates[0].source} steps by {1 / rates[0].hz:g} but names no unit (s, ms or us): "
            "give the sample rate with --rate"
        )
    best = min(usable_rates, key=lambda rate: rate.uncertainty)
    if best.uncertainty > 2 * TOLERANCE:
        raise InputError(f"{best.source} is too coarse to give the sample rate: use --rate")
    for rate in usable_rates:
        candidates = [rate.hz] if rate.has_unit else [rate.hz / unit for unit in IMPLICIT_UNITS]
        nearest = min(candidates, key=lambda hz: abs(math.log(hz / best.hz)))
        if not math.isclose(nearest, best.hz, rel_tol=TOLERANCE + rate.uncertainty):
            texts = [f"{nearest:g} Hz from {rate.source}", f"{best.hz:g} Hz from {best.source}"]
            conflict = ", but ".join(sorted(texts, key=lambda text: text.endswith("--rate")))
            hint = ". Choose the signal's with --rate" if requested is None else ""
            raise InputError(f"the sample rates conflict: {conflict}{hint}")
    return best.hz
