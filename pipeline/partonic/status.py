"""The state of the run in a folder, as any shell that sees the folder can tell."""

import fcntl
import shlex
from collections import Counter
from urllib.parse import urlsplit

from partonic.layout import Layout, read_json
from partonic.progress import Progress, duration
from partonic.slurm.commands import SlurmError, queued
from partonic.summary import Rows, table
from partonic_kernels.errors import InputError


def tunnel(login: str, node: str, port: int | None) -> str:
    """How to reach a dashboard that listens on `node`'s loopback. `node` is shell text."""
    user = shlex.quote(login.partition("@")[0])
    ssh = f"ssh -N -L 8787:127.0.0.1:{port} -J {shlex.quote(login)} -l {user} {node}"
    return f"on your own machine, run this and open http://127.0.0.1:8787/partonic\n    {ssh}"


def _has_driver(layout: Layout) -> bool:
    try:
        with layout.lock.open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def status(layout: Layout) -> Rows:
    if layout.summary.exists():
        summary = read_json(layout.summary)
        if not layout.claim.exists() or read_json(layout.claim)["targets"] == summary["targets"]:
            return [("state", "finished"), *table(summary, layout.path)]
    if not layout.claim.exists():
        raise InputError(f"{layout.path} is not the output folder of a run")
    rows, place, login, running = [], None, "", _has_driver(layout)
    if layout.submission.exists():
        submission = read_json(layout.submission)
        job_id, login = submission["job_id"], submission["login"]
        try:
            place = queued(job_id)
            rows.append(("Slurm job", f"{job_id}: " + ("{} ({})".format(*place) if place else "ended")))
        except SlurmError as error:
            rows.append(("Slurm job", f"{job_id}: {error}"))
        rows.append(("log", f"{layout.slurm / job_id}.log"))
        running |= place is not None and place[0] == "RUNNING"
    state = "running" if running else "queued" if place else "stopped; the same command resumes it"
    if layout.status.exists():
        fields = read_json(layout.status)
        del fields["format_version"]
        progress = Progress(**fields)
        rows += [("process", progress.process), ("progress", progress.line())]
        if running:
            devices = Counter(hardware or "starting" for hardware, _ in progress.workers.values())
            rate = sum(rate for _, rate in progress.workers.values())
            workers = [f"{count} x {hardware}" for hardware, count in devices.items()]
            rows.append(("workers", ", ".join([*workers, f"{rate:.3g}/s"])))
            rows.append(("elapsed", duration(progress.seconds)))
            address = progress.dashboard
            if address:
                port = urlsplit(address).port
                rows.append(("dashboard", tunnel(login, shlex.quote(place[1]), port) if place else address))
    return [("state", state), *rows]
