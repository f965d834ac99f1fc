"""Which particles join which legs: the recursion over subsets, before colour and spin come in.

Each diagram is closed at its centre: the one vertex at which every branch carries less than half of the
legs' total weight, which is odd. The choice of weights thus decides how large the branches grow.
"""

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from partonic_kernels.amplitude.limits import check_limit
from partonic_kernels.amplitude.process import Leg, Process, Step
from partonic_kernels.model.model import Model, Structure, Vertex, VertexTerm


class Interaction(NamedTuple):
    """The terms of a vertex that share their colour structure and coupling orders."""

    vertex: Vertex
    colour: Structure
    orders: dict[str, int]
    power: int
    terms: tuple[VertexTerm, ...]


class Join(NamedTuple):
    interaction: Interaction
    positions: tuple[int, ...]
    operands: tuple["Tree", ...]


@dataclass(eq=False)
class Tree:
    """The subdiagrams that turn the legs in `mask` into one outgoing particle, or (pdg 0) into nothing."""

    mask: int
    pdg: int
    orders: tuple[int, ...] = ()
    """Those that the step bounds."""
    power: int = 0
    """Of g_s."""
    weight: int = 0
    """The weighted order of the steps that keep only their lowest."""
    joins: list[Join] = field(default_factory=list)


class _Vertices:
    """A model's interactions, by the sorted particles that they join."""

    def __init__(self, model: Model) -> None:
        self.joining: dict[tuple[int, ...], list[tuple[int, Interaction]]] = defaultdict(list)
        """The particle that comes of the join (0 for none), and the interaction."""
        self.incomplete: set[tuple[int, ...]] = set()
        """The sets of particles to which some vertex adds more."""
        for vertex in model.vertices:
            parts = defaultdict(list)
            for term in vertex.terms:
                coupling = model.couplings[term.coupling]
                parts[term.colour, coupling.orders, coupling.strong_power].append(term)
            particles = tuple(sorted(vertex.particles))
            for (colour, orders, power), terms in parts.items():
                interaction = Interaction(vertex, colour, dict(orders), power, tuple(terms))
                self.joining[particles].append((0, interaction))
                for pdg in set(particles):
                    rest = list(particles)
                    rest.remove(pdg)
                    self.joining[tuple(rest)].append((model.particles[pdg].anti, interaction))
            for count in range(1, len(particles)):
                self.incomplete.update(itertools.combinations(particles, count))


_vertices = functools.lru_cache(maxsize=8)(_Vertices)


def _positions(vertex: Vertex, operands: Sequence[Tree]) -> tuple[int, ...]:
    """A vertex is symmetric in identical particles, so any assignment will do."""
    free = list(vertex.particles)
    positions = []
    for operand in operands:
        positions.append(free.index(operand.pdg) + 1)
        free[positions[-1] - 1] = 0
    return tuple(positions)


class _Recursion:
    """One step of a process, whose leaves are legs or finished decays. Subsets are masks over the leaves."""

    def __init__(self, model: Model, step: Step, leaves: list[list[Tree]]) -> None:
        check_limit("particles in one step of a process", len(leaves))
        self.model = model
        self.step = step
        self.vertices = _vertices(model)
        self.bounds = {**model.order_limits, **dict(step.orders)}
        self.trees = {1 << number: trees for number, trees in enumerate(leaves)}
        self.count = 0

    def partitions(self, rest: int, chosen: tuple[Tree, ...]) -> Iterator[tuple[Tree, ...]]:
        lowest = rest & -rest
        others = part = rest ^ lowest
        while True:
            for tree in self.trees.get(part | lowest, ()):
                operands = (*chosen, tree)
                if part == others:
                    yield operands
                elif tuple(sorted([operand.pdg for operand in operands])) in self.vertices.incomplete:
                    yield from self.partitions(others ^ part, operands)
            if not part:
                return
            part = (part - 1) & others

    def join(self, subset: int, wanted: int | None = None) -> list[Tree]:
        """The trees of a subset: for the particle `wanted`, or for all that may propagate."""
        found: dict[tuple[int, tuple[int, ...], int, int], Tree] = {}
        lowest: dict[tuple[int, tuple[int, ...]], int] = {}
        for operands in self.partitions(subset, ()):
            particles = tuple(sorted([operand.pdg for operand in operands]))
            for pdg, interaction in self.vertices.joining.get(particles, ()):
                if (pdg == 0 or pdg in self.step.excluded) if wanted is None else pdg != wanted:
                    continue
                own = sum(self.model.hierarchy[name] * order for name, order in interaction.orders.items())
                orders = tuple(
                    (own if name == "WEIGHTED" else interaction.orders.get(name, 0))
                    + sum(operand.orders[number] for operand in operands if operand.orders)
                    for number, name in enumerate(self.bounds)
                )
                weight = sum(operand.weight for operand in operands) + own * self.step.keeps_lowest_order
                if any(order > bound for order, bound in zip(orders, self.bounds.values(), strict=True)):
                    continue
                if weight > lowest.setdefault((pdg, orders), weight):
                    continue
                lowest[pdg, orders] = weight
                power = interaction.power + sum(operand.power for operand in operands)
                mask = sum(operand.mask for operand in operands)
                # No bound looks at the orders of a finished step.
                key = pdg, orders if wanted is None else (), power, weight
                tree = found.setdefault(key, Tree(mask, *key))
                tree.joins.append(Join(interaction, _positions(interaction.vertex, operands), operands))
                self.count += 1
        check_limit("vertices in its recursion", self.count)
        if wanted is not None:
            return [tree for tree in found.values() if tree.weight == min(lowest.values())]
        return [tree for tree in found.values() if tree.weight == lowest[tree.pdg, tree.orders]]

    def finish(self, wanted: int, weights: Sequence[int] | None = None) -> list[Tree]:
        everything, total = (1 << len(self.trees)) - 1, sum(weights or ())
        for subset in range(3, everything):
            weight = sum(w for number, w in enumerate(weights or ()) if subset >> number & 1)
            if subset.bit_count() > 1 and 2 * weight <= total:
                self.trees[subset] = self.join(subset)
        return self.join(everything, wanted)


def closed_trees(process: Process, model: Model, weights: Sequence[int]) -> list[Tree]:
    """All diagrams of a process. `weights` are for the incoming legs and the products of its first step."""
    check_limit("external legs", len(process.legs))
    masks = (1 << number for number in itertools.count())

    def leaf(leg: Leg) -> list[Tree]:
        if leg.decay is None:
            return [Tree(next(masks), leg.pdg)]
        return _Recursion(model, leg.decay, [leaf(product) for product in leg.decay.products]).finish(leg.pdg)

    leaves = [[Tree(next(masks), model.particles[leg.pdg].anti)] for leg in process.incoming]
    leaves += [leaf(product) for product in process.step.products]
    return _Recursion(model, process.step, leaves).finish(0, weights)
