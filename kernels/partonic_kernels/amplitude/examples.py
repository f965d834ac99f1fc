"""Random physical momenta, to try out or time a matrix element with. Their density is of no use otherwise."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from partonic_kernels.errors import InputError

Floats = NDArray[np.float64]


def _two_body_momentum(whole: Floats | float, first: Floats | float, second: Floats | float) -> Floats:
    return np.sqrt((whole**2 - (first + second) ** 2) * (whole**2 - (first - second) ** 2)) / (2 * whole)


def example_momenta(masses: Sequence[float], incoming: int, size: int, energy: float, seed: int) -> Floats:
    """(size, legs, 4) in the rest frame of a collision along z at `energy`, or of a decaying particle."""
    rng, momenta = np.random.default_rng(seed), np.zeros((size, len(masses), 4))
    energy = masses[0] if incoming == 1 else energy
    spare = energy - sum(masses[incoming:])
    if spare <= 0 or energy < sum(masses[:incoming]) or len(masses) - incoming < 2:
        raise InputError(f"the process has no phase space at {energy:g} GeV")
    along = _two_body_momentum(energy, *masses[:2]) if incoming == 2 else 0.0
    for leg in range(incoming):
        momenta[:, leg, 0], momenta[:, leg, 3] = np.hypot(along, masses[leg]), (1 - 2 * leg) * along

    # Each leg in turn recoils against all the earlier ones, which are boosted along with their system.
    shares = np.sort(rng.uniform(0.05, 0.95, (len(masses) - incoming - 1, size)), axis=0)
    shares[-1] = 1
    system = np.full(size, float(masses[incoming]))
    for leg, share in enumerate(shares, incoming + 1):
        whole = sum(masses[incoming : leg + 1]) + spare * share
        direction = rng.normal(size=(size, 3))
        direction /= np.linalg.norm(direction, axis=1, keepdims=True)
        length = _two_body_momentum(whole, system, masses[leg])
        recoil, recoil_energy = -length[:, None] * direction, np.hypot(length, system)
        momenta[:, leg, 0], momenta[:, leg, 1:] = np.hypot(length, masses[leg]), -recoil
        if leg == incoming + 1:
            momenta[:, incoming, 0], momenta[:, incoming, 1:] = recoil_energy, recoil
        else:
            for earlier in momenta.swapaxes(0, 1)[incoming:leg]:
                boosted = (recoil_energy * earlier[:, 0] + (recoil * earlier[:, 1:]).sum(1)) / system
                earlier[:, 1:] += ((earlier[:, 0] + boosted) / (recoil_energy + system))[:, None] * recoil
                earlier[:, 0] = boosted
        system = whole
    return momenta
