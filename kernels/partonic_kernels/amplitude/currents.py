"""The nodes of the graph of currents (Berends and Giele, Nucl. Phys. B306 (1988) 759)."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from partonic_kernels.amplitude.blueprint import SCALAR, VECTOR, Branch
from partonic_kernels.amplitude.lorentz import Contraction, Lorentz, Parameter, interned

_COPY = {
    SCALAR: interned((1, None, (Contraction("scalar", (), (1,)),))),
    VECTOR: interned((1, None, (Contraction("dot", (("wave", 0), ("wave", 1))),))),
}


class Term(NamedTuple):
    number: complex
    lorentz: Lorentz
    couplings: tuple[Parameter, ...]
    operands: tuple["Current", ...]
    power: int = 0
    """Of g_s, beyond the lowest in the process. Only the terms of an amplitude have one."""


@dataclass(frozen=True, eq=False, repr=False)
class Current:
    """The sum of its terms, times its branch's propagator. A leg has no terms; an amplitude is a scalar."""

    mask: int
    spin: int
    branch: Branch | None
    terms: tuple[Term, ...]
    has_propagator: bool = False
    state: int | None = None
    """Which of a leg's helicities, once that is fixed."""
    at_once: bool = False
    """Whether its operands have so much in common that they are best computed side by side."""


Scaled = tuple[complex, Current]


def linear_terms(parts: Iterable[Scaled]) -> tuple[Term, ...]:
    """The terms of a linear combination of scalars or of vectors."""
    return tuple(Term(number, _COPY[current.spin], (), (current,)) for number, current in parts)
