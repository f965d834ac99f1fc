"""What a range of points adds up to."""

import math
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

Sums = NDArray[np.float64]
"""Sums of weights at index 0 of the first axis, and sums of squared weights at index 1."""


@dataclass(frozen=True)
class Tally:
    """Every field adds up over chunks. A weight is in pb (GeV for a decay), and its mean is the result."""

    points: int
    passed: int
    """Points inside the cuts."""
    non_finite: int
    """Points whose weight was not a finite number. They count as zero, so a result must report them."""
    sections: Sums
    """(2, sections): by group of subprocesses."""
    variations: Sums
    """(2, variations)."""
    histograms: dict[str, Sums]
    """(2, x bins + 2[, y bins + 2][, 1 + variations]), underflow first; empty in training."""
    spectrum: Sums
    """Absolute weights, binned by their own size, from which `maximum` places the maximum."""
    training: Sums
    """Powers of the weights, by the choices that led to each point; empty after training."""

    @property
    def cross_section(self) -> float:
        return float(self.mean_and_error(self.sections.sum(axis=1))[0])

    @property
    def error(self) -> float:
        return float(self.mean_and_error(self.sections.sum(axis=1))[1])

    def mean_and_error(self, sums: Sums) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The estimates that some of this tally's `sums` give. With one point, the error is infinite."""
        mean = sums[0] / self.points
        if self.points == 1:
            return mean, np.full_like(mean, math.inf)
        return mean, np.sqrt(np.maximum(sums[1] / self.points - mean**2, 0) / (self.points - 1))

    def histogram(self, name: str) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The cross section in each bin, and the sum of the squared weights on the same scale."""
        sums, squares = self.histograms[name]
        return sums / self.points, squares / float(self.points) ** 2


def merge(first: Tally, second: Tally) -> Tally:
    """The tally of two ranges of points that were sampled with the same state."""

    def add(a: Any, b: Any) -> Any:
        return {name: a[name] + b[name] for name in a} if isinstance(a, dict) else a + b

    return Tally(**{f.name: add(getattr(first, f.name), getattr(second, f.name)) for f in fields(Tally)})
