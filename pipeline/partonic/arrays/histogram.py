"""`partonic.histogram`."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import hist
import numpy as np
from numpy.typing import NDArray

from partonic.arrays.inputs import is_lazy, real
from partonic_kernels.analysis import histogram as filling
from partonic_kernels.analysis.arrays import backend_of
from partonic_kernels.analysis.binning import Binning, Regular, binning
from partonic_kernels.errors import InputError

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
    arrays = [real(axis, "values") for axis in (values if pair else [values])]
    if weights is not None:
        arrays.append(real(weights, "weights"))
    shapes = [array.shape for array in arrays if array.shape or array is arrays[0]]
    if len(set(map(str, shapes))) > 1:
        raise InputError(f"values and weights must have one shape, not {' and '.join(map(str, shapes))}")
    fill = functools.partial(_fill, binnings)
    return to_hist(binnings, *(_reduced(fill, arrays) if is_lazy(*arrays) else fill(*arrays)))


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
    arrays = [real(array, "values") for array in given]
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
