"""Operations that the hardware has. On plain numbers each is evaluated at once."""

import math
import operator

import numpy as np

from partonic_kernels.ir.graph import Scalar, Value, binary
from partonic_kernels.ir.types import BOOL, F64, I32, DType


def cast(x: Scalar, dtype: DType) -> Scalar:
    """Convert as C does. NaN, or a float out of an integer's range, gives an arbitrary integer."""
    if not isinstance(x, Value):
        number: float = np.asarray(x).astype(dtype.numpy).item()
        return number
    if x.dtype is dtype:
        return x
    return x != 0 if dtype is BOOL else x.graph.pure("cast", dtype, x)


def bitcast(x: Value, dtype: DType) -> Value:
    """The same bits, read as another type of the same size."""
    if x.dtype.bits != dtype.bits:
        raise TypeError(f"{x.dtype.name} and {dtype.name} differ in size")
    return x.graph.pure("bitcast", dtype, x)


def where(condition: Scalar, a: Scalar, b: Scalar) -> Scalar:
    """`a if condition else b`. Both are evaluated. Two plain numbers give F64, I32 or BOOL by their type."""
    if not isinstance(condition, Value):
        return a if condition else b
    if isinstance(a, Value):
        dtype = a.dtype
    elif isinstance(b, Value):
        dtype = b.dtype
    else:
        dtype = F64 if isinstance(a + b, float) else BOOL if isinstance(a, bool) else I32
    graph = condition.graph
    first, second = graph.constant(a, dtype), graph.constant(b, dtype)
    return (
        a if first is second else graph.pure("select", dtype, graph.constant(condition, BOOL), first, second)
    )


def minimum(a: Scalar, b: Scalar) -> Scalar:
    """The smaller one; `a` if either is NaN."""
    return where(b < a, b, a)


def maximum(a: Scalar, b: Scalar) -> Scalar:
    """The larger one; `a` if either is NaN."""
    return where(b > a, b, a)


def clip(x: Scalar, low: Scalar, high: Scalar) -> Scalar:
    """`x` held within the bounds. NaN becomes `low`, so that the result is safe to index with."""
    return minimum(maximum(low, x), high)


def fabs(x: Scalar) -> Scalar:
    """`abs`, with a type that checkers can follow."""
    return x.__abs__()


def isfinite(x: Scalar) -> Scalar:
    return fabs(x) < math.inf


def sqrt(x: Scalar) -> Scalar:
    return x.graph.pure("sqrt", x.dtype, x) if isinstance(x, Value) else math.sqrt(x)


def rsqrt(x: Scalar) -> Scalar:
    """1 / sqrt(x) to about one unit in the last place; on a GPU it costs less than either step."""
    return x.graph.pure("rsqrt", x.dtype, x) if isinstance(x, Value) else 1 / math.sqrt(x)


def floor(x: Scalar) -> Scalar:
    """The result keeps the floating-point type."""
    return x.graph.pure("floor", x.dtype, x) if isinstance(x, Value) else float(math.floor(x))


def rounded_product(a: Scalar, b: Scalar) -> Scalar:
    """`a * b`, never fused into a sum, so that it is rounded as NumPy rounds it."""
    return binary("rmul", a, b) if isinstance(a, Value) or isinstance(b, Value) else a * b


Value.ufuncs.update(
    add=operator.add,
    subtract=operator.sub,
    multiply=operator.mul,
    divide=operator.truediv,
    negative=operator.neg,
    absolute=operator.abs,
    square=lambda x: x * x,
    less=operator.lt,
    less_equal=operator.le,
    greater=operator.gt,
    greater_equal=operator.ge,
    equal=operator.eq,
    not_equal=operator.ne,
    logical_and=operator.and_,
    logical_or=operator.or_,
    logical_not=operator.invert,
    bitwise_and=operator.and_,
    bitwise_or=operator.or_,
    minimum=minimum,
    maximum=maximum,
    isfinite=isfinite,
    sqrt=sqrt,
    floor=floor,
    hypot=lambda x, y: sqrt(x * x + y * y),
)
