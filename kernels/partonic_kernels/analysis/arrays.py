"""Observables and cuts over arrays of momenta."""

import functools
import uuid
from typing import Any

import numpy as np

from partonic_kernels import ir
from partonic_kernels.amplitude.batch import as_array, check_momenta
from partonic_kernels.amplitude.process import Process
from partonic_kernels.analysis import formulas
from partonic_kernels.analysis.event import Event
from partonic_kernels.analysis.formulas import Formula
from partonic_kernels.analysis.momentum import Momentum, where
from partonic_kernels.analysis.particles import FinalState, Labels
from partonic_kernels.backends import Backend, Launcher, get_backend
from partonic_kernels.errors import InputError
from partonic_kernels.ir import BOOL, F64
from partonic_kernels.model.labels import LabelDefinitions
from partonic_kernels.model.model import Model


def backend_of(*arrays: Any) -> Backend:
    """That of the GPU if any of these NumPy or CuPy arrays is on it."""
    devices = [array.device for array in arrays if not isinstance(array, np.ndarray)]
    backend = get_backend("cuda" if devices else "cpu")
    for device in devices:
        if device != backend.xp.cuda.Device():
            raise InputError(f"an array is on {device}, which is not current; use `with array.device:`")
    return backend


class Observable:
    """A formula for the events of one process, as a function of their momenta (..., legs, 4).

    A cut gives (...) booleans. An observable gives (..., entries), with an entry for each choice of
    particles; where ordering by pt makes a choice take one particle twice, its entry is NaN.
    """

    def __init__(
        self,
        formula: Formula,
        process: Process,
        model: Model,
        labels: LabelDefinitions | None = None,
        *,
        is_cut: bool = False,
    ) -> None:
        self._formula, self.is_cut, self.legs = formula, is_cut, len(process.legs)
        self._labels = Labels(model, labels)
        self._final_state = FinalState(process, self._labels)
        self.entries = self._trace()[1]
        self._identity = uuid.uuid4()

    def __hash__(self) -> int:
        return hash(self._identity)

    def __eq__(self, other: object) -> bool:
        """Copies are equal, so that a worker compiles once for all the tasks that bring one."""
        return isinstance(other, Observable) and self._identity == other._identity

    def suits(self, process: Process) -> bool:
        """Whether the formula means the same legs in another process."""
        return FinalState(process, self._labels).signature() == self._final_state.signature()

    def __call__(self, momenta: Any) -> Any:
        momenta = as_array(momenta, "momenta")
        check_momenta(momenta.shape, momenta.dtype, self.legs)
        backend, events = backend_of(momenta), momenta.shape[:-2]
        out = backend.xp.empty(events, bool) if self.is_cut else backend.xp.empty((*events, self.entries))
        if out.size:
            _compiled(self, backend)(
                out.size // self.entries, momenta=backend.xp.ascontiguousarray(momenta), out=out
            )
        return out

    def _trace(self) -> tuple[ir.Kernel, int]:
        k, final_state = ir.Kernel("observable"), self._final_state
        array, beams = k.input("momenta", F64), len(final_state.beam_masses)
        masses = (*final_state.beam_masses, *final_state.masses)
        table, momenta = k.table(masses, F64), []
        for leg, mass in enumerate(masses):
            e, px, py, pz = (array[4 * self.legs * k.index + 4 * leg + component] for component in range(4))
            momenta.append(Momentum(e, px, py, pz, table[leg] if mass else 0.0))
        event = Event(momenta[:beams], momenta[beams:], final_state)
        if self.is_cut:
            k.output("out", BOOL)[k.index] = formulas.passes(self._formula, event)
            return k, 1
        out, entries = k.output("out", F64), formulas.measure([self._formula], event)
        for column, ((value,), distinct) in enumerate(entries):
            out[len(entries) * k.index + column] = where(distinct, ir.cast(value, F64), np.nan)
        return k, len(entries)


@functools.lru_cache(maxsize=256)
def _compiled(observable: Observable, backend: Backend) -> Launcher:
    return backend.compile(observable._trace()[0])
