"""What a model's name refers to: "sm" or a UFO folder, a restriction after "-", add-ons after " + "."""

import os
from pathlib import Path
from typing import NamedTuple

from partonic_kernels.errors import InputError


class Location(NamedTuple):
    folder: Path | None
    """None for the built-in model."""
    restriction: str | None

    def __str__(self) -> str:
        return f"{self.folder or 'sm'}{'' if self.restriction is None else '-' + self.restriction}"

    def files(self) -> list[Path]:
        return sorted([*self.folder.glob("*.py"), *self.folder.glob("*.dat")]) if self.folder else []


def locate(model: str | os.PathLike[str], relative_to: Path | None = None) -> list[Location]:
    """The base model, then its add-ons."""
    if not isinstance(model, str | os.PathLike):
        raise InputError(f"a model is 'sm' or the path of a UFO folder, not {type(model).__name__}")
    text, base = os.fspath(model), relative_to or Path()
    whole = isinstance(model, os.PathLike) or os.path.isdir(base / text)
    return [
        _location(part.strip(), base, isinstance(model, str))
        for part in ([text] if whole else text.split(" + "))
    ]


def anchored(model: str | os.PathLike[str], relative_to: Path | None = None) -> str:
    """The same model, named by absolute paths."""
    return " + ".join(map(str, locate(model, relative_to)))


def standing_in(given: str | os.PathLike[str], named: str) -> str:
    """The model `given` for one that a card names, with that name's restriction unless it has its own."""
    base, *add_ons = locate(given)
    stem, _, restriction = named.split(" + ")[0].rpartition("-")
    exists = (
        not base.folder or restriction == "full" or (base.folder / f"restrict_{restriction}.dat").is_file()
    )
    if stem and exists and base.restriction is None:
        base = base._replace(restriction=restriction)
    return " + ".join(map(str, (base, *add_ons)))


def _location(text: str, base: Path, may_be_built_in: bool) -> Location:
    stem, _, restriction = text.rpartition("-")
    for name, named in ((text, None), (stem, restriction)):
        if may_be_built_in and name.lower() == "sm":
            return Location(None, named)
        folder = base / os.path.expanduser(name)
        if name and os.path.isfile(folder / "__init__.py"):
            return Location(Path(os.path.abspath(folder)), named)
    if text and os.path.isdir(base / text):
        raise InputError(f"the folder {text} is not a UFO model: it has no __init__.py")
    raise InputError(f"unknown model {text!r}: it is neither 'sm' nor the path of a UFO folder")
