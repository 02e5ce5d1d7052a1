"""Train a model on labelled recordings, or on healthy ones alone, and save it."""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from mdcnn_tf import arguments
from mdcnn_tf.cli import common
from mdcnn_tf.cli.evaluate import print_scores

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", help=common.DATA_HELP)
    add("--out", type=Path, required=True, metavar="MODEL.keras")
    add("--model", metavar="NAME", help="see `mdcnn models`, or FILE.py:FUNCTION (default: robust)")
    add("--window", type=arguments.parse_window_length, metavar="N", help="samples per window")
    add(
        "--epochs",
        type=arguments.make_integer_parser(1, 10_000),
        metavar="N",
        help="at most this many",
    )
    add("--seed", type=arguments.parse_seed, default=0, metavar="N")
    add(
        "--unlabelled",
        type=Path,
        nargs="+",
        action="extend",
        default=[],
        metavar="FILE",
        help="adapt with MMD to these recordings of another load or speed, of all the classes",
    )
    add("--overwrite", action="store_true")
    common.add_reading_arguments(parser)


def run(options: Namespace) -> None:
    from mdcnn_tf import api

    scores = api.train(
        options.data,
        options.out,
        model=options.model,
        window=options.window,
        epochs=options.epochs,
        seed=options.seed,
        unlabelled=options.unlabelled,
        overwrite=options.overwrite,
        **common.get_reader_options(options),
    )
    print_scores(scores, options.json)
    log.info(f"wrote {options.out}")
