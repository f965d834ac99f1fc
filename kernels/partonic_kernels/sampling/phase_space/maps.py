"""Maps from the unit interval that flatten one variable's peaks. VEGAS then learns what is left.

`forward(u)` gives the variable and `inverse(variable)` gives u, each with the derivative d variable / du.
"""

from typing import Any, NamedTuple

from partonic_kernels import ir
from partonic_kernels.ir import Scalar

Mapped = tuple[Scalar, Scalar]


class Logarithmic(NamedTuple):
    """x in [low, high], with the density 1 / (x - low + offset)."""

    low: Scalar
    high: Scalar
    offset: Scalar

    @property
    def span(self) -> Scalar:
        return ir.log(1 + ir.maximum((self.high - self.low) / self.offset, 1e-12))

    def forward(self, u: Scalar) -> Mapped:
        shifted = self.offset * ir.exp(u * self.span)
        return self.low + (shifted - self.offset), self.span * shifted

    def inverse(self, x: Scalar) -> Mapped:
        shifted = ir.maximum(x - self.low, 0.0) + self.offset
        return ir.log(shifted / self.offset) / self.span, self.span * shifted


class BreitWigner(NamedTuple):
    """s in [low, high], with the density 1 / ((s - pole)^2 + spread^2) in v; the spread is M Gamma.

    v = `stretched(u)` leaves the far tails room in u, where a grid can learn how much they matter.
    """

    low: Scalar
    high: Scalar
    pole: Scalar
    spread: Scalar

    def _angle(self, s: Scalar) -> Scalar:
        """atan((s - pole) / spread), counted from `low`."""
        return ir.atan2(
            self.spread * (s - self.low), self.spread**2 + (s - self.pole) * (self.low - self.pole)
        )

    @property
    def span(self) -> Scalar:
        return ir.maximum(self._angle(self.high), 1e-30)

    def _derivative(self, s: Scalar) -> Scalar:
        return self.span * ((s - self.pole) ** 2 / self.spread + self.spread)

    def forward(self, u: Scalar) -> Mapped:
        v, slope = stretched(u)
        (sine, cosine), gap = ir.sincos(v * self.span), self.low - self.pole
        s = self.low + sine * (self.spread**2 + gap**2) / (self.spread * cosine - gap * sine)
        return s, slope * self._derivative(s)

    def inverse(self, s: Scalar) -> Mapped:
        v = ir.clip(self._angle(s) / self.span, 0.0, 1.0) * (1 - 2 * _CUT_OFF) + _CUT_OFF
        u = (1 / (1 + ir.sqrt(ir.sqrt(1 / v - 1))) - _MARGIN) / (1 - 2 * _MARGIN)
        return u, stretched(u)[1] * self._derivative(s)


_MARGIN = 0.01
"""Without it, points would crowd so close to a threshold that rounding takes them past it."""
_CUT_OFF = _MARGIN**4 / (_MARGIN**4 + (1 - _MARGIN) ** 4)


def stretched(u: Any) -> tuple[Any, Any]:
    """v in [0, 1], whose odds are the fourth power of those of u but for a margin, and dv / du."""
    w = _MARGIN + u * (1 - 2 * _MARGIN)
    scale = 1 / (w**4 + (1 - w) ** 4)
    slope = 4 * (w * (1 - w)) ** 3 * scale**2 * ((1 - 2 * _MARGIN) / (1 - 2 * _CUT_OFF))
    return (w**4 * scale - _CUT_OFF) * (1 / (1 - 2 * _CUT_OFF)), slope


class TwoSided(NamedTuple):
    """x in [0, 1], with the density 1 / ((x + near) (1 - x + far))."""

    near: Scalar
    far: Scalar

    @property
    def span(self) -> Scalar:
        return ir.log((1 + 1 / self.near) * (1 + 1 / self.far))

    def _derivative(self, x: Scalar) -> Scalar:
        return self.span * (x + self.near) * (1 - x + self.far) / (1 + self.near + self.far)

    def forward(self, u: Scalar) -> Mapped:
        growth = ir.exp(u * self.span)
        x = self.near * (growth - 1) / (1 + growth * self.near / (1 + self.far))
        x = ir.clip(x, 1e-16, 1 - 1e-16)
        return x, self._derivative(x)

    def inverse(self, x: Scalar) -> Mapped:
        x = ir.clip(x, 0.0, 1.0)
        growth = (x + self.near) * (1 + self.far) / (self.near * (1 - x + self.far))
        return ir.log(growth) / self.span, self._derivative(x)


def rapidity_gap(u: Scalar) -> Scalar:
    """exp(y), for y = 2 log(u / (1 - u)) on the whole real line."""
    return (u / (1 - u)) ** 2


def rapidity_gap_inverse(squared: Scalar) -> Mapped:
    """u and dy / du, from exp(2 y)."""
    odds = ir.sqrt(ir.sqrt(squared))
    return odds / (1 + odds), 2 * (1 + odds) ** 2 / odds
