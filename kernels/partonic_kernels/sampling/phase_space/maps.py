"""Maps from the unit interval that flatten one variable's peaks. VEGAS then learns what is left.

`forward(u)` gives the variable and `inverse(variable)` gives u, each with the derivative d variable / du.
"""

from typing import NamedTuple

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
    """s in [low, high], with the density 1 / ((s - pole)^2 + spread^2); the spread is M Gamma."""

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
        (sine, cosine), gap = ir.sincos(u * self.span), self.low - self.pole
        s = self.low + sine * (self.spread**2 + gap**2) / (self.spread * cosine - gap * sine)
        return s, self._derivative(s)

    def inverse(self, s: Scalar) -> Mapped:
        return self._angle(s) / self.span, self._derivative(s)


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
