"""The points that became events, which the workers store at 18 bytes each and later make into events again.

Events are written only once all of them are known, because their mean weight must be the cross section.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from partonic import storage
from partonic.tree import Span
from partonic.work import EVENTS, Source
from partonic_kernels.sampling.events import Kept
from partonic_kernels.sampling.maximum import overweight_share, raised
from partonic_kernels.sampling.state import State

CHUNK_EVENTS = 1 << 17
FILE_CHUNKS = 8
"""With CHUNK_EVENTS, it bounds the memory of a task."""


@dataclass(frozen=True)
class KeptFiles:
    rows: NDArray[np.int64]
    """(files, 3): first chunk, end chunk and number of events, in chunk order."""

    @property
    def count(self) -> int:
        return int(self.rows[:, 2].sum())

    def then(self, later: "KeptFiles") -> "KeptFiles":
        return KeptFiles(np.concatenate([self.rows, later.rows]))


def _file(folder: Path, start: int, stop: int) -> Path:
    return folder / f"{start}-{stop}.npz"


def _concatenate(parts: list[Kept]) -> Kept:
    return {column: np.concatenate([part[column] for part in parts]) for column in parts[0]}


@dataclass(frozen=True)
class Unweighting:
    """The chunks of the event stage. A task stores its points in one file."""

    source: Source
    state: State
    chunk_points: int
    weighted: bool
    folder: Path

    def __call__(self, span: Span) -> KeptFiles:
        size, seed = self.chunk_points, self.source.seed
        with self.source.sampler() as sampler:
            parts = [
                sampler.unweight(self.state, seed, EVENTS, chunk * size, size, weighted=self.weighted)
                for chunk in range(*span)
            ]
        kept = _concatenate(parts)
        storage.save(_file(self.folder, *span), kept)
        return KeptFiles(np.array([[*span, len(kept["weight"])]]))


class Weights(NamedTuple):
    mean: float
    largest: float
    overweight_share: float


@dataclass(frozen=True)
class Sample:
    """The first `count` events of one run."""

    source: Source
    state: State
    """With the efficiency that was found."""
    folder: Path
    files: KeptFiles
    count: int

    def blocks(self, start: int, stop: int, size: int) -> Iterator[Kept]:
        """The events from `start` to `stop`, `size` at a time, however the files happen to divide them."""
        stop = min(stop, self.count)
        ends = np.cumsum(self.files.rows[:, 2])
        parts: list[Kept] = []
        position, end = start, min(start + size, stop)
        for number in range(int(np.searchsorted(ends, start, side="right")), len(ends)):
            first, last, count = self.files.rows[number]
            kept, offset = storage.load(_file(self.folder, first, last)), ends[number] - count
            while position < ends[number]:
                parts.append(
                    {name: column[position - offset : end - offset] for name, column in kept.items()}
                )
                position = min(end, ends[number])
                if position == end:
                    yield _concatenate(parts)
                    if end == stop:
                        return
                    parts, end = [], min(end + size, stop)

    def weights(self) -> Weights:
        total = absolute = excess = largest = 0.0
        for weights in self._weights():
            total += float(weights.sum())
            absolute += (size := float(abs(weights).sum()))
            excess += overweight_share(weights) * size
            largest = max(largest, float(abs(weights).max()))
        return Weights(total / self.count, largest, excess / absolute)

    def raised(self) -> State:
        """The state with a maximum that would have left little of these events above it."""
        return raised(self.state, np.concatenate([w[abs(w) > 1] for w in self._weights()]), self.count)

    def _weights(self) -> Iterator[NDArray[np.float64]]:
        return (np.asarray(block["weight"], np.float64) for block in self.blocks(0, self.count, CHUNK_EVENTS))
