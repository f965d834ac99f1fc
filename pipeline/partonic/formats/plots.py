"""Plots of histograms as differential cross sections, with statistical errors and variation bands."""

import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from numpy.typing import NDArray

from partonic.formats.histograms import Histogram, variations_of

MAX_DRAWN_BINS = 1000
"""Along one axis. More are merged for the picture."""
MAX_CURVES = 9

Numbers = NDArray[np.float64]
_IN_GEV = re.compile(r"(pt|e|m|mt|et|p[xyz]|ht)\([^()]*\)|met|ht|sqrt\(shat\)", re.IGNORECASE)
_BANDS = {"scales": ("muR=", "tab:orange"), "PDF members": ("member=", "tab:green")}


def write_plots(histograms: Mapping[str, Histogram], folder: Path, unit: str = "pb") -> None:
    """Write NAME.png for each histogram."""
    folder.mkdir(exist_ok=True)
    for name, histogram in histograms.items():
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure(histogram, name, unit).savefig(folder / f"{name}.png", pil_kwargs={"compress_level": 1})


def figure(histogram: Histogram, name: str, unit: str = "pb") -> Figure:
    """Scale variations and PDF members are drawn as two envelopes, and other variations as curves."""
    parts = variations_of(histogram)
    result = Figure(figsize=(6.4, 4.8), dpi=130)
    if parts[""].ndim == 2:
        _map(result, parts[""], unit)
    else:
        _spectrum(result, parts, unit)
    result.axes[0].set_title(name, parse_math=False)
    return result


def _density(histogram: Histogram) -> tuple[list[Numbers], Numbers, Numbers]:
    """The finite edges along each axis, and each bin's content and error divided by its size."""
    sums, squares, edges = histogram.values(), np.asarray(histogram.variances()), []
    for number, axis in enumerate(histogram.axes):
        finite = np.flatnonzero(np.isfinite(axis.edges))
        first, last = (finite[0], finite[-1]) if len(finite) else (0, 0)
        starts = np.arange(first, last, max(1, -((first - last) // MAX_DRAWN_BINS)))
        edges.append(np.nan_to_num(axis.edges[[*starts, last]], posinf=0, neginf=0))
        sums, squares = (
            np.add.reduceat(x.take(range(last), number), starts, number) for x in (sums, squares)
        )
    size = np.prod(np.meshgrid(*map(np.diff, edges), indexing="ij"), axis=0)
    return edges, sums / size, np.sqrt(squares) / size


def _labels(histogram: Histogram, unit: str) -> tuple[list[str], str]:
    observables = [str(axis.label) or "xy"[number] for number, axis in enumerate(histogram.axes)]
    in_gev = [bool(_IN_GEV.fullmatch(observable)) for observable in observables]
    per = ["", "/GeV", "/GeV\N{SUPERSCRIPT TWO}"][sum(in_gev)]
    quantity = "\N{GREEK SMALL LETTER SIGMA}" if unit == "pb" else "\N{GREEK CAPITAL LETTER GAMMA}"
    axes = [observable + " [GeV]" * gev for observable, gev in zip(observables, in_gev, strict=True)]
    return axes, f"d{quantity} / {' '.join('d ' + observable for observable in observables)} [{unit}{per}]"


def _logarithmic(values: Numbers) -> bool:
    positive = values[values > 0]
    return bool(len(positive) and values.min() >= 0 and positive.max() > 50 * positive.min())


def _map(picture: Figure, histogram: Histogram, unit: str) -> None:
    edges, values, _ = _density(histogram)
    (x, y), z = _labels(histogram, unit)
    axes = picture.subplots(gridspec_kw={"left": 0.13, "right": 0.95, "top": 0.93})
    if values.size:
        norm = LogNorm() if _logarithmic(values) else Normalize()
        mesh = axes.pcolormesh(edges[0], edges[1], np.ma.masked_equal(values.T, 0), norm=norm)
        picture.colorbar(mesh).set_label(z, parse_math=False)
    axes.set_xlabel(x, parse_math=False)
    axes.set_ylabel(y, parse_math=False)


def _spectrum(picture: Figure, parts: dict[str, Histogram], unit: str) -> None:
    (edges,), values, errors = _density(parts[""])
    varied = {name: _density(part)[1] for name, part in parts.items() if name}
    layout: dict[str, Any] = {"left": 0.13, "right": 0.96, "top": 0.93, "hspace": 0.06}
    layout["height_ratios"] = [3, 1] if varied else [1]
    panels = picture.subplots(1 + bool(varied), sharex=True, squeeze=False, gridspec_kw=layout)[:, 0]
    (x,), y = _labels(parts[""], unit)
    panels[0].set_ylabel(y, parse_math=False)
    panels[-1].set_xlabel(x, parse_math=False)
    if not values.size:
        return
    _draw(panels[0], edges, values, errors, varied)
    if _logarithmic(values):
        panels[0].set_yscale("log")
    elif values.min() >= 0:
        panels[0].set_ylim(bottom=0)
    if varied:
        for text in panels[0].legend(frameon=False).get_texts():
            text.set_parse_math(False)
        central = np.where(values == 0, np.nan, values)
        ratios = {name: curve / central for name, curve in varied.items()}
        _draw(panels[1], edges, values / central, errors / abs(central), ratios)
        panels[1].set_ylabel("ratio")
    if edges[0] > 0 and edges[-1] > 50 * edges[0] and edges[-1] - edges[-2] > 5 * (edges[1] - edges[0]):
        panels[0].set_xscale("log")
    panels[0].set_xlim(edges[0], edges[-1])


def _draw(axes: Axes, edges: Numbers, values: Numbers, errors: Numbers, varied: dict[str, Numbers]) -> None:
    def steps(curve: Numbers) -> Numbers:
        return np.append(curve, curve[-1])

    curves = dict(varied)
    for label, (prefix, colour) in _BANDS.items():
        if band := [curves.pop(name) for name in varied if name.startswith(prefix)]:
            low, high = np.min([values, *band], axis=0), np.max([values, *band], axis=0)
            style: dict[str, Any] = {"step": "post", "color": colour, "alpha": 0.35, "linewidth": 0}
            axes.fill_between(edges, steps(low), steps(high), label=f"range of {label}", **style)
    for number, (name, curve) in enumerate(list(curves.items())[:MAX_CURVES]):
        axes.step(edges, steps(curve), where="post", color=f"C{9 - number}", linewidth=1, label=name)
    axes.step(edges, steps(values), where="post", color="C0", linewidth=1.2, label="central")
    axes.vlines((edges[1:] + edges[:-1]) / 2, values - errors, values + errors, color="C0", linewidth=1)
    axes.tick_params(which="both", direction="in", top=True, right=True)
