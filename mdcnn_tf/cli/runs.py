"""List the stored runs in a directory, or plot one run's confusion matrix, curves and t-SNE."""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from mdcnn_tf.cli import common
from mdcnn_tf.errors import InputError
from mdcnn_tf.files import check_plot_path

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("path", nargs="?", type=Path, default=Path("results/runs"), help="a directory or a record")
    add("--task", help="which of a run's tests to plot (default: the first)")
    add("--plot", type=Path, metavar="PNG", help="by default, the record's name with .png")
    add("--model", default="", help="such as mine.py:tiny, for the t-SNE of custom layers")
    common.add_reading_arguments(parser)


def run(options: Namespace) -> None:
    from mdcnn_tf.experiments import stored_runs
    from mdcnn_tf.reporting import tables, terminal

    if options.path.is_file():
        check_plot_path(options.plot)
        plot_path = options.plot or Path(options.path.with_suffix(".png").name)
        reader_options = common.get_reader_options(options)
        stored_runs.plot_run(options.path, options.task, plot_path, options.model, **reader_options)
        log.info(f"wrote {plot_path}")
        return
    if options.task or options.plot or options.model:
        raise InputError(f"{options.path}: --task, --plot and --model need one run's .json record")
    runs = stored_runs.list_runs(options.path)
    if options.json:
        print(runs.to_json(orient="records", indent=1))
    else:
        runs["accuracy"] = runs.accuracy.map(tables.format_percent)
        table = runs.filter(["record", "data", "protocol", "seed", "task", "epochs", "accuracy"])
        terminal.print_table(tables.format_cells(table), f"Runs in {options.path}")
