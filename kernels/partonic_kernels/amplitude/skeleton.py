"""The diagrams of a process in a model, split into a blueprint and the values that it refers to."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from partonic_kernels.amplitude.blueprint import (
    FERMION,
    SCALAR,
    Blueprint,
    Branch,
    External,
    Field,
    Rule,
    Splitting,
    legs_of,
)
from partonic_kernels.amplitude.process import Leg, Process, Step
from partonic_kernels.amplitude.recursion import Join, Tree, closed_trees
from partonic_kernels.errors import InputError, unknown
from partonic_kernels.model.model import Model, Particle

WIDTH_RULES = ("auto", "all", "s-channel", "none")


@dataclass(frozen=True)
class Skeleton:
    blueprint: Blueprint
    """It has no closings if the process has no diagram."""
    values: tuple[complex, ...]
    pdg: tuple[int, ...] = field(compare=False)
    """For each branch, the particle that flows towards its legs."""
    weighted_order: int
    denominator: int
    """Initial spins x initial colours x the factor for identical particles."""
    places: Mapping[int | str, int] = field(compare=False)
    """Where the values of each massive particle (by positive PDG code) and coupling (by name) start."""
    thresholds: Mapping[tuple[int, int, int], bool] = field(compare=False)
    """For a particle, the legs that it feeds and a margin in widths: whether it can resonate."""


def rooted(process: Process, model: Model, widths: str = "auto") -> Skeleton:
    """The skeleton in which every diagram closes at leg 1, so that no other branch holds that leg."""
    others = len(process.incoming) + len(process.step.products) - 1
    return _Builder(process, model, widths).build([2 * others - 1] + [2] * others, None)


def centred(process: Process, model: Model, widths: str = "auto") -> Skeleton:
    """The skeleton that is cheapest to compute.

    It closes between two fermions where it can, massive or coloured ones for choice. Then no fermion current
    holds more than half of the other legs, and the large currents are those of gluons, which are real.
    """
    particles = [model.particles[leg.pdg] for leg in (*process.incoming, *process.step.products)]
    fermions = [n for n, particle in enumerate(particles) if particle.spin == FERMION]
    weights = [2] * len(particles)
    if len(particles) < 5:
        weights[-1] += 1
        return _Builder(process, model, widths).build(weights, None)
    if not fermions:
        weights[-1] = 2 * len(particles) - 3
        return _Builder(process, model, widths).build(weights, len(particles) - 1)
    first, second = sorted(fermions, key=lambda n: (not particles[n].mass, particles[n].colour == 1))[:2]
    weights[first], weights[second] = 100, 101
    return _Builder(process, model, widths).build(weights, second)


def _identical_factor(step: Step) -> int:
    def identity(leg: Leg) -> str:
        return f"{leg.pdg} {leg.helicities} {leg.decay and sorted(map(identity, leg.decay.products))}"

    own = math.prod(map(math.factorial, Counter(map(identity, step.products)).values()))
    return own * math.prod(_identical_factor(leg.decay) for leg in step.products if leg.decay)


class _Builder:
    def __init__(self, process: Process, model: Model, widths: str) -> None:
        if widths not in WIDTH_RULES:
            raise unknown("width rule", widths, WIDTH_RULES)
        self.process = process
        self.model = model
        self.widths = widths
        self.particles = [model.particles[pdg] for pdg in process.pdg]
        self.values: list[complex] = []
        self.places: dict[int | str, int] = {}
        self.thresholds: dict[tuple[int, int, int], bool] = {}
        self.rules: dict[Rule, int] = {}
        self.numbers: dict[Tree, int] = {}

    def place(self, key: int | str, *values: complex) -> int:
        if key not in self.places:
            self.places[key] = len(self.values)
            self.values += values
        return self.places[key]

    def field(self, particle: Particle) -> Field:
        if particle.unsupported:
            raise InputError(
                f"the process needs {particle.name}, which is not supported: {particle.unsupported}"
            )
        mass, place = particle.mass, None
        if mass:
            place = self.place(abs(particle.pdg), mass, mass**-2, abs(mass) * particle.width)
        return Field(particle.spin, particle.colour, place)

    def external(self, leg: Leg, incoming: bool) -> External:
        particle = self.model.particles[self.model.particles[leg.pdg].anti if incoming else leg.pdg]
        states: Sequence[int] = (-1, 0, 1)
        if particle.spin == SCALAR:
            states = (0,)
        elif particle.spin == FERMION or not particle.mass:
            states = (-1, 1)
        kept = sorted(
            (h for h in states if leg.helicities is None or h in leg.helicities), reverse=particle.pdg < 0
        )
        return External(self.field(particle), incoming, tuple(kept), len(kept) < len(states))

    def has_width(self, tree: Tree) -> bool:
        particle = self.model.particles[tree.pdg]
        if not (tree.joins and particle.mass and particle.width) or self.widths == "none":
            return False
        beams = (1 << len(self.process.incoming)) - 1
        if self.widths == "all" or tree.mask & beams not in (0, beams):
            return self.widths == "all"
        if self.widths == "s-channel":
            return True
        fed = tree.mask ^ ((1 << len(self.particles)) - 1) if tree.mask & beams else tree.mask
        margin = 0 if any(abs(other.pdg) == abs(tree.pdg) for other in self.particles) else 10
        least = sum(abs(self.particles[leg].mass) for leg in legs_of(fed))
        resonates = least < abs(particle.mass) + margin * particle.width
        return self.thresholds.setdefault((abs(tree.pdg), fed, margin), resonates)

    def splitting(self, join: Join) -> Splitting:
        interaction, vertex = join.interaction, join.interaction.vertex
        particles = [self.model.particles[pdg] for pdg in vertex.particles]
        if vertex.unsupported:
            names = " ".join(particle.name for particle in particles)
            raise InputError(
                f"the process needs the vertex {names}, which is not supported: {vertex.unsupported}"
            )
        lorentz = []
        for term in interaction.terms:
            coupling = self.model.couplings[term.coupling]
            place = None if coupling.fixed else self.place(term.coupling, coupling.value)
            lorentz.append((term.lorentz, coupling.value if coupling.fixed else 1, place))
        fields = tuple((particle.spin, particle.colour) for particle in particles)
        rule = Rule(interaction.colour, tuple(lorentz), fields, join.positions, interaction.power)
        return Splitting(self.rules.setdefault(rule, len(self.rules)), self.operands(join))

    def operands(self, join: Join) -> tuple[int, ...]:
        return tuple(self.numbers[operand] for operand in join.operands)

    def splittings(self, joins: list[Join]) -> tuple[Splitting, ...]:
        return tuple(map(self.splitting, sorted(joins, key=self.operands)))

    def rank(self, tree: Tree) -> tuple[object, ...]:
        """An order that, as far as it can, depends on neither flavours nor parameter values."""
        particle = self.model.particles[tree.pdg]
        kind = particle.spin, particle.colour, bool(particle.mass), particle.charge
        return tree.mask.bit_count(), tree.mask, *kind, tree.power, tree.orders, tree.pdg

    def build(self, weights: list[int], anchor: int | None) -> Skeleton:
        process, count = self.process, len(self.process.incoming)
        closed = closed_trees(process, self.model, weights)
        needed: set[Tree] = set()
        pending = list(closed)
        while pending:
            new = {operand for join in pending.pop().joins for operand in join.operands} - needed
            needed |= new
            pending += new
        trees = sorted(needed, key=self.rank)
        self.numbers = {tree: number for number, tree in enumerate(trees)}

        legs = tuple(self.external(leg, number < count) for number, leg in enumerate(process.legs))
        branches = tuple(
            Branch(
                tree.mask,
                self.field(self.model.particles[tree.pdg]),
                self.has_width(tree),
                tree.power,
                self.splittings(tree.joins),
            )
            for tree in trees
        )
        closings = self.splittings([join for tree in closed for join in tree.joins])
        anchor_mask = 0
        if anchor is not None:
            earlier = (*process.incoming, *process.step.products)[:anchor]
            anchor_mask = 1 << len(list(Step(earlier).final_legs()))
        parts = tuple((value.real != 0, value.imag != 0) for value in self.values)
        averaged = math.prod(len(leg.helicities) * abs(leg.field.colour) for leg in legs[:count])
        return Skeleton(
            Blueprint(legs, tuple(self.rules), branches, closings, anchor_mask, parts),
            tuple(self.values),
            tuple(tree.pdg for tree in trees),
            closed[0].weight if closed else 0,
            averaged * _identical_factor(process.step),
            self.places,
            self.thresholds,
        )
