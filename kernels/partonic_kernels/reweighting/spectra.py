"""Histograms of existing events, for several weights at once."""

import threading
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from partonic_kernels.amplitude.process import Process
from partonic_kernels.analysis.arrays import Observable
from partonic_kernels.analysis.histogram import fill, shape
from partonic_kernels.backends import get_backend
from partonic_kernels.errors import InputError
from partonic_kernels.model.labels import LabelDefinitions
from partonic_kernels.model.model import Model
from partonic_kernels.sampling.physics import Histogram


class Spectrum:
    def __init__(self, histogram: Histogram, model: Model, labels: LabelDefinitions) -> None:
        self._histogram, self._model, self._labels = histogram, model, labels
        self._distinct: list[list[Observable]] = []
        self._of: dict[Process, list[Observable]] = {}
        self._lock = threading.Lock()

    def observables(self, process: Process) -> list[Observable]:
        """One for each axis. Processes whose legs mean the same share them."""
        with self._lock:
            if process not in self._of:
                found = next((axes for axes in self._distinct if axes[0].suits(process)), None)
                if found is None:
                    found = [
                        Observable(a.observable, process, self._model, self._labels)
                        for a in self._histogram.axes
                    ]
                    if sum(observable.entries > 1 for observable in found) > 1:
                        name = self._histogram.name
                        raise InputError(
                            f"histogram {name!r}: only one axis may have several values in an event"
                        )
                    self._distinct.append(found)
                self._of[process] = found
            return self._of[process]

    def __call__(
        self, groups: Sequence[tuple[Process, NDArray[np.float64], NDArray[np.float64]]], weights: int
    ) -> NDArray[np.float64]:
        """(2, *bins, weights): sums and squared sums, from each group's lab momenta and (events, weights)."""
        binnings, entries = [axis.binning for axis in self._histogram.axes], []
        for process, momenta, weight in groups:
            observables = self.observables(process)
            if all(observable.entries for observable in observables):
                values = np.array(np.broadcast_arrays(*(observable(momenta) for observable in observables)))
                events, columns = np.nonzero(~np.isnan(values).any(axis=0))
                entries.append(np.vstack([values[:, events, columns], weight[events].T]))
        if not entries:
            return np.zeros((2, *shape(binnings), weights))
        table, axes = np.hstack(entries), len(binnings)
        return np.stack(
            [fill(get_backend("cpu"), binnings, list(table[:axes]), w) for w in table[axes:]], axis=-1
        )
