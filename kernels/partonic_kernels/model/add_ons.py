"""One model added to another, as by MadGraph's `add model`."""

import re
from dataclasses import replace

from partonic_kernels.errors import InputError
from partonic_kernels.model.definition import Definition, Interaction

_NAME = re.compile(r"(?<![\w.])[A-Za-z_]\w*")


def combine(base: Definition, extra: Definition) -> Definition:
    """`base` with the new particles, parameters and vertices of `extra`.

    Particles are matched by PDG code, and inputs by their place in the card; `base` decides what they share.
    """
    known = {species.pdg: species for species in base.species}
    shared = {(entry.block, entry.indices): entry.name for entry in base.inputs}
    for pdg, species in known.items():
        shared = {("mass", (pdg,)): species.mass, ("decay", (pdg,)): species.width} | shared
    taken = {entry.name for entry in base.inputs} | set(base.derived)
    suffix = "_" + re.sub(r"\W", "_", extra.name)
    names = {
        name: name + suffix for name in (*extra.derived, *(e.name for e in extra.inputs)) if name in taken
    }
    names |= {e.name: shared[e.block, e.indices] for e in extra.inputs if (e.block, e.indices) in shared}
    names["G"] = "G"

    def renamed(formula: str) -> str:
        return _NAME.sub(lambda match: names.get(match[0], match[0]), formula)

    def kind(interaction: Interaction, model: Definition) -> set[object]:
        return {
            (*sorted(interaction.particles), model.couplings[t.coupling].orders) for t in interaction.terms
        }

    present = {key for interaction in base.interactions for key in kind(interaction, base)}
    for interaction in extra.interactions:
        if kind(interaction, extra) & present:
            legs = " ".join(known[pdg].name for pdg in interaction.particles)
            raise InputError(f"{extra.name} cannot be added to {base.name}: both have the vertex {legs}")
    used = {species.name for species in base.species}
    return replace(
        base,
        name=f"{base.name} + {extra.name}",
        inputs=base.inputs
        + tuple(e._replace(name=renamed(e.name)) for e in extra.inputs if (e.block, e.indices) not in shared),
        derived={renamed(name): renamed(formula) for name, formula in extra.derived.items()}
        | dict(base.derived),
        species=base.species
        + tuple(
            s._replace(name=s.name + suffix * (s.name in used), mass=renamed(s.mass), width=renamed(s.width))
            for s in extra.species
            if s.pdg not in known
        ),
        interactions=base.interactions
        + tuple(
            i._replace(terms=tuple(t._replace(coupling=t.coupling + suffix) for t in i.terms))
            for i in extra.interactions
        ),
        couplings={
            name + suffix: c._replace(formula=renamed(c.formula)) for name, c in extra.couplings.items()
        }
        | dict(base.couplings),
        hierarchy={**extra.hierarchy, **base.hierarchy},
        order_limits={**extra.order_limits, **base.order_limits},
        functions={**extra.functions, **base.functions},
        settled={
            renamed(name): twin and renamed(twin)
            for name, twin in extra.settled.items()
            if renamed(name) not in taken
        }
        | dict(base.settled),
        aliases={**extra.aliases, **base.aliases},
        evolving=base.evolving | {renamed(name) for name in extra.evolving},
    )
