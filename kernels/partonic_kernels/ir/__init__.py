"""The expression graph. Physics is a plain function of scalars; calling it on traced ones records it."""

from partonic_kernels.ir.elementary import (
    acos,
    asin,
    asinh,
    atan,
    atan2,
    cos,
    cosh,
    exp,
    log,
    log1p,
    power,
    sin,
    sincos,
    sinh,
    tan,
    tanh,
)
from partonic_kernels.ir.functions import (
    bitcast,
    cast,
    clip,
    fabs,
    floor,
    isfinite,
    maximum,
    minimum,
    rounded_product,
    rsqrt,
    sqrt,
    where,
)
from partonic_kernels.ir.graph import Scalar, Value, is_zero
from partonic_kernels.ir.kernel import Array, Kernel, Local, Scratch, Team, Variable
from partonic_kernels.ir.types import BOOL, F32, F64, I32, I64, U8, U32, U64, DType

__all__ = [
    "BOOL", "F32", "F64", "I32", "I64", "U8", "U32", "U64",
    "Array", "DType", "Kernel", "Local", "Scalar", "Scratch", "Team", "Value", "Variable",
    "acos", "asin", "asinh", "atan", "atan2", "bitcast", "cast", "clip", "cos", "cosh", "exp", "fabs",
    "floor", "is_zero", "isfinite", "log", "log1p", "maximum", "minimum", "power", "rounded_product",
    "rsqrt", "sin", "sincos", "sinh", "sqrt", "tan", "tanh", "where",
]  # fmt: skip
