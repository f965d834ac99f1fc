"""Adapting channels, grids and the sections' shares to the tally of a round of training."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partonic_kernels.sampling.phase_space.tables import Channels
from partonic_kernels.sampling.phase_space.vegas import KNOTS
from partonic_kernels.sampling.tally import Sums

Vector = NDArray[Any]

_STEADY_ROUNDS = 5
_EVIDENCE = 20.0
"""A grid is smoothed until it expects this many effective points under each knot."""
_DOUBT = 2.0
"""A change is damped as if this many more effective points had asked for none."""
_WIDTHS = (0.6, 1.2, 2.5, 5, 10, 20)
_GRID_FLOOR, _FAMILY_FLOOR = 0.004, 0.004
"""The share of its first guess that each density keeps, so that no region is ever left out."""


def moment(fitted: int) -> int:
    """The power of the weights whose mean a round tries to lower; it tallies w, or w^(3/2).

    The first power is steady with few points, and fits the density to the integrand. The second would give the
    least variance (Kleiss and Pittau, hep-ph/9405257). The third gives as little in practice, and a shorter tail.
    """
    return 1 if fitted < _STEADY_ROUNDS else 3


def adapted(channels: Channels, learned: Vector, sums: Sums, power: int) -> Vector:
    """The next `learned` vector: each probability is multiplied by the power mean of its points' weights."""
    peers, count = channels.peers, len(channels.peers)
    total = np.array([np.bincount(peers, row)[peers] for row in sums[:, :count]], np.float64)
    families = learned[:count] * _factor(sums[:, :count], learned[:count], total, power)
    families = families / np.bincount(peers, families)[peers]
    families += _FAMILY_FLOOR * (channels.prior[:count] - families)

    grids, knots = learned[count:].reshape(-1, KNOTS), sums[:, count:].reshape(2, -1, KNOTS)
    total = knots.sum(axis=2, keepdims=True)
    factors = np.ones_like(grids)
    for width in reversed(_WIDTHS):
        window = _window(width)
        expected, seen = grids @ window, knots @ window
        trust = np.minimum(_evidence(seen, expected, total) / _EVIDENCE, 1) ** (
            1 if width == _WIDTHS[-1] else 3
        )
        factors += trust * (_factor(seen, expected, total, power) - factors)
    grids = grids * factors
    grids /= grids.sum(axis=1, keepdims=True)
    return np.concatenate([families, grids.ravel() + _GRID_FLOOR * (channels.prior[count:] - grids.ravel())])


def shares(old: Vector, sums: Sums, floor: float) -> Vector:
    """Shares in proportion to each section's root mean square weight, of which `floor` is spread evenly."""
    new = np.sqrt(old * sums[1])
    new = (1 - floor) * new / new.sum() + floor / len(new)
    return np.asarray(new / new.sum())


def _effective(sums: Sums) -> Vector:
    """The number of equal weights that would be as precise."""
    return np.asarray(sums[0] ** 2 / np.where(sums[1] > 0, sums[1], 1))


def _evidence(sums: Sums, expected: Vector, total: Sums) -> Vector:
    """The effective points that a choice had, or that it should have had."""
    return np.asarray(np.maximum(expected * _effective(total), _effective(sums)))


def _factor(sums: Sums, expected: Vector, total: Sums, power: int) -> Vector:
    row = 0 if power == 1 else 1
    whole = total[row] * expected
    ratio = np.divide(sums[row], whole, out=np.ones_like(whole), where=whole > 0) ** (1 / power)
    evidence = _evidence(sums, expected, total)
    return np.asarray((ratio * evidence + _DOUBT) / (evidence + _DOUBT))


@functools.cache
def _window(width: float) -> Vector:
    knots = np.arange(KNOTS)
    return np.asarray(np.exp(-0.5 * (np.subtract.outer(knots, knots) / width) ** 2))
