"""From pydantic's report on a job to one line that names the cause."""

import re
import typing
from typing import Any

from pydantic import BaseModel, ValidationError

from partonic_kernels.errors import InputError, unknown

_EXPECTED = {"tuple_type": "a list", "model_type": "a table", "dict_type": "a table"}


def _table(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_table, typing.get_args(annotation))), None)


def _unknown_key(job: type[BaseModel], place: tuple[int | str, ...]) -> InputError:
    key, here = place[-1], place[0] if len(place) > 1 else ""
    tables = {name: table for name, field in job.model_fields.items() if (table := _table(field.annotation))}
    homes = [f"under [{name}]" for name, table in tables.items() if key in table.model_fields]
    if key in job.model_fields:
        homes = ["at the top, before the first table"]
    where = f" in [{here}]" if here else ""
    if homes:
        return InputError(f"unknown key {key!r}{where}; it belongs {homes[0]}")
    nearest = str(unknown("key", key, tables.get(str(here), job).model_fields))
    return InputError(nearest.replace("; did", f"{where}; did"))


def explain(error: ValidationError, job: type[BaseModel]) -> InputError:
    # A misspelt key also makes the right one missing, and is the better clue.
    problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    kind, given = problem["type"], problem["input"]
    if kind == "extra_forbidden":
        return _unknown_key(job, problem["loc"])
    parts = [f"[{p}]" if isinstance(p, int) else f".{p}" for p in problem["loc"] if "[" not in str(p)]
    key = "".join(parts).lstrip(".")
    if kind == "missing":
        return InputError(f"the key {key} is missing")
    if kind == "value_error":
        return InputError(f"{key}: {problem['ctx']['error']}")
    if kind == "literal_error" and (choices := re.findall("'(.*?)'", problem["ctx"]["expected"])):
        return unknown(key, given, choices)
    if kind in _EXPECTED:
        return InputError(f"{key} should be {_EXPECTED[kind]}, not {given!r:.60}")
    rule = re.sub(r"^(Input|Tuple|String) | after validation.*|, (unable|got) .*", "", problem["msg"])
    return InputError(f"{key} {rule}, not {given!r:.60}")
