"""`partonic.Job`."""

import os
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError

from partonic.identity import physics_of
from partonic.job_errors import explain
from partonic.job_file import read_toml, to_toml
from partonic.job_keys import Keys
from partonic_kernels.errors import InputError
from partonic_kernels.sampling.setup import prepare


class Job(Keys):
    """What to compute. The keywords are the keys of a job file, with a dict for each table.

    A job that exists is valid: anything wrong with it, down to a missing cut, raises `InputError` here.
    """

    def __init__(self, /, **keys: Any) -> None:
        try:
            super().__init__(**keys)
        except ValidationError as error:
            raise explain(error, Job) from None
        prepare(physics_of(self))

    @classmethod
    def load(cls, path: str | os.PathLike[str], /, **changes: Any) -> Self:
        """Read a job file; paths in it are relative to its folder. `changes` are as for `replace`."""
        try:
            return cls(**_changed(read_toml(Path(path)), changes))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    def replace(self, **changes: Any) -> Self:
        """A copy with other values, as in `job.replace(seed=2, events={"count": 1000})`.

        A dict changes the keys that it names and keeps the rest of its table.
        """
        return type(self)(**_changed(self.model_dump(exclude_defaults=True), changes))

    def to_toml(self) -> str:
        return to_toml(self.settings())


def _changed(keys: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    keys = dict(keys)
    for key, value in changes.items():
        old = keys.get(key)
        if isinstance(value, dict) and isinstance(old, dict):
            # One integration target takes the place of the other.
            targets = {"points", "relative_error"} if key == "integration" else set()
            value = {
                name: v for name, v in old.items() if not (name in targets and targets & set(value))
            } | value
        keys[key] = value
    return keys
