"""`partonic reweight`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from partonic.commands import add_cluster_arguments


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("events", type=Path, nargs="+", help="LHE files, or folders of Partonic's Parquet")
    parser.add_argument(
        "--param-card",
        type=Path,
        action="append",
        required=True,
        metavar="CARD",
        help="once for each new weight",
    )
    parser.add_argument(
        "--output", "-o", type=Path, default=Path("out"), metavar="FOLDER", help="default: %(default)s"
    )
    parser.add_argument("--model", metavar="FOLDER", help="the UFO model, if the events were made with one")
    parser.add_argument(
        "--widths", choices=("auto", "all", "s-channel", "none"), help="default: as the events were made"
    )
    parser.add_argument(
        "--histograms",
        type=Path,
        metavar="JOB",
        help="a file with [[histograms]] tables; default: pt, y and mass",
    )
    add_cluster_arguments(parser)


def main(arguments: Namespace) -> None:
    from partonic.job_file import read_toml
    from partonic.reweighting.driver import reweight
    from partonic_kernels.errors import InputError

    tables = read_toml(arguments.histograms).get("histograms") if arguments.histograms else None
    if arguments.histograms and not tables:
        raise InputError(f"{arguments.histograms} has no [[histograms]] table")
    options = {key: getattr(arguments, key) for key in ("model", "widths", "device", "workers", "scheduler")}
    print(reweight(arguments.events, arguments.param_card, arguments.output, histograms=tables, **options))
