"""From the propagators of a process and its cuts to the table of its branchings."""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import NDArray

from partonic_kernels.amplitude.blueprint import legs_of
from partonic_kernels.errors import InputError
from partonic_kernels.sampling.phase_space.limits import Limits
from partonic_kernels.sampling.phase_space.maps import TwoSided, stretched
from partonic_kernels.sampling.phase_space.tables import NONE, Beam, Branching, Channels, Form, Line
from partonic_kernels.sampling.phase_space.topology import Topology
from partonic_kernels.sampling.phase_space.vegas import AREAS, KNOTS

MAX_BRANCHINGS = 50_000
_RESONANT = 10.0
"""How much likelier than the continuum a resonance is, before training."""
_PLACES = np.linspace(0, 1, KNOTS)
_TAILS = 0.1
"""About the share of a resonance's points that go to its far tails, before training."""
_FLAT, _PEAKED, _FALLING = np.ones(KNOTS), stretched(_PLACES)[1] + _TAILS, (1 - _PLACES) ** 3 + 0.01
"""Grids before training. Parton densities suppress a large mass or transverse momentum, so those fall."""


def build_channels(beam: Beam, topology: Topology, limits: Limits, kinds: Sequence[Hashable]) -> Channels:
    """Legs of equal `kinds` learn together. That choice affects the efficiency, but not the result."""
    return _Builder(beam, topology, limits, kinds).channels()


def _capacity(count: int) -> int:
    return 1 << (count - 1).bit_length()


class _Builder:
    def __init__(self, beam: Beam, topology: Topology, limits: Limits, kinds: Sequence[Hashable]) -> None:
        self.beam, self.topology, self.limits = beam, topology, limits
        self.kinds = [list(kinds).index(kind) for kind in kinds]
        self.rows: list[Branching[int]] = []
        self.nodes: dict[tuple[bool, int], int] = {(False, 1 << leg): leg for leg in range(len(kinds))}
        self.lines: dict[Line[float], int] = {}
        self.families: dict[Hashable, tuple[int, int, int, int]] = {}
        self.groups: dict[Hashable, int] = {}
        self.peers: list[int] = []
        self.weights: list[float] = []
        self.grids = [_FLAT]
        self.shapes = functools.cache(self._shapes)
        cuts = [cut for leg in range(len(kinds)) if (cut := limits.softest(1 << leg))]
        self.offset = min([0.02, *(max(2 * cut / limits.energy, 1e-9) for cut in cuts)])

    def channels(self) -> Channels:
        self._add_splittings()
        splittings = len(self.rows)
        if self.beam is Beam.HADRONIC:
            self._add_emissions()
        weights, peers = np.array(self.weights), np.array(self.peers)
        weights *= np.bincount([row.family for row in self.rows])
        grids = np.array(self.grids) * AREAS
        prior = [
            weights / np.bincount(peers, weights)[peers],
            (grids / grids.sum(axis=1, keepdims=True)).ravel(),
        ]
        most = int(np.bincount([row.node for row in self.rows]).max())
        form = Form(self.beam, len(self.kinds), _capacity(len(self.nodes)), _capacity(most))
        rows, lines = np.array(self.rows, np.int32), np.array(list(self.lines), np.float64)
        return Channels(form, rows, splittings, lines, self.offset, peers, np.concatenate(prior))

    def _add_splittings(self) -> None:
        options: dict[int, set[tuple[int, int, bool]]] = defaultdict(set)
        for pair in self.topology.splits:
            a, b = sorted(pair, key=lambda mask: (not self.shapes(mask)[0].pole, self._kind(mask), mask))
            options[a | b].add((a, b, False))
        for rest, cluster in self.topology.steps:
            if self.beam is Beam.POINTLIKE and rest != cluster:
                options[rest].add((cluster, rest ^ cluster, True))
        for mask in sorted(options, key=lambda mask: (mask.bit_count(), mask)):
            self.nodes[False, mask] = len(self.nodes)
            for a, b, exchanged in sorted(options[mask]):
                exchange = self._exchange(a, b) if exchanged else None
                for line_a, line_b in itertools.product(self.shapes(a), self.shapes(b)):
                    self._add(False, a, b, line_a, line_b, exchange)

    def _add_emissions(self) -> None:
        found = {cluster for _, cluster in self.topology.steps}
        # Unless a resonance ties them together, cuts on its parts are easier to follow one by one.
        for a, b in sorted(self.topology.splits, key=sum, reverse=True):
            if a | b in found and not self.shapes(a | b)[0].pole:
                found |= {a, b}
        clusters = sorted(found)

        @functools.cache
        def emits(mask: int) -> bool:
            parts = [a for a in clusters if a == mask or (a | mask == mask and emits(mask ^ a))]
            if parts:
                self.nodes[True, mask] = len(self.nodes)
            for a in parts:
                for line in self.shapes(a):
                    self._add(True, a, mask ^ a, line, self._transverse(a), None)
            return bool(parts)

        emits(self.topology.everything)

    def _add(
        self,
        emitted: bool,
        a: int,
        b: int,
        line_a: Line[float],
        line_b: Line[float],
        exchange: Line[float] | None,
    ) -> None:
        if len(self.rows) == MAX_BRANCHINGS:
            raise InputError(
                f"the process is too large: its phase space has over {MAX_BRANCHINGS} branchings"
            )
        key = emitted, self._kind(a), self._kind(b), line_a, line_b, exchange
        if key not in self.families:
            decays = not (emitted or exchange) and self.shapes(a | b)[0].pole
            self.families[key] = (
                self._grid(a.bit_count() > 1, self._guess(line_a)),
                self._grid(b > 0 if emitted else b.bit_count() > 1, self._guess(line_b)),
                self._grid(b > 0, self._even_fractions if decays else _FLAT),
                len(self.peers),
            )
            self.peers.append(self.groups.setdefault((emitted, self._kind(a | b)), len(self.groups)))
            self.weights.append(_RESONANT ** (bool(line_a.pole) + bool(line_b.pole)))
        *grids, family = self.families[key]
        nodes = self.nodes[emitted, a | b], self.nodes[False, a], self.nodes[emitted, b] if b else NONE
        lines = [
            NONE if x is None else self.lines.setdefault(x, len(self.lines))
            for x in (line_a, line_b, exchange)
        ]
        self.rows.append(Branching._make((*nodes, a, b, *lines[:2], *grids, lines[2], family)))

    def _kind(self, mask: int) -> tuple[int, ...]:
        return tuple(sorted(self.kinds[leg] for leg in legs_of(mask)))

    def _grid(self, needed: bool, heights: NDArray[np.float64]) -> int:
        if not needed:
            return NONE
        self.grids.append(heights)
        return len(self.grids) - 1

    def _guess(self, line: Line[float]) -> NDArray[np.float64]:
        """The first grid of a mass or a transverse momentum."""
        return _PEAKED if line.pole else _FALLING if self.beam is Beam.HADRONIC else _FLAT

    @functools.cached_property
    def _even_fractions(self) -> NDArray[np.float64]:
        """The first grid for the decay of a resonance, which favours no soft product."""
        return np.array([TwoSided(self.offset, self.offset).forward(u)[1] for u in _PLACES.tolist()])

    def _shapes(self, mask: int) -> list[Line[float]]:
        """The ways to draw the mass of these legs: each resonance in range, and then a continuum."""
        limits = self.limits
        low, threshold = limits.lightest(mask), limits.threshold(mask)
        if mask.bit_count() == 1:
            return [Line(low, low, 0.0, 1.0)]
        high = max(limits.heaviest(mask), low)
        poles = {(abs(particle.mass), particle.width) for particle in self.topology.timelike.get(mask, ())}
        shapes = [
            Line(low, high, mass**2, mass * width)
            for mass, width in sorted(poles)
            if mass and width and mass != threshold and low - 5 * width < mass < high + 5 * width
        ]
        # The continuum is flat up to about its lower end's distance from the nearest pole below it.
        nearest = max((mass for mass, _ in poles if mass <= low), default=0.0)
        offset = (low**2 - nearest**2) / 6 or self._soft_scale(mask) * (low / 2 or self._soft_scale(mask))
        return [*shapes, Line(low, high, 0.0, offset)]

    def _soft_scale(self, mask: int) -> float:
        cuts = [self.limits.softest(1 << leg) for leg in legs_of(mask) if not self.limits.masses[leg]]
        return min(filter(None, cuts), default=min(5.0, self.limits.energy / 100))

    def _transverse(self, mask: int) -> Line[float]:
        low = self.limits.bounds.least("pt", mask)
        high = min(self.limits.bounds("pt", mask)[1], self.limits.energy / 2)
        return Line(low, high, 0.0, low / 2 or max(self.limits.lightest(mask) / 4, self._soft_scale(mask)))

    def _exchange(self, a: int, b: int) -> Line[float] | None:
        """The lightest t-channel propagator, with the size of t below which the cuts leave little."""
        mass = min((abs(particle.mass) for particle in self.topology.spacelike.get(b, ())), default=math.inf)
        least = max(self.limits.bounds.least("pt", mask) for mask in (a, b)) or self.limits.energy * 1e-3
        return Line(0.0, 0.0, mass**2, least**2) if math.isfinite(mass) else None
