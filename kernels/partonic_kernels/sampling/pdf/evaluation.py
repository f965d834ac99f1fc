"""One member of a set, evaluated over flat arrays."""

import functools
from typing import Any

from partonic_kernels import ir
from partonic_kernels.backends import Backend, Launcher
from partonic_kernels.ir import F64, I32, I64, Scalar
from partonic_kernels.sampling.pdf.coupling import alpha_s
from partonic_kernels.sampling.pdf.densities import Densities
from partonic_kernels.sampling.pdf.files import GLUON, Member


def densities(backend: Backend, member: Member, pid: Any, x: Any, q: Any) -> Any:
    """x f(x, Q), and zero for a flavour that the set lacks. Each array has one element or as many as any."""
    return _evaluate(backend, _density_kernel(backend, member), pid=pid, x=x, q=q)


def couplings(backend: Backend, member: Member, q: Any) -> Any:
    """alpha_s(Q)."""
    return _evaluate(backend, _coupling_kernel(backend, member), q=q)


def _evaluate(backend: Backend, launch: Launcher, **arrays: Any) -> Any:
    size = max(map(len, arrays.values())) if all(map(len, arrays.values())) else 0
    steps = {f"{name} step": int(len(array) > 1) for name, array in arrays.items()}
    out = backend.xp.empty(size)
    launch(size, out=out, **arrays, **steps)
    return out


def _read(k: ir.Kernel, name: str, dtype: ir.DType) -> ir.Value:
    return k.input(name, dtype)[k.index * k.scalar(f"{name} step", I64)]


@functools.lru_cache(maxsize=128)
def _density_kernel(backend: Backend, member: Member) -> Launcher:
    k = ir.Kernel("densities")
    pid, x, q = _read(k, "pid", I32), _read(k, "x", F64), _read(k, "q", F64)
    codes, pdg = k.table(member.flavours, I32), ir.where(pid == 0, GLUON, pid)
    grid: Scalar = -1
    for number in range(len(member.flavours)):
        grid = ir.where(codes[number] == pdg, number, grid)
    grids = Densities(k, [member], member.flavours)
    value = grids.value(ir.maximum(grid, 0), grids.point(x, q * abs(q)))
    k.output("out", F64)[k.index] = ir.where(grid < 0, 0.0, value)
    return backend.compile(k)


@functools.lru_cache(maxsize=128)
def _coupling_kernel(backend: Backend, member: Member) -> Launcher:
    k = ir.Kernel("couplings")
    q = _read(k, "q", F64)
    k.output("out", F64)[k.index] = alpha_s(k, [member.info], 0, q * abs(q))
    return backend.compile(k)
