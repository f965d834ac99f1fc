"""`partonic submit`."""

import shlex
from argparse import ArgumentParser, Namespace
from dataclasses import fields

from partonic.commands import add_device_argument, add_job_arguments, load_job
from partonic.slurm.request import Request


def add_arguments(parser: ArgumentParser) -> None:
    add_job_arguments(parser)
    parser.add_argument("--gpus", type=int, default=0, metavar="N", help="GPUs, with one worker each")
    parser.add_argument(
        "--workers", "--cpus", type=int, default=0, metavar="N", help="workers on a CPU partition"
    )
    parser.add_argument("--partition", "-p")
    parser.add_argument("--account", "-A")
    parser.add_argument("--time", "-t", help="as for sbatch; a run that needs longer requeues itself")
    parser.add_argument(
        "--cores", type=int, metavar="N", help="for each worker; default: 4 with a GPU, 1 without"
    )
    parser.add_argument("--memory", help="for each worker; default: 6G with a GPU, 2000M without")
    parser.add_argument("--interface", help="the network interface that joins the nodes, such as ib0")
    parser.add_argument(
        "--sbatch",
        dest="options",
        action="append",
        default=[],
        metavar="OPTION",
        help="another option for sbatch, as in --sbatch=--constraint=h100; may be repeated",
    )
    add_device_argument(parser)
    parser.add_argument("--dry-run", action="store_true", help="print the batch script and submit nothing")


def main(arguments: Namespace) -> None:
    request = Request(**{field.name: getattr(arguments, field.name) for field in fields(Request)})
    job = load_job(arguments)

    from partonic.folder import Folder
    from partonic.identity import identity_of
    from partonic.layout import read_json
    from partonic.result import Result
    from partonic.slurm.submission import batch_script, dashboard_port, submit
    from partonic.status import tunnel
    from partonic.targets import Targets
    from partonic.training import trained_state

    folder, identity = Folder(arguments.output), identity_of(job)
    finished = folder.check(identity, Targets.of(job))
    if not folder.checkpoint.exists():
        trained_state(job, identity)
    if arguments.dry_run:
        print(batch_script(folder, request), end="")
    elif finished:
        print(Result.load(folder.path))
    else:
        job_id = submit(job, folder, request)
        login = read_json(folder.submission)["login"]
        node = f'"$(ssh {shlex.quote(login)} squeue -h -j {job_id} -o %B)"'
        print(f"Submitted batch job {job_id}")
        print(f"progress:  partonic status {shlex.quote(str(arguments.output))}")
        print(f"log:       {folder.slurm / job_id}.log")
        print(f"dashboard: once the job has started, {tunnel(login, node, dashboard_port(folder))}")
