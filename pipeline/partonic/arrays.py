"""Histograms, parton densities and observables over NumPy, CuPy and Dask arrays.

The work is done where the arrays are, and a Dask array is handled chunk by chunk on its workers.
"""

import functools
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import hist
import numpy as np
from numpy.typing import NDArray

from partonic_kernels.amplitude.batch import as_array, check_momenta
from partonic_kernels.amplitude.syntax import expand
from partonic_kernels.analysis import histogram as filling
from partonic_kernels.analysis.arrays import Observable, backend_of
from partonic_kernels.analysis.binning import Binning, Regular, binning
from partonic_kernels.analysis.formulas import Formula
from partonic_kernels.analysis.grammar import is_condition, parse
from partonic_kernels.errors import InputError
from partonic_kernels.model import load_model
from partonic_kernels.model.labels import LabelDefinitions
from partonic_kernels.sampling.pdf import evaluation, files
from partonic_kernels.sampling.pdf.densities import rules
from partonic_kernels.sampling.physics import DEFAULT_PDF

_FAN_IN = 8


def histogram(values: Any, bins: Any = 10, range: Any = None, weights: Any = None) -> hist.Hist[Any]:
    """A histogram with the sums and squared sums of the weights, and with underflow and overflow.

    `bins` is a number of equal bins over `range`, or their edges. For two dimensions, `values` is a pair of
    arrays (x, y), and `range` and, unless it is one number, `bins` have an entry for each. A bin holds its
    lower edge but not its upper one, and NaN counts as overflow. The same input gives the same bits on one
    model of device. Dask arrays are computed, and their chunks' sums merged in a tree.
    """
    pair = isinstance(values, tuple | list) and len(values) == 2 and all(np.ndim(axis) for axis in values)
    if pair:
        binnings = [
            binning(*axis) for axis in zip(_for_both(bins, "bins"), _for_both(range, "range"), strict=True)
        ]
    else:
        binnings = [binning(bins, range)]
    filling.shape(binnings)
    arrays = [_real(axis, "values") for axis in (values if pair else [values])]
    if weights is not None:
        arrays.append(_real(weights, "weights"))
    shapes = [array.shape for array in arrays if array.shape or array is arrays[0]]
    if len(set(map(str, shapes))) > 1:
        raise InputError(f"values and weights must have one shape, not {' and '.join(map(str, shapes))}")
    fill = functools.partial(_fill, binnings)
    return to_hist(binnings, *(_reduced(fill, arrays) if any(map(_is_lazy, arrays)) else fill(*arrays)))


def to_hist(
    binnings: Sequence[Binning],
    sums: NDArray[np.float64],
    squares: NDArray[np.float64],
    names: Iterable[str] = ("", ""),
    variations: Sequence[str] = (),
) -> hist.Hist[Any]:
    """From arrays with flow bins, and with a last axis of the central value and the `variations`, if any."""
    axes: list[Any] = [
        hist.axis.Regular(axis.bins, axis.low, axis.high, label=label)
        if isinstance(axis, Regular)
        else hist.axis.Variable(axis.bounds, label=label)
        for axis, label in zip(binnings, names, strict=False)
    ]
    if variations:
        axes.append(hist.axis.StrCategory(["central", *variations], name="variation", overflow=False))
    result = hist.Hist(*axes, storage=hist.storage.Weight())
    view: Any = result.view(flow=True)
    view.value, view.variance = sums, squares
    return result


class PDF:
    """One member of an LHAPDF6 set, given by its name on LHAPDF_DATA_PATH or by its folder.

    Arguments are numbers or arrays that broadcast. Off the grid, values are extrapolated as the set asks.
    An x or Q that has no value is an error on the host, and gives NaN on a GPU, which is not waited for.
    """

    def __init__(self, name: str | os.PathLike[str] = DEFAULT_PDF, member: int = 0) -> None:
        self.folder, self.member = files.locate(name), member
        self._grid = files.read_members(self.folder, (member,))[0]
        self.flavours = self._grid.flavours
        rules(self._grid.info)

    def __repr__(self) -> str:
        return f"PDF({self.folder.name!r}, member={self.member})"

    def __reduce__(self) -> tuple[Callable[[Path, int], "PDF"], tuple[Path, int]]:
        return _shared_pdf, (self.folder, self.member)

    def xfxQ(self, pid: Any, x: Any, Q: Any) -> Any:
        """x f(x, Q), with Q in GeV. The gluon is 21 or 0, and a PDG code that the set lacks gives 0."""
        arrays = _real(pid, "pid"), _real(x, "x"), _real(Q, "Q")
        if arrays[0].dtype.kind not in "iu":
            raise InputError(f"pid must be an integer PDG code, not {arrays[0].dtype}")
        return self._elementwise(evaluation.densities, arrays, ("pid", "x", "Q"))

    def alphasQ(self, Q: Any) -> Any:
        """The set's strong coupling, with Q in GeV."""
        return self._elementwise(evaluation.couplings, [_real(Q, "Q")], ("Q",))

    def _elementwise(self, evaluate: Callable[..., Any], arrays: Sequence[Any], names: Sequence[str]) -> Any:
        if any(map(_is_lazy, arrays)):
            import dask.array as da

            def chunk(*pieces: Any) -> Any:
                return self._elementwise(evaluate, [as_array(piece, "a chunk") for piece in pieces], names)

            return da.core.elemwise(chunk, *arrays, dtype=np.float64, name=evaluate.__name__)
        backend = backend_of(*arrays)
        try:
            shape = np.broadcast_shapes(*(array.shape for array in arrays))
        except ValueError:
            raise InputError(
                f"the shapes {' and '.join(str(a.shape) for a in arrays)} do not broadcast"
            ) from None
        xp, flat = backend.xp, []
        for array, name in zip(map(xp.asarray, arrays), names, strict=True):
            array = array if array.size == 1 else xp.broadcast_to(array, shape)
            flat.append(xp.ascontiguousarray(array, np.int32 if name == "pid" else np.float64).ravel())
        result = evaluate(backend, self._grid, *flat)
        if xp is np and (wrong := np.flatnonzero(np.isnan(result))).size:
            where = ", ".join(f"{n} = {a[wrong[0] % len(a)]:g}" for n, a in zip(names, flat, strict=True))
            raise InputError(f"{self!r} has no value at {where}")
        return result.reshape(shape)[()]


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
    if _is_lazy(momenta):
        check_momenta(momenta.shape, momenta.dtype, first.legs)
        axes, whole = momenta.ndim - 2, momenta.rechunk({momenta.ndim - 2: -1, momenta.ndim - 1: -1})
        chunks = (*whole.chunks[:axes], *([] if is_cut else [(first.entries,)]))
        meta = np.empty_like(whole._meta, bool if is_cut else np.float64, shape=(0,) * len(chunks))
        dropped = [axes, axes + 1] if is_cut else [axes + 1]
        result = whole.map_blocks(first, chunks=chunks, drop_axis=dropped, meta=meta, token="observable")
    else:
        result = first(momenta)
    return result[..., 0] if first.entries == 1 and not is_cut else result


@functools.lru_cache(maxsize=128)
def _shared_pdf(folder: Path, member: int) -> PDF:
    """A worker reads a set once, however many tasks name it."""
    return PDF(folder, member)


def _is_lazy(array: Any) -> bool:
    return "dask.array" in sys.modules and isinstance(array, sys.modules["dask.array"].Array)


def _real(given: Any, name: str) -> Any:
    array = given if _is_lazy(given) else as_array(given, name)
    if array.dtype.kind not in "fiub":
        raise InputError(f"{name} must be real numbers, not {array.dtype}")
    if isinstance(array, np.ma.MaskedArray):
        raise InputError(f"{name} is a masked array; pass the entries that count, or fill the others")
    return array


def _for_both(option: Any, name: str) -> Sequence[Any]:
    if not isinstance(option, Iterable):
        return option, option
    if len(entries := list(option)) != 2 or (
        name == "range" and any(np.isscalar(entry) for entry in entries)
    ):
        raise InputError(f"for a pair of arrays, {name} needs an entry for each of the two axes")
    return entries


def _fill(binnings: Sequence[Binning], *given: Any) -> NDArray[np.float64]:
    """The values along each axis may be followed by weights."""
    arrays = [_real(array, "values") for array in given]
    backend = backend_of(*arrays)
    arrays = [backend.xp.broadcast_to(backend.xp.asarray(array), arrays[0].shape) for array in arrays]
    return filling.fill(backend, binnings, arrays[: len(binnings)], *arrays[len(binnings) :])


def _reduced(fill: Callable[..., NDArray[np.float64]], arrays: Sequence[Any]) -> NDArray[np.float64]:
    import dask.array as da
    from dask.delayed import delayed

    axes = tuple(range(arrays[0].ndim))
    pairs = [entry for array in arrays for entry in (da.asarray(array), axes if array.shape else ())]
    blocks = np.broadcast_arrays(*(array.to_delayed() for array in da.core.unify_chunks(*pairs)[1]))
    parts = [delayed(fill, name="histogram")(*chunks) for chunks in zip(*map(np.ravel, blocks), strict=True)]
    while len(parts) > 1:
        groups = (parts[first : first + _FAN_IN] for first in range(0, len(parts), _FAN_IN))
        parts = [delayed(sum, name="merge")(group) for group in groups]
    return np.asarray(parts[0].compute())
