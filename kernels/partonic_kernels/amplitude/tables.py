"""The tables that tell the turns of a loop apart."""

from collections.abc import Sequence
from typing import NamedTuple

from partonic_kernels import ir


class Column(NamedTuple):
    """What differs between the turns of a loop: `factor` x a column of a table (if any) + `offset`."""

    number: int | None
    factor: float
    offset: float


class Table:
    """The columns of one loop, stored turn by turn. Only those that no other determines are stored."""

    def __init__(self) -> None:
        self.columns: dict[tuple[float, ...], int] = {}
        self.start = self.width = 0

    def _add(self, values: tuple[float, ...]) -> int:
        return self.columns.setdefault(values, len(self.columns))

    def indices(self, values: Sequence[int]) -> Column:
        steps = tuple(value - values[0] for value in values)
        return Column(self._add(steps) if any(steps) else None, 1, values[0])

    def numbers(self, values: Sequence[float]) -> Column:
        if len(set(values)) == 1:
            return Column(None, 0, values[0])
        sign = 1 if values[0] > 0 else -1
        return Column(self._add(tuple(sign * value for value in values)), sign, 0)

    def append_to(self, contents: list[float]) -> None:
        """Rows are padded, so that a GPU reads several entries at once."""
        self.start, self.width = len(contents), -(-len(self.columns) // 4) * 4
        for row in zip(*self.columns, strict=True):
            contents += [*row, *[0] * (self.width - len(row))]

    def read(self, array: ir.Array, turn: ir.Scalar, column: Column) -> ir.Scalar:
        if column.number is None:
            return column.offset
        return column.factor * array[turn * self.width + (self.start + column.number)] + column.offset
