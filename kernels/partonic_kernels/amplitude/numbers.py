"""Sums of terms whose coefficients are mostly small fractions, held as floating-point numbers."""

import functools
from collections.abc import Hashable, Iterable
from typing import TypeVar

Key = TypeVar("Key", bound=Hashable)

_GRID = 2**10 * 3**6
_NOISE = 1e-13


@functools.lru_cache(maxsize=1 << 12)
def snap(number: complex) -> complex:
    """Remove rounding noise from a fraction, so that equal coefficients compare equal."""

    def part(x: float) -> float:
        nearest = round(x * _GRID) / _GRID
        return nearest if abs(x - nearest) <= _NOISE * abs(number) else x

    return complex(part(number.real), part(number.imag))


def collect(terms: Iterable[tuple[Key, complex]]) -> dict[Key, complex]:
    """Add the coefficients of equal keys, and drop those that cancel."""
    totals: dict[Key, complex] = {}
    for key, number in terms:
        total = totals.get(key, 0) + number
        totals[key] = total if abs(total) > _NOISE * abs(number) else 0
    return {key: snap(total) for key, total in totals.items() if total}
