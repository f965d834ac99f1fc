"""The values of a model's formulas, which are written in Python's syntax and interpreted here, not run."""

import ast
import cmath
import contextlib
import functools
import operator
from collections.abc import Callable, Mapping
from typing import Any

from partonic_kernels.errors import InputError
from partonic_kernels.model.definition import Function

CANCELLED = 2e-15


def _add(a: complex, b: complex) -> complex:
    """Terms that cancel to within rounding give zero, so that a coupling which vanishes is known to."""
    return a + b if abs(a + b) > CANCELLED * abs(a) or not cmath.isfinite(a + b) else 0.0


_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: _add,
    ast.Sub: lambda a, b: _add(a, -b),
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
CMATH = "sqrt exp log log10 sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh phase"
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(cmath, name) for name in CMATH.split()},
    "abs": abs,
    "complex": complex,
    "float": float,
    "max": max,
    "min": min,
    "pow": pow,
    "complexconjugate": lambda z: z.conjugate(),
    "re": lambda z: z.real,
    "im": lambda z: z.imag,
}
CONSTANTS = {"pi": cmath.pi, "e": cmath.e}


@functools.lru_cache(maxsize=16384)
def syntax_tree(formula: str) -> ast.expr:
    try:
        return ast.parse(formula.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise InputError(f"cannot read the formula {formula[:60]!r}") from None


def names_in(formula: str) -> set[str]:
    return {node.id for node in ast.walk(syntax_tree(formula)) if isinstance(node, ast.Name)}


class Values:
    """Parameter values: those given, and the derived ones, each computed when it is first needed."""

    def __init__(
        self, given: Mapping[str, complex], derived: Mapping[str, str], functions: Mapping[str, Function]
    ) -> None:
        self._known = dict(given)
        self._derived = derived
        self._functions = functions

    def __getitem__(self, name: str) -> complex:
        if name not in self._known:
            if name not in self._derived:
                raise InputError(f"the model uses the parameter {name!r} but does not define it")
            self._known[name] = self.of(self._derived[name], name)
        return self._known[name]

    def defined(self) -> dict[str, complex]:
        """All that have a value. One that nothing uses may have none, such as a ratio of vanishing masses."""
        for name in self._derived:
            with contextlib.suppress(InputError):
                self[name]
        return dict(self._known)

    def of(self, formula: str, name: str) -> complex:
        """The value of `formula`, as a float if it is real. Errors call it `name`."""
        try:
            value: complex = self._evaluate(syntax_tree(formula), {})
        except InputError:
            raise
        except (ArithmeticError, ValueError, TypeError, RecursionError) as error:
            raise InputError(f"{name} = {formula[:60]} has no value with these parameters: {error}") from None
        if not cmath.isfinite(value):
            raise InputError(f"{name} = {formula[:60]} is not finite with these parameters")
        return value

    def _evaluate(self, node: ast.expr, local: Mapping[str, Any]) -> Any:
        value = self._interpret(node, local)
        return value.real if isinstance(value, complex) and value.imag == 0 else value

    def _interpret(self, node: ast.expr, local: Mapping[str, Any]) -> Any:
        def value(child: ast.expr) -> Any:
            return self._evaluate(child, local)

        match node:
            case ast.Constant(int() | float() | complex() as number):
                return complex(number)
            case ast.Name(name):
                return local[name] if name in local else self[name]
            case ast.BinOp():
                chain = []  # Long sums nest to the left, deeper than the stack goes.
                while isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
                    chain.append(node)
                    node = node.left
                if chain:
                    total = value(node)
                    for link in reversed(chain):
                        total = _OPERATORS[type(link.op)](total, value(link.right))
                    return total
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](value(operand))
            case ast.Compare(left, [op], [right]) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](value(left), value(right))
            case ast.BoolOp(op, operands):
                return (all if isinstance(op, ast.And) else any)(map(value, operands))
            case ast.IfExp(test, body, otherwise):
                return value(body if value(test) else otherwise)
            case ast.Attribute(ast.Name("cmath" | "math"), name) if name in CONSTANTS:
                return CONSTANTS[name]
            case ast.Attribute(owner, "real" | "imag" as part):
                return getattr(value(owner), part)
            case ast.Call(ast.Attribute(owner, "conjugate"), []):
                return value(owner).conjugate()
            case ast.Call(ast.Name(name) | ast.Attribute(ast.Name("cmath" | "math"), name), arguments, []):
                if name in _FUNCTIONS:
                    return _FUNCTIONS[name](*map(value, arguments))
                if name in self._functions:
                    function = self._functions[name]
                    bound = dict(zip(function.arguments, map(value, arguments), strict=True))
                    return self._evaluate(syntax_tree(function.formula), bound)
        raise InputError(f"the model's formulas use {ast.unparse(node)[:60]!r}, which is not supported")
