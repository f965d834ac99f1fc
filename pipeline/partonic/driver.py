"""`run`: a job from start to result."""

import importlib
import logging
import os
import threading
from contextlib import ExitStack, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from distributed import Client

from partonic import __version__, storage
from partonic.checkpoint import Checkpoint
from partonic.cluster import check_request, connect
from partonic.displays import StatusFile, for_user
from partonic.folder import Folder
from partonic.histograms import histograms_of
from partonic.identity import identity_of, job_digest, physics_of
from partonic.job import Job
from partonic.job_keys import Events
from partonic.layout import FORMAT_VERSION
from partonic.monitor import Monitor, threads_per_worker
from partonic.progress import Progress
from partonic.result import Result
from partonic.stages import Stages
from partonic.targets import Targets
from partonic.training import trained_state
from partonic.tree import Ledger
from partonic.work import Source
from partonic_kernels.errors import InputError, PartonicError
from partonic_kernels.sampling.setup import prepare
from partonic_kernels.sampling.tally import Tally

logger = logging.getLogger("partonic")

_WRITERS = ("partonic.formats.plots", "uproot")
_RESUME = "run the same command again to resume"


def run(
    job: Job,
    client: Client | None = None,
    output: str | os.PathLike[str] | None = None,
    *,
    device: str = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool | None = None,
) -> Result:
    """Run `job` on `client`'s workers, on those of the `scheduler` at an address, or on this machine.

    With an `output` folder the run is checkpointed there: calling again resumes it, extends it if the job
    asks for more points or events, and returns the stored result if it has finished. Progress shows in a
    terminal or a notebook unless `progress` is False, and in a log only if it is True.
    """
    if not isinstance(job, Job):
        raise InputError(f"run takes a Job, such as Job.load(path), not a {type(job).__name__}")
    check_request(client, device, workers, scheduler)
    if job.events and output is None:
        raise InputError("a job with [events] needs an output folder to write them to")
    folder = None if output is None else Folder(output)
    identity, targets = identity_of(job), Targets.of(job)
    source = Source.of(job, device)
    setup = prepare(source.physics)
    if folder and folder.check(identity, targets):
        return Result.load(folder.path)

    with ExitStack() as stack:
        checkpoint, displays = None, for_user(progress)
        trained = trained_state(job, identity) if not (folder and folder.checkpoint.exists()) else None
        if folder:
            stack.enter_context(folder.locked())
            folder.take(job.settings(), identity, targets)
            checkpoint = folder.resume(job_digest(identity))
            displays.append(StatusFile(folder.status))
        if folder and job.histograms:
            # These take a second to import, which passes while the workers start.
            threading.Thread(target=lambda: [*map(importlib.import_module, _WRITERS)]).start()
        client = stack.enter_context(connect(client, device=device, workers=workers, scheduler=scheduler))
        shown = Progress(job.name or "; ".join(job.process), setup.unit)
        monitor = stack.enter_context(Monitor(client, device, shown, displays))
        reports = monitor.inspect_workers(folder.lock if folder and job.events else None)
        if checkpoint is None:
            kind = "cuda" if all(worker.device == "cuda" for worker in reports) else "cpu"
            size = setup.chunk_points(kind)
            state = trained or trained_state(job, identity) or setup.first_state(kind)
            checkpoint = Checkpoint(
                job_digest(identity), kind, job.integration.chunk_points or size, size, state
            )
        stages = Stages(source, checkpoint, folder, monitor)
        try:
            stages.train()
            tally = stages.integrate(targets)
            summary = _summary(
                job, tally, min(tally.points, checkpoint.integration.chunks * checkpoint.chunk_points)
            )
            if job.events and folder:
                threads = threads_per_worker(reports)
                summary["events"] = _events(job.events, summary, tally, stages, folder, monitor, threads)
            stages.save()
            monitor.begin("saving")
            summary["hardware"] = list(stages.checkpoint.hardware)
            summary["releases"] = list(stages.checkpoint.releases)
            summary["seconds"] = dict(monitor.stage_seconds)
            result = Result(summary, histograms_of(source.physics, tally))
            return result.save(folder.path) if folder else result
        except BaseException as error:
            if folder:
                _keep(stages, folder, error)
            raise


def _events(
    events: Events,
    summary: dict[str, Any],
    tally: Tally,
    stages: Stages,
    folder: Folder,
    monitor: Monitor,
    threads: int,
) -> dict[str, Any]:
    from partonic.event_files import write_events

    def attempt() -> dict[str, Any]:
        weighed = stages.unweight(tally, events.count, events.weighted)
        return write_events(summary, [weighed], folder, monitor, threads)

    try:
        return attempt()
    except storage.DamagedError as error:
        logger.warning("the checkpoint %s; making the events again", error)
        stages.checkpoint = replace(stages.checkpoint, events=Ledger())
        return attempt()


def _summary(job: Job, tally: Tally, points_resumed: int) -> dict[str, Any]:
    setup = prepare(physics_of(job))
    if tally.non_finite:
        logger.warning(f"{tally.non_finite:,} of {tally.points:,} weights were not finite, and count as zero")

    def entries(key: str, names: Any, results: Any) -> list[dict[str, Any]]:
        return [
            {key: name, "cross_section_pb": float(value), "error_pb": float(error)}
            for name, (value, error) in zip(names, results, strict=True)
        ]

    variations = zip(*tally.mean_and_error(tally.variations), strict=True)
    return {
        "format_version": FORMAT_VERSION,
        "partonic_version": __version__,
        "cross_section_pb": tally.cross_section,
        "error_pb": tally.error,
        "unit": setup.unit,
        "points": tally.points,
        "points_resumed": points_resumed,
        "points_passed": tally.passed,
        "points_non_finite": tally.non_finite,
        "processes": entries("process", job.process, setup.by_process(tally)),
        "variations": entries("name", [variation.name for variation in setup.variations], variations),
        "seeds": [job.seed],
        "job": job.settings(),
        "identity": identity_of(job),
        "targets": asdict(Targets.of(job)),
    }


def _keep(stages: Stages, folder: Folder, error: BaseException) -> None:
    """Save what a run had finished when `error` ended it, and say how to carry on."""
    with suppress(OSError):
        stages.save()
    if isinstance(error, InputError) and not (
        stages.checkpoint.integration.chunks or folder.summary.exists()
    ):
        # The job was at fault before it had anything to show, so the mended job may have the folder.
        folder.checkpoint.unlink(missing_ok=True)
    if isinstance(error, OSError):
        where = Path(error.filename).parent if error.filename else folder.path
        raise PartonicError(
            f"{error.strerror or error} in {where}; once that is mended, {_RESUME}"
        ) from error
    if isinstance(error, KeyboardInterrupt):
        error.add_note(_RESUME)
