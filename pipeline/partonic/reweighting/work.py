"""The task of reweighting: one block of a file in, the same block with new weights and its sums out."""

import functools
import threading
import uuid
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from partonic.formats import lhe_block, parquet
from partonic.formats.events import encode
from partonic.reweighting.origins import Sample
from partonic_kernels.model import Model
from partonic_kernels.reweighting.matching import Subprocesses
from partonic_kernels.reweighting.ratios import Ratios
from partonic_kernels.reweighting.spectra import Spectra
from partonic_kernels.sampling.physics import Histogram

_PREPARING = threading.Lock()


class Sums(NamedTuple):
    """The last axis of each array has the events' own weight, then the new ones."""

    events: int
    weights: NDArray[np.float64]
    """(3, weights): sums of each weight, of its square, and of its product with the events' own."""
    histograms: list[NDArray[np.float64]]

    def plus(self, other: "Sums") -> "Sums":
        histograms = [a + b for a, b in zip(self.histograms, other.histograms, strict=True)]
        return Sums(self.events + other.events, self.weights + other.weights, histograms)


@dataclass(frozen=True)
class Work:
    """Copies are equal, so that a worker prepares once for all the tasks that bring one."""

    sample: Sample = field(compare=False)
    models: tuple[Model, ...] = field(compare=False)
    ids: tuple[str, ...] = field(compare=False)
    histograms: tuple[Histogram, ...] = field(compare=False)
    device: str = field(compare=False)
    identity: uuid.UUID = field(default_factory=uuid.uuid4)

    def __call__(self, content: bytes, format: str) -> tuple[bytes, Sums]:
        with _PREPARING:
            ratios, spectra = _prepared(self)
        block = parquet.Part(content) if format == "parquet" else lhe_block.Block(content)
        records = block.records
        ratio, groups = ratios(records)
        weights = records.weight[:, None] * np.insert(ratio, 0, 1, axis=1)
        moments = np.array([(weights * factor).sum(axis=0) for factor in (1, weights, weights[:, :1])])
        sums = Sums(len(weights), moments, spectra(groups, records.momenta, weights))
        return bytes(encode(block.with_weights(self.ids, weights[:, 1:]), format)), sums


@functools.lru_cache(maxsize=8)
def _prepared(work: Work) -> tuple[Ratios, Spectra]:
    sample, model = work.sample, work.models[0]
    labels = dict(sample.labels)
    ratios = Ratios(
        Subprocesses(sample.processes, model, labels), work.models, sample.widths, work.device, sample.has_pdf
    )
    return ratios, Spectra(work.histograms, model, labels)
