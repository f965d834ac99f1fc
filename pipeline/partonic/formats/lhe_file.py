"""An LHE file, plain or gzipped, as a stream: all before the first event, blocks of events, and the rest."""

import gzip
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Self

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
        self._pending = bytearray()

    def __enter__(self) -> Self:
        try:
            with self.path.open("rb") as file:
                self.format = "lhe.gz" if file.read(2) == b"\x1f\x8b" else "lhe"
            self._file: IO[bytes] | gzip.GzipFile = (gzip.open if self.format == "lhe.gz" else open)(
                self.path, "rb"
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
        try:
            while not self._damage and len(self._pending) < start + size and (more := self._file.read1(size)):  # type: ignore[union-attr]
                self._pending += more
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            self._damage = f" (gzip: {error})"
        return len(self._pending) > start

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

    def check_end(self, events: int) -> None:
        """Raise unless the file ended well after this many events."""
        if re.search(rb"<event[\s>]", self.epilogue):
            raise InputError(f"{self.path} is truncated in event {events + 1}{self._damage}")
        if self._damage or b"</LesHouchesEvents" not in self.epilogue:
            where = f"at event {events + 1}, after {events} whole events"
            raise InputError(f"{self.path} is truncated {where}{self._damage or ': it has no closing tag'}")
