"""UFO's colour and Lorentz structures, such as `Gamma(3,2,-1)*ProjM(-1,1)`, multiplied out into monomials."""

import ast
import functools
from collections import Counter

from partonic_kernels.errors import InputError
from partonic_kernels.model.formulas import Values, syntax_tree
from partonic_kernels.model.model import Factor, Monomial, Structure

COLOUR_TENSORS = frozenset({("Identity", 2), ("T", 3), ("f", 3), ("d", 3)})
LORENTZ_TENSORS = frozenset(
    {(name, 2) for name in ("Identity", "Gamma5", "ProjM", "ProjP", "C", "Metric", "P")}
    | {("Gamma", 3), ("Sigma", 4), ("Epsilon", 4)}
)
_MAX_POWER = 8


class UnsupportedError(InputError):
    """A structure that Partonic cannot use. The text names the offending part."""


@functools.lru_cache(maxsize=4096)
def parse_structure(text: str, tensors: frozenset[tuple[str, int]]) -> Structure:
    """The sum that `text` stands for, with summed indices numbered -1, -2, ... in each monomial."""
    total: dict[tuple[Factor, ...], complex] = {}
    for coefficient, factors in _expand(syntax_tree(text), tensors):
        if any(n != 2 for n in _summed(factors).values()):
            raise UnsupportedError(f"the structure {text[:60]}, whose summed indices are not paired")
        renumbered = _renamed(factors, {old: -n for n, old in enumerate(_summed(factors), 1)})
        total[renumbered] = total.get(renumbered, 0) + coefficient
    return tuple(Monomial(complex(value), factors) for factors, value in total.items() if value != 0)


def _summed(factors: tuple[Factor, ...]) -> Counter[int]:
    return Counter(index for factor in factors for index in factor.indices if index < 0)


def _renamed(factors: tuple[Factor, ...], names: dict[int, int]) -> tuple[Factor, ...]:
    return tuple(Factor(name, tuple(names.get(i, i) for i in indices)) for name, indices in factors)


def _product(left: list[Monomial], right: list[Monomial]) -> list[Monomial]:
    product = []
    for a in left:
        for b in right:
            # An index that is already paired on one side is private to it, as in P(-1,1)**2 * P(-1,2)**2.
            spare = min([0, *_summed(a.factors), *_summed(b.factors)])
            sides = []
            for factors in (a.factors, b.factors):
                closed = [index for index, n in _summed(factors).items() if n == 2]
                sides.append(_renamed(factors, {old: spare - 1000 - n for n, old in enumerate(closed)}))
                spare -= len(closed)
            product.append(Monomial(a.coefficient * b.coefficient, sides[0] + sides[1]))
    return product


def _scaled(terms: list[Monomial], by: complex) -> list[Monomial]:
    return [Monomial(coefficient * by, factors) for coefficient, factors in terms]


def _number(node: ast.expr) -> complex:
    text = ast.unparse(node)
    try:
        return Values({}, {}, {}).of(text, "a factor")
    except InputError:
        name = ast.unparse(node.func) if isinstance(node, ast.Call) else text[:60]
        kind = "the tensor or form factor" if isinstance(node, ast.Call) else "the form factor"
        raise UnsupportedError(f"{kind} {name}") from None


def _expand(node: ast.expr, tensors: frozenset[tuple[str, int]]) -> list[Monomial]:
    tail: list[Monomial] = []
    while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
        tail[:0] = _scaled(_expand(node.right, tensors), 1 if isinstance(node.op, ast.Add) else -1)
        node = node.left
    match node:
        case ast.BinOp(left, ast.Mult(), right):
            head = _product(_expand(left, tensors), _expand(right, tensors))
        case ast.BinOp(left, ast.Div(), right):
            head = _scaled(_expand(left, tensors), 1 / _number(right))
        case ast.BinOp(left, ast.Pow(), ast.Constant(int(power))) if power <= _MAX_POWER:
            head = functools.reduce(_product, [_expand(left, tensors)] * power, [Monomial(1, ())])
        case ast.UnaryOp(ast.USub(), operand):
            head = _scaled(_expand(operand, tensors), -1)
        case ast.UnaryOp(ast.UAdd(), operand):
            head = _expand(operand, tensors)
        case ast.Call(ast.Name(name), indices) if (name, len(indices)) in tensors:
            head = [Monomial(1, (Factor(name, tuple(int(_number(i).real) for i in indices)),))]
        case _:
            head = [Monomial(_number(node), ())]
    return head + tail
