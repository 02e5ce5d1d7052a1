"""The command-line options and logging that `mdcnn` and the paper scripts have in common."""

import argparse
import logging
import math
from collections.abc import Callable
from contextlib import suppress


def make_number_parser[Number: (int, float)](
    convert: Callable[[str], Number], is_valid: Callable[[Number], bool], expected: str
) -> Callable[[str], Number]:
    """Return an argparse `type` that converts and validates. `expected` describes valid values."""

    def parse_number(text: str) -> Number:
        with suppress(ValueError):
            if is_valid(number := convert(text)):
                return number
        raise argparse.ArgumentTypeError(f"expected {expected}, received {text!r}")

    return parse_number


def make_integer_parser(minimum: int, maximum: int) -> Callable[[str], int]:
    """Return an argparse `type` that accepts the integers from `minimum` to `maximum`."""
    expected = f"an integer from {minimum} to {maximum}"
    return make_number_parser(int, lambda number: minimum <= number <= maximum, expected)


parse_positive = make_number_parser(float, lambda x: 0 < x < math.inf, "a positive number")
parse_seed = make_integer_parser(0, 2**30)
parse_window_length = make_integer_parser(16, 65_536)


def configure_logging() -> None:
    """Send this package's log to standard error. All progress is reported through it."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("mdcnn_tf").setLevel(logging.INFO)
