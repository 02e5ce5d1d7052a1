"""Score a model on labelled recordings that it did not train on."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from mdcnn_tf.cli import common
from mdcnn_tf.reporting.terminal import print_table

if TYPE_CHECKING:
    from mdcnn_tf.diagnosis.evaluation import Scores


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="a .keras or .tflite file")
    parser.add_argument("data", metavar="DATA", help=common.DATA_HELP)
    common.add_reading_arguments(parser)


def run(options: Namespace) -> None:
    from mdcnn_tf import api

    print_scores(
        api.evaluate(options.model, options.data, **common.get_reader_options(options)),
        options.json,
    )


def print_scores(scores: "Scores", as_json: bool) -> None:
    """Print the scores as JSON, or as a table with one row for each class."""
    if as_json:
        print(json.dumps(asdict(scores)))
        return
    rows = [
        [name, f"{metrics['precision']:.2%}", f"{metrics['recall']:.2%}", str(metrics["windows"])]
        for name, metrics in scores.per_class.items()
    ]
    header = ["Class", "Precision", "Recall", "Windows"]
    if scores.held_out:
        header.append("Held out")
        rows = [[*row, scores.held_out[row[0]]] for row in rows]
    title = f"Accuracy {scores.accuracy:.2%}, macro F1 {scores.macro_f1:.2%}"
    print_table([header, *rows], title, scores.meaning)
