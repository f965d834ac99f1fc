"""Compile CUDA sources with NVRTC, which needs no GPU and no driver."""

from typing import Any

from cuda.bindings import nvrtc

from partonic_kernels.backends.cache import cached
from partonic_kernels.errors import DeviceError


def _read(program: Any, get_size: Any, get: Any) -> bytes:
    buffer = bytearray(get_size(program)[1])
    get(program, buffer)
    return bytes(buffer)


def compile_with_report(source: str, architecture: str) -> tuple[bytes, str]:
    """Machine code for an architecture such as "sm_90", and ptxas's report of registers and spills."""
    options = [f"--gpu-architecture={architecture}".encode(), b"--std=c++17", b"--ptxas-options=-v"]
    if nvrtc.nvrtcVersion()[1:] >= (12, 9):
        options.append(b"--no-cache")  # NVRTC's own would hold a second copy, and gives no report.
    _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"kernel.cu", 0, [], [])
    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
        report = _read(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog).decode().strip("\0\n")
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            raise DeviceError(f"NVRTC {version()} cannot compile for {architecture}: {report}")
        return _read(program, nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN), report
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def version() -> str:
    _, major, minor = nvrtc.nvrtcVersion()
    return f"{major}.{minor}"


def cubin(source: str, architecture: str) -> bytes:
    return cached(
        f"{architecture} {version()} {source}", lambda: compile_with_report(source, architecture)[0]
    )
