"""What is known about a run while it goes, as plain data for every display."""

import math
import time
from dataclasses import dataclass, field
from typing import Any

HISTORY = 400
"""The most readings of the cross section that are kept."""

TOPIC = "partonic"
"""The dashboard page's name, and the key in the scheduler's metadata that holds the progress."""


@dataclass
class Progress:
    process: str
    unit: str
    dashboard: str = ""
    stage: str = "starting"
    fraction: float = 0.0
    """Of the stage."""
    seconds: float = 0.0
    seconds_left: float | None = None
    """In the stage."""
    cross_section: float | None = None
    error: float | None = None
    points: int = 0
    events: int = 0
    efficiency: float | None = None
    """Events per point."""
    workers: dict[str, tuple[str, float]] = field(default_factory=dict)
    """By address: the model of its device, and points (or, while writing, events) per second."""
    history: list[tuple[float, float, float]] = field(default_factory=list)
    """Seconds, cross section and error."""
    histograms: dict[str, dict[str, Any]] = field(default_factory=dict)
    """For the dashboard: "edges", "values" and "errors" along the first axis."""

    def read(self, cross_section: float, error: float, points: int) -> None:
        if math.isfinite(error) and (cross_section, error) != (self.cross_section, self.error):
            self.cross_section, self.error, self.points = cross_section, error, points
            history = self.history
            if len(history) >= HISTORY:
                # The reading with the closest neighbours goes, which keeps the rest evenly spread.
                del history[min(range(1, HISTORY - 1), key=lambda n: history[n + 1][0] - history[n - 1][0])]
            history.append((self.seconds, cross_section, error))

    def line(self, bar: int = 20) -> str:
        filled = round(bar * self.fraction)
        parts = [f"{self.stage:<11} [{'#' * filled}{'.' * (bar - filled)}] {self.fraction:4.0%}"]
        if self.cross_section is not None and self.error is not None:
            parts.append(f"{measurement(self.cross_section, self.error)} {self.unit}")
        if self.events:
            parts.append(f"{self.events:,} events")
        if not self.workers:
            parts.append("waiting for workers")
        elif self.seconds_left is not None:
            parts.append(f"{duration(self.seconds_left)} left")
        return "  ".join(parts)


class Clock:
    """The time left in a stage, from its rate since the first piece of it was done."""

    def __init__(self) -> None:
        self._resumed: int | None = None
        self._first: tuple[float, int] | None = None

    def seconds_left(self, done: int, total: int) -> float | None:
        if self._resumed is None:
            self._resumed = done
        elif self._first is None and done > self._resumed:
            self._first = time.monotonic(), done
        if self._first is None or done <= self._first[1]:
            return None
        return max(0, total - done) * (time.monotonic() - self._first[0]) / (done - self._first[1])


def measurement(value: float, error: float) -> str:
    """A value with its error, to two digits of the error."""
    if not 0 < error < math.inf or value == 0:
        return f"{value:.6g} +- {error:.2g}"
    digits = math.floor(math.log10(abs(value))) - math.floor(math.log10(error)) + 2
    return f"{value:#.{min(max(digits, 2), 12)}g} +- {error:#.2g}".replace(". ", " ").rstrip(".")


def duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
