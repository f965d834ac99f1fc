"""Histograms of existing events, for several weights at once."""

import functools
import threading
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from partonic_kernels.amplitude.process import Process
from partonic_kernels.analysis.arrays import Observable
from partonic_kernels.analysis.histogram import fill
from partonic_kernels.backends import get_backend
from partonic_kernels.errors import InputError
from partonic_kernels.model.labels import LabelDefinitions
from partonic_kernels.model.model import Model
from partonic_kernels.reweighting.ratios import Alike, together
from partonic_kernels.sampling.physics import Histogram

_Observables = tuple[tuple[Observable, ...], ...]
"""For each histogram, one for each axis."""


class Spectra:
    def __init__(self, histograms: Sequence[Histogram], model: Model, labels: LabelDefinitions) -> None:
        self._histograms, self._model, self._labels = histograms, model, labels
        self._distinct: list[_Observables] = []
        self._observables = functools.cache(self._build)
        self._lock = threading.Lock()

    def _build(self, process: Process) -> _Observables:
        """Processes whose legs mean the same share their observables."""
        for known in self._distinct:
            if all(observable.suits(process) for axes in known for observable in axes):
                return known
        built = tuple(
            tuple(Observable(axis.observable, process, self._model, self._labels) for axis in histogram.axes)
            for histogram in self._histograms
        )
        for histogram, axes in zip(self._histograms, built, strict=True):
            if sum(observable.entries > 1 for observable in axes) > 1:
                raise InputError(
                    f"histogram {histogram.name!r}: only one axis may have several values in an event"
                )
        self._distinct.append(built)
        return built

    def filled_by(self, process: Process) -> set[str]:
        """The names of the histograms that the process has the particles for."""
        pairs = zip(self._histograms, self._observables(process), strict=True)
        return {histogram.name for histogram, axes in pairs if all(observable.entries for observable in axes)}

    def __call__(
        self, groups: Sequence[Alike], momenta: NDArray[np.float64], weights: NDArray[np.float64]
    ) -> list[NDArray[np.float64]]:
        """Sums and squared sums of (events, weights), as (2, *bins, weights) for each histogram."""
        batches: dict[_Observables, list[Alike]] = {}
        with self._lock:
            for alike in groups if self._histograms else ():
                batches.setdefault(self._observables(alike.process), []).append(alike)
        entries = [[np.empty((len(h.axes) + weights.shape[1], 0))] for h in self._histograms]
        for observables, batch in batches.items():
            events, particles = together(batch)
            legs = momenta.take(particles, axis=0)
            for own, axes in zip(entries, observables, strict=True):
                if all(observable.entries for observable in axes):
                    values = np.array(np.broadcast_arrays(*(observable(legs) for observable in axes)))
                    rows, columns = np.nonzero(~np.isnan(values).any(axis=0))
                    own.append(np.vstack([values[:, rows, columns], weights[events[rows]].T]))
        return [_filled(h, np.hstack(own)) for h, own in zip(self._histograms, entries, strict=True)]


def _filled(histogram: Histogram, table: NDArray[np.float64]) -> NDArray[np.float64]:
    binnings, axes = [axis.binning for axis in histogram.axes], len(histogram.axes)
    return np.stack(
        [fill(get_backend("cpu"), binnings, list(table[:axes]), w) for w in table[axes:]], axis=-1
    )
