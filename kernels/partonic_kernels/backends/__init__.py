"""Back ends: render a traced kernel, compile it, cache it and launch it."""

from partonic_kernels.backends.base import Backend, Launcher, Program
from partonic_kernels.backends.cache import cache_directory
from partonic_kernels.backends.devices import allowed_cores, get_backend, gpu_present, resolve_device

__all__ = [
    "Backend",
    "Launcher",
    "Program",
    "allowed_cores",
    "cache_directory",
    "get_backend",
    "gpu_present",
    "resolve_device",
]
