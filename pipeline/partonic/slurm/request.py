"""What to ask Slurm for, and the batch script that asks."""

import re
import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from partonic_kernels.errors import InputError

_TIME = re.compile(r"(?:(\d+)-)?(\d+)(?::(\d+))?(?::(\d+))?")


@dataclass(frozen=True, kw_only=True)
class Request:
    gpus: int = 0
    workers: int = 0
    """Workers without a GPU."""
    partition: str | None = None
    account: str | None = None
    time: str | None = None
    """As sbatch takes it: minutes, [hours:]minutes:seconds or days-hours[:minutes[:seconds]]."""
    cores: int | None = None
    memory: str | None = None
    """This and `cores` are for each worker."""
    device: str = "auto"
    interface: str | None = None
    """The network interface that joins the nodes, such as ib0."""
    options: Sequence[str] = ()
    """More of sbatch's options, such as "--constraint=h100"."""

    def __post_init__(self) -> None:
        if min(self.gpus, self.workers) != 0 or self.size < 1:
            raise InputError("ask for a number of gpus or, on a CPU partition, of workers, but not for both")
        if self.cores is not None and self.cores < 1:
            raise InputError(f"cores must be at least 1, not {self.cores}")
        if self.memory is not None and not re.fullmatch(r"\d+[KMGT]B?", self.memory, re.IGNORECASE):
            raise InputError(f"memory is a whole number with a unit, such as 8G, not {self.memory!r}")
        if self.time is not None and not _TIME.fullmatch(self.time):
            raise InputError(f"time is minutes, hours:minutes:seconds or days-hours, not {self.time!r}")
        if self.device == "cuda" and not self.gpus:
            raise InputError("device 'cuda' needs a number of gpus")
        for option in self.options:
            if not re.fullmatch(r"--[a-z-]+(=.*)?", option):
                raise InputError(f"an sbatch option looks like --constraint=h100, not {option!r}")

    @property
    def size(self) -> int:
        return self.gpus + self.workers

    @property
    def worker_device(self) -> str:
        return self.device if self.gpus else "cpu"

    @property
    def seconds(self) -> int | None:
        """The wall-time limit, if there is one."""
        if self.time is None or not (match := _TIME.fullmatch(self.time)):
            return None
        parts = [int(part) for part in match.groups() if part is not None]
        units = (86400, 3600, 60, 1) if match[1] else (3600, 60, 1) if len(parts) == 3 else (60, 1)
        return sum(part * unit for part, unit in zip(parts, units, strict=False)) or None

    def resources(self, workers: int) -> list[str]:
        """The options, for both sbatch and srun, that give each of `workers` tasks its share."""
        if self.gpus:
            share = [
                "--gpus-per-task=1",
                f"--cpus-per-gpu={self.cores or 4}",
                f"--mem-per-gpu={self.memory or '6G'}",
            ]
        else:
            share = [f"--cpus-per-task={self.cores or 1}", f"--mem-per-cpu={self._memory_per_core()}M"]
        return [f"--ntasks={workers}", *share]

    def _memory_per_core(self) -> int:
        number, unit = (
            (self.memory or "2000M").upper().rstrip("B")[:-1],
            (self.memory or "M").upper().rstrip("B")[-1],
        )
        return max(1, int(number) * 1024 ** "KMGT".index(unit) // (1024 * (self.cores or 1)))

    def worker_command(self) -> list[str]:
        """It still needs the scheduler's address and the key file."""
        interface = [f"--interface={self.interface}"] if self.interface else []
        return [sys.executable, "-m", "partonic.slurm.worker", f"--device={self.worker_device}", *interface]

    def script(self, name: str, logs: Path, options: list[str], comment: str, command: list[str]) -> str:
        """A batch script that runs `command`, and logs to `logs`/<job id>.log."""
        if "\\" in str(logs):
            raise InputError(f"Slurm cannot log to a path with a backslash: {logs}")
        chosen = {"partition": self.partition, "account": self.account, "time": self.time}
        options = [
            f"--job-name={name}",
            f"--output={str(logs).replace('%', '%%')}/%j.log",
            "--open-mode=append",
            *options,
            *(f"--{key}={value}" for key, value in chosen.items() if value is not None),
            *self.options,
        ]
        lines = ["#!/bin/bash", *map(_directive, options), "", f"# {comment}", f"exec {shlex.join(command)}"]
        return "\n".join(lines) + "\n"


def _directive(option: str) -> str:
    """sbatch reads its own quotes and backslashes in a directive, and the shell reads nothing."""
    if not option.isprintable():
        raise InputError(f"a Slurm option cannot hold a line break or control character: {option!r}")
    name, equals, value = option.partition("=")
    return f"#SBATCH {name}{equals}" + (shlex.quote(value.replace("\\", "\\\\")) if equals else "")
