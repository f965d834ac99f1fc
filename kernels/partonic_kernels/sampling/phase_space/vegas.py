"""VEGAS grids: one learned density on the unit interval for each variable of each branching.

The density is linear between `KNOTS` evenly spaced knots, so it is a mixture of triangles, one on each knot.
Unlike steps of equal probability, it leaves no wide bin in a falling tail, where the largest weights would
arise, and it is evaluated without a search.
"""

import numpy as np
from numpy.typing import NDArray

from partonic_kernels import ir
from partonic_kernels.analysis.search import interval
from partonic_kernels.ir import F64, I32, Scalar

KNOTS = 64
AREAS = np.concatenate([[0.5], np.ones(KNOTS - 2), [0.5]])
"""Of the triangles, at equal height: the outer ones are folded inwards."""
_EDGE = 1e-12


def heights(probabilities: NDArray[np.float64]) -> NDArray[np.float64]:
    """The density on each knot, from (grids, KNOTS) probabilities."""
    return np.asarray(probabilities * (KNOTS - 1) / AREAS)


def cumulative(probabilities: NDArray[np.float64]) -> NDArray[np.float64]:
    """What `choose` searches: the probability of all that comes before each choice, and then 1."""
    sums = np.cumsum(probabilities, axis=-1)
    return np.concatenate([np.zeros_like(sums[..., :1]), sums / sums[..., -1:]], axis=-1)


def choose(table: ir.Array, first: Scalar, count: int, random: Scalar) -> tuple[Scalar, Scalar]:
    """One of the `count` choices from `first`, and what is left of the random number, again uniform."""
    place = interval(table, random, count, first)
    return place - first, (random - table[place]) / (table[place + 1] - table[place])


def sample(table: ir.Array, grid: Scalar, random: Scalar) -> tuple[Scalar, Scalar]:
    """A point inside (0, 1), and the knot whose triangle it came from, counted over all grids."""
    knot, rest = choose(table, grid * (KNOTS + 1), KNOTS, ir.clip(random, 0.0, 1 - 2.0**-53))
    distance = 1 - ir.sqrt(2 * ir.minimum(rest, 1 - rest))
    u = ir.fabs(ir.cast(knot, F64) + ir.where(rest < 0.5, -distance, distance)) * (1 / (KNOTS - 1))
    return ir.clip(ir.minimum(u, 2 - u), _EDGE, 1 - _EDGE), grid * KNOTS + knot


def density(table: ir.Array, grid: Scalar, u: Scalar) -> Scalar:
    place = ir.clip(u * (KNOTS - 1), 0.0, (KNOTS - 1) * (1 - _EDGE))
    knot = grid * KNOTS + ir.cast(place, I32)
    return table[knot] + (place - ir.floor(place)) * (table[knot + 1] - table[knot])
