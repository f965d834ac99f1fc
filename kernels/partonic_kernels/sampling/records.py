"""From accepted points to events: flavours, helicities, colour flows and resonances, on the device."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from partonic_kernels import ir
from partonic_kernels.analysis.momentum import Momentum
from partonic_kernels.backends import Backend, Launcher
from partonic_kernels.ir import F64, I32, I64, Scalar
from partonic_kernels.sampling import luminosity
from partonic_kernels.sampling.events import UNKNOWN_SPIN, EventBatch, Kept
from partonic_kernels.sampling.integrand import Evaluated, Integrand
from partonic_kernels.sampling.points import Points, Row, momenta
from partonic_kernels.sampling.resonances import OPEN, WINDOW, Resonances
from partonic_kernels.sampling.setup import Setup

_INTEGERS, _FLOATS = 7, 5
"""A particle's columns: PDG code, status, two mothers, two colour tags and spin; momentum and mass."""


class Recorder:
    def __init__(self, integrands: Mapping[int, Integrand], setup: Setup, backend: Backend) -> None:
        self._integrands, self._setup, self._backend = integrands, setup, backend
        self._tables = {section: self._section_tables(integrand) for section, integrand in integrands.items()}
        self._width = max(
            i.section.form.incoming + i.section.form.legs + min(tables["candidates"], i.section.form.legs - 1)
            for i, tables in zip(integrands.values(), self._tables.values(), strict=True)
        )

    def _section_tables(self, integrand: Integrand) -> dict[str, Any]:
        xp, section, flows = integrand.xp, integrand.section, np.asarray(integrand.engine.colour_flows)
        resonances = Resonances(section, self._setup.model)
        integers = {
            "codes": [member.process.pdg for member in section.members],
            "helicities": integrand.engine.helicities,
            "flows": flows,
            "resonance_legs": [line.legs for line in resonances.lines],
            "resonance_codes": resonances.codes(),
            "resonance_colours": resonances.colours(flows),
            "clashes": resonances.clashes(),
        }
        final_state = section.final_state
        floats = {"shapes": resonances.shapes(), "masses": (*final_state.beam_masses, *final_state.masses)}
        return {
            **{name: xp.asarray(np.array(table, np.int32).ravel()) for name, table in integers.items()},
            **{name: xp.asarray(np.array(table, np.float64).ravel()) for name, table in floats.items()},
            "candidates": len(resonances.lines),
        }

    def events(self, seed: int, stage: int, kept: Kept) -> EventBatch:
        xp, setup, size = self._backend.xp, self._setup, len(kept["number"])
        numbers, sections, weight = (xp.asarray(kept[name]) for name in ("number", "section", "weight"))
        integers, floats = (
            xp.zeros((size, self._width, _INTEGERS), np.int32),
            xp.empty((size, self._width, _FLOATS)),
        )
        scales, ratios = xp.empty((3, size)), xp.empty((size, len(setup.variations)))
        for section in np.flatnonzero(np.bincount(kept["section"])).tolist():
            integrand, everywhere = self._integrands[section], xp.flatnonzero(sections == section)
            for first in range(0, len(everywhere), integrand.batch_points):
                rows = everywhere[first : first + integrand.batch_points]
                points, choices, central = self._select(integrand, seed, stage, numbers[rows], weight[rows])
                form, tables = integrand.section.form, self._tables[section]
                _compile_record(
                    self._backend, form.incoming, form.legs, 1 << tables["candidates"].bit_length()
                )(
                    len(rows),
                    points=points,
                    rows=rows,
                    width=self._width,
                    integers=integers,
                    floats=floats,
                    **choices,
                    **tables,
                )
                scales[0, rows] = points[Row.RENORMALISATION]
                scales[1, rows] = xp.maximum(points[Row.FACTORISATION_1], points[Row.FACTORISATION_2])
                scales[2, rows] = central.luminosity[luminosity.ALPHA_S]
                for column, variation in enumerate(setup.variations):
                    varied = integrand.varied(central, variation, choices["member"])
                    densities = varied.luminosity[luminosity.SUM] / central.luminosity[luminosity.SUM]
                    ratios[rows, column] = varied.me2 / central.me2 * densities

        present = integers[:, :, 1] != 0
        listed, host = xp.flatnonzero(present), self._backend.to_host
        integers, floats = (
            table.reshape(-1, table.shape[2]).take(listed, axis=0) for table in (integers, floats)
        )
        renormalisation, factorisation, alpha_s = host(scales)
        inverse_alpha = abs(setup.model.parameters.get("aEWM1", math.inf))
        return EventBatch(
            weight=np.array(kept["weight"], np.float64),
            variations=host(ratios * weight[:, None]),
            process=np.array([section.number + 1 for section in setup.sections], np.int32)[kept["section"]],
            scale=factorisation,
            renormalisation_scale=renormalisation,
            alpha_s=alpha_s,
            alpha_qed=np.full(size, 1 / inverse_alpha),
            offsets=np.append(np.int32(0), host(present.sum(axis=1).cumsum().astype(np.int32))),
            pdg=host(integers[:, 0].copy()),
            status=host(integers[:, 1].astype(np.int8)),
            mothers=host(integers[:, 2:4].astype(np.int8, order="C")),
            colours=host(integers[:, 4:6].astype(np.int16, order="C")),
            momenta=host(floats[:, :4].copy()),
            mass=host(floats[:, 4].copy()),
            spin=host(integers[:, 6].astype(np.int8)),
        )

    def _select(
        self, integrand: Integrand, seed: int, stage: int, numbers: Any, weight: Any
    ) -> tuple[Any, dict[str, Any], Evaluated]:
        xp, size = integrand.xp, len(numbers)
        points, member = integrand.replay(seed, stage, numbers), xp.empty(size, np.int32)
        draws = integrand.draws(seed, stage, numbers)
        sums = integrand.luminosity(points, chosen=member, random=xp.copysign(draws[0], weight))
        if self._setup.variations:
            sums = integrand.luminosity(points, chosen=member)
        selection = integrand.engine.select(
            momenta(points), sums[luminosity.ALPHA_S], random_helicity=draws[1], random_colour=draws[2]
        )
        helicity, flow = (
            xp.ascontiguousarray(x, np.int32) for x in (selection.helicity, selection.colour_flow)
        )
        return (
            points,
            {"member": member, "helicity": helicity, "flow": flow},
            Evaluated(points, None, selection.me2, sums),
        )


@functools.lru_cache(maxsize=32)
def _compile_record(backend: Backend, incoming: int, legs: int, capacity: int) -> Launcher:
    k = ir.Kernel("record")
    _Record(k, incoming, legs, capacity).trace()
    return backend.compile(k)


class _Record:
    """Writes each point's particles to its one of the `rows` of `integers` and `floats`, `width` to a row."""

    def __init__(self, k: ir.Kernel, incoming: int, legs: int, capacity: int) -> None:
        self.k, self.incoming, self.legs = k, incoming, legs
        self.points, masses = Points(k), k.input("masses", F64)
        self.momenta = [self.points.in_lab(leg, masses[leg]) for leg in range(incoming + legs)]
        self.member, self.helicity, self.flow = (
            k.input(n, I32)[k.index] for n in ("member", "helicity", "flow")
        )
        self.integers, self.floats = k.output("integers", I32), k.output("floats", F64)
        self.first = k.input("rows", I64)[k.index] * k.scalar("width", I64)
        self.candidates, self.masks = k.scalar("candidates", I32), k.input("resonance_legs", I32)
        self.colours = k.input("resonance_colours", I32)
        self.distances, self.positions = k.local(capacity), k.local(capacity, I32)

    def trace(self) -> None:
        k, total = self.k, self.incoming + self.legs
        self.choose_resonances()
        count, codes = k.variable(self.incoming, I32), k.input("resonance_codes", I32)
        for line in k.range(self.candidates):
            with k.when(self.positions[line] != 0):
                mask, tags = self.masks[line], 2 * (self.flow * self.candidates + line)
                code, colours = (
                    codes[self.member * self.candidates + line],
                    (self.colours[tags], self.colours[tags + 1]),
                )
                self.write(
                    count.get(),
                    (code, 2, *self.mothers(mask, line), *colours, UNKNOWN_SPIN),
                    self.system(mask),
                )
                count.set(count.get() + 1)
                self.positions[line] = count.get()
        codes, helicities, flows = (k.input(name, I32) for name in ("codes", "helicities", "flows"))
        for leg, momentum in enumerate(self.momenta):
            mothers: tuple[Scalar, Scalar]
            if leg < self.incoming:
                position, status, mothers = ir.where(self.points[Row.BOOST] < 0, 1 - leg, leg), -1, (0, 0)
            else:
                position, status = count.get() + (leg - self.incoming), 1
                mothers = self.mothers(1 << leg - self.incoming, self.candidates)
            tags = 2 * (self.flow * total + leg)
            code, spin = codes[self.member * total + leg], helicities[self.helicity * total + leg]
            self.write(position, (code, status, *mothers, flows[tags], flows[tags + 1], spin), momentum)

    def choose_resonances(self) -> None:
        """Mark in `positions` the one nearest its pole, then the nearest that fits with it, and so on."""
        k, shapes, clashes = self.k, self.k.input("shapes", F64), self.k.input("clashes", I32)
        for line in k.range(self.candidates):
            distance = abs(self.system(self.masks[line]).m - shapes[2 * line]) * shapes[2 * line + 1]
            possible = self.colours[2 * (self.flow * self.candidates + line)] != OPEN
            self.distances[line], self.positions[line] = ir.where(possible, distance, math.inf), 0
        for _ in k.range(self.legs - 1):
            best, nearest = k.variable(-1, I32), k.variable(WINDOW)
            for line in k.range(self.candidates):
                best.set(ir.where(self.distances[line] < nearest.get(), line, best.get()))
                nearest.set(ir.minimum(nearest.get(), self.distances[line]))
            with k.when(best.get() >= 0):
                self.positions[best.get()] = 1
                for line in k.range(self.candidates):
                    clash = clashes[best.get() * self.candidates + line] != 0
                    self.distances[line] = ir.where(clash, math.inf, self.distances[line])

    def system(self, mask: Scalar) -> Momentum:
        bits, outgoing = self.k.constant(mask, I32), self.momenta[self.incoming :]
        e, px, py, pz = (
            sum(ir.where((bits >> n & 1) == 1, p[c], 0.0) for n, p in enumerate(outgoing)) for c in range(4)
        )
        return Momentum(e, px, py, pz)

    def mothers(self, mask: Scalar, before: Scalar) -> tuple[Scalar, Scalar]:
        """The last listed resonance among the first `before` that holds these legs, or else the beams."""
        mother = self.k.variable(0, I32)
        for line in self.k.range(before):
            holds = ((self.masks[line] & mask) == mask) & (self.positions[line] != 0)
            mother.set(ir.where(holds, self.positions[line], mother.get()))
        return ir.maximum(mother.get(), 1), ir.where(mother.get() == 0, self.incoming, mother.get())

    def write(self, position: Scalar, integers: Sequence[Scalar], momentum: Momentum) -> None:
        row = self.first + ir.cast(position, I64)
        for column, value in enumerate(integers):
            self.integers[row * _INTEGERS + column] = value
        for column, value in enumerate((momentum.E, momentum.px, momentum.py, momentum.pz, momentum.m)):
            self.floats[row * _FLOATS + column] = value
