"""Dress a blueprint with colour: each branch becomes a sum of colour flows x colour-ordered currents.

Currents that are proportional, such as a gluon current and its reflection, are one node.
"""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from partonic_kernels.amplitude import colour, lorentz
from partonic_kernels.amplitude.blueprint import (
    FERMION,
    SCALAR,
    VECTOR,
    Blueprint,
    Branch,
    Rule,
    Splitting,
    legs_of,
)
from partonic_kernels.amplitude.currents import Current, Scaled, Term
from partonic_kernels.amplitude.diagrams import Subdiagram
from partonic_kernels.amplitude.limits import check_limit
from partonic_kernels.amplitude.lorentz import LEFT, RIGHT, Contraction, Lorentz, Parameter
from partonic_kernels.amplitude.numbers import collect, snap
from partonic_kernels.amplitude.relations import Relations


class Component(NamedTuple):
    """What multiplies one colour flow."""

    factor: complex
    current: Current
    leading: bool
    """Whether some diagram gives the flow with no factor 1 / N."""


class _Join(NamedTuple):
    operands: tuple[Current, ...]
    rules: list[tuple[int, complex]]
    """With their colour factors."""
    power: int


_Vertices = Mapping[tuple[Current, ...], list[tuple[int, complex]]]
_Dressed = dict[colour.Flow, Component]

# Using linear relations costs a level of the staged schedule, which pays from this many currents on.
_FEWEST_RELATED = {"branch": 13, "amplitude": 7}

_PAIRING: dict[int, list[lorentz.Product]] = {
    SCALAR: [(Contraction("scalar", (), (1,)), Contraction("scalar", (), (2,)))],
    FERMION: [(Contraction("chain", (), (1, 2), chirality),) for chirality in (LEFT, RIGHT)],
    VECTOR: [(Contraction("dot", (("wave", 1), ("wave", 2))),)],
}


@functools.cache
def _fermion_sign(masks: tuple[int, ...]) -> int:
    return lorentz.parity([leg for mask in masks for leg in legs_of(mask)])


def _products(
    rule: Rule, roles: tuple[int, ...]
) -> Iterable[tuple[tuple[lorentz.Product, int | None], complex]]:
    given = dict(zip(rule.positions, roles, strict=True))
    everyone = tuple(given.get(position, 0) for position in range(1, len(rule.fields) + 1))
    scalars = tuple(r for r, (spin, _) in zip(everyone, rule.fields, strict=True) if r and spin == SCALAR)
    for structure, coupling, value in rule.lorentz:
        for product, number in lorentz.products(structure, everyone, scalars).items():
            yield (product, value), coupling * number


class Dressing:
    """Builds the currents of one blueprint."""

    def __init__(self, blueprint: Blueprint) -> None:
        self.blueprint = blueprint
        self.lowest_power = min(map(blueprint.power, blueprint.closings))
        self._fermions = sum(1 << n for n, leg in enumerate(blueprint.legs) if leg.field.spin == FERMION)
        self._known: dict[object, Scaled] = {}
        self._rests: dict[tuple[Term, ...], Current] = {}
        self._serials: dict[Current, int] = {}
        self._relations = Relations()
        self._terms = 0
        self._decoupled: list[bool] = []
        for branch in blueprint.branches:
            vertices = (
                colour.decouples(blueprint.rules[s.rule], self._flags(s.operands)) for s in branch.splittings
            )
            self._decoupled.append(branch.field.colour == 8 and all(vertices))
        self._structure = functools.cache(self._combine)
        self.of_diagram = functools.cache(self._of_diagram)

    def _flags(self, branches: Sequence[int]) -> tuple[bool, ...]:
        return tuple(self._decoupled[branch] for branch in branches)

    def _combine(
        self, rules: tuple[tuple[int, complex], ...], roles: tuple[int, ...]
    ) -> tuple[complex, Lorentz, tuple[Parameter, ...]] | None:
        return lorentz.combine(
            (key, factor * number)
            for rule, factor in rules
            for key, number in _products(self.blueprint.rules[rule], roles)
        )

    def _vertex(
        self, operands: Sequence[Current], rules: Sequence[tuple[int, complex]], roles: Sequence[int]
    ) -> Term | None:
        """The term in which each operand plays its role. One that plays 0 is left out: its leg is open."""
        factor = rules[0][1]
        found = self._structure(tuple((rule, snap(own / factor)) for rule, own in rules), tuple(roles))
        if found is None:
            return None
        ordered = [operands[n] for n in sorted(range(len(roles)), key=roles.__getitem__)]
        sign = _fermion_sign(tuple(operand.mask & self._fermions for operand in ordered))
        return Term(sign * factor * found[0], found[1], found[2], tuple(ordered[0 in roles :]))

    def _joins(self, vertices: _Vertices, closing: bool) -> Iterable[_Join]:
        for operands, contributions in vertices.items():
            below = sum(operand.branch.power for operand in operands if operand.branch) - self.lowest_power
            by_power = defaultdict(list)
            for rule, factor in collect(contributions).items():
                by_power[closing * (below + self.blueprint.rules[rule].power)].append((rule, factor))
            yield from (_Join(operands, rules, power) for power, rules in by_power.items())

    def _current(self, branch: Branch | None, vertices: _Vertices, order: Sequence[int]) -> Scaled | None:
        """The current of a branch, or an amplitude.

        Its terms are arranged by the places of their legs in `order`. So all colour orderings give the same
        arrangement, and can share their code.
        """
        joins, identity = [], []
        for join in self._joins(vertices, branch is None):
            if term := self._vertex(join.operands, join.rules, range(1, len(join.operands) + 1)):
                joins.append(join)
                identity.append(term._replace(power=join.power))
        if not joins:
            return None
        reference = min(
            identity, key=lambda term: (*map(self._serials.get, term.operands), term.power)
        ).number
        key = id(branch), frozenset(term._replace(number=snap(term.number / reference)) for term in identity)
        if key not in self._known:
            self._terms += len(joins)
            check_limit("terms in its currents", self._terms)
            scale, current = self._arrange(branch, joins, order)
            self._known[key] = scale / reference, current
            self._admit(current, scale, identity)
        ratio, current = self._known[key]
        return snap(ratio * reference), current

    def _admit(self, current: Current, factor: complex, terms: Sequence[Term]) -> None:
        self._serials[current] = len(self._serials)
        if current.branch is None or (current.branch.field.colour == 8 and current.spin == VECTOR):
            self._relations.record(current, factor, terms)

    def _arrange(self, branch: Branch | None, joins: list[_Join], order: Sequence[int]) -> Scaled:
        @functools.cache
        def places(mask: int) -> list[int]:
            return sorted(order.index(leg) for leg in legs_of(mask))

        def arranged(terms: Iterable[Term]) -> tuple[float, tuple[Term, ...]]:
            listed = sorted(terms, key=lambda t: (len(t.operands), [places(o.mask) for o in t.operands]))
            scale = max(abs(term.number) for term in listed)
            return scale, tuple(term._replace(number=snap(term.number / scale)) for term in listed)

        groups: dict[tuple[Current | None, int], list[Term]] = defaultdict(list)
        for operands, rules, power in joins:
            ranked = sorted(operands, key=lambda operand: places(operand.mask))
            anchor = None
            if branch is None:
                anchor = max(
                    operands, key=lambda o: (o.mask & self.blueprint.anchor, o.mask.bit_count(), o.mask)
                )
                ranked.remove(anchor)
            roles = [0 if operand is anchor else ranked.index(operand) + 1 for operand in operands]
            if term := self._vertex(operands, rules, roles):
                groups[anchor, power].append(term)
        if branch is not None:
            scale, terms = arranged(groups[None, 0])
            return 1j * scale, Current(branch.mask, branch.field.spin, branch, terms, has_propagator=True)

        # The vertices that share an anchor add up to a current without propagator, which is paired with it.
        everything, pairs = (1 << len(self.blueprint.legs)) - 1, []
        for (anchor, power), group in groups.items():
            assert anchor is not None
            scale, terms = arranged(group)
            rest = self._rests.setdefault(terms, Current(everything ^ anchor.mask, anchor.spin, None, terms))
            pairing = lorentz.interned(*((1, None, product) for product in _PAIRING[anchor.spin]))
            pairs.append(Term(scale, pairing, (), (anchor, rest), power))
        scale, terms = arranged(pairs)
        return scale, Current(everything, SCALAR, None, terms)

    def _leg(self, branch: Branch) -> Current:
        if branch not in self._known:
            self._known[branch] = 1, Current(branch.mask, branch.field.spin, branch, ())
            self._admit(self._known[branch][1], 1, ())
        return self._known[branch][1]

    def _dress(
        self, branch: Branch | None, splittings: Sequence[Splitting], earlier: list[_Dressed]
    ) -> _Dressed:
        if branch is not None and not splittings:
            flow, number = colour.leg_flow(branch.mask.bit_length() - 1, branch.field.colour)
            return {flow: Component(number, self._leg(branch), True)}
        vertices: dict[colour.Flow, dict[tuple[Current, ...], list[tuple[int, complex]]]] = defaultdict(dict)
        leading = set()
        for rule, operands in splittings:
            join = functools.partial(colour.join, self.blueprint.rules[rule], self._flags(operands))
            for choice in itertools.product(*(earlier[operand].items() for operand in operands)):
                factors, currents, leads = zip(*(component for _, component in choice), strict=True)
                for flow, number, lead in join([flow for flow, _ in choice]):
                    vertices[flow].setdefault(currents, []).append((rule, number * math.prod(factors)))
                    if lead and all(leads):
                        leading.add(flow)
        result = {}
        for flow in sorted(vertices, key=colour.basis_order):
            order = [*itertools.chain(*colour.strings(flow)), *range(len(self.blueprint.legs))]
            if found := self._current(branch, vertices[flow], order):
                result[flow] = Component(*found, flow in leading)
        distinct = dict.fromkeys(component.current for component in result.values())
        if len(distinct) < _FEWEST_RELATED["amplitude" if branch is None else "branch"]:
            return result
        sums = self._relations.replacements(distinct)
        self._serials |= {new: self._serials[old] for old, new in sums.items()}
        return {flow: c._replace(current=sums.get(c.current, c.current)) for flow, c in result.items()}

    def amplitudes(self) -> _Dressed:
        """The amplitude of each flow, in the order of MadGraph's colour basis."""
        dressed: list[_Dressed] = []
        for branch in self.blueprint.branches:
            dressed.append(self._dress(branch, branch.splittings, dressed))
        return self._dress(None, self.blueprint.closings, dressed)

    def _of_diagram(self, part: Subdiagram) -> Scaled | None:
        """The current of one subdiagram, or the amplitude of one diagram, without its colour factor."""
        branch = None if part.branch is None else self.blueprint.branches[part.branch]
        if part.splitting is None:
            assert branch is not None
            return 1, self._leg(branch)
        found = [operand for operand in map(self.of_diagram, part.operands) if operand]
        if len(found) < len(part.operands):
            return None
        numbers, currents = zip(*found, strict=True)
        vertices = {currents: [(part.splitting.rule, math.prod(numbers))]}
        return self._current(branch, vertices, range(len(self.blueprint.legs)))
