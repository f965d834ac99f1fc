"""A model before its parameters are fixed: the form that the Standard Model and UFO folders share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from partonic_kernels.model.model import Input


class Species(NamedTuple):
    """A particle or antiparticle, whose mass and width are formulas (most often one parameter's name)."""

    name: str
    pdg: int
    anti: int
    spin: int
    colour: int
    charge: float
    mass: str = "0"
    width: str = "0"
    unsupported: str = ""


class CouplingFormula(NamedTuple):
    formula: str
    orders: tuple[tuple[str, int], ...]


class Term(NamedTuple):
    """Colour and Lorentz structures as UFO writes them, and the name of their coupling."""

    colour: str
    lorentz: str
    coupling: str


class Interaction(NamedTuple):
    particles: tuple[int, ...]
    terms: tuple[Term, ...]


class Function(NamedTuple):
    arguments: tuple[str, ...]
    formula: str


@dataclass(frozen=True)
class Definition:
    name: str
    inputs: tuple[Input, ...]
    """The external parameters with their default values."""
    derived: Mapping[str, str]
    """Formulas of the other parameters. The strong coupling is `G`, derived from the input `aS`."""
    species: tuple[Species, ...]
    interactions: tuple[Interaction, ...]
    couplings: Mapping[str, CouplingFormula]
    hierarchy: Mapping[str, int]
    order_limits: Mapping[str, int] = field(default_factory=dict)
    functions: Mapping[str, Function] = field(default_factory=dict)
    restrictions: Mapping[str, Mapping[str, float] | Path] = field(default_factory=dict)
    """Named sets of input values, or their cards. "default" applies unless another is asked for."""
    settled: Mapping[str, str | None] = field(default_factory=dict)
    """The inputs that the chosen restriction removes: each follows the named one, or is constant."""
    aliases: Mapping[str, int] = field(default_factory=dict)
    """Further names of particles."""
    evolving: frozenset[str] = frozenset()
    """The parameters that have a renormalisation-group equation of their own."""
