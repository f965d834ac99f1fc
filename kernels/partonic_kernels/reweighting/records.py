"""Events as they are read from a file."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from partonic_kernels.errors import InputError

INCOMING, OUTGOING, RESONANCE = -1, 1, 2


@dataclass(frozen=True)
class Records:
    """The columns of `EventBatch` that reweighting needs. Particles may come in any order."""

    weight: NDArray[np.float64]
    process: NDArray[np.int64]
    alpha_s: NDArray[np.float64]
    offsets: NDArray[np.int64]
    pdg: NDArray[np.int64]
    status: NDArray[np.int64]
    mother: NDArray[np.int64]
    """The first mother's position in the event, from 1."""
    momenta: NDArray[np.float64]
    spin: NDArray[np.float64]

    @classmethod
    def concatenated(cls, parts: Sequence["Records"]) -> "Records":
        columns = {name: np.concatenate([vars(part)[name] for part in parts]) for name in vars(parts[0])}
        counts = np.concatenate([np.diff(part.offsets) for part in parts])
        return cls(**columns | {"offsets": np.append(0, counts.cumsum())})


class EventError(InputError):
    """A fault in one event. The arguments are its index in the batch and the cause."""


def require(holds: NDArray[np.bool_], cause: str, rows: NDArray[np.int64] | None = None) -> None:
    """Raise for the first event, of all or among `rows`, for which a condition fails."""
    if not holds.all():
        first = int(holds.argmin())
        raise EventError(first if rows is None else int(rows[first]), cause)
