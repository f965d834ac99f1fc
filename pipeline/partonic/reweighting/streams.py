"""One file through the workers: blocks go out in a bounded window, and come back in order."""

import functools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from partonic.formats.events import encode
from partonic.formats.lhe import weight_group
from partonic.formats.lhe_file import LheFile
from partonic.formats.lhe_prologue import with_weight_group
from partonic.formats.parquet import part_name
from partonic.reweighting.origins import Origin, parts
from partonic.reweighting.work import Sums, Work
from partonic_kernels.errors import InputError
from partonic_kernels.reweighting.records import EventError

BLOCK_BYTES = 8 << 20


class Flag(Protocol):
    """An event of `threading` or of `distributed`."""

    def set(self) -> Any: ...
    def is_set(self) -> Any: ...


class Stretch(NamedTuple):
    """A block that the worker reads for itself."""

    path: Path
    start: int = 0
    length: int = -1

    def read(self) -> bytes:
        with self.path.open("rb") as file:
            file.seek(self.start)
            return file.read(self.length)


def rewrite_block(work: Work, format: str, block: bytes | Stretch, target: Path | None) -> tuple[bytes, Sums]:
    """The new block goes to `target` if there is one, and is returned if not."""
    content, sums = work(block.read() if isinstance(block, Stretch) else block, format)
    if target is None:
        return content, sums
    target.write_bytes(content)
    return b"", sums


@dataclass(frozen=True)
class Stream:
    """Writes the events of `origin` to `path` with their new weights."""

    origin: Origin
    work: Work
    path: Path
    window: int
    """The number of blocks in flight."""
    stopped: Flag
    shares_files: bool = True
    """Whether the workers see the files. If not, they are sent each block."""
    spool: Path | None = None
    """A folder through which inflated blocks reach the workers, since a gzip stream has one reader."""

    def run(self, submit: Callable[..., Future[tuple[bytes, Sums]]]) -> Sums:
        """`submit` takes the arguments of `rewrite_block` that follow the work."""
        submit = functools.partial(submit, self.origin.format)
        sums = self._parquet(submit) if self.origin.format == "parquet" else self._lhe(submit)
        if not sums or not sums.events:
            raise InputError(f"{self.origin.path} holds no event")
        return sums

    def _parquet(self, submit: Callable[..., Future[tuple[bytes, Sums]]]) -> Sums | None:
        self.path.mkdir(exist_ok=True)
        sources = parts(self.origin.path.absolute())
        targets = [self.path / part_name(number) for number in range(len(sources))]
        if self.shares_files:
            return self._collect(map(submit, map(Stretch, sources), targets), lambda *_: None)
        futures = (submit(source.read_bytes(), None) for source in sources)
        return self._collect(futures, lambda number, content: targets[number].write_bytes(content))

    def _lhe(self, submit: Callable[..., Future[tuple[bytes, Sums]]]) -> Sums | None:
        format = self.origin.format

        def write(number: int, content: bytes) -> None:
            file.write(content)
            if self.spool:
                self._spooled(self.spool, number).unlink(missing_ok=True)

        with LheFile(self.origin.path) as source, self.path.open("wb") as file:
            file.write(encode(with_weight_group(source.prologue, _declaration(self.work)), format))
            sums = self._collect((submit(block, None) for block in self._blocks(source)), write)
            source.check_end(sums.events if sums else 0)
            file.write(encode(source.epilogue, format))
        return sums

    def _spooled(self, spool: Path, number: int) -> Path:
        return spool / f"{self.path.name}-{number}"

    def _blocks(self, source: LheFile) -> Iterator[bytes | Stretch]:
        if self.shares_files and source.format == "lhe":
            yield from (Stretch(source.path.absolute(), *place) for place in source.stretches(BLOCK_BYTES))
        elif self.spool:
            for number, block in enumerate(source.blocks(BLOCK_BYTES)):
                (path := self._spooled(self.spool, number)).write_bytes(block)
                yield Stretch(path)
        else:
            yield from source.blocks(BLOCK_BYTES)

    def _collect(
        self, futures: Iterable[Future[tuple[bytes, Sums]]], write: Callable[[int, bytes], object]
    ) -> Sums | None:
        total = None
        try:
            for number, (content, sums) in enumerate(self._results(futures)):
                write(number, content)
                total = total.plus(sums) if total else sums
        except EventError as error:
            index, cause = error.args
            raise InputError(
                f"{self.origin.path}, event {(total.events if total else 0) + index + 1}: {cause}"
            ) from None
        return total

    def _results(self, futures: Iterable[Future[tuple[bytes, Sums]]]) -> Iterator[tuple[bytes, Sums]]:
        pending: deque[Future[tuple[bytes, Sums]]] = deque()
        try:
            for number, future in enumerate(futures):
                pending.append(future)
                if self.stopped.is_set():
                    raise CancelledError
                # The first block goes alone, so that its kernels are built once and not by every thread.
                while pending and (number == 0 or len(pending) >= self.window or pending[0].done()):
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()


def _declaration(work: Work) -> str:
    old, weights = work.models[0], []
    for name, model in zip(work.ids, work.models[1:], strict=True):
        changes = [
            f"{new.name}={new.value!r}"
            for own, new in zip(old.inputs, model.inputs, strict=True)
            if own != new
        ]
        weights.append(({"id": name}, " ".join(changes) or "no change"))
    return weight_group("partonic_reweighting", weights)
