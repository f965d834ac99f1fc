"""Events in columns, as the writers take them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

UNKNOWN_SPIN = 9
"""What a Les Houches event has for a particle with no helicity of its own."""

Kept = dict[str, NDArray[Any]]
"""Accepted points, one row each, from which `Sampler.events` makes the events again.

"number" (uint64) is the point's event number and "section" (uint16) its group of subprocesses. "weight"
(float64) is +-1, or more for a point above the maximum weight; for weighted events it is the point's weight.
"""


@dataclass(frozen=True)
class EventBatch:
    """Host arrays with the content of Les Houches events (hep-ph/0109068).

    The particles of event i are the rows `offsets[i]:offsets[i + 1]` of the particle columns: the incoming
    ones, then resonances (each after its mother), then the outgoing ones.
    """

    weight: NDArray[np.float64]
    variations: NDArray[np.float64]
    """(events, variations): whole weights, in the order of `Setup.variations`."""
    process: NDArray[np.int32]
    """IDPRUP: which of the job's process strings, from 1."""
    scale: NDArray[np.float64]
    """SCALUP: the factorisation scale in GeV, or the larger one if the beams have two."""
    renormalisation_scale: NDArray[np.float64]
    alpha_s: NDArray[np.float64]
    alpha_qed: NDArray[np.float64]
    offsets: NDArray[np.int32]
    """(events + 1,)."""

    pdg: NDArray[np.int32]
    status: NDArray[np.int8]
    """-1 incoming, 1 outgoing, 2 resonance."""
    mothers: NDArray[np.int8]
    """(particles, 2): positions in the event from 1, or 0."""
    colours: NDArray[np.int16]
    """(particles, 2): colour and anticolour tags from 501, or 0."""
    momenta: NDArray[np.float64]
    """(particles, 4): (E, px, py, pz) in the lab, in GeV."""
    mass: NDArray[np.float64]
    spin: NDArray[np.int8]
    """The helicity in the partonic rest frame (+-1 for +-1/2), or 9 for a resonance."""

    def __len__(self) -> int:
        return len(self.weight)

    def scaled(self, factor: float) -> "EventBatch":
        """The same events with every weight multiplied by `factor`."""
        return replace(self, weight=self.weight * factor, variations=self.variations * factor)
