"""Which device to use. Looking for a GPU makes no CUDA context, so a driver process never occupies one."""

import contextlib
import ctypes
import functools
import importlib.util
import os
from pathlib import Path

from partonic_kernels.backends.base import Backend
from partonic_kernels.errors import DeviceError, unknown

_INSTALL = (
    "install Partonic with the extra that fits the driver (see nvidia-smi), "
    "pip install '.[cuda13]' or '.[cuda12]', or ask for device 'cpu'"
)


@functools.cache
def _machine_has_gpu() -> bool:
    with contextlib.suppress(OSError):
        nvml = ctypes.CDLL("libnvidia-ml.so.1")
        if nvml.nvmlInit_v2() == 0:
            count = ctypes.c_uint()
            nvml.nvmlDeviceGetCount_v2(ctypes.byref(count))
            nvml.nvmlShutdown()
            return count.value > 0
    # A card with a broken driver is still present.
    return any(Path("/dev").glob("nvidia[0-9]*"))


def gpu_present() -> bool:
    """Whether this process is meant to see an NVIDIA GPU, usable or not."""
    first = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0].strip()
    return first not in ("", "-1", "NoDevFiles") and _machine_has_gpu()


def allowed_cores() -> tuple[int, ...]:
    """The CPU cores that this process may run on."""
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(os.cpu_count() or 1)
    return tuple(sorted(cores))


def resolve_device(device: str) -> str:
    """Gives "cpu" or "cuda". With "auto", a GPU that is present but unusable is an error, not a CPU run."""
    if device not in ("auto", "cpu", "cuda"):
        raise unknown("device", device, ("auto", "cpu", "cuda"))
    if device == "cpu" or (device == "auto" and not gpu_present()):
        return "cpu"
    if not gpu_present():
        raise DeviceError("device 'cuda' was asked for, but no NVIDIA GPU is visible")
    if importlib.util.find_spec("cupy") is None:
        raise DeviceError(f"a GPU is present but CuPy is missing: {_INSTALL}")
    return "cuda"


def get_backend(device: str = "auto") -> Backend:
    """The back end for "cpu", "cuda" (the current GPU) or "auto"."""
    if resolve_device(device) == "cpu":
        return _cpu_backend()
    try:
        import cupy

        return _gpu_backend(cupy.cuda.runtime.getDevice())
    except (ImportError, RuntimeError) as error:
        cause = " ".join(str(error).split())
        raise DeviceError(f"a GPU is present but unusable ({cause}): {_INSTALL}") from error


@functools.cache
def _cpu_backend() -> Backend:
    from partonic_kernels.backends.cpu import CpuBackend

    return CpuBackend()


@functools.cache
def _gpu_backend(number: int) -> Backend:
    """One for each GPU; `number` is the current one."""
    from partonic_kernels.backends import nvrtc
    from partonic_kernels.backends.cuda import CudaBackend

    nvrtc.version()
    return CudaBackend()
