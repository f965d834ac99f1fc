"""The physics of a job, as plain data that travels to the workers."""

from dataclasses import dataclass
from typing import Literal

from partonic_kernels.analysis.binning import Binning
from partonic_kernels.analysis.formulas import Formula

DEFAULT_PDF = "NNPDF23_lo_as_0130_qed"
Hadron = Literal["p", "p~", "none"]


@dataclass(frozen=True)
class Beams:
    energy: tuple[float, float] = (6500.0, 6500.0)
    """In GeV; beam 1 runs along +z."""
    hadrons: tuple[Hadron, Hadron] = ("p", "p")
    """What each beam is made of if the process takes a parton from it; "none" for the parton alone."""
    polarisation: tuple[float, float] = (0.0, 0.0)
    """Of lepton beams, from -1 (left-handed) to 1."""
    pdf: str = DEFAULT_PDF
    """A name on LHAPDF_DATA_PATH, or a folder."""
    member: int = 0


@dataclass(frozen=True)
class Axis:
    observable: Formula
    binning: Binning


@dataclass(frozen=True)
class Histogram:
    name: str
    axes: tuple[Axis, ...]
    """One or two."""


@dataclass(frozen=True)
class Variations:
    scales: bool = False
    """The six neighbours of the central scales in the 7-point scheme."""
    pdf_members: tuple[int, ...] | Literal["all"] = ()


@dataclass(frozen=True)
class Physics:
    processes: tuple[str, ...]
    labels: tuple[tuple[str, str], ...] = ()
    """The job's own labels, such as ("v", "w+ w- z")."""
    flavours: int = 4
    model: str = "sm"
    restriction: str | None = None
    param_card: str | None = None
    parameters: tuple[tuple[str, float], ...] = ()
    widths: str = "auto"
    precision: str = "double"
    beams: Beams = Beams()
    """Not used by a decay, 1 -> n."""
    renormalisation: float | Formula = "HT/2"
    factorisation: float | Formula = "HT/2"
    running_alpha_s: bool = False
    """Whether alpha_s runs as in MadGraph: at two loops, from the PDF set's value at M_Z, or the card's."""
    cuts: tuple[Formula, ...] = ()
    cut_decays: bool = True
    """Whether cut expressions apply to the products of a decay chain."""
    resonance_window: float | None = None
    """How many widths the mass of a decay chain's resonance may be from its pole, or None for any."""
    histograms: tuple[Histogram, ...] = ()
    variations: Variations = Variations()
    revision: str = ""
    """Changes whenever a file or function named above does, so that nothing stale is taken from a cache."""
