"""Parameter cards in the SUSY Les Houches Accord's format (hep-ph/0311123)."""

import itertools
import math
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from partonic_kernels.errors import InputError
from partonic_kernels.model.model import Model

MAX_CARD_BYTES = 16 << 20
_NUMBER = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+))(?:[edq]([+-]?\d+)|([+-]\d{3}))?", re.IGNORECASE | re.ASCII)
_INTEGER = re.compile(r"[+-]?\d{1,18}", re.ASCII)
# Blocks that describe a spectrum's origin or hold text. They set no parameter, and need not be numbers.
TEXT_BLOCKS = ("qnumbers", "spinfo", "dcinfo", "xsection")

Key = tuple[str, tuple[int, ...]]
"""A block's name in lower case ("decay" for a width) and an entry's indices."""


class Entry(NamedTuple):
    value: float | None
    """None for a width given as `Auto`."""
    line: int


@dataclass(frozen=True)
class ParamCard:
    source: str
    """What errors call the card."""
    entries: Mapping[Key, Entry]


def describe_key(key: Key) -> str:
    block, indices = key
    return " ".join([block.upper() if block == "decay" else f"block {block}, entry", *map(str, indices)])


def fortran_number(text: str) -> float | None:
    """The finite number that Fortran reads from `text`, such as `1.73d2`, or None."""
    match = _NUMBER.fullmatch(text)
    if not match:
        return None
    value = float(f"{match[1]}e{match[2] or match[3] or 0}")
    return value if math.isfinite(value) else None


def read_card_text(path: str | os.PathLike[str]) -> str:
    """The text of one of MadGraph's cards. Bytes outside UTF-8 can only be comments, or errors later."""
    try:
        with open(os.path.expanduser(path), encoding="utf-8-sig", errors="replace") as file:
            text = file.read(MAX_CARD_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read the card {os.fspath(path)}: {error.strerror}") from None
    if len(text) > MAX_CARD_BYTES:
        raise InputError(f"the card {os.fspath(path)} is over the limit of {MAX_CARD_BYTES >> 20} MiB")
    if "\0" in text:
        raise InputError(f"the card {os.fspath(path)} is not UTF-8 text; save it as UTF-8")
    return text


def read_param_card(path: str | os.PathLike[str]) -> ParamCard:
    return parse_param_card(read_card_text(path), os.fspath(path))


def parse_param_card(text: str, source: str) -> ParamCard:
    """Reads every line, or refuses the card. Branching ratios are checked and then left out."""
    entries: dict[Key, Entry] = {}
    block = None
    for number, line in enumerate(text.split("\n"), 1):
        words = re.split("[#!]", line, maxsplit=1)[0].lower().split()
        if not words:
            continue
        where = f"{source}, line {number}"
        if words[0] == "block" and len(words) > 1:
            block = words[1]
            if block not in TEXT_BLOCKS and len(words) > 2 and not words[2].startswith("q"):
                raise InputError(f"{where}: unexpected {words[2][:40]!r} after the block's name")
            continue
        if words[0] == "xsection":
            block = words[0]
        elif words[0] == "decay":
            block, words = "decay", words[1:]
            if len(words) != 2:
                raise InputError(f"{where}: expected 'DECAY <PDG code> <width>'")
        elif block == "decay":
            if not (
                len(words) > 2 and fortran_number(words[0]) is not None and words[1] == str(len(words) - 2)
            ):
                raise InputError(f"{where}: expected a branching ratio, not {line.strip()[:40]!r}")
            continue
        elif block is None:
            raise InputError(f"{where}: expected 'Block' or 'DECAY', not {line.strip()[:40]!r}")
        if block in TEXT_BLOCKS:
            continue
        *indices, last = words
        value = fortran_number(last)
        automatic = block == "decay" and last.startswith("auto")
        if (value is None and not automatic) or not all(map(_INTEGER.fullmatch, indices)):
            raise InputError(
                f"{where}: expected whole-number indices and one number, not {' '.join(words)[:60]!r}"
            )
        key = (block, tuple(map(int, indices)))
        first = entries.setdefault(key, Entry(value, number))
        if first.value != value:
            raise InputError(f"{where}: {describe_key(key)} has another value on line {first.line}")
    if not entries:
        raise InputError(f"{source} holds no parameter")
    return ParamCard(source, entries)


def format_param_card(model: Model) -> str:
    """A card that gives `model` again. Every particle's mass and width is listed, for parton showers."""
    rows = {(i.block, i.indices): (i.value, i.name) for i in model.inputs}
    for p in model.particles.values():
        if p.pdg > 0:
            rows.setdefault(("mass", (p.pdg,)), (p.mass, f"{p.name}, not an input"))
            rows.setdefault(("decay", (p.pdg,)), (p.width, f"{p.name}, not an input"))
    lines = []
    ordered = sorted(rows, key=lambda key: (key[0] == "decay", key))
    for block, keys in itertools.groupby(ordered, key=lambda key: key[0]):
        if block != "decay":
            lines.append(f"Block {block}")
        for key in keys:
            value, comment = rows[key]
            start = "DECAY" if block == "decay" else "  "
            lines.append(f"{start} {' '.join(f'{i:2}' for i in key[1])} {float(value)!r} # {comment}")
    for p in model.particles.values():
        if p.pdg > 25:
            numbers = (round(3 * p.charge), p.spin, p.colour, int(p.anti != p.pdg))
            lines.append(f"Block QNUMBERS {p.pdg} # {p.name}")
            lines += [f"   {index:2} {value}" for index, value in enumerate(numbers, 1)]
    return "\n".join(lines) + "\n"
