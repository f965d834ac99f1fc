"""A batch of points in memory: one array with a column for each point."""

import enum
import functools
from collections.abc import Sequence
from typing import Any

from partonic_kernels import ir
from partonic_kernels.analysis.momentum import Momentum
from partonic_kernels.ir import F64, I64, Scalar


class Row(enum.IntEnum):
    FRACTION_1 = 0
    FRACTION_2 = 1
    """The shares of their beams' momenta that legs 1 and 2 have."""
    BOOST = 2
    """exp(rapidity) of the partons in the lab; negative if leg 1 is from beam 2; 0 if rejected."""
    RENORMALISATION = 3
    FACTORISATION_1 = 4
    FACTORISATION_2 = 5
    """Those of legs 1 and 2. They differ only if the scale is that of a clustering."""
    MOMENTA = 6
    """From here, (E, px, py, pz) of each leg in the partonic rest frame, with leg 1 along +z."""


class Points:
    """The kernel's argument `points`, which has as many columns as the launch has events."""

    def __init__(self, k: ir.Kernel, writable: bool = False) -> None:
        self._kernel = k
        self._array = k.output("points", F64) if writable else k.input("points", F64)

    def __getitem__(self, row: Scalar) -> ir.Value:
        return self._array[place(self._kernel, row)]

    def __setitem__(self, row: Scalar, value: Scalar) -> None:
        self._array[place(self._kernel, row)] = value

    @functools.cached_property
    def boost(self) -> ir.Value:
        """As it was when first read."""
        return self[Row.BOOST]

    def momentum(self, leg: Scalar) -> list[Scalar]:
        return [self[Row.MOMENTA + 4 * leg + component] for component in range(4)]

    def in_lab(self, leg: Scalar, mass: Scalar) -> Momentum:
        """If leg 1 is from beam 2 the point is turned about the x axis, which keeps its helicities."""
        boost, (e, px, py, pz) = self.boost, self.momentum(leg)
        py, pz = ir.where(boost < 0, -py, py), ir.where(boost < 0, -pz, pz)
        plus, minus = light_cone([e, px, py, pz], mass)
        plus, minus = plus * abs(boost), minus * (1 / abs(boost))
        return Momentum(0.5 * (plus + minus), px, py, 0.5 * (plus - minus), on_shell=mass)


def place(k: ir.Kernel, row: Scalar) -> Scalar:
    """Where this event's entry of a row is, in any array with a column for each event."""
    return k.size * ir.cast(row, I64) + k.index


def light_cone(momentum: Sequence[Scalar], mass: Scalar) -> tuple[Scalar, Scalar]:
    """E + pz and E - pz, both to full relative precision."""
    e, px, py, pz = momentum
    larger = e + ir.fabs(pz)
    smaller = (mass * mass + px * px + py * py) / larger
    return ir.where(pz < 0, smaller, larger), ir.where(pz < 0, larger, smaller)


def momenta(points: Any) -> Any:
    """The view (points, legs, 4) that the matrix element takes."""
    return points[Row.MOMENTA :].reshape(-1, 4, points.shape[1]).transpose(2, 0, 1)
