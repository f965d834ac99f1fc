"""Refusing a job whose cross section is infinite, and naming the cuts that it needs.

At tree level, an infinity comes from two external legs that share a propagator, in a soft or collinear limit,
or from a resonance with no width. A limit is harmless if a plain bound excludes it. Failing that, the cuts
are tried on momenta in the limit, which also serves cuts on the recoil and users' own functions.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from partonic_kernels.amplitude.blueprint import FERMION, VECTOR, legs_of
from partonic_kernels.amplitude.syntax import describe
from partonic_kernels.analysis.event import Event
from partonic_kernels.analysis.formulas import passes
from partonic_kernels.analysis.momentum import Momentum
from partonic_kernels.errors import InputError
from partonic_kernels.model.labels import Names
from partonic_kernels.model.model import Model, Particle
from partonic_kernels.sampling.phase_space.tables import Beam
from partonic_kernels.sampling.physics import Physics
from partonic_kernels.sampling.sections import Section

_TRIALS = 2000
_CLOSE = 1e-9
_NARROWEST = 1e-9
"""Below this width over mass, rounding in the momenta blurs a resonance."""


class _Limit(NamedTuple):
    kind: Literal["soft", "collinear", "along a beam"]
    legs: int
    side: int = 0
    """For a beam: 1 for that of leg 1, and -1 for that of leg 2."""


def check_finite(physics: Physics, model: Model, sections: Sequence[Section]) -> None:
    jets, needed, culprit = Names(model, dict(physics.labels))["j"], {}, ""
    for section in sections:
        _check_widths(section, model)
        particles = [model.particles[leg.pdg] for leg in section.process.legs]
        outgoing = particles[section.form.incoming :]
        for limit in dict.fromkeys(_limits(section, particles)):
            names = ["j" if outgoing[n].pdg in jets else outgoing[n].name for n in legs_of(limit.legs)]
            remedy = _remedy(limit, names, section.form.beam)
            if remedy not in needed and not (_bounded(limit, section) or _cut_away(limit, section, physics)):
                needed[remedy] = True
                culprit = (
                    culprit or f"{describe(section.process, model)} with {' and '.join(names)} {limit.kind}"
                )
    if needed:
        quantity = "width" if sections[0].form.beam is Beam.DECAY else "cross section"
        cuts = ", ".join(f'"{cut}"' for cut in needed)
        raise InputError(f"the {quantity} diverges ({culprit}); it needs a cut such as {cuts}")


def _remedy(limit: _Limit, names: list[str], beam: Beam) -> str:
    if len(names) == 1 or (limit.kind == "soft" and names == ["j", "j"] and beam is not Beam.DECAY):
        return f"E({names[0]}) > 1" if beam is Beam.DECAY else f"pt({names[0]}) > 20"
    angular = limit.kind == "collinear" and {"j", "a"} & set(names)
    return f"dr({', '.join(names)}) > 0.4" if angular else f"m({', '.join(names)}) > 10"


def _check_widths(section: Section, model: Model) -> None:
    limits, topology = section.limits, section.topology
    for line in sorted(topology.below, key=lambda line: (line.legs, line.particle.pdg)):
        name, mass = line.particle.name, abs(line.particle.mass)
        fixed = line.legs == limits.everything and section.form.beam is not Beam.HADRONIC
        if not (limits.energy if fixed else limits.lightest(line.legs)) < mass < limits.heaviest(line.legs):
            continue
        if line in topology.without_width:
            raise InputError(
                f"{describe(section.process, model)} diverges: {name} is on shell with no width; "
                f'give it one (widths = "auto") or cut its mass off from {mass:g}'
            )
        if line.particle.width < _NARROWEST * mass:
            raise InputError(
                f"the width of {name} is under {_NARROWEST:g} of its mass, too narrow to integrate over; "
                f"leave {name} undecayed, or widen it and scale the result up by the same factor"
            )


def _limits(section: Section, particles: list[Particle]) -> Iterator[_Limit]:
    form, topology, everything = section.form, section.topology, section.limits.everything
    beams, outgoing = particles[: form.incoming], particles[form.incoming :]
    hadronic = form.beam is Beam.HADRONIC
    least_left = 1 if hadronic else 2

    def soft(mask: int) -> Iterator[_Limit]:
        if hadronic and form.legs == 2 and not section.limits.threshold(everything):
            yield _Limit("soft", everything)
        elif form.legs - mask.bit_count() >= least_left:
            yield _Limit("soft", mask)

    def radiated(leg: int, partner: Particle, lines: set[Particle]) -> Iterator[_Limit]:
        gauge = outgoing[leg].spin == VECTOR and not outgoing[leg].mass
        if gauge and any(abs(line.mass) == abs(partner.mass) for line in lines):
            yield from soft(1 << leg)

    for leg, particle in enumerate(outgoing):
        towards = topology.spacelike if form.incoming == 2 else topology.timelike
        for beam, side, mask in zip(beams, (1, -1), (everything ^ 1 << leg, 1 << leg), strict=False):
            lines = towards.get(mask, set())
            if any(not line.mass for line in lines) and beam.mass == particle.mass:
                if not beam.mass or form.legs == 2:
                    yield _Limit("along a beam", 1 << leg, side)
                if form.legs == 2:
                    yield from soft(everything)
            yield from radiated(leg, beam, lines)
    for a, b in itertools.combinations(range(form.legs), 2):
        lines = topology.timelike.get(pair := 1 << a | 1 << b, set())
        yield from radiated(a, outgoing[b], lines)
        yield from radiated(b, outgoing[a], lines)
        massless = [line for line in lines if not (line.mass or outgoing[a].mass or outgoing[b].mass)]
        if massless and pair != everything:
            yield _Limit("collinear", pair)
        if any(line.spin != FERMION or pair == everything for line in massless):
            yield from soft(pair)


def _bounded(limit: _Limit, section: Section) -> bool:
    limits, bounds, mask = section.limits, section.limits.bounds, limit.legs
    if limit.kind == "along a beam":
        ranges = [bounds(quantity, mask) for quantity in ("eta", "y")[: 1 if limits.threshold(mask) else 2]]
        return bounds.least("pt", mask) > 0 or any(math.isfinite(high - low) for low, high in ranges)
    return (
        bounds.least("m", mask) > 0
        or (limits.softest if limit.kind == "soft" else limits.separation)(mask) > 0
    )


def _cut_away(limit: _Limit, section: Section, physics: Physics) -> bool:
    """Whether a cut, or all together, pass ordinary momenta but none in the limit."""

    def outcomes(event: Event) -> list[np.ndarray]:
        each = [np.broadcast_to(passes(cut, event, physics.cut_decays), _TRIALS) for cut in physics.cuts]
        return [*each, np.all(each, axis=0)]

    ordinary, singular = outcomes(_trials(None, section)), outcomes(_trials(limit, section))
    return any(
        before.sum() >= 15 and not after.any() for before, after in zip(ordinary, singular, strict=True)
    )


def _trials(limit: _Limit | None, section: Section) -> Event:
    """Random momenta of all sizes that add up as they must, in the limit if there is one."""
    generator, form, energy = np.random.default_rng(0), section.form, section.limits.energy
    masses = np.array(section.limits.masses)[:, None]
    sizes = (
        energy
        * 10 ** generator.uniform(-3.5, -0.4, _TRIALS)
        * generator.uniform(size=(form.legs, 1, _TRIALS))
    )
    p = generator.normal(size=(form.legs, 3, _TRIALS)) * sizes
    legs = legs_of(limit.legs) if limit else []
    if limit and limit.kind == "along a beam":
        sides = np.where(generator.uniform(size=_TRIALS) < section.mirrored, -limit.side, limit.side)
        p[legs, :2], p[legs, 2] = p[legs, :2] * _CLOSE, abs(p[legs, 2]) * sides
    elif limit and limit.kind == "collinear":
        p[legs[1]] = p[legs[0]] * 10 ** generator.uniform(-1, 1, _TRIALS) + _CLOSE * p[legs[1]]
    else:
        p[legs] *= _CLOSE
    free, axes = (
        [leg for leg in range(form.legs) if leg not in legs] or legs,
        2 if form.beam is Beam.HADRONIC else 3,
    )
    p[free, :axes] -= p[:, :axes].sum(axis=0) / len(free)
    for _ in range(0 if form.beam is Beam.HADRONIC else 30):
        p *= (energy - masses.sum()) / (np.hypot(np.linalg.norm(p, axis=1), masses) - masses).sum(axis=0)
    energies = np.hypot(np.linalg.norm(p, axis=1), masses)
    outgoing = [
        Momentum(e, q[0], q[1], q[2], mass[0]) for e, q, mass in zip(energies, p, masses, strict=True)
    ]
    total = sum(outgoing[1:], outgoing[0])
    incoming = [
        Momentum((total.E + s * total.pz) / 2, 0.0, 0.0, (total.pz + s * total.E) / 2) for s in (1, -1)
    ]
    return Event(incoming if form.incoming == 2 else [total], outgoing, section.final_state)
