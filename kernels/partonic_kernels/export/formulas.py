"""A model's formulas in C. They compute what `model.formulas.Values` does, with runtime/arithmetic.h."""

import ast
from collections.abc import Mapping

from partonic_kernels.export import c_syntax
from partonic_kernels.model.definition import Definition
from partonic_kernels.model.formulas import CMATH, CONSTANTS, syntax_tree

_OPERATORS: dict[type, str] = {
    ast.Add: "add({}, {})",
    ast.Sub: "add({}, -{})",
    ast.Mult: "({} * {})",
    ast.Div: "({} / {})",
    ast.Pow: "power({}, {})",
    ast.USub: "(-{})",
    ast.UAdd: "{}",
    ast.Not: "({} == 0)",
    ast.Eq: "({} == {})",
    ast.NotEq: "({} != {})",
    ast.Lt: "(creal({}) < creal({}))",
    ast.LtE: "(creal({}) <= creal({}))",
    ast.Gt: "(creal({}) > creal({}))",
    ast.GtE: "(creal({}) >= creal({}))",
}
_UNARY = {name: f"c{name}(plain({{}}))" for name in CMATH.split()} | {
    "log10": "(clog(plain({})) / M_LN10)",
    "phase": "carg(plain({}))",
    "abs": "cabs({})",
    "complex": "{}",
    "float": "{}",
    "complexconjugate": "conj({})",
    "re": "creal({})",
    "im": "cimag({})",
}
_BINARY = {
    "complex": "({} + I * {})",
    "max": "fmax(creal({}), creal({}))",
    "min": "fmin(creal({}), creal({}))",
    "pow": "power({}, {})",
    "log": "(clog(plain({})) / clog(plain({})))",
}
_UNDEFINED = "NAN"
"""For what Python refuses. Only a formula that the model does not need can hold it."""


class Formulas:
    """Expressions over the array `p` of all named parameters, the inputs first."""

    def __init__(self, definition: Definition) -> None:
        self._definition = definition
        self.places = {entry.name: place for place, entry in enumerate(definition.inputs)}
        self.derived: dict[str, str] = {}
        """The expression of each derived parameter, after those that it needs."""
        for name in definition.derived:
            self._parameter(name)

    def __call__(self, formula: str) -> str:
        return self._expression(syntax_tree(formula), {})

    def _parameter(self, name: str) -> str:
        if name not in self.places:
            if name not in self._definition.derived:
                return _UNDEFINED
            self.places[name] = len(self.places)
            self.derived[name] = self(self._definition.derived[name])
        return f"p[{self.places[name]}]"

    def _call(self, name: str, arguments: list[str]) -> str:
        if len(arguments) == 1 and name in _UNARY:
            return _UNARY[name].format(*arguments)
        if len(arguments) > 1 and name in _BINARY:
            first, *others = arguments
            return _BINARY[name].format(first, self._call(name, others) if others[1:] else others[0])
        function = self._definition.functions.get(name)
        if function is None or len(function.arguments) != len(arguments):
            return _UNDEFINED
        bound = dict(zip(function.arguments, arguments, strict=True))
        return self._expression(syntax_tree(function.formula), bound)

    def _expression(self, node: ast.expr, local: Mapping[str, str]) -> str:
        def of(child: ast.expr) -> str:
            return self._expression(child, local)

        match node:
            case ast.Constant(int() | float() | complex() as number):
                return c_syntax.number(number)
            case ast.Name(name):
                return local.get(name) or self._parameter(name)
            case ast.BinOp():
                chain = []  # Long sums nest to the left, deeper than the stack goes.
                while isinstance(node, ast.BinOp):
                    chain.append(node)
                    node = node.left
                total = of(node)
                for link in reversed(chain):
                    total = _OPERATORS.get(type(link.op), _UNDEFINED).format(total, of(link.right))
                return total
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                return f"(number){_OPERATORS[type(op)].format(of(operand))}"
            case ast.Compare(left, [op], [right]) if type(op) in _OPERATORS:
                return f"(number){_OPERATORS[type(op)].format(of(left), of(right))}"
            case ast.BoolOp(op, operands):
                return f"(number)({(' && ' if isinstance(op, ast.And) else ' || ').join(map(of, operands))})"
            case ast.IfExp(test, body, otherwise):
                return f"({of(test)} ? {of(body)} : {of(otherwise)})"
            case ast.Attribute(ast.Name("cmath" | "math"), name) if name in CONSTANTS:
                return c_syntax.number(CONSTANTS[name])
            case ast.Attribute(owner, "real" | "imag" as part):
                return f"c{part}({of(owner)})"
            case ast.Call(ast.Attribute(owner, "conjugate"), []):
                return f"conj({of(owner)})"
            case ast.Call(ast.Name(name) | ast.Attribute(ast.Name("cmath" | "math"), name), arguments, []):
                return self._call(name, list(map(of, arguments)))
        return _UNDEFINED
