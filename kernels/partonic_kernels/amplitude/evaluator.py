"""A plan, loaded on a device together with its parameters."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from partonic_kernels.amplitude.handover import EVENTS_SIDE_BY_SIDE
from partonic_kernels.amplitude.kinematics import COLUMNS, PACKED, PRECISIONS, ROWS, STRIDED
from partonic_kernels.amplitude.planner import Plan, Rows
from partonic_kernels.amplitude.readout import add_passes, readout
from partonic_kernels.backends import Backend

SCRATCH_BYTES = {"cpu": 1 << 21, "cuda": 1 << 29}
_FEWEST_EVENTS = 64
_LONGEST_SERIAL_SUM = 1000
"""A GPU thread that added more rows than this would spend its time waiting for memory."""


def _layout(momenta: Any) -> dict[str, Any]:
    strides = [stride // 8 for stride in momenta.strides]
    packed = momenta.flags.c_contiguous and (isinstance(momenta, np.ndarray) or momenta.data.ptr % 16 == 0)
    return {
        "layout": PACKED if packed else ROWS if strides[2] == 1 else COLUMNS if strides[0] == 1 else STRIDED,
        "momenta": momenta,
        "packed": momenta if packed else None,
        **{f"stride{axis}": stride for axis, stride in enumerate(strides)},
    }


def quantities(plan: Plan) -> dict[str, Rows]:
    """The plan's, and with "flows" also the "leading flows" among which one is drawn."""
    if flows := plan.quantities.get("flows"):
        leading = flows._replace(first=np.where(plan.leading_flows, flows.first, -1))
        return {**plan.quantities, "leading flows": leading}
    return plan.quantities


def is_direct(plan: Plan) -> bool:
    """Whether the only row of the results is the matrix element."""
    return len(plan.programs) == 1 and "sum" in plan.quantities


def fallback(rows: Rows) -> int:
    """What is drawn for an event whose quantities all vanish."""
    return int(np.argmax(rows.first >= 0))


def piece_size(plan: Plan, scratch_bytes: int, copied_rows: int = 0) -> int:
    """How many events to take at once, if `copied_rows` numbers of each are also copied to the device."""
    rows = copied_rows + (0 if is_direct(plan) else plan.prepared_rows + plan.result_rows)
    # An odd number of cache lines keeps the rows from competing for one set of the cache.
    return (max(scratch_bytes // (8 * rows), _FEWEST_EVENTS) // 16 | 1) * 16 if rows else 1 << 62


class Evaluator:
    """It never changes, and scratch arrays belong to the call, so threads may share it."""

    def __init__(self, plan: Plan, backend: Backend, values: Sequence[complex], precision: str) -> None:
        self.plan = plan
        self.backend = backend
        self.xp = xp = backend.xp
        self._launchers = [backend.load(program) for program in plan.programs]
        self._dtype = PRECISIONS[precision][1].numpy
        numbers = [
            sum(factor * values[place] for place, factor in parameter) for parameter in plan.parameters
        ]
        self._parameters = xp.asarray(np.array(numbers, complex).view(float))
        self.rows = {
            name: {
                "first": xp.asarray(rows.first),
                "length": len(rows.first),
                "turns": rows.turns,
                "step": rows.step,
            }
            for name, rows in quantities(plan).items()
        }
        """The arguments of a readout kernel for each kind of quantity."""
        self.fallbacks = {name: fallback(rows) for name, rows in quantities(plan).items()}
        backend.synchronize()  # other streams will read these arrays

    def read(self, kernel: str, name: str, results: Any, **arguments: Any) -> None:
        """Run a readout kernel on one kind of quantity."""
        rows, size = self.rows[name], results.shape[1]
        if (
            self.backend.name == "cuda"
            and rows["turns"] > 1
            and rows["turns"] * rows["length"] > _LONGEST_SERIAL_SUM
        ):
            sums = self.xp.empty((rows["length"], size))
            add_passes(self.backend)(sums.size, events=size, results=results, sums=sums, **rows)
            results, rows = sums, rows | {"first": self.xp.arange(len(sums), dtype=np.int32), "turns": 1}
        readout(self.backend, kernel)(size, results=results, **rows, **arguments)

    def results(self, momenta: Any, alpha_s: Any, scale: float, out: Any = None) -> Any:
        """The rows of results, times `scale`, for momenta of shape (events, legs, 4) on the device."""
        size, per_event = len(momenta), not isinstance(alpha_s, float)
        out = self.xp.empty((self.plan.result_rows, size)) if out is None else out
        event = _layout(momenta) | {
            "alpha_s": 0.0 if per_event else alpha_s,
            "event_alpha_s": alpha_s if per_event else None,
            "has_event_alpha_s": per_event,
            "scale": scale,
        }
        if len(self._launchers) == 1:
            self._launchers[0](size, parameters=self._parameters, results=out, **event)
        else:
            shared = {
                "parameters": self._parameters,
                "prepared": self.xp.empty((self.plan.prepared_rows, size + EVENTS_SIDE_BY_SIDE), self._dtype),
                "pairs": self.plan.prepared_rows // 2,
                "factors": self.xp.empty(size),
            }
            self._launchers[0](size, **shared, **event)
            self._launchers[1](size, **shared, results=out)
        return out
