"""LHAPDF's cubic pieces: Hermite polynomials whose slope at a knot is the mean of the chords beside it."""

import numpy as np
from numpy.typing import NDArray

from partonic_kernels import ir
from partonic_kernels.analysis.search import interval
from partonic_kernels.ir import Scalar


def cubic_pieces(knots: NDArray[np.float64], values: NDArray[np.float64]) -> NDArray[np.float64]:
    """(..., intervals, 4): the coefficients of 1, t, t^2 and t^3, where t runs from 0 to 1 over an interval.

    `values` has the knots on its last axis. A repeated knot ends one curve and starts the next.
    """
    widths, rises = np.diff(knots), np.diff(values)
    chords = rises / np.where(widths > 0, widths, 1)
    left, right = chords.copy(), chords.copy()
    left[..., 1:] = np.where(widths[:-1] > 0, (chords[..., :-1] + chords[..., 1:]) / 2, chords[..., 1:])
    right[..., :-1] = np.where(widths[1:] > 0, (chords[..., :-1] + chords[..., 1:]) / 2, chords[..., :-1])
    left, right = left * widths, right * widths
    return np.stack([values[..., :-1], left, 3 * rises - 2 * left - right, left + right - 2 * rises], axis=-1)


def cubic(table: ir.Array, first: Scalar, t: Scalar) -> Scalar:
    """The piece whose four coefficients start at `first`."""
    return table[first] + t * (table[first + 1] + t * (table[first + 2] + t * table[first + 3]))


class Knots:
    """Knots of a positive variable, between which interpolation is in its logarithm."""

    def __init__(self, k: ir.Kernel, knots: NDArray[np.float64]) -> None:
        logs = np.log(knots)
        widths = np.diff(logs)
        self.intervals = len(widths)
        self.values = k.table(knots, ir.F64)
        self.logs = k.table(logs, ir.F64)
        self._inverse_widths = k.table(1 / np.where(widths > 0, widths, 1), ir.F64)

    def place(self, value: Scalar) -> tuple[Scalar, Scalar]:
        """The interval of `value`, and how far along it the value lies."""
        number = interval(self.values, value, self.intervals)
        return number, (ir.log(value) - self.logs[number]) * self._inverse_widths[number]
