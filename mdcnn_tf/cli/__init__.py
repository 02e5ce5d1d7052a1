"""The `mdcnn` command. Each subcommand is a module here, with `add_arguments` and `run`.

Results go to standard output, and everything else to standard error. A subcommand imports the
heavy libraries inside `run`, so that `mdcnn --help` returns immediately.
"""

import argparse

from mdcnn_tf import __version__, arguments
from mdcnn_tf.cli import (
    adapt,
    check,
    download,
    envelope,
    evaluate,
    export,
    labs,
    models,
    paper,
    predict,
    runs,
    train,
)
from mdcnn_tf.errors import exit_on_input_error

COMMANDS = (
    *(train, evaluate, predict, adapt, export, envelope),  # for a user's own recordings
    *(models, download, paper, runs, labs, check),
)


def create_parser() -> argparse.ArgumentParser:
    """Return the parser of `mdcnn` and all its subcommands."""
    parser = argparse.ArgumentParser(
        prog="mdcnn", description="Diagnose bearing faults from vibration."
    )
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(dest="command", required=True)
    for module in COMMANDS:
        name = module.__name__.rpartition(".")[2]
        subparser = subparsers.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(subparser)
        subparser.set_defaults(run=module.run)
    return parser


def main(argv: list[str] | None = None) -> None:
    """Run the subcommand that `argv` names. By default, `argv` is the process's arguments."""
    options = create_parser().parse_args(argv)
    arguments.configure_logging()
    with exit_on_input_error():
        options.run(options)
