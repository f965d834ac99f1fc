"""How many points go into a batch, a chunk and a round of training, by job and kind of device."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from partonic_kernels.amplitude.process import Leg
from partonic_kernels.model.model import Model
from partonic_kernels.sampling.sections import Section

ROUNDS = 12
_GROWTH = 1.28
_CHUNK_SECONDS = 0.05
_SECTION_SECONDS, _BRANCHING_SECONDS = 7e-3, 3e-5
"""Ten times what a section's launches take with no work to do, since a point's branchings run in sequence."""
_GLUON_SHARE = 5.0
"""Before training, a subprocess is expected to get this many times more points for each of its gluons."""


class _Device(NamedTuple):
    speed: float
    """In CPU cores."""
    training_seconds: float
    training_points: float
    """More do not pay off, for two outgoing legs and one section."""
    leg_factor: float
    """How many times more do for each further leg."""
    search_points: int
    """The largest round to look for any point inside the cuts with."""
    batch_numbers: int
    """The size of a batch in memory: within the cache of a CPU, and enough to hide a GPU's launches."""


_DEVICES = {
    "cpu": _Device(1, 6, 2.5e5, 3, 1 << 22, 1 << 18),
    "cuda": _Device(300, 60, 3e6, 2, 1 << 30, 1 << 27),
}


def batch_points(device: str, rows: int, legs: int) -> int:
    """Rows start at whole cache lines, but not a power of two apart, where they would evict each other."""
    numbers = _DEVICES[device].batch_numbers
    if device == "cpu":
        return (numbers // rows // 64 | 1) * 64 + 8
    # With more legs, fewer points hide the launches.
    return (numbers // (1 if legs < 4 else 4) // rows // 64 | 1) * 64


class Schedule:
    def __init__(self, sections: Sequence[Section], model: Model, device: str) -> None:
        self._sections, self._model, self._device = sections, model, _DEVICES[device]
        self.seconds = np.array([_seconds(section, model) for section in sections]) / self._device.speed
        """For one point of each section, roughly."""
        legs = max(section.form.legs for section in sections)
        each = self._device.training_points * self._device.leg_factor ** (legs - 2)
        self._useful = each * math.sqrt(len(sections))
        self._needed = 3000 * legs * len(sections)

    @property
    def chunk_points(self) -> int:
        """Large enough, too, that the launches of many sections cost little."""
        sections = self._sections
        seconds = sum(_SECTION_SECONDS + _BRANCHING_SECONDS * len(s.channels.branchings) for s in sections)
        shares = [len(s.members) * _GLUON_SHARE ** _gluons(s, self._model) for s in sections]
        points = max(_CHUNK_SECONDS, seconds) / np.average(self.seconds, weights=shares)
        return 1 << max(round(math.log2(points)), 6)

    def round_points(self, number: int, passing: float, shares: NDArray[np.float64]) -> int:
        """Points are cheap until they pass the cuts, so the budget counts those that do."""
        affordable = self._device.training_seconds / math.fsum(shares * self.seconds)
        budget = min(self._useful, max(affordable, self._needed))
        wanted = budget * _GROWTH**number / sum(_GROWTH**n for n in range(ROUNDS))
        return math.ceil(min(wanted / passing, max(wanted * 4, self._device.search_points)))


def _gluons(section: Section, model: Model) -> int:
    return sum(model.particles[pdg].colour == 8 for pdg in section.process.pdg)


def _seconds(section: Section, model: Model) -> float:
    """A rough time for one point on one CPU core."""
    process = section.process
    amplitude = _work([*process.incoming, *process.step.products], model)
    return 1e-9 * (100 * section.form.legs + 20 * len(section.channels.branchings) + 3 * amplitude)


def _work(legs: Sequence[Leg], model: Model) -> float:
    """Decays add helicities to a process, but hardly any colour flows."""
    particles = [model.particles[leg.pdg] for leg in legs]
    gluons, pairs = sum(p.colour == 8 for p in particles), sum(abs(p.colour) == 3 for p in particles) // 2
    flows = math.factorial(max(gluons + pairs - 1, 0)) * max(pairs, 1)
    states: float = math.prod(_states(leg, model) for leg in legs)
    return states * flows * (1 + flows / 100)


def _states(leg: Leg, model: Model) -> float:
    """Its helicities, or those of its decay products. Of a massless pair's four, only one or two count."""
    if leg.decay:
        massless = sum(not model.particles[product.pdg].mass for product in leg.decay.products)
        return math.prod(_states(product, model) for product in leg.decay.products) / 3.0 ** (massless // 2)
    particle = model.particles[leg.pdg]
    return particle.spin if particle.mass else min(particle.spin, 2)
