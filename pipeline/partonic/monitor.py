"""Runs the stages of a run through the dispatcher, and keeps its displays up to date."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Self, TypeVar

from distributed import Client

from partonic import __version__
from partonic.dispatch import Dispatcher, Reduction, Timing
from partonic.displays import Dashboard, Display
from partonic.progress import Clock, Progress
from partonic.tree import Ledger
from partonic.work import Report, report
from partonic_kernels.errors import InputError, PartonicError

T = TypeVar("T")


class Monitor:
    def __init__(self, client: Client, device: str, progress: Progress, displays: list[Display]) -> None:
        self.progress = progress
        self.hardware: set[str] = set()
        self.stage_seconds: dict[str, float] = {}
        self.on_tick: Callable[[], None] = lambda: None
        self.dispatcher = Dispatcher(client, device, self._tick)
        self._device = device
        dashboard = Dashboard(client)
        progress.dashboard = dashboard.address
        self._displays = [*displays, dashboard]
        self._began = self._stage_began = time.monotonic()
        self._chunk_size = 1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if kind is None:
            self.begin("finished")
            self.progress.fraction = 1.0
        for display in self._displays:
            display.close(self.progress)

    def inspect_workers(self, file: Path | None) -> list[Report]:
        """Wait for a worker, and check that all that are here can do the job, and write next to `file`."""
        reports = [self.dispatcher.call("inspect", report, self._device, file)]
        answers = self.dispatcher.client.run(report, self._device, file, on_error="return").values()
        reports = [answer for answer in answers if isinstance(answer, Report)] or reports
        for worker in reports:
            if worker.version != __version__:
                raise PartonicError(
                    f"a worker on {worker.host} has Partonic {worker.version}, not {__version__}"
                )
            if file and not worker.sees_file:
                raise InputError(
                    f"a worker on {worker.host} cannot write to {file.parent}; "
                    "events need an output folder on a file system that all workers share"
                )
        return reports

    def begin(self, stage: str) -> None:
        now, last = time.monotonic(), self.progress.stage
        self.stage_seconds[last] = round(self.stage_seconds.get(last, 0) + now - self._stage_began, 4)
        self._stage_began = now
        self.progress.stage, self.progress.fraction, self.progress.seconds_left = stage, 0.0, None

    def reduce(
        self, reduction: Reduction[T], ledger: Ledger[T], chunk_size: int, part: tuple[int, int] = (0, 1)
    ) -> Iterator[Ledger[T]]:
        """As `Dispatcher.reduce`. `part` says which of how many equal parts of the stage this is."""
        clock, self._chunk_size = Clock(), chunk_size
        with closing(self.dispatcher.reduce(reduction, ledger)) as ledgers:
            for latest in ledgers:
                total = max(reduction.wanted(latest), latest.chunks, 1)
                self.progress.fraction = min(1.0, (part[0] + latest.chunks / total) / part[1])
                self.progress.seconds_left = (
                    clock.seconds_left(latest.chunks, total) if part[1] == 1 else None
                )
                yield latest

    def _tick(self, timings: list[Timing]) -> None:
        progress = self.progress
        progress.seconds = time.monotonic() - self._began
        threads, size = self.dispatcher.threads, self._chunk_size
        rates = {
            t.worker: (t.hardware, threads.get(t.worker, 1) * t.chunks * size / t.seconds) for t in timings
        }
        known = progress.workers | rates
        progress.workers = {worker: known.get(worker, ("", 0.0)) for worker in threads}
        self.hardware.update(timing.hardware for timing in timings)
        self.on_tick()
        for display in self._displays:
            display.update(progress)


def threads_per_worker(reports: list[Report]) -> int:
    """The cores that each worker has to itself."""
    sharing = Counter((worker.host, worker.cores) for worker in reports)
    return max(1, min(len(cores) // workers for (_, cores), workers in sharing.items()))
