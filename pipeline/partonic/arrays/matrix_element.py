"""The public matrix element: process strings, cards and Dask arrays on top of the engine."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from partonic.arrays.inputs import is_lazy
from partonic_kernels.amplitude.batch import check_momenta
from partonic_kernels.amplitude.engine import Engine, Selection
from partonic_kernels.amplitude.syntax import describe, expand
from partonic_kernels.errors import InputError
from partonic_kernels.model import load_model


def _on_block(engine: Engine, method: str, names: Sequence[str], momenta: Any, *values: Any) -> Any:
    return getattr(engine, method)(momenta, **dict(zip(names, values, strict=True)))


def _field(selection: Selection, number: int) -> Any:
    return selection[number]


class MatrixElement(Engine):
    """The squared tree-level matrix element of one process, such as "g g > t t~ g".

    `model` is "sm" or the folder of a UFO model. Parameters come from `param_card`, and then from keywords
    such as `MT=172.5` (or from the mapping `parameters`). `widths` says which propagators have one: "auto"
    (those that can resonate), "all", "s-channel" or "none". `precision` is "double", "mixed" or "single", and
    `device` is "auto", "cpu" or "cuda".

    Every method takes momenta of shape (..., legs, 4), as (E, px, py, pz) in GeV. NumPy arrays give NumPy
    arrays, CuPy arrays give CuPy arrays, and Dask arrays give lazy Dask arrays.
    """

    def __init__(
        self,
        process: str,
        model: str | os.PathLike[str] = "sm",
        param_card: str | os.PathLike[str] | None = None,
        widths: str = "auto",
        precision: str = "double",
        device: str = "auto",
        *,
        flavours: int = 4,
        restriction: str | None = None,
        labels: Mapping[str, str | Sequence[str | int]] | None = None,
        parameters: Mapping[str, float] | None = None,
        **keywords: float,
    ) -> None:
        changed = {**(parameters or {}), **keywords}
        loaded = load_model(model, param_card, flavours=flavours, restriction=restriction, parameters=changed)
        first, *others = expand(process, loaded, labels)
        if others:
            raise InputError(
                f"{process!r} stands for {1 + len(others)} subprocesses, but a matrix element is of one: "
                f"name its particles, as in {describe(first, loaded)!r}"
            )
        super().__init__(first, loaded, widths=widths, precision=precision, device=device)

    def __repr__(self) -> str:
        return f"<MatrixElement {describe(self.process, self.model)!r} on {self.backend.name}>"

    def _map(self, method: str, momenta: Any, width: int | None = None, **per_event: Any) -> Any:
        """A method applied to each chunk. With a `width`, its result has one more axis of that length."""
        import dask.array as da
        from dask.delayed import delayed

        momenta = da.asarray(momenta)
        check_momenta(momenta.shape, momenta.dtype, len(self.masses))
        momenta = momenta.rechunk({-2: -1, -1: -1})
        axes = tuple(range(momenta.ndim - 2))
        arguments: list[Any] = [momenta, (*axes, -2, -1)]
        for name, value in per_event.items():
            if not getattr(value, "shape", None) and not is_lazy(value) and not isinstance(value, Sequence):
                arguments += [value, None]
                continue
            array = da.asarray(value)
            if array.chunks != momenta.chunks[:-2]:
                try:
                    array = da.broadcast_to(array, momenta.shape[:-2]).rechunk(momenta.chunks[:-2])
                except ValueError:
                    wanted = f"one number or have the shape {momenta.shape[:-2]}"
                    raise InputError(f"{name} must be {wanted}, not {array.shape}") from None
            arguments += [array, axes]
        result_axes = axes if width is None else (*axes, -3)
        # As a task of its own, the engine reaches each worker once, not once for each chunk.
        constants = delayed(self, pure=True), None, method, None, tuple(per_event), None
        return da.blockwise(
            _on_block,
            result_axes,
            *constants,
            *arguments,
            new_axes={} if width is None else {-3: width},
            concatenate=True,
            align_arrays=False,
            token=method.strip("_").replace("call", "matrix-element"),
            meta=da.utils.meta_from_array(momenta, len(result_axes), np.float64),
        )

    def __call__(self, momenta: Any, alpha_s: Any = None, out: Any = None) -> Any:
        if not is_lazy(momenta, alpha_s):
            return super().__call__(momenta, alpha_s, out)
        if out is not None:
            raise InputError("out cannot be used with Dask arrays: store the lazy result instead")
        return self._map("__call__", momenta, alpha_s=alpha_s)

    def per_helicity(self, momenta: Any, alpha_s: Any = None) -> Any:
        if is_lazy(momenta, alpha_s):
            return self._map("per_helicity", momenta, len(self.helicities), alpha_s=alpha_s)
        return super().per_helicity(momenta, alpha_s)

    def per_colour_flow(self, momenta: Any, alpha_s: Any = None) -> Any:
        if is_lazy(momenta, alpha_s):
            return self._map("per_colour_flow", momenta, len(self.colour_flows), alpha_s=alpha_s)
        return super().per_colour_flow(momenta, alpha_s)

    def per_channel(self, momenta: Any, alpha_s: Any = None) -> Any:
        if is_lazy(momenta, alpha_s):
            return self._map("per_channel", momenta, len(self.channels), alpha_s=alpha_s)
        return super().per_channel(momenta, alpha_s)

    def channel_weight(self, momenta: Any, channel: Any, alpha_s: Any = None) -> Any:
        if is_lazy(momenta, channel, alpha_s):
            return self._map("channel_weight", momenta, channel=channel, alpha_s=alpha_s)
        return super().channel_weight(momenta, channel, alpha_s)

    def select(
        self, momenta: Any, alpha_s: Any = None, *, random_helicity: Any, random_colour: Any
    ) -> Selection:
        given = {"alpha_s": alpha_s, "random_helicity": random_helicity, "random_colour": random_colour}
        if not is_lazy(momenta, *given.values()):
            return super().select(momenta, **given)
        blocks = self._map("select", momenta, **given)
        metas = (blocks._meta.astype(dtype) for dtype in (np.float64, np.int32, np.int32))
        return Selection(*(blocks.map_blocks(_field, number, meta=meta) for number, meta in enumerate(metas)))
