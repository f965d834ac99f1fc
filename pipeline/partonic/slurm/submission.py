"""Submitting a run as one batch job, which needs no process on the login node."""

import getpass
import shutil
import socket
import sys
import zlib

from partonic.files import write_json
from partonic.folder import Folder
from partonic.identity import identity_of
from partonic.job import Job
from partonic.job_file import to_toml
from partonic.layout import FORMAT_VERSION, Layout, read_json
from partonic.slurm.commands import queued, slurm
from partonic.slurm.request import Request
from partonic.targets import Targets
from partonic_kernels.errors import InputError


def dashboard_port(layout: Layout) -> int:
    """Known before the job starts, and unlikely to be another's on a shared node."""
    return 20000 + zlib.crc32(bytes(layout.path)) % 10000


def batch_script(layout: Layout, request: Request) -> str:
    warning = min(120, (request.seconds or 3600) // 4)
    resources = request.resources(request.size)
    # A lost node or a dead worker costs its own share of the allocation, not the rest.
    options = [*resources, "--no-kill", "--requeue", f"--signal=B:USR1@{warning}"]
    srun = ["srun", *resources, "--no-kill", "--kill-on-bad-exit=0", "--wait=0", "--mpi=none", "--export=ALL"]
    driver = [sys.executable, "-m", "partonic.slurm.allocation", f"--job={layout.slurm / 'job.toml'}"]
    driver += [
        f"--output={layout.path}",
        f"--port={dashboard_port(layout)}",
        f"--device={request.worker_device}",
    ]
    driver += [f"--interface={request.interface}"] if request.interface else []
    workers = "one dask-cuda worker for each GPU" if request.gpus else "the Dask workers"
    comment = f"Starts the scheduler, with TLS keys made for this run, and then {workers} through srun."
    return request.script(
        "partonic", layout.slurm, options, comment, [*driver, "--", *srun, *request.worker_command()]
    )


def submit(job: Job, folder: Folder, request: Request) -> str:
    """The job id."""
    script = batch_script(folder, request)
    with folder.locked():
        if folder.submission.exists() and queued(earlier := read_json(folder.submission)["job_id"]):
            raise InputError(f"Slurm job {earlier} is already at work on {folder.path}")
        settings = job.settings()
        folder.take(settings, identity_of(job), Targets.of(job))
        folder.slurm.mkdir(exist_ok=True)
        # The job may wait for days, while its files are edited for the next one.
        if job.param_card and job.param_card != str(card := folder.slurm / "param_card.dat"):
            settings["param_card"] = str(shutil.copyfile(job.param_card, card))
        (folder.slurm / "job.toml").write_text(to_toml(settings), encoding="utf-8")
        (folder.slurm / "job.sh").write_text(script, encoding="utf-8")
        job_id = slurm("sbatch", "--parsable", script=script).split(";")[0]
        login = f"{getpass.getuser()}@{socket.gethostname()}"
        write_json(folder.submission, {"format_version": FORMAT_VERSION, "job_id": job_id, "login": login})
    return job_id
