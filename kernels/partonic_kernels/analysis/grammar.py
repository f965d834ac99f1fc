"""The parser of cuts, observables and scales, such as `60 < m(l+, l-) < 120` and `pt(j[0]) / HT`."""

import functools
import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from partonic_kernels.analysis import vocabulary as words
from partonic_kernels.errors import InputError, unknown

MAX_LENGTH = 600
MAX_DEPTH = 30

_SPELLINGS = str.maketrans(
    {
        "\N{MINUS SIGN}": "-",
        "\N{EN DASH}": "-",
        "≤": "<=",
        "≥": ">=",
        "^": "**",
        "\N{MULTIPLICATION SIGN}": "*",
    }
)
_NUMBER = r"(?:[0-9]+(?:_[0-9]+)*\.?[0-9]*|\.[0-9]+)(?:[eEdD][-+]?[0-9]+)?"


class Slot(NamedTuple):
    """A place for one particle."""

    name: str
    rank: int | None
    """Its place by falling pt, or None for each particle in turn."""
    repeat: int
    """How often the same name, without a rank, came before it in its function's arguments."""


class Measure(NamedTuple):
    """A function of particles, each argument being the sum of its slots; or with none, of the event."""

    name: str
    arguments: tuple[tuple[Slot, ...], ...]


class Operation(NamedTuple):
    name: str
    operands: tuple["Expression", ...]


Expression: TypeAlias = float | Measure | Operation


def is_condition(expression: Expression) -> bool:
    return isinstance(expression, Operation) and expression.name in (*words.COMPARISONS, *words.LOGIC)


def conjuncts(expression: Expression) -> list[Expression]:
    """The parts that `and` joins at the top of a cut. Each is a cut of its own, with its own matches."""
    if isinstance(expression, Operation) and expression.name == "and":
        return [part for operand in expression.operands for part in conjuncts(operand)]
    return [expression]


@functools.lru_cache(maxsize=1024)
def parse(text: str) -> Expression:
    if len(text) > MAX_LENGTH:
        raise InputError(f"an expression may have {MAX_LENGTH} characters, not {len(text)}")
    parser = _Parser(unicodedata.normalize("NFKC", text).translate(_SPELLINGS))
    expression = parser.alternatives()
    if parser.take("="):
        raise InputError("a single '=' is no comparison; use <, >, <=, >= or ==")
    if parser.take(r"(?i:[GMT]eV)\b"):
        raise InputError("numbers are in GeV and take no unit")
    parser.expect("$", "an operator or the end")
    return expression


class _Parser:
    def __init__(self, text: str) -> None:
        self._rest = text.strip()
        self._depth = 0

    def take(self, pattern: str) -> str | None:
        match = re.match(pattern, self._rest)
        if match is None:
            return None
        self._rest = self._rest[match.end() :].lstrip()
        return match[0]

    def expect(self, pattern: str, what: str) -> str:
        if (found := self.take(pattern)) is None:
            raise InputError(f"expected {what} at {repr(self._rest[:20]) if self._rest else 'the end'}")
        return found

    def _nested(self, rule: Callable[[], Expression]) -> Expression:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise InputError(f"an expression may be nested {MAX_DEPTH} deep")
        expression = rule()
        self._depth -= 1
        return expression

    def alternatives(self) -> Expression:
        left = self._conjunction()
        while self.take(r"(?i:or)\b|\|\|"):
            left = _operation("or", left, self._conjunction())
        return left

    def _conjunction(self) -> Expression:
        left = self._comparison()
        while self.take(r"(?i:and)\b|&&"):
            left = _operation("and", left, self._comparison())
        return left

    def _comparison(self) -> Expression:
        if self.take(r"(?i:not)\b"):
            return _operation("not", self._nested(self._comparison))
        left, links = self._sum(), []
        while symbol := self.take("[<>]=?|[=!]="):
            right = self._sum()
            links.append(_operation(symbol, left, right))
            left = right
        return functools.reduce(functools.partial(_operation, "and"), links) if links else left

    def _sum(self) -> Expression:
        left = self._product()
        while symbol := self.take("[-+]"):
            left = _operation(symbol, left, self._product())
        return left

    def _product(self) -> Expression:
        left = self._factor()
        while symbol := self.take("[*/]"):
            left = _operation(symbol, left, self._factor())
        return left

    def _factor(self) -> Expression:
        if symbol := self.take("[-+]"):
            return _operation(symbol, 0.0, self._nested(self._factor))
        base = self._atom()
        return _operation("**", base, self._nested(self._factor)) if self.take(r"\*\*") else base

    def _atom(self) -> Expression:
        if number := self.take(_NUMBER):
            return float(re.sub("[dD]", "e", number))
        if self.take(r"\("):
            inner = self._nested(self.alternatives)
            self.expect(r"\)", "')'")
            return inner
        if self.take(r"\|"):
            inner = self._nested(self._sum)
            self.expect(r"\|", "a closing '|'")
            return _operation("abs", inner)
        written = self.expect(r"[^\W\d]\w*", "a number or an observable")
        return self._call(written) if self.take(r"\(") else _name(written)

    def _call(self, written: str) -> Expression:
        name = written.lower()
        if name not in words.FUNCTIONS:
            return self._measure(written)
        operands = [self._nested(self._sum)]
        while self.take(","):
            operands.append(self._nested(self._sum))
        self.expect(r"\)", "')'")
        if words.FUNCTIONS[name].nin == 2 and len(operands) > 1:
            return functools.reduce(functools.partial(_operation, name), operands)
        if words.FUNCTIONS[name].nin == 2 or len(operands) > 1:
            raise InputError(f"{name} takes {'two or more numbers' if len(operands) == 1 else 'one number'}")
        return _operation(name, *operands)

    def _measure(self, written: str) -> Measure:
        name, known = written.lower(), [*words.OF_SYSTEMS, *words.OF_PAIRS, *words.OF_LABELS]
        if name not in known:
            raise unknown("observable", written, [*known, *words.FUNCTIONS])
        seen: Counter[str] = Counter()
        arguments = [[self._slot(seen)]]
        while not self.take(r"\)"):
            if self.take(","):
                arguments.append([])
            else:
                self.take(r"\+")
            arguments[-1].append(self._slot(seen, "a particle, ',' or ')'"))
        if name in words.OF_PAIRS and len(arguments) != 2:
            raise InputError(f"{name} takes two particles, as in {name}(j, j)")
        return Measure(name, tuple(map(tuple, arguments)))

    def _slot(self, seen: Counter[str], what: str = "a particle") -> Slot:
        name = self.expect(r"-?[0-9]+\b|[^\W\d]\w*[-+~]*[0-9]*", what)
        if self.take(r"\["):
            rank = int(self.expect("[0-9]{1,2}", "a rank from 0, the hardest,"))
            self.expect(r"\]", "']'")
            return Slot(name, rank, 0)
        seen[name] += 1
        return Slot(name, None, seen[name] - 1)


def _name(written: str) -> Expression:
    name = written.lower()
    if name in words.CONSTANTS:
        return words.CONSTANTS[name]
    for known in words.OF_EVENTS:
        if name == known.lower():
            return Measure(known, ())
    examples = [f"{f}(j)" for f in words.OF_SYSTEMS] + [f"{f}(j, j)" for f in words.OF_PAIRS]
    raise unknown("observable", written, [*words.OF_EVENTS, *words.CONSTANTS, *examples])


def _operation(name: str, *operands: Expression) -> Expression:
    if any(is_condition(operand) != (name in words.LOGIC) for operand in operands):
        raise InputError(f"{name!r} takes {'comparisons' if name in words.LOGIC else 'numbers'}")
    return Operation(name, operands)
