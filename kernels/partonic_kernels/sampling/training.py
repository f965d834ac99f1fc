"""Adapting channels, grids and the sections' shares to the tally of a round of training."""

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from partonic_kernels.sampling.phase_space.tables import Channels
from partonic_kernels.sampling.phase_space.vegas import KNOTS
from partonic_kernels.sampling.tally import Sums

Vector = NDArray[Any]

_WIDTHS = (0.6, 1.2, 2.5, 5, 10, 20)
"""Of the windows that a grid's change is smoothed with, in knots."""
_GRID_FLOOR = 0.002
"""The share of its first guess that each grid keeps, so that no region is ever left out."""
_FAMILY_FLOOR, _FADING = 0.4, 0.8
"""The same for the choice of a branching, by round. It starts high, so that each gets to learn its grids."""


class Lesson(NamedTuple):
    """How a round learns."""

    moment: int
    """The power of the weights whose mean it lowers. It tallies w for the first, w^(3/2) for the third."""
    evidence: float
    """A grid's change is smoothed until each window holds this many effective points."""
    doubt: float
    """A change is damped as if this many more effective points had asked for none."""


def lesson(fitted: int) -> Lesson:
    """The first moment is steady with few points, and fits the density to the integrand.

    The second would give the least variance (Kleiss and Pittau, hep-ph/9405257). The third does about as
    well, and leaves a shorter tail. Noise in the last rounds stays, so they are more careful.
    """
    return Lesson(1, 4.0, 0.5) if fitted < 6 else Lesson(3, 15.0, 1.0)


def adapted(channels: Channels, learned: Vector, sums: Sums, fitted: int) -> Vector:
    """The next `learned` vector: each probability is multiplied by the power mean of its points' weights."""
    peers, count, how = channels.peers, len(channels.peers), lesson(fitted)
    total = np.array([np.bincount(peers, row)[peers] for row in sums[:, :count]], np.float64)
    families = learned[:count] * _factor(sums[:, :count], learned[:count], total, how)
    families = families / np.bincount(peers, families)[peers]
    families += _FAMILY_FLOOR * _FADING**fitted * (channels.prior[:count] - families)

    grids, knots = learned[count:].reshape(-1, KNOTS), sums[:, count:].reshape(2, -1, KNOTS)
    total = knots.sum(axis=2, keepdims=True)
    factors = np.ones_like(grids)
    for width in reversed(_WIDTHS):
        expected, seen = _smoothed(grids, width), _smoothed(knots, width)
        trust = np.minimum(_evidence(seen, expected, total) / how.evidence, 1)
        trust = trust if width == _WIDTHS[-1] else trust * trust * trust
        factors += trust * (_factor(seen, expected, total, how) - factors)
    grids = grids * factors
    grids = (grids / grids.sum(axis=1, keepdims=True)).ravel()
    return np.concatenate([families, grids + _GRID_FLOOR * (channels.prior[count:] - grids)])


def shares(old: Vector, squares: Vector, cubes: Vector | None, seconds: Vector, floor: float) -> Vector:
    """The sections' shares of the points, from sums of powers of their weights and the time of a point.

    A cheap section gets more points and so lower weights, which leaves the room above the maximum weight to
    the costly ones. `floor` is the share of the time that is spread evenly.
    """
    new = np.sqrt(old * squares) if cubes is None else np.cbrt(old * old * cubes)
    times = new * np.sqrt(seconds * np.sqrt(seconds))
    new = ((1 - floor) * times / times.sum() + floor / len(new)) / seconds
    return np.asarray(new / new.sum())


def _effective(sums: Sums) -> Vector:
    """The number of equal weights that would be as precise."""
    return np.asarray(sums[0] ** 2 / np.where(sums[1] > 0, sums[1], 1))


def _evidence(sums: Sums, expected: Vector, total: Sums) -> Vector:
    """The effective points that a choice had, or that it should have had."""
    return np.asarray(np.maximum(expected * _effective(total), _effective(sums)))


def _factor(sums: Sums, expected: Vector, total: Sums, how: Lesson) -> Vector:
    row = 0 if how.moment == 1 else 1
    whole, evidence = total[row] * expected, _evidence(sums, expected, total)
    ratio = np.divide(sums[row], whole, out=np.ones_like(whole), where=whole > 0) ** (1 / how.moment)
    return np.asarray((ratio * evidence + how.doubt) / (evidence + how.doubt))


def _smoothed(knots: Vector, width: float) -> Vector:
    """Not by a matrix product, whose bits may depend on the number of threads that BLAS has."""
    return np.asarray(np.einsum("...k,kl->...l", knots, _window(width)))


@functools.cache
def _window(width: float) -> Vector:
    knots = np.arange(KNOTS)
    return np.asarray(np.exp(-0.5 * (np.subtract.outer(knots, knots) / width) ** 2))
