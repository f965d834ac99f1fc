"""An output folder. It belongs to one job, and to one driver at a time."""

import fcntl
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import Any

from partonic import storage
from partonic.checkpoint import Checkpoint
from partonic.files import PARTIAL, remove, write_json
from partonic.identity import Identity, difference
from partonic.layout import FORMAT_VERSION, Layout, read_json
from partonic.targets import Targets
from partonic_kernels.errors import InputError

logger = logging.getLogger("partonic")


class Folder(Layout):
    def check(self, identity: Identity, targets: Targets) -> bool:
        """Whether this job has finished here. Raises if it would replace anything but its own result."""
        advice = "choose another output folder, or remove this one"
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"the output {self.path} is a file, not a folder")
        summary = read_json(self.summary) if self.summary.exists() else None
        if not self.claim.exists():
            if found := self.results():
                raise InputError(f"{self.path} already holds {found[0].name} from something else; {advice}")
            return False
        claim = read_json(self.claim)
        if not (summary or self.checkpoint.exists() or self.submission.exists()):
            return False
        if key := difference(claim["identity"], identity, () if claim["targets"]["events"] else ["events"]):
            raise InputError(f"{self.path} belongs to a different job, which differs in {key}; {advice}")
        earlier = Targets(**claim["targets"])
        finished = summary is not None and summary["targets"] == claim["targets"]
        if targets == earlier:
            return (
                summary is not None and finished and all((self.path / f).exists() for f in summary["files"])
            )
        if summary is not None and finished:
            # A finished run has reached a target of either kind.
            error = earlier.relative_error or abs(summary["error_pb"] / summary["cross_section_pb"])
            earlier = replace(earlier, points=earlier.points or (targets.points and summary["points"]))
            earlier = replace(earlier, relative_error=error)
        if key := targets.shortfall(earlier):
            raise InputError(f"{self.path} holds a run that {key} would not extend; {advice}")
        return False

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other drivers out. The system lifts the lock when this process ends, however it does."""
        self.work.mkdir(parents=True, exist_ok=True)
        with self.lock.open("a") as file:
            # `partonic status` holds the lock for a moment to see whether a driver does.
            for _ in range(5):
                try:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                except BlockingIOError:
                    time.sleep(0.05)
            else:
                raise InputError(f"another run is writing to {self.path}; see: partonic status {self.path}")
            for folder in (self.path, self.work):
                for leftover in folder.glob(f"{PARTIAL}*"):
                    remove(leftover)
            yield

    def take(self, settings: dict[str, Any], identity: Identity, targets: Targets) -> None:
        """Record whose folder this is. The lock must be held."""
        self.check(identity, targets)
        claim = {"job": settings, "identity": identity, "targets": asdict(targets)}
        write_json(self.claim, {"format_version": FORMAT_VERSION, **claim})

    def resume(self, job: str) -> Checkpoint | None:
        """The checkpoint of the job with this digest, if there is a usable one. The lock must be held."""
        if not self.checkpoint.exists():
            return None
        try:
            checkpoint: Checkpoint = storage.load(self.checkpoint)
        except storage.DamagedError as error:
            logger.warning("the checkpoint %s; starting from the beginning", error)
            return None
        if checkpoint.job != job:
            raise InputError(
                f"{self.checkpoint} is the checkpoint of a different job; remove it to start afresh"
            )
        return checkpoint
