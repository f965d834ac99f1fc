"""Check a process, and say which plan it needs, before any costly work."""

import math

from partonic_kernels.amplitude.kinematics import PRECISIONS
from partonic_kernels.amplitude.limits import check_limit
from partonic_kernels.amplitude.planner import Request
from partonic_kernels.amplitude.process import Process
from partonic_kernels.amplitude.skeleton import Skeleton, centred
from partonic_kernels.amplitude.syntax import describe
from partonic_kernels.amplitude.tuning import Target
from partonic_kernels.backends import Backend
from partonic_kernels.errors import InputError, unknown
from partonic_kernels.model.model import Model


def _check_size(process: Process, model: Model) -> None:
    particles = [model.particles[pdg] for pdg in process.pdg]
    octets, lines = sum(p.colour == 8 for p in particles), sum(abs(p.colour) == 3 for p in particles) // 2
    check_limit("colour flows", max(lines, 1) * math.factorial(max(octets + lines - 1, 0)))
    check_limit("helicity configurations", math.prod(min(p.spin, 3 if p.mass else 2) for p in particles))


def plan_request(
    process: Process, model: Model, backend: Backend, widths: str, precision: str, partonic_frame: bool
) -> tuple[Skeleton, Request]:
    if precision not in PRECISIONS:
        raise unknown("precision", precision, PRECISIONS)
    _check_size(process, model)
    skeleton = centred(process, model, widths)
    if not skeleton.blueprint.closings:
        raise InputError(f"{describe(process, model)!r} has no tree diagram in the model {model.name!r}")
    target = Target(type(backend), backend.description, backend.shared_bytes)
    return skeleton, Request(skeleton.blueprint, target, precision, partonic_frame)
