"""Small kernels that turn the rows of a plan's results into what was asked for. They serve every process."""

import functools
from collections.abc import Callable

from partonic_kernels import ir
from partonic_kernels.backends import Backend, Launcher


class Quantities:
    """The arguments that describe `planner.Rows`."""

    def __init__(self, k: ir.Kernel, events: ir.Value | None = None) -> None:
        """There is one thread for each event, unless their number is given."""
        self.k = k
        self.size, self.index = (k.size, k.index) if events is None else (events, k.index % events)
        self.results = k.input("results", ir.F64)
        self.first = k.input("first", ir.I32)
        self.length, self.turns, self.step = (k.scalar(name, ir.I32) for name in ("length", "turns", "step"))

    def __getitem__(self, number: ir.Scalar) -> ir.Value:
        k, first = self.k, self.first[number]
        total = k.variable(0.0)
        with k.when(first >= 0):
            for turn in k.range(self.turns):
                total.set(
                    total.get()
                    + self.results[ir.cast(first + turn * self.step, ir.I64) * self.size + self.index]
                )
        return total.get()

    def total(self) -> ir.Value:
        total = self.k.variable(0.0)
        for number in self.k.range(self.length):
            total.set(total.get() + self[number])
        return total.get()


def _table(k: ir.Kernel, quantities: Quantities) -> None:
    """`table[event, quantity]`, all NaN for an invalid event."""
    table, sample = k.output("table", ir.F64), quantities.results[k.index]
    for number in k.range(quantities.length):
        place = k.index * ir.cast(quantities.length, ir.I64) + ir.cast(number, ir.I64)
        table[place] = ir.where(sample == sample, quantities[number], sample)


def draw(k: ir.Kernel, quantities: Quantities) -> None:
    """The quantity at which the running sum passes `random` x `total`. It is never one that vanishes."""
    total = k.output("total", ir.F64)[k.index] = quantities.total()
    threshold = total * ir.clip(k.input("random", ir.F64)[k.index], 0.0, 1.0)
    below, chosen = k.variable(0.0), k.variable(k.scalar("fallback", ir.I32))
    for number in k.range(quantities.length):
        weight = quantities[number]
        chosen.set(ir.where((weight > 0) & (below.get() <= threshold), number, chosen.get()))
        below.set(below.get() + weight)
    k.output("chosen", ir.I32)[k.index] = chosen.get()


def _share(k: ir.Kernel, quantities: Quantities) -> None:
    """The quantity `chosen` over the sum of all."""
    k.output("share", ir.F64)[k.index] = quantities[k.input("chosen", ir.I32)[k.index]] / quantities.total()


_KERNELS: dict[str, Callable[[ir.Kernel, Quantities], None]] = {
    "table": _table,
    "draw": draw,
    "share": _share,
}


@functools.cache
def readout(backend: Backend, name: str) -> Launcher:
    k = ir.Kernel(name)
    _KERNELS[name](k, Quantities(k))
    return backend.compile(k)


@functools.cache
def add_passes(backend: Backend) -> Launcher:
    """`sums[quantity, event]`, with a thread for each."""
    k = ir.Kernel("add_passes")
    events = k.scalar("events", ir.I64)
    k.output("sums", ir.F64)[k.index] = Quantities(k, events)[k.index // events]
    return backend.compile(k)
