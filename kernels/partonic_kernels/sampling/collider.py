"""What the beams of a job are, from its processes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from partonic_kernels.amplitude.subprocesses import Member
from partonic_kernels.errors import InputError
from partonic_kernels.model.model import Model
from partonic_kernels.sampling.phase_space.tables import Beam
from partonic_kernels.sampling.physics import Beams

PROTON = 2212
_PARTONS = frozenset((*range(-6, 0), *range(1, 7), 21, 22))
_HADRONS = {"p": PROTON, "p~": -PROTON}


@dataclass(frozen=True)
class Collider:
    kind: Beam
    pdg: tuple[int, int]
    """For a decay, the particle and 0."""
    beam_energy: tuple[float, float]
    energy: float
    """In the centre of mass."""
    boost: float
    """exp(rapidity) of the centre of mass in the lab."""
    coloured: bool = False
    """Whether a point-like beam has colour."""

    def is_hadron(self, beam: int) -> bool:
        return abs(self.pdg[beam]) == PROTON


def collider(beams: Beams, members: Sequence[Member], model: Model) -> Collider:
    incoming = [process.incoming[:: -1 if mirrored else 1] for process, mirrored in members]
    if len(set(map(len, incoming))) > 1:
        raise InputError("a job cannot mix decays and collisions")
    sides = [{leg.pdg for leg in legs} for legs in zip(*incoming, strict=True)]
    pdg = [_beam(number, codes, beams, model, len(sides) == 2) for number, codes in enumerate(sides)]
    if len(pdg) == 1:
        mass = abs(model.particles[pdg[0]].mass)
        return Collider(Beam.DECAY, (pdg[0], 0), (mass, 0.0), mass, 1.0)
    masses = [0.0 if abs(code) == PROTON else abs(model.particles[code].mass) for code in pdg]
    for energy, mass in zip(beams.energy, masses, strict=True):
        if not mass < energy < math.inf:
            raise InputError(
                f"a beam energy must be finite and above the beam's mass of {mass:g}, not {energy}"
            )
    kind = Beam.HADRONIC if PROTON in map(abs, pdg) else Beam.POINTLIKE
    coloured = any(model.particles[code].colour != 1 for code in pdg if abs(code) != PROTON)
    if kind is Beam.HADRONIC and (coloured or any(masses)):
        raise InputError("a point-like beam that meets a hadron must have no mass and no colour")
    large = [e + math.sqrt(e * e - m * m) for e, m in zip(beams.energy, masses, strict=True)]
    plus, minus = large[0] + masses[1] ** 2 / large[1], large[1] + masses[0] ** 2 / large[0]
    frame = math.sqrt(plus * minus), math.sqrt(plus / minus)
    return Collider(kind, (pdg[0], pdg[1]), beams.energy, *frame, coloured)


def _beam(number: int, codes: set[int], beams: Beams, model: Model, collides: bool) -> int:
    particles = [model.particles[code] for code in sorted(codes)]
    hadron = collides and codes <= _PARTONS and beams.hadrons[number] != "none"
    polarisation = beams.polarisation[number]
    if polarisation and not (collides and particles[0].spin == 2 and particles[0].colour == 1):
        raise InputError(f"beam {number + 1} is not a lepton beam, so it cannot be polarised")
    if not hadron and len(codes) > 1:
        names = ", ".join(particle.name for particle in particles)
        raise InputError(
            f"incoming particle {number + 1} must be one particle, or partons of a hadron, not {names}"
        )
    if not hadron:
        return particles[0].pdg
    for particle in particles:
        if particle.mass:
            hint = "; flavours = 5 makes the b quark massless" if abs(particle.pdg) == 5 else ""
            raise InputError(f"an incoming parton must be massless, and {particle.name} is not{hint}")
    return _HADRONS[beams.hadrons[number]]
