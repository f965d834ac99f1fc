"""Sort the tasks of a graph into levels, and give their results a place in a team's scratch memory."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from operator import methodcaller
from typing import Any, NamedTuple

from partonic_kernels.amplitude.algebra import Pattern
from partonic_kernels.amplitude.currents import Current
from partonic_kernels.amplitude.helicities import HelicityGraph
from partonic_kernels.amplitude.recipes import Recipe, RecipeWriter


class Task(NamedTuple):
    results: list[Current]
    keys: list[Any]
    """What the slots of its recipe stand for."""
    pieces: dict[Recipe, list[list[Any]]]
    """By recipe, the keys of the terms that loops add up to the "sum" in its own recipe."""


class Kind(NamedTuple):
    """What the tasks that share their code have in common."""

    recipe: Recipe
    patterns: tuple[Pattern, ...] | None
    """Of the results; None for outputs."""


Level = dict[Kind, list[Task]]
"""Tasks that depend only on earlier levels."""

TERM_BY_TERM = 0
"""In place of a tile: one state in each task, whose terms are listed in tables, not written out."""


class Stages:
    """`tile` is the most helicity states of one current that a task computes."""

    def __init__(self, graph: HelicityGraph, outputs: Sequence[Current], tile: int) -> None:
        self.graph = graph
        self.outputs = {output: number for number, output in enumerate(outputs)}
        self.levels: list[Level] = []
        self.one_kernel = len(graph.passes) == 1
        """Whether the team computes the kinematics too, and keeps them in its scratch memory."""
        self.quantities: dict[tuple[str, Any], Pattern] = {}
        """The kinematics that the tasks read, apart from the legs: by kind of slot and key."""
        self._last_use: dict[Hashable, int] = {}
        self._level_of: dict[Any, int] = {}
        for results in graph.needed(graph.current_tasks + graph.amplitude_tasks, outputs):
            size = max(tile, 1) if results[0].mask else len(results)
            for start in range(0, len(results), size):
                self._add(results[start : start + size], tile == TERM_BY_TERM)

    @property
    def legs(self) -> list[Current]:
        return [leg for tasks in self.levels[0].values() for task in tasks for leg in task.results]

    def _single_terms(self, current: Current) -> Iterator[Current]:
        """Currents of one vertex each, whose sum is `current` without its propagator."""
        for term in current.terms:
            *others, last = term.operands
            parts = [last] if last in self._level_of else self._single_terms(last)
            for part in parts:
                yield Current(current.mask, current.spin, None, (term._replace(operands=(*others, part)),))

    def _add(self, results: list[Current], term_by_term: bool) -> None:
        inputs: list[Hashable] = []

        def write(finish: Callable[[RecipeWriter], Recipe]) -> tuple[Recipe, list[Any]]:
            writer = RecipeWriter(self.graph.patterns, self.graph.blueprint.parts, self._level_of)
            recipe = finish(writer)
            for (kind, pattern), key in zip(recipe.slots, writer.keys, strict=True):
                if kind == "stored":
                    inputs.append(key)
                elif kind in ("momentum", "inverse", "strength"):
                    inputs.append((kind, key))
                    self.quantities[kind, key] = pattern
            return recipe, writer.keys

        pieces = defaultdict(list)
        if term_by_term and results[0].mask and results[0].terms:
            for piece in self._single_terms(results[0]):
                recipe, keys = write(methodcaller("finish", [piece]))
                pieces[recipe].append(keys)
        recipe, keys = write(
            methodcaller("finish_sum", results[0]) if pieces else methodcaller("finish", results)
        )

        level = 1 + max((self._level_of.get(key, 0) for key in inputs), default=-1)
        self._level_of |= dict.fromkeys(results, level)
        for key in inputs:
            self._last_use[key] = max(self._last_use.get(key, 0), level)
        if level == len(self.levels):
            self.levels.append(defaultdict(list))
        patterns = None if results[0] in self.outputs else tuple(self.graph.patterns[c] for c in results)
        self.levels[level][Kind(recipe, patterns)].append(Task(results, keys, pieces))

    def _kept(self, number: int) -> Iterator[dict[Any, Pattern]]:
        """What a level stores, in groups that stay together."""
        for kind, tasks in self.levels[number].items():
            if kind.patterns is not None:
                yield from (dict(zip(task.results, kind.patterns, strict=True)) for task in tasks)
        if number == 0 and self.one_kernel:
            yield from ({quantity: pattern} for quantity, pattern in self.quantities.items())

    def allocate(self, spread: bool) -> tuple[dict[Hashable, int], int]:
        """The first cell of all that is stored, and the number of cells. A cell is reused once it is free.

        `spread` leaves a gap after about eight cells, so that equal tasks use all banks of shared memory.
        """
        cells: dict[Hashable, int] = {}
        occupied: list[tuple[int, int, int]] = []  # start, end and the level of the last use
        size = since_gap = 0
        for number in range(len(self.levels)):
            occupied = sorted(block for block in occupied if block[2] >= number)
            starts = [0, *(end for _, end, _ in occupied)]
            ends = [*(start for start, _, _ in occupied), 1 << 30]
            holes = [[start, end] for start, end in zip(starts, ends, strict=True) if start < end]
            for group in self._kept(number):
                sizes = [(sum(pattern) + 1) // 2 for pattern in group.values()]
                length = sum(sizes)
                since_gap += length
                if spread and since_gap >= 8 and length % 2 == 0:
                    length, since_gap = length + 1, 0
                hole = next(hole for hole in holes if hole[1] - hole[0] >= length)
                cells |= zip(group, itertools.accumulate(sizes, initial=hole[0]), strict=False)
                occupied.append((hole[0], hole[0] + length, max(self._last_use[key] for key in group)))
                hole[0] += length
                size = max(size, hole[0])
        return cells, size
