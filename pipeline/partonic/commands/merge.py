"""`partonic merge`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from partonic.commands import add_cluster_arguments


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "runs", type=Path, nargs="+", metavar="RUN", help="the output folder of a finished run"
    )
    parser.add_argument("--output", "-o", type=Path, required=True, metavar="FOLDER")
    add_cluster_arguments(parser)


def main(arguments: Namespace) -> None:
    from partonic.merging import merge

    cluster = {key: getattr(arguments, key) for key in ("device", "workers", "scheduler")}
    print(merge(arguments.runs, output=arguments.output, **cluster))
