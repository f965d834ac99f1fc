"""`partonic.export`: a library for host programs, and the files that go with it."""

import logging
import os
import re
from collections.abc import Sequence
from pathlib import Path

from partonic import __version__
from partonic.arrays.matrix_element import MatrixElement
from partonic.files import atomic, write_json
from partonic_kernels.amplitude.syntax import describe
from partonic_kernels.backends import gpu_present
from partonic_kernels.errors import InputError, unknown
from partonic_kernels.export.architectures import choose
from partonic_kernels.export.library import RUNTIME, build_library
from partonic_kernels.export.model_source import ModelSource
from partonic_kernels.model import format_param_card
from partonic_kernels.model.loading import load_definition

FORMAT_VERSION = 1
_log = logging.getLogger("partonic")


def _library_path(output: Path, process: str, device: str) -> Path:
    if output.suffix == ".so":
        return output
    signs = {ord(sign): letter for sign, letter in zip("~+-/", "xpm_", strict=True)} | {ord(" "): None}
    name = re.sub(r"\W+", "_", process.translate(signs), flags=re.ASCII).strip("_")
    return output / f"lib{name[:200]}_{device}.so"


def export(
    process: str,
    output: str | os.PathLike[str] = "export",
    *,
    device: str = "auto",
    model: str | os.PathLike[str] = "sm",
    param_card: str | os.PathLike[str] | None = None,
    widths: str = "auto",
    precision: str = "double",
    flavours: int = 4,
    restriction: str | None = None,
    architectures: str | Sequence[str] = (),
    diagrams: bool = True,
) -> Path:
    """Build a shared library with MadGraph7's UMAMI C interface, and return its path.

    `output` is a folder, or the library's own path if it ends in ".so". Beside the library go a C header, a
    Fortran module, the parameter card, and a JSON file that says what each index stands for. `device` is
    "cpu", "cuda" (which needs no GPU here) or "auto"; `architectures` are such as "x86-64-v3" or "sm_90".
    `diagrams=False` leaves out the outputs for diagrams, which saves time. The rest is as in `MatrixElement`.
    """
    if device not in ("auto", "cpu", "cuda"):
        raise unknown("device", device, ("auto", "cpu", "cuda"))
    device = ("cuda" if gpu_present() else "cpu") if device == "auto" else device
    chosen = choose(device, [architectures] if isinstance(architectures, str) else architectures)
    element = MatrixElement(
        process, model, param_card, widths, precision, "cpu", flavours=flavours, restriction=restriction
    )
    name = describe(element.process, element.model)
    path = _library_path(Path(output).expanduser().absolute(), name, device)
    if path.is_dir() or path.parent.is_file():
        raise InputError(f"{output} must be a folder, or the path of a file that ends in .so")
    path.parent.mkdir(parents=True, exist_ok=True)

    source = ModelSource(element, load_definition(model, restriction), widths, flavours)
    library, diagrams = build_library(element, source, chosen, diagrams)
    files = {path: library} | {path.parent / f.name: f.read_bytes() for f in RUNTIME.glob("partonic_umami.*")}
    card, text = path.with_suffix(".dat"), format_param_card(element.model).encode()
    if not card.exists():
        files[card] = text
    elif card.read_bytes() != text and not (param_card and card.samefile(os.path.expanduser(param_card))):
        _log.warning(f"{card} is left as it is, and is not the card of this export")
    for file, content in files.items():
        with atomic(file) as partial:
            partial.write_bytes(content)
    channels = element.channels if diagrams else ()
    description = {
        "format_version": FORMAT_VERSION,
        "partonic": __version__,
        "process": name,
        "model": element.model.name,
        "widths": widths,
        "precision": precision,
        "device": device,
        "architectures": [architecture.name for architecture in chosen],
        "pdg": element.process.pdg,
        "helicities": element.helicities.tolist(),
        "colour_flows": element.colour_flows.tolist(),
        "diagrams": [[line._asdict() for line in channel.propagators] for channel in channels],
    }
    write_json(path.with_suffix(".json"), description)
    return path
