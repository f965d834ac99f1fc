"""Job files: TOML in and out."""

import json
import re
import tomllib
from pathlib import Path
from typing import Any

from partonic_kernels.errors import InputError
from partonic_kernels.model.locations import anchored

MOST_BYTES = 10_000_000


def read_toml(path: Path) -> dict[str, Any]:
    """The keys of a job file, with the paths among them taken from the file's own folder."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MOST_BYTES + 1)
        if len(text) > MOST_BYTES:
            raise InputError(f"a job file may hold at most {MOST_BYTES:,} characters")
        keys = tomllib.loads(text)
    except OSError as error:
        raise InputError(f"cannot read the job file: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError("the job file is not UTF-8 text; save it as UTF-8") from None
    except RecursionError:
        raise InputError("the job file nests its lists or tables too deeply") from None
    except tomllib.TOMLDecodeError as error:
        line = re.search(r"at line (\d+)", str(error))
        quoted = ": " + repr(text.split("\n")[int(line[1]) - 1].strip()[:80]) if line else ""
        raise InputError(f"not valid TOML: {error}{quoted}") from None
    except ValueError as error:
        raise InputError(str(error)) from None

    def beside(name: str) -> str:
        return str(path.parent / Path(name).expanduser())

    for key in ("param_card", "trained"):
        if isinstance(keys.get(key), str):
            keys[key] = beside(keys[key])
    if isinstance(keys.get("model"), str):
        keys["model"] = anchored(keys["model"], path.parent)
    match keys:
        case {"beams": {"pdf": str(pdf)}} if "/" in pdf or Path(beside(pdf)).is_dir():
            keys["beams"]["pdf"] = beside(pdf)
    return keys


def _value(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, float):
        return repr(value)
    # JSON and TOML agree on strings, but for the delete character; TOML's empty list stands for None.
    return json.dumps([] if value is None else value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _pairs(table: dict[str, Any]) -> list[str]:
    lines = []
    for key, value in table.items():
        if key in ("process", "observable") and isinstance(value, list) and len(value) == 1:
            value = value[0]
        lines.append(f"{key if re.fullmatch(r'[A-Za-z0-9_]+', key) else _value(key)} = {_value(value)}")
    return lines


def to_toml(keys: dict[str, Any]) -> str:
    tables = [(f"[{key}]", value) for key, value in keys.items() if isinstance(value, dict)]
    tables += [("[[histograms]]", histogram) for histogram in keys.get("histograms", [])]
    lines = _pairs({k: v for k, v in keys.items() if k != "histograms" and not isinstance(v, dict)})
    for heading, table in tables:
        lines += ["", heading, *_pairs(table)]
    return "\n".join(lines) + "\n"
