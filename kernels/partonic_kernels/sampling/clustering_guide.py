"""The diagram that guides a point's clustering, drawn as MadGraph weighs its integration channels.

A clustering must count as many jets as that diagram does, or else it follows that diagram alone. Sets of
diagrams are rows of 32-bit words, with a bit for each.
"""

import math
from typing import Any, Self

import numpy as np

from partonic_kernels.amplitude.engine import Engine
from partonic_kernels.amplitude.limits import LIMITS
from partonic_kernels.errors import InputError
from partonic_kernels.sampling.jet_counts import count_jets
from partonic_kernels.sampling.points import momenta

MOST_WORDS = math.ceil(LIMITS["channels"] / 32)
UNGUIDED: dict[str, Any] = {"words": 0, "guides": None, "having": None, "alike": None}
"""The kernel's arguments for a clustering that is free to take any line."""
_NUMBERS = 1 << 24
"""The most squared amplitudes in memory at once."""


class Guide:
    def __init__(self, engine: Engine, diagrams: list[list[int]], jets: list[int]) -> None:
        self._engine, self._xp = engine, engine.backend.xp
        self._diagrams, words = len(diagrams), math.ceil(len(diagrams) / 32)
        having = np.zeros((1 << len(engine.masses), 32 * words), bool)
        for number, masks in enumerate(diagrams):
            having[masks, number] = having[np.invert(masks), number] = True
        alike = np.equal.outer(jets, jets + [-1] * (32 * words - len(jets)))
        self._tables = {"words": words} | {
            name: self._xp.asarray(np.packbits(sets, axis=1, bitorder="little").view(np.uint32))
            for name, sets in (("having", having), ("alike", alike))
        }

    @classmethod
    def of(cls, engine: Engine) -> Self | None:
        """None if the diagrams all count the same jets, as in pure QCD, or are too many to weigh."""
        try:
            channels = engine.channels
        except InputError:
            return None
        particles, pdg = engine.model.particles, engine.process.pdg
        legs = {1 << leg if leg else (1 << len(pdg)) - 2: particles[code] for leg, code in enumerate(pdg)}
        diagrams = [
            {sum(1 << leg - 1 for leg in line.legs): particles[line.pdg] for line in channel.propagators}
            for channel in channels
        ]
        jets = [count_jets(legs | lines) for lines in diagrams]
        return cls(engine, [list(lines) for lines in diagrams], jets) if len(set(jets)) > 1 else None

    def arguments(self, points: Any, random: Any) -> dict[str, Any]:
        """Those of the kernel, with a diagram for each point by its squared amplitude."""
        xp, step = self._xp, _NUMBERS // self._diagrams
        guides = xp.empty(len(random), np.int32)
        for first in range(0, len(random), step):
            piece = slice(first, first + step)
            sums = self._engine.per_channel(momenta(points)[piece]).cumsum(axis=1)
            guides[piece] = (sums < (random[piece] * sums[:, -1])[:, None]).sum(axis=1)
        return {**self._tables, "guides": guides}
