"""Calls to Slurm's commands."""

import subprocess

from partonic_kernels.errors import PartonicError


class SlurmError(PartonicError):
    """A Slurm command is missing, or refused."""


def slurm(*command: str, script: str = "") -> str:
    try:
        done = subprocess.run(command, input=script, capture_output=True, text=True, check=False)
    except FileNotFoundError:
        raise SlurmError(f"{command[0]} was not found; this needs a login node of a Slurm cluster") from None
    if done.returncode:
        raise SlurmError("; ".join(done.stderr.strip().splitlines()) or f"{command[0]} failed")
    return done.stdout.strip()


def queued(job_id: str) -> tuple[str, str] | None:
    """The state of a job that has not ended, and its first node or the reason why it waits."""
    try:
        line = slurm("squeue", "--noheader", f"--jobs={job_id}", "--format=%T|%B|%r")
    except SlurmError as error:
        if "Invalid job id" in str(error):
            return None
        raise
    if not line:
        return None
    state, node, reason = line.split("|", 2)
    return state, reason if state == "PENDING" else node
