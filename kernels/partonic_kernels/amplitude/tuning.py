"""Choose how a graph of currents is laid onto a device, from operation counts alone.

Nothing is timed, so a process always gets the same schedule, and with it the same bits. The constants are fits
to measurements of the processes in benchmarks/matrix_elements.py on an H100 and on a CPU with AVX-512.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from partonic_kernels import ir
from partonic_kernels.amplitude.algebra import Complex, Wave, assemble, parts
from partonic_kernels.amplitude.blueprint import FERMION, VECTOR, Blueprint
from partonic_kernels.amplitude.inline import whole_recipe
from partonic_kernels.amplitude.limits import check_limit
from partonic_kernels.amplitude.recipes import Recipe
from partonic_kernels.amplitude.stages import Stages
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
    tile: int = 4
    """How many helicity states of a current are computed side by side."""
    lanes: int = 64
    workers: int = 1
    resident_blocks: int = 1


# Speed against the operations in one pass of inline code, relative to that of the staged schedule's work.
# On a GPU it falls as registers spill; on a CPU as the code outgrows the caches and takes long to compile.
_INLINE_SPEED = {
    "cuda": ([2400, 3200, 4200, 5000, 7000], [0.9, 0.75, 0.52, 0.3, 0.15]),
    "cpu": ([2400, 4200, 7000], [0.5, 0.4, 0.25]),
}
_LONGEST_INLINE = 7000
_WORK_PER_INPUT, _WORK_PER_TASK, _WORK_PER_LEVEL = 4, 40, 300
_INSTRUCTION_CACHE = 11_000
"""The operations in a staged kernel's code beyond which fetching it limits the speed."""
_BANK_CONFLICTS = {4: 1.4, 2: 1.6, 1: 1.9}
_SATURATING_WARPS = 6
_LONE_BLOCK = 0.35
"""The cost of having no other block to run while one waits."""
_STAGED_SPEED = 1.9
_HANDOVER_PER_LEG = {"cuda": 2200, "cpu": 500}
"""The work of passing an event's kinematics from one kernel to the next."""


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


class _Chooser:
    def __init__(self, target: Target, number_bytes: int, stages: Callable[[tuple[int, ...], int], Stages]):
        self.target = target
        self.on_gpu = target.backend.name == "cuda"
        self.number_bytes = number_bytes
        self.stages = stages

    def inline(self, looped: tuple[int, ...]) -> tuple[float, int, Schedule]:
        """Its time in arbitrary units, and the operations in one pass."""
        stages = self.stages(looped, 4)
        flops = _measure(*whole_recipe(stages.graph, list(stages.outputs))).flops
        speed = float(np.interp(flops, *_INLINE_SPEED[self.target.backend.name]))
        return (flops + _WORK_PER_TASK) * len(stages.graph.passes) / speed, flops, Schedule(True, looped)

    def staged(self, looped: tuple[int, ...], tile: int) -> tuple[float, int, int, Schedule] | None:
        """Its time, the operations in one pass and in its code, and the best team; None if none fits."""
        stages = self.stages(looped, tile)
        levels = [
            [(_measure(recipe, tasks[0].keys), len(tasks)) for (recipe, _), tasks in level.items()]
            for level in stages.levels
        ]
        loops = list(itertools.chain(*levels))
        code, flops = sum(size.flops for size, _ in loops), sum(size.flops * turns for size, turns in loops)
        check_limit("operations in its code", code)
        passes = len(stages.graph.passes)
        handover = _HANDOVER_PER_LEG[self.target.backend.name] * len(stages.graph.blueprint.legs)
        if not self.on_gpu:
            work = sum(size.work * turns for size, turns in loops)
            return work * passes + handover, flops, code, Schedule(False, looped, tile, 1)
        teams = list(self.teams(stages, levels, 384 if tile > 2 else 512))
        if not teams:
            return None
        time, *team = min(teams)
        time *= passes * max(1, code / _INSTRUCTION_CACHE) ** 0.7
        return time + handover, flops, code, Schedule(False, looped, tile, *team)

    def teams(
        self, stages: Stages, levels: list[list[tuple[_Size, int]]], threads: int
    ) -> Iterator[tuple[float, int, int, int]]:
        """The time of one pass, with the lanes, workers and blocks that share a multiprocessor's `threads`."""
        lane_bytes = {odd: 2 * self.number_bytes * stages.allocate(odd)[1] for odd in (False, True)}
        for lanes, warps in itertools.product((32, 16, 8, 4, 2, 1), (1, 2, 3, 4, 6, 8, 12, 16)):
            # The driver keeps 1 kB of shared memory for each block.
            blocks = (self.target.shared_bytes + 1024) // (lanes * lane_bytes[lanes < 8] + 1024)
            blocks = min(blocks, threads // (32 * warps))
            if not blocks:
                continue
            total = longest = 0
            for level in levels:
                loads, dealt = [0] * warps, itertools.count()
                for size, turns in sorted(level, key=lambda loop: -loop[0].work):
                    for _ in range(-(-turns * lanes // 32)):
                        loads[next(dealt) % warps] += size.work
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
    """Legs are looped over in a fixed order: vectors, then massive fermions, and massless ones only at need."""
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
        if staged := chooser.staged(looped(count), 4):
            break
    else:
        raise InputError(
            f"the process is too large: its currents do not fit in the memory of {target.description}"
        )
    time, flops, code, schedule = staged
    candidates = [(time, schedule)]
    if (
        chooser.on_gpu
        and code > _INSTRUCTION_CACHE
        and len(legs) < 8
        and (other := chooser.staged(looped(count), 1))
    ):
        candidates.append((other[0], other[-1]))

    if flops < 2 * _LONGEST_INLINE:
        for count in reversed(range(min(start + 1, len(vectors) + len(massive)) + 1)):
            time, flops, schedule = chooser.inline(looped(count))
            if flops < _LONGEST_INLINE:
                candidates.append((time, schedule))
            if flops > _LONGEST_INLINE / 2 and count <= start:
                break
    return min(candidates)[1]
