"""An LHE file, plain or gzipped, as a stream: all before the first event, blocks of events, and the rest."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from isal import igzip, isal_zlib

from partonic_kernels.errors import InputError

MAX_HEADER_BYTES = 64 << 20
MAX_EVENT_BYTES = 16 << 20
END_OF_EVENT = b"</event>"
_END_OF_INIT = re.compile(rb"</init\s*>")


class LheFile:
    """The prologue, the blocks and the epilogue together are the file's text, byte for byte."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.epilogue = b""
        """Set once all the blocks are read."""
        self._damage = ""
        self._bytes_read = 0
        self._pending = bytearray()

    def __enter__(self) -> Self:
        try:
            with self.path.open("rb") as file:
                self.format = "lhe.gz" if file.read(2) == b"\x1f\x8b" else "lhe"
            self._file: io.BufferedIOBase = (
                igzip.IGzipFile(self.path) if self.format == "lhe.gz" else self.path.open("rb")
            )
        except OSError as error:
            raise InputError(f"cannot read {self.path}: {error.strerror}") from None
        try:
            self.prologue = self._prologue()
        except BaseException:
            self._file.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def _read(self, size: int) -> bool:
        """Add about `size` bytes to those pending, and say whether there were any."""
        start = len(self._pending)
        while not self._damage and len(self._pending) < start + size and (more := self._read_once(size)):
            self._pending += more
            self._bytes_read += len(more)
        return len(self._pending) > start

    def _read_once(self, size: int) -> bytes:
        """ISA-L inflates twice as fast as zlib, but drops what precedes a fault, which zlib then finds."""
        try:
            if self._file.closed:
                self._file = gzip.GzipFile(self.path)
                self._file.seek(self._bytes_read)
            return self._file.read1(size)
        except (EOFError, zlib.error, isal_zlib.IsalError, gzip.BadGzipFile) as error:  # type: ignore[misc]
            if isinstance(self._file, igzip.IGzipFile):
                self._file.close()
                return self._read_once(size)
            self._damage = f" (gzip: {error})"
            return b""

    def _take(self, size: int) -> bytes:
        taken = bytes(memoryview(self._pending)[:size])
        del self._pending[:size]
        return taken

    def _prologue(self) -> bytes:
        self._read(1 << 16)
        if b"<LesHouchesEvents" not in self._pending[: 1 << 16]:
            raise InputError(f"{self.path} is not a Les Houches event file{self._damage}")
        while not (end := _END_OF_INIT.search(self._pending)):
            if len(self._pending) > MAX_HEADER_BYTES:
                raise InputError(f"{self.path} has no </init> in its first {MAX_HEADER_BYTES >> 20} MiB")
            if not self._read(len(self._pending)):
                raise InputError(f"{self.path} is truncated in its header, before event 1{self._damage}")
        return self._take(end.end())

    def blocks(self, size: int) -> Iterator[bytes]:
        """Stretches of about `size` bytes that end with an event."""
        more = True
        while more:
            more = self._read(size)
            if (end := self._pending.rfind(END_OF_EVENT)) >= 0:
                yield self._take(end + len(END_OF_EVENT))
            elif len(self._pending) > MAX_EVENT_BYTES:
                self._damage = f" (or has an event over the limit of {MAX_EVENT_BYTES >> 20} MiB)"
        self.epilogue = self._take(len(self._pending))

    def stretches(self, size: int) -> Iterator[tuple[int, int]]:
        """The start and length of such blocks in a plain file. Little more than their joints is read."""
        start = len(self.prologue)
        while (end := self._end_of_event(start + size)) is not None:
            yield start, end - start
            start = end
        self._seek(start)
        for block in self.blocks(size):
            yield start, len(block)
            start += len(block)

    def _seek(self, position: int) -> None:
        self._file.seek(position)
        self._pending.clear()

    def _end_of_event(self, position: int) -> int | None:
        self._seek(position)
        while (found := self._pending.find(END_OF_EVENT)) < 0:
            if len(self._pending) > MAX_EVENT_BYTES or not self._read(len(self._pending) or 1 << 13):
                return None
        return position + found + len(END_OF_EVENT)

    def check_end(self, events: int) -> None:
        """Raise unless the file ended well after this many events."""
        if re.search(rb"<event[\s>]", self.epilogue):
            raise InputError(f"{self.path} is truncated in event {events + 1}{self._damage}")
        if self._damage or b"</LesHouchesEvents" not in self.epilogue:
            where = f"at event {events + 1}, after {events} whole events"
            raise InputError(f"{self.path} is truncated {where}{self._damage or ': it has no closing tag'}")
