"""Which particles of a process a name picks. A set of outgoing legs is a mask, with bit i for leg i."""

from collections.abc import Hashable, Iterator

from partonic_kernels.amplitude.process import Process, Step
from partonic_kernels.model.labels import LabelDefinitions, Names
from partonic_kernels.model.model import Model

_SEEN_WHEN_NEUTRAL = (22, 23, 25)
_CHARGED_LEPTONS = (11, -11, 13, -13)


class Labels:
    """The names of one job, which are those of its processes and `l` for e and mu of either charge."""

    def __init__(self, model: Model, labels: LabelDefinitions | None = None) -> None:
        self.model = model
        self.used: dict[str, tuple[int, ...]] = {}
        """The names that have been asked for, with their PDG codes."""
        self._names = Names(model, labels)

    def __getitem__(self, name: str) -> tuple[int, ...]:
        if name not in self.used:
            leptons = name.lower() == "l" and name not in self._names
            self.used[name] = _CHARGED_LEPTONS if leptons else self._names[name]
        return self.used[name]


class FinalState:
    def __init__(self, process: Process, labels: Labels) -> None:
        self._labels = labels
        particles = [labels.model.particles[leg.pdg] for leg in process.step.final_legs()]
        self.masses = tuple(abs(particle.mass) for particle in particles)
        self.beam_masses = tuple(abs(labels.model.particles[leg.pdg].mass) for leg in process.incoming)
        self.everything = (1 << len(particles)) - 1
        self.particles = dict(_masks(process.step, 0))
        """The PDG code of each outgoing leg and of each resonance of a decay chain, by mask."""
        self.resonances = {mask: pdg for mask, pdg in self.particles.items() if mask.bit_count() > 1}
        self.invisible = sum(
            1 << leg
            for leg, p in enumerate(particles)
            if (p.charge, p.colour, p.width) == (0, 1, 0) and p.pdg not in _SEEN_WHEN_NEUTRAL
        )

    def matches(self, name: str, decay_products: bool = True) -> list[int]:
        codes = self._labels[name]
        return [
            mask
            for mask, pdg in self.particles.items()
            if pdg in codes and (decay_products or not self.mother(mask))
        ]

    def mother(self, mask: int) -> int:
        """The resonance of a decay chain that `mask` is a product of, or 0."""
        return min((other for other in self.resonances if other > mask == other & mask), default=0)

    def signature(self) -> Hashable:
        """Equal for final states that none of the names used so far can tell apart."""
        model = self._labels.model.particles
        shapes = tuple((mask, model[pdg].mass, model[pdg].width) for mask, pdg in self.resonances.items())
        return self.masses, self.invisible, shapes, *(tuple(self.matches(n)) for n in list(self._labels.used))


def _masks(step: Step, first: int) -> Iterator[tuple[int, int]]:
    for leg in step.products:
        count = 1 if leg.decay is None else len(list(leg.decay.final_legs()))
        yield ((1 << count) - 1) << first, leg.pdg
        if leg.decay is not None:
            yield from _masks(leg.decay, first)
        first += count
