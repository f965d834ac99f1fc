"""`partonic export`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from partonic.commands import add_device_argument


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("process", help='such as "g g > t t~ g"')
    add_device_argument(parser)
    parser.add_argument(
        "--output",
        "-o",
        type=Path,
        default=Path("export"),
        metavar="PATH",
        help="a folder, or a name that ends in .so; default: %(default)s",
    )
    parser.add_argument("--model", default="sm", help="%(default)s (the default), or a UFO folder")
    parser.add_argument("--param-card", type=Path, metavar="CARD", help="default: the model's own values")
    parser.add_argument("--widths", choices=("auto", "all", "s-channel", "none"), default="auto")
    parser.add_argument("--precision", choices=("double", "mixed", "single"), default="double")
    parser.add_argument("--flavours", type=int, choices=(4, 5), default=4)
    parser.add_argument(
        "--architecture",
        action="append",
        default=[],
        dest="architectures",
        metavar="NAME",
        help="once for each; default: x86-64-v3 and x86-64-v4, or sm_80, sm_90 and this machine's GPU",
    )
    parser.add_argument(
        "--no-diagrams", action="store_false", dest="diagrams", help="leave out the outputs for diagrams"
    )


def main(arguments: Namespace) -> None:
    from partonic.exporting import export

    print(export(**vars(arguments)))
