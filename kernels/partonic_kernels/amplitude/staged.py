"""The staged schedule: a team computes an event's currents level by level in shared memory.

The code holds one loop for each recipe of a level, and tables say what each turn works on, so it hardly grows
with the process. A first kernel, with one thread per event, prepares the kinematics that all passes share.
"""

import functools
import itertools
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from partonic_kernels import ir
from partonic_kernels.amplitude.algebra import Pattern, Wave, assemble, parts
from partonic_kernels.amplitude.currents import Current
from partonic_kernels.amplitude.kinematics import Kinematics
from partonic_kernels.amplitude.recipes import Recipe
from partonic_kernels.amplitude.stages import Kind, Stages, Task

EVENTS_SIDE_BY_SIDE = 8
"""The prepared rows need room for a multiple of this many events."""


class _Rows:
    """The kinematics that the first kernel hands to the second. Each quantity starts at an even row.

    A CPU keeps each row together. On a GPU a cache line holds one pair of rows for eight events, and the
    other rows of those events follow, so that a pair takes one load and little arithmetic.
    """

    def __init__(self, k: ir.Kernel, array: ir.Array, team: ir.Team) -> None:
        self.k, self.array, self.on_gpu = k, array, team.workers > 1
        within = k.index % EVENTS_SIDE_BY_SIDE
        self.start = (k.index - within) * k.scalar("pairs", ir.I64) + within

    def index(self, pair: ir.Scalar, offset: int) -> ir.Scalar:
        if self.on_gpu:
            cell = self.start + ir.cast(pair * EVENTS_SIDE_BY_SIDE, ir.I64)
            return 2 * cell + (offset // 2 * 2 * EVENTS_SIDE_BY_SIDE + offset % 2)
        return self.k.index + (2 * ir.cast(pair, ir.I64) + offset) * self.k.size


class _Preparation:
    """The first kernel, which writes the rows and the normalisation."""

    def __init__(self, event: Kinematics, stages: Stages, power: int, team: ir.Team) -> None:
        self.event = event
        self.graph = stages.graph
        self.pairs = 0
        self._rows: dict[Hashable, int] = {}
        self._prepared = _Rows(
            event.k, event.k.output("prepared", event.current_dtype, layout="aligned"), team
        )
        event.k.output("factors", ir.F64)[event.k.index] = event.normalisation(power)
        self.leg_rows: list[list[int]] = []
        """For each leg in use, its first pair of rows in each pass."""

    def _store(self, wave: Wave, pattern: Pattern) -> int:
        first = self.pairs
        for offset, part in enumerate(itertools.compress(parts(wave), pattern)):
            self._prepared.array[self._prepared.index(first, offset)] = part
        self.pairs += (sum(pattern) + 1) // 2
        return first

    def row(self, kind: str, key: Any, pattern: Pattern) -> int:
        if (kind, key) not in self._rows:
            self._rows[kind, key] = self._store(self.event.quantity(kind, key), pattern)
        return self._rows[kind, key]

    def leg(self, current: Current, pattern: Pattern) -> int:
        """The leg's place in `leg_rows`."""
        number, graph = current.mask.bit_length() - 1, self.graph
        waves = self.event.waves(number, graph.summed)
        if current.state is None:
            rows = [self._store(wave, pattern) for wave in waves]
            self.leg_rows.append([rows[states[graph.looped.index(number)]] for states in graph.passes])
        else:
            self.leg_rows.append([self._store(waves[current.state], pattern)] * len(graph.passes))
        return len(self.leg_rows) - 1


class _Column(NamedTuple):
    """What differs between the turns of a loop: `factor` x a column of a table (if any) + `offset`."""

    number: int | None
    factor: float
    offset: float


class _Table:
    """The columns of one loop, stored turn by turn. Only those that no other determines are stored."""

    def __init__(self) -> None:
        self.columns: dict[tuple[float, ...], int] = {}
        self.start = self.width = 0

    def _add(self, values: tuple[float, ...]) -> int:
        return self.columns.setdefault(values, len(self.columns))

    def indices(self, values: Sequence[int]) -> _Column:
        steps = tuple(value - values[0] for value in values)
        return _Column(self._add(steps) if any(steps) else None, 1, values[0])

    def numbers(self, values: Sequence[float]) -> _Column:
        if len(set(values)) == 1:
            return _Column(None, 0, values[0])
        sign = 1 if values[0] > 0 else -1
        return _Column(self._add(tuple(sign * value for value in values)), sign, 0)

    def append_to(self, contents: list[float]) -> None:
        """Rows are padded, so that a GPU reads several entries at once."""
        self.start, self.width = len(contents), -(-len(self.columns) // 4) * 4
        for row in zip(*self.columns, strict=True):
            contents += [*row, *[0] * (self.width - len(row))]

    def read(self, array: ir.Array, turn: ir.Scalar, column: _Column) -> ir.Scalar:
        if column.number is None:
            return column.offset
        return column.factor * array[turn * self.width + (self.start + column.number)] + column.offset


class _Inputs:
    """The tables that say what the slots of a recipe stand for in each of its uses."""

    def __init__(
        self, recipe: Recipe, uses: Sequence[Sequence[Any]], cells: dict[Current, int], first: _Preparation
    ) -> None:
        self.recipe = recipe
        self.indices, self.numbers = _Table(), _Table()
        self.columns: dict[int, list[_Column]] = {}
        for number, ((kind, pattern), *keys) in enumerate(zip(recipe.slots, *uses, strict=True)):
            if kind == "number":
                halves = [key.real for key in keys], [key.imag for key in keys]
                self.columns[number] = list(map(self.numbers.numbers, itertools.compress(halves, pattern)))
            elif kind not in ("computed", "sum"):
                places = [self._place(kind, key, pattern, cells, first) for key in keys]
                self.columns[number] = [self.indices.indices(places)]

    @staticmethod
    def _place(kind: str, key: Any, pattern: Pattern, cells: dict[Current, int], first: _Preparation) -> int:
        if kind == "stored":
            return cells[key]
        if kind == "parameter":
            return first.event.parameters.place(key)
        return first.leg(key, pattern) if kind == "leg" else first.row(kind, key, pattern)


class _Loop:
    """The tasks of one kind in one level."""

    def __init__(
        self, kind: Kind, tasks: list[Task], stages: Stages, cells: dict[Current, int], first: _Preparation
    ) -> None:
        self.kind, self.turns = kind, len(tasks)
        recipes = list(dict.fromkeys(recipe for task in tasks for recipe in task.pieces))
        # Neighbours in a warp should have the same terms.
        tasks = sorted(tasks, key=lambda task: [-len(task.pieces.get(recipe, ())) for recipe in recipes])
        self.inputs = _Inputs(kind.recipe, [task.keys for task in tasks], cells, first)
        places, column = stages.outputs if kind.patterns is None else cells, self.inputs.indices.indices
        self.results = [
            column([places[c] for c in same]) for same in zip(*(t.results for t in tasks), strict=True)
        ]
        self.pieces: list[tuple[_Inputs, _Column, _Column]] = []
        """For each recipe of a term: all its uses, the first that is a task's, and how many are."""
        for recipe in recipes:
            uses = [task.pieces.get(recipe, []) for task in tasks]
            counts = list(map(len, uses))
            starts = list(itertools.accumulate(counts[:-1], initial=0))
            inputs = _Inputs(recipe, list(itertools.chain(*uses)), cells, first)
            self.pieces.append((inputs, column(starts), column(counts)))
        self.length = len(kind.recipe.slots) + len(recipes)


class _Body:
    """The second kernel."""

    def __init__(self, team: ir.Team, loops: Sequence[_Loop], first: _Preparation, outputs: int) -> None:
        self.k = k = ir.Kernel("currents", team=team)
        self.dtype = first.event.current_dtype
        self.passes, self.outputs = len(first.graph.passes), outputs
        indices: list[float] = []
        numbers: list[float] = []
        for loop in loops:
            for inputs in (loop.inputs, *(piece for piece, _, _ in loop.pieces)):
                inputs.indices.append_to(indices)
                inputs.numbers.append_to(numbers)
        self.indices, self.numbers = k.table(indices, ir.I32), k.table(numbers, self.dtype)
        self.leg_rows = k.table(first.leg_rows, ir.I32)
        self.parameters = k.input("parameters", ir.F64)
        self.prepared = _Rows(k, k.input("prepared", self.dtype, layout="aligned"), team)
        self.factor = k.input("factors", ir.F64)[k.index]
        self.results = k.output("results", ir.F64)
        self.scratch = k.scratch(self.dtype)

    def _read(self, inputs: _Inputs, turn: ir.Scalar, slot: int) -> Wave:
        k, (kind, pattern) = self.k, inputs.recipe.slots[slot]
        if kind == "number":
            return assemble(
                pattern, (inputs.numbers.read(self.numbers, turn, c) for c in inputs.columns[slot])
            )
        place = inputs.indices.read(self.indices, turn, inputs.columns[slot][0])
        if kind == "stored":
            return assemble(pattern, (self.scratch.load(place, n) for n in range(sum(pattern))))
        if kind == "parameter":
            return assemble(
                pattern, (ir.cast(self.parameters[place + n], self.dtype) for n in (0, 1) if pattern[n])
            )
        if kind == "leg":
            place = self.leg_rows[place * self.passes + k.copy]
        rows = self.prepared
        return assemble(pattern, (rows.array[rows.index(place, n)] for n in range(sum(pattern))))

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
                self.results[row * k.size + k.index] = self.factor * ir.cast(wave[0].re, ir.F64)
            else:
                for offset, part in enumerate(itertools.compress(parts(wave), patterns[number])):
                    self.scratch.store(place, offset, part)


def trace_staged(event: Kinematics, stages: Stages, power: int, team: ir.Team) -> tuple[ir.Kernel, int]:
    """Finish the event's kernel as the first, and return the second and the number of prepared rows.

    The second kernel writes `results[pass, output, event]`.
    """
    cells, size = stages.allocate(odd_sizes=team.workers > 1 and team.lanes < 8)
    first = _Preparation(event, stages, power, team)
    levels = [
        [_Loop(kind, tasks, stages, cells, first) for kind, tasks in level.items()] for level in stages.levels
    ]
    body = _Body(team, [loop for level in levels for loop in level], first, len(stages.outputs))
    k, body.scratch.cells = body.k, size
    per_warp = max(32 // team.lanes, 1)
    for number, level in enumerate(levels):
        if number:
            k.barrier()
        worker = 0
        for loop in sorted(level, key=lambda loop: -loop.length):
            for turn in k.share(loop.turns, worker):
                body.trace(loop, turn)
            worker += -(-loop.turns // per_warp) * per_warp  # so that no warp runs two recipes at once
    return k, 2 * first.pairs
