"""The process that Slurm starts for each worker: dask-cuda's on a GPU, and Dask's own without one."""

import argparse
import asyncio
import logging
import os
import signal
import socket
import sys
from pathlib import Path
from typing import Any

import dask.config
from distributed import Nanny
from distributed.comm.addressing import get_address_host
from distributed.utils import get_ip

from partonic.cli import guarded
from partonic.cluster import ANY_PORT, WORKER_CONFIG
from partonic.slurm.network import own_address, security
from partonic_kernels.backends import resolve_device


def own_gpu(visible: str, task: int) -> str:
    """Slurm may show a task all of its job's GPUs on the node, and then its number there picks one."""
    devices = visible.split(",")
    return devices[task % len(devices)]


async def _serve(arguments: argparse.Namespace) -> None:
    if visible := os.environ.get("CUDA_VISIBLE_DEVICES"):
        os.environ["CUDA_VISIBLE_DEVICES"] = visible = own_gpu(
            visible, int(os.environ.get("SLURM_LOCALID", 0))
        )
    device = resolve_device(arguments.device)
    note = "; no NVIDIA driver or card answers here" if arguments.device == "auto" and device == "cpu" else ""
    print(
        f"worker on {socket.gethostname()}: CUDA_VISIBLE_DEVICES={visible or ''}, runs on {device}{note}",
        flush=True,
    )
    # Left to itself, a worker would listen on every interface.
    host = (
        own_address(arguments.interface)
        if arguments.interface
        else get_ip(get_address_host(arguments.scheduler))
    )
    options: dict[str, Any] = {
        "name": arguments.name,
        "security": security(arguments.key),
        "host": host,
        "nthreads": 1,
        "memory_limit": None,
        "dashboard": False,
        "dashboard_address": ANY_PORT,
        "death_timeout": 120,
        "lifetime": arguments.lifetime,
        "silence_logs": logging.WARNING,
    }
    dask.config.set(WORKER_CONFIG)
    if device == "cuda":
        from partonic.gpu_cluster import gpu_worker

        worker = gpu_worker(arguments.scheduler, **options)
    else:
        dask.config.set({"distributed.diagnostics.nvml": False})
        worker = Nanny(arguments.scheduler, **options)
    await worker
    stopped = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopped.set)
    endings = [asyncio.ensure_future(worker.finished()), asyncio.ensure_future(stopped.wait())]
    await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
    await worker.close()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scheduler")
    parser.add_argument("key", type=Path)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--interface")
    parser.add_argument("--name")
    parser.add_argument("--lifetime", type=float, help="seconds after which it hands its work back and ends")
    arguments = parser.parse_args()
    return guarded(lambda: asyncio.run(_serve(arguments)), signals=())


if __name__ == "__main__":
    sys.exit(main())
