"""A job's subprocesses, in sections that have the same matrix element, cuts and observables."""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from partonic_kernels.amplitude.process import Leg, Process
from partonic_kernels.amplitude.subprocesses import Group, Member, group_subprocesses
from partonic_kernels.amplitude.syntax import describe, expand
from partonic_kernels.analysis.bounds import Bounds
from partonic_kernels.analysis.particles import FinalState, Labels
from partonic_kernels.errors import InputError
from partonic_kernels.model.model import Model
from partonic_kernels.sampling.collider import Collider
from partonic_kernels.sampling.phase_space.channels import build_channels
from partonic_kernels.sampling.phase_space.limits import Limits
from partonic_kernels.sampling.phase_space.tables import Beam, Channels, Form
from partonic_kernels.sampling.phase_space.topology import Topology
from partonic_kernels.sampling.physics import Physics

_FLAVOURS_LEARN_APART = 4
"""Up to this many outgoing legs. With more, the light quarks share their grids, to keep those few."""


class Part(NamedTuple):
    """A group of subprocesses in a job."""

    number: int
    """Of the process string, from 0."""
    group: Group
    weight: float = 1.0
    """The share of polarised beams that has the group's helicities."""


@dataclass(frozen=True, eq=False)
class Section:
    number: int
    amplitude: Process
    """The process whose matrix element is computed."""
    members: tuple[Member, ...]
    places: tuple[int, ...]
    """The members' numbers among all the job's subprocesses."""
    weight: float
    final_state: FinalState
    topology: Topology
    limits: Limits
    windows: tuple[tuple[int, float, float], ...]
    """Legs, with the least and the most mass that they may have."""
    channels: Channels

    @property
    def process(self) -> Process:
        return self.members[0].process

    @property
    def form(self) -> Form:
        return self.channels.form

    @property
    def mirrored(self) -> float:
        """The probability with which leg 1 is taken from beam 2."""
        orders = {member.mirrored for member in self.members}
        return sum(orders) / len(orders)


def expand_job(physics: Physics, model: Model) -> list[Part]:
    if not physics.processes:
        raise InputError("a job needs a process")
    parts: list[Part] = []
    owners: dict[Hashable, int] = {}
    for number, text in enumerate(physics.processes):
        groups = group_subprocesses(expand(text, model, dict(physics.labels)), model)
        if not groups:
            raise InputError(f"the process {text!r} has no diagram in this model")
        for process, mirrored in itertools.chain.from_iterable(group.members for group in groups):
            step = replace(process.step, products=tuple(sorted(process.step.products, key=repr)))
            if (owner := owners.setdefault((process.incoming, step, mirrored), number)) != number:
                twice = f"{physics.processes[owner]!r} and {text!r}"
                raise InputError(f"{describe(process, model)} would be counted twice, by {twice}")
        parts += [Part(number, group) for group in groups]
    return parts


def polarised(parts: Sequence[Part], polarisations: Sequence[float]) -> Iterator[Part]:
    """Each part once for every helicity of the polarised beams."""

    def states(leg: Leg, polarisation: float) -> list[tuple[Leg, float]]:
        if not polarisation:
            return [(leg, 1.0)]
        if leg.helicities is not None:
            raise InputError("a beam has both a polarisation and a helicity mark in the process; keep one")
        return [(replace(leg, helicities=(h,)), (1 + h * polarisation) / 2) for h in (-1, 1)]

    for part in parts:
        process = part.group.process
        for choice in itertools.product(*map(states, process.incoming, polarisations)):
            legs, weights = zip(*choice, strict=True)
            if all(weights):
                yield Part(
                    part.number, replace(part.group, process=Process(legs, process.step)), math.prod(weights)
                )


def build_sections(
    physics: Physics,
    collider: Collider,
    parts: Sequence[Part],
    labels: Labels,
    probe: Callable[[FinalState], None],
) -> list[Section]:
    """`probe` tries all the job's formulas on a final state, which shows what names they tell apart."""
    final_state = functools.cache(lambda process: FinalState(process, labels))
    everyone = [(number, member) for number, part in enumerate(parts) for member in part.group.members]
    known = -1
    while known < len(labels.used):
        known = len(labels.used)
        divided: dict[tuple[int, Hashable], dict[int, Member]] = defaultdict(dict)
        for place, (number, member) in enumerate(everyone):
            divided[number, final_state(member.process).signature()][place] = member
        examples = {key: final_state(members[min(members)].process) for key, members in divided.items()}
        for example in {signature: example for (_, signature), example in examples.items()}.values():
            probe(example)
    sections = (
        _section(physics, collider, parts[key[0]], divided[key], examples[key], labels.model)
        for key in divided
    )
    return [section for section in sections if section is not None]


def _section(
    physics: Physics,
    collider: Collider,
    part: Part,
    members: dict[int, Member],
    final_state: FinalState,
    model: Model,
) -> Section | None:
    """None if it has no phase space."""
    if len(final_state.masses) == 1 and not (collider.kind is Beam.HADRONIC and final_state.masses[0]):
        raise InputError("a single outgoing particle must be massive, and needs a hadron beam")
    bounds, windows = Bounds(physics.cuts, final_state, physics.cut_decays), []
    if physics.resonance_window is not None:
        for mask, pdg in final_state.resonances.items():
            mass, reach = (
                abs(model.particles[pdg].mass),
                physics.resonance_window * model.particles[pdg].width,
            )
            windows.append((mask, max(mass - reach, 0.0), mass + reach))
            bounds.narrow("m", *windows[-1])
    limits = Limits(final_state.masses, bounds, collider.energy)
    if limits.closed():
        return None
    process = members[min(members)].process
    particles = [model.particles[leg.pdg] for leg in process.step.final_legs()]
    apart = len(particles) <= _FLAVOURS_LEARN_APART
    kinds = [
        (p.pdg if apart or abs(p.colour) != 3 or p.mass else None, final_state.mother(1 << leg))
        for leg, p in enumerate(particles)
    ]
    topology = Topology(process, model, physics.widths)
    channels = build_channels(collider.kind, topology, limits, kinds)
    found = final_state, topology, limits, tuple(windows), channels
    return Section(
        part.number, part.group.process, tuple(members.values()), tuple(members), part.weight, *found
    )
