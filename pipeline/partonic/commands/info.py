"""`partonic info`."""

import importlib.metadata
import platform
import shutil
import subprocess
from argparse import ArgumentParser, Namespace

from partonic import __version__
from partonic.summary import Rows, as_text

PACKAGES = ("numpy", "llvmlite", "dask", "distributed", "dask-jobqueue", "hist", "bokeh", "dask-cuda")


def add_arguments(parser: ArgumentParser) -> None:
    pass


def _versions() -> str:
    names = (*PACKAGES, *importlib.metadata.packages_distributions().get("cupy", ["cupy"]))
    versions = {
        name: next((d.version for d in importlib.metadata.distributions(name=name)), "missing")
        for name in names
    }
    return ", ".join(f"{name} {version}" for name, version in versions.items())


def _gpus() -> Rows:
    from partonic_kernels.backends import get_backend, gpu_present
    from partonic_kernels.errors import DeviceError

    if not gpu_present():
        needs = "an NVIDIA GPU with its driver, and the extra cuda13 or cuda12: pip install '.[cuda13]'"
        return [("GPU", f"none is visible; GPU runs need {needs}")]
    query = ["nvidia-smi", "--query-gpu=index,name,memory.total,driver_version", "--format=csv,noheader"]
    cards = subprocess.run(query, capture_output=True, text=True).stdout if shutil.which(query[0]) else ""
    try:
        verdict = f"ready, starting with {get_backend('cuda').description}"
        importlib.import_module("partonic.gpu_cluster")
    except DeviceError as error:
        verdict = str(error)
    return [*(("GPU", card) for card in cards.splitlines()), ("GPU runs", verdict)]


def _slurm() -> str:
    missing = [name for name in ("sbatch", "srun", "squeue", "scancel", "scontrol") if not shutil.which(name)]
    return (
        f"not available here: {', '.join(missing)} missing from PATH"
        if missing
        else str(shutil.which("sbatch"))
    )


def main(arguments: Namespace) -> None:
    from dask.system import CPU_COUNT

    from partonic_kernels.backends import cache_directory, get_backend

    sizes = [path.stat().st_size for path in cache_directory().glob("*") if path.is_file()]
    rows = [
        ("Partonic", f"{__version__} on Python {platform.python_version()}, {platform.platform()}"),
        ("packages", _versions()),
        ("CPU", f"{get_backend('cpu').description}, {CPU_COUNT} cores"),
        *_gpus(),
        ("Slurm", _slurm()),
        ("kernel cache", f"{cache_directory()}: {len(sizes)} entries, {sum(sizes) / 1e6:.1f} MB"),
    ]
    print(as_text(rows))
