"""The bins of one histogram axis."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral

import numpy as np
from numpy.typing import NDArray

from partonic_kernels.errors import InputError

MAX_BINS = 10_000_000
"""In one histogram, over all its axes."""


@dataclass(frozen=True)
class Regular:
    """`bins` equal bins on [low, high)."""

    bins: int
    low: float
    high: float

    @property
    def edges(self) -> NDArray[np.float64]:
        return np.linspace(self.low, self.high, self.bins + 1)


@dataclass(frozen=True)
class Variable:
    """Bin i is [bounds[i], bounds[i + 1])."""

    bounds: tuple[float, ...]

    @property
    def bins(self) -> int:
        return len(self.bounds) - 1

    @property
    def edges(self) -> NDArray[np.float64]:
        return np.array(self.bounds)


Binning = Regular | Variable


def binning(bins: int | Iterable[float], limits: Iterable[float] | None = None) -> Binning:
    """Checked bins from a number of bins and their range, or from edges."""
    if isinstance(bins, Iterable):
        if limits is not None:
            raise InputError("give either bin edges, or a number of bins and a range, not edges and a range")
        edges = _increasing(bins, "bin edges")
        if not 2 <= len(edges) <= MAX_BINS + 1:
            raise InputError(f"an axis needs from 2 to {MAX_BINS + 1:,} bin edges, not {len(edges):,}")
        return Variable(edges)
    if isinstance(bins, bool) or not isinstance(bins, Integral) or not 1 <= bins <= MAX_BINS:
        raise InputError(
            f"bins must be a whole number from 1 to {MAX_BINS:,} or a list of edges, not {bins!r}"
        )
    if limits is None:
        raise InputError(f"bins = {bins} needs a range, such as range = [0, 500]")
    ends = _increasing(limits, "the ends of a range")
    if len(ends) != 2 or not math.isfinite(ends[1] - ends[0]):
        raise InputError(f"a range is two finite numbers, not {list(ends)}")
    regular = Regular(int(bins), *ends)
    if (ends[1] - ends[0]) / regular.bins < 16 * np.spacing(max(map(abs, ends))):
        raise InputError(f"the range {list(ends)} is too narrow for {bins} bins in double precision")
    return regular


def _increasing(numbers: Iterable[float], what: str) -> tuple[float, ...]:
    try:
        values = tuple(float(number) for number in numbers)
    except (TypeError, ValueError):
        raise InputError(f"{what} must be numbers, not {numbers!r:.80}") from None
    for before, after in itertools.pairwise(values):
        if not before < after:
            raise InputError(f"{what} must increase, but {after} follows {before}")
    return values
