"""Finding and reading the files of a set."""

import functools
import gzip
import os
import re
import sys
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from numpy.typing import NDArray

from partonic_kernels.errors import InputError, unknown

GLUON = 21
_BUNDLED = Path(__file__).parent / "sets"
_DEFAULTS = {
    "Interpolator": "logcubic",
    "Extrapolator": "continuation",
    "ForcePositive": 0,
    "AlphaS_Type": "analytic",
    "MZ": 91.1876,
    "MDown": 0.005,
    "MUp": 0.002,
    "MStrange": 0.10,
    "MCharm": 1.29,
    "MBottom": 4.19,
    "MTop": 172.9,
}
"""What LHAPDF's own configuration gives to a set that is silent."""


@dataclass(frozen=True)
class Info:
    """The metadata of a set, or of one member. Of several keys, the first that is present counts."""

    source: str
    entries: Mapping[str, Any]

    def __contains__(self, key: str) -> bool:
        return key in self.entries

    def _entry(self, keys: tuple[str, ...], default: Any) -> Any:
        entry = next((self.entries[key] for key in keys if key in self), default)
        if entry is None:
            raise InputError(f"{self.source} lacks {keys[0]}")
        return entry

    def word(self, *keys: str, default: str | None = None) -> str:
        return str(self._entry(keys, default)).lower()

    def numbers(self, *keys: str, default: float | None = None) -> NDArray[np.float64]:
        return _numbers(self._entry(keys, default), f"{keys[0]} in {self.source}")

    def number(self, *keys: str, default: float | None = None) -> float:
        numbers = self.numbers(*keys, default=default)
        if len(numbers) != 1:
            raise InputError(f"{keys[0]} in {self.source} must be one number")
        return float(numbers[0])


@dataclass(frozen=True, eq=False)
class Member:
    info: Info
    flavours: tuple[int, ...]
    x: NDArray[np.float64]
    q2: NDArray[np.float64]
    """The knots of all subgrids in a row, so that each boundary occurs twice."""
    values: NDArray[np.float64]
    """x f, as (flavour, x, q2)."""


def _places() -> list[Path]:
    search = os.environ.get("LHAPDF_DATA_PATH", "").split(os.pathsep)
    return [*(Path(entry) for entry in search if entry), _BUNDLED, Path(sys.prefix, "share", "LHAPDF")]


def installed_sets() -> list[Path]:
    """The folders of the sets on LHAPDF_DATA_PATH, then of the bundled ones, then of those in the prefix."""
    return list(dict.fromkeys(info.parent for place in _places() for info in sorted(place.glob("*/*.info"))))


def locate(name: str | os.PathLike[str]) -> Path:
    """The folder of a set: `name` itself, or the first installed set of that name."""
    for folder in [Path(os.path.expanduser(name)), *(place / name for place in _places())]:
        if os.path.isdir(folder) and any(folder.glob("*.info")):
            return folder.resolve()
    error = unknown("PDF set", str(name), [folder.name for folder in installed_sets()])
    raise InputError(f"{error} (give the set's folder, or put its parent on LHAPDF_DATA_PATH)")


def read_info(folder: Path) -> Info:
    path = _info_path(folder)
    return Info(str(path), {**_DEFAULTS, **_metadata(_text(path), path)})


def read_members(folder: Path, numbers: tuple[int, ...]) -> list[Member]:
    """Some members of a set, which must have their knots and flavours in common."""
    info, stem = read_info(folder), _info_path(folder).stem
    count, members = int(info.number("NumMembers", default=1)), []
    for number in numbers:
        if not 0 <= number < count:
            raise InputError(f"the PDF set {stem} has members 0 to {count - 1}, not {number}")
        path = folder / f"{stem}_{number:04}.dat"
        packed = path.with_suffix(".dat.gz")
        member = _read_member(packed if packed.exists() and not path.exists() else path, info)
        members.append(member)
        first = members[0]
        same_knots = np.array_equal(member.x, first.x) and np.array_equal(member.q2, first.q2)
        if not same_knots or member.flavours != first.flavours:
            raise InputError(f"members {numbers[0]} and {number} of {stem} differ in their knots or flavours")
    return members


def _info_path(folder: Path) -> Path:
    named = folder / f"{folder.name}.info"
    return named if named.exists() else min(folder.glob("[!.]*.info"), default=named)


def _text(path: Path) -> str:
    try:
        with (gzip.open if path.suffix == ".gz" else open)(
            path, "rt", encoding="utf-8-sig", errors="replace"
        ) as file:
            return str(file.read())
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


def _metadata(text: str, path: Path) -> dict[str, Any]:
    try:
        entries = next(yaml.load_all(text.expandtabs(), yaml.BaseLoader), None) or {}
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split()):.200}") from None
    if not isinstance(entries, dict):
        raise InputError(f"{path} does not start with LHAPDF metadata (Key: value)")
    return entries


def _numbers(words: Any, where: str) -> NDArray[np.float64]:
    try:
        numbers = np.array(words, np.float64).ravel()
    except (TypeError, ValueError) as error:
        raise InputError(f"{where}: {error!s:.100}") from None
    if not np.isfinite(numbers).all():
        raise InputError(f"{where} has a number that is not finite")
    return numbers


def _read_member(path: Path, info: Info) -> Member:
    text = re.sub(r"(?m)^[ \t]*#.*\n?", "", _text(path))
    header, *blocks = re.split(r"(?m)^[ \t]*---[ \t]*$", text)
    if len(blocks) < 2 or blocks.pop().strip():
        raise InputError(f"{path} is cut short: a grid file ends with a line of ---")
    info = Info(info.source, {**info.entries, **_metadata(header, path)})
    if (form := info.word("Format", default="lhagrid1")) != "lhagrid1":
        raise InputError(f"{path} has the format {form!r}; only 'lhagrid1' is supported")
    parts = [_subgrid(block, f"subgrid {n} of {path}", info) for n, block in enumerate(blocks, 1)]
    member = functools.reduce(lambda low, high: _joined(low, high, path), parts)
    if len(member.flavours) != (listed := len(info.numbers("Flavors"))):
        raise InputError(f"{path} has {len(member.flavours)} flavours, but its set lists {listed}")
    # A file that was cut off just after a subgrid looks whole. Those of real sets stray a little from QMax.
    if (top := member.q2[-1] ** 0.5) < 0.1 * info.number("QMax", default=0):
        raise InputError(f"{path} is cut short: it ends at Q = {top:g}, far below the set's QMax")
    return member


def _subgrid(block: str, where: str, info: Info) -> Member:
    lines = re.split(r"\s*\n\s*", block.strip(), maxsplit=3)
    if len(lines) < 4:
        raise InputError(f"{where} needs lines of x knots, Q knots, flavours and values")
    x, q, flavours, values = (_numbers(line.split(), where) for line in lines)
    for knots, name, least in ((x, "x", 4), (q, "Q", 2)):
        if len(knots) < least or not (np.diff(knots, prepend=0) > 0).all():
            raise InputError(f"{where} needs at least {least} positive {name} knots in rising order")
    if len(values) != (expected := len(x) * len(q) * len(flavours)):
        raise InputError(f"{where} has {len(values)} values where its knots and flavours need {expected}")
    codes = tuple(int(code) or GLUON for code in flavours)
    return Member(info, codes, x, q * q, values.reshape(len(x), len(q), -1).transpose(2, 0, 1))


def _joined(low: Member, high: Member, path: Path) -> Member:
    if not np.array_equal(low.x, high.x) or low.flavours != high.flavours or low.q2[-1] != high.q2[0]:
        raise InputError(f"the subgrids of {path} must share x knots and flavours, and meet at one Q knot")
    values = np.concatenate([low.values, high.values], axis=2)
    return Member(low.info, low.flavours, low.x, np.concatenate([low.q2, high.q2]), values)
