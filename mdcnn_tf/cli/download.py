"""Download a data set into the cache."""

from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="a data set, such as cwru")


def run(options: Namespace) -> None:
    from mdcnn_tf import datasets

    print(datasets.download_dataset(options.name))
