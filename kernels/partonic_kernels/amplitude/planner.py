"""From a blueprint to rendered kernels, cached on disk."""

import functools
import hashlib
import itertools
import math
import pickle
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from partonic_kernels import ir
from partonic_kernels.amplitude import colour
from partonic_kernels.amplitude.blueprint import Blueprint
from partonic_kernels.amplitude.colour_sum import split_colour_sum
from partonic_kernels.amplitude.currents import Current, Scaled
from partonic_kernels.amplitude.diagrams import subdiagrams
from partonic_kernels.amplitude.dressing import Dressing
from partonic_kernels.amplitude.helicities import HelicityGraph
from partonic_kernels.amplitude.inline import trace_inline
from partonic_kernels.amplitude.kinematics import PRECISIONS, Kinematics, Parameters
from partonic_kernels.amplitude.lorentz import Parameter
from partonic_kernels.amplitude.mirror import mirror_leg
from partonic_kernels.amplitude.staged import trace_staged
from partonic_kernels.amplitude.stages import Stages
from partonic_kernels.amplitude.tuning import Schedule, Target, choose_schedule
from partonic_kernels.backends import Program
from partonic_kernels.backends.cache import cached
from partonic_kernels.errors import VanishingError


class Request(NamedTuple):
    blueprint: Blueprint
    target: Target
    precision: str
    partonic_frame: bool
    mode: str = "sum"
    """"sum" for the matrix element, "detail" for helicities and colour flows, or "channels"."""
    channel_of: tuple[int, ...] = ()
    """The channel of each diagram."""
    schedule: Schedule | None = None
    """One to use in place of the planner's choice."""


class Rows(NamedTuple):
    """Where quantities stand in the results: each is the sum of `turns` rows, `step` apart."""

    first: NDArray[np.int32]
    """Negative for one that vanishes."""
    turns: int
    step: int


@dataclass(frozen=True)
class Plan:
    programs: tuple[Program, ...]
    """One kernel; or that of the kinematics, and then that of the currents."""
    schedule: Schedule
    parameters: tuple[Parameter, ...]
    prepared_rows: int
    result_rows: int
    quantities: dict[str, Rows]
    """"sum"; "helicities" and "flows"; or "channels"."""
    colour_flows: NDArray[np.int64]
    leading_flows: NDArray[np.bool_]


class _Planner:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.dressing = Dressing(request.blueprint)
        self.flows = self.dressing.amplitudes()
        if not self.flows:
            raise VanishingError(
                "the process has no amplitude: its diagrams cancel, or their colour factors vanish"
            )
        self.colours = split_colour_sum(
            list(self.flows), [leg.field.colour for leg in request.blueprint.legs]
        )
        self.amplitudes = [(factor, current) for factor, current, _ in self.flows.values()]
        self.summed, self.mirrored = request.mode != "detail", None
        if request.mode != "channels":
            self.mirrored = mirror_leg(request.blueprint, self.amplitudes, self.summed)
        self.graph = functools.cache(self._graph)
        self.stages = functools.cache(lambda looped, tile: Stages(*self.graph(looped)[:2], tile))

    def _channels(self) -> list[list[Scaled]]:
        found: dict[int, list[Scaled]] = defaultdict(list)
        for channel, diagram in zip(
            self.request.channel_of, subdiagrams(self.request.blueprint), strict=True
        ):
            found[channel] += filter(None, [self.dressing.of_diagram(diagram)])
        return list(found.values())

    def _graph(self, looped: tuple[int, ...]) -> tuple[HelicityGraph, list[Current], dict[str, Rows]]:
        mode, amplitudes = self.request.mode, self.amplitudes
        graph = HelicityGraph(self.request.blueprint, looped, self.summed, self.mirrored)
        outputs: list[Current] = []

        def numbered(currents: Sequence[Current | None]) -> NDArray[np.int32]:
            numbers = len(outputs) - 1 + np.cumsum([current is not None for current in currents])
            outputs.extend(filter(None, currents))
            return np.where([current is None for current in currents], -1, numbers).astype(np.int32)

        def over_passes(first: NDArray[np.int32]) -> Rows:
            return Rows(first, len(graph.passes), len(outputs))

        if mode == "channels":
            first = numbered([graph.helicity_summed(channel) for channel in self._channels()])
            return graph, outputs, {"channels": over_passes(first)}
        parts = {state: own for state, own in graph.colour_summed(amplitudes, self.colours).items() if own}
        if not parts:
            raise VanishingError("the process has no amplitude: it vanishes for all of its helicities")
        if mode == "sum":
            first = numbered([graph.total(itertools.chain(*parts.values()), graph.multiplicity)])
            return graph, outputs, {"sum": over_passes(first)}
        states = numbered([graph.total(own) for own in parts.values()])
        flows = numbered([graph.helicity_summed([amplitude]) for amplitude in amplitudes])
        helicities = np.full(math.prod(len(leg.helicities) for leg in graph.blueprint.legs), -1, np.int32)
        for number, digits in enumerate(graph.passes):
            offset = sum(digit * graph.strides[leg] for leg, digit in zip(looped, digits, strict=True))
            helicities[np.add(list(parts), offset)] = states + number * len(outputs)
        if self.mirrored is not None:
            helicities = np.maximum(helicities, helicities[::-1])
        return graph, outputs, {"helicities": Rows(helicities, 1, 0), "flows": over_passes(flows)}

    def plan(self, schedule: Schedule) -> Plan:
        request, parameters = self.request, Parameters()
        schedule = schedule._replace(looped=tuple(leg for leg in schedule.looped if leg != self.mirrored))
        graph, outputs, quantities = self.graph(schedule.looped)
        prepared, passes = 0, len(graph.passes)
        team = ir.Team(passes, schedule.lanes, schedule.workers)
        stages = None if schedule.inline else self.stages(schedule.looped, schedule.tile)
        if stages is not None and stages.one_kernel:
            kernels = [ir.Kernel("currents", team=team)]
        else:
            kernels = [ir.Kernel("amplitude" if schedule.inline else "kinematics")]
        event = Kinematics(
            kernels[0], request.blueprint, parameters, request.precision, request.partonic_frame
        )
        if stages is None:
            add_passes = request.mode != "detail"
            trace_inline(event, graph, outputs, self.dressing.lowest_power, add_passes)
            if add_passes:
                quantities, passes = {name: rows._replace(turns=1) for name, rows in quantities.items()}, 1
        else:
            handover = trace_staged(event, stages, self.dressing.lowest_power, team)
            kernels, prepared = list(dict.fromkeys([event.k, handover.k])), handover.rows
        kernels[-1].threads = schedule.lanes * schedule.workers
        kernels[-1].resident_blocks = schedule.resident_blocks
        legs = request.blueprint.legs
        return Plan(
            tuple(map(request.target.backend.render, kernels)),
            schedule,
            tuple(parameters.numbers),
            prepared,
            passes * len(outputs),
            quantities,
            np.array([colour.les_houches_tags(flow, legs) for flow in self.flows]),
            np.array([leading for _, _, leading in self.flows.values()]),
        )


@functools.cache
def _generator_digest() -> str:
    package = Path(__file__).parent.parent
    files = sorted(
        file for folder in ("amplitude", "backends", "ir") for file in (package / folder).glob("*.py")
    )
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def make_plan(request: Request) -> Plan:
    def build() -> bytes:
        planner, dtype = _Planner(request), PRECISIONS[request.precision][1]
        schedule = request.schedule or choose_schedule(
            request.blueprint, planner.mirrored, request.target, dtype, planner.stages
        )
        return pickle.dumps(planner.plan(schedule))

    plan: Plan = pickle.loads(cached(f"{_generator_digest()} {np.__version__} {request!r}", build))
    return plan
