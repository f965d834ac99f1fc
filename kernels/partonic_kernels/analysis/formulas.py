"""The values of expressions, and of users' own functions, for an event."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from partonic_kernels import ir
from partonic_kernels.analysis import vocabulary as words
from partonic_kernels.analysis.event import Event
from partonic_kernels.analysis.grammar import (
    Expression,
    Measure,
    Operation,
    Slot,
    conjuncts,
    is_condition,
    parse,
)
from partonic_kernels.analysis.momentum import Momentum, Real, by_falling_pt
from partonic_kernels.errors import InputError

Formula = str | Callable[[Any], Any]
"""An expression such as "pt(j[0])", or a function of an `Event`, which is traced into the kernel."""

MAX_COMBINATIONS = 5000
_OPERATIONS = words.FUNCTIONS | words.ARITHMETIC | words.COMPARISONS | words.LOGIC


class Entry(NamedTuple):
    """The values of some formulas for one choice of particles."""

    values: tuple[Real, ...]
    distinct: Real
    """False in the events where ordering by pt has put one particle in two places."""


@contextmanager
def reading(role: str, *formulas: Formula) -> Iterator[None]:
    """Name the formulas in any complaint about them."""
    try:
        yield
    except InputError as error:
        names = (f if isinstance(f, str) else getattr(f, "__name__", "function") for f in formulas)
        raise InputError(f"{role} {', '.join(f'{name!r:.80}' for name in names)}: {error}") from error


def passes(cut: Formula, event: Event, decay_products: bool = True) -> Real:
    """Whether the cut holds for every choice of particles."""
    with reading("cut", cut):
        parts = conjuncts(parse(cut)) if isinstance(cut, str) else [cut]
        entries = [entry for part in parts for entry in _entries([part], event, True, decay_products)]
    outcomes = (np.logical_or(values[0], np.logical_not(distinct)) for values, distinct in entries)
    return functools.reduce(np.logical_and, outcomes, True)


def measure(observables: Sequence[Formula], event: Event) -> list[Entry]:
    """One entry for each choice of particles. A name stands for the same particle in all the observables."""
    with reading("observable", *observables):
        return _entries(observables, event, False, True)


def scale(formula: float | Formula, event: Event) -> Real:
    formula = repr(float(formula)) if isinstance(formula, int | float) else formula
    with reading("scale", formula):
        entries = _entries([formula], event, False, True)
        if len(entries) != 1:
            raise InputError(f"it has {len(entries)} values in an event, not one; rank a particle as in j[0]")
        value = entries[0].values[0]
        if not isinstance(value, ir.Value) and not 0 < value < math.inf:
            raise InputError("it must be positive and finite")
    return value


def constant(expression: Expression) -> float | None:
    """The value of an expression that does not depend on the event."""
    if any(measures(expression)):
        return None
    with np.errstate(all="ignore"):
        return float(_value(expression, {}))


def measures(expression: Expression) -> Iterator[Measure]:
    if isinstance(expression, Measure):
        yield expression
    elif isinstance(expression, Operation):
        for operand in expression.operands:
            yield from measures(operand)


def _entries(
    given: Sequence[Formula | Expression], event: Event, conditions: bool, decay_products: bool
) -> list[Entry]:
    trees = [parse(one) if isinstance(one, str) else None if callable(one) else one for one in given]
    expressions = [tree for tree in trees if tree is not None]
    if any(is_condition(expression) != conditions for expression in expressions):
        raise InputError(
            "it must be a comparison, such as pt(j) > 30" if conditions else "it must be a number"
        )
    found = list(dict.fromkeys(itertools.chain.from_iterable(map(measures, expressions))))
    with np.errstate(all="ignore"):
        results = [_call(one, event, conditions) for one in given if callable(one)]
        paired = len({len(result) for result in results}) == 1
        entries = []
        for values, distinct in _choices(found, event, decay_products):
            for own in map(iter, zip(*results, strict=True) if paired else itertools.product(*results)):
                row = tuple(next(own) if tree is None else _value(tree, values) for tree in trees)
                entries.append(Entry(row, distinct))
    return entries


def _call(function: Callable[[Any], Any], event: Event, conditions: bool) -> list[Real]:
    try:
        result = function(event)
    except InputError:
        raise
    except Exception as error:
        hint = "it is traced, so use NumPy's functions, & and |, and event.where in place of math and if"
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        raise InputError(f"{cause} ({hint})" if isinstance(error, TypeError) else cause) from error
    values = list(result) if isinstance(result, list | tuple) else [result]
    for value in values:
        kind = (value.dtype.numpy if isinstance(value, ir.Value) else np.asarray(value).dtype).kind
        if kind not in ("b" if conditions else "fi"):
            wanted = "a comparison" if conditions else "a number"
            raise InputError(f"it must return {wanted}, or a list of them, not {value!r:.40}")
    return values


def _value(expression: Expression, values: dict[Measure, Real]) -> Real:
    if isinstance(expression, Operation):
        return _OPERATIONS[expression.name](*(_value(operand, values) for operand in expression.operands))
    return values[expression] if isinstance(expression, Measure) else expression


def _choices(
    found: list[Measure], event: Event, decay_products: bool
) -> Iterator[tuple[dict[Measure, Real], Real]]:
    """The measures' values for each way to fill their slots, but only once for a mere reordering."""
    slots = {m: list(itertools.chain(*m.arguments)) for m in found}
    ranked = {slot.name for group in slots.values() for slot in group if slot.rank is not None}

    @functools.cache
    def particles(name: str) -> list[Momentum]:
        if name.lower() == words.MISSING:
            return [event.missing]
        matches = [event.system(mask) for mask in event.final_state.matches(name, decay_products)]
        return by_falling_pt(matches) if name in ranked else matches

    def places(slot: Slot) -> range:
        everywhere = range(len(particles(slot.name)))
        return everywhere if slot.rank is None else everywhere[slot.rank : slot.rank + 1]

    def identity(slot: Slot, place: int) -> tuple[str, int]:
        legs = particles(slot.name)[place].legs
        return ("", legs) if isinstance(legs, int) else (slot.name, place)

    fixed = {m: words.OF_EVENTS[m.name](event) for m in found if not m.arguments}
    for m in found:
        if m.name in words.OF_LABELS:
            chosen = {identity(s, place): particles(s.name)[place] for s in slots[m] for place in places(s)}
            fixed[m] = words.OF_LABELS[m.name](list(chosen.values()))
    varying = [m for m in found if m not in fixed]
    free = {slot: places(slot) for m in varying for slot in slots[m]}
    if (count := math.prod(map(len, free.values()))) > MAX_COMBINATIONS:
        raise InputError(f"it matches particles in {count:,} ways, and the limit is {MAX_COMBINATIONS:,}")
    seen = set()
    for combination in itertools.product(*free.values()):
        who = {slot: identity(slot, place) for slot, place in zip(free, combination, strict=True)}
        key = tuple(frozenset(frozenset(map(who.get, part)) for part in m.arguments) for m in varying)
        if key in seen or any(len({who[slot] for slot in slots[m]}) < len(slots[m]) for m in varying):
            continue
        seen.add(key)
        filled = {slot: particles(slot.name)[place] for slot, place in zip(free, combination, strict=True)}
        apart = [
            (filled[a].legs & filled[b].legs) == 0
            for m in varying
            for a, b in itertools.combinations(slots[m], 2)
            if a.name != b.name
        ]
        if not any(condition is False for condition in apart):
            values = {m: _measured(m, filled) for m in varying}
            yield fixed | values, functools.reduce(np.logical_and, apart, True)


def _measured(m: Measure, filled: dict[Slot, Momentum]) -> Real:
    systems = [sum((filled[slot] for slot in part[1:]), filled[part[0]]) for part in m.arguments]
    return words.OF_PAIRS[m.name](*systems) if m.name in words.OF_PAIRS else words.OF_SYSTEMS[m.name](systems)
