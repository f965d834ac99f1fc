"""When a run has done enough. Each rule looks at a complete prefix of the chunks, and at nothing else."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from partonic.job import Job
from partonic.job_keys import MOST_POINTS
from partonic.tree import Ledger, segment
from partonic_kernels.sampling.tally import Tally

T = TypeVar("T")

FEWEST_POINTS = 2000
"""Inside the cuts, before an error estimate is trusted to end a run."""


@dataclass(frozen=True)
class Targets:
    """How far a job goes: the only keys that may change when it is run again."""

    points: int | None
    relative_error: float | None
    """Set whenever `points` is not."""
    events: int

    @classmethod
    def of(cls, job: Job) -> Self:
        points, error = job.integration.points, job.integration.relative_error
        events = job.events.count if job.events else 0
        if points is None and error is None:
            # A third of the sample's own statistical error adds 5% to it.
            error = min(1e-2, max(1e-3, 1 / (3 * math.sqrt(events)))) if events else 1e-3
        return cls(points, error, events)

    def shortfall(self, earlier: "Targets") -> str | None:
        """The key in which these targets ask for less than `earlier` ones."""
        if self.events < earlier.events:
            return "events.count"
        if self.points is not None:
            return "integration.points" if self.points < (earlier.points or math.inf) else None
        # Adding events may loosen the default error, and then the points that are there stay.
        looser = (self.relative_error or 0) > (earlier.relative_error or 0)
        return (
            "integration.relative_error"
            if looser and (earlier.points or self.events == earlier.events)
            else None
        )


def exactly(chunks: int) -> Callable[[Ledger[Any]], int]:
    return lambda ledger: chunks


def until(fraction: Callable[[T], float], first: float = 1) -> Callable[[Ledger[T]], int]:
    """The chunks wanted for `fraction`, which grows in proportion to them, to reach 1. `first` is a guess."""

    def wanted(ledger: Ledger[T]) -> int:
        estimate = first
        if ledger.prefix is not None:
            done = fraction(ledger.prefix)
            if done >= 1:
                return ledger.length
            estimate = max(ledger.length + 1, ledger.length / (done or 0.5))
        return segment(math.ceil(min(estimate, MOST_POINTS)) - 1).stop

    return wanted


def precision_reached(relative_error: float, tally: Tally) -> float:
    """The share of the points that `relative_error` needs which `tally` holds."""
    allowed = relative_error * tally.cross_section
    return min(tally.passed / FEWEST_POINTS, (allowed / tally.error) ** 2 if tally.error else 1.0)
