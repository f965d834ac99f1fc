"""The diagrams that have only three-point vertices, each identified by its propagators."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from partonic_kernels.amplitude.blueprint import Blueprint, Splitting, legs_of
from partonic_kernels.amplitude.skeleton import Skeleton
from partonic_kernels.model.model import Model


class Propagator(NamedTuple):
    legs: tuple[int, ...]
    """The legs, counted from 1, on the side without leg 1."""
    pdg: int
    """The particle that flows into that side."""


class Diagram(NamedTuple):
    propagators: tuple[Propagator, ...]


class Subdiagram(NamedTuple):
    branch: int | None
    """None for a whole diagram."""
    splitting: Splitting | None
    """None for a leg."""
    operands: tuple["Subdiagram", ...]


def subdiagrams(blueprint: Blueprint, branch: int | None = None) -> Iterator[Subdiagram]:
    """One at a time, those of a branch or of the whole process."""

    def combinations(operands: Sequence[int]) -> Iterator[tuple[Subdiagram, ...]]:
        for first in subdiagrams(blueprint, operands[0]):
            for rest in combinations(operands[1:]) if operands[1:] else [()]:
                yield first, *rest

    splittings = blueprint.closings if branch is None else blueprint.branches[branch].splittings
    if branch is not None and not splittings:
        yield Subdiagram(branch, None, ())
    for splitting in splittings:
        if len(blueprint.rules[splitting.rule].fields) == 3:
            for operands in combinations(splitting.operands):
                yield Subdiagram(branch, splitting, operands)


def identify(whole: Subdiagram, skeleton: Skeleton, model: Model) -> Diagram:
    everything = (1 << len(skeleton.blueprint.legs)) - 1

    def propagators(part: Subdiagram) -> Iterator[Propagator]:
        if part.branch is not None and part.operands:
            mask, pdg = skeleton.blueprint.branches[part.branch].mask, skeleton.pdg[part.branch]
            if mask & 1:
                mask, pdg = mask ^ everything, model.particles[pdg].anti
            yield Propagator(tuple(leg + 1 for leg in legs_of(mask)), pdg)
        yield from itertools.chain.from_iterable(map(propagators, part.operands))

    return Diagram(tuple(sorted(propagators(whole), key=lambda line: (len(line.legs), line))))
