"""Choose how a graph of currents is laid onto a device."""

from collections.abc import Callable
from typing import NamedTuple

from partonic_kernels.amplitude.blueprint import VECTOR, Blueprint
from partonic_kernels.amplitude.stages import Stages
from partonic_kernels.backends import Backend


class Target(NamedTuple):
    backend: type[Backend]
    description: str
    shared_bytes: int


class Schedule(NamedTuple):
    inline: bool
    looped: tuple[int, ...] = ()
    tile: int = 4
    lanes: int = 1
    workers: int = 1
    resident_blocks: int = 1


def choose_schedule(
    blueprint: Blueprint, target: Target, precision: str, stages: Callable[[tuple[int, ...], int], Stages]
) -> Schedule:
    vectors = tuple(n for n, leg in enumerate(blueprint.legs) if leg.field.spin == VECTOR)
    if len(blueprint.legs) <= 4:
        return Schedule(True)
    if target.backend.name == "cpu":
        return Schedule(False, vectors)
    size = stages(vectors, 4).allocate(True)[1] * 16
    lanes = min(8, 1 << (target.shared_bytes // size).bit_length() - 1)
    return Schedule(False, vectors, 4, lanes, 128 // lanes)
