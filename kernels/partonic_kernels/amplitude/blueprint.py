"""All that the generated code of a process depends on: its structure, with no names and no parameter values.

Processes with equal blueprints share their kernels. The numbers stand in a separate list of *values*, to
which a blueprint refers by position. Every particle counts as outgoing, and a set of legs is a bit mask.
"""

from typing import NamedTuple

from partonic_kernels.model.model import Structure

SCALAR, FERMION, VECTOR = 1, 2, 3


class Field(NamedTuple):
    spin: int
    """2s + 1."""
    colour: int
    mass: int | None
    """Where the values M, 1 / M^2 and |M| Gamma start; None if massless."""


class External(NamedTuple):
    field: Field
    incoming: bool
    helicities: tuple[int, ...]
    """In the order of the results."""
    polarised: bool
    """Whether some helicities are left out, so that no other basis may be summed over."""


class Rule(NamedTuple):
    """The part of a vertex that has one colour structure and one set of coupling orders."""

    colour: Structure
    lorentz: tuple[tuple[Structure, complex, int | None], ...]
    """The sum of structure x number x the value at that position (or 1)."""
    fields: tuple[tuple[int, int], ...]
    """Spin and colour at each position of the vertex."""
    positions: tuple[int, ...]
    """The positions, from 1, that a splitting's operands take. One that is left over is the open leg."""
    power: int
    """Of g_s."""


class Splitting(NamedTuple):
    rule: int
    operands: tuple[int, ...]
    """Branches, in the order of their lowest legs."""


class Branch(NamedTuple):
    """All subdiagrams that join the legs in `mask` to one propagator. A leg is a branch with no splitting."""

    mask: int
    field: Field
    has_width: bool
    power: int
    """Of g_s."""
    splittings: tuple[Splitting, ...]


class Blueprint(NamedTuple):
    legs: tuple[External, ...]
    rules: tuple[Rule, ...]
    branches: tuple[Branch, ...]
    """Each after its operands."""
    closings: tuple[Splitting, ...]
    """The last vertex of every diagram."""
    anchor: int
    """Closings are grouped by the operand that holds these legs or, if there are none, by their largest."""
    parts: tuple[tuple[bool, bool], ...]
    """Whether each value has a real and an imaginary part."""

    def power(self, splitting: Splitting) -> int:
        """The power of g_s in the subdiagrams of a splitting."""
        return self.rules[splitting.rule].power + sum(self.branches[n].power for n in splitting.operands)


def legs_of(mask: int) -> list[int]:
    """The legs of a mask, counted from 0."""
    return [leg for leg in range(mask.bit_length()) if mask >> leg & 1]
