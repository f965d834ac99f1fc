"""The names and functions that an expression may use. Letter case does not count."""

import math
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from partonic_kernels import ir
from partonic_kernels.analysis.event import Event
from partonic_kernels.analysis.momentum import Momentum, Real

MISSING = "met"
"""Stands for the missing transverse momentum, as a number or in place of a particle."""


def _of_sum(quantity: str) -> Callable[[Sequence[Momentum]], Real]:
    return lambda momenta: getattr(sum(momenta), quantity)


def _power(base: Real, exponent: Real) -> Real:
    """As in NumPy, a plain number outside the domain gives NaN rather than an error."""
    if isinstance(exponent, ir.Value):
        return np.exp(exponent * np.log(base))
    return np.power(base, exponent) if np.isfinite(exponent).all() else base * math.nan


def _transverse_mass(momenta: Sequence[Momentum]) -> Real:
    if len(momenta) == 1:
        return momenta[0].mt
    total = sum(momenta[1:], momenta[0])
    return np.sqrt(np.maximum(sum(momentum.mt for momentum in momenta) ** 2 - total.pt2, 0.0))


OF_SYSTEMS: dict[str, Callable[[Sequence[Momentum]], Real]] = {
    **{
        name.lower(): _of_sum(name)
        for name in ("E", "px", "py", "pz", "p", "pt", "et", "eta", "y", "phi", "m")
    },
    "mt": _transverse_mass,
}
OF_PAIRS: dict[str, Callable[[Momentum, Momentum], Real]] = {
    "dr": Momentum.dr,
    "dry": Momentum.dry,
    "dphi": Momentum.dphi,
    "deta": lambda a, b: abs(a.eta - b.eta),
    "dy": lambda a, b: abs(a.y - b.y),
}
OF_LABELS: dict[str, Callable[[Sequence[Momentum]], Real]] = {
    "ht": lambda momenta: sum((momentum.pt for momentum in momenta), 0.0),
    "count": lambda momenta: float(len(momenta)),
}
"""These take all the particles that their arguments match at once."""
OF_EVENTS: dict[str, Callable[[Event], Real]] = {
    "HT": attrgetter("HT"),
    "ET": lambda event: sum(momentum.et for momentum in event.outgoing),
    "shat": attrgetter("shat"),
    MISSING: attrgetter("missing.E"),
    "clustering": lambda event: event.clustering(),
}
CONSTANTS = {"pi": math.pi}
FUNCTIONS: dict[str, Any] = {
    "abs": np.absolute,
    "sqrt": np.sqrt,
    "log": np.log,
    "exp": np.exp,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "sinh": np.sinh,
    "cosh": np.cosh,
    "tanh": np.tanh,
    "min": np.minimum,
    "max": np.maximum,
}
ARITHMETIC: dict[str, Any] = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "**": _power}
COMPARISONS: dict[str, Any] = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
}
LOGIC: dict[str, Any] = {"and": np.logical_and, "or": np.logical_or, "not": np.logical_not}
