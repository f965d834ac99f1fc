"""What precedes the events of an LHE file that Partonic or MadGraph wrote."""

import re
from typing import NamedTuple
from xml.sax.saxutils import unescape

from partonic_kernels.errors import InputError
from partonic_kernels.model.slha import fortran_number

_INIT = re.compile(rb"<init(\s[^<>]{0,1000})?>")


class Init(NamedTuple):
    beam_pdg: tuple[int, int]
    beam_energy: tuple[float, float]
    weighting: int
    """IDWTUP."""
    cross_sections: list[tuple[float, float]]


def element(prologue: bytes, name: str) -> str | None:
    """The text of an element. MadGraph's headers are not always well-formed, so no XML parser reads them."""
    lowered, tag = prologue.lower(), name.lower().encode()
    start, end = lowered.find(b"<%s>" % tag), lowered.find(b"</%s>" % tag)
    if not 0 <= start < end:
        return None
    text = "\n".join(prologue[start + len(tag) + 2 : end].decode(errors="replace").splitlines())
    return text.replace("<![CDATA[", "").replace("]]>", "") if "<![CDATA[" in text else unescape(text)


def read_init(prologue: bytes, source: str) -> Init:
    start = _init_tag(prologue, source)
    words = prologue[start.end() :].partition(b"<")[0].decode(errors="replace").split()
    numbers = [number for word in words if (number := fortran_number(word)) is not None]
    needed = 10 + 4 * int(numbers[9]) if len(numbers) > 9 else 0
    if not 14 <= needed <= len(numbers) or None in map(fortran_number, words[:needed]):
        raise InputError(f"{source} has a malformed <init> block")
    cross_sections = list(zip(numbers[10:needed:4], numbers[11:needed:4], strict=True))
    return Init((int(numbers[0]), int(numbers[1])), (numbers[2], numbers[3]), int(numbers[8]), cross_sections)


def weight_ids(prologue: bytes) -> list[str]:
    found = re.findall(rb"""<weight\s[^<>]{0,1000}?\bid\s*=\s*["']([^"']{0,1000})["']""", prologue)
    return [name.decode(errors="replace") for name in found]


def with_weight_group(prologue: bytes, group: str) -> bytes:
    """The prologue with one more <weightgroup>, and marked as version 3.0, which has them."""
    if (place := prologue.rfind(b"</initrwgt>")) < 0:
        group = f"<initrwgt>\n{group}</initrwgt>\n"
        if (place := prologue.rfind(b"</header>")) < 0:
            group, place = f"<header>\n{group}</header>\n", _init_tag(prologue, "the file").start()
    extended = prologue[:place] + group.encode() + prologue[place:]
    return re.sub(rb"""(<LesHouchesEvents\s+version\s*=\s*["'])[12]\.0""", rb"\g<1>3.0", extended, count=1)


def _init_tag(prologue: bytes, source: str) -> re.Match[bytes]:
    tags = list(_INIT.finditer(prologue))
    if not tags:
        raise InputError(f"{source} has no <init> block")
    return tags[-1]
