"""The parton densities of a section's subprocesses, summed or one at a time, and alpha_s."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from partonic_kernels import ir
from partonic_kernels.ir import F64, I32, Scalar
from partonic_kernels.sampling.collider import Collider
from partonic_kernels.sampling.pdf.coupling import alpha_s
from partonic_kernels.sampling.pdf.densities import Densities, Point
from partonic_kernels.sampling.pdf.files import Info, Member
from partonic_kernels.sampling.points import Points, Row, place
from partonic_kernels.sampling.sections import Section

SUM, ABSOLUTE_SUM, ALPHA_S = range(3)
"""The rows of the kernel's `luminosity`."""
ALL, CHOOSE, CHOSEN = range(3)
"""Its `mode`: sum over the section's members; also draw one for each point; or take that one alone."""
_MOST_FLAVOURS = 28
_STRONGEST = 100.0
"""Past this alpha_s, a point's weight is not finite."""


def flavour_pairs(section: Section, collider: Collider) -> list[tuple[int, int]]:
    """For each member, the flavours in a proton that legs 1 and 2 need, or 0 for a point-like beam."""

    def flavour(pdg: int, beam: int) -> int:
        if not collider.is_hadron(beam):
            return 0
        return -pdg if collider.pdg[beam] < 0 and abs(pdg) <= 6 else pdg

    return [
        (flavour(process.pdg[0], mirrored), flavour(process.pdg[1], not mirrored))
        for process, mirrored in section.members
    ]


def member_tables(section: Section, collider: Collider, flavours: Sequence[int], xp: Any) -> dict[str, Any]:
    """The kernel's arguments that describe a section. Each flavour of each leg is evaluated once."""
    pairs = flavour_pairs(section, collider)
    needed = sorted({(leg, code) for pair in pairs for leg, code in enumerate(pair)})
    rows = [
        (needed.index((0, first)), needed.index((1, second)), member.mirrored)
        for (first, second), member in zip(pairs, section.members, strict=True)
    ]
    grids = [(leg, flavours.index(code) if code else -1) for leg, code in needed]
    arrays = {"members": xp.asarray(rows, np.int32), "flavours": xp.asarray(grids, np.int32)}
    return {**arrays, "member_count": len(rows), "flavour_count": len(grids)}


def luminosity_kernel(
    members: Sequence[Member],
    flavours: Sequence[int],
    couplings: Sequence[Info] | float,
    two_scales: bool = False,
) -> ir.Kernel:
    """For PDF `members[pdf]`, at the points' scales times `renormalisation` and `factorisation`.

    `couplings` is a fixed alpha_s, or describes that of each member. It may be unusable unless the process is
    `strong`. To choose a subprocess, `random` is uniform in (0, 1) and has the sign that its densities must
    have.
    """
    k = ir.Kernel("luminosity")
    points, pdf, mode = Points(k), k.scalar("pdf", I32), k.scalar("mode", I32)
    factors = k.scalar("renormalisation", F64), k.scalar("factorisation", F64)

    def squared(row: Row, factor: Scalar) -> Scalar:
        return (scale := points[row] * factor) * ir.fabs(scale)

    needed, values = k.input("flavours", I32), k.local(_MOST_FLAVOURS)
    grids = Densities(k, members, flavours) if members else None
    rows = (
        (Row.FRACTION_1, Row.FACTORISATION_1),
        (Row.FRACTION_2, Row.FACTORISATION_2 if two_scales else Row.FACTORISATION_1),
    )
    places = [grids.point(points[x], squared(scale, factors[1])) for x, scale in rows if grids]
    for row in k.range(k.scalar("flavour_count", I32)):
        values[row], leg, grid = 1.0, needed[2 * row], needed[2 * row + 1]
        if grids:
            with k.when(grid >= 0):
                point = Point(*(ir.where(leg == 0, a, b) for a, b in zip(*places, strict=True)))
                values[row] = grids.value(pdf * len(flavours) + grid, point)

    table, count = k.input("members", I32), k.scalar("member_count", I32)
    mirrored, chosen, only = (
        ir.where(points[Row.BOOST] < 0, 1, 0),
        k.output("chosen", I32),
        k.variable(-1, I32),
    )
    with k.when(mode == CHOSEN):
        only.set(chosen[k.index])

    def term(row: Scalar) -> Scalar:
        counts = (table[3 * row + 2] == mirrored) & ((only.get() < 0) | (only.get() == row))
        return ir.where(counts, values[table[3 * row]] * values[table[3 * row + 1]], 0.0)

    total, size = k.variable(0.0), k.variable(0.0)
    for row in k.range(count):
        total.set(total.get() + (value := term(row)))
        size.set(size.get() + ir.fabs(value))
    out, random = k.output("luminosity", F64), k.input("random", F64)
    coupling = (
        alpha_s(k, couplings, pdf, squared(Row.RENORMALISATION, factors[0]))
        if isinstance(couplings, Sequence)
        else k.table([couplings], F64)[0]
    )
    usable = (coupling >= 0) & (coupling < _STRONGEST)
    out[place(k, SUM)], out[place(k, ALPHA_S)] = total.get(), ir.where(usable, coupling, 1.0)
    out[place(k, ABSOLUTE_SUM)] = ir.where(usable | (k.scalar("strong", I32) == 0), size.get(), math.nan)

    with k.when(mode == CHOOSE):
        sign = ir.where(random[k.index] < 0, -1.0, 1.0)
        left, pick = (
            k.variable(abs(random[k.index]) * (size.get() + sign * total.get()) / 2),
            k.variable(0, I32),
        )
        for row in k.range(count):
            value = ir.maximum(sign * term(row), 0.0)
            pick.set(ir.where((value > 0) & (left.get() >= 0), row, pick.get()))
            left.set(left.get() - value)
        chosen[k.index] = pick.get()
    return k
