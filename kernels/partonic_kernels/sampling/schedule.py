"""How many points go into a batch, a chunk and a round of training, by job and kind of device."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from partonic_kernels.model.model import Model
from partonic_kernels.sampling.sections import Section

ROUNDS = 12
_GROWTH = 1.28
_CHUNK_SECONDS, _SECTION_SECONDS = 0.05, 0.02


class _Device(NamedTuple):
    speed: float
    """In CPU cores."""
    training_seconds: float
    training_points: float
    """More do not pay off, for two outgoing legs and one section."""
    search_points: int
    """The largest round to look for any point inside the cuts with."""
    batch_numbers: int
    """The size of a batch in memory: within the cache of a CPU, and enough to hide a GPU's launches."""


_DEVICES = {"cpu": _Device(1, 6, 2.5e5, 1 << 22, 1 << 18), "cuda": _Device(300, 100, 3e6, 1 << 30, 1 << 27)}


def batch_points(device: str, rows: int) -> int:
    """Rows start at whole cache lines, but not a power of two apart, where they would evict each other."""
    return (_DEVICES[device].batch_numbers // rows // 64 | 1) * 64 + (8 if device == "cpu" else 0)


class Schedule:
    def __init__(self, sections: Sequence[Section], model: Model, device: str) -> None:
        self._device = _DEVICES[device]
        self._seconds = np.array([_seconds(section, model) for section in sections]) / self._device.speed
        legs = max(section.form.legs for section in sections)
        self._useful = self._device.training_points * 3.0 ** (legs - 2) * math.sqrt(len(sections))
        self._needed = 3000 * legs * len(sections)

    @property
    def chunk_points(self) -> int:
        """Large enough, too, that the launches of many sections cost little."""
        seconds = max(_CHUNK_SECONDS, _SECTION_SECONDS * len(self._seconds))
        return 1 << max(round(math.log2(seconds / self._seconds.max())), 6)

    def round_points(self, number: int, passing: float, shares: NDArray[np.float64]) -> int:
        """Points are cheap until they pass the cuts, so the budget counts those that do."""
        affordable = self._device.training_seconds / math.fsum(shares * self._seconds)
        budget = min(self._useful, max(affordable, self._needed))
        wanted = budget * _GROWTH**number / sum(_GROWTH**n for n in range(ROUNDS))
        return math.ceil(min(wanted / passing, max(wanted * 4, self._device.search_points)))


def _seconds(section: Section, model: Model) -> float:
    """A rough time for one point on one CPU core."""
    particles = [model.particles[pdg] for pdg in section.process.pdg]
    gluons, pairs = sum(p.colour == 8 for p in particles), sum(abs(p.colour) == 3 for p in particles) // 2
    flows = math.factorial(max(gluons + pairs - 1, 0)) * max(pairs, 1)
    helicities = math.prod(p.spin if p.mass else min(p.spin, 2) for p in particles)
    branchings = len(section.channels.branchings)
    return 1e-9 * (100 * section.form.legs + 20 * branchings + 3 * helicities * flows * (1 + flows / 100))
