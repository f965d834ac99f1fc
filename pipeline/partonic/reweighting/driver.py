"""`partonic.reweight`."""

import os
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from partonic import __version__
from partonic.arrays.histogram import to_hist
from partonic.files import PARTIAL, move, write_json
from partonic.formats.histograms import Histogram, write_histograms
from partonic.layout import FORMAT_VERSION, Layout
from partonic.progress import measurement
from partonic.reweighting.origins import Origin, read_origin
from partonic.reweighting.plan import plan
from partonic.reweighting.pools import Files, in_threads, on_workers
from partonic.reweighting.work import Sums, Work
from partonic.summary import as_text
from partonic_kernels.backends import resolve_device
from partonic_kernels.errors import InputError

if TYPE_CHECKING:
    from distributed import Client

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


@dataclass(frozen=True, repr=False)
class Reweighted:
    summary: dict[str, Any]
    """The content of summary.json."""
    histograms: dict[str, Histogram]
    """In pb per bin, with a last axis of "central", for the events' own weight, and the new weights."""
    events: list[Path]
    """The new event files, in the order of the old ones."""

    @property
    def cross_section(self) -> float:
        """With the events' own weights, in pb."""
        return float(self.summary["cross_section_pb"])

    @property
    def variations(self) -> dict[str, float]:
        """The cross section with each new weight."""
        return {entry["name"]: entry["cross_section_pb"] for entry in self.summary["variations"]}

    def __repr__(self) -> str:
        entries: list[Any] = [self.summary | {"name": "as generated"}, *self.summary["variations"]]
        rows = [
            (e["name"], f"{measurement(e['cross_section_pb'], e['error_pb'])} {self.summary['unit']}")
            for e in entries
        ]
        written = f"{self.summary['points']:,} in {', '.join(map(str, self.events))}"
        return as_text([*rows, ("events", written)])


def reweight(
    events: Paths,
    param_cards: Paths,
    output: str | os.PathLike[str],
    *,
    model: str | os.PathLike[str] | None = None,
    widths: str | None = None,
    histograms: Sequence[Mapping[str, Any]] | None = None,
    client: "Client | None" = None,
    device: str = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
) -> Reweighted:
    """Copy LHE or Parquet events to `output` with one more weight for each card, and histogram them.

    The process, its parameters and `widths` come from each file's header; a UFO `model` must be named.
    `histograms` are tables as in a job. Blocks of events go to threads of this process or, given `client`,
    `workers` or `scheduler`, to Dask workers.
    """
    layout, files, cards = Layout(output), _listed(events), _listed(param_cards)
    if not files or len({path.resolve() for path in files}) < len(files):
        raise InputError("name at least one event file, and each only once")
    if layout.path.is_file():
        raise InputError(f"the output {layout.path} is a file, not a folder")
    if found := [*layout.results(), *layout.path.glob("events-*"), *layout.path.glob(layout.claim.name)]:
        raise InputError(f"{layout.path} already holds {found[0].name}; choose another output folder")
    origins = [read_origin(path) for path in files]
    named = None if model is None else os.fspath(model)
    works = plan(origins, cards, model=named, widths=widths, histograms=histograms, device=device)
    numbers = [f"-{n:0{len(str(len(files)))}}" for n in range(1, len(files) + 1)] if files[1:] else [""]
    names = [f"events{number}.{origin.format}" for number, origin in zip(numbers, origins, strict=True)]
    work = works[origins[0].sample]

    with _pool(client, device, workers, scheduler) as rewrite:
        layout.path.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(
            prefix=PARTIAL, dir=layout.path, ignore_cleanup_errors=True
        ) as folder:
            staging = Path(folder).absolute()
            sums = rewrite(
                [(o, works[o.sample], staging / n) for o, n in zip(origins, names, strict=True)], staging
            )
            summary, filled = _combined(origins, sums, work, cards)
            if filled:
                from partonic.formats.plots import write_plots

                write_histograms(filled, staging)
                write_plots(filled, staging / "plots", summary["unit"])
            summary["files"] = sorted(path.name for path in staging.iterdir())
            for name in summary["files"]:
                move(staging / name, layout.path / name)
    write_json(layout.summary, summary)
    return Reweighted(summary, filled, [layout.path / name for name in names])


def _listed(paths: Paths) -> list[Path]:
    return [Path(path).expanduser() for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


@contextmanager
def _pool(
    client: "Client | None", device: str, workers: int | None, scheduler: str | None
) -> Iterator[Callable[[Files, Path], list[Sums]]]:
    """A function that rewrites files into a staging folder."""
    if (client, workers, scheduler) == (None, None, None):
        resolve_device(device)
        yield lambda files, _: in_threads(files)
        return
    from partonic.cluster import connect

    def rewrite(files: Files, staging: Path) -> list[Sums]:
        with tempfile.TemporaryDirectory(dir=staging) as spool:
            return on_workers(files, connected, Path(spool))

    with connect(client, device=device, workers=workers, scheduler=scheduler) as connected:
        yield rewrite


def _combined(
    origins: Sequence[Origin], sums: Sequence[Sums], work: Work, cards: Sequence[Path]
) -> tuple[dict[str, Any], dict[str, Histogram]]:
    """Files of one sample are averaged, by their numbers of events, and different samples add up."""
    events: Counter[object] = Counter()
    for origin, own in zip(origins, sums, strict=True):
        events[origin.sample] += own.events
    values, variances = np.zeros((2, len(work.models)))
    tables = [np.zeros_like(table) for table in sums[0].histograms]
    for origin, own in zip(origins, sums, strict=True):
        (total, squares, products), share = own.weights, own.events / events[origin.sample]
        if total[0] == 0:
            raise InputError(f"the weights in {origin.path} sum to zero")
        factor = (
            share / own.events if origin.weights_are_absolute else share * origin.cross_section / total[0]
        )
        ratio = total / total[0]
        scatter = np.maximum(squares - 2 * ratio * products + ratio**2 * squares[0], 0)
        values += factor * total
        variances += (share * origin.error * ratio) ** 2 + factor**2 * scatter
        for table, (plain, squared) in zip(tables, own.histograms, strict=True):
            table += [factor * plain, factor**2 * squared]
    central, *varied = (
        {"cross_section_pb": v, "error_pb": e}
        for v, e in zip(values.tolist(), np.sqrt(variances).tolist(), strict=True)
    )
    summary = {
        "format_version": FORMAT_VERSION,
        "partonic_version": __version__,
        **central,
        "unit": "pb" if all(work.sample.beam_pdg) else "GeV",
        "points": sum(events.values()),
        "points_resumed": 0,
        "variations": [
            {"name": name, "param_card": str(card), **entry}
            for name, card, entry in zip(work.ids, cards, varied, strict=True)
        ],
        "inputs": [{"file": str(o.path), "events": own.events} for o, own in zip(origins, sums, strict=True)],
        "histograms": [histogram.name for histogram in work.histograms],
    }
    histograms = {
        h.name: to_hist(
            [axis.binning for axis in h.axes],
            table[0],
            table[1],
            names=[getattr(a.observable, "__name__", str(a.observable)) for a in h.axes],
            variations=work.ids,
        )
        for h, table in zip(work.histograms, tables, strict=True)
    }
    return summary, histograms
