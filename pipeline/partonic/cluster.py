"""Getting a Dask client: the caller's, or one for a scheduler's address or a cluster on this machine."""

import logging
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.machinery import ModuleSpec
from multiprocessing import resource_tracker
from typing import Any

import dask.config
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster
from distributed.core import Status

from partonic_kernels.backends import resolve_device
from partonic_kernels.errors import InputError, PartonicError

LOOPBACK = "127.0.0.1"
ANY_PORT = f"{LOOPBACK}:0"
"""For dashboards. Runs that start together would race for Dask's usual port."""
MOST_WORKERS = 1024

WORKER_CONFIG: dict[str, Any] = {
    # Dask's low threshold would hand every large temporary array back to the system, to be faulted in again.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
    # The profiler takes the interpreter from the thread that feeds the device, a hundred times a second.
    "distributed.worker.profile.enabled": False,
}


@contextmanager
def _without_main() -> Iterator[None]:
    """Keep new processes from running the user's script again, so that it needs no `__main__` guard.

    multiprocessing leaves a main module alone if its spec is named "__main__". Functions defined in the
    script reach the workers by value.
    """
    main = sys.modules["__main__"]
    spec, main.__spec__ = getattr(main, "__spec__", None), ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = spec


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """Ctrl-C goes to every process of a terminal. Those started here never get it: the driver ends them."""
    resource_tracker.ensure_running()  # Its first start would lift the mask.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


async def _end_starting_workers(cluster: LocalCluster) -> None:
    """If a worker died as it started, distributed 2026.7 may wait for its successor's start for ever."""
    for nanny in list(cluster.workers.values()):
        worker = nanny.process
        if worker and worker.status == Status.starting and worker.is_alive():
            nanny.close_gracefully()
            await worker.process.kill()
            await worker.stopped.wait()


@contextmanager
def local_cluster(device: str = "auto", workers: int | None = None) -> Iterator[LocalCluster]:
    """One worker for each GPU, or for each core without one. Everything listens on loopback only."""
    options: dict[str, Any] = {
        "host": LOOPBACK,
        "dashboard_address": ANY_PORT,
        "threads_per_worker": 1,
        "memory_limit": None,
        "silence_logs": logging.CRITICAL,
    }
    cluster: LocalCluster
    with ExitStack() as stack:
        stack.enter_context(_without_main())
        # By default, a nanny that is restarting its worker 15 s after an earlier death is closed for good.
        stack.enter_context(
            dask.config.set(WORKER_CONFIG | {"distributed.deploy.lost-worker-timeout": "365d"})
        )
        with _deaf_to_ctrl_c():
            if resolve_device(device) == "cuda":
                from partonic.gpu_cluster import GpuCluster

                cluster = GpuCluster(n_workers=workers, **options)
            else:
                stack.enter_context(dask.config.set({"distributed.diagnostics.nvml": False}))
                cluster = LocalCluster(n_workers=workers or CPU_COUNT, **options)
            stack.enter_context(cluster)
        try:
            yield cluster
        finally:
            if cluster.status == Status.running:
                cluster.sync(_end_starting_workers, cluster)


def check_request(client: Client | None, device: str, workers: int | None, scheduler: str | None) -> None:
    """Raise what `connect` would, short of starting anything."""
    if sum(choice is not None for choice in (client, workers, scheduler)) > 1:
        raise InputError(
            "give only one of client, scheduler and workers, which sets the size of a local cluster"
        )
    if client is not None and not isinstance(client, Client):
        raise InputError(f"client must be a dask.distributed.Client, not a {type(client).__name__}")
    if workers is not None and not 1 <= workers <= MOST_WORKERS:
        raise InputError(f"workers must be from 1 to {MOST_WORKERS}, not {workers}")
    if (client is None and scheduler is None) or device not in ("auto", "cuda"):
        resolve_device(device)


@contextmanager
def connect(
    client: Client | None = None,
    *,
    device: str = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
) -> Iterator[Client]:
    """`client` itself, which stays open, or a new client of `scheduler` or of a local cluster."""
    check_request(client, device, workers, scheduler)
    if client is not None:
        yield client
    elif scheduler is not None:
        try:
            client = Client(scheduler, set_as_default=False, timeout=10)
        except (OSError, ValueError, RuntimeError, TypeError) as error:
            raise PartonicError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None
        with client:
            yield client
    else:
        with local_cluster(device, workers) as cluster, Client(cluster, set_as_default=False) as client:
            yield client
