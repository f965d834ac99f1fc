"""Filling the disk cache with the matrix elements of many sections, on all the cores that are free.

Planning is Python, and a Dask worker may not start a process pool, so the helpers are plain subprocesses.
They never touch a device. Workers that share a cache claim matrix elements and cores by locks on the bytes of
one file, and never wait for each other: whatever is missing afterwards is built when it is needed.
"""

import contextlib
import fcntl
import os
import pickle
import socket
import subprocess
import sys
import threading
import zlib
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import BinaryIO

from partonic_kernels.amplitude.planner import Request, make_plan
from partonic_kernels.backends import Backend, allowed_cores, cache_directory, get_backend
from partonic_kernels.errors import VanishingError

_MOST_HELPERS = 16
_PATIENCE = 0.4
"""Helpers start once a single matrix element has taken this many seconds, which none in the cache does."""


def warm(requests: Iterable[Request], backend: Backend) -> None:
    ordered = sorted(dict.fromkeys(requests), key=lambda request: -len(request.blueprint.closings))
    if len(ordered) < 3:
        return
    with contextlib.suppress(OSError):
        cache_directory().mkdir(mode=0o700, parents=True, exist_ok=True)
        with (cache_directory() / "claims").open("ab") as claims:
            architecture = f"sm_{backend.device.compute_capability}" if backend.name == "cuda" else None
            _Crew(ordered, architecture, claims).work()


def _build(request: Request, architecture: str | None) -> None:
    with contextlib.suppress(VanishingError):
        for program in make_plan(request).programs:
            if architecture:
                from partonic_kernels.backends import nvrtc

                nvrtc.cubin(program.source, architecture)
            else:
                get_backend("cpu").load(program)


class _Crew:
    """The calling thread and its helpers. The claims last until the file is closed."""

    def __init__(self, requests: list[Request], architecture: str | None, claims: BinaryIO) -> None:
        self._left, self._architecture, self._claims = requests, architecture, claims
        self._helpers: list[subprocess.Popen[bytes]] = []
        self._feeders = ThreadPoolExecutor(_MOST_HELPERS)
        self._cores = (core for core in allowed_cores() if self._claim((socket.gethostname(), core)))
        next(self._cores, None)

    def work(self) -> None:
        try:
            self._take_part()
            self._feeders.shutdown()
        finally:
            self._left.clear()
            for helper in self._helpers:
                with contextlib.suppress(OSError), helper:
                    helper.kill()

    def _take_part(self) -> None:
        for request in self._unclaimed():
            timer = threading.Timer(_PATIENCE, self._hire)
            timer.start()
            try:
                _build(request, self._architecture)
            finally:
                timer.cancel()
                timer.join()

    def _claim(self, name: object) -> bool:
        with contextlib.suppress(OSError):
            fcntl.lockf(self._claims, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, zlib.crc32(repr(name).encode()) >> 1)
            return True
        return False

    def _unclaimed(self) -> Iterator[Request]:
        with contextlib.suppress(IndexError):
            while True:
                if self._claim(request := self._left.pop(0)):
                    yield request

    def _hire(self) -> None:
        wanted = min(_MOST_HELPERS, len(self._left) - 1) - len(self._helpers)
        with contextlib.suppress(OSError):
            for _ in zip(range(wanted), self._cores, strict=False):
                helper = subprocess.Popen(
                    [sys.executable, "-P", "-m", __name__],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                    env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
                )
                self._helpers.append(helper)
                self._feeders.submit(self._feed, helper)

    def _feed(self, helper: "subprocess.Popen[bytes]") -> None:
        """A helper writes a byte whenever it is free. If it fails, its error recurs in the caller."""
        assert helper.stdin
        assert helper.stdout
        requests = self._unclaimed()
        while helper.stdout.read(1) and (request := next(requests, None)):
            pickle.dump((request, self._architecture), helper.stdin)
            helper.stdin.flush()


if __name__ == "__main__":
    while os.write(sys.stdout.fileno(), b".") and sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        _build(*pickle.load(sys.stdin.buffer))
