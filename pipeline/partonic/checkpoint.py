"""All that a run has finished.

Any later release carries a checkpoint on. A change to its classes, to the meaning of the trained state, or to
the event that a kept point stands for needs a new `storage.FORMAT_VERSION`, and a migration from the old one.
"""

from dataclasses import dataclass, field, replace
from pathlib import Path

from partonic.kept import CHUNK_EVENTS, KeptFiles, Sample
from partonic.storage import digest
from partonic.tree import Ledger, power_of_two
from partonic.work import Source
from partonic_kernels.sampling.state import State
from partonic_kernels.sampling.tally import Tally


@dataclass(frozen=True)
class Checkpoint:
    job: str
    """The digest of the job's identity."""
    device: str
    """The kind of device that the run began on, which fixes its chunks and its training for good."""
    chunk_points: int
    training_chunk_points: int
    """A job's own `chunk_points` does not apply to training."""
    state: State
    training: Ledger[Tally] = field(default_factory=Ledger)
    """The round of training that `state` asks for."""
    integration: Ledger[Tally] = field(default_factory=Ledger)
    """Whole chunks only, so that it can be extended."""
    survey: Ledger[Tally] = field(default_factory=Ledger)
    """The integration carried on, where it was too short to place the maximum weight."""
    placed: tuple[float, float] = (0.0, 0.0)
    """The maximum weight and the expected efficiency, as the integration gave them."""
    unweighting: tuple[float, float] = (0.0, 0.0)
    """Those that `events` is made with: the maximum is higher if too much was found above it."""
    events: Ledger[KeptFiles] = field(default_factory=Ledger)
    hardware: tuple[str, ...] = ()
    """The models of device that did the work."""
    releases: tuple[str, ...] = ()
    """Those of Partonic that did."""

    @property
    def event_state(self) -> State:
        return replace(self.state, maximum=self.unweighting[0], efficiency=self.unweighting[1])

    @property
    def event_chunk_points(self) -> int:
        return power_of_two(min(self.chunk_points, CHUNK_EVENTS / self.unweighting[1]))

    def kept_folder(self, work: Path) -> Path:
        """Named after what makes its files, so that a task left from an earlier run cannot spoil them."""
        return work / f"kept-{digest([self.job, self.unweighting])}"

    def sample(self, source: Source, work: Path, count: int) -> Sample:
        assert self.events.prefix is not None
        efficiency = self.events.prefix.count / (self.events.length * self.event_chunk_points)
        state = replace(self.event_state, efficiency=efficiency)
        return Sample(source, state, self.kept_folder(work), self.events.prefix, count)
