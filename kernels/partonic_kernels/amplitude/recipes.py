"""How to compute a few currents, in a form that does not say which: their inputs are numbered slots.

Currents with equal recipes share their code, and differ only in what the slots stand for.
"""

from collections.abc import Callable, Container, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from partonic_kernels.amplitude.algebra import ONE, ZERO, Pattern, Wave, scaled
from partonic_kernels.amplitude.blueprint import FERMION, SCALAR, VECTOR
from partonic_kernels.amplitude.currents import Current, Term
from partonic_kernels.amplitude.lorentz import Lorentz, Parameter, parameter_parts
from partonic_kernels.amplitude.vertices import BoundTerm, accumulate, propagate

_REAL = (True, False)


class Slot(NamedTuple):
    kind: str
    """What its key is: a "stored" or "computed" current, a "leg", a "number", a "parameter", the mask of a
    "momentum", the line of an "inverse" denominator, the power of the "strength" g_s. A "sum" has none."""
    pattern: Pattern


class _Vertex(NamedTuple):
    number: int
    strength: int | None
    lorentz: Lorentz
    couplings: tuple[int, ...]
    waves: tuple[int, ...]
    momenta: tuple[int, ...]


class _Add(NamedTuple):
    target: int
    spin: int
    vertices: tuple[_Vertex, ...]


class _Propagate(NamedTuple):
    target: int
    spin: int
    inverse: int
    momentum: int | None
    mass: int | None


class Recipe(NamedTuple):
    slots: tuple[Slot, ...]
    steps: tuple[_Add | _Propagate, ...]
    results: tuple[int, ...]

    def trace(self, read: Callable[[int], Wave]) -> list[Wave]:
        """Follow the steps. `read` gives the value of an input slot, and is asked once, on first use."""
        values: dict[int, Wave] = {}

        def value(slot: int) -> Wave:
            if slot not in values:
                values[slot] = read(slot)
            return values[slot]

        def bound(vertex: _Vertex) -> BoundTerm:
            number = value(vertex.number)[0] * (ONE if vertex.strength is None else value(vertex.strength)[0])
            momenta = {
                leg: value(slot) if leg else scaled(-ONE, value(slot))
                for leg, slot in zip(vertex.lorentz.momenta, vertex.momenta, strict=True)
            }
            couplings = [value(slot)[0] for slot in vertex.couplings]
            return BoundTerm(number, vertex.lorentz, couplings, list(map(value, vertex.waves)), momenta)

        for step in self.steps:
            if isinstance(step, _Add):
                total = values.get(step.target, (ZERO,) * (1 if step.spin == SCALAR else 4))
                values[step.target] = accumulate(total, step.spin, list(map(bound, step.vertices)))
            else:
                momentum = None if step.momentum is None else value(step.momentum)
                mass = ZERO if step.mass is None else value(step.mass)[0]
                inverse = value(step.inverse)[0]
                values[step.target] = propagate(value(step.target), step.spin, inverse, momentum, mass)
        return list(map(value, self.results))


def _is_conserved(current: Current) -> bool:
    """Whether a vector current is made of two massless external fermions, so that it is transverse."""
    return all(
        all(not leg.terms and leg.branch and leg.branch.field.mass is None for leg in term.operands)
        and all(
            [(part.kind, part.vectors) for part in product] == [("chain", (("wave", 0),))]
            for _, _, product in term.lorentz.monomials
        )
        for term in current.terms
    )


def _stages(current: Current) -> list[list[Term]]:
    """The terms that are added together. More at once would need more registers."""
    if current.at_once:
        return [list(current.terms)]
    stages: dict[Hashable, list[Term]] = {}
    for number, term in enumerate(current.terms):
        spinors = tuple(operand for operand in term.operands if operand.spin == FERMION)
        stages.setdefault(spinors if current.spin == FERMION else number, []).append(term)
    return list(stages.values())


class RecipeWriter:
    """Writes one recipe. Currents in `stored` are inputs; any others are computed on the way."""

    def __init__(
        self,
        patterns: Mapping[Current, Pattern],
        parts: Sequence[tuple[bool, bool]],
        stored: Container[Current],
    ) -> None:
        self._patterns = patterns
        self._parts = parts
        self._stored = stored
        self._numbers: dict[Hashable, int] = {}
        self._slots: list[Slot] = []
        self._steps: list[_Add | _Propagate] = []
        self.keys: list[Any] = []
        """What each slot stands for."""

    def _new_slot(self, kind: str, key: object, pattern: Pattern) -> int:
        self._slots.append(Slot(kind, pattern))
        self.keys.append(key)
        return len(self.keys) - 1

    def _slot(self, kind: str, key: Hashable, pattern: Pattern, name: Hashable = None) -> int:
        name = name or (kind, key)
        if name not in self._numbers:
            self._numbers[name] = self._new_slot(kind, key, pattern)
        return self._numbers[name]

    def _parameter(self, parameter: Parameter) -> int:
        return self._slot("parameter", parameter, parameter_parts(parameter, self._parts))

    def _momentum(self, mask: int) -> int:
        return self._slot("momentum", mask, _REAL * 4)

    def _wave(self, current: Current) -> int:
        if current in self._numbers:
            return self._numbers[current]
        return self._slot("stored", current, self._patterns[current], current)

    def _vertex(self, term: Term, mask: int) -> _Vertex:
        masks = [mask, *(operand.mask for operand in term.operands)]
        return _Vertex(
            self._new_slot(
                "number", term.number, (term.number.real != 0 or not term.number, term.number.imag != 0)
            ),
            self._slot("strength", term.power, _REAL) if term.power else None,
            term.lorentz,
            tuple(map(self._parameter, term.couplings)),
            tuple(map(self._wave, term.operands)),
            tuple(self._momentum(masks[leg]) for leg in term.lorentz.momenta),
        )

    def _propagator(self, current: Current) -> None:
        if current.branch is None or not current.has_propagator:
            return
        place, momentum, mass = current.branch.field.mass, None, None
        if current.spin == FERMION or (
            current.spin == VECTOR and place is not None and not _is_conserved(current)
        ):
            momentum = self._momentum(current.mask)
            mass = None if place is None else self._parameter(((place + (current.spin == VECTOR), 1),))
        line = current.mask, place, current.branch.has_width
        inverse = self._slot("inverse", line, (True, current.branch.has_width))
        self._steps.append(_Propagate(self._numbers[current], current.spin, inverse, momentum, mass))

    def compute(self, currents: Iterable[Current]) -> None:
        """Add the steps for several currents side by side, so that what they share is used up at once."""
        pending = []
        for current in currents:
            if current in self._numbers:
                continue
            if current.terms:
                self._slot("computed", None, (), current)
                pending.append((current, _stages(current)))
            else:
                self._slot("leg", current, self._patterns[current], current)
        for stage in range(max((len(stages) for _, stages in pending), default=0)):
            now = [(current, stages[stage]) for current, stages in pending if stage < len(stages)]
            operands = [operand for _, terms in now for term in terms for operand in term.operands]
            for mask in dict.fromkeys(operand.mask for operand in operands):
                self.compute(o for o in operands if o.mask == mask and o not in self._stored)
            for current, terms in now:
                vertices = tuple(self._vertex(term, current.mask) for term in terms)
                self._steps.append(_Add(self._numbers[current], current.spin, vertices))
        for current, _ in pending:
            self._propagator(current)

    def finish_sum(self, current: Current, pattern: Pattern | None = None) -> Recipe:
        """The recipe that makes a current from the sum of its terms, whose parts are `pattern` or all."""
        self._slot("sum", None, pattern or (True,) * (2 if current.spin == SCALAR else 8), current)
        self._propagator(current)
        return self.finish([current])

    def finish(self, results: Sequence[Current]) -> Recipe:
        self.compute(results)
        return Recipe(
            tuple(self._slots), tuple(self._steps), tuple(self._numbers[result] for result in results)
        )
