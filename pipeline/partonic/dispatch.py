"""Work on a Dask cluster: single calls, and reductions submitted in a bounded window.

A block of tasks and the task that merges them go to the scheduler as one small graph. Once the driver has the
block's sum it releases the graph, so the scheduler holds the window and nothing more.
"""

import asyncio
import itertools
import logging
import queue
import time
import uuid
from collections.abc import Callable, Generator
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import dask.config
from dask.task_spec import Task, TaskRef
from distributed import Client, Future, KilledWorker, LocalCluster, get_worker

from partonic.pace import FAN_IN, Pace, window
from partonic.tree import Ledger, Merge, Span, merge_subtree
from partonic_kernels.backends import get_backend
from partonic_kernels.errors import DeviceError, PartonicError

T = TypeVar("T")
logger = logging.getLogger("partonic")

_LOST = "the Dask scheduler went away, or cancelled the run"

TICK = 0.25
"""The longest that the driver waits, in seconds, before it reports again."""
MOST_SUSPECTS = 4
"""This many workers failing in a row means that the job is at fault, not their devices."""
MOST_CRASHES = 3


class Timing(NamedTuple):
    worker: str
    hardware: str
    chunks: int
    seconds: float


@dataclass(frozen=True)
class Reduction(Generic[T]):
    name: str
    """What the dashboard calls its tasks."""
    compute: Callable[[Span], T]
    """The sum over a subtree. It is sent to each worker once, so it may hold large data."""
    merge: Merge[T]
    wanted: Callable[[Ledger[T]], int]
    """The number of chunks that the whole needs, as far as the ledger's prefix tells."""
    most_chunks: int = 1 << 20
    """In one task."""


class WorkerFault(Exception):
    """A device failed or ran out of memory. The arguments are the worker's address and the cause."""


def _guarded(function: Callable[..., T], *arguments: Any) -> T:
    try:
        return function(*arguments)
    except Exception as error:
        if isinstance(error, DeviceError | MemoryError) or type(error).__module__.startswith(
            ("cupy", "cuda")
        ):
            cause = " ".join(f"{type(error).__name__}: {error}".split())
            raise WorkerFault(get_worker().address, cause) from None
        raise


def _timed(compute: Callable[[Span], T], span: Span, device: str) -> tuple[T, list[Timing]]:
    hardware = _guarded(get_backend, device).description
    start = time.perf_counter()
    value = _guarded(compute, span)
    return value, [Timing(get_worker().address, hardware, span.size, time.perf_counter() - start)]


def _merged(merge: Merge[T], *parts: tuple[T, list[Timing]]) -> tuple[T, list[Timing]]:
    return merge_subtree((value for value, _ in parts), merge), [t for _, timings in parts for t in timings]


def _same(value: T) -> T:
    return value


class _Outcome(NamedTuple):
    key: str
    value: Any
    error: BaseException | None


class Dispatcher:
    """Runs tasks through `client`, calling `tick` with the latest timings several times a second."""

    def __init__(self, client: Client, device: str, tick: Callable[[list[Timing]], None]) -> None:
        self._device = device
        self.client = client
        self.threads: dict[str, int] = {}
        """Of each worker, by its address; at most a second old."""
        self._tick = tick
        self._counted = 0.0
        self._run = uuid.uuid4().hex[:8]
        self._numbers = itertools.count()
        self._futures: dict[str, Future[Any]] = {}
        """The last task of each graph in flight."""
        self._outcomes: queue.SimpleQueue[_Outcome] = queue.SimpleQueue()
        self._suspects: dict[str, str] = {}
        """Workers whose device failed, with the cause. They get no new work."""
        self._trials: set[str] = set()
        """Graphs sent past the suspects: if one succeeds, the fault was theirs."""
        self._fan_in = FAN_IN
        self._crashes = 0
        """Graphs that took down several workers in turn, since the last success."""

    def call(self, name: str, function: Callable[..., T], *arguments: Any) -> T:
        """`function(*arguments)` on some worker."""
        try:
            while True:
                key = self._key(name)
                self._submit([Task(key, _guarded, function, *arguments)])
                while (outcome := self._next()) is None:
                    self._tick([])
                if self._succeeded(outcome):
                    return outcome.value  # type: ignore[no-any-return]
        finally:
            self._release()

    def reduce(self, reduction: Reduction[T], ledger: Ledger[T]) -> Generator[Ledger[T], None, None]:
        """Complete `ledger`, yielding it as it grows. The last one holds exactly the chunks wanted."""
        pace, began = Pace(reduction.most_chunks), time.monotonic()
        shared = self._send([Task(self._key("plan"), _same, reduction.compute)])
        blocks: dict[str, Span] = {}

        def task_chunks(start: int) -> int:
            return pace.task_chunks(wanted - start, threads, time.monotonic() - began)

        try:
            while True:
                ledger = ledger.advance(reduction.wanted, reduction.merge)
                wanted = reduction.wanted(ledger)
                if ledger.cut(wanted).chunks >= wanted:
                    yield ledger.cut(wanted)
                    return
                yield ledger
                threads = sum(self._workers().values())
                missing = ledger.missing(
                    wanted, list(blocks.values()), lambda c: self._fan_in * task_chunks(c)
                )
                for block in itertools.islice(missing, max(0, window(threads) - len(blocks))):
                    spans = block.split(max(task_chunks(block.start), block.size // self._fan_in))
                    blocks[self._submit(self._block(reduction, shared, spans), -block.start)] = block
                timings = []
                outcome = self._next()
                while outcome is not None:
                    block = blocks.pop(outcome.key)
                    if self._succeeded(outcome):
                        ledger = ledger.add(block, outcome.value[0], reduction.merge)
                        timings += outcome.value[1]
                    outcome = self._next(wait=False)
                pace.timings.extend(timing.seconds / timing.chunks for timing in timings)
                self._tick(timings)
        finally:
            self._release()
            shared.release()

    def _key(self, name: str) -> str:
        return f"{name}-{self._run}{next(self._numbers):024x}"

    def _block(self, reduction: Reduction[T], shared: Future[Any], spans: list[Span]) -> list[Task]:
        # Data producers wait in the scheduler's queue for a free thread, so faster workers take more of them.
        tasks = [
            Task(
                self._key(reduction.name),
                _timed,
                TaskRef(shared.key),
                span,
                self._device,
                _data_producer=True,
            )
            for span in spans
        ]
        if len(tasks) > 1:
            tasks.append(Task(self._key("merge"), _merged, reduction.merge, *(task.ref() for task in tasks)))
        return tasks

    def _submit(self, tasks: list[Task], priority: int = 0) -> str:
        key = str(tasks[-1].key)
        healthy = None
        if self._suspects:
            healthy = [worker for worker in self.threads if worker not in self._suspects]
            self._trials.add(key)
        self._futures[key] = self._send(
            tasks, priority=priority, workers=healthy, allow_other_workers=bool(healthy)
        )
        assert self.client.loop is not None
        self.client.loop.add_callback(self._fetch, key, self._futures[key])
        return key

    def _send(self, tasks: list[Task], **options: Any) -> Future[Any]:
        """The future of the last task."""
        if self.client.status != "running":
            raise PartonicError(_LOST)
        graph = {task.key: task for task in tasks}
        # The training of a large process is tens of MB. It is sent once a round, which Dask need not warn of.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"}):
            future: Future[Any] = self.client.get(graph, tasks[-1].key, sync=False, **options)
        return future

    async def _fetch(self, key: str, future: Future[Any]) -> None:
        try:
            self._outcomes.put(_Outcome(key, await future, None))
        except (Exception, asyncio.CancelledError) as error:
            self._outcomes.put(_Outcome(key, None, error))

    def _next(self, wait: bool = True) -> _Outcome | None:
        self._workers()
        while True:
            try:
                outcome = self._outcomes.get(wait, TICK)
            except queue.Empty:
                return None
            if outcome.key in self._futures:
                self._futures.pop(outcome.key).release()
                return outcome

    def _release(self) -> None:
        for future in self._futures.values():
            future.release()
        self._futures.clear()

    def _workers(self, fresh: bool = False) -> dict[str, int]:
        if fresh or time.monotonic() - self._counted > (1 if self.threads else 0.1):
            threads = None
            with suppress(OSError):
                threads = self.client.nthreads() if self.client.status == "running" else None
            if threads is None:
                raise PartonicError(_LOST)
            self.threads, self._counted = threads, time.monotonic()
            cluster = self.client.cluster
            if isinstance(cluster, LocalCluster) and cluster.worker_spec and not (threads or cluster.workers):
                # Dask gives up on a worker that restarts at the wrong moment, and none would ever come.
                cluster.scale(len(cluster.worker_spec))
        return self.threads

    def _succeeded(self, outcome: _Outcome) -> bool:
        """Whether `outcome` has a value, or the work needs another try. Raises if that is hopeless."""
        match outcome.error:
            case None:
                self._crashes = 0
                if outcome.key in self._trials:
                    self._retire_suspects()
                return True
            case WorkerFault(args=(address, cause)):
                if address in self._workers(fresh=address not in self._suspects):
                    self._suspects[address] = cause
                    if len(self._suspects) >= MOST_SUSPECTS or self.threads.keys() <= self._suspects.keys():
                        raise DeviceError(f"every worker that tried failed with {cause}")
            case KilledWorker():
                # Workers may just be short-lived, and then each task's result should be fetched at once.
                self._fan_in = 1
                self._crashes += 1
                if self._crashes >= MOST_CRASHES:
                    raise PartonicError(
                        "workers keep dying on this job, perhaps for lack of memory; see their logs"
                    )
            case CancelledError() | asyncio.CancelledError():
                raise PartonicError(_LOST)
            case error:
                raise error
        return False

    def _retire_suspects(self) -> None:
        for address, cause in self._suspects.items():
            logger.warning("closing worker %s, which failed with %s", address, cause)
        self.client.retire_workers(list(self._suspects), close_workers=True)
        self._suspects.clear()
        self._trials.clear()
