"""What a run gives."""

import base64
import html
import io
import os
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import hist

from partonic.files import PARTIAL, move, write_json
from partonic.layout import Layout, read_json
from partonic.summary import as_text, table
from partonic_kernels.errors import InputError

NOTEBOOK_PLOTS = 12


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    summary: dict[str, Any]
    """The content of summary.json."""
    histograms: dict[str, hist.Hist[Any]]
    """By name, in pb per bin. With variations, each has a last axis of them, "central" first."""
    output: Path | None = None

    @property
    def cross_section(self) -> float:
        """In pb; for a decay, its partial width in GeV."""
        return float(self.summary["cross_section_pb"])

    @property
    def error(self) -> float:
        return float(self.summary["error_pb"])

    @property
    def points(self) -> int:
        return int(self.summary["points"])

    @property
    def variations(self) -> dict[str, float]:
        """The cross section with each other scale and PDF member."""
        return {entry["name"]: entry["cross_section_pb"] for entry in self.summary["variations"]}

    @property
    def events(self) -> Path | None:
        """The event file, or the folder of Parquet files."""
        return (
            self.output / self.summary["events"]["file"] if self.output and "events" in self.summary else None
        )

    @classmethod
    def load(cls, output: str | os.PathLike[str]) -> Self:
        from partonic.formats.histograms import read_histograms

        layout = Layout(output)
        if not layout.summary.is_file():
            why = "its run has not finished" if layout.claim.exists() else "it has no summary.json"
            raise InputError(f"{layout.path} holds no result: {why}")
        summary = read_json(layout.summary)
        return cls(summary, read_histograms(layout.path) if summary["histograms"] else {}, layout.path)

    def save(self, output: Path) -> Self:
        """Write the histograms, their plots and, last, the summary."""
        files = [self.summary["events"]["file"]] if "events" in self.summary else []
        if self.histograms:
            from partonic.formats.histograms import write_histograms
            from partonic.formats.plots import write_plots

            with tempfile.TemporaryDirectory(prefix=PARTIAL, dir=output) as staging:
                write_histograms(self.histograms, Path(staging))
                write_plots(self.histograms, Path(staging) / "plots", self.summary["unit"])
                for path in sorted(Path(staging).iterdir()):
                    move(path, output / path.name)
                    files.append(path.name)
        summary = self.summary | {"histograms": list(self.histograms), "files": files}
        write_json(Layout(output).summary, summary)
        return replace(self, summary=summary, output=output)

    def _repr_html_(self) -> str:
        from partonic.formats.plots import figure

        rows = "".join(
            f"<tr><th>{html.escape(name)}</th><td style='text-align:left'>{html.escape(value)}</td></tr>"
            for name, value in table(self.summary, self.output)
        )
        page = f"<table>{rows}</table>"
        for name, histogram in list(self.histograms.items())[:NOTEBOOK_PLOTS]:
            figure(histogram, name, self.summary["unit"]).savefig(image := io.BytesIO(), format="png", dpi=80)
            data = base64.b64encode(image.getvalue()).decode()
            page += f'<img alt="{html.escape(name)}" src="data:image/png;base64,{data}">'
        return page

    def __repr__(self) -> str:
        return as_text(table(self.summary, self.output))
