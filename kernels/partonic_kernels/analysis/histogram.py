"""Histograms with sums and squared sums of weights, and a bin on either side for what falls outside."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partonic_kernels import ir
from partonic_kernels.analysis.binning import MAX_BINS, Binning, Regular
from partonic_kernels.analysis.search import interval
from partonic_kernels.backends import Backend, Launcher
from partonic_kernels.errors import InputError
from partonic_kernels.ir import F32, F64, I32, Scalar

_PIECE = {"cpu": 1 << 20, "cuda": 1 << 30}
"""Values per launch. Sums of short pieces keep the rounding error of a CPU's running sums small."""


def shape(binnings: Sequence[Binning]) -> tuple[int, ...]:
    """The number of bins along each axis, underflow and overflow included."""
    if math.prod(axis.bins for axis in binnings) > MAX_BINS:
        sizes = " x ".join(str(axis.bins) for axis in binnings)
        raise InputError(f"a histogram may have {MAX_BINS:,} bins, not {sizes}")
    return tuple(axis.bins + 2 for axis in binnings)


def axis_table(axis: Binning) -> NDArray[np.float64]:
    """What `bin_number` reads: the number of bins, the bins per unit, then the edges.

    A regular edge such as 0.3 has two roundings in use, the nearest and `numpy.linspace`'s. It is put at
    the lower one, so that a value on the edge, in either form, is in the bin above.
    """
    if not isinstance(axis, Regular):
        return np.concatenate([[axis.bins, 0], axis.edges])
    steps = np.arange(axis.bins + 1, dtype=np.longdouble)
    nearest = ((axis.low * (axis.bins - steps) + axis.high * steps) / axis.bins).astype(np.float64)
    return np.concatenate([[axis.bins, axis.bins / (axis.high - axis.low)], np.minimum(axis.edges, nearest)])


def search_length(axis: Binning) -> int:
    """How many edges `bin_number` has to search: none if they are regular."""
    return 0 if isinstance(axis, Regular) else axis.bins + 1


def bin_number(table: ir.Array, length: int, value: Scalar) -> Scalar:
    """0 for underflow, then the bins, then overflow, which also takes NaN."""
    if length:
        edge = interval(table, value, length, 2)
    else:
        edge = ir.cast(ir.clip((value - table[2]) * table[1] + 0.5, 0.0, table[0]), I32) + 2
    number = ir.where(value < table[edge], edge - 2, edge - 1)
    return ir.where(value <= math.inf, number, ir.cast(table[0], I32) + 1)


def fill(
    backend: Backend, binnings: Sequence[Binning], values: Sequence[Any], weights: Any = None
) -> NDArray[np.float64]:
    """(2, *shape): sums and squared sums. Each axis has one array of values, shaped like `weights`."""
    xp, bins = backend.xp, shape(binnings)
    columns = {f"values{axis}": column for axis, column in enumerate(values)}
    if weights is not None:
        columns["weights"] = weights
    columns = {name: column.reshape(-1) for name, column in columns.items()}
    types = tuple(F32 if column.dtype == np.float32 else F64 for column in columns.values())
    tables = {f"axis{number}": xp.asarray(axis_table(axis)) for number, axis in enumerate(binnings)}
    count = math.prod(bins)
    launch = _kernel(backend, tuple(map(search_length, binnings)), types, _capacity(count))
    total, step = xp.zeros((count, 2)), max(_PIECE[backend.name], 4 * count)
    for start in range(0, values[0].size, step):
        pieces = {
            name: xp.ascontiguousarray(column[start : start + step], dtype.numpy)
            for (name, column), dtype in zip(columns.items(), types, strict=True)
        }
        total += launch(len(pieces["values0"]), **pieces, **tables)[:count]
    return backend.to_host(total).T.reshape(2, *bins)


def _capacity(bins: int) -> int:
    """`bins` rounded up by at most a quarter, so that histograms of like size share a kernel."""
    unit = max(32, 1 << max(bins.bit_length() - 3, 0))
    return -(-bins // unit) * unit


@functools.lru_cache(maxsize=64)
def _kernel(backend: Backend, lengths: tuple[int, ...], types: tuple[ir.DType, ...], bins: int) -> Launcher:
    k = ir.Kernel("histogram")
    k.tally(bins)
    number: Scalar = 0
    for axis, length in enumerate(lengths):
        table = k.input(f"axis{axis}", F64)
        value = ir.cast(k.input(f"values{axis}", types[axis])[k.index], F64)
        number = number * (ir.cast(table[0], I32) + 2) + bin_number(table, length, value)
    k.fill(number, ir.cast(k.input("weights", types[-1])[k.index], F64) if len(types) > len(lengths) else 1.0)
    return backend.compile(k)
