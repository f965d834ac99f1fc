"""Elementary functions of F64 values, traced as range reduction and a Taylor series.

They have no branches, so they vectorise, and they are good to a few units in the last place.
"""

import math
from collections.abc import Sequence

from partonic_kernels.ir.functions import bitcast, cast, clip, fabs, maximum, minimum, sqrt, where
from partonic_kernels.ir.graph import Scalar, Value
from partonic_kernels.ir.types import F64, I32, I64

# Adding this rounds to an integer, which then stands in the low bits of the sum.
_ROUND = 1.5 * 2.0**52
# The leading parts end in zero bits, so that their products with small integers are exact.
_LN2 = (6.93147180369123816490e-01, 1.90821492927058770002e-10)
_HALF_PI = (1.57079632673412561417e00, 6.07710050630396597660e-11, 2.02226624879595063154e-21)


def _polynomial(x: Scalar, coefficients: Sequence[float]) -> Scalar:
    total: Scalar = 0.0
    for coefficient in reversed(coefficients):
        total = total * x + coefficient
    return total


def _traced(x: Scalar) -> Value:
    assert isinstance(x, Value)
    return x


def _reduced(x: Scalar, period: Sequence[float]) -> tuple[Value, Scalar]:
    """The integer n and the remainder r in x = n * sum(period) + r."""
    shifted = _traced(x * (1 / sum(period)) + _ROUND)
    for part in period:
        x = x - (shifted - _ROUND) * part
    return _traced(cast(bitcast(shifted, I64), I32)), x


def _power_of_two(n: Scalar) -> Value:
    return bitcast(_traced(cast(n + 1023, I64)) << 52, F64)


def exp(x: Scalar) -> Scalar:
    if not isinstance(x, Value):
        return math.exp(x)
    n, r = _reduced(minimum(maximum(x, -746.0), 710.0), _LN2)
    series = _polynomial(r, [1 / math.factorial(k) for k in range(14)])
    return series * _power_of_two(n >> 1) * _power_of_two(n - (n >> 1))


def log(x: Scalar) -> Scalar:
    if not isinstance(x, Value):
        return math.log(x)
    subnormal = x < 2.0**-1022
    bits = bitcast(_traced(where(subnormal, x * 2.0**54, x)), I64)
    exponent = _traced(bits - 0x3FE6A09E667F3BCD) >> 52  # leaves a mantissa in [sqrt(1/2), sqrt(2))
    mantissa = bitcast(_traced(bits - (exponent << 52)), F64)
    n = cast(cast(exponent, I32) - where(subnormal, 54, 0), F64)
    s = (mantissa - 1) / (mantissa + 1)
    series = s * _polynomial(s * s, [2 / (2 * k + 1) for k in range(11)])
    special = where(x == 0, -math.inf, where(x < 0, math.nan, x))
    return where((x > 0) & (x < math.inf), n * _LN2[0] + (n * _LN2[1] + series), special)


def log1p(x: Scalar) -> Scalar:
    if not isinstance(x, Value):
        return math.log1p(x)
    u = 1 + x
    return where((x == math.inf) | (u == 1), x, log(u) * (x / (u - 1)))


def power(x: Scalar, y: Scalar) -> Scalar:
    """x**y. Unless y is a small plain integer, x must not be negative and the error grows as |y log x|."""
    if isinstance(y, Value) or abs(y) > 64 or 2 * y != int(2 * y):
        return exp(y * log(x))
    if y < 0:
        return 1.0 / power(x, -y)
    if y != int(y):
        return sqrt(x) * power(x, y - 0.5)
    if y < 2:
        return x if y else 1.0
    root = power(x, y // 2)
    return root * root * power(x, y % 2)


def sincos(x: Scalar) -> tuple[Scalar, Scalar]:
    """sin x and cos x, for |x| up to 1e6."""
    if not isinstance(x, Value):
        return math.sin(x), math.cos(x)
    n, r = _reduced(x, _HALF_PI)
    sine = r * _polynomial(r * r, [(-1) ** k / math.factorial(2 * k + 1) for k in range(9)])
    cosine = _polynomial(r * r, [(-1) ** k / math.factorial(2 * k) for k in range(9)])
    odd = (n & 1) == 1
    sine, cosine = where(odd, cosine, sine), where(odd, sine, cosine)
    return where((n & 2) == 0, sine, -sine), where((_traced(n + 1) & 2) == 0, cosine, -cosine)


def sin(x: Scalar) -> Scalar:
    return sincos(x)[0]


def cos(x: Scalar) -> Scalar:
    return sincos(x)[1]


def tan(x: Scalar) -> Scalar:
    sine, cosine = sincos(x)
    return sine / cosine


def atan2(y: Scalar, x: Scalar) -> Scalar:
    """The angle of the finite point (x, y), in (-pi, pi]; 0 at the origin."""
    if not isinstance(x, Value) and not isinstance(y, Value):
        return math.atan2(y, x)
    steep = fabs(y) > fabs(x)
    low, high = where(steep, fabs(x), fabs(y)), where(steep, fabs(y), fabs(x))
    far, middle = low > high * math.tan(3 * math.pi / 16), low > high * math.tan(math.pi / 16)
    slope = where(far, 1.0, where(middle, math.tan(math.pi / 8), 0.0))
    t = (low - slope * high) / maximum(high + slope * low, 5e-324)
    angle = where(far, math.pi / 4, where(middle, math.pi / 8, 0.0))
    angle = angle + t * _polynomial(t * t, [(-1) ** k / (2 * k + 1) for k in range(12)])
    angle = where(steep, math.pi / 2 - angle, angle)
    angle = where(x < 0, math.pi - angle, angle)
    return where(y < 0, -angle, angle)


def atan(x: Scalar) -> Scalar:
    return atan2(minimum(maximum(x, -1e300), 1e300), 1.0)


def acos(x: Scalar) -> Scalar:
    return atan2(sqrt((1 - x) * (1 + x)), x)


def asin(x: Scalar) -> Scalar:
    return atan2(x, sqrt((1 - x) * (1 + x)))


def sinh(x: Scalar) -> Scalar:
    series = x * _polynomial(x * x, [1 / math.factorial(2 * k + 1) for k in range(8)])
    return where(fabs(x) < 0.5, series, (exp(x) - 1 / exp(x)) * 0.5)


def cosh(x: Scalar) -> Scalar:
    return (exp(x) + 1 / exp(x)) * 0.5


def tanh(x: Scalar) -> Scalar:
    bounded = where(fabs(x) > 20, clip(x, -20.0, 20.0), x)
    return sinh(bounded) / cosh(bounded)


def asinh(x: Scalar) -> Scalar:
    size = fabs(x)
    result = log1p(where(size > 1e8, 2 * size - 1, size + x * x / (1 + sqrt(1 + x * x))))
    return where(x < 0, -result, result)


Value.ufuncs.update(
    exp=exp,
    log=log,
    log10=lambda x: log(x) * (1 / math.log(10)),
    log1p=log1p,
    power=power,
    sin=sin,
    cos=cos,
    tan=tan,
    arctan2=atan2,
    arctan=atan,
    arccos=acos,
    arcsin=asin,
    sinh=sinh,
    cosh=cosh,
    tanh=tanh,
    arcsinh=asinh,
)
