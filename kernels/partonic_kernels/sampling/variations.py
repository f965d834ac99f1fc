"""The other scales and PDF members that a run is also weighted for."""

from typing import NamedTuple

from partonic_kernels.errors import InputError
from partonic_kernels.sampling.pdf.files import Info
from partonic_kernels.sampling.physics import Physics

_SEVEN_POINTS = ((0.5, 0.5), (0.5, 1.0), (1.0, 0.5), (1.0, 2.0), (2.0, 1.0), (2.0, 2.0))


class Variation(NamedTuple):
    name: str
    renormalisation: float
    factorisation: float
    """Factors on the central scales."""
    member: int
    pdf_id: int


def pdf_id(info: Info, member: int) -> int:
    """LHAPDF's number of a member, or 0 if its set has none."""
    first = int(info.number("SetIndex", default=0))
    return first + member if first > 0 else 0


def list_variations(physics: Physics, info: Info | None) -> tuple[Variation, ...]:
    wanted, central = physics.variations, physics.beams.member
    if not (wanted.scales or wanted.pdf_members):
        return ()
    if info is None:
        raise InputError(
            "variations need a hadron beam: without one there is no PDF, and alpha_s is the card's"
        )
    everyone = [number for number in range(int(info.number("NumMembers", default=1))) if number != central]
    if wanted.pdf_members == "all" and not everyone:
        raise InputError(f"the PDF set {physics.beams.pdf} has only one member, so there is none to vary to")
    members = everyone if wanted.pdf_members == "all" else dict.fromkeys(wanted.pdf_members)
    scales = _SEVEN_POINTS if wanted.scales else ()
    return (
        *(Variation(f"muR={r:g} muF={f:g}", r, f, central, pdf_id(info, central)) for r, f in scales),
        *(Variation(f"pdf={number}", 1.0, 1.0, number, pdf_id(info, number)) for number in members),
    )
