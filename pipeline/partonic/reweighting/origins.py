"""What the header of an event file says about the sample that it belongs to."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from partonic.formats import parquet
from partonic.formats.header import FORMAT_VERSION
from partonic.formats.lhe_file import LheFile
from partonic.formats.lhe_prologue import element, read_init, weight_ids
from partonic.formats.madgraph.proc_card import parse_proc_card
from partonic_kernels.errors import InputError

_HADRON_CODES = 100
"""Beams with a PDG code above this have a PDF, and take alpha_s from it."""
# The settings in which two runs of one sample may differ.
_OF_ONE_RUN = ("seed", "name", "count", "format", "points", "relative_error", "iseed", "nevents", "run_tag")


@dataclass(frozen=True)
class Sample:
    """What files must share to be statistically independent parts of one sample."""

    processes: tuple[tuple[int, str], ...]
    labels: tuple[tuple[str, str], ...]
    model: str
    restriction: str | None
    flavours: int
    widths: str
    param_card: str
    beam_pdg: tuple[int, ...]
    beam_energy: tuple[float, ...]
    settings: tuple[str, ...]

    @property
    def has_pdf(self) -> bool:
        return any(abs(pdg) > _HADRON_CODES for pdg in self.beam_pdg)


@dataclass(frozen=True)
class Origin:
    path: Path
    format: str
    sample: Sample
    cross_section: float
    error: float
    weights_are_absolute: bool
    """Whether the mean weight is the cross section."""
    weight_ids: tuple[str, ...]


def parts(path: Path) -> list[Path]:
    return sorted(path.glob("*.parquet")) if path.is_dir() else [path]


def read_origin(path: Path) -> Origin:
    """`path` is an LHE file, a Parquet file or a folder of them."""
    if path.is_dir() or path.suffix == ".parquet":
        return _parquet_origin(path)
    with LheFile(path) as file:
        prologue, init = file.prologue, read_init(file.prologue, str(path))
    card, own, commands = (element(prologue, name) for name in ("slha", "partonic", "MG5ProcCard"))
    beams = {"beam_pdg": init.beam_pdg, "beam_energy": init.beam_energy}
    if card and own:
        try:
            facts = json.loads(own) | beams | {"param_card": card, "job": element(prologue, "job") or ""}
        except (ValueError, TypeError, RecursionError):
            raise InputError(f"{path} has a damaged <partonic> element") from None
        sample = _own_sample(facts, path)
    elif card and commands:
        commanded = parse_proc_card(commands, f"the process card in {path}")
        if element(prologue, "madspin"):
            raise InputError(
                f"{path} was decayed by MadSpin, which is not supported; reweight the undecayed events"
            )
        sample = Sample(
            processes=tuple(commanded.processes),
            labels=tuple(commanded.labels.items()),
            model=" + ".join(commanded.models),
            restriction=None,
            flavours=4,
            widths=commanded.widths,
            param_card=card.strip(),
            beam_pdg=init.beam_pdg,
            beam_energy=init.beam_energy,
            settings=_settings(element(prologue, "MGRunCard") or ""),
        )
    else:
        lacking = "process (in <MG5ProcCard> or <partonic>)" if card else "parameter card (in <slha>)"
        raise InputError(f"{path} cannot be reweighted: its header has no {lacking}")
    ids = tuple(weight_ids(prologue))
    return Origin(path, file.format, sample, *_total(init.cross_sections), abs(init.weighting) == 4, ids)


def _parquet_origin(path: Path) -> Origin:
    files = parts(path)
    if not files:
        raise InputError(f"the folder {path} holds no .parquet file")
    facts, columns = parquet.read_facts(files[0])
    for number, file in enumerate(files):
        if parquet.read_facts(file)[0] != facts:
            raise InputError(f"{file} is from another run than {files[0].name}; name each run's own folder")
        if path.is_dir() and files[0].name == parquet.part_name(0) and file.name != parquet.part_name(number):
            raise InputError(f"{path} lacks {parquet.part_name(number)}")
    prefix = parquet.weight_column("")
    ids = tuple(column.removeprefix(prefix) for column in columns if column.startswith(prefix))
    return Origin(path, "parquet", _own_sample(facts, path), *_total(facts["cross_sections"]), True, ids)


def _own_sample(facts: dict[str, Any], path: Path) -> Sample:
    try:
        if facts["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} was written by a later release of Partonic")
        return Sample(
            processes=tuple(enumerate(facts["processes"], 1)),
            labels=tuple(facts["labels"].items()),
            param_card=facts["param_card"].strip(),
            beam_pdg=tuple(facts["beam_pdg"]),
            beam_energy=tuple(facts["beam_energy"]),
            settings=_settings(facts["job"]),
            **{key: facts[key] for key in ("model", "restriction", "flavours", "widths")},
        )
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"the header of {path} is damaged: {error}") from None


def _settings(text: str) -> tuple[str, ...]:
    """The lines of a job or run card that say which sample it makes."""
    lines = (
        line.partition("#")[0].partition("!")[0].replace("=", " = ").split() for line in text.split("\n")
    )
    return tuple(
        " ".join(words) for words in lines if "=" in words and not {words[0], words[-1]} & set(_OF_ONE_RUN)
    )


def _total(cross_sections: list[tuple[float, float]]) -> tuple[float, float]:
    return sum(value for value, _ in cross_sections), math.hypot(*(error for _, error in cross_sections))
