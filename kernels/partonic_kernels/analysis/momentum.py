"""Four-momenta and what is measured on them.

The formulas use NumPy's functions, which also trace, so they serve kernels and arrays alike.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from partonic_kernels import ir

Real = Any
"""A traced value, a number or a NumPy array."""


def where(condition: Real, a: Real, b: Real) -> Real:
    """`a` where the condition holds, and `b` elsewhere."""
    return np.where(condition, a, b) if isinstance(condition, np.ndarray) else ir.where(condition, a, b)


@dataclass(frozen=True, eq=False)
class Momentum:
    """In GeV. Momenta add with `+`, and unpack as (E, px, py, pz)."""

    E: Real
    px: Real
    py: Real
    pz: Real
    on_shell: Real = None
    """The mass, where it is known exactly."""
    legs: Real = 0
    """A bit for each outgoing leg that is part of this momentum."""

    def __getitem__(self, component: int) -> Real:
        return (self.E, self.px, self.py, self.pz)[component]

    def __add__(self, other: "Momentum") -> "Momentum":
        e, px, py, pz = (self[component] + other[component] for component in range(4))
        return Momentum(e, px, py, pz, legs=self.legs | other.legs)

    def __radd__(self, zero: int) -> "Momentum":
        return self if zero == 0 else NotImplemented

    def either(self, condition: Real, other: "Momentum") -> "Momentum":
        """This momentum where the condition holds, and the other one elsewhere."""
        e, px, py, pz = (where(condition, self[component], other[component]) for component in range(4))
        known = self.on_shell is not None and other.on_shell is not None
        mass = where(condition, self.on_shell, other.on_shell) if known else None
        return Momentum(e, px, py, pz, mass, where(condition, self.legs, other.legs))

    def dot(self, other: "Momentum") -> Real:
        return self.E * other.E - self.px * other.px - self.py * other.py - self.pz * other.pz

    @property
    def pt2(self) -> Real:
        return self.px * self.px + self.py * self.py

    @property
    def m2(self) -> Real:
        return np.maximum(self.dot(self), 0.0) if self.on_shell is None else self.on_shell * self.on_shell

    @property
    def pt(self) -> Real:
        return np.sqrt(self.pt2)

    @property
    def p(self) -> Real:
        return np.sqrt(self.pt2 + self.pz * self.pz)

    @property
    def m(self) -> Real:
        return np.sqrt(self.m2) if self.on_shell is None else self.on_shell

    @property
    def mt(self) -> Real:
        """sqrt(m^2 + pt^2)."""
        return np.sqrt(self.m2 + self.pt2)

    @property
    def et(self) -> Real:
        """E sin(theta)."""
        return self.E * self.pt / np.maximum(self.p, 1e-300)

    @property
    def eta(self) -> Real:
        return np.arcsinh(np.divide(self.pz, self.pt))

    @property
    def y(self) -> Real:
        return np.arcsinh(np.divide(self.pz, self.mt))

    @property
    def phi(self) -> Real:
        """In (-pi, pi]."""
        return np.arctan2(self.py, self.px)

    def dphi(self, other: "Momentum") -> Real:
        """In [0, pi]."""
        return np.arctan2(
            abs(self.px * other.py - self.py * other.px), self.px * other.px + self.py * other.py
        )

    def dr(self, other: "Momentum") -> Real:
        """The distance in pseudorapidity and azimuth."""
        return np.hypot(self.eta - other.eta, self.dphi(other))

    def dry(self, other: "Momentum") -> Real:
        """The distance in rapidity and azimuth."""
        return np.hypot(self.y - other.y, self.dphi(other))


def by_falling_pt(momenta: list[Momentum]) -> list[Momentum]:
    """Sorted event by event."""
    ordered = list(momenta)
    for end in range(1, len(ordered)):
        for place in range(end, 0, -1):
            a, b = ordered[place - 1 : place + 1]
            harder = a.pt2 >= b.pt2
            ordered[place - 1 : place + 1] = a.either(harder, b), b.either(harder, a)
    return ordered
