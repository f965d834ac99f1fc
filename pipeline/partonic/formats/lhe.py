"""The text of Les Houches event files, version 3.0 (hep-ph/0609017; arXiv:1405.1067, section II.2)."""

import itertools
import json
import re
from collections.abc import Sequence
from typing import Any
from xml.sax.saxutils import escape, quoteattr

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from partonic import __version__
from partonic.formats.digits import REAL_WIDTH, format_lines
from partonic.formats.header import Header
from partonic_kernels.sampling.events import EventBatch

EPILOGUE = b"</LesHouchesEvents>\n"

_EVENT = "<event>\n{3} {4} {e} {e} {e} {e}\n"
_PARTICLE = "{10} {2} {3} {3} {4} {4} {e} {e} {e} {e} {e} 0 {2}\n"
_NOT_XML = re.compile("[^\t\n\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def xml_text(text: str) -> str:
    return escape(_NOT_XML.sub("\N{REPLACEMENT CHARACTER}", text))


def weight_group(name: str, weights: Sequence[tuple[dict[str, Any], str]], **attributes: str) -> str:
    """A <weightgroup> of weights, each with its attributes and description."""

    def start(tag: str, values: dict[str, Any]) -> str:
        return f"<{tag} {' '.join(f'{key}={quoteattr(str(value))}' for key, value in values.items())}>"

    lines = [f"{start('weight', values)} {xml_text(text)} </weight>" for values, text in weights]
    return "\n".join([start("weightgroup", {"name": name, **attributes}), *lines, "</weightgroup>\n"])


def prologue(header: Header) -> bytes:
    """All that precedes the first event. Weights are numbered from 1, in the order of the variations."""
    groups = ""
    numbered = enumerate(header.variations, 1)
    for scales, members in itertools.groupby(numbered, lambda item: item[1][1:3] != (1, 1)):
        weights = [
            ({"id": n, "MUR": v.renormalisation, "MUF": v.factorisation, "PDF": v.pdf_id}, v.name)
            for n, v in members
        ]
        groups += (
            weight_group("scale_variation", weights, combine="envelope")
            if scales
            else weight_group("PDF_variation", weights)
        )
    beams = (*header.beam_pdg, *map(float, header.beam_energy), 0, 0, *header.pdf_id)
    processes = "".join(
        f"{value:.10e} {error:.10e} {header.largest_weight:.10e} {number}\n"
        for number, (value, error) in enumerate(header.cross_sections, 1)
    )
    return (
        '<LesHouchesEvents version="3.0">\n<header>\n'
        f"<partonic>\n{xml_text(json.dumps(header.provenance))}\n</partonic>\n"
        f"<job>\n{xml_text(header.job.strip())}\n</job>\n"
        f"<slha>\n{xml_text(header.param_card)}</slha>\n"
        + (f"<initrwgt>\n{groups}</initrwgt>\n" if groups else "")
        + f"</header>\n<init>\n{' '.join(map(str, beams))} -4 {len(header.cross_sections)}\n{processes}"
        f'<generator name="Partonic" version="{__version__}"></generator>\n</init>\n'
    ).encode()


def format_events(batch: EventBatch) -> memoryview:
    counts = np.diff(batch.offsets)
    starts = format_lines(
        _EVENT, counts, batch.process, batch.weight, batch.scale, batch.alpha_qed, batch.alpha_s
    )
    energy, *momentum = batch.momenta.T
    columns: Any = (
        batch.pdg,
        batch.status,
        *batch.mothers.T,
        *batch.colours.T,
        *momentum,
        energy,
        batch.mass,
    )
    particles = format_lines(_PARTICLE, *columns, batch.spin)
    count = batch.variations.shape[1]
    weights = f"<rwgt>\n{weight_lines([str(n + 1) for n in range(count)])}</rwgt>\n" if count else ""
    ends = fill_in(
        f'<scales muf="\0" mur="\0"></scales>\n{weights}</event>\n',
        np.column_stack([batch.scale, batch.renormalisation_scale, batch.variations]),
    )
    rows = np.arange(len(batch) + 1)
    return interleave(
        pieces(starts, rows * starts.shape[1]),
        pieces(particles, batch.offsets.astype(np.int64) * particles.shape[1]),
        pieces(ends, rows * ends.shape[1]),
    )


def weight_lines(ids: Sequence[str]) -> str:
    """The lines of an <rwgt> element, for `fill_in`."""
    return "".join(f"<wgt id={quoteattr(name)}> \0 </wgt>\n" for name in ids)


def fill_in(template: str, numbers: NDArray[np.float64]) -> NDArray[np.uint8]:
    """`template` once for each row of `numbers`, with one of them in the place of each NUL."""
    blank = np.frombuffer(template.replace("\0", "\0" * REAL_WIDTH).encode(), np.uint8)
    text = np.tile(blank, (len(numbers), 1))
    for start, column in zip(np.flatnonzero(blank == 0)[::REAL_WIDTH], numbers.T, strict=True):
        text[:, start : start + REAL_WIDTH] = format_lines("{e} ", column)[:, :REAL_WIDTH]
    return text


def pieces(text: Any, offsets: NDArray[np.int64]) -> Any:
    """The bytes of `text` between consecutive offsets, as an Arrow array, with no copy."""
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(text)]
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)


def interleave(*arrays: Any) -> memoryview:
    """The first piece of each array, then the second of each, and so on."""
    nothing = pieces(b"", np.zeros(2, np.int64))[0]
    _, offsets, text = pc.binary_join_element_wise(*arrays, nothing).buffers()
    return memoryview(text or b"")[: np.frombuffer(offsets, np.int64)[len(arrays[0])]]
