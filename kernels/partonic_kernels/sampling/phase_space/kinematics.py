"""What generating a point and finding its density have in common.

Momenta are in light-cone form, with `plus` = E + pz, so a boost along the beams is a product and nothing
cancels near them. For a system P that splits into a and b, with z = b.plus / P.plus,

    a_T = (1 - z) P_T + k,    b_T = z P_T - k,    k^2 = s (z - z_min) (z_max - z),
    dPhi_2 = dz dphi / (16 pi^2).
"""

from collections.abc import Callable
from typing import NamedTuple

from partonic_kernels import ir
from partonic_kernels.ir import Scalar
from partonic_kernels.sampling.phase_space.maps import BreitWigner, Logarithmic, Mapped, TwoSided
from partonic_kernels.sampling.phase_space.tables import Beam, Form, Line, Tables


class System(NamedTuple):
    plus: Scalar
    px: Scalar
    py: Scalar
    s: Scalar


class Fractions(NamedTuple):
    """The least light-cone fractions of a and b, and what is left to share between them."""

    a: Scalar
    b: Scalar
    spare: Scalar


def fractions(s: Scalar, s_a: Scalar, s_b: Scalar) -> Fractions:
    root = ir.sqrt(ir.maximum((s - s_a - s_b) ** 2 - 4 * s_a * s_b, 1e-30 * s * s))
    return Fractions(2 * s_a / (s + s_a - s_b + root), 2 * s_b / (s + s_b - s_a + root), root / s)


def incoming(tables: Tables) -> tuple[Scalar, Scalar, Scalar]:
    """The energies of two point-like beams in their centre of mass, and their momentum."""
    energy, first, second = tables.energy, tables.masses[0] ** 2, tables.masses[1] ** 2
    shift = (first - second) / (2 * energy)
    return energy / 2 + shift, energy / 2 - shift, fractions(energy**2, first, second).spare * energy / 2


def fraction_map(
    tables: Tables, form: Form, exchange: Scalar, whole: System, s_b: Scalar, least: Fractions
) -> TwoSided:
    """The map of b's share of the spare fraction, in which t = (p_2 - p_b)^2 is linear."""
    if form.beam is not Beam.POINTLIKE:
        return TwoSided(tables.offset, tables.offset)
    line, (_, energy, momentum) = tables.line(ir.maximum(exchange, 0)), incoming(tables)
    slope = (energy + momentum) * whole.plus
    closest = ir.maximum(line.pole - tables.masses[1] ** 2 - s_b + slope * least.b, 0.0) + line.spread
    near = ir.clip(closest / (slope * least.spare), 1e-12, 1e3)
    return TwoSided(ir.where(exchange < 0, tables.offset, near), tables.offset)


def along_line(
    k: ir.Kernel, line: Line[Scalar], limit: Scalar, use: Callable[[Logarithmic | BreitWigner], Mapped]
) -> Mapped:
    """Apply `use` to the map of a squared mass, where the mass is at most `limit`."""
    low, high = line.low**2, ir.minimum(line.high, limit) ** 2
    results = k.variable(0.0), k.variable(0.0)
    for condition, shape in (
        (line.pole > 0, BreitWigner(low, high, line.pole, line.spread)),
        (line.pole <= 0, Logarithmic(low, high, line.spread)),
    ):
        with k.when(condition):
            for result, value in zip(results, use(shape), strict=True):
                result.set(value)
    return results[0].get(), results[1].get()
