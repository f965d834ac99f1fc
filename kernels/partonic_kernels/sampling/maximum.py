"""The maximum weight of unweighting.

The share of the cross section above a maximum is the sum of (weight - maximum) over the points that exceed
it, divided by the sum of all weights. Events keep that excess as their weight, so it biases nothing.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from partonic_kernels.sampling.state import State
from partonic_kernels.sampling.tally import Tally

LIMIT = 1e-3
"""The most that may lie above the maximum."""
_AIM = 4e-4
"""What does lie above it in the sample that places it. That sample has seen only part of the tail."""
_RESOLVING_EVENTS = 3000


def with_maximum(state: State, tally: Tally) -> State:
    maximum = _threshold(*_spectrum(tally))
    return replace(state, maximum=maximum, efficiency=_events(tally, maximum) / tally.points)


def resolved(tally: Tally) -> bool:
    """Whether the tally has seen enough of the largest weights to place the maximum."""
    return bool(tally.spectrum.any()) and _events(tally, _threshold(*_spectrum(tally))) >= _RESOLVING_EVENTS


def overweight_share(weights: NDArray[np.float64]) -> float:
    """The share above the maximum among unweighted events, whose weight is +-1 unless they exceed it."""
    sizes = np.abs(weights)
    return float(np.maximum(sizes - 1, 0).sum() / sizes.sum())


def raised(state: State, excessive: NDArray[np.float64], events: int) -> State:
    """The state to unweight again with, when `events` events had too much above the maximum.

    `excessive` holds the weights of those that exceeded it.
    """
    sizes = np.sort(np.abs(excessive))
    factor = _threshold(np.r_[1.0, sizes], np.r_[events - len(sizes), np.ones(len(sizes))])
    return replace(state, maximum=state.maximum * factor, efficiency=state.efficiency / factor)


def _spectrum(tally: Tally) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The weight in each bin that has any, and how many points have it. A bin is a few percent wide."""
    sums, squares = tally.spectrum[:, tally.spectrum[1] > 0]
    return squares / sums, sums * sums / squares


def _threshold(weights: NDArray[np.float64], counts: NDArray[np.float64]) -> float:
    """The maximum that leaves `_AIM` of the sum above it, for rising weights."""
    sums, above = np.cumsum((weights * counts)[::-1]), np.cumsum(counts[::-1])
    return float(((sums - _AIM * sums[-1]) / above).max())


def _events(tally: Tally, maximum: float) -> float:
    return float(tally.spectrum[0].sum() / maximum)
