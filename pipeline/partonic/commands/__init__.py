"""The subcommands of `partonic`, and the arguments that they share. Heavy imports wait for `main`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from partonic.job import Job


def add_device_argument(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--device",
        choices=("auto", "cpu", "cuda"),
        default="auto",
        help="default: a GPU wherever there is one",
    )


def add_cluster_arguments(parser: ArgumentParser) -> None:
    """The keywords of `partonic.cluster.connect`."""
    add_device_argument(parser)
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--workers", type=int, metavar="N", help="default: one for each GPU, or for each core")
    where.add_argument("--scheduler", metavar="ADDRESS", help="use this Dask scheduler's workers")


def add_job_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("job", type=Path, help="the job file (TOML)")
    parser.add_argument(
        "--output", "-o", type=Path, default=Path("out"), metavar="FOLDER", help="default: %(default)s"
    )
    parser.add_argument("--seed", type=int, help="in place of the job's")
    parser.add_argument("--trained", metavar="FOLDER", help="take the training of the run in this folder")


def load_job(arguments: Namespace) -> "Job":
    from partonic.job import Job

    changes = {"seed": arguments.seed, "trained": arguments.trained}
    return Job.load(arguments.job, **{key: value for key, value in changes.items() if value is not None})
