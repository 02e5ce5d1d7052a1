"""Convert a model to LiteRT or ONNX, which run without TensorFlow."""

import json
import logging
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from mdcnn_tf.cli import common

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL.keras")
    add("--out", type=Path, metavar="FILE", help="a .tflite or .onnx file (default: MODEL.tflite)")
    add("--int8", metavar="DATA", help=f"quantise, and calibrate on DATA: {common.DATA_HELP}")
    add("--overwrite", action="store_true")
    common.add_reading_arguments(parser)


def run(options: Namespace) -> None:
    from mdcnn_tf import api

    output_path = options.out or options.model.parent / f"{options.model.stem}.tflite"
    report = api.export(
        options.model,
        output_path,
        int8=options.int8,
        overwrite=options.overwrite,
        **common.get_reader_options(options),
    )
    if options.json:
        print(json.dumps({"file": str(output_path)} | (asdict(report) if report else {})))
    elif report:
        print(report.describe())
    log.info(f"wrote {output_path}")
