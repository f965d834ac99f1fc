"""The branchings of one process as rows of numbers, and the same rows as a kernel reads them."""

import enum
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from partonic_kernels import ir
from partonic_kernels.ir import F64, I32, Scalar
from partonic_kernels.sampling.phase_space import vegas

Number = TypeVar("Number")
NONE = -1


class Branching(NamedTuple, Generic[Number]):
    """The parting of a node's legs into those of the nodes `a` and `b`, where `b` is `NONE` for a core.

    Nodes 0 to n - 1 are the outgoing legs. The others are sets of legs that have yet to split, or to emit.
    """

    node: Number
    a: Number
    b: Number
    legs_a: Number
    legs_b: Number
    line_a: Number
    """The row of the `Line` that a's mass follows."""
    line_b: Number
    """The same for b in a splitting; in an emission, the one for a's transverse momentum."""
    grid_a: Number
    grid_b: Number
    """The VEGAS grids of those two variables, or `NONE` for the mass of a single leg."""
    grid_angle: Number
    """That of b's light-cone fraction, or of the rapidity between a and b."""
    exchange: Number
    """The `Line` of the t-channel propagator between a and b, or `NONE`."""
    family: Number
    """Branchings that differ only by an exchange of like particles learn as one family."""


class Line(NamedTuple, Generic[Number]):
    """The range of a mass or transverse momentum, in GeV, and its shape."""

    low: Number
    high: Number
    pole: Number
    """M^2 of a resonance, or 0 for a continuum."""
    spread: Number
    """M Gamma of a resonance, or the offset of the logarithmic map."""


class Beam(enum.Enum):
    HADRONIC = "at least one hadron"
    POINTLIKE = "two point-like particles"
    DECAY = "one particle at rest"


class Form(NamedTuple):
    """All that the code of the kernels depends on."""

    beam: Beam
    legs: int
    """Outgoing ones."""
    nodes: int
    """A power of two, no less than their number."""
    choices: int
    """A power of two, no less than the number of branchings of any node."""

    @property
    def incoming(self) -> int:
        return 1 if self.beam is Beam.DECAY else 2


@dataclass(frozen=True, eq=False)
class Channels:
    """Branchings come after those of their parts, splittings first. The last node is the whole final state.

    What is learned is one vector: a probability for each family, then `KNOTS` of them for each grid.
    Grid 0 is that of the rapidity of the whole final state.
    """

    form: Form
    branchings: NDArray[np.int32]
    splittings: int
    lines: NDArray[np.float64]
    offset: float
    """Of the light-cone fractions' map."""
    peers: NDArray[np.int64]
    """For each family, a number that it shares with the families that it competes with."""
    prior: NDArray[np.float64]

    @property
    def last_families(self) -> NDArray[np.int32]:
        """Those of the whole final state, of which every point takes exactly one."""
        rows = Branching(*self.branchings.T)
        return np.unique(rows.family[rows.node == rows.node[-1]])

    def arrays(self, learned: NDArray[np.float64]) -> dict[str, NDArray[np.generic]]:
        """What `Tables` reads."""
        rows = Branching(*self.branchings.T)
        weights = (learned[rows.family] / np.bincount(rows.family)[rows.family]).astype(np.float64)
        weights /= np.bincount(rows.node, weights)[rows.node]
        first = np.searchsorted(rows.node, np.arange(rows.node[-1] + 1))
        choices = np.zeros((len(first), self.form.choices))
        choices[: self.form.legs, 0] = 1
        choices[rows.node, np.arange(len(weights)) - first[rows.node]] = weights
        grids = learned[len(self.peers) :].reshape(-1, vegas.KNOTS)
        return {
            "branchings": self.branchings,
            "lines": self.lines,
            "first": first.astype(np.int32),
            "weights": weights,
            "choices": vegas.cumulative(choices),
            "grids": vegas.cumulative(grids),
            "heights": vegas.heights(grids),
        }


class Tables:
    """Declares the arguments of `Channels.arrays`, and the scalars of a collision."""

    def __init__(self, k: ir.Kernel) -> None:
        self._branchings, self._lines = k.input("branchings", I32), k.input("lines", F64)
        self.first = k.input("first", I32)
        self.weights, self.choices, self.grids, self.heights = (
            k.input(name, F64) for name in ("weights", "choices", "grids", "heights")
        )
        self.count, self.splittings, self.root = (k.scalar(n, I32) for n in ("count", "splittings", "root"))
        self.offset, self.energy = k.scalar("offset", F64), k.scalar("energy", F64)
        self.pointlike = k.scalar("pointlike", F64)
        """With hadrons: 1 if leg 1 is a point-like beam, -1 if leg 2 is, and otherwise 0."""
        self.masses = k.input("masses", F64)
        """Of all legs, incoming first."""

    def branching(self, row: Scalar) -> Branching[Scalar]:
        width = len(Branching._fields)
        return Branching(*(self._branchings[row * width + column] for column in range(width)))

    def line(self, row: Scalar) -> Line[Scalar]:
        width = len(Line._fields)
        return Line(*(self._lines[row * width + column] for column in range(width)))
