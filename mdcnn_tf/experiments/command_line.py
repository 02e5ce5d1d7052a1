"""The command line of a paper script and of `mdcnn paper`. Each option is a field of `Options`."""

import argparse
import ast
import json
import math
import re
from pathlib import Path
from typing import Any

from mdcnn_tf.architectures import normalize_model_name
from mdcnn_tf.arguments import (
    make_integer_parser,
    make_number_parser,
    parse_positive,
    parse_seed,
    parse_window_length,
)

MAX_RUN_COUNT = 1000
ADAPTATIONS = ("none", "adabn", "mmd", "dann")
METRICS = ("accuracy", "macro_f1")
MAX_SETTING_LENGTH = 10_000
CONSTANTS = {"true": True, "false": False, "none": None}

_parse_fraction = make_number_parser(float, lambda x: 0.01 <= x <= 1, "a number from 0.01 to 1")
_parse_ratio = make_number_parser(float, lambda x: 1 <= x < math.inf, "a number of at least 1")


def _parse_model_names(text: str) -> list[str]:
    """Split at commas only, because a path may contain spaces. Duplicates are removed."""
    if names := [normalize_model_name(name.strip()) for name in text.split(",") if name.strip()]:
        return list(dict.fromkeys(names))
    raise argparse.ArgumentTypeError(f"expected at least one name, received {text!r}")


def _split_values(text: str) -> list[str]:
    """Split at the commas that are neither in brackets nor in quotes."""
    values = [""]
    depth = 0
    for token in re.findall(r"""'[^']*'|"[^"]*"|.""", text, re.DOTALL):
        depth += (token in "([{") - (token in ")]}")
        if token == "," and not depth:
            values.append("")
        else:
            values[-1] += token
    return [value.strip() for value in values]


def _parse_value(text: str) -> Any:
    """Return the Python literal in `text`, or else the text itself. Nothing is executed."""
    try:
        value = ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        if not text or text[0] in "([{":
            raise ValueError(f"{text!r} is not a literal, such as 3, db4 or (6,6,3)") from None
        return CONSTANTS.get(text.lower(), text)
    try:
        json.dumps(value, allow_nan=False, sort_keys=True)
    except (ValueError, TypeError):
        raise ValueError(f"{text!r} cannot be stored in a run's JSON record") from None
    return value


class _AddSetting(argparse.Action):
    """Adds NAME=V1,V2 to a dictionary of each name's distinct values."""

    def __call__(self, parser: Any, namespace: Any, text: Any, option_string: Any = None) -> None:
        settings = getattr(namespace, self.dest) or {}
        name, separator, values_text = text.partition("=")
        name = name.strip().replace("-", "_")
        try:
            if len(text) > MAX_SETTING_LENGTH:
                raise ValueError(f"expected at most {MAX_SETTING_LENGTH} characters")
            if not (separator and name.isidentifier()):
                raise ValueError(f"expected NAME=V1,V2, received {text!r}")
            if name in settings:
                raise ValueError(f"{name} is given twice. List its values as {name}=V1,V2.")
            values = {repr(value): value for value in map(_parse_value, _split_values(values_text))}
        except ValueError as error:
            raise argparse.ArgumentError(self, str(error)) from None
        setattr(namespace, self.dest, settings | {name: list(values.values())})


def add_script_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options that every paper script has to `parser`."""
    add = parser.add_argument_group("what to run").add_argument
    add("--data", help="a data set's name, simulated, a manifest, or a directory of official files")
    add("--rate", type=parse_positive, metavar="HZ", help="for a manifest that gives none")
    add("--channel", metavar="C", help="one or more sensors, such as FE, DE,FE or 1,2,3")
    add("--encoding", metavar="NAME", help="of a manifest's text files, such as cp1252")
    add("--models", type=_parse_model_names, help="such as wdcnn,mine.py:tiny; see `mdcnn models`")
    add("--tasks", type=lambda text: text.split(","), help="such as F,I")
    add("--protocol", choices=["published", "strict", "both"])
    add(
        "--runs",
        type=make_integer_parser(1, MAX_RUN_COUNT),
        metavar="N",
        help="repeats of each training",
    )
    add("--seed", type=parse_seed, default=0, metavar="N", help="the first run's seed")
    add("--quick", action="store_true", help="a shortened run, in under two minutes")
    add("--fraction", type=_parse_fraction, metavar="X", help="the fraction of windows to use")
    add(
        "--train-per-class",
        type=make_integer_parser(1, 10**6),
        metavar="N",
        help="train on N windows of each class; the validation and test windows do not change",
    )
    add(
        "--imbalance",
        type=_parse_ratio,
        metavar="R",
        help="give each fault class 1/R as many training windows as the healthy class",
    )

    add = parser.add_argument_group("how to train").add_argument
    add(
        "--set",
        action=_AddSetting,
        metavar="NAME=V1,V2",
        help="a keyword of a model's builder, or a training setting; repeat it for a grid",
    )
    add("--epochs", type=make_integer_parser(1, 10_000), metavar="N", help="at most this many")
    add("--batch-size", type=make_integer_parser(2, 65_536), metavar="N")
    add("--learning-rate", type=parse_positive, metavar="X")
    add("--window", type=parse_window_length, metavar="N", help="samples per window")
    add("--wavelet", help="a PyWavelets name, for the models that have such a wavelet")
    add("--adapt", choices=ADAPTATIONS, help="use unlabelled windows of the test condition")

    add = parser.add_argument_group("where to train").add_argument
    add("--workers", type=make_integer_parser(1, 1024), metavar="N", help="default: one per core")
    add("--scheduler", metavar="ADDRESS", help="train on this Dask cluster")
    add(
        "--stack",
        type=make_integer_parser(1, MAX_RUN_COUNT),
        metavar="N",
        help="the most runs that train as one computation (default: what suits the device)",
    )
    add("--any-platform", action="store_true", help="reuse runs from any backend and device")

    add = parser.add_argument_group("results").add_argument
    add("--metric", choices=METRICS, default="accuracy", help="what the tables and plots show")
    add(
        "--against",
        type=normalize_model_name,
        metavar="MODEL",
        help="test the others against this model",
    )
    add(
        "--no-captions",
        dest="captions",
        action="store_false",
        help="draw figures without title and footer, and write the caption to a .tex file",
    )
    add("--replot", action="store_true", help="redraw from the CSV in --out, else in figures/")
    add("--prune", action="store_true", help="all.py only: drop the runs that no script plans")
    add("--out", type=Path, default=Path("results"), help="where results go (default: results)")
