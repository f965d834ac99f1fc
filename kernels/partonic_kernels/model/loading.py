"""From a model's name, a card and keywords to a `Model`."""

import functools
import os
from collections.abc import Mapping
from pathlib import Path

from partonic_kernels.errors import InputError
from partonic_kernels.model.add_ons import combine
from partonic_kernels.model.definition import Definition
from partonic_kernels.model.evaluation import evaluate
from partonic_kernels.model.inputs import report_unused, resolve_inputs, restricted
from partonic_kernels.model.locations import Location, locate
from partonic_kernels.model.model import Model
from partonic_kernels.model.slha import ParamCard, read_param_card
from partonic_kernels.model.standard_model import standard_model
from partonic_kernels.model.ufo import read_ufo


def load_model(
    model: str | os.PathLike[str] = "sm",
    param_card: str | os.PathLike[str] | ParamCard | None = None,
    *,
    flavours: int = 4,
    restriction: str | None = None,
    parameters: Mapping[str, float] | None = None,
) -> Model:
    """The built-in Standard Model, "sm", or a UFO folder, whose Python code is run.

    As in MadGraph, "sm-ckm" names a restriction; "sm + path/to/plugin" adds one model to another.
    Inputs take their values from the restriction, then the card, then `parameters`; the derived parameters
    follow. `flavours=5` sets the b quark's mass and Yukawa coupling to zero, whatever the card says.
    """
    if flavours not in (4, 5):
        raise InputError(f"flavours must be 4 or 5, not {flavours!r}")
    definition = load_definition(model, restriction)
    card = (
        param_card if param_card is None or isinstance(param_card, ParamCard) else read_param_card(param_card)
    )
    result = evaluate(definition, resolve_inputs(definition, card, parameters or {}, flavours))
    if flavours == 5 and 5 in result.particles and result.particles[5].mass:
        raise InputError(f"flavours = 5 needs a massless b quark, but its mass is no input of {result.name}")
    if card:
        report_unused(card, result)
    return result


def load_definition(model: str | os.PathLike[str], restriction: str | None = None) -> Definition:
    """The formulas behind `load_model`'s values."""
    base, *add_ons = locate(model)
    if restriction is not None:
        if base.restriction not in (None, restriction):
            raise InputError(f"two restrictions are named: {base.restriction!r} and {restriction!r}")
        base = base._replace(restriction=restriction)
    return functools.reduce(combine, map(_definition, (base, *add_ons)))


def _definition(location: Location) -> Definition:
    stamps = tuple((path.name, path.stat().st_mtime_ns, path.stat().st_size) for path in location.files())
    definition = _ufo(location.folder, stamps) if location.folder else standard_model()
    return restricted(definition, location.restriction)


@functools.lru_cache(maxsize=8)
def _ufo(folder: Path, stamps: object) -> Definition:
    """`stamps` change with the folder's files, and so keep the cache true."""
    return read_ufo(folder)
