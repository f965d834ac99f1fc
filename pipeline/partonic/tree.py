"""The reduction tree, whose shape depends on chunk numbers alone. Nothing here does I/O.

Chunks 0, 1, 2, ... are cut into segments, each an aligned power of two: 4 chunks at first, and later at most
a sixteenth of all that come before. A segment is summed as a perfect binary tree, and the segments are summed
from left to right. So any aligned subtree may be computed anywhere, by one task or by many, with the same
bits, and a run may stop at the end of any segment.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Generic, NamedTuple, Self, TypeVar

T = TypeVar("T")
Merge = Callable[[T, T], T]


class Span(NamedTuple):
    """The subtree over the chunks from `start` up to, but without, `stop`."""

    start: int
    stop: int

    @property
    def size(self) -> int:
        return self.stop - self.start

    def split(self, size: int) -> list["Span"]:
        """Its subtrees of `size` chunks, a power of two."""
        size = min(size, self.size)
        return [Span(start, start + size) for start in range(self.start, self.stop, size)]


def _aligned(chunk: int, size: int) -> Span:
    start = chunk - chunk % size
    return Span(start, start + size)


def segment(chunk: int) -> Span:
    """The segment that holds `chunk`."""
    return _aligned(chunk, 1 << max(2, chunk.bit_length() - 5))


def power_of_two(at_most: float) -> int:
    """The largest power of two up to `at_most`, or 1."""
    return 1 << (max(1, int(at_most)).bit_length() - 1)


def merge_subtree(values: Iterable[T], merge: Merge[T]) -> T:
    """Sum a power of two of neighbouring subtrees as the tree does, holding only a logarithm of them."""
    stack: list[T] = []
    for count, value in enumerate(values, 1):
        while count % 2 == 0:
            value, count = merge(stack.pop(), value), count // 2
        stack.append(value)
    (total,) = stack
    return total


@dataclass(frozen=True)
class Ledger(Generic[T]):
    """The finished part of one tree."""

    length: int = 0
    """The number of chunks in `prefix`: always the end of a segment."""
    prefix: T | None = None
    subtrees: tuple[tuple[Span, T], ...] = field(default=())
    """Finished subtrees past the prefix, in order. They do not overlap, and no two are siblings."""

    @property
    def chunks(self) -> int:
        return self.length + sum(span.size for span, _ in self.subtrees)

    def add(self, span: Span, value: T, merge: Merge[T]) -> Self:
        if span.start < self.length or any(
            s.start < span.stop and span.start < s.stop for s, _ in self.subtrees
        ):
            raise ValueError(f"chunks {span.start} to {span.stop} would be counted twice")
        subtrees = dict(self.subtrees)
        while span != segment(span.start):
            parent = _aligned(span.start, 2 * span.size)
            left, right = parent.split(span.size)
            if (right if span == left else left) not in subtrees:
                break
            value = merge(value, subtrees.pop(right)) if span == left else merge(subtrees.pop(left), value)
            span = parent
        subtrees[span] = value
        return replace(self, subtrees=tuple((s, subtrees[s]) for s in sorted(subtrees)))

    def advance(self, wanted: Callable[[Self], int], merge: Merge[T]) -> Self:
        """Take finished segments into the prefix, one at a time, for as long as more chunks are `wanted`."""
        ledger = self
        while ledger.subtrees and wanted(ledger) > ledger.length:
            span, value = ledger.subtrees[0]
            if span != segment(ledger.length):
                break
            prefix = value if ledger.prefix is None else merge(ledger.prefix, value)
            ledger = replace(ledger, length=span.stop, prefix=prefix, subtrees=ledger.subtrees[1:])
        return ledger

    def cut(self, stop: int) -> Self:
        """Without the subtrees that reach past chunk `stop`."""
        return replace(self, subtrees=tuple(item for item in self.subtrees if item[0].stop <= stop))

    def total(self, merge: Merge[T]) -> T | None:
        values = [value for _, value in self.subtrees]
        if self.prefix is not None:
            values.insert(0, self.prefix)
        return reduce(merge, values) if values else None

    def missing(self, stop: int, busy: Iterable[Span], size: Callable[[int], int]) -> Iterator[Span]:
        """Subtrees that cover what is neither finished nor `busy` below chunk `stop`, in order.

        One that starts at chunk `c` has at most `size(c)` chunks.
        """
        start = self.length
        for taken in [*sorted([*busy, *(span for span, _ in self.subtrees)]), Span(stop, stop)]:
            while start < (end := min(taken.start, stop)):
                chunks = power_of_two(min(size(start), end - start, segment(start).size))
                chunks = min(chunks, start & -start or chunks)
                yield Span(start, start + chunks)
                start += chunks
            start = max(start, taken.stop)
