"""`partonic.observable`."""

from typing import Any

import numpy as np

from partonic.arrays.inputs import is_lazy
from partonic_kernels.amplitude.batch import check_momenta
from partonic_kernels.amplitude.syntax import expand
from partonic_kernels.analysis.arrays import Observable
from partonic_kernels.analysis.formulas import Formula
from partonic_kernels.analysis.grammar import is_condition, parse
from partonic_kernels.errors import InputError
from partonic_kernels.model import load_model
from partonic_kernels.model.labels import LabelDefinitions


def observable(
    formula: Formula,
    momenta: Any,
    process: str,
    *,
    model: str = "sm",
    param_card: str | None = None,
    flavours: int = 4,
    labels: LabelDefinitions | None = None,
) -> Any:
    """An observable such as "pt(j[0])", or a cut such as "dr(j, j) > 0.4", for momenta (..., legs, 4).

    `process` names the legs. The result has the shape (...), or (..., entries) for an observable that has
    several values in an event. A Dask array gives a lazy one.
    """
    loaded = load_model(model, param_card, flavours=flavours)
    is_cut = isinstance(formula, str) and is_condition(parse(formula))
    candidates = expand(process, loaded, labels)
    first = Observable(formula, candidates[0], loaded, labels, is_cut=is_cut)
    if not all(map(first.suits, candidates)):
        raise InputError(f"{process!r} leaves open which legs the formula means; name its particles")
    if not first.entries:
        raise InputError(f"{process!r} does not have the particles of the observable")
    if is_lazy(momenta):
        check_momenta(momenta.shape, momenta.dtype, first.legs)
        axes, whole = momenta.ndim - 2, momenta.rechunk({momenta.ndim - 2: -1, momenta.ndim - 1: -1})
        chunks = (*whole.chunks[:axes], *([] if is_cut else [(first.entries,)]))
        meta = np.empty_like(whole._meta, bool if is_cut else np.float64, shape=(0,) * len(chunks))
        dropped = [axes, axes + 1] if is_cut else [axes + 1]
        result = whole.map_blocks(first, chunks=chunks, drop_axis=dropped, meta=meta, token="observable")
    else:
        result = first(momenta)
    return result[..., 0] if first.entries == 1 and not is_cut else result
