"""The size limits of a matrix element."""

from partonic_kernels.errors import InputError

LIMITS = {
    "external legs": 14,
    "particles in one step of a process": 10,
    "colour flows": 1000,
    "helicity configurations": 100_000,
    "vertices in its recursion": 60_000,
    "terms in its currents": 400_000,
    "operations in its code": 300_000,
    "channels": 2000,
}


def check_limit(name: str, count: int) -> None:
    if count > LIMITS[name]:
        raise InputError(f"the process is too large: it has more than {LIMITS[name]} {name}")
