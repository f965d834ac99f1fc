"""Say why momenta are not physical."""

import numpy as np

from partonic_kernels.amplitude.batch import Batch
from partonic_kernels.amplitude.kinematics import TOLERANCE, checks
from partonic_kernels.amplitude.process import Process
from partonic_kernels.errors import InputError
from partonic_kernels.model.model import Model


def explain(batch: Batch, process: Process, model: Model) -> None:
    """Raise an error for the first event that fails its checks, if there is one."""
    masses = [abs(model.particles[pdg].mass) for pdg in process.pdg]
    incoming = len(process.incoming)
    for piece in batch.pieces(1 << 16):
        momenta = batch.backend.to_host(batch.momenta[piece])
        with np.errstate(all="ignore"):
            failures = [c for c in checks(momenta.transpose(1, 2, 0), masses, incoming) if not c.passed.all()]
        if not failures:
            continue
        passed, leg, component = min(failures, key=lambda check: check.passed.argmin())
        event = momenta[passed.argmin()]
        place = [int(n) for n in np.unravel_index(piece.start + passed.argmin(), batch.shape)]
        where = f"the event at {place}" if place else "the event"
        if leg is None:
            before, after = event[:incoming, component].sum(), event[incoming:, component].sum()
            name = ("E", "px", "py", "pz")[component]
            raise InputError(f"{where} does not conserve {name}: {before:.9g} comes in, {after:.9g} goes out")
        name = model.particles[process.pdg[leg]].name
        raise InputError(
            f"in {where}, leg {leg + 1} ({name}) has the momentum "
            f"{event[leg].tolist()}, which is not (E, px, py, pz) with E > 0 and a mass of "
            f"{masses[leg]:.9g} GeV to {TOLERANCE:g} of E^2"
        )
