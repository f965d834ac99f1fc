"""The disk cache of compiled kernels, safe for many workers on one shared file system."""

import contextlib
import hashlib
import os
import uuid
from collections.abc import Callable
from pathlib import Path


def cache_directory() -> Path:
    """$PARTONIC_CACHE, or `partonic` in the user's cache folder."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "partonic"
    return Path(os.environ.get("PARTONIC_CACHE") or default)


def cached(key: str, build: Callable[[], bytes]) -> bytes:
    """What `build` returned for `key` before, or returns now.

    An entry starts with its checksum and appears by renaming, so a damaged one is built again and no lock is
    needed. A cache that cannot be written, as on a full disk, costs only time.
    """
    path = cache_directory() / hashlib.sha256(key.encode()).hexdigest()
    with contextlib.suppress(OSError):
        entry = path.read_bytes()
        if entry[:32] == hashlib.sha256(entry[32:]).digest():
            return entry[32:]
    payload = build()
    draft = path.with_suffix(f".{uuid.uuid4().hex}")
    with contextlib.suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            draft.write_bytes(hashlib.sha256(payload).digest() + payload)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    return payload
