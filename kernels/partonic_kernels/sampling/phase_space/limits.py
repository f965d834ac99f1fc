"""The range of mass that the beams and the cuts leave to each set of outgoing legs."""

import functools
import itertools
import math
from collections.abc import Sequence

from partonic_kernels.amplitude.blueprint import legs_of
from partonic_kernels.analysis.bounds import Bounds


class Limits:
    def __init__(self, masses: Sequence[float], bounds: Bounds, energy: float) -> None:
        self.masses = masses
        self.bounds = bounds
        self.energy = energy
        """The most that there is in the centre of mass."""
        self.everything = (1 << len(masses)) - 1
        self.lightest = functools.cache(self._lightest)
        self.heaviest = functools.cache(self._heaviest)

    def threshold(self, mask: int) -> float:
        return sum(self.masses[leg] for leg in legs_of(mask))

    def softest(self, mask: int) -> float:
        """The least energy in the lab that the cuts ask of these legs, or of any one of them."""
        parts = {mask, *(1 << leg for leg in legs_of(mask))}
        return max(self.bounds.least(quantity, part) for part in parts for quantity in ("pt", "e", "et", "p"))

    def separation(self, pair: int) -> float:
        """For two massless legs, the least distance in rapidity and azimuth."""
        return max(self.bounds.least(quantity, pair) for quantity in ("dr", "dry", "deta", "dy", "dphi"))

    def _lightest(self, mask: int) -> float:
        legs, least = legs_of(mask), self.bounds.least
        if len(legs) == 1:
            return self.masses[legs[0]]
        options = [least("m", mask), *(self.lightest(mask ^ 1 << leg) + self.masses[leg] for leg in legs)]
        if len(legs) == 2 and not self.threshold(mask):
            product = math.prod(least("pt", 1 << leg) for leg in legs)
            options.append(2 * math.sqrt(product) * math.sin(min(self.separation(mask), math.pi) / 2))
        if len(legs) > 2:
            pairs = sum(self.lightest(1 << a | 1 << b) ** 2 for a, b in itertools.combinations(legs, 2))
            options.append(math.sqrt(pairs - (len(legs) - 2) * sum(self.masses[leg] ** 2 for leg in legs)))
            cut = [part for part in self.bounds.masks("m") if part < mask == part | mask]
            options += [self.lightest(part) + self.lightest(mask ^ part) for part in cut]
        if mask == self.everything:
            options.append(sum(math.hypot(self.masses[leg], least("pt", 1 << leg)) for leg in legs))
        return max(options)

    def _heaviest(self, mask: int) -> float:
        around = [part for part in self.bounds.masks("m") if part == part | mask]
        ceilings = [(self.everything, self.energy), *((part, self.bounds("m", part)[1]) for part in around)]
        return min(mass - (self.lightest(part ^ mask) if part != mask else 0) for part, mass in ceilings)

    def closed(self) -> bool:
        """Whether it is plain that no point passes."""
        sets = [mask for mask in (self.everything, *self.bounds.masks("m")) if mask.bit_count() > 1]
        return (
            self.bounds.contradictory()
            or self.lightest(self.everything) >= self.energy
            or self.bounds.hardest >= self.energy / 2
            or any(self.lightest(mask) >= self.heaviest(mask) for mask in sets)
        )
