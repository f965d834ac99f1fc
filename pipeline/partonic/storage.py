"""Dataclasses of arrays in one .npz file: exact, checked by CRCs, and read without running code."""

import dataclasses
import hashlib
import importlib
import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partonic.files import atomic
from partonic_kernels.errors import PartonicError

FORMAT_VERSION = 1


class DamagedError(PartonicError):
    """A stored file is missing, or is not what was written."""


def _encode(value: Any, arrays: list[NDArray[Any]]) -> Any:
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if isinstance(value, np.generic):
        return value.item()
    if dataclasses.is_dataclass(value) or hasattr(value, "_fields"):
        names = getattr(value, "_fields", None) or [f.name for f in dataclasses.fields(value) if f.init]
        fields = {name: _encode(getattr(value, name), arrays) for name in names}
        return {"class": [type(value).__module__, type(value).__name__], "fields": fields}
    if isinstance(value, dict):
        return {"dict": [[_encode(item, arrays) for item in pair] for pair in value.items()]}
    if isinstance(value, tuple | list):
        return [_encode(item, arrays) for item in value]
    return value


def _decode(value: Any, arrays: Any) -> Any:
    match value:
        case list():
            return tuple(_decode(item, arrays) for item in value)
        case {"array": number}:
            return arrays[f"arr_{number}"]
        case {"dict": pairs}:
            return dict(_decode(pairs, arrays))
        case {"class": [module, name], "fields": fields}:
            if module.split(".")[0] in ("partonic", "partonic_kernels"):
                kind: Any = getattr(importlib.import_module(module), name)
                if kind.__module__ == module and (dataclasses.is_dataclass(kind) or hasattr(kind, "_fields")):
                    return kind(**{key: _decode(item, arrays) for key, item in fields.items()})
            raise ValueError(f"{module}.{name} is not a stored type")
    return value


def digest(value: object) -> str:
    """A short name that only values with the same bits share."""
    arrays: list[NDArray[Any]] = []
    sha = hashlib.sha256(json.dumps(_encode(value, arrays)).encode())
    for array in arrays:
        sha.update(array.tobytes())
    return sha.hexdigest()[:16]


def save(path: Path, value: object) -> None:
    arrays: list[NDArray[Any]] = []
    text = json.dumps({"format_version": FORMAT_VERSION, "value": _encode(value, arrays)})
    with atomic(path) as partial, partial.open("wb") as file:
        np.savez(file, *arrays, contents=np.frombuffer(text.encode(), np.uint8))


def load(path: Path) -> Any:
    try:
        with path.open("rb") as file, np.load(file) as archive:
            contents = json.loads(archive["contents"].tobytes())
            if contents["format_version"] <= FORMAT_VERSION:
                return _decode(contents["value"], archive)
    except (PermissionError, MemoryError):
        raise
    except Exception as error:  # A damaged archive can fail in any of the layers that read it.
        raise DamagedError(f"{path} is damaged ({error})") from error
    raise PartonicError(f"{path} was written by a later release of Partonic")
