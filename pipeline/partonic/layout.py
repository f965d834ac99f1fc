"""The names in an output folder."""

import json
import os
from pathlib import Path
from typing import Any

from partonic_kernels.errors import InputError

FORMAT_VERSION = 1
"""Of the JSON files."""


class Layout:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().absolute()
        self.summary = self.path / "summary.json"
        """Written last, so that it marks a finished run."""
        self.claim = self.path / "job.json"
        """The job that the folder belongs to; written first."""
        self.status = self.path / "status.json"
        """The progress of an unfinished run."""
        self.slurm = self.path / "slurm"
        self.submission = self.slurm / "submission.json"
        self.work = self.path / "checkpoint"
        self.checkpoint = self.work / "checkpoint.npz"
        self.lock = self.work / "lock"

    def events(self, format: str) -> Path:
        return self.path / f"events.{format}"

    def results(self) -> list[Path]:
        """What is here that a run might replace."""
        names = (
            self.summary.name,
            self.status.name,
            "histograms.*",
            "plots",
            "events.lhe*",
            "events.parquet",
        )
        return [path for name in names for path in self.path.glob(name)]


def read_json(path: Path) -> dict[str, Any]:
    try:
        contents: dict[str, Any] = json.loads(path.read_bytes())
        later = contents["format_version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged, or was not written by Partonic") from None
    if later:
        raise InputError(f"{path} was written by a later release of Partonic")
    return contents
