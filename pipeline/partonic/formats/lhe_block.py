"""A stretch of whole LHE events, read into columns and given further weights, with no loop over events."""

import bisect
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from partonic.formats.lhe import fill_in, interleave, pieces, weight_lines
from partonic.formats.lhe_file import END_OF_EVENT
from partonic_kernels.reweighting.records import EventError, Records, require

MAX_PARTICLES = 4000
_PIECE_BYTES = 1 << 19
"""Text is read in pieces whose temporary arrays stay in the processor's cache."""
_EVENT_FIELDS, _PARTICLE_FIELDS = 6, 13
_FORTRAN_EXPONENTS = bytes.maketrans(b"dD", b"ee")

Positions = NDArray[np.int64]


@functools.cache
def _reuse_buffers() -> None:
    """Once glibc has freed a mapping this large, it keeps smaller ones and need not fault them in again."""
    np.empty(30 << 20, np.uint8)


class Block:
    """Raises `EventError` for an event that is malformed."""

    def __init__(self, text: bytes) -> None:
        _reuse_buffers()
        self._pieces: list[_Piece] = []
        self._firsts = [0]
        start, last = 0, text.rfind(END_OF_EVENT)
        while start < len(text):
            found = text.find(END_OF_EVENT, start + _PIECE_BYTES)
            end = found + len(END_OF_EVENT) if 0 <= found < last else len(text)
            try:
                self._pieces.append(piece := _Piece(text[start:end]))
            except EventError as error:
                raise EventError(self._firsts[-1] + error.args[0], error.args[1]) from None
            self._firsts.append(self._firsts[-1] + len(piece.records.weight))
            start = end
        self.records = Records.concatenated([piece.records for piece in self._pieces])

    def with_weights(self, ids: Sequence[str], weights: NDArray[np.float64]) -> bytes:
        """The text with these weights added to each event's <rwgt> element, or to a new one."""
        pairs = zip(self._pieces, np.split(weights, self._firsts[1:-1]), strict=True)
        return b"".join(piece.with_weights(ids, own) for piece, own in pairs)


class _Piece:
    def __init__(self, text: bytes) -> None:
        self._text = text
        data = np.frombuffer(text, np.uint8)
        is_bracket = (data | 2) == ord(">")
        brackets = np.flatnonzero(is_bracket)
        self._tags = brackets[:-1][(data[brackets[:-1]] == ord("<")) & (brackets[:-1] <= len(text) - 8)]
        self._spelling = np.ndarray(len(text) - 7, "<u8", text, strides=(1,))[self._tags]

        starts, self._ends = self._find(b"<event"), self._find(b"</event>")
        follower = data[starts + 6]
        starts = starts[(follower == ord(">")) | (follower <= ord(" "))]
        require(
            np.searchsorted(starts, self._ends) == np.arange(len(self._ends)) + 1, "its tags do not pair up"
        )
        if len(closing := self._find(b"</LesHou")):
            raise EventError(int(np.searchsorted(starts, closing[0])), "it follows the file's closing tag")

        is_space = is_bracket | (data <= ord(" "))
        is_space[0] = True
        edges = np.flatnonzero(is_space[1:] != is_space[:-1])
        edges += 1
        opening = np.searchsorted(brackets, starts)
        first, limit = (np.searchsorted(edges, brackets[opening + n], "right") // 2 for n in (1, 2))
        self._starts = starts
        self.records = _Words(text, edges).records(first, limit - first)

    def _find(self, start: bytes) -> Positions:
        mask, wanted = (np.uint64(int.from_bytes(b, "little")) for b in (b"\xff" * len(start), start))
        return np.compress(self._spelling & mask == wanted, self._tags)

    def with_weights(self, ids: Sequence[str], weights: NDArray[np.float64]) -> bytes:
        closings = np.append(-1, self._find(b"</rwgt>"))
        last = closings[np.searchsorted(closings, self._ends) - 1]
        has_element = last > self._starts
        cuts = np.where(has_element, last, self._ends)

        def lines(template: str) -> Any:
            text = fill_in(template, weights)
            return pieces(text, np.arange(len(text) + 1) * text.shape[1])

        bare, whole = weight_lines(ids), f"<rwgt>\n{weight_lines(ids)}</rwgt>\n"
        if has_element.all() or not has_element.any():
            added = lines(bare if has_element[0] else whole)
        else:
            added = pc.if_else(has_element, lines(bare), lines(whole))
        return b"".join([interleave(pieces(self._text, np.append(0, cuts)), added), self._text[cuts[-1] :]])


class _Words:
    """Word i is `text[edges[2 * i] : edges[2 * i + 1]]`."""

    def __init__(self, text: bytes, edges: Positions) -> None:
        self._text, self._edges = text, edges

    def records(self, first: Positions, words: Positions) -> Records:
        """The events that start at the words `first`, each with so many `words` before its next tag."""
        require(words >= _EVENT_FIELDS, "its first line is incomplete")
        heads = self._numbers(first[:, None] + np.array([0, 1, 2, 5]), np.arange(len(words) + 1))
        counts: Any = heads[:, 0]
        require(
            (counts >= 1) & (counts <= MAX_PARTICLES) & (counts % 1 == 0), "its particle count is not valid"
        )
        counts = counts.astype(np.int64)
        require(
            words >= _EVENT_FIELDS + _PARTICLE_FIELDS * counts,
            "it has fewer particles, or fewer numbers for them, than it announces",
        )
        offsets = np.append(0, counts.cumsum())
        lines = np.repeat(first + _EVENT_FIELDS - _PARTICLE_FIELDS * offsets[:-1], counts)
        lines += _PARTICLE_FIELDS * np.arange(offsets[-1])
        table = self._numbers(lines[:, None] + [0, 1, 2, 6, 7, 8, 9, 12], offsets)
        pdg, status, mother = np.clip(table[:, :3].T, -1e12, 1e12).astype(np.int64, order="C")
        return Records(
            weight=heads[:, 2],
            process=np.clip(heads[:, 1], -1e12, 1e12).astype(np.int64),
            alpha_s=heads[:, 3],
            offsets=offsets,
            pdg=pdg,
            status=status,
            mother=mother,
            momenta=table.take([6, 3, 4, 5], axis=1),
            spin=table[:, 7],
        )

    def _numbers(self, table: Positions, events: Positions) -> NDArray[np.float64]:
        """The values of a table of words, in which the rows of event i start at `events[i]`."""
        words = table.ravel()
        # Arrow takes each word and the gap after it for a string; the gaps are null, so it passes over them.
        offsets = np.full(2 * len(words) + 1, len(self._text))
        self._edges[: len(self._edges) & ~1].reshape(-1, 2).take(
            words, 0, offsets[:-1].reshape(-1, 2), "clip"
        )
        valid = pa.py_buffer(b"\x55" * (len(words) // 4 + 1))

        def convert(text: bytes, count: int) -> NDArray[np.float64] | None:
            buffers = [valid, pa.py_buffer(offsets), pa.py_buffer(text)]
            try:
                numbers = pc.cast(pa.Array.from_buffers(pa.large_string(), 2 * count, buffers), pa.float64())
            except (pa.ArrowInvalid, UnicodeDecodeError):
                return None
            return np.frombuffer(numbers.buffers()[1], np.float64)[: 2 * count : 2]

        values = convert(self._text, len(words))
        if values is None:
            text = self._text.translate(_FORTRAN_EXPONENTS)
            if (values := convert(text, len(words))) is None:
                good = bisect.bisect(range(len(words)), False, key=lambda n: convert(text, n + 1) is None)
                values = np.zeros(good)
        if len(values) < len(words) or not np.isfinite(values).all():
            bad = int(np.append(np.isfinite(values), False).argmin())
            word = self._text[offsets[2 * bad] : offsets[2 * bad + 1]][:40].decode(errors="replace")
            raise EventError(
                int(np.searchsorted(events, bad // table.shape[1], "right")) - 1,
                f"{word!r} is not a finite number",
            )
        return values.reshape(table.shape)
