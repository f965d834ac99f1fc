"""From an engine to a shared library."""

import logging
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from partonic_kernels.amplitude.engine import Engine
from partonic_kernels.amplitude.handover import EVENTS_SIDE_BY_SIDE
from partonic_kernels.amplitude.kinematics import COLUMNS, PRECISIONS
from partonic_kernels.amplitude.syntax import describe
from partonic_kernels.errors import InputError, PartonicError
from partonic_kernels.export.architectures import Architecture
from partonic_kernels.export.c_syntax import braces, number
from partonic_kernels.export.model_source import ModelSource
from partonic_kernels.export.plans_source import CpuVariant, CudaVariant, Variant, plans_source
from partonic_kernels.model.formulas import CANCELLED
from partonic_kernels.model.slha import MAX_CARD_BYTES

RUNTIME = Path(__file__).parent / "runtime"
_COMMON = ("interface.c", "evaluate.c", "card.c")
_OPTIONS = "-std=gnu11 -O1 -ffp-contract=off -fPIC -shared -pthread -Wl,--version-script=symbols,-z,defs"
# Only the interface is visible and calls stay within the library, so one program can load many of them.
_SYMBOLS = "{ global: umami_*; local: *; };"
_log = logging.getLogger("partonic")


def find_compiler() -> list[str]:
    if sys.platform != "linux":
        raise PartonicError("libraries can be exported only on Linux")
    name, *options = shlex.split(os.environ.get("CC", "")) or ["cc"]
    path = shutil.which(name)
    if path is None:
        raise PartonicError(
            f"an export needs a C compiler, and {name!r} is not found: install one, or set CC"
        )
    return [os.path.abspath(path), *options]


def _modes(engine: Engine, architecture: Architecture, diagrams: bool) -> list[str]:
    try:
        if diagrams:
            engine.plan_for("channels", architecture.target)
    except InputError as error:
        _log.warning(f"the library will give no outputs for diagrams, since {error}")
        diagrams = False
    return ["sum", "detail", *["channels"] * diagrams]


def build_library(
    engine: Engine, model: ModelSource, architectures: Sequence[Architecture], diagrams: bool
) -> tuple[bytes, bool]:
    """The library's file, and whether it has the outputs for diagrams, which have a size limit."""
    compiler, device = find_compiler(), architectures[0].backend.name
    modes = _modes(engine, architectures[0], diagrams)
    with tempfile.TemporaryDirectory(prefix="partonic-") as name:
        folder, variants = Path(name), list[Variant]()
        for architecture in architectures:
            plans = {mode: engine.plan_for(mode, architecture.target) for mode in modes}
            variants.append((CudaVariant if device == "cuda" else CpuVariant)(architecture, plans, folder))
        sizes = model.sizes | {
            "LEGS": len(engine.masses),
            "HELICITIES": len(engine.helicities),
            "COLOUR_FLOWS": len(engine.colour_flows),
            "DIAGRAMS": len(engine.channels) if "channels" in modes else 0,
            "EXPORTED_MASSES": braces(map(number, engine.masses)),
            "SCALE": number(1 / engine.skeleton.denominator),
            "CURRENT_BYTES": PRECISIONS[engine.precision][1].numpy.itemsize,
            "VARIANTS": len(variants),
            "MOST_KERNELS": max(len(variant.kernels) for variant in variants),
            "COLUMNS": COLUMNS,
            "EVENTS_SIDE_BY_SIDE": EVENTS_SIDE_BY_SIDE,
            "CANCELLED": CANCELLED,
            "MOST_CARD_BYTES": MAX_CARD_BYTES,
        }
        generated = {
            "sizes.h": "".join(f"#define {key} {value}\n" for key, value in sizes.items()),
            "model.c": model.text(),
            "plans.c": plans_source(variants, describe(engine.process, engine.model)),
            "symbols": _SYMBOLS,
        }
        for file, text in generated.items():
            (folder / file).write_text(text, encoding="ascii")
        sources = [*(RUNTIME / file for file in (*_COMMON, f"{device}.c")), *sorted(folder.glob("*.[co]"))]
        files = [path.name if path.parent == folder else str(path) for path in sources]
        command = [*compiler, *_OPTIONS.split(), "-Wl,-Bsymbolic", "-I.", f"-I{RUNTIME}", *files]
        done = subprocess.run(
            [*command, "-lm", "-ldl", "-o", "library.so"], cwd=folder, capture_output=True, errors="replace"
        )
        if done.returncode:
            lines = done.stderr.splitlines() or [f"exit status {done.returncode}"]
            cause = next((line for line in lines if "error" in line), lines[-1])
            raise PartonicError(f"{compiler[0]} could not build the library: {cause[:300]}")
        return (folder / "library.so").read_bytes(), "channels" in modes
