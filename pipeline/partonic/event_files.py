"""Event files: the workers write shards of a fixed number of events, which are then joined in order."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from partonic.dispatch import Reduction
from partonic.files import atomic, remove
from partonic.formats.events import join, write_shard
from partonic.formats.header import Header
from partonic.job_file import to_toml
from partonic.kept import Sample, Weights
from partonic.layout import Layout
from partonic.monitor import Monitor
from partonic.storage import digest
from partonic.targets import exactly
from partonic.tree import Ledger, Span
from partonic.work import EVENTS
from partonic_kernels.errors import InputError
from partonic_kernels.sampling.events import Kept
from partonic_kernels.sampling.setup import prepare

SHARD_EVENTS = {"lhe": 1 << 15, "lhe.gz": 1 << 15, "parquet": 1 << 17}
MOST_THREADS = 16
TASK_SHARDS = 64
"""At most; their kept points are in memory together."""


@dataclass(frozen=True)
class Writing:
    """The shards of one run's events. Those already on disk are skipped."""

    sample: Sample
    factor: float
    """From a kept point's weight to its event's."""
    format: str
    header: Header
    stem: Path
    threads: int

    @property
    def shards(self) -> range:
        return range(-(-self.sample.count // SHARD_EVENTS[self.format]))

    @property
    def chunk_shards(self) -> int:
        """Several for each thread, since all threads wait for a task's last shard."""
        return self.threads * min(self.threads, 4)

    def path(self, shard: int) -> Path:
        return self.stem.with_suffix(f".{shard}")

    def __call__(self, span: Span) -> int:
        shards, size = (
            self.shards[span.start * self.chunk_shards : span.stop * self.chunk_shards],
            SHARD_EVENTS[self.format],
        )
        with ThreadPoolExecutor(self.threads) as pool:
            blocks = self.sample.blocks(shards.start * size, shards.stop * size, size)
            return sum(pool.map(self._write, shards, blocks))

    def _write(self, shard: int, kept: Kept) -> int:
        if not self.path(shard).exists():
            with self.sample.source.sampler() as sampler:
                batch = sampler.events(self.sample.state, self.sample.source.seed, EVENTS, kept)
            with atomic(self.path(shard)) as partial:
                write_shard(batch.scaled(self.factor), partial, self.format, self.header)
        return len(kept["weight"])


def _join(writings: list[Writing], path: Path) -> None:
    shards = (writing.path(shard) for writing in writings for shard in writing.shards)
    with atomic(path) as partial:
        join(shards, partial, writings[0].format, writings[0].header)


def write_events(
    summary: dict[str, Any],
    weighed: list[tuple[Sample, Weights]],
    layout: Layout,
    monitor: Monitor,
    threads: int,
) -> dict[str, Any]:
    """Write the events of one run, or of several, with the summary's cross section as their mean weight."""
    monitor.begin("writing")
    events, cross_section = summary["job"]["events"], summary["cross_section_pb"]
    format, threads = events.get("format", "lhe.gz"), min(threads, MOST_THREADS)
    if any(weights.mean * cross_section <= 0 for _, weights in weighed):
        raise InputError("the events' weights of opposite signs cancel; ask for more events")
    factors = [cross_section / weights.mean for _, weights in weighed]
    largest = max(factor * weights.largest for factor, (_, weights) in zip(factors, weighed, strict=True))
    # The header has the card itself, and the events do not depend on where it or the training was found.
    job = to_toml(
        {key: value for key, value in summary["job"].items() if key not in ("param_card", "trained")}
    )
    if len(summary["seeds"]) > 1:
        job = f"# Merged from the seeds {summary['seeds']}.\n{job}"
    totals = [(entry["cross_section_pb"], entry["error_pb"]) for entry in summary["processes"]]
    header = Header.of(prepare(weighed[0][0].source.physics), job, totals, largest)

    folder = (
        layout.work / f"shards-{digest([header, factors, [(s.folder.name, s.count) for s, _ in weighed]])}"
    )
    for stale in set(layout.work.glob("shards-*")) - {folder}:
        remove(stale)
    folder.mkdir(exist_ok=True)
    writings = [
        Writing(sample, factor, format, header, folder / str(number), threads)
        for number, (factor, (sample, _)) in enumerate(zip(factors, weighed, strict=True))
    ]
    for number, writing in enumerate(writings):
        chunks = -(-len(writing.shards) // writing.chunk_shards)
        reduction = Reduction(
            "write", writing, int.__add__, exactly(chunks), TASK_SHARDS // writing.chunk_shards
        )
        for _ in monitor.reduce(
            reduction, Ledger(), writing.chunk_shards * SHARD_EVENTS[format], (number, len(writings))
        ):
            pass
    path = layout.events(format)
    if format == "parquet":
        # Only names change, which a worker that died halfway could not do twice.
        _join(writings, path)
    else:
        monitor.begin("joining")
        monitor.dispatcher.call("join", _join, writings, path)
    remove(folder)

    count, weighted = sum(sample.count for sample, _ in weighed), events.get("weighted", False)
    facts = {"file": path.name, "count": count, "weighted": weighted, "largest_weight_pb": largest}
    facts["efficiency"] = count / sum(sample.count / sample.state.efficiency for sample, _ in weighed)
    facts["overweight_share"] = (
        0.0 if weighted else sum(s.count * w.overweight_share for s, w in weighed) / count
    )
    return facts
