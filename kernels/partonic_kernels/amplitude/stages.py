"""Sort the tasks of a graph into levels, and give their results a place in a team's scratch memory."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from partonic_kernels.amplitude.currents import Current
from partonic_kernels.amplitude.helicities import HelicityGraph
from partonic_kernels.amplitude.recipes import Recipe, RecipeWriter


class Task(NamedTuple):
    results: list[Current]
    keys: list[Any]
    """What the slots of its recipe stand for."""


Level = dict[tuple[Recipe, bool], list[Task]]
"""Tasks that depend only on earlier levels, by their recipe and whether they give outputs."""


class Stages:
    def __init__(self, graph: HelicityGraph, outputs: Sequence[Current]) -> None:
        self.graph = graph
        self.outputs = {output: number for number, output in enumerate(outputs)}
        self.levels: list[Level] = []
        self._last_use: dict[Current, int] = {}
        level_of: dict[Current, int] = {}
        for results in graph.needed(graph.current_tasks + graph.amplitude_tasks, outputs):
            writer = RecipeWriter(graph.patterns, graph.blueprint.parts, level_of)
            recipe = writer.finish(results)
            inputs = [
                key for slot, key in zip(recipe.slots, writer.keys, strict=True) if slot.kind == "stored"
            ]
            level = 1 + max((level_of[current] for current in inputs), default=-1)
            level_of |= dict.fromkeys(results, level)
            for current in inputs:
                self._last_use[current] = max(self._last_use.get(current, 0), level)
            if level == len(self.levels):
                self.levels.append(defaultdict(list))
            self.levels[level][recipe, results[0] in self.outputs].append(Task(results, writer.keys))

    def allocate(self, odd_sizes: bool) -> tuple[dict[Current, int], int]:
        """The first cell of each current, and the number of cells. A cell is reused once nothing needs it.

        `odd_sizes` spreads the currents over the banks of a GPU's shared memory.
        """
        cells: dict[Current, int] = {}
        occupied: list[tuple[int, int, int]] = []  # start, end and the level of the last use
        size = 0
        for number, level in enumerate(self.levels):
            occupied = sorted(block for block in occupied if block[2] >= number)
            starts = [0, *(end for _, end, _ in occupied)]
            ends = [*(start for start, _, _ in occupied), 1 << 30]
            holes = [[start, end] for start, end in zip(starts, ends, strict=True) if start < end]
            for task in itertools.chain(*level.values()):
                if task.results[0] in self.outputs:
                    continue
                sizes = [(sum(self.graph.patterns[current]) + 1) // 2 for current in task.results]
                length = sum(sizes) | odd_sizes
                hole = next(hole for hole in holes if hole[1] - hole[0] >= length)
                cells |= zip(task.results, itertools.accumulate(sizes, initial=hole[0]), strict=False)
                occupied.append((hole[0], hole[0] + length, max(self._last_use[c] for c in task.results)))
                hole[0] += length
                size = max(size, hole[0])
        return cells, size
