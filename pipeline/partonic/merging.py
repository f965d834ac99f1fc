"""Combining finished runs of one job with different seeds."""

import math
import os
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from typing import Any

from distributed import Client

from partonic import __version__, storage
from partonic.checkpoint import Checkpoint
from partonic.cluster import check_request, connect
from partonic.displays import for_user
from partonic.event_files import write_events
from partonic.folder import Folder
from partonic.identity import difference, identity_of
from partonic.job import Job
from partonic.kept import Sample
from partonic.layout import read_json
from partonic.monitor import Monitor, threads_per_worker
from partonic.progress import Progress
from partonic.result import Result
from partonic.targets import Targets
from partonic.work import Source
from partonic_kernels.errors import InputError

FREE = ("name", "seed", "trained", "integration")
"""Keys that may differ between runs that are merged."""


def merge(
    runs: Iterable[str | os.PathLike[str]],
    client: Client | None = None,
    output: str | os.PathLike[str] | None = None,
    *,
    device: str = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
) -> Result:
    """The result of the runs in these output folders together, each weighted by its points.

    Events, if the runs have them, go into one file in `output` whose mean weight is the merged cross section.
    Only they need a cluster, which is chosen as for `run`.
    """
    check_request(client, device, workers, scheduler)
    results = sorted((Result.load(run) for run in runs), key=lambda result: result.summary["seeds"])
    folders = [Folder(str(result.output)) for result in results]
    _check_together(results, folders)
    summary = _merged_summary([result.summary for result in results])
    identity = summary["identity"]
    shares = [result.points / summary["points"] for result in results]
    histograms = {
        name: sum(
            (r.histograms[name] * share for r, share in zip(results[1:], shares[1:], strict=True)),
            first * shares[0],
        )
        for name, first in results[0].histograms.items()
    }
    events = [result.summary["events"] for result in results if result.events]
    if output is None:
        if events:
            raise InputError("merging runs with events needs an output folder")
        return Result(summary, histograms)

    folder, targets = (
        Folder(output),
        Targets(summary["points"], None, sum(facts["count"] for facts in events)),
    )
    summary["targets"] = vars(targets)
    if folder.check(identity, targets):
        return Result.load(folder.path)
    samples = [
        _sample(result, source, device) for result, source in zip(results, folders, strict=True) if events
    ]
    with folder.locked(), ExitStack() as stack:
        folder.take(summary["job"], identity, targets)
        if samples:
            client = stack.enter_context(connect(client, device=device, workers=workers, scheduler=scheduler))
            progress = Progress("merge", summary["unit"])
            monitor = stack.enter_context(Monitor(client, device, progress, for_user(None)))
            threads = threads_per_worker(monitor.inspect_workers(folder.lock))
            weighed = [(sample, monitor.dispatcher.call("weigh", sample.weights)) for sample in samples]
            summary["events"] = write_events(summary, weighed, folder, monitor, threads)
        return Result(summary, histograms).save(folder.path)


def _check_together(results: list[Result], folders: list[Folder]) -> None:
    if len(results) < 2:
        raise InputError("merging takes two runs or more")
    owners: dict[int, Folder] = {}
    for result, folder in zip(results, folders, strict=True):
        if key := difference(results[0].summary["identity"], result.summary["identity"], FREE):
            raise InputError(
                f"{folders[0].path} and {folder.path} hold different jobs, which differ in {key}"
            )
        for seed in result.summary["seeds"]:
            if seed in owners:
                raise InputError(
                    f"{owners[seed].path} and {folder.path} both have seed {seed}, so share points"
                )
            owners[seed] = folder


def _merged_summary(summaries: list[dict[str, Any]]) -> dict[str, Any]:
    points = sum(summary["points"] for summary in summaries)

    def combined(entries: Sequence[dict[str, Any]]) -> dict[str, Any]:
        pairs = [
            (summary["points"] / points, entry) for summary, entry in zip(summaries, entries, strict=True)
        ]
        return entries[0] | {
            "cross_section_pb": math.fsum(share * entry["cross_section_pb"] for share, entry in pairs),
            "error_pb": math.hypot(*(share * entry["error_pb"] for share, entry in pairs)),
        }

    merged = combined(summaries)
    for key in ("processes", "variations"):
        merged[key] = [
            combined(entries) for entries in zip(*(summary[key] for summary in summaries), strict=True)
        ]
    for key in ("points", "points_passed", "points_non_finite"):
        merged[key] = sum(summary[key] for summary in summaries)
    for key in ("seeds", "hardware", "releases"):
        merged[key] = sorted({value for summary in summaries for value in summary[key]})
    merged["identity"] = merged["identity"] | {"seed": merged["seeds"]}
    return merged | {"partonic_version": __version__, "points_resumed": 0, "seconds": {}}


def _sample(result: Result, folder: Folder, device: str) -> Sample:
    """A run's events, to be made again from its checkpoint with the merged weight."""
    if len(result.summary["seeds"]) > 1:
        raise InputError(f"{folder.path} is itself a merge; to merge events, name the runs that went into it")
    if not folder.checkpoint.exists() or read_json(folder.claim)["targets"] != result.summary["targets"]:
        raise InputError(f"merging events needs the checkpoint that {folder.path} finished with")
    job = Job(**result.summary["job"])
    checkpoint: Checkpoint = storage.load(folder.checkpoint)
    if key := difference(identity_of(job), result.summary["identity"]):
        raise InputError(
            f"the file of {key} has changed since the run in {folder.path}, whose events need it"
        )
    return checkpoint.sample(Source.of(job, device), folder.work, result.summary["events"]["count"])
