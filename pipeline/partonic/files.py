"""Files that appear whole or not at all."""

import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PARTIAL = ".partial-"
"""How the name of an unfinished file starts."""


def remove(path: Path) -> None:
    """Remove a file or a folder, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def _partial(path: Path) -> Path:
    return path.with_name(f"{PARTIAL}{uuid.uuid4().hex[:12]}-{path.name}")


def move(source: Path, path: Path, *, durable: bool = True) -> None:
    """Put a file or folder in the place of `path`; if `durable`, only once it has reached the disk."""
    if durable:
        for part in (*source.rglob("*"), source):
            descriptor = os.open(part, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
    old = _partial(path)
    if path.is_dir():
        path.rename(old)
    source.replace(path)
    remove(old)


@contextmanager
def atomic(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """A name under which to make a file or folder, which replaces `path` if the block ends well."""
    partial = _partial(path)
    try:
        yield partial
        move(partial, path, durable=durable)
    finally:
        remove(partial)


def write_json(path: Path, value: object, *, durable: bool = True) -> None:
    with atomic(path, durable=durable) as partial:
        partial.write_text(json.dumps(value, indent=2) + "\n", encoding="utf-8")
