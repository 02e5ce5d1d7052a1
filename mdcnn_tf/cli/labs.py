"""Copy the five student notebooks into a directory."""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from mdcnn_tf.errors import InputError
from mdcnn_tf.files import get_resource_directory, write_text

logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("directory", type=Path, metavar="DIR", help="created if it is missing")
    parser.add_argument("--overwrite", action="store_true", help="replace existing notebooks")


def run(options: Namespace) -> None:
    notebooks = {
        options.directory / source.name: source.read_text(encoding="utf-8")
        for source in sorted(get_resource_directory("labs").glob("*.ipynb"))
    }
    for path, text in notebooks.items():  # an existing file may contain a student's answers
        if path.is_file() and path.read_bytes() != text.encode() and not options.overwrite:
            raise InputError(f"{path}: already exists, and differs. Add --overwrite to replace it.")
    for path, text in notebooks.items():
        write_text(path, text)
    logger.info(
        f"wrote {len(notebooks)} notebooks. Open them with: jupyter notebook {options.directory}"
    )
