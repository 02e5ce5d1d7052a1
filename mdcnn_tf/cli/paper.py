"""Run one of the papers' experiments or, with no name, list them."""

from argparse import ArgumentParser, Namespace

from mdcnn_tf.experiments import command_line, registry
from mdcnn_tf.reporting.terminal import print_table


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", help="such as table5 or mlkdce/fig13")
    command_line.add_script_arguments(parser)


def run(options: Namespace) -> None:
    if options.name is None:
        rows = [
            [name, registry.read_summary(path)] for name, path in registry.find_scripts().items()
        ]
        print_table(
            [["Name", "What it makes"], *rows], "Experiments", "Run one with `mdcnn paper NAME`."
        )
        return
    from mdcnn_tf.experiments.options import create_options

    script = registry.load_script(options.name)
    run_script = script["EXPERIMENT"].perform if "EXPERIMENT" in script else script["main"]
    run_script(create_options(options))
