"""The stages of a run that a checkpoint covers: training, integration and unweighting."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from partonic import __version__, storage
from partonic.checkpoint import Checkpoint
from partonic.dispatch import Reduction
from partonic.files import remove
from partonic.folder import Folder
from partonic.histograms import previews
from partonic.kept import FILE_CHUNKS, KeptFiles, Sample, Unweighting, Weights
from partonic.monitor import Monitor
from partonic.targets import Targets, exactly, precision_reached, until
from partonic.tree import Ledger, Span
from partonic.work import INTEGRATION, TRAINING, Sampling, Source
from partonic_kernels.errors import InputError
from partonic_kernels.sampling.maximum import LIMIT, resolved, with_maximum
from partonic_kernels.sampling.setup import prepare
from partonic_kernels.sampling.tally import Tally, merge

T = TypeVar("T")


class Stages:
    """Each stage carries on from `checkpoint`, and does nothing that is already in it."""

    def __init__(
        self, source: Source, checkpoint: Checkpoint, folder: Folder | None, monitor: Monitor
    ) -> None:
        self.checkpoint = checkpoint
        """Only ever replaced whole, so that it is sound wherever a signal lands."""
        self._source, self._folder, self._monitor = source, folder, monitor
        self._saved = checkpoint
        self._due = self._previewed = 0.0
        monitor.on_tick = self._save_when_due

    def save(self) -> None:
        hardware = tuple(sorted(self._monitor.hardware.union(self.checkpoint.hardware)))
        if self.checkpoint is not self._saved or hardware != self.checkpoint.hardware:
            releases = tuple(sorted({*self.checkpoint.releases, __version__}))
            self.checkpoint = replace(self.checkpoint, hardware=hardware, releases=releases)
            if self._folder:
                storage.save(self._folder.checkpoint, self.checkpoint)
            self._saved = self.checkpoint

    def train(self) -> None:
        rounds = prepare(self._source.physics).training_rounds
        while (state := self.checkpoint.state).next_points:
            self._monitor.begin("training")
            size, points = self.checkpoint.training_chunk_points, state.next_points
            sampling = Sampling(self._source, state, TRAINING + state.round, size, points)
            reduction = Reduction("train", sampling, merge, exactly(-(-points // size)))
            part = state.fitted, rounds
            tally = self._complete("training", reduction, size, part=part).total(merge)
            assert tally is not None
            self._monitor.progress.read(tally.cross_section, tally.error, 0)
            state = self._monitor.dispatcher.call(
                "adapt", self._source.adapt, state, tally, self.checkpoint.device
            )
            self.checkpoint = replace(self.checkpoint, state=state, training=Ledger())

    def integrate(self, targets: Targets) -> Tally:
        self._monitor.begin("integrating")
        size = self.checkpoint.chunk_points
        sampling = Sampling(self._source, self.checkpoint.state, INTEGRATION, size)
        chunks, rest = divmod(targets.points or 0, size)
        wanted: Callable[[Ledger[Tally]], int] = exactly(chunks)
        if targets.relative_error:
            wanted = until(partial(precision_reached, targets.relative_error))
        reduction = Reduction("sample", sampling, merge, wanted)
        tally = self._complete("integration", reduction, size, self._show_tally).total(merge)
        if rest:
            # The short chunk stays out of the checkpoint, since an extension needs that chunk whole.
            short = replace(sampling, points=targets.points)
            last = self._monitor.dispatcher.call("sample", short, Span(chunks, chunks + 1))
            tally = last if tally is None else merge(tally, last)
        assert tally is not None
        if tally.cross_section == 0:
            raise InputError(f"none of {tally.points:,} points passed the cuts; ask for more points")
        self._previewed = 0.0
        self._show_tally(Ledger(prefix=tally))
        return tally

    def unweight(self, tally: Tally, count: int, weighted: bool) -> tuple[Sample, Weights]:
        state = self.checkpoint.state
        if weighted:
            state = replace(state, efficiency=tally.passed / tally.points)
        else:
            state = with_maximum(state, tally if resolved(tally) else self._survey())
        if self.checkpoint.placed != (placed := (state.maximum, state.efficiency)):
            self.checkpoint = replace(self.checkpoint, placed=placed, unweighting=placed, events=Ledger())
        while True:
            sample = self._keep_points(count, weighted)
            weights = self._monitor.dispatcher.call("weigh", sample.weights)
            if weighted or weights.overweight_share <= LIMIT:
                return sample, weights
            state = self._monitor.dispatcher.call("adapt", sample.raised)
            unweighting = state.maximum, state.efficiency
            self.checkpoint = replace(self.checkpoint, unweighting=unweighting, events=Ledger())

    def _keep_points(self, count: int, weighted: bool) -> Sample:
        assert self._folder is not None
        state, folder = self.checkpoint.event_state, self.checkpoint.kept_folder(self._folder.work)
        self._monitor.begin("unweighting")
        self._monitor.progress.efficiency = state.efficiency
        if not folder.exists():
            self.checkpoint = replace(self.checkpoint, events=Ledger())
            self.save()
            for stale in self._folder.work.glob("kept-*"):
                remove(stale)
            folder.mkdir()
        size = self.checkpoint.event_chunk_points
        wanted: Callable[[Ledger[KeptFiles]], int]
        wanted = until(lambda files: files.count / count, first=count / (state.efficiency * size))
        work = Unweighting(self._source, state, size, weighted, folder)

        def show(ledger: Ledger[KeptFiles]) -> None:
            self._monitor.progress.events = min(count, ledger.prefix.count if ledger.prefix else 0)

        self._complete("events", Reduction("unweight", work, KeptFiles.then, wanted, FILE_CHUNKS), size, show)
        self.save()
        return self.checkpoint.sample(self._source, self._folder.work, count)

    def _survey(self) -> Tally:
        self._monitor.begin("surveying")
        size, integration = self.checkpoint.chunk_points, self.checkpoint.integration
        if self.checkpoint.survey.length < integration.length:
            self.checkpoint = replace(self.checkpoint, survey=integration)
        sampling = Sampling(self._source, self.checkpoint.state, INTEGRATION, size)
        reduction = Reduction("sample", sampling, merge, until(lambda tally: 1 if resolved(tally) else 0.5))
        tally = self._complete("survey", reduction, size).prefix
        assert tally is not None
        return tally

    def _complete(
        self,
        name: str,
        reduction: Reduction[T],
        chunk_points: int,
        show: Callable[[Ledger[T]], None] | None = None,
        part: tuple[int, int] = (0, 1),
    ) -> Ledger[T]:
        """Complete the checkpoint's ledger of this name."""
        ledger: Ledger[T] = getattr(self.checkpoint, name)
        for latest in self._monitor.reduce(reduction, ledger, chunk_points, part):
            if latest is not ledger:
                ledger = latest
                change: dict[str, Any] = {name: ledger}
                self.checkpoint = replace(self.checkpoint, **change)
                if show:
                    show(ledger)
        return ledger

    def _show_tally(self, ledger: Ledger[Tally]) -> None:
        if tally := ledger.prefix:
            progress = self._monitor.progress
            if not progress.points:
                progress.history.clear()
            progress.read(tally.cross_section, tally.error, tally.points)
            if time.monotonic() - self._previewed > 1:
                progress.histograms = previews(self._source.physics, tally)
                if tally.spectrum.any():
                    progress.efficiency = with_maximum(self.checkpoint.state, tally).efficiency
                self._previewed = time.monotonic()

    def _save_when_due(self) -> None:
        if (start := time.monotonic()) >= self._due:
            self.save()
            # Every second at first and every 20 later, but never for more than a tenth of the driver's time.
            interval = min(20, max(1, self._monitor.progress.seconds / 50))
            self._due = start + max(interval, 10 * (time.monotonic() - start))
