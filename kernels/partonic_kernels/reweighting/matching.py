"""Which subprocess an event belongs to, and which of its particles is which leg."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from partonic_kernels.amplitude.process import Leg, Process, Step
from partonic_kernels.amplitude.skeleton import centred
from partonic_kernels.amplitude.subprocesses import group_subprocesses
from partonic_kernels.amplitude.syntax import expand
from partonic_kernels.model.labels import LabelDefinitions
from partonic_kernels.model.model import Model
from partonic_kernels.reweighting.records import INCOMING, OUTGOING, RESONANCE, Records


class Pattern(NamedTuple):
    """What the events of one subprocess and one listing of particles have in common."""

    process: int
    pdg: tuple[int, ...]
    status: tuple[int, ...]
    mother: tuple[int, ...]

    def having(self, status: int) -> list[int]:
        return [position for position, own in enumerate(self.status) if own == status]

    def descends(self, position: int, ancestor: int) -> bool:
        for _ in self.pdg:
            position = self.mother[position] - 1
            if position == ancestor or not 0 <= position < len(self.pdg):
                break
        return position == ancestor


def patterns(records: Records) -> Iterator[tuple[Pattern, NDArray[np.int64]]]:
    """Each pattern with the events that have it."""
    counts = np.diff(records.offsets)
    codes = records.pdg << 20 | (records.status & 0xFF) << 12 | records.mother & 0xFFF
    for count in np.unique(counts).tolist():
        rows = np.flatnonzero(counts == count)
        table = np.vstack([records.process[rows], codes[records.offsets[rows] + np.arange(count)[:, None]]])
        order = np.lexsort(table)
        changes = np.flatnonzero(np.diff(table[:, order]).any(axis=0)) + 1
        for alike in np.split(rows[order], changes):
            own = slice(records.offsets[alike[0]], records.offsets[alike[0] + 1])
            columns = (
                tuple(column[own].tolist()) for column in (records.pdg, records.status, records.mother)
            )
            yield Pattern(int(records.process[alike[0]]), *columns), alike


class Subprocesses:
    """Those of a sample's process strings, each of which has the number that its events carry."""

    def __init__(self, texts: Iterable[tuple[int, str]], model: Model, labels: LabelDefinitions) -> None:
        self._model = model
        self._by_flavours: dict[object, dict[Process, set[int]]] = defaultdict(lambda: defaultdict(set))
        for number, text in texts:
            for group in group_subprocesses(expand(text, model, labels), model):
                for process, _ in group.members:
                    key = _flavours(
                        process.pdg[: len(process.incoming)], process.pdg[len(process.incoming) :]
                    )
                    self._by_flavours[key][process].add(number)

    def __iter__(self) -> Iterator[Process]:
        return (process for processes in self._by_flavours.values() for process in processes)

    def match(self, pattern: Pattern) -> tuple[Process, list[int]] | None:
        """The subprocess, with its orders fixed, and the position in the event of each of its legs."""
        incoming, outgoing = pattern.having(INCOMING), pattern.having(OUTGOING)
        key = _flavours((pattern.pdg[i] for i in incoming), (pattern.pdg[i] for i in outgoing))
        found: Mapping[Process, set[int]] = self._by_flavours.get(key, {})
        candidates = [p for p, numbers in found.items() if pattern.process in numbers] or list(found)
        for guess in (False, True):
            for process in candidates:
                if positions := _assigned(process.step.products, outgoing, pattern, guess):
                    beams = incoming if pattern.pdg[incoming[0]] == process.pdg[0] else incoming[::-1]
                    return Process(process.incoming, self._pinned(process)), beams + positions
        return None

    def _pinned(self, process: Process) -> Step:
        """The lowest weighted order spelt out, so that it stays if a coupling reaches or leaves zero."""
        step = process.step
        if step.keeps_lowest_order:
            bare = replace(step, products=tuple(replace(leg, decay=None) for leg in step.products))
            order = centred(Process(process.incoming, bare), self._model).weighted_order
            step = replace(step, orders=(("WEIGHTED", order),))
        products = (
            replace(leg, decay=self._pinned(Process((Leg(leg.pdg),), leg.decay))) if leg.decay else leg
            for leg in step.products
        )
        return replace(step, products=tuple(products))


def _flavours(incoming: Iterable[int], outgoing: Iterable[int]) -> object:
    return tuple(sorted(incoming)), tuple(sorted(outgoing))


def _assigned(legs: tuple[Leg, ...], free: list[int], pattern: Pattern, guess: bool) -> list[int] | None:
    """The positions among `free` of the final particles of `legs`, or None if they do not fit.

    A decay takes the descendants of a listed resonance; with `guess`, failing that, particles in a row.
    """
    index = next((i for i, leg in enumerate(legs) if leg.decay), None)
    if index is None:
        if Counter(leg.pdg for leg in legs) != Counter(pattern.pdg[i] for i in free):
            return None
        queues = {leg.pdg: iter([i for i in free if pattern.pdg[i] == leg.pdg]) for leg in legs}
        return [next(queues[leg.pdg]) for leg in legs]
    leg, others = legs[index], legs[:index] + legs[index + 1 :]
    assert leg.decay
    choices = [
        [i for i in free if pattern.descends(i, resonance)]
        for resonance in pattern.having(RESONANCE)
        if pattern.pdg[resonance] == leg.pdg
    ]
    if guess:
        size = len(list(leg.decay.final_legs()))
        choices += [free[start : start + size] for start in (index, *range(len(free)))]
    for taken in choices:
        inner = _assigned(leg.decay.products, taken, pattern, guess)
        rest = _assigned(others, [i for i in free if i not in taken], pattern, guess) if inner else None
        if inner and rest is not None:
            return rest[:index] + inner + rest[index:]
    return None
