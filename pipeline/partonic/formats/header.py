"""What an event file says about the run that made it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from partonic import __version__
from partonic_kernels.model import format_param_card
from partonic_kernels.sampling.setup import Setup
from partonic_kernels.sampling.variations import Variation

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Header:
    beam_pdg: tuple[int, int]
    beam_energy: tuple[float, float]
    pdf_id: tuple[int, int]
    cross_sections: tuple[tuple[float, float], ...]
    """The value and error for each process string, in pb."""
    largest_weight: float
    variations: tuple[Variation, ...]
    param_card: str
    job: str
    """The job file's text."""
    amplitudes: dict[str, Any]
    """What reweighting needs besides the card: processes, labels, model, restriction, flavours and widths."""

    @classmethod
    def of(
        cls, setup: Setup, job: str, cross_sections: Sequence[tuple[float, float]], largest_weight: float
    ) -> "Header":
        physics = setup.physics
        return cls(
            beam_pdg=setup.beam_pdg,
            beam_energy=setup.beam_energy,
            pdf_id=setup.pdf_id,
            cross_sections=tuple((float(value), float(error)) for value, error in cross_sections),
            largest_weight=float(largest_weight),
            variations=setup.variations,
            param_card=format_param_card(setup.model),
            job=job,
            amplitudes={
                "processes": list(physics.processes),
                "labels": dict(physics.labels),
                "model": physics.model,
                "restriction": physics.restriction,
                "flavours": physics.flavours,
                "widths": physics.widths,
            },
        )

    @property
    def provenance(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, "partonic_version": __version__, **self.amplitudes}
