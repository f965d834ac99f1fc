"""A process between definite particles."""

from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Leg:
    pdg: int
    helicities: tuple[int, ...] | None = None
    """The helicities that a polarisation mark keeps (+-1 for +-1/2), or None for all."""
    decay: "Step | None" = None


@dataclass(frozen=True)
class Step:
    """The right-hand side of one `>`: the production, or one decay of a chain."""

    products: tuple[Leg, ...]
    orders: tuple[tuple[str, int], ...] = ()
    """Upper bounds on coupling orders, such as "WEIGHTED"."""
    excluded: frozenset[int] = frozenset()
    """PDG codes, of both signs, that no propagator may have."""
    every_order: bool = False
    """Set for the first step of a 1 -> n process, from which MadGraph drops no order."""

    @property
    def keeps_lowest_order(self) -> bool:
        """Whether only the diagrams of lowest weighted order count."""
        return not (self.orders or self.every_order)

    def final_legs(self) -> Iterator[Leg]:
        """The products, each one that decays replaced in place by its own."""
        for leg in self.products:
            if leg.decay is None:
                yield leg
            else:
                yield from leg.decay.final_legs()


@dataclass(frozen=True)
class Process:
    incoming: tuple[Leg, ...]
    step: Step

    @property
    def legs(self) -> tuple[Leg, ...]:
        """External legs in the order of the momenta, incoming first."""
        return (*self.incoming, *self.step.final_legs())

    @property
    def pdg(self) -> tuple[int, ...]:
        return tuple(leg.pdg for leg in self.legs)
