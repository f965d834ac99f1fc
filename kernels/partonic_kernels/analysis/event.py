"""An event, as cuts, observables and scales see it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from partonic_kernels.amplitude.blueprint import legs_of
from partonic_kernels.analysis.momentum import Momentum, Real, by_falling_pt, where
from partonic_kernels.analysis.particles import FinalState
from partonic_kernels.errors import InputError


def _no_clustering() -> Real:
    raise InputError("'clustering' is only known as a scale of a run")


@dataclass(frozen=True)
class Event:
    """Momenta in the lab. `event["j"]` lists the particles of that name or label, hardest first."""

    incoming: Sequence[Momentum]
    outgoing: Sequence[Momentum]
    """In the order of the process."""
    final_state: FinalState
    clustering: Callable[[], Real] = _no_clustering
    """Gives the scale of a kT clustering, for the function that defines a scale."""

    where = staticmethod(where)

    def __getitem__(self, name: str) -> list[Momentum]:
        if not isinstance(name, str):
            raise TypeError("an event is indexed by name, as in event['j'][0]; event.outgoing lists its legs")
        return by_falling_pt([self.system(mask) for mask in self.final_state.matches(name)])

    def system(self, mask: int) -> Momentum:
        """The sum of some outgoing legs."""
        first, *others = (replace(self.outgoing[leg], legs=1 << leg) for leg in legs_of(mask))
        return sum(others, first)

    @property
    def HT(self) -> Real:
        """The sum of the outgoing particles' transverse masses."""
        return sum(momentum.mt for momentum in self.outgoing)

    @property
    def shat(self) -> Real:
        return self.system(self.final_state.everything).m2

    @property
    def missing(self) -> Momentum:
        """The transverse momentum of the invisible particles, as a massless momentum at zero rapidity."""
        invisible = self.final_state.invisible
        total = self.system(invisible) if invisible else Momentum(0.0, 0.0, 0.0, 0.0)
        return Momentum(total.pt, total.px, total.py, 0.0, on_shell=0.0)
