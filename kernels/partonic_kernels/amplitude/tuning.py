"""Choose how a graph of currents is laid onto a device, from operation counts alone.

Nothing is timed, so a process always gets the same schedule, and with it the same bits. The constants are
fits to measurements of the processes in benchmarks/matrix_elements.py on an H100 and on a CPU with AVX-512.
"""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from partonic_kernels import ir
from partonic_kernels.amplitude.algebra import Complex, Wave, assemble, parts
from partonic_kernels.amplitude.blueprint import FERMION, VECTOR, Blueprint
from partonic_kernels.amplitude.helicities import TILE
from partonic_kernels.amplitude.inline import whole_recipe
from partonic_kernels.amplitude.limits import check_limit
from partonic_kernels.amplitude.recipes import Recipe
from partonic_kernels.amplitude.stages import TERM_BY_TERM, Stages
from partonic_kernels.backends import Backend
from partonic_kernels.errors import InputError
from partonic_kernels.ir.passes import count_flops, prune


class Target(NamedTuple):
    backend: type[Backend]
    description: str
    shared_bytes: int


class Schedule(NamedTuple):
    inline: bool
    looped: tuple[int, ...] = ()
    """The legs whose helicities are looped over at run time."""
    tile: int = TILE
    """How many helicity states of a current are computed side by side when staged, or TERM_BY_TERM."""
    lanes: int = 64
    workers: int = 1
    resident_blocks: int = 1


# Speed against the operations in one pass of inline code, relative to that of the staged schedule's work.
# On a GPU it falls as registers spill; on a CPU as the code outgrows the caches and takes long to compile.
_INLINE_SPEED = {
    "cuda": ([2400, 3200, 4200, 5000, 7000], [0.9, 0.75, 0.52, 0.22, 0.14]),
    "cpu": ([2400, 4200, 7000], [0.5, 0.4, 0.25]),
}
_LONGEST_INLINE = 7000
_MOST_VERTICES = {"cuda": 800, "cpu": 600}
"""Staged code with more vertices takes too long to compile, so its terms go into tables."""
_WORK_PER_INPUT, _WORK_PER_TASK, _WORK_PER_LEVEL = 4, 40, 300
_INSTRUCTION_CACHE = 11_000
"""The operations in a staged kernel's code beyond which fetching it limits the speed."""
_BANK_CONFLICTS = {4: 1.4, 2: 1.6, 1: 1.9}
_SATURATING_WARPS = 6
_LONE_BLOCK = 0.35
"""The cost of having no other block to run while one waits."""
_STAGED_SPEED = 1.9
_HANDOVER_PER_LEG = {"cuda": 2200, "cpu": 500}
"""The work of passing an event's kinematics from one kernel to the next; a quarter of it within one."""


class _Size(NamedTuple):
    flops: int
    inputs: int

    @property
    def work(self) -> int:
        return self.flops + _WORK_PER_INPUT * self.inputs + _WORK_PER_TASK


def _measure(recipe: Recipe, keys: Sequence[Any]) -> _Size:
    k = ir.Kernel("probe")
    sink, inputs = k.output("sink", ir.F64), itertools.count()

    def read(slot: int) -> Wave:
        kind, pattern = recipe.slots[slot]
        if kind == "number":
            return (Complex.of(keys[slot]),)
        return assemble(pattern, (k.leaf("argument", ir.F64) for _ in inputs))

    for part in itertools.chain(*map(parts, recipe.trace(read))):
        sink[0] = part
    prune(k)
    return _Size(count_flops(k.body), next(inputs))


class _Option(NamedTuple):
    time: float
    """For one event, in arbitrary units."""
    schedule: Schedule
    flops: float
    """In one pass."""


def _vertices_in_code(stages: Stages) -> int:
    """The size of the code before the colour sum, quickly."""
    kinds = (kind for level in stages.levels for kind, tasks in level.items() if tasks[0].results[0].mask)
    return sum(slot.kind == "number" for kind in kinds for slot in kind.recipe.slots)


class _Chooser:
    def __init__(self, target: Target, number_bytes: int, stages: Callable[[tuple[int, ...], int], Stages]):
        self.target = target
        self.on_gpu = target.backend.name == "cuda"
        self.number_bytes = number_bytes
        self.stages = stages
        self.sizes: dict[Recipe, _Size] = {}

    def size(self, recipe: Recipe, keys: Sequence[Any]) -> _Size:
        if recipe not in self.sizes:
            self.sizes[recipe] = _measure(recipe, keys)
        return self.sizes[recipe]

    def inline(self, looped: tuple[int, ...]) -> _Option:
        stages = self.stages(looped, TILE)
        flops = _measure(*whole_recipe(stages.graph, list(stages.outputs))).flops
        speed = float(np.interp(flops, *_INLINE_SPEED[self.target.backend.name]))
        return _Option(
            (flops + _WORK_PER_TASK) * len(stages.graph.passes) / speed, Schedule(True, looped), flops
        )

    def staged(self, looped: tuple[int, ...], tile: int) -> _Option | None:
        """With the best team; None if none fits."""
        stages = self.stages(looped, tile)
        levels: list[list[tuple[float, int]]] = []  # the mean work and the turns of each loop
        code = flops = 0
        for level in stages.levels:
            levels.append([])
            for kind, tasks in level.items():
                uses = Counter({self.size(kind.recipe, tasks[0].keys): len(tasks)})
                for task in tasks:
                    for recipe, keys in task.pieces.items():
                        uses[self.size(recipe, keys[0])] += len(keys)
                levels[-1].append((sum(size.work * n for size, n in uses.items()) / len(tasks), len(tasks)))
                code += sum(size.flops for size in uses)
                flops += sum(size.flops * n for size, n in uses.items())
        check_limit("operations in its code", code)
        time, team = sum(work * turns for level in levels for work, turns in level), [1]
        if self.on_gpu:
            teams = list(self.teams(stages, levels, 384 if tile > 2 else 512))
            if not teams:
                return None
            time, *team = min(teams)
            time *= max(1, code / _INSTRUCTION_CACHE) ** 0.7
        handover = _HANDOVER_PER_LEG[self.target.backend.name] * len(stages.graph.blueprint.legs)
        handover //= 4 if stages.one_kernel else 1
        return _Option(
            time * len(stages.graph.passes) + handover, Schedule(False, looped, tile, *team), flops
        )

    def best_staged(self, looped: tuple[int, ...]) -> _Option | None:
        """Fewer states in a task make for fewer kinds of task, and so for less code."""
        options, longest = [], _MOST_VERTICES[self.target.backend.name]
        for tile in (TILE, 1):
            vertices = _vertices_in_code(self.stages(looped, tile))
            options += [self.staged(looped, tile)] if vertices <= longest else []
            if vertices <= longest / 3 or vertices > 3 * longest:
                break
        return min(filter(None, options or [self.staged(looped, TERM_BY_TERM)]), default=None)

    def teams(
        self, stages: Stages, levels: list[list[tuple[float, int]]], threads: int
    ) -> Iterator[tuple[float, int, int, int]]:
        """The time of one pass, with lanes, workers and blocks that share a multiprocessor's `threads`."""
        lane_bytes = {odd: 2 * self.number_bytes * stages.allocate(odd)[1] for odd in (False, True)}
        for lanes, warps in itertools.product((32, 16, 8, 4, 2, 1), (1, 2, 3, 4, 6, 8, 12, 16)):
            # The driver keeps 1 kB of shared memory for each block.
            blocks = (self.target.shared_bytes + 1024) // (lanes * lane_bytes[lanes < 8] + 1024)
            blocks = min(blocks, threads // (32 * warps))
            if not blocks:
                continue
            total = longest = 0.0
            for level in levels:
                loads, dealt = [0.0] * warps, itertools.count()
                for work, turns in sorted(level, reverse=True):
                    for _ in range(-(-turns * lanes // 32)):
                        loads[next(dealt) % warps] += work
                total, longest = total + sum(loads), longest + max(loads) + _WORK_PER_LEVEL
            time = (total + _SATURATING_WARPS * longest / blocks) * _BANK_CONFLICTS.get(lanes, 1) * 32 / lanes
            yield time * (1 + _LONE_BLOCK / blocks) / _STAGED_SPEED, lanes, 32 * warps // lanes, blocks


def choose_schedule(
    blueprint: Blueprint,
    mirrored: int | None,
    target: Target,
    dtype: ir.DType,
    stages: Callable[[tuple[int, ...], int], Stages],
) -> Schedule:
    """Legs are looped over in this order: vectors, massive fermions, and massless ones only at need."""
    legs, chooser = blueprint.legs, _Chooser(target, dtype.numpy.itemsize, stages)
    choices = [n for n, leg in enumerate(legs) if len(leg.helicities) > 1 and n != mirrored]
    vectors = [n for n in choices if legs[n].field.spin == VECTOR]
    fermions = [n for n in reversed(choices) if legs[n].field.spin == FERMION]
    massive = [n for n in fermions if legs[n].field.mass is not None]
    order = vectors + massive + [n for n in fermions if n not in massive]

    def looped(count: int) -> tuple[int, ...]:
        return tuple(sorted(order[:count]))

    # A task should have a few states to share its loads between, but the currents must fit.
    start = len(vectors) + max(len(massive) - 2, 0) if fermions else max(len(vectors) - 1, 0)
    for count in range(start, len(order) + 1):
        if best := chooser.best_staged(looped(count)):
            break
    else:
        raise InputError(
            f"the process is too large: its currents do not fit in the memory of {target.description}"
        )
    if best.flops < 2 * _LONGEST_INLINE:
        for count in reversed(range(min(start + 1, len(vectors) + len(massive)) + 1)):
            option = chooser.inline(looped(count))
            if option.flops < _LONGEST_INLINE:
                best = min(best, option)
            if option.flops > _LONGEST_INLINE / 2 and count <= start:
                break
    return best.schedule
