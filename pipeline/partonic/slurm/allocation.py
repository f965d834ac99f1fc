"""The batch job of `partonic submit`: scheduler and driver in this process, and the workers under srun."""

import argparse
import logging
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import dask.config
from distributed import Client, LocalCluster

from partonic.cli import Stopped, guarded
from partonic.cluster import LOOPBACK
from partonic.driver import run
from partonic.job import Job
from partonic.layout import Layout
from partonic.slurm.commands import slurm
from partonic.slurm.network import new_key, own_address, security
from partonic_kernels.errors import InputError, PartonicError

logger = logging.getLogger("partonic")

SHORT_LIFE = 300
"""Workers that all end within this many seconds, three times in a row, will not work."""


class Workers(threading.Thread):
    """Keeps srun running. If it will not run, closes the client, which ends the run."""

    def __init__(self, command: list[str], client: Client) -> None:
        super().__init__(daemon=True)
        self._command, self._client = command, client
        self.done = threading.Event()
        self.failed = False

    def run(self) -> None:
        failures = 0
        while failures < 3:
            began = time.monotonic()
            with suppress(OSError):
                subprocess.run(self._command, stdin=subprocess.DEVNULL, check=False)
            if self.done.wait(2):
                return
            failures = failures + 1 if time.monotonic() - began < SHORT_LIFE else 0
        self.failed = True
        self._client.close()


def _drive(arguments: argparse.Namespace) -> None:
    layout, job = Layout(arguments.output), Job.load(arguments.job)
    host = LOOPBACK
    if arguments.interface or os.environ.get("SLURM_JOB_NUM_NODES") != "1":
        host = own_address(arguments.interface)
        if host.startswith("127.") and not arguments.interface:
            raise InputError(
                "this node's name leads to loopback, which other nodes cannot reach; give --interface"
            )
    with ExitStack() as stack:
        key = new_key(layout.slurm)
        stack.callback(key.unlink)
        stack.enter_context(dask.config.set({"distributed.diagnostics.nvml": False}))
        cluster = LocalCluster(
            n_workers=0,
            host=host,
            protocol="tls",
            security=security(key),
            dashboard_address=f"{LOOPBACK}:{arguments.port}",
            silence_logs=logging.ERROR,
        )
        stack.enter_context(cluster)
        client = stack.enter_context(Client(cluster, set_as_default=False))
        print(f"scheduler: {cluster.scheduler_address}", flush=True)
        workers = Workers([*arguments.workers, cluster.scheduler_address, str(key)], client)
        stack.callback(workers.done.set)
        workers.start()
        try:
            print(run(job, client, layout.path, device=arguments.device, progress=True), flush=True)
        except Exception:
            if workers.failed:
                raise PartonicError(
                    "the workers ended three times in a row; the lines above say why"
                ) from None
            raise


def _last_work(layout: Layout) -> int:
    return max((path.stat().st_mtime_ns for path in layout.work.glob("*") if path != layout.lock), default=0)


def _drive_or_requeue(arguments: argparse.Namespace) -> None:
    layout = Layout(arguments.output)
    before = _last_work(layout)
    try:
        _drive(arguments)
    except Stopped as stop:
        if stop.args[0] != signal.SIGUSR1:
            raise
        if _last_work(layout) == before:
            raise PartonicError(
                "the time limit came before any work was saved; submit with more time"
            ) from None
        logger.warning("the time limit is near; saved, and going back into the queue")
        slurm("scontrol", "requeue", os.environ["SLURM_JOB_ID"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--job", type=Path, required=True)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--port", type=int, default=0, help="of the dashboard")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--interface")
    parser.add_argument(
        "workers", nargs="+", help="the command that starts them, less its last two arguments"
    )
    arguments = parser.parse_args()
    return guarded(lambda: _drive_or_requeue(arguments), signals=(signal.SIGTERM, signal.SIGUSR1))


if __name__ == "__main__":
    sys.exit(main())
