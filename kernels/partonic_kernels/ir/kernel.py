"""A kernel under construction: its arguments, its memory and its control flow."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from partonic_kernels.ir.functions import cast
from partonic_kernels.ir.graph import Graph, Scalar, Value
from partonic_kernels.ir.types import BOOL, F64, I32, I64, DType


@dataclass(frozen=True)
class Argument:
    name: str
    dtype: DType
    role: str
    """One of "scalar", "input", "output" and "table"."""
    layout: str = "contiguous"
    """"contiguous"; "aligned", if it also starts at a multiple of 16 bytes; or "strided", for any."""


@dataclass(frozen=True)
class Team:
    """Several GPU threads that work on one event, with scratch memory in common.

    Each event is run `copies` times. A thread block holds `lanes` copies and has `workers` threads for each.
    On a CPU there is one worker, and the lanes are those of the SIMD unit.
    """

    copies: int = 1
    lanes: int = 1
    workers: int = 1

    @property
    def workers_per_warp(self) -> int:
        return max(32 // self.lanes, 1)


class Array:
    """A flat array, indexed by a traced integer of any type. Nothing checks the bounds."""

    def __init__(self, graph: Graph, position: int, argument: Argument) -> None:
        self._graph = graph
        self._position = position
        self._argument = argument

    def _index(self, index: Scalar) -> Value:
        if isinstance(index, Value) and index.dtype.is_float:
            raise TypeError("an index must be an integer: use ir.cast")
        return index if isinstance(index, Value) else self._graph.constant(index, I64)

    def __getitem__(self, index: Scalar) -> Value:
        make = self._graph.effect if self._argument.role == "output" else self._graph.pure
        return make("load", self._argument.dtype, self._index(index), attr=self._position)

    def four(self, index: Scalar) -> list[Value]:
        """Four floats in a row of an input. A CPU transposes whole rows, which beats four gathers."""
        rows = self._graph.pure("load_four", self._argument.dtype, self._index(index), attr=self._position)
        return [self._graph.pure("one_of_four", rows.dtype, rows, attr=offset) for offset in range(4)]

    def __setitem__(self, index: Scalar, value: Scalar) -> None:
        if self._argument.role != "output":
            raise TypeError(f"{self._argument.name} is read-only")
        stored = self._graph.constant(value, self._argument.dtype)
        self._graph.effect("store", stored.dtype, self._index(index), stored, attr=self._position)


class Variable:
    """A value that loops and `when` blocks may change."""

    def __init__(self, graph: Graph, initial: Scalar, dtype: DType) -> None:
        self._cell = graph.effect("variable", dtype, graph.constant(initial, dtype))

    def get(self) -> Value:
        return self._cell.graph.effect("get", self._cell.dtype, self._cell)

    def set(self, value: Scalar) -> None:
        cell = self._cell
        cell.graph.effect("set", cell.dtype, cell, cell.graph.constant(value, cell.dtype))


class Local:
    """An array that belongs to one event and starts undefined. It is fastest if all events use one index."""

    def __init__(self, graph: Graph, length: int, dtype: DType) -> None:
        if dtype is BOOL:
            raise TypeError("a local array holds numbers")
        self._cells = graph.effect("local", dtype, attr=length)

    def _index(self, index: Scalar) -> Value:
        return self._cells.graph.constant(cast(index, I32), I32)

    def __getitem__(self, index: Scalar) -> Value:
        return self._cells.graph.effect("local_load", self._cells.dtype, self._cells, self._index(index))

    def __setitem__(self, index: Scalar, value: Scalar) -> None:
        graph, dtype = self._cells.graph, self._cells.dtype
        graph.effect("local_store", dtype, self._cells, self._index(index), graph.constant(value, dtype))


class Scratch:
    """A team's memory, in cells of two numbers: `offset` counts numbers from the start of cell `cell`."""

    def __init__(self, graph: Graph, dtype: DType) -> None:
        self._graph = graph
        self.dtype = dtype
        self.cells = 0
        """The size, which the author sets once it is known."""

    def load(self, cell: Scalar, offset: int) -> Value:
        return self._graph.effect("scratch_load", self.dtype, self._graph.constant(cell, I32), attr=offset)

    def store(self, cell: Scalar, offset: int, value: Scalar) -> None:
        operands = self._graph.constant(cell, I32), self._graph.constant(value, self.dtype)
        self._graph.effect("scratch_store", self.dtype, *operands, attr=offset)


class Kernel(Graph):
    """What one event does. A back end runs it for `index` from 0 to `size`, one per thread or SIMD lane.

        k = Kernel("scale")
        k.output("y", F64)[k.index] = k.scalar("a", F64) * k.input("x", F64)[k.index]
        get_backend("cpu").compile(k)(len(x), a=2.0, x=x, y=y)

    Code runs where it is first traced, so trace before a loop what the loop need not repeat. Indices of the
    form `index + (the same for all events)` give coalesced or vector loads; others are gathers.
    """

    def __init__(self, name: str, *, team: Team | None = None) -> None:
        super().__init__()
        self.name = name
        self.team = team
        self.arguments: list[Argument] = []
        self.tables: dict[str, NDArray[Any]] = {}
        self.tally_bins = 0
        self.scratch_memory: Scratch | None = None
        self.threads = team.lanes * team.workers if team else 128
        """Threads in a GPU block."""
        self.resident_blocks = 1
        """How many blocks should fit on a GPU multiprocessor; more leave each thread fewer registers."""
        self.index = self.leaf("index", I64)
        self.size = self.leaf("size", I64)
        self.copy = self.leaf("copy", I32)
        self.worker = self.leaf("worker", I32)
        self._masks = 0

    def _declare(self, argument: Argument) -> int:
        if any(other.name == argument.name for other in self.arguments):
            raise ValueError(f"argument {argument.name!r} is declared twice")
        self.arguments.append(argument)
        return len(self.arguments) - 1

    def _array(self, argument: Argument) -> Array:
        return Array(self, self._declare(argument), argument)

    def scalar(self, name: str, dtype: DType) -> Value:
        """A number given at launch, the same for all events."""
        return self.leaf("argument", dtype, self._declare(Argument(name, dtype, "scalar")))

    def input(self, name: str, dtype: DType, *, layout: str = "contiguous") -> Array:
        """An array that is only read. It must not overlap an output."""
        return self._array(Argument(name, dtype, "input", layout))

    def output(self, name: str, dtype: DType, *, layout: str = "contiguous") -> Array:
        """An array that is written, and may be read. No event may touch what another writes."""
        return self._array(Argument(name, dtype, "output", layout))

    def table(self, values: ArrayLike, dtype: DType) -> Array:
        """Constants that travel with the kernel, flattened. Other contents need no new compilation."""
        name = f"table {len(self.tables)}"
        self.tables[name] = np.array(values, dtype.numpy).ravel()
        return self._array(Argument(name, dtype, "table", "aligned"))

    def variable(self, initial: Scalar, dtype: DType = F64) -> Variable:
        return Variable(self, initial, initial.dtype if isinstance(initial, Value) else dtype)

    def local(self, length: int, dtype: DType = F64) -> Local:
        return Local(self, length, dtype)

    def _loop(self, count: Scalar, first_worker: int | None) -> Iterator[Value]:
        loop = self.effect("loop", I32, self.constant(cast(count, I32), I32), attr=first_worker)
        self.enter(loop)
        yield self.effect("counter", I32, loop)
        self.leave()

    def range(self, count: Scalar) -> Iterator[Value]:
        """A loop at run time, traced once, with an I32 counter. `count` may differ between events."""
        return self._loop(count, None)

    @contextmanager
    def when(self, condition: Scalar) -> Iterator[None]:
        """A block that only the events with `condition` run: no other loads, stores or sets anything."""
        self.enter(self.effect("when", BOOL, self.constant(condition, BOOL)))
        self._masks += 1
        yield
        self._masks -= 1
        self.leave()

    def tally(self, bins: int) -> None:
        """Make the launch return a (bins, 2) array: the sums, and sums of squares, of what `fill` adds.

        The order of summation depends on the launch's size alone, so the bits are reproducible. Put several
        histograms side by side. On a GPU, up to 1500 bins stay in shared memory, which is much the fastest.
        """
        self.tally_bins = bins

    def fill(self, bin_number: Scalar, weight: Scalar, where: Scalar = True) -> None:
        """Add to a bin. All events must reach this together: not in `when` or a loop of varying length."""
        if self._masks or not self.tally_bins:
            raise ValueError("fill needs a tally, and takes `where` in place of a `when` block")
        number = self.constant(cast(bin_number, I32), I32)
        inside = (number >= 0) & (number < self.tally_bins) & where
        self.effect("fill", F64, number, self.constant(weight, F64), inside)

    def scratch(self, dtype: DType) -> Scratch:
        self.scratch_memory = Scratch(self, dtype)
        return self.scratch_memory

    def share(self, count: int, first_worker: int = 0) -> Iterator[Value]:
        """A loop whose turns are dealt round the team's workers, starting with `first_worker`."""
        return self._loop(count, first_worker)

    def barrier(self) -> None:
        """Wait until the whole team has finished its stores to the scratch memory."""
        self.effect("barrier", BOOL)
