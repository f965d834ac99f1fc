"""From a model's name, a card and keywords to a `Model`."""

import os
from collections.abc import Mapping

from partonic_kernels.errors import InputError, unknown
from partonic_kernels.model.evaluation import evaluate
from partonic_kernels.model.inputs import report_unused, resolve_inputs
from partonic_kernels.model.model import Model
from partonic_kernels.model.slha import ParamCard, read_param_card
from partonic_kernels.model.standard_model import standard_model


def load_model(
    model: str | os.PathLike[str] = "sm",
    param_card: str | os.PathLike[str] | ParamCard | None = None,
    *,
    flavours: int = 4,
    restriction: str | None = None,
    parameters: Mapping[str, float] | None = None,
) -> Model:
    """The built-in Standard Model, with its parameters fixed.

    Inputs take their values from the restriction, then the card, then `parameters`; the derived parameters
    follow. `flavours=5` sets the b quark's mass and Yukawa coupling to zero, whatever the card says.
    """
    if flavours not in (4, 5):
        raise InputError(f"flavours must be 4 or 5, not {flavours!r}")
    if model != "sm":
        raise unknown("model", model, ["sm"])
    definition = standard_model()
    card = (
        param_card if param_card is None or isinstance(param_card, ParamCard) else read_param_card(param_card)
    )
    result = evaluate(definition, resolve_inputs(definition, restriction, card, parameters or {}, flavours))
    if card:
        report_unused(card, result)
    return result
