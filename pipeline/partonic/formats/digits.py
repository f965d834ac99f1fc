"""Columns of numbers as lines of fixed width, written by a generated kernel that holds no GIL."""

import functools
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partonic_kernels import ir
from partonic_kernels.backends import Launcher, get_backend
from partonic_kernels.errors import PartonicError
from partonic_kernels.ir import F64, I32, U64, Scalar

REAL_WIDTH = 17
"""That of "%+.10e". Numbers below 1e-99 are written as zero."""

_FIELD = re.compile(r"\{(e|\d+)\}")
_Piece = tuple[Scalar, int]
"""Up to eight characters, the first in the lowest byte, and how many they are."""


def format_lines(template: str, *columns: NDArray[Any]) -> NDArray[np.uint8]:
    """One row of text for each row of `columns`, which may be strided.

    In `template`, `{e}` is a real number and `{5}` an integer of up to five characters, right-aligned.
    Spaces before its last character fill it up to a multiple of eight bytes.
    """
    launch, words = _kernel(template)
    arguments: dict[str, Any] = {}
    for number, (field, column) in enumerate(zip(_FIELD.findall(template), columns, strict=True)):
        low, high = (-9e99, 9e99) if field == "e" else (-(10 ** (int(field) - 1)), 10 ** int(field))
        values = np.ascontiguousarray(column, np.float64 if field == "e" else np.int32)
        if len(values) and not low < values.min() <= values.max() < high:
            raise PartonicError(
                f"cannot write numbers from {values.min()} to {values.max()} in an event file"
            )
        arguments[f"column{number}"] = values
    text = np.empty((len(columns[0]), words), np.uint64)
    launch(len(text), text=text, **arguments)
    return text.view(np.uint8)


def _word(text: str) -> int:
    return int.from_bytes(text.encode(), "little")


@functools.cache
def _kernel(template: str) -> tuple[Launcher, int]:
    k = ir.Kernel("format_lines")
    real = _Reals(k)
    pieces: list[_Piece] = []
    for number, part in enumerate(_FIELD.split(template)):
        name = f"column{number // 2}"
        if number % 2 == 0:
            pieces += [(_word(character), 1) for character in part]
        elif part == "e":
            pieces += real.pieces(k.input(name, F64)[k.index])
        else:
            pieces += _integer(k.input(name, I32)[k.index], int(part))
    pieces[-1:-1] = [(_word(" "), 1)] * (-sum(size for _, size in pieces) % 8)

    constants = [0] * (sum(size for _, size in pieces) // 8)
    traced: list[Any] = [0] * len(constants)
    position = 0
    for value, size in pieces:
        word, shift = position // 8, 8 * (position % 8)
        if isinstance(value, ir.Value):
            traced[word] += value << shift
            if position % 8 + size > 8:
                traced[word + 1] += value >> (64 - shift)
        else:
            constants[word] += int(value) << shift
        position += size
    text = k.output("text", U64)
    for word, (constant, varying) in enumerate(zip(constants, traced, strict=True)):
        text[k.index * len(constants) + word] = varying + constant
    return get_backend("cpu").compile(k), len(constants)


def _integer(value: ir.Value, width: int) -> list[_Piece]:
    pieces: list[_Piece] = []
    rest, sign = abs(value), ir.where(value < 0, ord("-"), ord(" "))
    follows_digit: Scalar = True
    for place in range(width):
        is_digit = rest > 0 if place else True
        character = ir.where(is_digit, rest % 10 + ord("0"), ir.where(follows_digit, sign, ord(" ")))
        pieces.append((ir.cast(character, U64), 1))
        rest, follows_digit = rest // 10, is_digit
    return pieces[::-1]


class _Reals:
    def __init__(self, k: ir.Kernel) -> None:
        self.powers = k.table([float(f"1e{n}") for n in range(-110, 111)], F64)
        self.exponents = k.table([_word(f"e{n:+03}") for n in range(-99, 101)], U64)
        self.leading = k.table([_word(f"{n // 100}.{n % 100:02}") for n in range(1001)], U64)
        quads = np.arange(10_000, dtype=np.uint64)
        digits = [(quads // 10 ** (3 - place) % 10 + 48) << (8 * place) for place in range(4)]
        self.quads = k.table(sum(digits), U64)

    def pieces(self, value: ir.Value) -> list[_Piece]:
        tiny = abs(value) < 1e-99
        size: Any = ir.where(tiny, 1.0, abs(value))
        binary = ir.cast(ir.cast(ir.bitcast(size, U64) >> 52, I32), F64) - 1023
        guess = ir.cast(ir.floor(binary * np.log10(2).item()), I32)
        exponent = guess + ir.where(size >= self.powers[guess + 111], 1, 0)
        mantissa = ir.floor(size * self.powers[120 - exponent] + 0.5)
        carries = mantissa >= 1e11
        mantissa = ir.where(tiny, 0.0, ir.where(carries, 1e10, mantissa))
        leading = ir.floor(mantissa / 1e8)
        rest: Any = ir.cast(mantissa - leading * 1e8, I32)
        return [
            (ir.cast(ir.where((value < 0) & ~tiny, ord("-"), ord("+")), U64), 1),
            (self.leading[ir.cast(leading, I32)], 4),
            (self.quads[rest // 10_000], 4),
            (self.quads[rest % 10_000], 4),
            (self.exponents[exponent + ir.where(carries, 100, 99)], 4),
        ]
