"""Each event's squared matrix element under other parameters, over its own, at its own helicities."""

import functools
import math
import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from partonic_kernels.amplitude.engine import Engine
from partonic_kernels.amplitude.process import Process
from partonic_kernels.amplitude.skeleton import centred
from partonic_kernels.errors import InputError
from partonic_kernels.model.model import Model
from partonic_kernels.reweighting.frame import rest_frame
from partonic_kernels.reweighting.matching import Pattern, Subprocesses, patterns
from partonic_kernels.reweighting.records import INCOMING, OUTGOING, EventError, Records, require
from partonic_kernels.sampling.events import UNKNOWN_SPIN

_MASS_DIGITS = 1e-6
"""Masses that agree to the seven digits of a card are the same."""
_TABLE_ENTRIES = 1 << 21


def check_masses(subprocesses: Subprocesses, old: Model, new: Model, card: str) -> None:
    for pdg in sorted({abs(pdg) for process in subprocesses for pdg in process.pdg}):
        before, after = abs(old.particles[pdg].mass), abs(new.particles[pdg].mass)
        if not math.isclose(before, after, rel_tol=_MASS_DIGITS):
            raise InputError(
                f"{card} changes the mass of {old.particles[pdg].name}, an external particle, from "
                f"{before:.7g} to {after:.7g} GeV, so the events would be off shell"
            )


class Alike(NamedTuple):
    """The events of one subprocess."""

    process: Process
    events: NDArray[np.int64]
    particles: NDArray[np.int64]
    """(events, legs): rows of the particle columns."""


def together(batch: Sequence[Alike]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    return np.concatenate([alike.events for alike in batch]), np.concatenate(
        [alike.particles for alike in batch]
    )


_Engines = tuple[Engine | None, ...]


class Ratios:
    """`models` starts with the events' own. With `own_alpha_s`, as with a PDF, a card's aS plays no part."""

    def __init__(
        self, subprocesses: Subprocesses, models: Sequence[Model], widths: str, device: str, own_alpha_s: bool
    ) -> None:
        self._models, self._widths, self._device, self._own_alpha_s = models, widths, device, own_alpha_s
        self._subprocesses = subprocesses
        self._prepared = functools.cache(self._prepare)
        self._engines: dict[object, Engine] = {}
        self._lock = threading.Lock()

    def _engine(self, process: Process, model: Model) -> Engine | None:
        """None if the process has no diagram left. Subprocesses with equal matrix elements share one."""
        skeleton = centred(process, model, self._widths)
        key = replace(skeleton, pdg=())
        if skeleton.blueprint.closings and key not in self._engines:
            self._engines[key] = Engine(process, model, widths=self._widths, device=self._device)
        return self._engines.get(key)

    def _prepare(self, pattern: Pattern) -> tuple[Process, list[int], _Engines] | None:
        match = self._subprocesses.match(pattern)
        return match and (*match, tuple(self._engine(match[0], model) for model in self._models))

    def __call__(self, records: Records) -> tuple[NDArray[np.float64], list[Alike]]:
        """The ratios, as (events, new models), and the events by subprocess."""
        batches: dict[_Engines, list[Alike]] = {}
        for pattern, events in sorted(patterns(records), key=lambda found: found[1][0]):
            with self._lock:
                prepared = self._prepared(pattern)
            if prepared is None:
                raise EventError(
                    int(events[0]), f"{self._describe(pattern)} is not among the header's processes"
                )
            process, positions, engines = prepared
            batches.setdefault(engines, []).append(
                Alike(process, events, records.offsets[events, None] + positions)
            )
        ratios = np.empty((len(records.weight), len(self._models) - 1))
        for engines, batch in batches.items():
            events, particles = together(batch)
            ratios[events] = self._ratios(records, engines, events, particles)
        return ratios, [alike for batch in batches.values() for alike in batch]

    def _describe(self, pattern: Pattern) -> str:
        def names(status: int) -> str:
            codes, known = (pattern.pdg[i] for i in pattern.having(status)), self._models[0].particles
            return " ".join(known[pdg].name if pdg in known else str(pdg) for pdg in codes)

        return f"{names(INCOMING)} > {names(OUTGOING)}"[:200]

    def _ratios(
        self, records: Records, engines: _Engines, events: Any, particles: Any
    ) -> NDArray[np.float64]:
        old = self._models[0]
        assert engines[0]
        momenta, physical = rest_frame(
            records.momenta, particles, engines[0].masses.tolist(), len(engines[0].process.incoming)
        )
        require(
            physical, "it does not conserve momentum, or is off the mass shells of the header's card", events
        )
        alpha_s = records.alpha_s[events]
        alpha_s = np.where((alpha_s > 0) & (alpha_s < 100), alpha_s, old.alpha_s)
        spins = records.spin[particles]
        if len(engines[0].process.incoming) == spins.shape[1] - 1:
            # A lone particle is at rest, so its helicity has no axis. Those of the beams fix its spin.
            spins[:, -1] = UNKNOWN_SPIN
        masks, mask_of = _helicity_masks(engines[0].helicities, spins)
        values, step = np.zeros((len(events), len(engines))), max(1, _TABLE_ENTRIES // masks.shape[1])
        for start in range(0, len(events), step):
            piece = slice(start, start + step)
            mask = masks[mask_of[piece]]
            for column, (engine, model) in enumerate(zip(engines, self._models, strict=True)):
                if engine:
                    coupling = alpha_s[piece] * (1 if self._own_alpha_s else model.alpha_s / old.alpha_s)
                    values[piece, column] = np.einsum(
                        "ij,ij->i", engine.per_helicity(momenta[piece], coupling), mask
                    )
        own = values[:, 0]
        require((own > 0) | (records.weight[events] == 0), "its helicities have no matrix element", events)
        require(np.isfinite(values.sum(axis=1)), "its matrix element is not finite", events)
        return values[:, 1:] / np.where(own > 0, own, 1)[:, None]


def _helicity_masks(helicities: NDArray[np.int64], spins: NDArray[np.float64]) -> tuple[Any, Any]:
    """The configurations that each distinct row of `spins` stands for, and which of those each event has.

    A leg whose spin is none of its helicities, as with the 9 for unknown, is summed over.
    """
    digits = np.full(spins.shape, 3)
    for leg, possible in enumerate(helicities.T):
        for helicity in set(possible.tolist()):
            digits[spins[:, leg] == helicity, leg] = helicity + 1
    _, first, which = np.unique(
        digits @ 4 ** np.arange(spins.shape[1]), return_index=True, return_inverse=True
    )
    masks = np.ones((len(first), len(helicities)), bool)
    for wanted, possible in zip(digits[first].T, helicities.T, strict=True):
        masks &= (wanted[:, None] == 3) | (wanted[:, None] == possible + 1)
    return masks, which
