"""Rounded lab momenta made exact in the partonic rest frame, where a file's helicities are defined."""

import functools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from partonic_kernels import ir
from partonic_kernels.backends import Launcher, get_backend
from partonic_kernels.ir import BOOL, F64, I64, Scalar
from partonic_kernels.ir.functions import fabs

ROUNDING = 1e-4
"""The relative error of an energy or a momentum balance that is put down to a file's few digits."""


def rest_frame(
    momenta: NDArray[np.float64], rows: NDArray[np.int64], masses: Sequence[float], incoming: int
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """The events `momenta[rows]` on shell and at rest, and whether each was physical but for rounding."""
    result, physical = np.empty((*rows.shape, 4)), np.empty(len(rows), bool)
    arrays = {"lab": momenta, "rows": rows, "masses": np.array(masses, float)}
    _kernel(len(masses), incoming)(len(rows), result=result, physical=physical, **arrays)
    return result, physical


def _dot(a: Sequence[Scalar], b: Sequence[Scalar]) -> Scalar:
    return a[1] * b[1] + a[2] * b[2] + a[3] * b[3]


@functools.cache
def _kernel(legs: int, incoming: int) -> Launcher:
    k = ir.Kernel("rest_frame")
    lab, rows, table = k.input("lab", F64), k.input("rows", I64), k.input("masses", F64)
    squares = [table[leg] * table[leg] for leg in range(legs)]

    def on_shell(p: Sequence[Scalar], leg: int) -> list[Scalar]:
        return [ir.sqrt(_dot(p, p) + squares[leg]), *p[1:]]

    given = [[lab[4 * rows[legs * k.index + leg] + c] for c in range(4)] for leg in range(legs)]
    exact = [on_shell(p, leg) for leg, p in enumerate(given)]
    before, total = (
        [sum(p[c] for p in side) for c in range(4)] for side in (exact[:incoming], exact[incoming:])
    )
    errors = [(p[0] - q[0], q[0]) for p, q in zip(given, exact, strict=True)]
    errors += [(a - b, total[0]) for a, b in zip(before, total, strict=True)]
    mass = ir.sqrt(total[0] * total[0] - _dot(total, total))
    physical = mass > 0
    for error, size in errors:
        physical &= fabs(error) <= ROUNDING * size
    k.output("physical", BOOL)[k.index] = physical

    def boosted(leg: int) -> list[Scalar]:
        p = exact[leg]
        shift = (_dot(p, total) / (total[0] + mass) - p[0]) / mass
        return on_shell([p[c] + shift * total[c] for c in range(4)], leg)

    beams: list[list[Scalar]] = [[mass, 0.0, 0.0, 0.0]]
    if incoming == 2:
        energy, axis = (mass + (squares[0] - squares[1]) / mass) / 2, boosted(0)
        stretch = ir.sqrt(ir.maximum(energy * energy - squares[0], 0.0) / _dot(axis, axis))
        beams = [on_shell([sign * stretch * c for c in axis], leg) for leg, sign in enumerate((1, -1))]
    result = k.output("result", F64)
    for leg, p in enumerate([*beams, *map(boosted, range(incoming, legs))]):
        for c in range(4):
            result[4 * (legs * k.index + leg) + c] = p[c]
    return get_backend("cpu").compile(k)
