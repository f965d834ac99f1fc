"""The processors that a library can be built for. None of them needs to be present."""

import importlib.util
import platform
from collections.abc import Sequence
from typing import NamedTuple

from partonic_kernels.amplitude.tuning import Target
from partonic_kernels.backends import Backend, get_backend, gpu_present, llvm_source
from partonic_kernels.backends.cpu import CpuBackend
from partonic_kernels.backends.cuda import CudaBackend
from partonic_kernels.errors import DeviceError, unknown
from partonic_kernels.ir import Kernel

# The most shared memory of a block, in KiB, by compute capability.
_SHARED = {70: 96, 75: 64, 80: 163, 86: 99, 87: 163, 89: 99, 90: 227, 100: 227, 103: 227, 120: 99, 121: 99}


class _Vectors256(CpuBackend):
    @staticmethod
    def _source(kernel: Kernel) -> str:
        return llvm_source.render(kernel, 256)


class _Vectors512(CpuBackend):
    @staticmethod
    def _source(kernel: Kernel) -> str:
        return llvm_source.render(kernel, 512)


class Architecture(NamedTuple):
    name: str
    """As LLVM or NVRTC calls it."""
    level: int
    """What runtime/ compares with the device that it finds."""
    backend: type[Backend]
    shared_bytes: int = 0

    @property
    def target(self) -> Target:
        return Target(self.backend, self.name, self.shared_bytes)


def _known(device: str) -> list[Architecture]:
    if device == "cuda":
        return [Architecture(f"sm_{n}", n, CudaBackend, kib << 10) for n, kib in _SHARED.items()]
    if platform.machine() != "x86_64":
        return [Architecture("generic", 0, _Vectors256)]
    return [Architecture(f"x86-64-v{n}", n, _Vectors512 if n == 4 else _Vectors256) for n in (2, 3, 4)]


def _defaults(device: str) -> set[str]:
    if device == "cpu":
        return {"x86-64-v3", "x86-64-v4"} if platform.machine() == "x86_64" else {"generic"}
    local = [f"sm_{get_backend('cuda').device.compute_capability}"] if gpu_present() else []
    return {"sm_80", "sm_90", *local}


def choose(device: str, names: Sequence[str]) -> list[Architecture]:
    """Those named, or else the common ones and that of the GPU at hand, from the highest level down."""
    if device == "cuda" and not (
        importlib.util.find_spec("cuda") and importlib.util.find_spec("cuda.bindings")
    ):
        raise DeviceError("a CUDA export needs NVRTC, but no GPU: install Partonic's cuda13 or cuda12 extra")
    known = {architecture.name: architecture for architecture in _known(device)}
    wanted = set(names) or _defaults(device)
    for name in sorted(wanted - known.keys()):
        raise unknown(f"{device} architecture", name, known)
    return sorted((known[name] for name in wanted), key=lambda architecture: -architecture.level)
