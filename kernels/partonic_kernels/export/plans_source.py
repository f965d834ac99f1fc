"""plans.c and the machine code that it refers to: each architecture's kernels, constants and plans."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partonic_kernels import ir
from partonic_kernels.amplitude import evaluator
from partonic_kernels.amplitude.planner import Plan, Rows
from partonic_kernels.backends import Program
from partonic_kernels.backends.cache import cached
from partonic_kernels.backends.cpu import compile_object
from partonic_kernels.export.architectures import Architecture
from partonic_kernels.export.c_syntax import braces, number, string
from partonic_kernels.export.readout import readout_kernels

_SCALARS = {ir.F64: "double", ir.I64: "int64_t", ir.I32: "int32_t", ir.BOOL: "bool"}
_MOST_LANES = 16
_LARGEST_PIECE = 1 << 30


def _fields(**fields: object) -> str:
    return braces(f".{name} = {value}" for name, value in fields.items())


class Variant(ABC):
    """Writes one architecture's binary files into `folder`, and collects its `lines` of C."""

    def __init__(self, architecture: Architecture, plans: Mapping[str, Plan], folder: Path) -> None:
        self.architecture, self.folder = architecture, folder
        self.prefix = f"level{architecture.level}"
        self.lines: list[str] = []
        self.kernels: list[str] = []
        """An entry of `struct cuda_kernel` for each kernel."""
        self._constants = bytearray()
        self._terms: list[str] = []
        self._parameters = 0

        readout = {k.name: self._launcher(architecture.backend.render(k)) for k in readout_kernels()}
        described = braces(f"[{mode.upper()}] = {self._plan(plan)}" for mode, plan in plans.items())
        self.initialiser = _fields(
            level=architecture.level,
            constants=self.embed(f"{self.prefix}_constants", bytes(self._constants)),
            constant_bytes=len(self._constants),
            parameter_count=self._parameters or 1,
            term_count=len(self._terms),
            terms=f"(const struct term[]){braces(self._terms)}",
            kernel_count=len(self.kernels),
            kernels=f"(const struct cuda_kernel[]){braces(self.kernels)}",
            plans=described,
            **readout,
        )

    @abstractmethod
    def launch(self, name: str, program: Program, arguments: list[tuple[str, str]]) -> str:
        """Compile a kernel, and give the statements that run it on these types and expressions."""

    def embed(self, name: str, content: bytes) -> str:
        (self.folder / f"{name}.bin").write_bytes(content)
        assembly = f'.pushsection .rodata\n.balign 256\n{name}:\n.incbin "{name}.bin"\n.popsection'
        self.lines.append(
            f'__asm__({string(assembly)});\nextern const char {name}[] __attribute__((visibility("hidden")));'
        )
        return name

    def _constant(self, array: NDArray[Any]) -> int:
        place = len(self._constants)
        self._constants += array.tobytes() + bytes(-array.nbytes % 256)
        return place

    def _launcher(self, program: Program) -> str:
        name, arguments = f"{self.prefix}_kernel{len(self.kernels)}", []
        for argument in program.arguments:
            kind = _SCALARS[argument.dtype] if argument.role == "scalar" else "const void *"
            table = program.tables.get(argument.name)
            member = argument.name if table is None else f"constants + {self._constant(table)}"
            arguments.append((kind, f"a->{member}"))
        body = self.launch(name, program, arguments)
        self.lines.append(f"static bool launch_{name}(const struct arguments *a) {{\n{body}\n}}")
        return f"launch_{name}"

    def _rows(self, rows: Rows) -> str:
        first = self._constant(np.asarray(rows.first, np.int32))
        return braces([first, len(rows.first), rows.turns, rows.step, evaluator.fallback(rows)])

    def _plan(self, plan: Plan) -> str:
        start = self._parameters
        for own, parameter in enumerate(plan.parameters):
            self._terms += [braces([start + own, place, number(factor)]) for place, factor in parameter]
        self._parameters += len(plan.parameters)
        quantities = evaluator.quantities(plan)
        quantities.pop("flows", None)
        scratch_bytes = evaluator.SCRATCH_BYTES[self.architecture.backend.name]
        on_cpu = self.architecture.backend.name == "cpu"
        return _fields(
            **dict(zip(("first", "second"), map(self._launcher, plan.programs), strict=False)),
            parameters=start,
            piece=min(evaluator.piece_size(plan, scratch_bytes), _LARGEST_PIECE),
            prepared_rows=plan.prepared_rows,
            result_rows=plan.result_rows,
            scratch_bytes=on_cpu * _MOST_LANES * plan.programs[-1].scratch_bytes,
            is_direct=int(evaluator.is_direct(plan)),
            **{name.replace(" ", "_"): self._rows(rows) for name, rows in quantities.items()},
        )


class CpuVariant(Variant):
    def launch(self, name: str, program: Program, arguments: list[tuple[str, str]]) -> str:
        processor = self.architecture.name
        code = cached(
            f"{processor} {name} {program.source}",
            lambda: compile_object(program.source, processor, "", name),
        )
        (self.folder / f"{name}.o").write_bytes(code)
        self.kernels.append("{0}")
        kinds, values = (", ".join(column) for column in zip(*arguments, strict=True))
        self.lines.append(f"void {name}(int64_t, void *, void *, {kinds});")
        return f"{name}(a->size, NULL, a->scratch, {values});\nreturn true;"


class CudaVariant(Variant):
    def launch(self, name: str, program: Program, arguments: list[tuple[str, str]]) -> str:
        from partonic_kernels.backends import nvrtc

        team, place = program.team, len(self.kernels)
        copies, lanes = (team.copies, team.lanes) if team else (1, program.threads)
        image = self.embed(name, nvrtc.cubin(program.source, self.architecture.name))
        self.kernels.append(
            braces([image, string(f"partonic_{program.name}"), program.scratch_bytes * lanes])
        )
        everything = [("int64_t", "a->size"), ("void *", "NULL"), *arguments]
        pointers = braces(f"&({kind}){{{value}}}" for kind, value in everything)
        blocks = f"(a->size * {copies} + {lanes - 1}) / {lanes}"
        return f"return device_launch(a, {place}, {blocks}, {program.threads}, (void *[]){pointers});"


def plans_source(variants: list[Variant], process: str) -> str:
    lines = [
        '#include "library.h"',
        f"const char process_name[] = {string(process)};",
        f"const char architectures[] = {string(' and '.join(v.architecture.name for v in variants))};",
        *(line for variant in variants for line in variant.lines),
        f"const struct variant variants[] = {braces(variant.initialiser for variant in variants)};",
    ]
    return "\n".join(lines) + "\n"
