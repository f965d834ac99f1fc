"""x f(x, Q) in a kernel, interpolated and extrapolated as by LHAPDF."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from partonic_kernels import ir
from partonic_kernels.errors import InputError
from partonic_kernels.ir import F64, I32, I64, Scalar
from partonic_kernels.sampling.pdf.files import Info, Member
from partonic_kernels.sampling.pdf.splines import Knots, cubic, cubic_pieces

_FLOORS = {"0": -math.inf, "1": 0.0, "2": 1e-10}


class Rules(NamedTuple):
    interpolator: str
    extrapolator: str
    floor: float


def rules(info: Info) -> Rules:
    """What the set asks for, if it is supported."""
    supported = {
        "Interpolator": ["logcubic", "log"],
        "Extrapolator": ["continuation", "nearest", "error"],
        "ForcePositive": list(_FLOORS),
    }
    for key, choices in supported.items():
        if info.word(key) not in choices:
            raise InputError(f"{info.source} has {key}: {info.word(key)}; supported are {', '.join(choices)}")
    return Rules(info.word("Interpolator"), info.word("Extrapolator"), _FLOORS[info.word("ForcePositive")])


class Point(NamedTuple):
    """What all flavours at one (x, Q^2) have in common."""

    x: Scalar
    q2: Scalar
    cell: Scalar
    t: Scalar
    below: Scalar
    low: Scalar
    high: Scalar
    above: Scalar
    """These four are the weights of the Q knots around the point."""


class Densities:
    """Some flavours of some members, each pair being one numbered grid, member by member.

    A grid holds a cubic in log x for each x interval and Q knot, so a value takes 16 adjacent numbers.
    """

    def __init__(self, k: ir.Kernel, members: Sequence[Member], flavours: Sequence[int]) -> None:
        first = members[0]
        self._kernel, self._rules = k, rules(first.info)
        self._x, self._q2 = Knots(k, first.x), Knots(k, first.q2)
        self._row = 4 * (len(first.q2) + 2)
        self._grid_size = self._row * self._x.intervals

        widths = np.diff(np.log(first.q2))
        before, after = np.append(0, widths[:-1]), np.append(widths[1:], 0)
        if self._rules.interpolator == "log":
            before, after = 0 * before, 0 * after
        self._before = k.table(np.divide(widths, 2 * before, out=0 * widths, where=before > 0), F64)
        self._after = k.table(np.divide(widths, 2 * after, out=0 * widths, where=after > 0), F64)
        # A subgrid with two Q knots is linear in log x as well.
        straight = np.flatnonzero((before == 0) & (after == 0) & (widths > 0))
        straight = np.union1d(straight, straight + 1)

        table = np.zeros((len(members), len(flavours), self._x.intervals, len(first.q2) + 2, 4))
        for grids, member in zip(table, members, strict=True):
            values = member.values[[first.flavours.index(code) for code in flavours]].transpose(0, 2, 1)
            pieces = cubic_pieces(np.log(first.x), values)
            pieces[..., 1][:, straight] = np.diff(values[:, straight])
            pieces[:, straight, :, 2:] = 0
            grids[:, :, 1:-1] = pieces.transpose(0, 2, 1, 3)
        self._table = k.table(table, F64)

    def point(self, x: Scalar, q2: Scalar) -> Point:
        """Off the grid, the nearest place on it stands in, until `value` extrapolates."""
        return self._place(_inside(self._x, x), _inside(self._q2, q2))._replace(x=x, q2=q2)

    def value(self, grid: Scalar, point: Point) -> Scalar:
        """x f; NaN above the last x knot, for Q^2 < 0, and off the grid if the set forbids extrapolation."""
        k, (x, q2) = self._kernel, point[:2]
        result = k.variable(self._interpolated(grid, point))
        with k.when(~k.constant((_inside(self._x, x) == x) & (_inside(self._q2, q2) == q2), ir.BOOL)):
            known = (x >= 0) & (x <= 1) & (q2 >= 0) & (self._rules.extrapolator != "error")
            if self._rules.extrapolator == "continuation":
                result.set(self._continued(grid, x, q2))
                known = known & (x <= self._x.values[self._x.intervals])
            result.set(ir.where(known, result.get(), math.nan))
        return result.get() if math.isinf(self._rules.floor) else ir.maximum(result.get(), self._rules.floor)

    def _place(self, x: Scalar, q2: Scalar) -> Point:
        (column, t), (row, u) = self._x.place(x), self._q2.place(q2)
        before, after = self._before[row], self._after[row]
        rise, leaving, arriving = u * u * (3 - 2 * u), u * (1 - u) * (1 - u), u * u * (u - 1)
        chord = rise + leaving * ir.where(before > 0, 0.5, 1.0) + arriving * ir.where(after > 0, 0.5, 1.0)
        low, high = leaving * before, arriving * after
        return Point(x, q2, column * self._row + 4 * row, t, -low, 1 - chord + low, chord - high, high)

    def _interpolated(self, grid: Scalar, point: Point) -> Scalar:
        first = ir.cast(grid, I64) * self._grid_size + ir.cast(point.cell, I64)
        return sum(w * cubic(self._table, first + 4 * knot, point.t) for knot, w in enumerate(point[-4:]))

    def _continued(self, grid: Scalar, x: Scalar, q2: Scalar) -> Scalar:
        """From four places on the grid: the last two knots, or 1% above the lowest Q^2, on each axis."""
        k, xs, q2s = self._kernel, self._x.values, self._q2.values
        small, low, high = x < xs[0], q2 < q2s[0], q2 > q2s[self._q2.intervals]
        near = _inside(self._x, x), _inside(self._q2, q2)
        far = xs[1], ir.where(low, 1.01 * q2s[0], q2s[self._q2.intervals - 1])
        corners = [k.variable(0.0) for _ in range(4)]
        for corner in k.range(4):
            place = (ir.where((corner >> axis & 1) == 1, far[axis], near[axis]) for axis in (0, 1))
            value = self._interpolated(grid, self._place(*place))
            for number, variable in enumerate(corners):
                variable.set(ir.where(corner == ir.cast(number, I32), value, variable.get()))
        f00, f10, f01, f11 = (variable.get() for variable in corners)

        def along_x(first: Scalar, second: Scalar) -> Scalar:
            return ir.where(small, _line(ir.log(x / xs[0]) / ir.log(xs[1] / xs[0]), first, second), first)

        def along_q2(first: Scalar, second: Scalar) -> Scalar:
            return ir.where(
                high, _line(ir.log(q2 / near[1]) / ir.log(far[1] / near[1]), first, second), first
            )

        edge, above = along_x(along_q2(f00, f01), along_q2(f10, f11)), along_x(f01, f11)
        anomalous = ir.where(ir.fabs(edge) >= 1e-5, ir.maximum(100 * (above - edge) / edge, -2.5), 1.0)
        ratio = q2 / q2s[0]
        return ir.where(low, edge * ir.power(ratio, anomalous * ratio + 1 - ratio), edge)


def _inside(knots: Knots, value: Scalar) -> Scalar:
    return ir.clip(value, knots.values[0], knots.values[knots.intervals])


def _line(t: Scalar, first: Scalar, second: Scalar) -> Scalar:
    """Through two values, straight in their logarithms where both are well above zero."""
    positive = (first > 1e-3) & (second > 1e-3)
    return ir.where(positive, first * ir.power(second / first, t), first + t * (second - first))
