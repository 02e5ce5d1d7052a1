"""Adapt a model to another load or speed, from unlabelled recordings of all its classes."""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from mdcnn_tf.cli import common

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL.keras")
    parser.add_argument("files", type=Path, nargs="+", metavar="FILE")
    parser.add_argument("--out", type=Path, required=True, metavar="NEW.keras")
    parser.add_argument("--overwrite", action="store_true")
    common.add_reading_arguments(parser, json=False)


def run(options: Namespace) -> None:
    from mdcnn_tf import api

    reader_options = common.get_reader_options(options)
    api.adapt(
        options.model, options.files, options.out, overwrite=options.overwrite, **reader_options
    )
    log.info(f"wrote {options.out}")
