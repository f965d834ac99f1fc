"""One file through the workers: blocks go out in a bounded window, and come back in order."""

import functools
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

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


@dataclass(frozen=True)
class Pool:
    executor: Executor
    window: int
    """The number of blocks in flight."""
    stopped: threading.Event = field(default_factory=threading.Event)

    def rewrite_all(self, files: Sequence[tuple[Origin, Work, Path]]) -> list[Sums]:
        """Several files are read at once, since one thread inflates less than the workers can take."""
        readers = min(len(files), self.window // 2)
        shared = replace(self, window=self.window // readers)
        with ThreadPoolExecutor(readers) as threads:
            try:
                return list(threads.map(lambda file: shared._rewrite(*file), files))
            finally:
                self.stopped.set()

    def _rewrite(self, origin: Origin, work: Work, path: Path) -> Sums:
        """Write the events of `origin` to `path` with their new weights."""
        if origin.format == "parquet":
            path.mkdir()
            contents = (part.read_bytes() for part in parts(origin.path))
            sums = self._map(
                origin, work, contents, lambda number, part: (path / part_name(number)).write_bytes(part)
            )
        else:
            with LheFile(origin.path) as source, path.open("wb") as file:
                file.write(encode(with_weight_group(source.prologue, _declaration(work)), origin.format))
                sums = self._map(origin, work, source.blocks(BLOCK_BYTES), lambda _, text: file.write(text))
                source.check_end(sums.events if sums else 0)
                file.write(encode(source.epilogue, origin.format))
        if not sums or not sums.events:
            raise InputError(f"{origin.path} holds no event")
        return sums

    def _map(
        self, origin: Origin, work: Work, blocks: Iterable[bytes], write: Callable[[int, bytes], object]
    ) -> Sums | None:
        total = None
        try:
            for number, (content, sums) in enumerate(
                self._results(functools.partial(work, format=origin.format), blocks)
            ):
                write(number, content)
                total = total.plus(sums) if total else sums
        except EventError as error:
            index, cause = error.args
            raise InputError(
                f"{origin.path}, event {(total.events if total else 0) + index + 1}: {cause}"
            ) from None
        return total

    def _results(
        self, task: Callable[[bytes], tuple[bytes, Sums]], blocks: Iterable[bytes]
    ) -> Iterator[tuple[bytes, Sums]]:
        pending: deque[Future[tuple[bytes, Sums]]] = deque()
        try:
            for number, block in enumerate(blocks):
                if self.stopped.is_set():
                    raise CancelledError
                pending.append(self.executor.submit(task, block))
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
