"""The kernel that turns event numbers into momenta. Each point takes its own way through the branchings."""

import functools
import math

from partonic_kernels import ir
from partonic_kernels.backends import Backend, Launcher
from partonic_kernels.ir import BOOL, F64, I32, U64, Scalar
from partonic_kernels.sampling import random
from partonic_kernels.sampling.phase_space import kinematics, maps, vegas
from partonic_kernels.sampling.phase_space.kinematics import System
from partonic_kernels.sampling.phase_space.tables import NONE, Beam, Branching, Form, Line, Tables
from partonic_kernels.sampling.points import Points, Row, place


def path_rows(form: Form) -> int:
    """The choices that a point may record: one for the beams, and four for each branching."""
    return 1 + 4 * (2 * form.legs - 1)


@functools.lru_cache(maxsize=32)
def compile_generator(backend: Backend, form: Form) -> Launcher:
    """Fills `points`, but for the scales, for the events from `start` or, if `listed`, for `numbers`.

    If `families` is not 0, it notes in `path` where in the learned vector each of its choices lies.
    """
    k = ir.Kernel("generate")
    _Generator(k, form).trace()
    return backend.compile(k)


class _Generator:
    def __init__(self, k: ir.Kernel, form: Form) -> None:
        self.k, self.form, self.tables = k, form, Tables(k)
        self.points = Points(k, writable=True)
        self.path, self.families = k.output("path", I32), k.scalar("families", I32)
        number, numbers = k.variable(k.scalar("start", U64) + ir.cast(k.index, U64)), k.input("numbers", U64)
        with k.when(k.scalar("listed", I32) != 0):
            number.set(numbers[k.index])
        self.stream = random.Stream(k, number.get())
        self.valid = k.variable(True, BOOL)
        # The legs come first, and then a queue of the systems that have yet to split.
        self.systems = [k.local(2 * form.legs - 1) for _ in System._fields]
        self.nodes = k.local(2 * form.legs - 1, I32)
        self.end = k.variable(form.legs, I32)

    def trace(self) -> None:
        k, tables, legs = self.k, self.tables, self.form.legs
        for_rapidity, for_order, _, _ = self.stream.draw(random.BEAMS)
        rapidity: Scalar = 0.0
        if self.form.beam is Beam.HADRONIC:
            plus, minus = self.emit_all()
            energy, to_rest = ir.sqrt(plus * minus), ir.sqrt(minus / plus)
            self.require(energy < tables.energy)
            u = self.sample(0, 0, for_rapidity)
            rapidity = ir.where(tables.pointlike == 0, 2 * u - 1, tables.pointlike) * ir.log(
                tables.energy / energy
            )
            beams = energy / 2, energy / 2, energy / 2
        else:
            energy, to_rest = tables.energy, 1.0
            self.push(tables.root, System(energy, 0.0, 0.0, energy**2))
            beams = kinematics.incoming(tables) if self.form.incoming == 2 else (energy, 0.0, 0.0)
        for step in k.range(legs - 1):
            with k.when(legs + step < self.end.get()):
                self.split(step)

        momenta: list[tuple[Scalar, ...]] = [(beams[0], 0.0, 0.0, beams[2]), (beams[1], 0.0, 0.0, -beams[2])]
        del momenta[self.form.incoming :]
        for leg in range(legs):
            plus, px, py, s = (column[leg] for column in self.systems)
            plus, minus = plus * to_rest, (s + px * px + py * py) / (plus * to_rest)
            momenta.append((0.5 * (plus + minus), px, py, 0.5 * (plus - minus)))
        for row, value in enumerate((value for momentum in momenta for value in momentum), Row.MOMENTA):
            self.points[row] = value
        forward, lab = ir.exp(rapidity), k.scalar("boost", F64)
        self.points[Row.FRACTION_1] = ir.minimum(energy / tables.energy * forward, 1.0)
        self.points[Row.FRACTION_2] = ir.minimum(energy / tables.energy / forward, 1.0)
        boost = ir.where(for_order < k.scalar("mirrored", F64), -lab / forward, lab * forward)
        self.points[Row.BOOST] = ir.where(self.valid.get(), boost, 0.0)

    def require(self, condition: Scalar) -> None:
        self.valid.set(self.valid.get() & condition)

    def note(self, row: Scalar, choice: Scalar) -> None:
        with self.k.when(self.families != 0):
            self.path[place(self.k, row)] = choice

    def sample(self, row: Scalar, grid: Scalar, number: Scalar) -> Scalar:
        u, knot = vegas.sample(self.tables.grids, grid, number)
        self.note(row, self.families + knot)
        return u

    def choose(self, row: Scalar, node: Scalar, number: Scalar) -> tuple[Branching[Scalar], Scalar, Scalar]:
        """A branching of `node`, and the sine and cosine of its azimuth."""
        count = self.form.choices
        choice, rest = vegas.choose(self.tables.choices, node * (count + 1), count, number)
        branching = self.tables.branching(self.tables.first[node] + choice)
        self.note(row, branching.family)
        return branching, *ir.sincos(2 * math.pi * rest)

    def squared_mass(
        self, row: Scalar, line: Line[Scalar], grid: Scalar, limit: Scalar, number: Scalar
    ) -> Scalar:
        s = self.k.variable(line.low**2)
        with self.k.when(grid != NONE):
            self.require(line.low < limit)
            u = self.sample(row, grid, number)
            s.set(kinematics.along_line(self.k, line, limit, lambda shape: shape.forward(u))[0])
        return s.get()

    def push(self, node: Scalar, system: System) -> None:
        single, end = node < self.form.legs, self.end.get()
        slot = ir.where(single, node, end)
        for column, value in zip([self.nodes, *self.systems], [node, *system], strict=True):
            column[slot] = value
        self.end.set(ir.where(single, end, end + 1))

    def emit_all(self) -> tuple[Scalar, Scalar]:
        """Queue the clusters, with the core at zero rapidity, and return their total E + pz and E - pz."""
        k, tables, legs = self.k, self.tables, self.form.legs
        node, count, recoil = k.variable(tables.root), k.variable(0, I32), (k.variable(0.0), k.variable(0.0))
        nodes, gaps, masses, transverse = (
            k.local(legs, I32),
            k.local(legs),
            k.local(legs),
            [k.local(legs), k.local(legs)],
        )
        for step in k.range(legs):
            with k.when(node.get() != NONE):
                numbers, row = self.stream.draw(random.BRANCHES + step), 1 + 4 * step
                branching, sine, cosine = self.choose(row, node.get(), numbers[0])
                line = tables.line(branching.line_a)
                masses[step] = self.squared_mass(row + 1, line, branching.grid_a, math.inf, numbers[1])
                nodes[step], gaps[step] = branching.a, 1.0
                for column, total in zip(transverse, recoil, strict=True):
                    column[step] = total.get()
                with k.when(branching.b != NONE):
                    line, u = (
                        tables.line(branching.line_b),
                        self.sample(row + 2, branching.grid_b, numbers[2]),
                    )
                    pt, _ = maps.Logarithmic(line.low, line.high, line.spread).forward(u)
                    gaps[step] = maps.rapidity_gap(self.sample(row + 3, branching.grid_angle, numbers[3]))
                    for column, total, direction in zip(transverse, recoil, (cosine, sine), strict=True):
                        column[step] = pt * direction
                        total.set(total.get() - pt * direction)
                node.set(branching.b)
                count.set(step + 1)

        plus, minus = k.variable(0.0), k.variable(0.0)
        for turn in k.range(legs):
            with k.when((back := legs - 1 - turn) < count.get()):
                px, py, s = transverse[0][back], transverse[1][back], masses[back]
                forward = gaps[back] * ir.where(plus.get() > 0, ir.sqrt(plus.get() / minus.get()), 1.0)
                mt = ir.sqrt(s + px * px + py * py)
                self.push(nodes[back], System(mt * forward, px, py, s))
                plus.set(plus.get() + mt * forward)
                minus.set(minus.get() + mt / forward)
        return plus.get(), minus.get()

    def split(self, step: Scalar) -> None:
        tables, slot = self.tables, self.form.legs + step
        whole = System(*(column[slot] for column in self.systems))
        numbers, row = self.stream.draw(random.BRANCHES + slot), 1 + 4 * slot
        branching, sine, cosine = self.choose(row, self.nodes[slot], numbers[0])
        line_a, line_b, mass = tables.line(branching.line_a), tables.line(branching.line_b), ir.sqrt(whole.s)
        s_a = self.squared_mass(row + 1, line_a, branching.grid_a, mass - line_b.low, numbers[1])
        s_b = self.squared_mass(row + 2, line_b, branching.grid_b, mass - ir.sqrt(s_a), numbers[2])
        self.require(ir.sqrt(s_a) + ir.sqrt(s_b) < mass)
        least = kinematics.fractions(whole.s, s_a, s_b)
        shape = kinematics.fraction_map(tables, self.form, branching.exchange, whole, s_b, least)
        x, _ = shape.forward(self.sample(row + 3, branching.grid_angle, numbers[3]))
        kt = mass * least.spare * ir.sqrt(x * (1 - x))
        for node, z, s, kick in (
            (branching.a, least.a + (1 - x) * least.spare, s_a, kt),
            (branching.b, least.b + x * least.spare, s_b, -kt),
        ):
            self.push(
                node, System(z * whole.plus, z * whole.px + kick * cosine, z * whole.py + kick * sine, s)
            )
