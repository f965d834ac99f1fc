"""Histogram files: UHI JSON, which reads back exactly, ROOT and YODA."""

import json
import re
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import hist
import numpy as np
import uhi.io.json

from partonic_kernels.errors import InputError

Histogram = hist.Hist[Any]


def write_histograms(histograms: Mapping[str, Histogram], folder: Path) -> None:
    """Write histograms.json, .root and .yoda. A last axis of names holds variations, the central first."""
    text = json.dumps(dict(histograms), default=uhi.io.json.default)
    (folder / "histograms.json").write_text(text + "\n", encoding="utf-8")
    _write_root(histograms, folder / "histograms.root")
    with (folder / "histograms.yoda").open("w", encoding="utf-8") as file:
        for name, histogram in histograms.items():
            for variation, part in variations_of(histogram).items():
                suffix = f"[{_escaped(variation.replace(' ', '_'), also='.')}]" if variation else ""
                file.writelines(_yoda(part, f"/PARTONIC/{_escaped(name)}{suffix}", name))


def read_histograms(folder: Path) -> dict[str, Histogram]:
    path = folder / "histograms.json"
    try:
        stored = json.loads(path.read_text(encoding="utf-8"), object_hook=uhi.io.json.object_hook)
        return {name: hist.Hist(content) for name, content in stored.items()}
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"cannot read the histograms in {path}: {error}") from None


def variations_of(histogram: Histogram) -> dict[str, Histogram]:
    """One histogram for each variation, with the central one first and named ""."""
    axis = histogram.axes[-1]
    if not isinstance(axis, hist.axis.StrCategory):
        return {"": histogram}
    return {str(name) if index else "": histogram[..., index] for index, name in enumerate(axis)}  # type: ignore[misc]


def _escaped(name: str, also: str = "") -> str:
    """`name` with %XX for each byte that means something in a ROOT or YODA path."""
    return re.sub(rf"[^A-Za-z0-9_=+,{also}-]", lambda match: "%" + match[0].encode().hex("%").upper(), name)


def _write_root(histograms: Mapping[str, Histogram], path: Path) -> None:
    import uproot

    objects = {}
    for name, histogram in histograms.items():
        for variation, part in variations_of(histogram).items():
            folder = f".variations/{_escaped(variation.replace(' ', '_'), also='.')}" if variation else ""
            objects[_escaped(name) + folder] = part
    # An open file, since uproot takes some paths for addresses; and no UUID that names this host.
    with path.open("w+b") as sink, uproot.recreate(sink, uuid_function=uuid.uuid4) as file:  # noqa: SIM117
        with np.errstate(invalid="ignore"):  # The mean of a bin with an infinite edge.
            file.update(objects)


def _yoda(histogram: Histogram, path: str, title: str) -> Iterator[str]:
    """A YODA 2 histogram. The moments of each bin are those of its centre, and the entries effective ones."""
    kind = f"{histogram.ndim}D"
    yield f"BEGIN YODA_HISTO{kind}_V3 {path}\n"
    yield f"Path: {path}\nTitle: {json.dumps(title)}\nType: Histo{kind}\n---\n"
    centres = []
    for number, axis in enumerate(histogram.axes, 1):
        yield f"Edges(A{number}): {axis.edges.tolist()}\n"
        centres.append(np.nan_to_num([axis.edges[0], *axis.centers, axis.edges[-1]], posinf=0, neginf=0))
    sums, squares = histogram.values(flow=True), np.asarray(histogram.variances(flow=True))
    columns = {"sumW": sums, "sumW2": squares}
    grids = np.meshgrid(*centres, indexing="ij")
    for number, x in enumerate(grids, 1):
        columns |= {f"sumW(A{number})": sums * x, f"sumW2(A{number})": sums * x * x}
    if len(grids) == 2:
        columns["sumW(A1,A2)"] = sums * grids[0] * grids[1]
    columns["numEntries"] = np.divide(sums**2, squares, out=np.zeros_like(sums), where=squares > 0)
    yield "# " + "\t".join(columns) + "\n"
    for row in zip(*(column.ravel(order="F").tolist() for column in columns.values()), strict=True):
        yield "\t".join(map(repr, row)) + "\n"
    yield f"END YODA_HISTO{kind}_V3\n\n"
