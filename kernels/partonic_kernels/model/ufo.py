"""Models in the Universal FeynRules Output format (arXiv:1108.2040, arXiv:2304.09883)."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from partonic_kernels.errors import InputError
from partonic_kernels.model.definition import (
    CouplingFormula,
    Definition,
    Function,
    Interaction,
    Species,
    Term,
)
from partonic_kernels.model.model import Input
from partonic_kernels.model.standard_model import NAMES, with_antiparticles
from partonic_kernels.model.ufo_modules import run_package

_NO_LIMIT = 99
_SFERMIONS = {
    1: "dl dr", 2: "ul ur", 3: "sl sr", 4: "cl cr", 5: "b1 b2", 6: "t1 t2",
    11: "el- er-", 12: "sve", 13: "mul- mur-", 14: "svm", 15: "ta1- ta2-", 16: "svt",
}  # fmt: skip
_USUAL_NAMES = NAMES | with_antiparticles(
    {
        n * 1_000_000 + pdg: name
        for pdg, names in _SFERMIONS.items()
        for n, name in enumerate(names.split(), 1)
    }
    | {37: "h+", 1000024: "x1+", 1000037: "x2+"}
)
_USUAL_NAMES |= {
    35: "h2",
    36: "h3",
    1000021: "go",
    1000022: "n1",
    1000023: "n2",
    1000025: "n3",
    1000035: "n4",
}
"""What MadGraph calls these PDG codes in every model."""


def read_ufo(folder: Path) -> Definition:
    """Runs the folder's Python code."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*invalid (octal )?escape sequence")  # In TeX names.
        package = run_package(folder)
    if 0 not in getattr(package, "gauge", [0]):
        raise InputError(f"the UFO model {folder} does not support the unitary gauge")
    try:
        return _definition(package, folder)
    except InputError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{folder} is not a valid UFO model: {error}") from None


def _definition(ufo: Any, folder: Path) -> Definition:
    physical = _physical(ufo.all_particles)
    vertices = [v for v in ufo.all_vertices if all(p.pdg_code in physical for p in v.particles)]
    couplings = {
        c.name: CouplingFormula(str(c.value), tuple(sorted((name, n) for name, n in c.order.items() if n)))
        for vertex in vertices
        for _, c in _terms(vertex)
    }
    orders = getattr(ufo, "all_orders", [])
    hierarchy = {name: 2 if name == "QED" else 1 for c in couplings.values() for name, _ in c.orders}
    functions = getattr(ufo, "all_functions", None) or getattr(
        getattr(ufo, "function_library", None), "all_functions", []
    )
    species, aliases = _species(physical)
    return Definition(
        name=folder.name,
        inputs=tuple(
            Input(p.name, p.lhablock.lower(), tuple(map(int, p.lhacode)), complex(p.value).real)
            for p in ufo.all_parameters
            if p.nature == "external"
        ),
        derived={p.name: str(p.value) for p in ufo.all_parameters if p.nature != "external"},
        species=species,
        interactions=tuple(
            Interaction(
                tuple(p.pdg_code for p in vertex.particles),
                tuple(
                    Term(vertex.color[i], vertex.lorentz[j].structure, c.name) for (i, j), c in _terms(vertex)
                ),
            )
            for vertex in vertices
        ),
        couplings=couplings,
        hierarchy=hierarchy | {order.name: order.hierarchy for order in orders},
        order_limits={o.name: o.expansion_order for o in orders if 0 <= o.expansion_order < _NO_LIMIT},
        functions={
            f.name: Function((f.arguments,) if isinstance(f.arguments, str) else tuple(f.arguments), f.expr)
            for f in functions
        },
        restrictions={path.stem.removeprefix("restrict_"): path for path in folder.glob("restrict_*.dat")},
        aliases=aliases,
        evolving=frozenset(
            p.name for r in getattr(ufo, "all_running_elements", []) for row in r.run_objects for p in row[:1]
        ),
    )


def _terms(vertex: Any) -> Iterator[tuple[tuple[int, int], Any]]:
    for key, couplings in sorted(vertex.couplings.items()):
        for coupling in couplings if isinstance(couplings, list | tuple) else [couplings]:
            yield key, coupling


def _physical(particles: list[Any]) -> dict[int, Any]:
    """The particles of the unitary gauge by PDG code."""
    marks = ("GhostNumber", "GoldstoneBoson", "goldstoneboson", "goldstone")
    dropped = {abs(p.pdg_code) for p in particles if p.spin < 0 or any(getattr(p, mark, 0) for mark in marks)}
    kept = {p.pdg_code: p for p in particles if abs(p.pdg_code) not in dropped}
    for p in kept.values():
        if p.name != p.antiname and -p.pdg_code not in kept:
            raise ValueError(f"it does not define {p.antiname}, the antiparticle of {p.name}")
    return kept


def _species(particles: dict[int, Any]) -> tuple[tuple[Species, ...], dict[str, int]]:
    """The particles under MadGraph's names, and the model's own names for them."""
    own = {p.name: pdg for pdg, p in particles.items()}
    lowered = [name.lower() for name in own]
    species = []
    for pdg, p in particles.items():
        name = p.name.lower() if lowered.count(p.name.lower()) == 1 else p.name
        usual = _USUAL_NAMES.get(pdg, name)
        name = name if usual in lowered or (pdg == 25 and 35 in particles) else usual
        anti = pdg if p.name == p.antiname else -pdg
        mass, width = (getattr(x, "name", str(x)) for x in (p.mass, p.width))
        species.append(
            Species(name, pdg, anti, p.spin, p.color, float(p.charge), mass, width, _unsupported(p))
        )
    return tuple(species), own


def _unsupported(particle: Any) -> str:
    if particle.spin > 3:
        return f"spin {(particle.spin - 1) // 2}" if particle.spin % 2 else f"spin {particle.spin - 1}/2"
    if particle.color not in (1, 3, -3, 8):
        return "a colour sextet" if abs(particle.color) == 6 else f"colour representation {particle.color}"
    if not getattr(particle, "propagating", True):
        return "a field that does not propagate"
    return "a custom propagator" if getattr(particle, "propagator", None) else ""
