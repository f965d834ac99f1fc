"""Linear relations among gluon currents, such as Kleiss and Kuijf's (Nucl. Phys. B312 (1989) 616).

They are found, not assumed. A current's *fingerprint* is its value when every leg and every Lorentz
contraction is replaced by random numbers, so fingerprints obey exactly the relations that follow from the
colour algebra.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from partonic_kernels.amplitude.currents import Current, Term, linear_terms

_MOST_INDEPENDENT = 120
_SAMPLES = _MOST_INDEPENDENT + 40


class Relations:
    def __init__(self) -> None:
        rng = np.random.default_rng(0)
        self._random: dict[Hashable, NDArray[np.complex128]] = defaultdict(
            lambda: np.exp(2j * np.pi * rng.random(_SAMPLES))
        )
        self._fingerprints: dict[Current, NDArray[np.complex128]] = {}

    def record(self, current: Current, factor: complex, terms: Sequence[Term]) -> None:
        """Note that `factor` x `current` is the sum of `terms`, with operands in the order of their legs."""
        if all(operand in self._fingerprints for term in terms for operand in term.operands):
            total = sum(map(self._value, terms)) if terms else 1
            self._fingerprints[current] = total / factor * self._random[id(current.branch)]

    def _value(self, term: Term) -> NDArray[np.complex128]:
        masks = tuple(operand.mask for operand in term.operands)
        value = sum(
            number * self._random[masks, product, term.power, slot if slot is None else term.couplings[slot]]
            for number, slot, product in term.lorentz.monomials
        )
        return np.asarray(term.number * value * math.prod(self._fingerprints[o] for o in term.operands))

    def replacements(self, currents: Iterable[Current]) -> dict[Current, Current]:
        """For each current that is a sum of earlier ones with integer coefficients, that sum."""
        basis: list[Current] = []
        columns = np.empty((_SAMPLES, 0), complex)
        inverse, found = columns.T, {}
        for current in currents:
            if (fingerprint := self._fingerprints.get(current)) is None:
                continue
            numbers = (inverse @ fingerprint).round()
            if np.linalg.norm(columns @ numbers - fingerprint) < 1e-12 * np.linalg.norm(fingerprint):
                terms = linear_terms((complex(n), c) for n, c in zip(numbers, basis, strict=True) if n)
                found[current] = replace(current, terms=terms, has_propagator=False)
                self._fingerprints[found[current]] = fingerprint
            elif len(basis) < _MOST_INDEPENDENT:
                basis.append(current)
                columns = np.column_stack([columns, fingerprint])
                inverse = np.linalg.pinv(columns)
        return found
