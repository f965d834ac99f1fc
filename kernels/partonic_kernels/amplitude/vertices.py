"""Trace vertices and propagators."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from partonic_kernels.amplitude.algebra import (
    ONE,
    ZERO,
    Complex,
    Pair,
    Wave,
    as_row,
    determinant,
    dot,
    scaled,
    slashed,
)
from partonic_kernels.amplitude.blueprint import FERMION, SCALAR
from partonic_kernels.amplitude.lorentz import LEFT, Contraction, Lorentz, Vector
from partonic_kernels.ir import is_zero

_OPEN = ("wave", 0)
_AXES = [tuple(ONE if n == axis else ZERO for n in range(4)) for axis in range(4)]
_RAISING = [_AXES[0], *(scaled(-ONE, axis) for axis in _AXES[1:])]


class BoundTerm(NamedTuple):
    number: Complex
    lorentz: Lorentz
    couplings: Sequence[Complex]
    waves: Sequence[Wave]
    momenta: Mapping[int, Wave]
    """Outgoing, by leg."""

    def vector(self, vector: Vector, open_index: Wave = ()) -> Wave:
        kind, number = vector
        if kind == "wave":
            return self.waves[number - 1] if number else open_index
        return self.momenta[number] if kind == "momentum" else _AXES[number]

    def column(self, chain: Contraction, skipped: int = 0, open_index: Wave = ()) -> Wave:
        """The chain without its row spinor and its first `skipped` vectors."""
        spinor = self.waves[chain.legs[1] - 1]
        spinor = (*spinor[:2], ZERO, ZERO) if chain.chirality == LEFT else (ZERO, ZERO, *spinor[2:])
        for vector in reversed(chain.vectors[skipped:]):
            spinor = tuple(map(ZERO.plus, slashed(self.vector(vector, open_index), spinor)))
        return spinor

    def pairs(self, part: Contraction | None, open_index: Wave = ()) -> list[Pair]:
        """The products that add up to a contraction."""
        if part is None:
            return [(ONE, ONE)]
        if part.kind in ("dot", "epsilon"):
            vectors = [self.vector(vector, open_index) for vector in part.vectors]
            return dot(*vectors) if part.kind == "dot" else determinant(vectors)
        first = self.waves[part.legs[0] - 1]
        if part.kind == "chain":
            return list(zip(as_row(first), self.column(part, 0, open_index), strict=True))
        if part.kind == "norm":
            return [(Complex(x), Complex(x)) for x in (first[0].re, first[0].im)]
        return [(first[0], ONE)]

    def carriers(self) -> dict[Contraction | None, Complex]:
        """The sum as factors x the contractions that hold the open leg, each of which is then taken once."""
        factors: dict[Contraction | None, Complex] = {}
        for number, coupling, product in self.lorentz.monomials:
            closed = [part for part in product if _OPEN not in part.vectors and 0 not in part.legs]
            carrier = next((part for part in product if part not in closed), None)
            if carrier is None and closed:
                carrier = closed.pop()
            factor = Complex.of(number) * (ONE if coupling is None else self.couplings[coupling])
            for part in closed[:-1]:
                factor = factor * ZERO.plus(self.pairs(part))
            last = self.pairs(closed[-1] if closed else None)
            factors[carrier] = _add(factors.get(carrier, ZERO), factor, last)
        return {carrier: self.number * factor for carrier, factor in factors.items()}


def _add(total: Complex, factor: Complex, pairs: list[Pair]) -> Complex:
    if factor.is_free_factor:
        return total.plus((factor * a, b) for a, b in pairs)
    return total.plus([(factor, ZERO.plus(pairs))])


def accumulate(total: Wave, spin: int, terms: Sequence[BoundTerm]) -> Wave:
    """Add vertices to a current. Vectors that are slashed into the same spinor are added up first."""
    result = list(total)
    slashes: dict[tuple[object, ...], tuple[Wave, Wave]] = {}
    for term in terms:
        for carrier, factor in term.carriers().items():
            if spin != FERMION:
                axes: Sequence[Wave] = [()] if spin == SCALAR else _RAISING
                result = [_add(c, factor, term.pairs(carrier, a)) for c, a in zip(result, axes, strict=True)]
                continue
            assert carrier is not None
            spinor = term.column(carrier, skipped=1)
            if not carrier.vectors:
                result = [c.plus([(factor, s)]) for c, s in zip(result, spinor, strict=True)]
                continue
            key = tuple(map(id, spinor))
            so_far, _ = slashes.get(key, ((ZERO,) * 4, spinor))
            vector = term.vector(carrier.vectors[0])
            slashes[key] = tuple(c.plus([(factor, v)]) for c, v in zip(so_far, vector, strict=True)), spinor
    for vector, spinor in slashes.values():
        result = [c.plus(pairs) for c, pairs in zip(result, slashed(vector, spinor), strict=True)]
    return tuple(result)


def propagate(current: Wave, spin: int, inverse: Complex, momentum: Wave | None, mass: Complex) -> Wave:
    """Apply a propagator, less its factor i. `inverse` is one over its denominator.

    `mass` is M for a fermion and 1 / M^2 for a vector, whose momentum may be None if that term vanishes.
    """
    if spin == SCALAR:
        return scaled(inverse, current)
    if momentum is None:
        return scaled(-inverse, current)
    if spin != FERMION:
        along = mass * ZERO.plus(dot(momentum, current))
        return scaled(inverse, tuple((-c).plus([(along, p)]) for c, p in zip(current, momentum, strict=True)))
    # A real denominator is cheaper to take on the momentum, which the spin states share.
    early, late = (inverse, ONE) if is_zero(inverse.im) else (ONE, inverse)
    products = slashed(scaled(-early, momentum), current)
    return scaled(late, tuple((early * mass * c).plus(p) for c, p in zip(current, products, strict=True)))
