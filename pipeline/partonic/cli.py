"""The `partonic` command. Each subcommand's module has `add_arguments(parser)` and `main(arguments)`."""

import argparse
import importlib
import logging
import signal
import sys
from collections.abc import Callable, Sequence
from types import FrameType

from partonic import __version__
from partonic_kernels.errors import InputError, PartonicError

COMMANDS = {
    "run": ("partonic.commands.run", "run a job on this machine or on a Dask scheduler"),
    "submit": ("partonic.commands.submit", "run a job in a Slurm allocation"),
    "status": ("partonic.commands.status", "report on the run in an output folder"),
    "merge": ("partonic.commands.merge", "combine finished runs of one job with different seeds"),
    "reweight": ("partonic.commands.reweight", "give existing events weights for other parameter cards"),
    "import": ("partonic.commands.import_cards", "write the job file that MadGraph's cards describe"),
    "export": ("partonic.commands.export", "build a matrix element as a library for C, C++ and Fortran"),
    "example": ("partonic.commands.example", "print an example job file"),
    "info": ("partonic.commands.info", "show devices, versions, the cache and what is missing"),
}


class Stopped(KeyboardInterrupt):
    """A signal asked the process to end. Like Ctrl-C, it unwinds the run, which saves its checkpoint."""


def _stop(number: int, frame: FrameType | None) -> None:
    # Slurm follows its warning with SIGTERM, which must not cut the checkpoint short.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise Stopped(number)


def guarded(action: Callable[[], object], signals: Sequence[int] = (signal.SIGTERM,)) -> int:
    """Do `action` and give the exit status, with one line on stderr for an error that is not a bug."""
    logging.getLogger("partonic").addHandler(handler := logging.StreamHandler())
    handler.setFormatter(logging.Formatter("partonic: %(message)s"))
    handlers = {number: signal.signal(number, _stop) for number in signals}
    try:
        action()
    except (PartonicError, OSError) as error:
        print("partonic: error:", *str(error).splitlines(), file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt as stop:
        print(
            "partonic: stopped;", *getattr(stop, "__notes__", ["nothing more was written"]), file=sys.stderr
        )
        return 128 + int(stop.args[0] if stop.args else signal.SIGINT)
    finally:
        logging.getLogger("partonic").removeHandler(handler)
        for number, earlier in handlers.items():
            signal.signal(number, earlier)
    return 0


def main(argv: Sequence[str] | None = None) -> None:
    argv = sys.argv[1:] if argv is None else argv
    parser = argparse.ArgumentParser(
        prog="partonic", description="Leading-order collider simulation on GPUs and CPUs."
    )
    parser.add_argument("--version", action="version", version=f"partonic {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, (module, purpose) in COMMANDS.items():
        subparser = commands.add_parser(name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}.")
        if name in argv[:1]:
            command = importlib.import_module(module)
            command.add_arguments(subparser)
    arguments = parser.parse_args(argv)
    sys.exit(guarded(lambda: command.main(arguments)))
