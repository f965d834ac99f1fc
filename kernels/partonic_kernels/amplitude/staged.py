"""The staged schedule: a team computes an event's currents level by level in shared memory.

The code holds one loop for each recipe of a level, and tables say what each turn works on, so it hardly grows
with the process.
"""

import functools
import itertools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from partonic_kernels import ir
from partonic_kernels.amplitude.algebra import Pattern, Wave, assemble, parts
from partonic_kernels.amplitude.handover import FromAnotherKernel, Handover, WithinTheTeam
from partonic_kernels.amplitude.kinematics import Kinematics
from partonic_kernels.amplitude.recipes import Recipe
from partonic_kernels.amplitude.stages import Kind, Stages, Task
from partonic_kernels.amplitude.tables import Column, Table

_Place = Callable[[str, Any], int]
"""The entry in a table for a kind of slot and its key."""


class _Inputs:
    """The tables that say what the slots of a recipe stand for in each of its uses."""

    def __init__(self, recipe: Recipe, uses: Sequence[Sequence[Any]], place: _Place) -> None:
        self.recipe = recipe
        self.indices, self.numbers = Table(), Table()
        self.columns: dict[int, list[Column]] = {}
        for number, ((kind, pattern), *keys) in enumerate(zip(recipe.slots, *uses, strict=True)):
            if kind == "number":
                halves = [key.real for key in keys], [key.imag for key in keys]
                self.columns[number] = list(map(self.numbers.numbers, itertools.compress(halves, pattern)))
            elif kind not in ("computed", "sum"):
                self.columns[number] = [self.indices.indices([place(kind, key) for key in keys])]


class _Loop:
    """The tasks of one kind in one level."""

    def __init__(self, kind: Kind, tasks: list[Task], place: _Place) -> None:
        self.kind, self.turns = kind, len(tasks)
        recipes = list(dict.fromkeys(recipe for task in tasks for recipe in task.pieces))
        # Neighbours in a warp should have the same terms.
        tasks = sorted(tasks, key=lambda task: [-len(task.pieces.get(recipe, ())) for recipe in recipes])
        self.inputs = _Inputs(kind.recipe, [task.keys for task in tasks], place)
        column, target = self.inputs.indices.indices, "output" if kind.patterns is None else "stored"
        results = zip(*(task.results for task in tasks), strict=True)
        self.results = [column([place(target, current) for current in same]) for same in results]
        self.pieces: list[tuple[_Inputs, Column, Column]] = []
        """For each recipe of a term: all its uses, the first that is a task's, and how many are."""
        for recipe in recipes:
            uses = [task.pieces.get(recipe, []) for task in tasks]
            counts = list(map(len, uses))
            starts = list(itertools.accumulate(counts[:-1], initial=0))
            inputs = _Inputs(recipe, list(itertools.chain(*uses)), place)
            self.pieces.append((inputs, column(starts), column(counts)))
        self.length = len(kind.recipe.slots) + len(recipes)


class _Body:
    """Traces the loops into the team's kernel."""

    def __init__(self, handover: Handover, loops: Sequence[_Loop], outputs: int) -> None:
        self.k = k = handover.k
        self.handover, self.scratch, self.dtype = handover, handover.scratch, handover.scratch.dtype
        self.outputs = outputs
        indices: list[float] = []
        numbers: list[float] = []
        for loop in loops:
            for inputs in (loop.inputs, *(piece for piece, _, _ in loop.pieces)):
                inputs.indices.append_to(indices)
                inputs.numbers.append_to(numbers)
        self.indices, self.numbers = k.table(indices, ir.I32), k.table(numbers, self.dtype)
        self.results = k.output("results", ir.F64)

    def _read(self, inputs: _Inputs, turn: ir.Scalar, slot: int) -> Wave:
        kind, pattern = inputs.recipe.slots[slot]
        if kind == "number":
            return assemble(
                pattern, (inputs.numbers.read(self.numbers, turn, c) for c in inputs.columns[slot])
            )
        place = inputs.indices.read(self.indices, turn, inputs.columns[slot][0])
        if kind == "stored":
            return assemble(pattern, (self.scratch.load(place, n) for n in range(sum(pattern))))
        if kind == "parameter":
            values = (self.handover.parameters[place + n] for n in (0, 1) if pattern[n])
            return assemble(pattern, (ir.cast(value, self.dtype) for value in values))
        return assemble(pattern, map(self.handover.reader(kind, place), range(sum(pattern))))

    def _sum(self, loop: _Loop, turn: ir.Value, pattern: Pattern) -> Wave:
        k, table = self.k, loop.inputs.indices
        totals, used = [k.variable(0.0, self.dtype) for _ in pattern], set()
        for inputs, start, count in loop.pieces:
            for number in k.range(table.read(self.indices, turn, count)):
                use = number + table.read(self.indices, turn, start)
                (wave,) = inputs.recipe.trace(functools.partial(self._read, inputs, use))
                for place, part in enumerate(parts(wave)):
                    if not ir.is_zero(part):
                        totals[place].set(totals[place].get() + part)
                        used.add(place)
        return assemble(
            pattern, (total.get() if place in used else 0.0 for place, total in enumerate(totals))
        )

    def trace(self, loop: _Loop, turn: ir.Value) -> None:
        k, (recipe, patterns) = self.k, loop.kind

        def read(slot: int) -> Wave:
            kind, pattern = recipe.slots[slot]
            return self._sum(loop, turn, pattern) if kind == "sum" else self._read(loop.inputs, turn, slot)

        for number, (wave, column) in enumerate(zip(recipe.trace(read), loop.results, strict=True)):
            place = loop.inputs.indices.read(self.indices, turn, column)
            if patterns is None:
                row = ir.cast(k.copy * self.outputs + place, ir.I64)
                self.results[row * k.size + k.index] = self.handover.factor * ir.cast(wave[0].re, ir.F64)
            else:
                for offset, part in enumerate(itertools.compress(parts(wave), patterns[number])):
                    self.scratch.store(place, offset, part)


def trace_staged(event: Kinematics, stages: Stages, power: int, team: ir.Team) -> Handover:
    """Trace the team's kernel, which writes `results[pass, output, event]`. It may be the event's."""
    cells, size = stages.allocate(spread=team.workers > 1 and team.lanes < 8)
    handover: Handover = (
        WithinTheTeam(event, stages, power, cells)
        if stages.one_kernel
        else FromAnotherKernel(event, stages, power, team)
    )
    places: dict[str, Callable[[Any], int]] = {
        "stored": cells.__getitem__,
        "output": stages.outputs.__getitem__,
        "parameter": event.parameters.place,
    }

    def place(kind: str, key: Hashable) -> int:
        return places[kind](key) if kind in places else handover.place(kind, key)

    levels = [[_Loop(kind, tasks, place) for kind, tasks in level.items()] for level in handover.levels]
    body = _Body(handover, list(itertools.chain(*levels)), len(stages.outputs))
    handover.scratch.cells, per_warp = size, team.workers_per_warp
    for number, level in enumerate(levels):
        if number:
            handover.k.barrier()
        worker = 0
        for loop in sorted(level, key=lambda loop: -loop.length):
            for turn in handover.k.share(loop.turns, worker):
                body.trace(loop, turn)
            worker += -(-loop.turns // per_warp) * per_warp  # so that no warp runs two recipes at once
    return handover
