"""The kernels that hold a job's own formulas: its cuts and scales, and its histograms."""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace

from partonic_kernels import ir
from partonic_kernels.analysis import formulas, histogram
from partonic_kernels.analysis.event import Event
from partonic_kernels.analysis.formulas import Formula
from partonic_kernels.analysis.particles import FinalState
from partonic_kernels.ir import BOOL, F64, Scalar
from partonic_kernels.sampling.clustering import Clustering, Diagrams, Scales
from partonic_kernels.sampling.physics import Histogram, Physics
from partonic_kernels.sampling.points import Points, Row


def lab_event(k: ir.Kernel, points: Points, final_state: FinalState) -> Event:
    """Only whether a mass vanishes is compiled in."""
    masses = (*final_state.beam_masses, *final_state.masses)
    table, beams = k.table(masses, F64), len(final_state.beam_masses)
    momenta = [points.in_lab(leg, table[leg] if mass else 0.0) for leg, mass in enumerate(masses)]
    incoming = momenta[:beams]
    if beams == 2:
        incoming = [momenta[beam].either(points.boost > 0, momenta[1 - beam]) for beam in (0, 1)]
    return Event(incoming, momenta[beams:], final_state)


def cuts_and_scales(
    physics: Physics,
    final_state: FinalState,
    hadronic: bool,
    windows: Sequence[tuple[int, float, float]] = (),
) -> tuple[ir.Kernel, bool]:
    """Completes `points`, and writes whether each is `inside` the cuts.

    Also tells whether a scale is that of a clustering, so that `lines` must be a `clustering.line_table`.
    """
    k = ir.Kernel("cuts_and_scales")
    points = Points(k, writable=True)
    event, boost = lab_event(k, points, final_state), points.boost
    inside, lines, diagrams = boost != 0, k.input("lines", F64), Diagrams(k)
    for cut in physics.cuts:
        inside &= formulas.passes(cut, event, physics.cut_decays)
    for mask, *ends in windows:
        mass, table = event.system(mask).m, k.table(ends, F64)
        inside &= (table[0] < mass) & (mass < table[1])

    @functools.cache
    def clustered() -> Scales:
        masses = (*final_state.beam_masses, *final_state.masses)
        if not hadronic:
            return Scales(*3 * [ir.sqrt(event.shat)])
        return Clustering(k, points, masses, lines, diagrams).scales()

    def set_scale(row: Row, scale: float | Formula) -> None:
        own = replace(event, clustering=lambda: clustered()[row - Row.RENORMALISATION])
        value = formulas.scale(scale, own)
        points[row] = value if isinstance(value, ir.Value) else k.table([value], F64)[0]

    set_scale(Row.RENORMALISATION, physics.renormalisation)
    set_scale(Row.FACTORISATION_1, physics.factorisation)
    set_scale(Row.FACTORISATION_2, physics.factorisation)
    points[Row.BOOST] = ir.where(inside, boost, 0.0)
    k.output("inside", BOOL)[k.index] = inside
    return k, clustered.cache_info().currsize > 0


def shapes(histograms: Sequence[Histogram]) -> list[tuple[int, ...]]:
    return [histogram.shape([axis.binning for axis in one.axes]) for one in histograms]


def histogram_fills(histograms: Sequence[Histogram], final_state: FinalState) -> tuple[ir.Kernel, set[str]]:
    """Tallies `weights` in all histograms, side by side. Also gives the names of those that it fills."""
    k = ir.Kernel("histograms")
    event, weight = lab_event(k, Points(k), final_state), k.input("weights", F64)[k.index]
    k.tally(sum(map(math.prod, shapes(histograms))))
    first, filled = 0, set()
    for one, shape in zip(histograms, shapes(histograms), strict=True):
        tables = [k.table(histogram.axis_table(axis.binning), F64) for axis in one.axes]
        for values, distinct in formulas.measure([axis.observable for axis in one.axes], event):
            number: Scalar = 0
            for axis, table, size, value in zip(one.axes, tables, shape, values, strict=True):
                value = k.constant(ir.cast(value, F64), F64)
                number = number * size + histogram.bin_number(
                    table, histogram.search_length(axis.binning), value
                )
            k.fill(first + number, weight, (weight != 0) & ir.cast(distinct, BOOL))
            filled.add(one.name)
        first += math.prod(shape)
    return k, filled
