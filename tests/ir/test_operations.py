"""Every operation against NumPy, through one function."""

import operator

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from partonic_kernels import ir


def evaluate(backend, function, *arrays):
    k = ir.Kernel("check")
    result = function(*(k.input(f"x{n}", ir.DType(a.dtype.name))[k.index] for n, a in enumerate(arrays)))
    dtype = result.dtype if isinstance(result, ir.Value) else ir.F64
    k.output("y", dtype)[k.index] = result
    y = backend.xp.empty(len(arrays[0]), dtype.numpy)
    backend.compile(k)(len(y), y=y, **{f"x{n}": backend.xp.asarray(a) for n, a in enumerate(arrays)})
    return backend.to_host(y)


RNG = np.random.default_rng(1)
UNIT = RNG.uniform(-1, 1, 1001)
WIDE = np.concatenate([UNIT * 30, UNIT * 1e-9, [0.0]])
POSITIVE = np.concatenate([10.0 ** (UNIT * 300), 1 + UNIT * 1e-3, [5e-324, 1e-310, 1.0]])
SPECIAL = np.array([np.nan, np.inf, -np.inf, 0.0, -1.0])


@pytest.mark.parametrize(
    ("name", "x"),
    [
        ("exp", np.concatenate([WIDE, UNIT * 700, SPECIAL, [800.0, -800.0]])),
        ("log", np.concatenate([POSITIVE, SPECIAL])),
        ("log10", POSITIVE),
        ("log1p", np.concatenate([POSITIVE, UNIT, SPECIAL])),
        ("sqrt", np.concatenate([POSITIVE, SPECIAL])),
        ("sin", np.concatenate([WIDE, UNIT * 1e5])),
        ("cos", np.concatenate([WIDE, UNIT * 1e5])),
        ("tan", WIDE),
        ("arctan", np.concatenate([WIDE, UNIT, SPECIAL])),
        ("arcsin", UNIT),
        ("arccos", UNIT),
        ("sinh", np.concatenate([WIDE, UNIT])),
        ("cosh", WIDE),
        ("tanh", np.concatenate([WIDE, SPECIAL])),
        ("arcsinh", np.concatenate([WIDE, POSITIVE, SPECIAL])),
        ("floor", WIDE),
        ("absolute", WIDE),
    ],
)
def test_function_of_one_variable(backend, name, x):
    function = getattr(np, name)
    with np.errstate(all="ignore"):
        expected = function(x)
    np.testing.assert_allclose(evaluate(backend, function, x), expected, rtol=1e-15)


def test_angle_in_every_quadrant(backend):
    y = np.concatenate([UNIT, [0, 0, 0, 1, -1]])
    x = np.concatenate([UNIT[::-1], [0, 1, -1, 0, 0]])
    np.testing.assert_allclose(evaluate(backend, ir.atan2, y, x), np.arctan2(y, x), rtol=1e-15)


@pytest.mark.parametrize("exponent", [0, 1, 5, -3, 0.5, -1.5, 0.3])
def test_power(backend, exponent):
    x = 10.0 ** (3 * UNIT)
    np.testing.assert_allclose(evaluate(backend, lambda v: v**exponent, x), x**exponent, rtol=2e-15)


@pytest.mark.parametrize("dtype", ["int32", "int64", "uint8", "uint32", "uint64"])
def test_integer_operators(backend, dtype):
    def mixed(a, b):
        return (((a + b) * 3 - b) ^ (a << 2)) + (a >> 1) + a // b + a % b + (~a & b | 5)

    top = min(np.iinfo(dtype).max, 2**63) if dtype[0] == "u" else 2**20
    a, b = RNG.integers(1, top, (2, 77), dtype=dtype)
    np.testing.assert_array_equal(evaluate(backend, mixed, a, b), mixed(a, b))


@pytest.mark.parametrize("compare", ["lt", "le", "gt", "ge", "eq", "ne"])
def test_comparisons_with_nan(backend, compare):
    a, b = (grid.ravel() for grid in np.meshgrid(SPECIAL, SPECIAL))
    function = getattr(operator, compare)
    np.testing.assert_array_equal(evaluate(backend, function, a, b), function(a, b))


@pytest.mark.parametrize("old", ir.DType)
def test_casts(backend, old):
    def through_each_type(v):
        return sum(ir.cast(ir.cast(v, new), ir.F64) for new in ir.DType)

    x = np.linspace(0, 200, 33).astype(old.numpy)
    expected = sum(x.astype(new.numpy).astype(float) for new in ir.DType)
    np.testing.assert_array_equal(evaluate(backend, through_each_type, x), expected)


def test_rounded_product_is_not_fused(backend):
    product = UNIT * UNIT[::-1]
    remainder = evaluate(
        backend, lambda a, b, c: ir.rounded_product(a, b) - c, UNIT, UNIT[::-1].copy(), product
    )
    assert not remainder.any()


def test_clip_makes_nan_safe(backend):
    np.testing.assert_array_equal(evaluate(backend, lambda v: ir.clip(v, 0.0, 9.0), SPECIAL), [0, 9, 0, 0, 0])


EXPRESSIONS = st.recursive(
    st.sampled_from(["x", "y", 0.0, 1.0, -1.0, 2.0, -3.0]),
    lambda inner: (
        st.tuples(st.sampled_from([operator.add, operator.sub, operator.mul]), inner, inner)
        | st.tuples(st.just(operator.neg), inner)
    ),
    max_leaves=12,
)


@given(EXPRESSIONS)
def test_simplification_keeps_values(backend, expression):
    def apply(tree, x, y):
        if isinstance(tree, tuple):
            return tree[0](*(apply(branch, x, y) for branch in tree[1:]))
        return {"x": x, "y": y}.get(tree, tree)

    x, y = np.arange(-4.0, 5), np.array([3.0, -1, 4, 1, -5, 2, -2, 6, 0])
    result = evaluate(backend, lambda a, b: apply(expression, a, b), x, y)
    np.testing.assert_array_equal(result, apply(expression, x, y) + 0 * x)


def test_equal_expressions_share_a_node():
    k = ir.Kernel("shared")
    x, y = k.scalar("x", ir.F64), k.scalar("y", ir.F64)
    assert (x - y) * -x is x * (y - x)


def test_mistakes_are_named():
    k = ir.Kernel("wrong")
    x = k.scalar("x", ir.F64)
    with pytest.raises(TypeError, match="use ir\\.cast"):
        x + k.index
    with pytest.raises(TypeError, match="no truth value"):
        bool(x > 0)
    for _ in k.range(2):
        inner = x * x
    with pytest.raises(ValueError, match="outside the loop"):
        inner + 1
