"""A cluster of Slurm jobs with one worker each, which are replaced as they end."""

import asyncio
import logging
import os
import random
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from dask_jobqueue.slurm import SLURMCluster, SLURMJob
from distributed.core import Status
from tornado.ioloop import PeriodicCallback

from partonic.cluster import ANY_PORT
from partonic.slurm.commands import SlurmError, slurm
from partonic.slurm.network import new_key, own_address, security
from partonic.slurm.request import Request
from partonic_kernels.errors import InputError

logger = logging.getLogger("partonic")

POLL = 5
"""Seconds between two looks at the queue, while a worker is missing."""
MOST_FAILURES = 4
"""Jobs in a row that end without their worker having joined, before a cluster with no worker gives up."""


def slurm_cluster(
    *, time: str = "1:00:00", folder: str | os.PathLike[str] = "partonic-slurm", **request: Any
) -> "ElasticCluster":
    """A cluster that keeps `gpus` (or, on a CPU partition, `workers`) one-worker jobs in Slurm's queue.

    Workers join as their jobs start, retire before `time` is up, and are replaced. The scheduler runs in this
    process, under TLS. `folder` takes the key and the logs, and the nodes must share it. The other keywords
    are `partition`, `account`, `cores` and `memory` (for each worker), `device`, `interface`, and `options`
    for sbatch.
    """
    return ElasticCluster(Request(time=time, **request), Path(folder).absolute())


class _Job(SLURMJob):  # type: ignore[misc]
    """dask-jobqueue's own scripts quote nothing."""

    def __init__(self, scheduler: str, name: str, script: Callable[[str, str], str], **options: Any) -> None:
        super().__init__(scheduler, name, **options)
        self._script = script

    def job_script(self) -> str:
        return self._script(self.scheduler, self.name)


class ElasticCluster(SLURMCluster):  # type: ignore[misc]
    """`scale(n)` changes the number of jobs."""

    def __init__(self, request: Request, folder: Path) -> None:
        if not request.seconds:
            raise InputError("an elastic cluster's jobs need a time limit")
        self._request, self._folder, self._limit = request, folder, request.seconds
        self._job_name = f"partonic-{uuid.uuid4().hex[:8]}"
        self._joined: set[str] = set()
        self._failures = 0
        self._key = folder
        self.status = Status.closed
        host = own_address(request.interface)
        slurm("sbatch", "--test-only", script=self._script("", ""))
        folder.mkdir(parents=True, exist_ok=True)
        self._key = new_key(folder)
        super().__init__(
            n_workers=request.size,
            name=self._job_name,
            job_cls=_Job,
            script=self._script,
            security=security(self._key),
            scheduler_options={"host": host, "dashboard_address": ANY_PORT},
            # These three only satisfy dask-jobqueue: the script has the real request.
            cores=1,
            processes=1,
            memory="1GB",
        )

    def _script(self, scheduler: str, name: str) -> str:
        # Time to start and to hand over, staggered so that workers do not all leave at once.
        margin = min(self._limit / 3, max(20, self._limit / 20)) * random.uniform(1, 1.5)
        worker = [*self._request.worker_command(), f"--name={name}", f"--lifetime={self._limit - margin:.0f}"]
        options = [*self._request.resources(1), "--no-requeue"]
        comment = "One worker, which retires before the time limit."
        return self._request.script(
            self._job_name, self._folder, options, comment, [*worker, scheduler, str(self._key)]
        )

    async def _start(self) -> None:
        self.periodic_callbacks["replace"] = PeriodicCallback(self._replace_ended, 1000 * POLL)
        await super()._start()

    async def _close(self) -> None:
        try:
            await super()._close()
        finally:
            self._key.unlink(missing_ok=True)

    def _update_worker_status(self, op: str, msg: Any) -> None:
        if op == "add":
            self._joined.update(worker["name"] for worker in msg["workers"].values())
            self._failures = 0
        super()._update_worker_status(op, msg)

    async def _replace_ended(self) -> None:
        if self.status != Status.running or len(self.scheduler.workers) >= len(self.worker_spec):
            return
        submitted = dict(self.workers)
        try:
            listed = await asyncio.to_thread(
                slurm, "squeue", "--noheader", f"--name={self._job_name}", "--format=%i"
            )
        except SlurmError as error:
            logger.warning("%s", error)
            return
        if self.status != Status.running:
            return
        size, alive = len(self.worker_spec), set(listed.split())
        ended = {name: job for name, job in submitted.items() if job.job_id not in alive}
        for name in ended:
            self.worker_spec.pop(name, None)
            self.workers.pop(name, None)
            self._failures += name not in self._joined
            self._joined.discard(name)
        hopeless = self._failures >= MOST_FAILURES and not self.scheduler.workers
        if not hopeless:
            # A new name for each new job: Dask cancels the job of a worker that has been gone for a while.
            self._i += 1
            self.scale(size)
        with suppress(OSError):
            await asyncio.gather(*(job.close() for job in ended.values()))
        if hopeless:
            logger.error("Slurm's jobs end before their workers join; their logs are in %s", self._folder)
            await self._close()
