"""Where files and their blocks are worked on: in threads of this process, or by Dask workers."""

import functools
import logging
import threading
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dask.system import CPU_COUNT

from partonic.reweighting.origins import Origin
from partonic.reweighting.streams import Flag, Stream, rewrite_block
from partonic.reweighting.work import Sums, Work

if TYPE_CHECKING:
    from distributed import Client

MOST_THREADS = 16
"""As many as one process can keep supplied."""
MOST_BLOCKS = 64
"""In flight for one file."""
_log = logging.getLogger("partonic")

Files = Sequence[tuple[Origin, Work, Path]]
"""Each input, its work and its output."""


def _each(files: Files, threads: int, stopped: Flag, run: Callable[[int, Stream], Sums]) -> list[Sums]:
    """Several files are read at once, since one thread inflates less than the workers can take."""
    readers = min(len(files), threads)
    window = min(2 * threads // readers, MOST_BLOCKS)
    streams = [Stream(*file, window, stopped) for file in files]
    with ThreadPoolExecutor(readers) as executor:
        try:
            return list(executor.map(run, range(len(files)), streams))
        finally:
            stopped.set()


def in_threads(files: Files) -> list[Sums]:
    threads = min(CPU_COUNT, MOST_THREADS)

    def run(_: int, stream: Stream) -> Sums:
        stream = replace(stream, window=min(stream.window, threads + 2))
        return stream.run(lambda *arguments: executor.submit(rewrite_block, stream.work, *arguments))

    with ThreadPoolExecutor(threads) as executor:
        return _each(files, threads, threading.Event(), run)


def _same(work: Work) -> Work:
    return work


def _through(client: "Client", stream: Stream) -> Sums:
    # As a task of its own, the work reaches each worker once, not once for each block.
    work = client.submit(functools.partial(_same, stream.work), key=f"reweighting-{uuid.uuid4().hex}")
    return stream.run(functools.partial(client.get_executor(pure=False).submit, rewrite_block, work))


def _from_a_worker(stream: Stream) -> Sums:
    from distributed import worker_client

    with worker_client() as client:
        return _through(client, stream)


def _sees(sizes: dict[Path, int], folder: Path) -> bool:
    return folder.is_dir() and all(path.exists() and path.stat().st_size == n for path, n in sizes.items())


def on_workers(files: Files, client: "Client", spool: Path) -> list[Sums]:
    """Each file is led by a worker, so that no event passes through this process. `spool` is a new folder."""
    from distributed import Event

    workers: dict[str, Any] = client.nthreads()
    threads, addresses = max(sum(workers.values()), 1), list(workers)
    sizes = {origin.path.absolute(): origin.path.stat().st_size for origin, _, _ in files}
    if not (workers and all(client.run(_sees, sizes, spool).values())):
        _log.warning(
            "not all workers see the files and the output folder, so events pass through this process"
        )
        return _each(
            files,
            min(threads, MOST_THREADS),
            threading.Event(),
            lambda _, stream: _through(client, replace(stream, shares_files=False)),
        )

    def run(number: int, stream: Stream) -> Sums:
        origin = replace(stream.origin, path=stream.origin.path.absolute())
        task = functools.partial(_from_a_worker, replace(stream, origin=origin, spool=spool))
        leader = addresses[number % len(addresses)]
        key = f"reweight-file-{uuid.uuid4().hex}"
        sums: Sums = client.submit(task, key=key, workers=[leader], allow_other_workers=True).result()
        return sums

    return _each(files, threads, Event(client=client), run)
