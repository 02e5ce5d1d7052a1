"""Arguments and checks that several subcommands share."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from mdcnn_tf.errors import InputError
from mdcnn_tf.files import check_writable

DATA_HELP = (
    "a directory with one subdirectory per class, a manifest, or a name: cwru, cwru:0,1, uestc"
)


def add_reading_arguments(parser: ArgumentParser, json: bool = True) -> None:
    """Add the options that control how files are read and, if `json`, the option --json."""
    add = parser.add_argument
    add("--rate", type=float, metavar="HZ", help="the sample rate, for files that do not state it")
    add(
        "--channel", metavar="C", help="names, or columns counted from 1: DE or DE,FE or 2,3 or all"
    )
    add("--encoding", metavar="NAME", help="the encoding of text files, such as cp1252 or gbk")
    if json:
        add("--json", action="store_true", help="print JSON")


def get_reader_options(options: Namespace) -> dict[str, Any]:
    """Return the options that control how files are read, as keyword arguments of the API."""
    return {name: vars(options)[name] for name in ("rate", "channel", "encoding")}


def check_report_path(path: Path | None) -> None:
    """Require a writable .html path, so that a typo cannot overwrite a recording or a model."""
    if path:
        if path.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"{path}: a report's name must end in .html")
        check_writable(path)
