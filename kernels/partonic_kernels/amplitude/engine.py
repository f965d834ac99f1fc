"""The matrix element of one process on one device."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from partonic_kernels.amplitude.batch import Batch
from partonic_kernels.amplitude.diagrams import Diagram, identify, subdiagrams
from partonic_kernels.amplitude.evaluator import SCRATCH_BYTES, Evaluator, is_direct, piece_size
from partonic_kernels.amplitude.examples import example_momenta
from partonic_kernels.amplitude.limits import LIMITS, check_limit
from partonic_kernels.amplitude.planner import Plan, make_plan
from partonic_kernels.amplitude.process import Process
from partonic_kernels.amplitude.requests import plan_request
from partonic_kernels.amplitude.tuning import Schedule, Target
from partonic_kernels.amplitude.validation import explain
from partonic_kernels.backends import get_backend
from partonic_kernels.errors import InputError
from partonic_kernels.model.model import Model

_STRONGEST = 1e3
"""The largest alpha_s that is taken for one."""


class Selection(NamedTuple):
    me2: Any
    helicity: Any
    """Indices into `helicities`."""
    colour_flow: Any
    """Indices into `colour_flows`."""


class Engine:
    """Squared matrix elements, summed over final and averaged over initial spins and colours.

    Momenta have the shape (..., legs, 4), as (E, px, py, pz) in GeV, and any strides. Host momenta give NumPy
    arrays, and an error if they are not physical. Device momenta give CuPy arrays on the current stream, with
    no synchronisation, and NaN if they are not physical. `alpha_s` is a number, one for each event, or None
    for the model's. An engine may be used from several threads at once. Kernels are compiled on first use.

    `partonic_frame` promises physical momenta with leg 1 along +z and leg 2 along -z, and skips the checks.
    """

    def __init__(
        self,
        process: Process,
        model: Model,
        *,
        widths: str = "auto",
        precision: str = "double",
        device: str = "auto",
        partonic_frame: bool = False,
        schedule: Schedule | None = None,
    ) -> None:
        self.process, self.model, self.precision = process, model, precision
        self._options = {
            "widths": widths,
            "precision": precision,
            "device": device,
            "partonic_frame": partonic_frame,
            "schedule": schedule,
        }
        self.backend = get_backend(device)
        self.skeleton, request = plan_request(process, model, self.backend, widths, precision, partonic_frame)
        self._request, blueprint = request._replace(schedule=schedule), request.blueprint
        self.plan = self.plan_for("sum")

        self.masses: NDArray[np.float64] = np.array([abs(model.particles[pdg].mass) for pdg in process.pdg])
        self.helicities: NDArray[np.int64] = np.array(
            list(itertools.product(*(leg.helicities for leg in blueprint.legs)))
        )
        """(configurations, legs), in the frame of the momenta; +-1 stands for +-1/2 for fermions."""
        self.colour_flows = self.plan.colour_flows
        """(flows, legs, 2): Les Houches colour and anticolour tags."""
        powers = set(map(blueprint.power, blueprint.closings))
        self.alpha_s_power: int | None = powers.pop() if len(powers) == 1 else None
        """The power of alpha_s to which the result is proportional, or None if several are mixed."""

    def __getstate__(self) -> dict[str, Any]:
        return {"process": self.process, "model": self.model, **self._options}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Engine.__init__(self, **state)

    def plan_for(self, mode: str, target: Target | None = None) -> Plan:
        """The kernels for one of the modes of a `Request`, on this engine's device or another."""
        request = self._request._replace(mode=mode, target=target or self._request.target)
        if mode == "channels":
            if not self.channels:
                raise InputError(
                    "the process has no channel: each of its diagrams has a vertex of four or more legs"
                )
            numbers = {channel: number for number, channel in enumerate(self.channels)}
            request = request._replace(channel_of=tuple(numbers[diagram] for diagram in self._diagrams))
        return make_plan(request)

    def _load(self, plan: Plan) -> Evaluator:
        return Evaluator(plan, self.backend, self.skeleton.values, self.precision)

    @functools.cached_property
    def _sum(self) -> Evaluator:
        return self._load(self.plan)

    @functools.cached_property
    def _detail(self) -> Evaluator:
        return self._load(self.plan_for("detail"))

    @functools.cached_property
    def _channels(self) -> Evaluator:
        return self._load(self.plan_for("channels"))

    @functools.cached_property
    def _diagrams(self) -> list[Diagram]:
        found = list(itertools.islice(subdiagrams(self.skeleton.blueprint), LIMITS["channels"] + 1))
        check_limit("channels", len(found))
        return [identify(diagram, self.skeleton, self.model) for diagram in found]

    @functools.cached_property
    def channels(self) -> tuple[Diagram, ...]:
        """The diagrams with only three-point vertices, each given by its propagators."""
        return tuple(dict.fromkeys(self._diagrams))

    def _batch(self, momenta: Any) -> Batch:
        return Batch(momenta, len(self.masses), self.backend)

    def _evaluate(
        self,
        evaluator: Evaluator,
        batch: Batch,
        alpha_s: Any,
        results: Sequence[Any],
        read: Callable[..., object] | None,
        averaged: bool = True,
    ) -> None:
        """Fill flat `results` piece by piece, with `read(rows, piece, *room for each result)`."""
        alpha_s = self.model.alpha_s if alpha_s is None else alpha_s
        if not (isinstance(alpha_s, float) and 0 <= alpha_s <= _STRONGEST):
            alpha_s = batch.per_event(alpha_s, "alpha_s", "fiu", (0, _STRONGEST))
        scale = 1 / self.skeleton.denominator if averaged else 1.0
        room_bytes = SCRATCH_BYTES[self.backend.name] // (4 if batch.is_copied else 1)
        for piece in batch.pieces(
            piece_size(evaluator.plan, room_bytes, 4 * len(self.masses) * batch.is_copied)
        ):
            momenta = self.backend.to_device(batch.momenta[piece])
            batch.fetch()  # only now, so that the last piece was computed while this one was copied
            rooms = [batch.room(result, piece) for result in results]
            rows = evaluator.results(
                momenta, batch.on_device(alpha_s, piece), scale, None if read else rooms[0]
            )
            if read:
                read(rows, piece, *rooms)
        batch.fetch()
        if batch.on_host and math.isnan(results[0].sum()):
            explain(batch, self.process, self.model)

    def _table(self, evaluator: Evaluator, name: str, batch: Batch, alpha_s: Any, table: Any = None) -> Any:
        length = evaluator.rows[name]["length"]
        table = batch.xp.empty((batch.size, length)) if table is None else table

        def read(rows: Any, _: slice, room: Any) -> None:
            evaluator.read("table", name, rows, table=room)

        averaged = name in ("sum", "helicities")
        self._evaluate(
            evaluator, batch, alpha_s, [table], None if is_direct(evaluator.plan) else read, averaged
        )
        return table.reshape((*batch.shape, length))

    def __call__(self, momenta: Any, alpha_s: Any = None, out: Any = None) -> Any:
        """The squared matrix element of each event, in MadGraph's normalisation."""
        batch = self._batch(momenta)
        if out is None:
            return self._table(self._sum, "sum", batch, alpha_s).reshape(batch.shape)
        target = batch.check_out(out)
        others = (batch.momenta, alpha_s)
        overlaps = any(
            isinstance(a, batch.xp.ndarray) and batch.xp.may_share_memory(a, target) for a in others
        )
        if target.flags.c_contiguous and not overlaps:
            self._table(self._sum, "sum", batch, alpha_s, target.reshape(batch.size, 1))
        else:
            target[...] = self._table(self._sum, "sum", batch, alpha_s).reshape(batch.shape)
        return out

    def per_helicity(self, momenta: Any, alpha_s: Any = None) -> Any:
        """(..., len(helicities)), which sums to the matrix element."""
        return self._table(self._detail, "helicities", self._batch(momenta), alpha_s)

    def per_colour_flow(self, momenta: Any, alpha_s: Any = None) -> Any:
        """(..., len(colour_flows)): MadGraph's `jamp2`, a helicity sum with no colour factor or average."""
        return self._table(self._detail, "flows", self._batch(momenta), alpha_s)

    def per_channel(self, momenta: Any, alpha_s: Any = None) -> Any:
        """(..., len(channels)): MadGraph's `amp2`, a helicity sum with no colour factor or average."""
        return self._table(self._channels, "channels", self._batch(momenta), alpha_s)

    def select(
        self, momenta: Any, alpha_s: Any = None, *, random_helicity: Any, random_colour: Any
    ) -> Selection:
        """The matrix element, with a helicity and a colour flow drawn by two random numbers in [0, 1].

        As in MadGraph, the flow is drawn by `per_colour_flow` among those that are leading in colour.
        """
        batch, evaluator = self._batch(momenta), self._detail
        randoms = {
            "leading flows": batch.per_event(random_colour, "random_colour", "fiu", (0, 1)),
            "helicities": batch.per_event(random_helicity, "random_helicity", "fiu", (0, 1)),
        }

        def read(rows: Any, piece: slice, total: Any, helicity: Any, flow: Any) -> None:
            for (name, random), chosen in zip(randoms.items(), (flow, helicity), strict=True):
                given = {"random": batch.on_device(random, piece), "fallback": evaluator.fallbacks[name]}
                evaluator.read("draw", name, rows, total=total, chosen=chosen, **given)

        results = [batch.xp.empty(batch.size, dtype) for dtype in (np.float64, np.int32, np.int32)]
        self._evaluate(evaluator, batch, alpha_s, results, read)
        return Selection(*(result.reshape(batch.shape) for result in results))

    def channel_weight(self, momenta: Any, channel: Any, alpha_s: Any = None) -> Any:
        """The share of `per_channel` in `channel`: an index into `channels`, or one for each event."""
        batch, evaluator = self._batch(momenta), self._channels
        channel = batch.per_event(channel, "channel", "iu", (0, len(self.channels) - 1))

        def read(rows: Any, piece: slice, share: Any) -> None:
            chosen = batch.on_device(channel, piece, np.int32)
            evaluator.read("share", "channels", rows, chosen=chosen, share=share)

        shares = batch.xp.empty(batch.size)
        self._evaluate(evaluator, batch, alpha_s, [shares], read)
        return shares.reshape(batch.shape)

    def example_momenta(self, size: int, energy: float = 1000.0, seed: int = 0) -> NDArray[np.float64]:
        """Random physical momenta at a collision energy in GeV. They are no sample of the phase space."""
        return example_momenta(self.masses.tolist(), len(self.process.incoming), size, energy, seed)

    def validate(self, momenta: Any) -> None:
        """Raise an error that names the first event which is off shell or does not conserve momentum."""
        explain(self._batch(momenta), self.process, self.model)
