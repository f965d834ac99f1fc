"""Event files, which are written as shards, side by side, and then joined in order."""

import shutil
from collections.abc import Iterable
from pathlib import Path

import deflate

from partonic.formats import lhe, parquet
from partonic.formats.header import Header
from partonic_kernels.sampling.events import EventBatch


def encode(text: bytes | memoryview, format: str) -> bytes | memoryview:
    """A stretch of an LHE file. In "lhe.gz" it is one gzip member, and members can be concatenated.

    libdeflate gives the same bytes on every processor, which the faster ISA-L does not promise.
    """
    return bytes(deflate.gzip_compress(text, 1)) if format == "lhe.gz" else text


def write_shard(batch: EventBatch, path: Path, format: str, header: Header) -> None:
    """Write on this thread, mostly without the GIL. A "parquet" shard is a finished part of the data set."""
    if format == "parquet":
        with path.open("wb") as file:
            parquet.write_table(parquet.events_table(batch, header), file)
    else:
        path.write_bytes(encode(lhe.format_events(batch), format))


def join(shards: Iterable[Path], path: Path, format: str, header: Header) -> None:
    """Make the LHE file, or the folder of Parquet parts, which are moved into it."""
    if format == "parquet":
        path.mkdir()
        for number, shard in enumerate(shards):
            shard.rename(path / parquet.part_name(number))
        return
    with path.open("wb") as file:
        file.write(encode(lhe.prologue(header), format))
        for shard in shards:
            with shard.open("rb") as source:
                shutil.copyfileobj(source, file, 1 << 20)
        file.write(encode(lhe.EPILOGUE, format))
