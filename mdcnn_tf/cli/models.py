"""List the models."""

from argparse import ArgumentParser, Namespace

from mdcnn_tf.reporting.terminal import print_table


def add_arguments(parser: ArgumentParser) -> None:
    """This command has no arguments."""


def run(_: Namespace) -> None:
    from mdcnn_tf.architectures import MODELS

    rows = [[name, architecture.summary] for name, architecture in MODELS.items()]
    print_table([["Name", "Description"], *rows], "Models", "For your own, write FILE.py:FUNCTION.")
