"""alpha_s(Q) in a kernel, for LHAPDF's three types: "ipol", "ode" and "analytic"."""

import functools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from partonic_kernels import ir
from partonic_kernels.errors import InputError
from partonic_kernels.ir import F64, Scalar
from partonic_kernels.sampling.pdf.files import Info
from partonic_kernels.sampling.pdf.running import Running
from partonic_kernels.sampling.pdf.splines import Knots, cubic, cubic_pieces


def alpha_s(k: ir.Kernel, members: Sequence[Info], member: Scalar, q2: Scalar) -> Scalar:
    """The coupling of `members[member]`. It is infinite at the Landau pole and below."""
    kind = members[0].word("AlphaS_Type")
    if kind == "analytic":
        return _analytic(k, members, member, q2)
    if kind not in ("ipol", "ode"):
        raise InputError(f"{members[0].source} has AlphaS_Type: {kind}; supported are ipol, ode and analytic")
    curves = [_listed(info) if kind == "ipol" else Running(info).solve() for info in members]
    if any(not np.array_equal(knots, curves[0][0]) for knots, _ in curves):
        raise InputError(f"the members of {members[0].source} differ in their alpha_s knots")
    return _interpolated(k, curves[0][0], np.array([values for _, values in curves]), member, q2)


@functools.lru_cache(maxsize=256)
def two_loop(at_z_mass: float) -> Info:
    """The coupling that MadGraph uses without LHAPDF: at most five flavours, and no step at a threshold."""
    masses = {"MDown": 0, "MUp": 0, "MStrange": 0, "MCharm": 1.42, "MBottom": 4.7, "MTop": 173}
    entries = {"AlphaS_OrderQCD": 2, "MZ": 91.188, "AlphaS_MZ": at_z_mass, **masses}
    source = f"alpha_s(M_Z) = {at_z_mass}"
    q2, values = Running(Info(source, entries | {"AlphaS_Qs": np.geomspace(0.9, 1e7, 400).tolist()})).solve()
    return Info(
        source, {"AlphaS_Type": "ipol", "AlphaS_Qs": np.sqrt(q2).tolist(), "AlphaS_Vals": values.tolist()}
    )


def _listed(info: Info) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    q, values = info.numbers("AlphaS_Qs"), info.numbers("AlphaS_Vals")
    if len(q) != len(values) or len(q) < 2 or not 0 < q[0] < q[-1] or min(np.diff(q)) < 0 or min(values) <= 0:
        raise InputError(f"{info.source} needs rising AlphaS_Qs, and a positive AlphaS_Vals entry for each")
    return q * q, values


def _interpolated(
    k: ir.Kernel, knots: NDArray[np.float64], values: NDArray[np.float64], member: Scalar, q2: Scalar
) -> Scalar:
    """Cubic in log Q^2; a power of Q^2 below the knots, and frozen above them."""
    second = np.flatnonzero(knots > knots[0])[0]
    slopes = np.log(values[:, second] / values[:, 0]) / math.log(knots[second] / knots[0])
    axis, pieces = Knots(k, knots), k.table(cubic_pieces(np.log(knots), values), F64)
    low, high = axis.values[0], axis.values[axis.intervals]
    number, t = axis.place(ir.minimum(ir.maximum(q2, low), high))
    value = cubic(pieces, 4 * (member * axis.intervals + number), t)
    result = k.variable(ir.where(ir.fabs(value) >= 2, math.inf, value))
    with k.when(q2 < low):
        result.set(result.get() * ir.power(q2 / low, k.table(slopes, F64)[member]))
    return result.get()


def _analytic(k: ir.Kernel, members: Sequence[Info], member: Scalar, q2: Scalar) -> Scalar:
    """The expansion in 1 / log(Q^2 / Lambda^2), as in the QCD review of the Particle Data Group."""
    running = Running(members[0])
    if running.loops == 0:
        return 0.118
    rows, thresholds = zip(*(Running(info).lambdas() for info in members), strict=True)
    table, limits = k.table(rows, F64), k.table(thresholds, F64)
    row: Scalar = 0
    for quark in range(6):
        row = ir.where(limits[6 * member + quark] < q2, quark + 1, row)
    lambda2, *beta = (table[5 * (7 * member + row) + column] for column in range(5))
    b1, b2, b3 = (beta[n] / beta[0] for n in (1, 2, 3))
    t = ir.log(q2 / lambda2)
    a, log = 1 / (beta[0] * t), ir.log(t)
    terms = [
        1.0,
        -b1 * log,
        b1 * b1 * (log * log - log - 1) + b2,
        -(b1**3) * (log**3 - 2.5 * log * log - 2 * log + 0.5) - 3 * b1 * b2 * log + 0.5 * b3,
    ]
    series = sum(term * ir.power(a, n) for n, term in enumerate(terms[: running.loops], 1))
    return ir.where(q2 <= lambda2, math.inf, series)
