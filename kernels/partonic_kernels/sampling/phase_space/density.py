"""The kernel that sums the densities of all channels at a point. All points take the same steps.

With dPhi the Lorentz-invariant phase space, each mass adds ds / (2 pi), each splitting dz / (8 pi) and each
emission pt dpt dy / (8 pi^2). With hadrons, dx1 dx2 dPhi is that product times 2 pi dY / s.
"""

import functools
import math
from typing import NamedTuple

from partonic_kernels import ir
from partonic_kernels.backends import Backend, Launcher
from partonic_kernels.ir import F64, I32, Scalar
from partonic_kernels.sampling.phase_space import kinematics, maps, vegas
from partonic_kernels.sampling.phase_space.tables import NONE, Beam, Branching, Form, Line, Tables
from partonic_kernels.sampling.points import Points, Row, light_cone


class _Sum(NamedTuple):
    plus: Scalar
    minus: Scalar
    px: Scalar
    py: Scalar

    @property
    def s(self) -> Scalar:
        return ir.maximum(self.plus * self.minus - self.px**2 - self.py**2, 0.0)


@functools.lru_cache(maxsize=32)
def compile_density(backend: Backend, form: Form) -> Launcher:
    """Writes `volume`: the flux factor over the density, in units of GeV, for x f in place of each PDF f."""
    k = ir.Kernel("density")
    k.output("volume", F64)[k.index] = _Density(k, form).volume()
    return backend.compile(k)


class _Density:
    def __init__(self, k: ir.Kernel, form: Form) -> None:
        self.k, self.form, self.tables = k, form, Tables(k)
        self.points, self.legs = Points(k), []
        for leg in range(form.incoming, form.incoming + form.legs):
            momentum = self.points.momentum(leg)
            self.legs.append(_Sum(*light_cone(momentum, self.tables.masses[leg]), *momentum[1:3]))
        self.nodes = k.local(form.nodes)

    def volume(self) -> Scalar:
        k, tables = self.k, self.tables
        for node in k.range(tables.root + 1):
            self.nodes[node] = ir.where(node < self.form.legs, 1.0, 0.0)
        for row in k.range(tables.splittings):
            self.add(row, self.splitting(tables.branching(row)))
        if self.form.beam is Beam.DECAY:
            return 1 / (2 * tables.energy * self.nodes[tables.root])
        if self.form.beam is Beam.POINTLIKE:
            return 1 / (4 * tables.energy * kinematics.incoming(tables)[2] * self.nodes[tables.root])
        for turn in k.range(tables.count - tables.splittings):
            self.add(tables.splittings + turn, self.emission(tables.branching(tables.splittings + turn)))
        shat = 4 * self.points.momentum(0)[0] ** 2
        first, second = self.points[Row.FRACTION_1], self.points[Row.FRACTION_2]
        span = ir.log(tables.energy**2 / shat)
        rapidity = vegas.density(tables.heights, 0, 0.5 + 0.5 * ir.log(first / second) / span) / span
        return math.pi / (shat**2 * self.nodes[tables.root] * ir.where(tables.pointlike == 0, rapidity, 1.0))

    def add(self, row: Scalar, density: Scalar) -> None:
        branching = self.tables.branching(row)
        term = self.tables.weights[row] * self.nodes[branching.a] * density
        self.nodes[branching.node] = self.nodes[branching.node] + term

    def total(self, mask: Scalar) -> _Sum:
        bits = self.k.constant(mask, I32)
        members = [ir.cast(bits >> leg & 1, F64) for leg in range(self.form.legs)]
        return _Sum(*(sum(m * leg[c] for m, leg in zip(members, self.legs, strict=True)) for c in range(4)))

    def learned(self, grid: Scalar, inverse: maps.Mapped) -> Scalar:
        return vegas.density(self.tables.heights, grid, inverse[0]) / inverse[1]

    def mass(self, line: Line[Scalar], grid: Scalar, system: _Sum, limit: Scalar) -> tuple[Scalar, Scalar]:
        """A system's squared mass, and its density."""
        s, density = ir.where(grid == NONE, line.low**2, system.s), self.k.variable(1.0)
        with self.k.when(grid != NONE):
            inverse = kinematics.along_line(self.k, line, limit, lambda shape: shape.inverse(s))
            density.set(2 * math.pi * self.learned(grid, inverse))
        return s, density.get()

    def splitting(self, branching: Branching[Scalar]) -> Scalar:
        a, b = self.total(branching.legs_a), self.total(branching.legs_b)
        both = _Sum(*(x + y for x, y in zip(a, b, strict=True)))
        whole, mass = kinematics.System(both.plus, both.px, both.py, both.s), ir.sqrt(both.s)
        line_a, line_b = self.tables.line(branching.line_a), self.tables.line(branching.line_b)
        s_a, density_a = self.mass(line_a, branching.grid_a, a, mass - line_b.low)
        s_b, density_b = self.mass(line_b, branching.grid_b, b, mass - ir.sqrt(s_a))
        least = kinematics.fractions(whole.s, s_a, s_b)
        shape = kinematics.fraction_map(self.tables, self.form, branching.exchange, whole, s_b, least)
        share = self.learned(
            branching.grid_angle, shape.inverse((b.plus / whole.plus - least.b) / least.spare)
        )
        return self.nodes[branching.b] * density_a * density_b * share * (8 * math.pi) / least.spare

    def emission(self, branching: Branching[Scalar]) -> Scalar:
        k, a = self.k, self.total(branching.legs_a)
        density = k.variable(self.mass(self.tables.line(branching.line_a), branching.grid_a, a, math.inf)[1])
        with k.when(branching.b != NONE):
            b, line = self.total(branching.legs_b), self.tables.line(branching.line_b)
            pt = ir.sqrt(a.px**2 + a.py**2)
            inverse = maps.Logarithmic(line.low, line.high, line.spread).inverse(pt)
            gap = maps.rapidity_gap_inverse(a.plus * b.minus / (a.minus * b.plus))
            recoil = self.learned(branching.grid_b, inverse) * self.learned(branching.grid_angle, gap) / pt
            density.set(density.get() * self.nodes[ir.maximum(branching.b, 0)] * recoil * (8 * math.pi**2))
        return density.get()
