"""Group the subprocesses that have the same matrix element, so that it is computed once."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from partonic_kernels.amplitude.process import Leg, Process
from partonic_kernels.amplitude.skeleton import Skeleton, centred
from partonic_kernels.model.model import Model


class Member(NamedTuple):
    process: Process
    """With its legs in the slots of the group's process."""
    mirrored: bool
    """Whether leg 1 comes from the second beam."""


@dataclass(frozen=True)
class Group:
    process: Process
    members: tuple[Member, ...]


def _is_parton(leg: Leg, model: Model) -> bool:
    particle = model.particles[leg.pdg]
    return leg.decay is None and particle.colour != 1 and not particle.mass


def _canonical(process: Process, model: Model) -> Member:
    """The order of beams and of outgoing partons in which equal matrix elements look alike."""
    products = process.step.products
    partons = [leg for leg in products if _is_parton(leg, model)]
    counts = Counter(abs(leg.pdg) for leg in partons)
    candidates = []
    for mirrored in (False, True)[: 1 + all(_is_parton(leg, model) for leg in process.incoming)]:
        incoming = process.incoming[::-1] if mirrored else process.incoming
        beams = [abs(leg.pdg) for leg in incoming]

        def rank(leg: Leg, beams: list[int] = beams) -> tuple[int, ...]:
            flavour = abs(leg.pdg)
            line = beams.index(flavour) if flavour in beams else 2
            return (
                abs(model.particles[leg.pdg].colour),
                line,
                -counts[flavour],
                flavour % 2,
                flavour,
                -leg.pdg,
            )

        ordered = iter(sorted(partons, key=rank))
        step = replace(
            process.step, products=tuple(next(ordered) if leg in partons else leg for leg in products)
        )
        particles = [model.particles[leg.pdg] for leg in incoming]
        key = [-p.colour for p in particles], [counts[b] for b in beams], [p.charge for p in particles], beams
        candidates.append((key, mirrored, Process(incoming, step)))
    _, mirrored, chosen = min(candidates, key=lambda candidate: candidate[:2])
    return Member(chosen, mirrored)


def group_subprocesses(processes: Iterable[Process], model: Model) -> list[Group]:
    """The expansions of one process string, grouped, less those with no diagram of the lowest order."""
    members = [_canonical(process, model) for process in processes]
    skeletons = {process: centred(process, model) for process in dict.fromkeys(m.process for m in members)}
    possible = {process: skeleton for process, skeleton in skeletons.items() if skeleton.blueprint.closings}
    lowest = min((skeleton.weighted_order for skeleton in possible.values()), default=0)
    groups: dict[Skeleton, list[Member]] = {}
    for member in members:
        skeleton = possible.get(member.process)
        if skeleton is not None and skeleton.weighted_order == lowest:
            groups.setdefault(skeleton, []).append(member)
    return [Group(group[0].process, tuple(group)) for group in groups.values()]
