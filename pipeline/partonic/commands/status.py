"""`partonic status`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("output", type=Path, metavar="FOLDER")


def main(arguments: Namespace) -> None:
    from partonic.layout import Layout
    from partonic.status import status
    from partonic.summary import as_text

    print(as_text(status(Layout(arguments.output))))
