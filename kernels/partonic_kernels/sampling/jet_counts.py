"""How many outgoing partons of a diagram count as jets for the clustering scale: those that QCD radiates."""

import itertools
from collections.abc import Mapping
from typing import NamedTuple

from partonic_kernels.model.model import Particle

_BEAM_2 = 2


def is_jet(particle: Particle) -> bool:
    return particle.colour != 1 and not particle.mass


class _Shower(NamedTuple):
    """An outgoing line with all that it turns into."""

    jets: int
    """As a mask of legs."""
    ends: int
    """The leg that its colour, or its flavour, ends in."""
    pure: bool
    """Whether it has only light partons."""


def count_jets(lines: Mapping[int, Particle]) -> int:
    """`lines` has every leg and propagator, by the mask of the legs on its side away from leg 1."""
    chain = sorted((mask for mask in lines if mask & _BEAM_2), reverse=True)
    vertices = [(a ^ b, _shower(lines, a ^ b)) for a, b in itertools.pairwise(chain)]
    partonic = [
        shower.pure and is_jet(lines[a]) and is_jet(lines[b])
        for (_, shower), (a, b) in zip(vertices, itertools.pairwise(chain), strict=True)
    ]
    count = 0
    for place, (mask, shower) in enumerate(vertices):
        if shower.pure:
            # A quark is a jet only if nothing but jets lies between it and a beam.
            radiated = lines[mask].colour == 8 or all(partonic[: place + 1]) or all(partonic[place:])
            count += mask.bit_count() - (not radiated)
        else:
            count += shower.jets.bit_count()
    return count


def _shower(lines: Mapping[int, Particle], mask: int) -> _Shower:
    mother = lines[mask]
    if mask.bit_count() == 1:
        return _Shower(0, mask, is_jet(mother))
    first = max(part for part in lines if part != mask == part | mask)
    parts = sorted((first, mask ^ first), key=lambda part: abs(lines[part].colour) != abs(mother.colour))
    heir, other = (_shower(lines, part) for part in parts)
    jets = heir.jets | other.jets
    if mother.colour == 1:
        return _Shower(jets & ~(heir.ends | other.ends), 0, False)
    if lines[parts[1]].colour == 1:
        return _Shower(jets & ~heir.ends, heir.ends, False)
    jets |= sum(part for part in parts if part.bit_count() == 1 and is_jet(lines[part]))
    return _Shower(jets, heir.ends, is_jet(mother) and heir.pure and other.pure)
