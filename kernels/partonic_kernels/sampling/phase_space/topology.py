"""The propagators of a process, by the outgoing legs that they join. A set of those legs is a mask."""

from collections import defaultdict
from typing import NamedTuple

from partonic_kernels.amplitude.blueprint import Splitting
from partonic_kernels.amplitude.process import Process
from partonic_kernels.amplitude.skeleton import rooted
from partonic_kernels.model.model import Model, Particle


class Propagator(NamedTuple):
    legs: int
    particle: Particle


class Topology:
    """A vertex of more than three legs counts as a row of three-point ones with no propagator between."""

    def __init__(self, process: Process, model: Model, widths: str) -> None:
        skeleton = rooted(process, model, widths)
        self._branches, self._beams = skeleton.blueprint.branches, len(process.incoming)
        self.everything = (1 << len(process.legs) - self._beams) - 1
        self.timelike: dict[int, set[Particle]] = defaultdict(set)
        """The s-channel propagators that feed these legs."""
        self.spacelike: dict[int, set[Particle]] = defaultdict(set)
        """The t-channel propagators that have these legs on the side of leg 2."""
        self.splits: set[tuple[int, int]] = set()
        """The two sets of legs below an s-channel vertex."""
        self.steps: set[tuple[int, int]] = set()
        """Along the t-channel line from leg 1: the legs that remain, and the next cluster of them."""
        self.below: dict[Propagator, set[Propagator]] = defaultdict(set)
        """For an s-channel propagator, those that follow it in some diagram."""
        self.without_width: set[Propagator] = set()

        inside: list[set[Propagator]] = []
        for branch, pdg in zip(self._branches, skeleton.pdg, strict=True):
            line = Propagator(branch.mask >> self._beams, model.particles[pdg])
            inside.append({p for s in branch.splittings for operand in s.operands for p in inside[operand]})
            for splitting in branch.splittings:
                self._add(splitting)
            if branch.splittings and self._has_beam(branch.mask):
                self.spacelike[line.legs].add(line.particle)
            elif branch.splittings:
                self.timelike[line.legs].add(line.particle)
                self.below[line] |= inside[-1]
                inside[-1].add(line)
                if not branch.has_width:
                    self.without_width.add(line)
        for closing in skeleton.blueprint.closings:
            self._add(closing)
        self.timelike, self.spacelike = dict(self.timelike), dict(self.spacelike)

    def _has_beam(self, mask: int) -> bool:
        return mask % (1 << self._beams) > 0

    def _add(self, splitting: Splitting) -> None:
        masks = [mask for operand in splitting.operands if (mask := self._branches[operand].mask) != 1]
        rest = sum(masks) >> self._beams
        for cluster in (mask >> self._beams for mask in masks if not self._has_beam(mask)):
            if self._has_beam(sum(masks)):
                self.steps.add((rest, cluster))
            elif cluster != rest:
                self.splits.add((cluster, rest ^ cluster))
            rest ^= cluster
