"""Complex numbers and four-component objects over traced scalars. Parts that vanish cost nothing.

Dirac matrices are in the chiral basis, with the left-handed components first.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from partonic_kernels.ir import Scalar, Value, is_zero


@dataclass(frozen=True, slots=True, eq=False)
class Complex:
    re: Scalar = 0.0
    im: Scalar = 0.0

    @classmethod
    def of(cls, number: complex) -> "Complex":
        return cls(number.real, number.imag)

    def __add__(self, other: "Complex") -> "Complex":
        return Complex(self.re + other.re, self.im + other.im)

    def __sub__(self, other: "Complex") -> "Complex":
        return Complex(self.re - other.re, self.im - other.im)

    def __neg__(self) -> "Complex":
        return Complex(-self.re, -self.im)

    def __mul__(self, other: "Complex") -> "Complex":
        return ZERO.plus([(self, other)])

    def plus(self, products: Iterable["Pair"]) -> "Complex":
        """Add products one by one, so that each multiplication fuses with its addition."""
        re, im = self.re, self.im
        for a, b in products:
            re = re + a.re * b.re - a.im * b.im
            im = im + a.re * b.im + a.im * b.re
        return Complex(re, im)

    def conjugate(self) -> "Complex":
        return Complex(self.re, -self.im)

    def times_i(self) -> "Complex":
        return Complex(-self.im, self.re)

    @property
    def is_free_factor(self) -> bool:
        """Whether this is 1, -1, i or -i, by which multiplying takes no instruction."""
        if isinstance(self.re, Value) or isinstance(self.im, Value):
            return False
        return {abs(self.re), abs(self.im)} == {0, 1}


ZERO, ONE = Complex(), Complex(1.0)

Pair = tuple[Complex, Complex]
Wave = tuple[Complex, ...]
"""One component for a scalar, four for a spinor or a vector (with its index up)."""
Pattern = tuple[bool, ...]
"""Which of a wave's real and imaginary parts may differ from zero."""


def parts(wave: Wave) -> list[Scalar]:
    return [part for component in wave for part in (component.re, component.im)]


def pattern_of(wave: Wave) -> Pattern:
    return tuple(not is_zero(part) for part in parts(wave))


def assemble(pattern: Pattern, values: Iterable[Scalar]) -> Wave:
    """The wave whose non-zero parts are `values`."""
    remaining = iter(values)
    full = [next(remaining) if present else 0.0 for present in pattern]
    return tuple(map(Complex, full[::2], full[1::2]))


def scaled(factor: Complex, wave: Wave) -> Wave:
    return tuple(factor * component for component in wave)


def dot(a: Wave, b: Wave) -> list[Pair]:
    return [(a[0], b[0]), (-a[1], b[1]), (-a[2], b[2]), (-a[3], b[3])]


def slashed(vector: Wave, spinor: Wave) -> list[list[Pair]]:
    """The products that make up each component of vector-slash x spinor."""
    plus, minus = vector[0] + vector[3], vector[0] - vector[3]
    up, down = vector[1] + vector[2].times_i(), vector[1] - vector[2].times_i()
    return [
        [(minus, spinor[2]), (-down, spinor[3])],
        [(-up, spinor[2]), (plus, spinor[3])],
        [(plus, spinor[0]), (down, spinor[1])],
        [(up, spinor[0]), (minus, spinor[1])],
    ]


def as_row(spinor: Wave) -> Wave:
    """The transpose times the charge conjugation matrix, which turns v into u-bar and u into v-bar."""
    return -spinor[1], spinor[0], spinor[3], -spinor[2]


def determinant(rows: Sequence[Wave]) -> list[Pair]:
    if len(rows) == 1:
        return [(rows[0][0], ONE)]
    minors = (ZERO.plus(determinant([row[:n] + row[n + 1 :] for row in rows[1:]])) for n in range(len(rows)))
    return [(-rows[0][n] if n % 2 else rows[0][n], minor) for n, minor in enumerate(minors)]
