"""Finding a value's place in a sorted table."""

from partonic_kernels import ir
from partonic_kernels.ir import Scalar


def interval(knots: ir.Array, value: Scalar, count: int, first: Scalar = 0) -> Scalar:
    """The last i in [first, first + count) with `knots[i] <= value`; `first` if none, or for NaN."""
    while count > 1:
        half = count // 2
        first = ir.where(knots[first + half] <= value, first + half, first)
        count -= half
    return first
