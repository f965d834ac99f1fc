"""The scales of a kT clustering, which are MadGraph's default (`dynamical_scale_choice = -1`).

Legs are joined pair by pair, the closest first, wherever a diagram has a propagator for the pair. Each beam
then has two scales: that of the vertex where its line stops being a light parton that emits jets, and that of
the vertex where it loses its colour. A beam's factorisation scale is their geometric mean, and the
renormalisation scale is that of all four. Where diagrams differ in how many legs are jets, one of them
guides the clustering (see `clustering_guide`), so the scales are not a function of the momenta alone.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from partonic_kernels import ir
from partonic_kernels.analysis.momentum import Momentum
from partonic_kernels.ir import BOOL, F64, I32, U32, Scalar
from partonic_kernels.model.model import Model, Particle
from partonic_kernels.sampling.clustering_guide import MOST_WORDS
from partonic_kernels.sampling.jet_counts import is_jet
from partonic_kernels.sampling.points import Points
from partonic_kernels.sampling.resonances import WINDOW, Resonances
from partonic_kernels.sampling.sections import Section

_ABSENT, _COLOURLESS, _HEAVY, _JET = range(4)
_RESONANCES = 2
_WIDTH = 1 + 2 * _RESONANCES
_AGAINST = 1 + 1e-6
"""What breaks a tie: in favour of the beam that a leg runs with, and of a beam over a massive partner."""


class Scales(NamedTuple):
    renormalisation: Scalar
    factorisation_1: Scalar
    factorisation_2: Scalar


def line_table(section: Section, model: Model) -> NDArray[np.float64]:
    """For each set of legs, incoming ones included: its kind of line, then poles and their reach in mass."""

    def kind(particle: Particle) -> int:
        return _JET if is_jet(particle) else _COLOURLESS if particle.colour == 1 else _HEAVY

    pdg, beams = section.process.pdg, section.form.incoming
    table = np.zeros((1 << len(pdg), _WIDTH))
    table[1 << np.arange(len(pdg)), 0] = [kind(model.particles[code]) for code in pdg]
    for lines, beam in (section.topology.timelike, 0), (section.topology.spacelike, 2):
        for legs, particles in lines.items():
            table[[mask := legs << beams | beam, ~mask], 0] = max(map(kind, particles))
    for legs, particle in Resonances(section, model).lines:
        row = table[legs << beams]
        row[1:] = abs(particle.mass), WINDOW * particle.width, *row[1:-2]
    return table


class _Frame(NamedTuple):
    """The rest frame of the two incoming lines, with its z axis along them, as two unit vectors."""

    time: Momentum
    axis: Momentum

    def mt2(self, p: Momentum) -> Scalar:
        return self.product(p, p)

    def product(self, a: Momentum, b: Momentum) -> Scalar:
        """E E' - pz pz'."""
        result: Scalar = a.dot(self.time) * b.dot(self.time) - a.dot(self.axis) * b.dot(self.axis)
        return result

    def distance(self, a: Momentum, b: Momentum) -> Scalar:
        """min(pt^2) 2 (cosh(delta eta) - cos(delta phi))."""
        pt2, pz = [self.mt2(p) - p.dot(p) for p in (a, b)], [p.dot(self.axis) for p in (a, b)]
        sizes = ir.sqrt((pt2[0] + pz[0] ** 2) * (pt2[1] + pz[1] ** 2))
        apart = sizes - pz[0] * pz[1] - (self.product(a, b) - a.dot(b))
        result: Scalar = 2 * ir.minimum(*pt2) * apart / ir.sqrt(pt2[0] * pt2[1])
        return result


class _Vectors:
    """A local array of four-vectors."""

    def __init__(self, k: ir.Kernel, length: int) -> None:
        self._components = [k.local(length) for _ in range(4)]

    def __getitem__(self, place: Scalar) -> Momentum:
        return Momentum(*(component[place] for component in self._components))

    def __setitem__(self, place: Scalar, vector: Momentum) -> None:
        for number, component in enumerate(self._components):
            component[place] = vector[number]


def _combination(a: Momentum, factor: Scalar, b: Momentum, scale: Scalar = 1.0) -> Momentum:
    return Momentum(*((a[c] + factor * b[c]) * scale for c in range(4)))


class Diagrams:
    """Those that have all the lines of a clustering so far. It declares the arguments of a `Guide`."""

    def __init__(self, k: ir.Kernel) -> None:
        self.k, self.words, self.guides = k, k.scalar("words", I32), k.input("guides", I32)
        self.having, self.alike = k.input("having", U32), k.input("alike", U32)

    def start(self) -> None:
        self.left, self.guide = self.k.local(MOST_WORDS, U32), self.k.variable(0, I32)
        with self.k.when(self.words > 0):
            self.guide.set(self.guides[self.k.index])
        for word in self.k.range(self.words):
            self.left[word] = 0xFFFFFFFF

    def keep_guide_alone(self) -> None:
        guide = self.guide.get()
        bit = self.k.constant(1, U32) << ir.cast(guide & 31, U32)
        for word in self.k.range(self.words):
            self.left[word] = ir.where(word == guide >> 5, bit, 0)

    def take(self, mask: Scalar) -> None:
        for word in self.k.range(self.words):
            self.left[word] = self.left[word] & self.having[mask * self.words + word]

    def have(self, mask: Scalar) -> ir.Value:
        return self._any(self.having, mask)

    def agree_with_guide(self) -> ir.Value:
        return self._any(self.alike, self.guide.get())

    def _any(self, sets: ir.Array, row: Scalar) -> ir.Value:
        found = self.k.variable(self.words == 0, BOOL)
        for word in self.k.range(self.words):
            found.set(found.get() | ((self.left[word] & sets[row * self.words + word]) != 0))
        return found.get()


class Clustering:
    """Of the points of a hadron collision with these `masses`, by the `lines` of `line_table`."""

    def __init__(
        self, k: ir.Kernel, points: Points, masses: tuple[float, ...], lines: ir.Array, diagrams: Diagrams
    ) -> None:
        self.k, self.points, self.lines, self.diagrams, self.count = k, points, lines, diagrams, len(masses)
        self.leg_masses = k.table(masses, F64)
        self.momenta, self.frames = _Vectors(k, self.count), _Vectors(k, 4)
        """The frames are the current one, and then the one before it."""
        self.masks, self.jets = k.local(self.count, I32), k.local(self.count, I32)
        self.masses, self.vertices = k.local(self.count), k.local(self.count)
        """Squared masses as far as the distance counts them, and the squared scale of each vertex."""
        self.first, self.last, self.central, self.kinds = (k.local(2, I32) for _ in range(4))
        """For each beam, the numbers of three vertices, and the least kind that its line has been of."""

    def start(self) -> None:
        for leg in range(self.count):
            self.momenta[leg], self.masks[leg] = Momentum(*self.points.momentum(leg)), 1 << leg
            self.masses[leg] = self.leg_masses[leg] ** 2
            self.jets[leg] = ir.cast(self.kind(1 << leg) == _JET, I32)
        for side in range(2):
            self.frames[2 * side], self.frames[2 * side + 1] = Momentum(1.0, 0, 0, 0), Momentum(0, 0, 0, 1.0)
            self.first[side] = self.last[side] = self.central[side] = -1
            self.kinds[side] = self.kind(1 << side)

    def kind(self, mask: Scalar) -> Scalar:
        return ir.cast(self.lines[_WIDTH * mask], I32)

    def frame(self, age: Scalar = 0) -> _Frame:
        return _Frame(self.frames[2 * age], self.frames[2 * age + 1])

    def scales(self) -> Scales:
        k, done = self.k, self.k.variable(False, BOOL)
        self.diagrams.start()
        for _ in k.range(2):
            with k.when(~done.get()):
                self.start()
                self.join_all()
                done.set(self.diagrams.agree_with_guide())
                self.diagrams.keep_guide_alone()
        return self.means(self.count - 3)

    def join_all(self) -> None:
        k, final = self.k, self.count - 3
        timelike, pair = k.variable(False, BOOL), k.variable(0.0)
        for step in k.range(final):
            a, b, distance, resonant = self.closest()
            mask, frame = self.masks[a] | self.masks[b], self.frame()
            least = ir.minimum(
                self.kind(mask), ir.minimum(self.kind(self.masks[a]), self.kind(self.masks[b]))
            )
            pair.set(
                ir.where(
                    least >= _HEAVY, ir.sqrt(frame.mt2(self.momenta[a]) * frame.mt2(self.momenta[b])), 0.0
                )
            )
            timelike.set(a >= 2)
            self.diagrams.take(mask)
            self.vertices[step] = frame.mt2(self.momenta[b])
            self.momenta[a] = _combination(self.momenta[a], ir.where(a < 2, -1.0, 1.0), self.momenta[b])
            self.masses[a] = ir.where(resonant, distance, ir.maximum(self.masses[a], self.masses[b]))
            self.jets[a] = ir.where(self.kind(mask) == _JET, self.jets[a] & self.jets[b], 0)
            self.masks[a], self.masks[b] = mask, 0
            with k.when(a < 2):
                self.follow(a, step)
                self.kinds[a] = ir.minimum(self.kinds[a], ir.minimum(self.kind(mask), _HEAVY + self.jets[b]))
                with k.when(step < final - 1):
                    self.turn(a)
        for side in range(2):
            self.follow(side, final)
        rest = self.frame(ir.where(timelike.get(), 1, 0)).mt2(self.momenta[0] + self.momenta[1])
        strong = timelike.get() & (pair.get() > 4) & (self.last[0] == final) & (self.last[1] == final)
        self.vertices[final] = ir.where(strong, pair.get(), rest)

    def closest(self) -> tuple[Scalar, Scalar, Scalar, Scalar]:
        """The places of the closest pair, its distance and whether it is a resonance."""
        k, frame = self.k, self.frame()
        best = k.variable(0, I32), k.variable(2, I32), k.variable(math.inf), k.variable(False, BOOL)
        for turn in k.range(self.count - 2):
            for a in k.range(b := turn + 2):
                with k.when((self.masks[a] != 0) & (self.masks[b] != 0)):
                    p, q, mask = self.momenta[a], self.momenta[b], self.masks[a] | self.masks[b]
                    s, heavy = (p + q).m2, [self.masses[place] >= 1 for place in (a, b)]
                    resonant = k.constant(False, BOOL)
                    for column in range(1, _WIDTH, 2):
                        pole, reach = (self.lines[_WIDTH * mask + column + n] for n in (0, 1))
                        resonant |= ir.fabs(ir.sqrt(s) - pole) < reach
                    apart = ir.maximum(self.masses[a], self.masses[b]) + frame.distance(p, q)
                    apart = ir.where(heavy[0] ^ heavy[1], _AGAINST * frame.mt2(q.either(heavy[0], p)), apart)
                    to_beam = frame.mt2(q) * ir.where(
                        p.dot(frame.axis) * q.dot(frame.axis) < 0, _AGAINST, 1.0
                    )
                    distance = ir.where(a < 2, to_beam, ir.where(resonant, s, apart))
                    # A pair that no diagram has is taken only if there is no other.
                    exists = (self.kind(mask) != _ABSENT) & self.diagrams.have(mask)
                    distance = ir.where(exists & (distance < 1e100), distance, 1e100)
                    closer = distance < best[2].get()
                    for variable, value in zip(best, (a, b, distance, resonant), strict=True):
                        variable.set(ir.where(closer, value, variable.get()))
        return best[0].get(), best[1].get(), best[2].get(), best[3].get()

    def follow(self, side: Scalar, vertex: Scalar) -> None:
        self.first[side] = ir.where(self.first[side] < 0, vertex, self.first[side])
        self.last[side] = ir.where(self.kinds[side] == _JET, vertex, self.last[side])
        self.central[side] = ir.where(self.kinds[side] >= _HEAVY, vertex, self.central[side])

    def turn(self, side: Scalar) -> None:
        total, old = self.momenta[0] + self.momenta[1], self.frame()
        with self.k.when(total.m2 > 100):
            time = _combination(total, 0.0, total, 1 / total.m)
            axis = _combination(self.momenta[side], -self.momenta[side].dot(time), time)
            axis = _combination(axis, 0.0, axis, ir.rsqrt(-axis.dot(axis)))
            for place, vector in enumerate((time, axis, *old)):
                self.frames[place] = vector

    def means(self, final: int) -> Scales:
        vertices, coloured = self.vertices, [self.central[side] >= 0 for side in range(2)]
        for side in range(2):
            with self.k.when(coloured[side]):
                vertices[self.last[side]] = ir.maximum(vertices[self.last[side]], vertices[self.first[side]])
        a, b = (
            ir.sqrt(
                ir.sqrt(
                    vertices[ir.maximum(self.last[side], 0)] * vertices[ir.maximum(self.central[side], 0)]
                )
            )
            for side in range(2)
        )
        whole, shared = ir.sqrt(vertices[final]), coloured[0] & (self.central[0] == self.central[1])
        both = ir.where(
            coloured[0], ir.where(coloured[1], ir.sqrt(a * b), a), ir.where(coloured[1], b, whole)
        )
        first, second = (
            ir.where(
                coloured[side],
                ir.where(shared, ir.maximum(a, b), own),
                ir.where(coloured[1 - side], ir.sqrt(vertices[self.first[side]]), whole),
            )
            for side, own in enumerate((a, b))
        )
        return Scales(both, first, second)
