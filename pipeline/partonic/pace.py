"""How much work goes into one task, and how much is in flight. It never changes a result."""

import statistics
from collections import deque
from dataclasses import dataclass, field

from partonic.tree import power_of_two

FAN_IN = 4
"""Tasks under one merge task; together they are a block."""
SHORTEST, LONGEST = 0.3, 4.0
"""Seconds in a task. The longest keeps a block, which a checkpoint waits for, well under a minute."""
CHUNK_GUESS = 0.05
"""Seconds in a chunk, until one has been timed."""
TASKS_PER_SECOND = 200
"""What we ask of the scheduler at most, where tasks no longer than LONGEST allow it."""


@dataclass
class Pace:
    most_chunks: int
    """The limit for one task, whatever the time that it takes."""
    timings: deque[float] = field(default_factory=lambda: deque(maxlen=15))
    """Seconds per chunk in the latest tasks."""

    def task_chunks(self, left: int, threads: int, elapsed: float) -> int:
        """Chunks for a task with `left` chunks still to hand out, `elapsed` seconds into a stage."""
        chunk_seconds = max(statistics.median(self.timings or [CHUNK_GUESS]), 1e-6)
        paced = min(LONGEST, threads / TASKS_PER_SECOND)
        seconds = min(LONGEST, max(SHORTEST, paced, elapsed / 200)) if self.timings else paced
        # Tasks shrink towards the end, so that all workers finish together.
        seconds = max(seconds / 4, paced / 2, min(seconds, left * chunk_seconds / (2 * max(threads, 1))))
        return power_of_two(min(seconds / chunk_seconds, self.most_chunks))


def window(threads: int) -> int:
    """The most blocks in flight. Dask gives a thread two tasks at a time, and each may hold up its block."""
    return 2 * threads + 2
