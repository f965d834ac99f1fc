"""The interned expression graph: one node type, simplified as it is built.

Constants stay plain Python numbers, so `0.0 * x` is `0.0` and `x + 0.0` is `x` (a NaN in `x` is then lost).
Signs are moved outwards, so that expressions which differ only by a sign share their nodes. Nothing is
reassociated, but a back end may fuse a product into the sum that uses it.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, ClassVar, TypeAlias

import numpy as np

from partonic_kernels.ir.types import BOOL, DType


class Graph:
    """Nodes in the order of their creation, in nested blocks. That order is the order of execution."""

    def __init__(self) -> None:
        self.body: list[Value] = []
        self._blocks = [self.body]
        self._interned: list[dict[Hashable, Value]] = [{}]
        self._constants: dict[Hashable, Value] = {}
        self._count = 0

    def leaf(self, op: str, dtype: DType, attr: Any = None) -> Value:
        """A value that is valid everywhere and needs no instruction."""
        self._count += 1
        return Value(self, self._count, op, dtype, (), attr, self.body)

    def constant(self, number: Scalar, dtype: DType) -> Value:
        """`number` as a node of type `dtype`. A traced value must already have that type."""
        if isinstance(number, Value):
            if number.dtype is not dtype:
                raise TypeError(f"expected {dtype.name}, got {number.dtype.name}: use ir.cast")
            return number
        if not dtype.is_float and number != int(number):
            raise TypeError(f"{number!r} is no {dtype.name}: use ir.cast")
        exact = dtype.numpy.type(number).item()
        key = (dtype, repr(exact))
        if key not in self._constants:
            self._constants[key] = self.leaf("const", dtype, exact)
        return self._constants[key]

    def effect(self, op: str, dtype: DType, *args: Value, attr: Any = None) -> Value:
        """Append a node that is never merged with another."""
        block = self._blocks[-1]
        for arg in args:
            if arg.block is not block and not any(arg.block is outer for outer in self._blocks):
                raise ValueError("a value is used outside the loop or `when` block that made it")
        self._count += 1
        node = Value(self, self._count, op, dtype, args, attr, block)
        block.append(node)
        return node

    def pure(self, op: str, dtype: DType, *args: Value, attr: Hashable = None) -> Value:
        """The node for this expression, reused if this block or one around it has it."""
        key = (op, dtype.name, attr, *[arg.id for arg in args])
        for table in self._interned:
            if (node := table.get(key)) is not None:
                return node
        node = self._interned[-1][key] = self.effect(op, dtype, *args, attr=attr)
        return node

    def enter(self, owner: Value) -> None:
        owner.body = []
        self._blocks.append(owner.body)
        self._interned.append({})

    def leave(self) -> None:
        self._blocks.pop()
        self._interned.pop()


class Value:
    """A traced scalar, one per event. Both operands of an operator have one type; numbers adopt it.

    `&`, `|`, `^` and `~` serve for booleans and bits. `//` and `%` are for integers that are not negative.
    Unsigned integers wrap around; signed ones must not overflow.
    """

    __slots__ = ("args", "attr", "block", "body", "dtype", "graph", "id", "op")

    ufuncs: ClassVar[dict[str, Callable[..., Any]]] = {}
    """What NumPy's functions do with traced values, by name."""

    def __init__(
        self,
        graph: Graph,
        number: int,
        op: str,
        dtype: DType,
        args: tuple[Value, ...],
        attr: Any,
        block: list[Value],
    ) -> None:
        self.graph = graph
        self.id = number
        self.op = op
        self.dtype = dtype
        self.args = args
        self.attr = attr
        self.block = block
        self.body: list[Value] | None = None

    def __repr__(self) -> str:
        return f"<{self.op} {self.dtype.name} #{self.id}>"

    def __hash__(self) -> int:
        return self.id

    def __bool__(self) -> bool:
        raise TypeError("a traced value has no truth value: use where(), & and | in place of if, and, or")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any) -> Any:
        if method != "__call__" or ufunc.__name__ not in self.ufuncs:
            raise TypeError(f"numpy.{ufunc.__name__} cannot be traced")
        return self.ufuncs[ufunc.__name__](
            *(x if isinstance(x, Value) else np.asarray(x).item() for x in inputs)
        )

    def __add__(self, other: Scalar) -> Scalar:
        return _add(self, other, False)

    __radd__ = __add__

    def __sub__(self, other: Scalar) -> Scalar:
        return _add(self, other, True)

    def __rsub__(self, other: float) -> Scalar:
        return _add(-self, other, False) if self.dtype.is_float else binary("sub", other, self)

    def __neg__(self) -> Value:
        if not self.dtype.is_float:
            return binary("sub", 0, self)
        return self.args[0] if self.op == "neg" else self.graph.pure("neg", self.dtype, self)

    def __mul__(self, other: Scalar) -> Scalar:
        return _multiply(self, other)

    __rmul__ = __mul__

    def __truediv__(self, other: Scalar) -> Scalar:
        return _divide(self, other)

    def __rtruediv__(self, other: float) -> Scalar:
        return _divide(other, self)

    def __pow__(self, other: Scalar) -> Scalar:
        result: Scalar = self.ufuncs["power"](self, other)
        return result

    def __rpow__(self, other: float) -> Scalar:
        result: Scalar = self.ufuncs["power"](other, self)
        return result

    def __abs__(self) -> Value:
        if not self.dtype.is_float:
            return self.graph.pure("select", self.dtype, self < 0, -self, self)
        return self.graph.pure("abs", self.dtype, _unsigned(self)[1])

    def __floordiv__(self, other: Scalar) -> Value:
        return binary("quot", self, other)

    def __mod__(self, other: Scalar) -> Value:
        return binary("rem", self, other)

    def __and__(self, other: Scalar) -> Value:
        return binary("and", self, other)

    __rand__ = __and__

    def __or__(self, other: Scalar) -> Value:
        return binary("or", self, other)

    __ror__ = __or__

    def __xor__(self, other: Scalar) -> Value:
        return binary("xor", self, other)

    __rxor__ = __xor__

    def __invert__(self) -> Value:
        return binary("xor", self, (~np.zeros((), self.dtype.numpy)).item())

    def __lshift__(self, other: Scalar) -> Value:
        return binary("shl", self, other)

    def __rlshift__(self, other: int) -> Value:
        return binary("shl", other, self)

    def __rshift__(self, other: Scalar) -> Value:
        return binary("shr", self, other)

    def __rrshift__(self, other: int) -> Value:
        return binary("shr", other, self)

    def __lt__(self, other: Scalar) -> Value:
        return binary("lt", self, other, BOOL)

    def __le__(self, other: Scalar) -> Value:
        return binary("le", self, other, BOOL)

    def __gt__(self, other: Scalar) -> Value:
        return binary("lt", other, self, BOOL)

    def __ge__(self, other: Scalar) -> Value:
        return binary("le", other, self, BOOL)

    def __eq__(self, other: Scalar) -> Value:  # type: ignore[override]
        return binary("eq", self, other, BOOL)

    def __ne__(self, other: Scalar) -> Value:  # type: ignore[override]
        return ~(self == other)


Scalar: TypeAlias = Value | float
"""A traced value or a plain number (int and bool included). Every function here takes both."""


def is_zero(x: Scalar) -> bool:
    """Whether `x` is known to vanish at the time of tracing."""
    return not isinstance(x, Value) and x == 0


def binary(op: str, a: Scalar, b: Scalar, dtype: DType | None = None) -> Value:
    """The node `op(a, b)`, of which at least one operand is traced."""
    traced = a if isinstance(a, Value) else b
    assert isinstance(traced, Value)
    graph = traced.graph
    operands = graph.constant(a, traced.dtype), graph.constant(b, traced.dtype)
    return graph.pure(op, dtype or traced.dtype, *operands)


def _unsigned(x: Value) -> tuple[bool, Value]:
    return (True, x.args[0]) if x.op == "neg" else (False, x)


def _operand(like: Value, x: Scalar) -> tuple[bool, Value]:
    if not isinstance(x, Value) and like.dtype.is_float and x < 0:
        return True, like.graph.constant(-x, like.dtype)
    return _unsigned(like.graph.constant(x, like.dtype))


def _add(a: Value, b: Scalar, subtract: bool) -> Scalar:
    if is_zero(b):
        return a
    if not a.dtype.is_float:
        return binary("sub" if subtract else "add", a, b)
    (minus_x, x), (minus_y, y) = _unsigned(a), _operand(a, b)
    minus_y ^= subtract
    if x is y and minus_x != minus_y:
        return 0.0
    if y.id < x.id:
        x, y, minus_x, minus_y = y, x, minus_y, minus_x
    node = a.graph.pure("add" if minus_x == minus_y else "sub", a.dtype, x, y)
    return -node if minus_x else node


def _multiply(a: Value, b: Scalar) -> Scalar:
    if a.dtype is BOOL:
        raise TypeError("booleans are not multiplied: use where() or &")
    if not isinstance(b, Value):
        if b == 0:
            return 0.0 if a.dtype.is_float else 0
        if abs(b) == 1:
            return a if b == 1 else -a
    (minus_x, x), (minus_y, y) = _unsigned(a), _operand(a, b)
    node = a.graph.pure("mul", a.dtype, *((x, y) if x.id < y.id else (y, x)))
    return -node if minus_x != minus_y else node


def _divide(a: Scalar, b: Scalar) -> Scalar:
    if is_zero(a):
        return 0.0
    if not isinstance(b, Value) and b == 1:
        return a
    node = binary("div", a, b)
    if not node.dtype.is_float:
        raise TypeError("integers are divided with //")
    return node
