"""Wave functions of external legs. They are finite on the beam axis and at rest, where the spin axis is z.

Vectors have HELAS's gauge (Murayama, Watanabe and Hagiwara, KEK 91-11): transverse in the frame of the
momenta. Where only the sum over spins is wanted, cheaper states take the place of helicities.
"""

from collections.abc import Sequence
from typing import NamedTuple

from partonic_kernels import ir
from partonic_kernels.amplitude.algebra import ONE, ZERO, Complex, Wave, scaled
from partonic_kernels.amplitude.blueprint import FERMION, SCALAR, External
from partonic_kernels.ir import Scalar

_TINY = 1e-36
"""A squared momentum below this, in GeV^2, has no direction. Single precision still resolves it."""


class _Direction(NamedTuple):
    """The azimuth and polar angle of a momentum, and the sizes that go with them."""

    phase: Complex
    cos: Scalar
    sin: Scalar
    size: Scalar
    inverse_size: Scalar
    half_cos: Scalar
    """cos(theta / 2) sqrt(2 |p|), or 1 at rest."""
    half_sin: Scalar


def _direction(momentum: Sequence[Scalar], massive: bool, along_z: int) -> _Direction:
    energy, px, py, pz = momentum
    if along_z and not massive:
        root = ir.sqrt(2 * energy)
        return _Direction(
            ONE, float(along_z), 0.0, energy, 1 / energy, root * (along_z > 0), root * (along_z < 0)
        )
    pt2 = px * px + py * py
    inverse_pt = ir.where(pt2 > _TINY, ir.rsqrt(pt2), 0.0) if isinstance(pt2, ir.Value) else 0.0
    phase = Complex(ir.where(pt2 > _TINY, px * inverse_pt, 1.0), py * inverse_pt)
    pt, p2 = pt2 * inverse_pt, pt2 + pz * pz
    moving = p2 > _TINY if massive else True
    inverse = ir.where(moving, ir.rsqrt(p2), 0.0)
    size = p2 * inverse if massive else energy
    larger = ir.where(moving, size + ir.fabs(pz), 1.0)
    large, small = larger * ir.rsqrt(larger), pt * ir.rsqrt(larger)
    backward = (pz < 0) & moving
    halves = ir.where(backward, small, large), ir.where(backward, large, small)
    return _Direction(phase, ir.where(moving, pz * inverse, 1.0), pt * inverse, size, inverse, *halves)


def _helicity_spinor(direction: _Direction, energy: Scalar, mass: Scalar, helicity: int) -> Wave:
    turned = Complex(direction.half_sin) * direction.phase
    two = (
        (Complex(direction.half_cos), turned)
        if helicity > 0
        else (-turned.conjugate(), Complex(direction.half_cos))
    )
    large, small = ONE, ZERO
    if not ir.is_zero(mass):
        norm = ir.where(direction.size > 0, 0.5 * direction.inverse_size, 1.0)
        root = ir.sqrt(norm * (energy + direction.size))
        large, small = Complex(root), Complex(mass * norm / root)
    left, right = (small, large) if helicity > 0 else (large, small)
    return scaled(left, two) + scaled(right, two)


def _light_cone_spinor(momentum: Sequence[Scalar], mass: Scalar, state: int) -> Wave:
    """The basis of Lepage and Brodsky (Phys. Rev. D22 (1980) 2157), with four real numbers, not eight."""
    energy, px, py, pz = momentum
    larger = energy + ir.fabs(pz)
    plus = ir.where(pz < 0, (px * px + py * py + mass * mass) / larger, larger)
    across = Complex(px, py)
    if state > 0:
        return scaled(Complex(ir.rsqrt(plus)), (Complex(mass), ZERO, Complex(plus), across))
    return scaled(Complex(ir.rsqrt(plus)), (-across.conjugate(), Complex(plus), ZERO, Complex(mass)))


def external_waves(
    leg: External, momentum: Sequence[Scalar], mass: Scalar, summed: bool, along_z: int = 0
) -> list[Wave]:
    """One wave for each of the leg's helicities. `along_z` is +-1 for a momentum known to point along +-z."""
    if leg.field.spin == SCALAR:
        return [(ONE,)]
    massive = leg.field.mass is not None
    direction = _direction(momentum, massive, along_z)
    if leg.field.spin == FERMION:
        sign = 1 if leg.incoming else -1  # v(p, h; m) is u(p, -h; -m)
        if massive and summed and not leg.polarised:
            return [_light_cone_spinor(momentum, sign * mass, state) for state in leg.helicities]
        return [_helicity_spinor(direction, momentum[0], sign * mass, sign * h) for h in leg.helicities]

    cos, sin, phase = direction.cos, direction.sin, direction.phase
    polar = (0.0, cos * phase.re, cos * phase.im, -sin)
    azimuthal = (0.0, -phase.im, phase.re, 0.0)
    waves = []
    for helicity in leg.helicities:
        if helicity == 0:
            boost = momentum[0] * (1 / mass)
            spatial = (boost * n for n in (sin * phase.re, sin * phase.im, cos))
            waves.append(tuple(map(Complex, (direction.size * (1 / mass), *spatial))))
        elif summed and -helicity in leg.helicities:
            waves.append(tuple(map(Complex, polar if helicity > 0 else azimuthal)))
        else:
            turn = helicity if leg.incoming else -helicity
            waves.append(
                tuple(
                    Complex(0.5**0.5 * a, turn * 0.5**0.5 * b) for a, b in zip(polar, azimuthal, strict=True)
                )
            )
    return waves
