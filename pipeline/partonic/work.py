"""What runs on a worker. Each process keeps the samplers of its latest jobs."""

import os
import socket
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Self

from partonic import __version__
from partonic.identity import file_contents, physics_of
from partonic.job import Job
from partonic.tree import Span, merge_subtree
from partonic_kernels.backends import allowed_cores, resolve_device
from partonic_kernels.errors import InputError
from partonic_kernels.sampling.physics import Physics
from partonic_kernels.sampling.sampler import Sampler
from partonic_kernels.sampling.setup import prepare
from partonic_kernels.sampling.state import State
from partonic_kernels.sampling.tally import Tally, merge

INTEGRATION, EVENTS, TRAINING = 0, 1, 2
"""Stages, which keep their random numbers apart. Training round r is stage TRAINING + r."""

_building = threading.Lock()


class Report(NamedTuple):
    version: str
    device: str
    host: str
    cores: tuple[int, ...]
    sees_file: bool


def report(device: str, file: Path | None) -> Report:
    sees_file = file is None or (file.exists() and os.access(file.parent, os.W_OK))
    return Report(__version__, resolve_device(device), socket.gethostname(), allowed_cores(), sees_file)


@dataclass
class _Pool:
    turn: AbstractContextManager[object]
    """Threads take turns on a GPU; on a CPU each has a sampler of its own."""
    idle: list[Sampler] = field(default_factory=list)


@lru_cache(maxsize=2)
def _pool(revision: str, device: str) -> _Pool:
    return _Pool(threading.Lock() if device == "cuda" else nullcontext())


@dataclass(frozen=True)
class Source:
    """A job's points, which any worker can make."""

    physics: Physics
    files: dict[str, str]
    """Digests of the files that the driver read for it."""
    seed: int
    device: str
    """As it was asked for: with "auto", each worker uses what it has."""

    @classmethod
    def of(cls, job: Job, device: str) -> Self:
        return cls(physics_of(job), file_contents(job.model, job.param_card, job.beams.pdf), job.seed, device)

    @contextmanager
    def sampler(self) -> Iterator[Sampler]:
        with _building:
            device = resolve_device(self.device)
            pool = _pool(self.physics.revision, device)
        with pool.turn:
            with _building:
                sampler = pool.idle.pop() if pool.idle else Sampler(self._checked(), device)
            yield sampler
            pool.idle.append(sampler)

    def _checked(self) -> Physics:
        physics = self.physics
        for key, content in file_contents(physics.model, physics.param_card, physics.beams.pdf).items():
            if content != self.files[key]:
                raise InputError(f"the file of {key} has changed, or is missing, on {socket.gethostname()}")
        return physics

    def adapt(self, state: State, tally: Tally, kind: str) -> State:
        with _building:
            return prepare(self._checked()).adapt(state, tally, kind)


@dataclass(frozen=True)
class Sampling:
    """The chunks of one stage."""

    source: Source
    state: State
    stage: int
    chunk_points: int
    points: int | None = None
    """Where the last chunk is cut short, if anywhere."""

    def __call__(self, span: Span) -> Tally:
        with self.source.sampler() as sampler:
            return merge_subtree((self._chunk(sampler, chunk) for chunk in range(*span)), merge)

    def _chunk(self, sampler: Sampler, chunk: int) -> Tally:
        start = chunk * self.chunk_points
        count = self.chunk_points if self.points is None else min(self.chunk_points, self.points - start)
        return sampler.sample(self.state, self.source.seed, self.stage, start, count)
