"""The kernels that turn a plan's results into UMAMI's outputs."""

import math
from collections.abc import Callable

from partonic_kernels import ir
from partonic_kernels.amplitude.readout import Quantities, draw


def _add_up(k: ir.Kernel) -> None:
    k.output("total", ir.F64)[k.index] = Quantities(k).total()


def _pick(k: ir.Kernel) -> None:
    """The quantity `given`; NaN if there is none of that number, or if the event is not physical."""
    quantities, given = Quantities(k), k.input("given", ir.I32)[k.index]
    sample, value = quantities.results[k.index], k.variable(math.nan)
    with k.when((given >= 0) & (given < quantities.length) & (sample == sample)):
        value.set(quantities[given])
    k.output("total", ir.F64)[k.index] = value.get()
    k.output("chosen", ir.I32)[k.index] = given


def _shares(k: ir.Kernel) -> None:
    """`table[quantity, event]`, over their sum; equal shares if all vanish."""
    quantities, table, stride = Quantities(k), k.output("table", ir.F64), k.scalar("stride", ir.I64)
    total = quantities.total()
    scale, even = 1 / total, 1 / ir.cast(quantities.length, ir.F64)
    for number in k.range(quantities.length):
        share = ir.where(total == 0, even, quantities[number] * scale)
        table[k.index + ir.cast(number, ir.I64) * stride] = share


def _screen(k: ir.Kernel) -> None:
    """Makes the matrix element NaN where alpha_s is negative or the flavour is not the only one."""
    total, alpha_s = k.output("total", ir.F64), k.input("event_alpha_s", ir.F64)
    flavour = k.input("flavour", ir.I32)
    with k.when(k.scalar("has_event_alpha_s", ir.BOOL)), k.when(alpha_s[k.index] < 0):
        total[k.index] = math.nan
    with k.when(k.scalar("has_flavour", ir.BOOL)), k.when(flavour[k.index] != 0):
        total[k.index] = math.nan


_TRACERS: dict[str, Callable[[ir.Kernel], None]] = {
    "draw": lambda k: draw(k, Quantities(k)),
    "add_up": _add_up,
    "pick": _pick,
    "shares": _shares,
    "screen": _screen,
}


def readout_kernels() -> list[ir.Kernel]:
    """Each has the name of its member in runtime/library.h's `struct variant`."""
    kernels = [ir.Kernel(name) for name in _TRACERS]
    for k in kernels:
        _TRACERS[k.name](k)
    return kernels
