"""The values of a model's inputs, from its defaults, a restriction, a card and keywords, in that order."""

import logging
import math
import numbers
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from partonic_kernels.errors import InputError, unknown
from partonic_kernels.model.definition import Definition
from partonic_kernels.model.model import Input, Model
from partonic_kernels.model.slha import Key, ParamCard, describe_key, read_param_card

_log = logging.getLogger("partonic")
# What spectrum generators record about their own input, and MadGraph's scale for loops.
UNUSED_BLOCKS = frozenset({"modsel", "minpar", "extpar", "loop"})
# How a restriction card writes the values 0 and 1 of parameters that it leaves free.
_STAND_INS = {0.000001e-99: 0.0, 9.999999e-1: 1.0}
_AUTO = "as 'Auto', but widths are read, not computed; give a number in GeV"
BOTTOM: tuple[Key, ...] = (("mass", (5,)), ("yukawa", (5,)))


def restricted(definition: Definition, name: str | None) -> Definition:
    """`definition` with the input values of a restriction; "full" stands for none."""
    if name not in (None, "full", *definition.restrictions):
        raise unknown(f"restriction of {definition.name}", name, ["full", *definition.restrictions])
    values = definition.restrictions.get(name or "default", {})
    if isinstance(values, Path):
        entries = read_param_card(values).entries
        given = {
            i.name: entries[key].value for i in definition.inputs if (key := (i.block, i.indices)) in entries
        }
        values = {name: math.nan if value is None else value for name, value in given.items()}
    settled: dict[str, str | None] = {}
    firsts: dict[tuple[str, float], str] = {}
    for entry in sorted(definition.inputs, key=lambda entry: entry.indices):
        value = values.get(entry.name)
        if value in (0, 1):
            settled[entry.name] = None
        elif value is not None and value not in _STAND_INS and entry.block != "decay":
            first = firsts.setdefault((entry.block, abs(value)), entry.name)
            settled |= {} if first == entry.name else {entry.name: first}
    values = {name: _STAND_INS.get(value, value) for name, value in values.items()}
    return replace(definition, inputs=_with_values(definition.inputs, values), settled=settled)


def resolve_inputs(
    definition: Definition, card: ParamCard | None, keywords: Mapping[str, float], flavours: int
) -> tuple[Input, ...]:
    inputs = definition.inputs
    fixed = _keyword_values(definition, keywords)
    if flavours == 5:
        for entry in inputs:
            if (entry.block, entry.indices) in BOTTOM and fixed.setdefault(entry.name, 0.0) != 0:
                raise InputError(f"flavours = 5 makes the b quark massless, so {entry.name} cannot be set")
    following = {
        name: settled_value(definition, name, fixed) for name, twin in definition.settled.items() if twin
    }
    inputs = _with_values(inputs, _card_values(definition, card, fixed) if card else following | fixed)
    for entry in inputs:
        if math.isnan(entry.value):
            raise InputError(f"the restriction of {definition.name} leaves {entry.name} {_AUTO}")
    return inputs


def settled_value(definition: Definition, name: str, values: Mapping[str, float]) -> float:
    defaults, twin = {entry.name: entry.value for entry in definition.inputs}, definition.settled[name]
    return values[twin] * (defaults[name] / defaults[twin]) if twin and twin in values else defaults[name]


def _with_values(inputs: tuple[Input, ...], values: Mapping[str, float]) -> tuple[Input, ...]:
    return tuple(entry._replace(value=values.get(entry.name, entry.value)) for entry in inputs)


def _keyword_values(definition: Definition, keywords: Mapping[str, float]) -> dict[str, float]:
    names = [entry.name for entry in definition.inputs]
    values: dict[str, float] = {}
    for keyword, value in keywords.items():
        matches = [keyword] if keyword in names else [n for n in names if n.lower() == str(keyword).lower()]
        if len(matches) != 1:
            for name, formula in definition.derived.items():
                if name.lower() == str(keyword).lower():
                    raise InputError(f"{name} cannot be set, since it is derived: {name} = {formula[:100]}")
            raise unknown("parameter", keyword, names)
        if isinstance(value, bool) or not isinstance(value, numbers.Real) or not math.isfinite(value):
            raise InputError(f"the parameter {keyword} must be a finite real number, not {value!r}")
        if values.setdefault(matches[0], float(value)) != value:
            raise InputError(f"the parameter {matches[0]} is given twice")
    return values


def is_repeated(definition: Definition, settled: Input) -> bool:
    """MadGraph's cards for a restricted model repeat its masses, widths and twins only for other programs."""
    is_twin = definition.settled[settled.name] is not None
    return is_twin or settled.block in ("mass", "decay") or (settled.block, settled.indices) in BOTTOM


def _card_values(definition: Definition, card: ParamCard, fixed: Mapping[str, float]) -> dict[str, float]:
    inputs = {entry.name: entry for entry in definition.inputs}
    blocks = {entry.block for entry in definition.inputs} | {"mass", "decay"} | UNUSED_BLOCKS
    for (block, _), (value, line) in card.entries.items():
        if block not in blocks and value != 0:
            raise InputError(
                f"{card.source}, line {line}: {unknown(f'block for {definition.name}:', block, blocks)}"
            )
    listed = {name: card.entries.get((entry.block, entry.indices)) for name, entry in inputs.items()}
    is_complete = None not in listed.values()
    bound = {name for name in definition.settled if not is_complete and is_repeated(definition, inputs[name])}
    values = dict(fixed)
    for name in sorted((name for name in inputs if name not in fixed), key=definition.settled.__contains__):
        entry, given = inputs[name], listed[name]
        if name in definition.settled and (given is None or name in bound):
            values[name] = settled_value(definition, name, values)
            if given and given.value != values[name]:
                _log.warning(
                    f"{card.source}, line {given.line}: {name} stays {values[name]:g}, as in MadGraph, since "
                    "the model's restriction settles it; choose another restriction, or set it as a parameter"
                )
        elif given is None:
            mass = card.entries.get(("mass", entry.indices))
            if entry.value != 0 and not (entry.block == "yukawa" and mass and mass.value == 0):
                raise InputError(f"{card.source} lacks {name} ({describe_key((entry.block, entry.indices))})")
            values[name] = 0.0
        elif given.value is None:
            raise InputError(f"{card.source}, line {given.line}: {name} is given {_AUTO}")
        else:
            values[name] = given.value
    return values


def report_unused(card: ParamCard, model: Model) -> None:
    """Logs each entry that is no input of the model, unless it repeats what the model derives."""
    used = {(entry.block, entry.indices) for entry in model.inputs}
    for key, (value, line) in card.entries.items():
        block, indices = key
        if key in used or block in UNUSED_BLOCKS:
            continue
        particle = model.particles.get(indices[0]) if block in ("mass", "decay") and indices else None
        if particle is None:
            if value != 0:
                _log.warning(f"{card.source}, line {line}: {model.name} has no use for {describe_key(key)}")
            continue
        what, derived = ("mass", particle.mass) if block == "mass" else ("width", particle.width)
        if value is None or not math.isclose(value, derived, rel_tol=1e-4):
            _log.warning(
                f"{card.source}, line {line}: the {what} of {particle.name} is no input of {model.name}, "
                f"which makes it {derived:.7g} GeV"
            )
