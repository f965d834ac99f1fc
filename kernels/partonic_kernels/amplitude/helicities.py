"""Currents at definite helicities, and the sums of squares that are made of them.

A leg is either *unrolled*, with its own currents for each of its helicities, or *looped*: the whole graph is
then run once for each. A current is dropped only if tracing shows that it vanishes identically, as chirality
makes it.
"""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from partonic_kernels import ir
from partonic_kernels.amplitude.algebra import Pattern, assemble, pattern_of
from partonic_kernels.amplitude.blueprint import SCALAR, Blueprint
from partonic_kernels.amplitude.colour_sum import ColourSum, square_roots
from partonic_kernels.amplitude.currents import Current, Scaled, Term, linear_terms
from partonic_kernels.amplitude.limits import check_limit
from partonic_kernels.amplitude.lorentz import Contraction, interned
from partonic_kernels.amplitude.numbers import collect, snap
from partonic_kernels.amplitude.recipes import Recipe, RecipeWriter
from partonic_kernels.amplitude.waves import external_waves

_SQUARE = interned((1, None, (Contraction("norm", (), (1,)),)))
TILE = 4
"""The most states of one current that are computed side by side, and so share their operands."""
_ROWS_AT_ONCE = 8
_DENSE_BLOCK = 24
"""From this size on, the zeros of a block of the colour matrix are kept, so that blocks share their code."""


def _traced_pattern(recipe: Recipe) -> Pattern:
    k = ir.Kernel("pattern")
    unknowns = (k.leaf("argument", ir.F64) for _ in itertools.count())
    return pattern_of(recipe.trace(lambda slot: assemble(recipe.slots[slot].pattern, unknowns))[0])


class HelicityGraph:
    """A *state* is the number of a helicity configuration, with the looped legs at their first helicity."""

    def __init__(
        self, blueprint: Blueprint, looped: Collection[int], summed: bool, mirrored: int | None
    ) -> None:
        self.blueprint = blueprint
        self.looped = sorted(looped)
        self.summed = summed
        """Whether any basis of spin states will do."""
        self.mirrored = mirrored
        """A leg that is held at its first helicity, as the other configurations are mirror images."""
        self.multiplicity = 1 if mirrored is None else 2
        counts = [len(leg.helicities) for leg in blueprint.legs]
        self.strides = [math.prod(counts[leg + 1 :]) for leg in range(len(counts))]
        self.passes = list(itertools.product(*(range(counts[leg]) for leg in self.looped)))
        """The helicities of the looped legs in each run of the graph."""
        self.patterns: dict[Current, Pattern] = {}
        self.current_tasks: list[list[Current]] = []
        """Currents that are computed together and kept. All others are computed where they are used."""
        self.amplitude_tasks: list[list[Current]] = []
        """The same from the amplitudes on, in the order in which they are best computed."""
        self._resolved: dict[Current, dict[int, Current]] = {}
        self._mixtures: dict[tuple[Term, ...], Current] = {}
        self._term_patterns: dict[Hashable, Pattern] = {}
        self._terms = 0
        self._pattern = functools.cache(_traced_pattern)

    def tiles(self, states: Iterable[int]) -> list[list[int]]:
        ordered = sorted(states)
        return [ordered[start : start + TILE] for start in range(0, len(ordered), TILE)]

    def _register(self, current: Current) -> None:
        """Record which parts of a current can differ from zero."""
        self._terms += len(current.terms)
        check_limit("terms in its currents", self._terms)
        patterns = {self._term_pattern(current.spin, term) for term in current.terms}
        pattern = tuple(map(any, zip(*patterns, strict=True)))
        if current.has_propagator:
            pattern = self._pattern(self._writer().finish_sum(current, pattern))
        self.patterns[current] = pattern

    def _writer(self) -> RecipeWriter:
        return RecipeWriter(self.patterns, self.blueprint.parts, self.patterns)

    def _term_pattern(self, spin: int, term: Term) -> Pattern:
        operands = [self.patterns[operand] for operand in term.operands]
        key = spin, not term.number.real, not term.number.imag, term.lorentz, term.couplings, *operands
        if key not in self._term_patterns:
            self._term_patterns[key] = self._pattern(self._writer().finish([Current(0, spin, None, (term,))]))
        return self._term_patterns[key]

    def _leg_states(self, current: Current) -> dict[int, Current]:
        number, k = current.mask.bit_length() - 1, ir.Kernel("pattern")
        leg, (mass, *momentum) = self.blueprint.legs[number], [k.leaf("argument", ir.F64) for _ in range(5)]
        waves = external_waves(leg, momentum, 0.0 if leg.field.mass is None else mass, self.summed)
        patterns = list(map(pattern_of, waves))
        if number == self.mirrored:
            patterns = patterns[:1]
        elif number in self.looped:
            self.patterns[current] = tuple(map(any, zip(*patterns, strict=True)))
            return {0: current}
        states = {
            state * self.strides[number]: replace(current, state=state) for state in range(len(patterns))
        }
        self.patterns.update(zip(states.values(), patterns, strict=True))
        return states

    def resolve(self, current: Current) -> dict[int, Current]:
        """The current for each state of its legs in which it does not vanish."""
        if current in self._resolved:
            return self._resolved[current]
        if current.terms:
            terms = defaultdict(list)
            for term in current.terms:
                for choice in itertools.product(
                    *(self.resolve(operand).items() for operand in term.operands)
                ):
                    states, operands = zip(*choice, strict=True)
                    resolved = term._replace(operands=operands)
                    if any(self._term_pattern(current.spin, resolved)):
                        terms[sum(states)].append(resolved)
            found = {state: replace(current, terms=tuple(own)) for state, own in terms.items()}
            for resolved_current in found.values():
                self._register(resolved_current)
        else:
            found = self._leg_states(current)
        if current.branch is not None:
            self.current_tasks += [[found[state] for state in tile] for tile in self.tiles(found)]
        self._resolved[current] = found
        return found

    def _scalar(self, terms: Iterable[Term], at_once: bool = False) -> Current:
        current = Current(0, SCALAR, None, tuple(terms), at_once=at_once)
        self._register(current)
        return current

    def _mixture(self, parts: Iterable[tuple[complex, Scaled | None]]) -> Scaled | None:
        """A linear combination of amplitudes."""
        numbers = collect((part[1], factor * part[0]) for factor, part in parts if part)
        if len(numbers) < 2:
            return next(((number, current) for current, number in numbers.items()), None)
        first = next(iter(numbers.values()))
        terms = linear_terms((snap(number / first), current) for current, number in numbers.items())
        if terms not in self._mixtures:
            self._mixtures[terms] = self._scalar(terms)
        return first, self._mixtures[terms]

    def _transform(self, values: list[Scaled | None]) -> list[Scaled | None]:
        """Walsh and Hadamard's."""
        if len(values) == 1:
            return values
        pairs = zip(values[::2], values[1::2], strict=True)
        halves = zip(
            *([self._mixture([(1, a), (sign, b)]) for sign in (1, -1)] for a, b in pairs), strict=True
        )
        return list(itertools.chain(*zip(*(self._transform(list(half)) for half in halves), strict=True)))

    def _keep(self, currents: Iterable[Current]) -> list[Current]:
        self.amplitude_tasks.append(list(currents))
        return self.amplitude_tasks[-1]

    def colour_summed(self, amplitudes: Sequence[Scaled], colours: ColourSum) -> dict[int, list[Current]]:
        """For each state that contributes, the parts of its squared amplitude."""
        resolved = [(factor, self.resolve(current)) for factor, current in amplitudes]
        result: dict[int, list[Current]] = defaultdict(list)
        for tile in self.tiles({state for _, states in resolved for state in states}):
            for _, states in resolved:
                self._keep(states[state] for state in tile if state in states)
            for state in tile:
                values = [(factor, states[state]) if state in states else None for factor, states in resolved]
                mixed = [self._transform([values[flow] for flow in orbit]) for orbit in colours.orbits]
                for orbit in mixed:
                    self._keep(value[1] for value in orbit if value)
                for block in colours.blocks:
                    members = [mixed[orbit][element] for orbit, element in block.members]
                    result[state] += self._quadratic_form(members, block.matrix)
        return result

    def _quadratic_form(
        self, members: Sequence[Scaled | None], matrix: np.typing.NDArray[np.float64]
    ) -> list[Current]:
        distinct = list(dict.fromkeys(member[1] for member in members if member))
        if not distinct:
            return []
        factors = np.zeros((len(members), len(distinct)), complex)
        for row, member in enumerate(members):
            if member:
                factors[row, distinct.index(member[1])] = member[0]
        rows = square_roots((factors.conj().T @ matrix @ factors).astype(complex))
        parts = []
        for end in range(len(rows), 0, -_ROWS_AT_ONCE):
            group = rows[max(end - _ROWS_AT_ONCE, 0) : end]
            squares = []
            for row in group:
                columns = row.nonzero()[0][::-1]
                pivot = row[columns[-1]]
                if len(distinct) >= _DENSE_BLOCK:
                    width = len(row) - group[0].nonzero()[0][0]
                    columns = np.arange(len(row))[::-1][: -(-width // 4) * 4]
                terms = linear_terms((complex(row[n] / pivot), distinct[n]) for n in columns)
                operand = self._scalar(terms) if terms[1:] else terms[0].operands[0]
                squares.append(Term(float(abs(pivot) ** 2), _SQUARE, (), (operand,)))
            parts += self._keep([self._scalar(squares, at_once=True)])
        return parts

    def total(self, parts: Iterable[Current], weight: int = 1) -> Current:
        return self._keep([self._scalar(linear_terms((weight, part) for part in parts))])[0]

    def helicity_summed(self, amplitudes: Iterable[Scaled]) -> Current | None:
        """The sum of their squares over all states; None if that vanishes."""
        terms = [
            Term(self.multiplicity * abs(factor) ** 2, _SQUARE, (), (amplitude,))
            for factor, current in amplitudes
            for amplitude in self.resolve(current).values()
        ]
        return self._keep([self._scalar(terms)])[0] if terms else None

    def needed(self, tasks: Iterable[Sequence[Current]], outputs: Iterable[Current]) -> list[list[Current]]:
        """The tasks, with each current once and without those that no output depends on."""
        wanted, pending = set(outputs), list(outputs)
        while pending:
            new = {operand for term in pending.pop().terms for operand in term.operands} - wanted
            wanted |= new
            pending += new
        result = []
        for task in tasks:
            if kept := [current for current in dict.fromkeys(task) if current in wanted]:
                wanted -= set(kept)
                result.append(kept)
        return result
