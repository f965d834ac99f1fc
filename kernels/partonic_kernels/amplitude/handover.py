"""How an event's kinematics reach the team that computes its currents."""

import itertools
from collections.abc import Callable, Hashable
from typing import Any, Protocol

from partonic_kernels import ir
from partonic_kernels.amplitude.algebra import Pattern, Wave, parts
from partonic_kernels.amplitude.currents import Current
from partonic_kernels.amplitude.kinematics import Kinematics
from partonic_kernels.amplitude.stages import Level, Stages

_QUANTITIES_AT_ONCE = 8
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


class Handover(Protocol):
    k: ir.Kernel
    """The team's kernel."""
    scratch: ir.Scratch
    parameters: ir.Array
    factor: ir.Scalar
    """The normalisation."""
    levels: list[Level]
    """Those that are left to do."""
    rows: int
    """The numbers of each event that go through global memory."""

    def place(self, kind: str, key: Any) -> int:
        """The entry in a table for a leg or a quantity."""

    def reader(self, kind: str, place: ir.Scalar) -> Callable[[int], ir.Scalar]:
        """Its parts, by their number."""


class FromAnotherKernel:
    """For several passes: the event's kernel, with one thread per event, prepares what they all share."""

    def __init__(self, event: Kinematics, stages: Stages, power: int, team: ir.Team) -> None:
        self.levels, self.rows = stages.levels, 0
        self._written = _Rows(
            event.k, event.k.output("prepared", event.current_dtype, layout="aligned"), team
        )
        event.k.output("factors", ir.F64)[event.k.index] = event.normalisation(power)
        self._places: dict[Hashable, int] = {
            quantity: self._store(event.quantity(*quantity), pattern)
            for quantity, pattern in stages.quantities.items()
        }
        graph, leg_rows = stages.graph, []
        for place, leg in enumerate(stages.legs):
            self._places["leg", leg], number = place, leg.mask.bit_length() - 1
            states = [
                leg.state if leg.state is not None else p[graph.looped.index(number)] for p in graph.passes
            ]
            waves = event.waves(number, graph.summed)
            stored = {
                state: self._store(waves[state], graph.patterns[leg]) for state in dict.fromkeys(states)
            }
            leg_rows.append([stored[state] for state in states])

        self.k = k = ir.Kernel("currents", team=team)
        self.scratch = k.scratch(event.current_dtype)
        self.parameters = k.input("parameters", ir.F64)
        self.factor: ir.Scalar = k.input("factors", ir.F64)[k.index]
        self._read = _Rows(k, k.input("prepared", event.current_dtype, layout="aligned"), team)
        self._leg_rows, self._passes = k.table(leg_rows, ir.I32), team.copies

    def _store(self, wave: Wave, pattern: Pattern) -> int:
        pair = self.rows // 2
        for offset, part in enumerate(itertools.compress(parts(wave), pattern)):
            self._written.array[self._written.index(pair, offset)] = part
        self.rows += (sum(pattern) + 1) // 2 * 2
        return pair

    def place(self, kind: str, key: Any) -> int:
        return self._places[kind, key]

    def reader(self, kind: str, place: ir.Scalar) -> Callable[[int], ir.Scalar]:
        pair = self._leg_rows[place * self._passes + self.k.copy] if kind == "leg" else place
        return lambda offset: self._read.array[self._read.index(pair, offset)]


class WithinTheTeam:
    """For one pass, which is too little work to pay for a trip through global memory."""

    def __init__(self, event: Kinematics, stages: Stages, power: int, cells: dict[Hashable, int]) -> None:
        self.k = k = event.k
        self.scratch = k.scratch(event.current_dtype)
        self.parameters, self.factor = event.values, event.normalisation(power)
        self.levels, self.rows, self._cells = stages.levels[1:], 0, cells
        by_leg: dict[int, list[Current]] = {}
        for leg in stages.legs:
            by_leg.setdefault(leg.mask.bit_length() - 1, []).append(leg)
        assert k.team is not None
        workers = itertools.count(step=k.team.workers_per_warp)
        for number, states in by_leg.items():
            for _ in k.share(1, next(workers)):
                waves = event.waves(number, stages.graph.summed)
                for leg in states:
                    self._store(leg, waves[leg.state or 0], stages.graph.patterns[leg])
        quantities = list(stages.quantities.items())
        for start in range(0, len(quantities), _QUANTITIES_AT_ONCE):
            for _ in k.share(1, next(workers)):
                for quantity, pattern in quantities[start : start + _QUANTITIES_AT_ONCE]:
                    self._store(quantity, event.quantity(*quantity), pattern)
        k.barrier()

    def _store(self, key: Hashable, wave: Wave, pattern: Pattern) -> None:
        for offset, part in enumerate(itertools.compress(parts(wave), pattern)):
            self.scratch.store(self._cells[key], offset, part)

    def place(self, kind: str, key: Any) -> int:
        return self._cells[kind, key]

    def reader(self, kind: str, place: ir.Scalar) -> Callable[[int], ir.Scalar]:
        return lambda offset: self.scratch.load(place, offset)
