"""`partonic example`."""

from argparse import ArgumentParser, Namespace
from importlib.resources import files


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "Try it: partonic example > job.toml && partonic run job.toml --output out/"


def main(arguments: Namespace) -> None:
    print(files("partonic").joinpath("example.toml").read_text(encoding="utf-8"), end="")
