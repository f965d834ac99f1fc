"""A model with its parameters fixed: particles, and vertices as colour x Lorentz x coupling.

The conventions are those of UFO (arXiv:1108.2040), with every particle of a vertex outgoing.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple


class Factor(NamedTuple):
    """One tensor, such as `Gamma(3, 2, -1)`: positive indices name legs from 1, negative ones are summed."""

    name: str
    indices: tuple[int, ...]


class Monomial(NamedTuple):
    """A number times a product of tensors, in which each summed index occurs exactly twice."""

    coefficient: complex
    factors: tuple[Factor, ...]


Structure = tuple[Monomial, ...]
"""A colour or Lorentz structure, multiplied out into a sum."""


@dataclass(frozen=True)
class Particle:
    name: str
    pdg: int
    anti: int
    """PDG code of the antiparticle."""
    spin: int
    """2s + 1."""
    colour: int
    """1, 3, -3 or 8."""
    charge: float
    mass: float
    """In GeV. A Majorana mass may be negative."""
    width: float
    unsupported: str = ""
    """What keeps this particle from being used, such as "spin 2"."""


@dataclass(frozen=True)
class Coupling:
    """The coupling is `value * g_s**strong_power`."""

    value: complex
    strong_power: int
    orders: tuple[tuple[str, int], ...]
    fixed: bool
    """Whether `value` is a pure number, which no parameter changes."""


class VertexTerm(NamedTuple):
    colour: Structure
    lorentz: Structure
    coupling: str


@dataclass(frozen=True)
class Vertex:
    particles: tuple[int, ...]
    terms: tuple[VertexTerm, ...]
    """Only those whose coupling is not zero."""
    unsupported: str = ""
    """What keeps this vertex from being used, such as "form factor F1"."""


class Input(NamedTuple):
    """An external parameter and its place in an SLHA card. A width's block is "decay"."""

    name: str
    block: str
    indices: tuple[int, ...]
    value: float


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    particles: Mapping[int, Particle]
    """By PDG code, antiparticles included; without ghosts and Goldstone bosons."""
    vertices: tuple[Vertex, ...]
    couplings: Mapping[str, Coupling]
    hierarchy: Mapping[str, int]
    """The weight of each coupling order in the weighted order."""
    order_limits: Mapping[str, int]
    """The model's own bounds on coupling orders, such as HIG <= 1."""
    parameters: Mapping[str, complex]
    """External and derived parameters by name."""
    alpha_s: float
    """The card's value."""
    inputs: tuple[Input, ...] = ()
    aliases: Mapping[str, int] = field(default_factory=dict)
    """Further names of particles, with their PDG codes."""
