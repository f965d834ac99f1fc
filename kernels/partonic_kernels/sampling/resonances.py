"""The resonances that an event may list, as tables for `records`."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from partonic_kernels.amplitude.blueprint import legs_of
from partonic_kernels.model.charges import MODULUS, conserved_charge
from partonic_kernels.model.model import Model
from partonic_kernels.sampling.phase_space.topology import Propagator
from partonic_kernels.sampling.sections import Section

WINDOW = 15.0
"""A propagator is listed within this many widths of its pole; the resonance of a decay chain always is."""
OPEN = -1
"""The colour tag of legs that, in some flow, cannot come from the resonance."""


class Resonances:
    """The candidates of a section, each after those that can be its mother."""

    def __init__(self, section: Section, model: Model) -> None:
        self._section, self._model = section, model
        lines = [line for line in section.topology.below if self._can_resonate(line)]
        self.lines = sorted(lines, key=lambda line: (-line.legs.bit_count(), line.legs, line.particle.pdg))

    def _in_chain(self, line: Propagator) -> bool:
        return self._section.final_state.resonances.get(line.legs) == line.particle.pdg

    def _can_resonate(self, line: Propagator) -> bool:
        limits, mass, reach = self._section.limits, abs(line.particle.mass), WINDOW * line.particle.width
        in_range = limits.lightest(line.legs) - reach < mass < limits.heaviest(line.legs) + reach
        return self._in_chain(line) or (reach > 0 and limits.threshold(line.legs) < mass and in_range)

    def shapes(self) -> list[tuple[float, float]]:
        """The mass, and the inverse width, which is 0 for a resonance that is always listed."""
        return [
            (abs(x.particle.mass), 0.0 if self._in_chain(x) else 1 / x.particle.width) for x in self.lines
        ]

    def clashes(self) -> list[list[bool]]:
        """Which two are in no diagram together, or are one particle before and after it radiates."""
        below = self._section.topology.below

        def clash(a: Propagator, b: Propagator) -> bool:
            return bool(a.legs & b.legs) and (
                a.particle == b.particle or (a not in below[b] and b not in below[a])
            )

        return [[clash(a, b) for b in self.lines] for a in self.lines]

    def codes(self) -> list[list[int]]:
        """For each member of the section, the particles of like mass that have its legs' quantum numbers."""
        if not self.lines:
            return []
        charges, beams = conserved_charge(self._model), self._section.form.incoming
        kinds = {(p.mass, p.width, p.spin, charges[p.pdg]): p.pdg for p in self._model.particles.values()}

        def code(line: Propagator, pdg: Sequence[int]) -> int:
            own, charge = (
                line.particle,
                sum(charges[pdg[beams + leg]] for leg in legs_of(line.legs)) % MODULUS,
            )
            return (
                own.pdg
                if charge == charges[own.pdg]
                else kinds.get((own.mass, own.width, own.spin, charge), own.pdg)
            )

        return [[code(line, member.process.pdg) for line in self.lines] for member in self._section.members]

    def colours(self, flows: NDArray[np.integer]) -> list[list[tuple[int, int]]]:
        """For each flow, the tags that each candidate's legs leave unpaired."""

        def tags(line: Propagator, flow: NDArray[np.integer]) -> tuple[int, int]:
            legs = flow[[self._section.form.incoming + leg for leg in legs_of(line.legs)]]
            colours, anticolours = (Counter(int(tag) for tag in column if tag) for column in legs.T)
            first, second = list(colours - anticolours), list(anticolours - colours)
            needed = line.particle.colour in (3, 8), line.particle.colour in (-3, 8)
            return (sum(first), sum(second)) if (len(first), len(second)) == needed else (OPEN, OPEN)

        return [[tags(line, flow) for line in self.lines] for flow in flows]
