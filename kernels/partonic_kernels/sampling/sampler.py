"""The chunks of a job on one device.

A chunk is a seed, a stage and a range of event numbers, and gives the same bits whenever it is run. Its
points are shared among the sections by one multinomial draw, so they are as independent as if each had drawn
its own section, yet every launch holds one section only.
"""

import contextlib
import functools
import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from partonic_kernels.backends import get_backend
from partonic_kernels.errors import InputError, PartonicError, VanishingError
from partonic_kernels.sampling import analysis_kernels, weights
from partonic_kernels.sampling.events import EventBatch, Kept
from partonic_kernels.sampling.integrand import Batch, Integrand, Shared
from partonic_kernels.sampling.physics import Physics
from partonic_kernels.sampling.records import Recorder
from partonic_kernels.sampling.setup import prepare
from partonic_kernels.sampling.state import State
from partonic_kernels.sampling.tally import Tally
from partonic_kernels.sampling.training import lesson

_TOLERATED = 1e-5
"""The share of weights that may fail to be finite, and be reported, before a run ends."""


class Sampler:
    """For one thread at a time. A state is sent to the device only when it is a new object."""

    def __init__(self, physics: Physics, device: str = "auto") -> None:
        self.setup, self.backend = prepare(physics), get_backend(device)
        self._shared = shared = Shared(self.setup, self.backend)
        shared.warm(self.setup.sections, "sum")
        self._integrands: dict[int, Integrand] = {}
        """By section, but for those whose amplitude vanishes, as it may with polarised beams."""
        for number, section in enumerate(self.setup.sections):
            with contextlib.suppress(VanishingError):
                self._integrands[number] = Integrand(shared, section)
        if not self._integrands:
            raise InputError("the result is zero: the amplitude vanishes for the helicities of the job")
        self._state: State | None = None
        self._shares = np.empty(0)

    def sample(self, state: State, seed: int, stage: int, start: int, count: int) -> Tally:
        """The tally of a chunk: for training while `state.next_points` is not 0, and then for the results."""
        xp, setup, training = self.backend.xp, self.setup, state.next_points > 0
        variations = () if training else setup.variations
        shapes = [] if training else analysis_kernels.shapes(setup.physics.histograms)
        totals = xp.zeros((len(setup.sections), weights.SPECTRUM + weights.SPECTRUM_BINS, 2))
        varied = xp.zeros((len(variations), weights.SPECTRUM, 2))
        bins = xp.zeros((1 + len(variations), sum(map(math.prod, shapes)), 2))
        choices = xp.zeros((setup.starts[-1] if training else 0, 2))
        for number, _, batch in self._batches(state, seed, stage, start, count, training):
            integrand = self._integrands[number]
            central = integrand.evaluate(batch.points)
            weight, tally = integrand.weigh(central, state.typical)
            totals[number] += tally
            if training:
                part = choices[setup.starts[number] : setup.starts[number + 1]]
                launch = weights.compile_training(self.backend, 1 << len(part).bit_length())
                part += launch(
                    weight.shape[1],
                    path=batch.path,
                    weights=weight,
                    rows=len(batch.path),
                    moment=lesson(state.fitted).moment,
                )[: len(part)]
            if shapes:
                bins[0] += integrand.fill(batch.points, weight)
            for row, variation in enumerate(variations):
                weight, tally = integrand.weigh(integrand.varied(central, variation), state.typical)
                varied[row] += tally[: weights.SPECTRUM]
                if shapes:
                    bins[1 + row] += integrand.fill(batch.points, weight)

        totals, varied, bins, choices = (
            self.backend.to_host(sums).T for sums in (totals, varied, bins, choices)
        )
        finite, failed = (int(totals[0, row].sum()) for row in (weights.FINITE, weights.NON_FINITE))
        non_finite = max(failed, int(varied[0, weights.NON_FINITE].max(initial=0)))
        _check_finite(non_finite, finite + failed)
        ends = np.cumsum([math.prod(shape) for shape in shapes], dtype=int)
        axis = (1 + len(variations),) if variations else ()
        parts = zip(setup.physics.histograms, np.split(bins, ends, axis=1), shapes, strict=False)
        return Tally(
            points=count,
            passed=finite + failed,
            non_finite=non_finite,
            sections=totals[:, weights.TOTAL].copy(),
            variations=varied[:, weights.TOTAL].copy(),
            histograms={one.name: part.reshape(2, *shape, *axis).copy() for one, part, shape in parts},
            spectrum=totals[:, weights.SPECTRUM :].sum(axis=2),
            training=choices.copy(),
        )

    def unweight(
        self, state: State, seed: int, stage: int, start: int, count: int, weighted: bool = False
    ) -> Kept:
        """The points of a chunk that become events, shuffled so that every prefix is a fair sample."""
        xp, accept = self.backend.xp, weights.compile_acceptance(self.backend)
        options = {"seed": seed, "stage": stage, "maximum": 0.0 if weighted else state.maximum}
        counts = xp.zeros((weights.SPECTRUM, 2))
        found: list[tuple[Any, ...]] = [
            tuple(xp.empty(0, kind) for kind in (np.uint64, np.uint16, float, float))
        ]
        for number, first, batch in self._batches(state, seed, stage, start, count, False):
            integrand = self._integrands[number]
            weight, tally = integrand.weigh(integrand.evaluate(batch.points), state.typical)
            counts += tally[: weights.SPECTRUM]
            accepted = xp.empty_like(weight)
            columns = xp.arange(weight.shape[1]) if batch.columns is None else batch.columns
            accept(len(columns), weights=weight, accepted=accepted, columns=columns, start=first, **options)
            kept = xp.flatnonzero(accepted[0])
            numbers = columns[kept].astype(np.uint64) + np.uint64(first)
            found.append(
                (numbers, xp.full(len(kept), number, np.uint16), accepted[0][kept], accepted[1][kept])
            )
        finite, failed = self.backend.to_host(counts)[[weights.FINITE, weights.NON_FINITE], 0]
        _check_finite(int(failed), int(finite + failed))
        *columns, keys = map(xp.concatenate, zip(*found, strict=True))
        order = xp.argsort(keys, kind="stable")
        names = "number", "section", "weight"
        return {
            name: self.backend.to_host(column[order]) for name, column in zip(names, columns, strict=True)
        }

    def events(self, state: State, seed: int, stage: int, kept: Kept) -> EventBatch:
        """Any rows that `unweight` gave, with flavours, helicities, colours and variations."""
        self._load(state)
        # At a GPU's rate even the rarest sections soon have an event, and would then be compiled one by one.
        numbers = self._integrands if self.backend.name == "cuda" else np.unique(kept["section"]).tolist()
        self._shared.warm((self.setup.sections[number] for number in numbers), "detail")
        return self._recorder.events(seed, stage, kept)

    @functools.cached_property
    def _recorder(self) -> Recorder:
        return Recorder(self._integrands, self.setup, self.backend)

    def _load(self, state: State) -> None:
        if state is not self._state:
            self._shares, parts = self.setup.learned(state)
            for number, integrand in self._integrands.items():
                integrand.load(parts[number], float(self._shares[number]))
            self._state = state

    def _batches(
        self, state: State, seed: int, stage: int, start: int, count: int, training: bool
    ) -> Iterator[tuple[int, int, Batch]]:
        """Each batch that has a point, with the number of its section and its first event number."""
        self._load(state)
        generator = np.random.Generator(np.random.Philox(key=seed, counter=(stage << 64 | start) << 128))
        starts = list(
            itertools.accumulate(generator.multinomial(count, self._shares).tolist(), initial=start)
        )
        for number, integrand in self._integrands.items():
            for first in range(starts[number], end := starts[number + 1], integrand.batch_points):
                batch = integrand.generate(
                    seed, stage, first, min(integrand.batch_points, end - first), training
                )
                if batch.points.size:
                    yield number, first, batch


def _check_finite(failed: int, passed: int) -> None:
    if failed > 2 + _TOLERATED * passed:
        raise PartonicError(
            f"{failed:,} of {passed:,} weights are not finite; check that the scales are positive and within "
            "the reach of the PDF set, and that no propagator without a width is on shell"
        )
