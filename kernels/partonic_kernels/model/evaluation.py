"""A definition and the values of its inputs give a model."""

import cmath
import functools
import math
from collections.abc import Callable

from partonic_kernels.errors import InputError
from partonic_kernels.model.definition import Definition, Interaction, Species
from partonic_kernels.model.formulas import Values, names_in
from partonic_kernels.model.model import Coupling, Input, Model, Particle, Vertex, VertexTerm
from partonic_kernels.model.structures import (
    COLOUR_TENSORS,
    LORENTZ_TENSORS,
    UnsupportedError,
    parse_structure,
)

_LIGHTEST, _HEAVIEST = 1e-50, 1e50
"""In GeV. The fourth powers of masses must be finite."""


def evaluate(definition: Definition, inputs: tuple[Input, ...]) -> Model:
    given = {entry.name: entry.value for entry in inputs}
    if given.get("aS", 1) <= 0:
        raise InputError(f"aS must be positive, not {given['aS']}")
    values = Values(given, definition.derived, definition.functions)
    particles = {species.pdg: _particle(species, values) for species in definition.species}
    couplings, irregular = _couplings(definition, given)
    vertices = (_vertex(interaction, couplings, irregular) for interaction in definition.interactions)
    parameters = values.defined()
    return Model(
        name=definition.name,
        particles=particles,
        vertices=tuple(vertex for vertex in vertices if vertex is not None),
        couplings=couplings,
        hierarchy=dict(definition.hierarchy),
        order_limits=dict(definition.order_limits),
        parameters=parameters,
        alpha_s=parameters.get("aS", 0.118).real,
        inputs=inputs,
        aliases=dict(definition.aliases),
    )


def _particle(species: Species, values: Values) -> Particle:
    name, pdg, anti, spin, colour, charge, *_ = species
    mass = values.of(species.mass, f"the mass of {name}")
    width = values.of(species.width, f"the width of {name}")
    in_range = not mass or _LIGHTEST < abs(mass) < _HEAVIEST
    if (
        not in_range
        or abs(mass.imag) > 1e-12 * abs(mass)
        or (mass.real < 0 and not (spin == 2 and anti == pdg))
    ):
        raise InputError(f"these parameters give {name} the mass {species.mass} = {mass:.6g} GeV")
    if width.real < 0:
        raise InputError(f"the width {species.width} of {name} is negative: {width.real:g} GeV")
    return Particle(
        name, pdg, anti, spin, colour, charge, mass.real, width.real if mass else 0.0, species.unsupported
    )


def strong_parameters(definition: Definition, g: float) -> dict[str, float]:
    """The parameters that stand for the strong coupling, where g_s is `g`."""
    follows = "aS" in names_in(definition.derived.get("G", "0"))
    return {"aS": g * g / (4 * math.pi)} | ({"G": g} if follows else {})


def _couplings(definition: Definition, given: dict[str, float]) -> tuple[dict[str, Coupling], dict[str, str]]:
    """The couplings that do not vanish, and what is wrong with those that are not supported."""
    strong = strong_parameters(definition, 1.0)
    at = {  # Powers of two scale without rounding, even through a cancellation.
        g: Values(given | strong_parameters(definition, g), definition.derived, definition.functions)
        for g in (1.0, 2.0, 0.25)
    }

    @functools.cache
    def sources(formula: str) -> frozenset[str]:
        """The inputs behind a formula, with "aS" for the strong coupling."""
        found: set[str] = set()
        for name in names_in(formula):
            if name in strong:
                found.add("aS")
            elif name in given:
                found.add(name)
            elif name in definition.derived:
                found |= sources(definition.derived[name])
        return frozenset(found)

    couplings, irregular = {}, {}
    for name, (formula, orders) in definition.couplings.items():
        value = at[1].of(formula, name)
        if value == 0:
            continue
        power = _strong_power(lambda g: at[g].of(formula, name)) if "aS" in sources(formula) else 0  # noqa: B023
        if power is None:
            irregular[name] = f"the coupling {name}, which is not a power of g_s"
        elif evolving := sorted(sources(formula) & definition.evolving):
            irregular[name] = f"the renormalisation-group running of {evolving[0]}"
        couplings[name] = Coupling(complex(value), power or 0, orders, fixed=sources(formula) <= {"aS"})
    return couplings, irregular


def _strong_power(at: Callable[[float], complex]) -> int | None:
    power = round(math.log2(abs(at(2) / at(1)) or 1))
    return power if all(cmath.isclose(at(g), at(1) * g**power, rel_tol=1e-11) for g in (2, 0.25)) else None


def _vertex(
    interaction: Interaction, couplings: dict[str, Coupling], irregular: dict[str, str]
) -> Vertex | None:
    """An unsupported term keeps its coupling, with structures of 1, so that its orders can be counted."""
    terms, unsupported = [], ""
    for colour, lorentz, coupling in interaction.terms:
        if coupling not in couplings:
            continue
        unsupported = unsupported or irregular.get(coupling, "")
        try:
            structures = parse_structure(colour, COLOUR_TENSORS), parse_structure(lorentz, LORENTZ_TENSORS)
        except UnsupportedError as error:
            unsupported = unsupported or str(error)
            structures = (parse_structure("1", COLOUR_TENSORS),) * 2
        terms.append(VertexTerm(*structures, coupling))
    return Vertex(interaction.particles, tuple(terms), unsupported) if terms else None
