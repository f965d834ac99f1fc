"""Lorentz structures in a canonical form, in which equal ones compare equal and like terms merge.

The legs of a structure are numbered by role: 0 is the open leg, and its operands follow from 1. Every fermion
is a column spinor, as in Denner et al. (Nucl. Phys. B387 (1992) 467), so Majorana particles need nothing
extra: a chain of Dirac matrices always runs from its lower leg, which is charge-conjugated into a row, to its
higher.
"""

import functools
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from partonic_kernels.amplitude.numbers import collect, snap
from partonic_kernels.errors import InputError
from partonic_kernels.model.model import Factor, Structure

LEFT, RIGHT = 0, 1

Vector = tuple[str, int]
"""("wave", leg), ("momentum", leg) or ("axis", component)."""
Parameter = tuple[tuple[int, complex], ...]
"""A linear combination of a blueprint's values; empty for 1."""


class Contraction(NamedTuple):
    kind: str
    """"dot", "epsilon", "chain" (slashed vectors, then a projector), "scalar" (a leg's value) or "norm"."""
    vectors: tuple[Vector, ...] = ()
    legs: tuple[int, ...] = ()
    chirality: int = LEFT


Product = tuple[Contraction, ...]


@dataclass(frozen=True, eq=False)
class Lorentz:
    """The sum of number x coupling (one of a term's, or None) x product. Equal structures are one object."""

    monomials: tuple[tuple[complex, int | None, Product], ...]
    momenta: tuple[int, ...]
    """The legs whose momenta it needs."""


@functools.cache
def interned(*monomials: tuple[complex, int | None, Product]) -> Lorentz:
    vectors = {vector for _, _, product in monomials for part in product for vector in part.vectors}
    return Lorentz(monomials, tuple(sorted(leg for kind, leg in vectors if kind == "momentum")))


def parameter_parts(parameter: Parameter, parts: Sequence[tuple[bool, bool]]) -> tuple[bool, bool]:
    """Whether it has a real and an imaginary part, given the same of a blueprint's values."""
    terms = [
        factor * unit for value, factor in parameter for unit in itertools.compress((1, 1j), parts[value])
    ]
    return any(term.real for term in terms), any(term.imag for term in terms)


def parity(sequence: Sequence[int] | Sequence[Vector]) -> int:
    """The sign of the permutation that sorts a sequence."""
    order = sorted(range(len(sequence)), key=sequence.__getitem__)
    return -1 if sum(a > b for a, b in itertools.combinations(order, 2)) % 2 else 1


def _unsupported(what: str) -> InputError:
    return InputError(f"the process needs {what}, which is not supported")


def _dirac_terms(factors: Sequence[Factor]) -> Iterator[tuple[complex, tuple[int, ...], int]]:
    """A product of Dirac matrices as numbers x gamma matrices (by their indices) x one projector."""
    if not factors:
        yield from ((1, (), LEFT), (1, (), RIGHT))
        return
    name, indices = factors[0].name, factors[0].indices[:-2]
    for number, gammas, chirality in _dirac_terms(factors[1:]):
        here = chirality ^ len(gammas) % 2
        if name == "Sigma":  # i [gamma, gamma] / 4, as MadGraph evaluates it
            yield 0.25j * number, indices + gammas, chirality
            yield -0.25j * number, indices[::-1] + gammas, chirality
        elif name == "Gamma5":
            yield number if here == RIGHT else -number, gammas, chirality
        elif name != ("ProjM" if here == RIGHT else "ProjP"):
            yield number, indices + gammas, chirality


def _lines(factors: Sequence[Factor]) -> list[list[Factor]]:
    """The Dirac matrices of each fermion line, in order."""
    following = {factor.indices[-2]: factor for factor in factors}
    lines = [[factor] for index, factor in following.items() if index > 0]
    for line in lines:
        while (index := line[-1].indices[-1]) < 0 and index in following:
            line.append(following.pop(index))
    if sum(map(len, lines)) < len(factors) or any(line[-1].indices[-1] < 0 for line in lines):
        raise _unsupported("a transposed or closed chain of Dirac matrices")
    return lines


class _Chain(NamedTuple):
    number: complex
    gammas: tuple[int, ...]
    """Their Lorentz indices."""
    contraction: Contraction


def _chain_terms(line: Sequence[Factor], roles: Mapping[int, int]) -> Iterator[_Chain]:
    row, column = roles[line[0].indices[-2]], roles[line[-1].indices[-1]]
    for number, gammas, chirality in _dirac_terms(line):
        if row < column:
            yield _Chain(number, gammas, Contraction("chain", (), (row, column), chirality))
        else:
            flipped = Contraction("chain", (), (column, row), chirality ^ len(gammas) % 2)
            yield _Chain(number * (-1) ** len(gammas), gammas[::-1], flipped)


def _products(factors: Sequence[Factor], roles: Mapping[int, int]) -> Iterator[tuple[Product, complex]]:
    dirac = [f for f in factors if f.name in ("Identity", "Gamma", "Gamma5", "ProjM", "ProjP", "Sigma")]
    vectors: dict[int, Vector] = {position: ("wave", role) for position, role in roles.items()}
    tensors: list[tuple[str, list[int]]] = []
    for factor in factors:
        if factor.name == "P":
            vectors[label := 100 + len(vectors)] = "momentum", roles[factor.indices[1]]
            tensors.append(("dot", [factor.indices[0], label]))
        elif factor.name in ("Metric", "Epsilon"):
            tensors.append(("dot" if factor.name == "Metric" else "epsilon", list(factor.indices)))
        elif factor not in dirac:
            raise _unsupported(f"the Lorentz tensor {factor.name}")

    for chains in itertools.product(*(_chain_terms(line, roles) for line in _lines(dirac))):
        # Spinors anticommute, and a vertex takes them in the order of their roles.
        order = parity([leg for chain in chains for leg in chain.contraction.legs])
        number = order * math.prod(chain.number for chain in chains)
        parts = tensors + [("chain", list(chain.gammas)) for chain in chains]
        # A metric with a summed index only renames that index.
        while metric := next(
            (p for p in parts if p[0] == "dot" and min(p[1]) < 0 and p[1][0] != p[1][1]), None
        ):
            old, new = sorted(metric[1])
            parts = [(p[0], [new if i == old else i for i in p[1]]) for p in parts if p is not metric]
        summed = sorted({index for _, indices in parts for index in indices if index < 0})
        for axes in itertools.product(range(4), repeat=len(summed)):
            named = vectors | {index: ("axis", axis) for index, axis in zip(summed, axes, strict=True)}
            sign, product = (-1) ** sum(map(bool, axes)), []
            lines = iter(chains)
            for kind, indices in parts:
                given = tuple(named[index] for index in indices)
                if kind == "chain":
                    product.append(next(lines).contraction._replace(vectors=given))
                else:
                    sign *= parity(given) * (len(set(given)) == 4) if kind == "epsilon" else 1
                    product.append(Contraction(kind, tuple(sorted(given))))
            yield tuple(product), sign * number


@functools.cache
def products(
    structure: Structure, roles: tuple[int, ...], scalars: tuple[int, ...]
) -> dict[Product, complex]:
    """A UFO structure, whose position n + 1 plays `roles[n]`. `scalars` are the roles of scalar operands."""
    values = tuple(Contraction("scalar", (), (role,)) for role in scalars)
    return collect(
        (tuple(sorted(product + values)), monomial.coefficient * number)
        for monomial in structure
        for product, number in _products(monomial.factors, dict(enumerate(roles, 1)))
    )


def combine(
    terms: Iterable[tuple[tuple[Product, int | None], complex]],
) -> tuple[complex, Lorentz, tuple[Parameter, ...]] | None:
    """A sum of number x product x value as a number, a structure and couplings; None if it cancels."""
    forms: dict[tuple[Product, bool], dict[int | None, complex]] = {}
    for (product, value), number in collect(terms).items():
        forms.setdefault((product, value is None), {})[value] = number
    couplings: dict[Parameter, int] = {}
    monomials = []
    for (product, fixed), form in sorted(forms.items()):
        number, slot = next(iter(form.values())), None
        if not fixed:
            parameter = tuple((value, snap(own / number)) for value, own in form.items() if value is not None)
            slot = couplings.setdefault(parameter, len(couplings))
        monomials.append((number, slot, product))
    if not monomials:
        return None
    scale = min((number for number, _, _ in monomials), key=abs)
    return (
        scale,
        interned(*((snap(n / scale), slot, product) for n, slot, product in monomials)),
        tuple(couplings),
    )
