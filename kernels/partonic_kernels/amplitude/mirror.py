"""Prove that reversing every helicity leaves the squared amplitudes unchanged, which halves the work.

Complex conjugation, with a constant matrix K on spinors such that K gamma* / K = gamma, turns each external
state into the opposite one and exchanges the chiralities. So it turns an amplitude into that of the opposite
helicities if no propagator has a width, no vertex tells left from right, and all terms have one phase up to
sign. That holds in QCD and QED, and for Higgs couplings to fermions.
"""

import functools
from collections.abc import Iterable

from partonic_kernels.amplitude.blueprint import FERMION, Blueprint
from partonic_kernels.amplitude.currents import Current, Scaled, Term
from partonic_kernels.amplitude.lorentz import Lorentz, parameter_parts

_Phases = frozenset[int]
"""Of the powers of i, 0 and 1, those that occur."""
_MIXED = frozenset((0, 1))


def _of_parts(real: object, imaginary: object) -> _Phases:
    return frozenset(power for power, part in enumerate((real, imaginary)) if part)


def _product(factors: Iterable[_Phases]) -> _Phases:
    return functools.reduce(lambda a, b: frozenset(x ^ y for x in a for y in b), factors, frozenset((0,)))


@functools.cache
def _is_even(lorentz: Lorentz) -> bool:
    mirrored = {
        (n, slot, tuple(p._replace(chirality=1 - p.chirality) if p.kind == "chain" else p for p in product))
        for n, slot, product in lorentz.monomials
    }
    kinds = {part.kind for _, _, product in lorentz.monomials for part in product}
    return mirrored == set(lorentz.monomials) and "epsilon" not in kinds


def mirror_leg(blueprint: Blueprint, amplitudes: Iterable[Scaled], summed: bool) -> int | None:
    """A leg whose second helicity need not be computed, if there is one. `summed` as in `HelicityGraph`."""
    legs = blueprint.legs
    if any(leg.polarised for leg in legs) or any(branch.has_width for branch in blueprint.branches):
        return None

    def of_term(term: Term) -> _Phases:
        couplings = [_of_parts(*parameter_parts(coupling, blueprint.parts)) for coupling in term.couplings]
        own = frozenset().union(
            *(
                _product([_of_parts(n.real, n.imag), *([] if slot is None else [couplings[slot]])])
                for n, slot, _ in term.lorentz.monomials
            )
        )
        factors = [own, _of_parts(term.number.real, term.number.imag), *map(of_current, term.operands)]
        return _product(factors) if _is_even(term.lorentz) else _MIXED

    @functools.cache
    def of_current(current: Current) -> _Phases:
        return frozenset().union(*map(of_term, current.terms)) or frozenset((0,))

    phases = {_product([_of_parts(n.real, n.imag), of_current(current)]) for n, current in amplitudes}
    if frozenset().union(*phases) == _MIXED:
        return None
    # A real polarisation vector is its own mirror image. A massless fermion also halves the code.
    candidates = [n for n, leg in enumerate(legs) if leg.field.spin == FERMION]
    candidates = candidates or [n for n, leg in enumerate(legs) if len(leg.helicities) == 2 and not summed]
    return min(candidates, key=lambda n: legs[n].field.mass is not None, default=None)
