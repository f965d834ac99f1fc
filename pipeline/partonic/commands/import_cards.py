"""`partonic import`."""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("proc_card", type=Path, help="such as Cards/proc_card_mg5.dat")
    parser.add_argument("run_card", type=Path)
    parser.add_argument("param_card", type=Path, nargs="?", help="default: the model's own values")
    parser.add_argument(
        "--output",
        "-o",
        type=Path,
        default=Path("job.toml"),
        metavar="FILE",
        help="default: %(default)s; - prints it",
    )
    parser.add_argument("--model", metavar="FOLDER", help="the UFO model that the process card imports")


def main(arguments: Namespace) -> None:
    from partonic.files import atomic
    from partonic.formats.madgraph.importing import import_cards
    from partonic.job_file import to_toml
    from partonic_kernels.errors import InputError

    job = import_cards(arguments.proc_card, arguments.run_card, arguments.param_card, model=arguments.model)
    keys, path = job.settings(), arguments.output
    if path == Path("-"):
        print(to_toml(keys), end="")
        return
    if job.param_card and Path(job.param_card).is_relative_to(path.absolute().parent):
        keys["param_card"] = os.path.relpath(job.param_card, path.absolute().parent)
    text = to_toml(keys)
    if path.exists() and path.read_bytes() != text.encode():
        raise InputError(f"{path} already exists; remove it, or name another file with --output")
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8")
    print(f"Wrote {path}. Run it with: partonic run {path} --output out/")
