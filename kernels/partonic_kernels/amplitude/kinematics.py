"""Trace what a matrix element needs of one event: its checks, waves, momenta and denominators."""

import functools
import math
import operator
from collections.abc import Iterator
from typing import Any, NamedTuple

from partonic_kernels import ir
from partonic_kernels.amplitude.algebra import Complex, Wave, scaled
from partonic_kernels.amplitude.blueprint import FERMION, Blueprint, legs_of
from partonic_kernels.amplitude.lorentz import Parameter
from partonic_kernels.amplitude.waves import external_waves
from partonic_kernels.ir import Scalar

TOLERANCE = 1e-5
"""The relative error of the mass shells and of momentum conservation that is put down to rounding."""

PACKED, ROWS, COLUMNS, STRIDED = range(4)
"""Layouts of the momenta: C order and aligned; components adjacent; events adjacent; any other."""

PRECISIONS = {"double": (ir.F64, ir.F64), "mixed": (ir.F64, ir.F32), "single": (ir.F32, ir.F32)}
"""The types of the kinematics and of the currents."""


class Check(NamedTuple):
    passed: Any
    leg: int | None
    """The leg that must be on shell, or None for the conservation of a component."""
    component: int = 0


def checks(momenta: Any, masses: Any, incoming: int) -> Iterator[Check]:
    """The conditions on `momenta[leg][component]`, which may be traced values or arrays."""
    for leg, ((energy, px, py, pz), mass) in enumerate(zip(momenta, masses, strict=True)):
        excess = energy * energy - px * px - py * py - pz * pz - mass * mass
        yield Check(abs(excess) < TOLERANCE * energy * abs(energy), leg)
    for component in range(4):
        balance = sum(p[component] if leg < incoming else -p[component] for leg, p in enumerate(momenta))
        yield Check(abs(balance) < TOLERANCE * sum(p[0] for p in momenta[:incoming]), None, component)


class Parameters:
    """Numbers the parameters that a plan's kernels read, as pairs of real and imaginary parts."""

    def __init__(self) -> None:
        self.numbers: dict[Parameter, int] = {}

    def place(self, parameter: Parameter) -> int:
        return 2 * self.numbers.setdefault(parameter, len(self.numbers))


class Kinematics:
    """Declares a kernel's arguments for the event, and traces each quantity when it is first asked for."""

    def __init__(
        self, k: ir.Kernel, blueprint: Blueprint, parameters: Parameters, precision: str, partonic_frame: bool
    ) -> None:
        self.k = k
        self.legs = blueprint.legs
        self.parameters = parameters
        self.partonic_frame = partonic_frame
        self.dtype, self.current_dtype = PRECISIONS[precision]
        self.incoming = sum(leg.incoming for leg in self.legs)
        self.values = k.input("parameters", ir.F64)
        self.waves = functools.cache(self._waves)

        given = self._load_momenta()
        self.valid: Scalar = True
        if not partonic_frame:
            masses = [self._value(leg.field.mass, dtype=ir.F64) for leg in self.legs]
            self.valid = functools.reduce(
                operator.and_, (c.passed for c in checks(given, masses, self.incoming))
            )
        self.momenta = [[ir.cast(component, self.dtype) for component in p] for p in given]

        strength = k.variable(k.scalar("alpha_s", ir.F64))
        per_event = k.input("event_alpha_s", ir.F64)
        with k.when(k.scalar("has_event_alpha_s", ir.BOOL)):
            strength.set(per_event[k.index])
        self.g_squared = 4 * math.pi * strength.get()

        # In single precision the waves are scaled so that the amplitude is near 1, far from underflow.
        self.wave_scales: dict[bool, Scalar] = {False: 1.0, True: 1.0}
        if self.current_dtype is ir.F32:
            energy = sum(p[0] for p in given[: self.incoming]) * 0.5
            boson = ir.power(energy, 1 - 4 / len(self.legs))
            self.wave_scales = {
                False: ir.cast(boson, self.dtype),
                True: ir.cast(boson * ir.rsqrt(energy), self.dtype),
            }

    def _load_momenta(self) -> list[list[Scalar]]:
        k, count = self.k, len(self.legs)
        layout = k.scalar("layout", ir.I32)
        event, leg_stride, component_stride = (k.scalar(f"stride{axis}", ir.I64) for axis in range(3))
        strided, packed = (
            k.input("momenta", ir.F64, layout="strided"),
            k.input("packed", ir.F64, layout="aligned"),
        )
        places = [(leg, component) for leg in range(count) for component in range(4)]
        if self.partonic_frame:
            places = [
                (leg, component) for leg, component in places if leg >= self.incoming or component in (0, 3)
            ]
        cells = {place: k.variable(0.0) for place in places}
        for option in (PACKED, ROWS, COLUMNS, STRIDED):
            with k.when(layout == option):
                start = k.index * {PACKED: 4 * count, COLUMNS: 1}.get(option, event)
                for (leg, component), cell in cells.items():
                    if option == PACKED:
                        cell.set(packed.four(start + 4 * leg)[component])
                    elif option == ROWS:
                        cell.set(strided.four(start + leg * leg_stride)[component])
                    else:
                        cell.set(strided[start + (leg * leg_stride + component * component_stride)])
        loaded = {place: cell.get() for place, cell in cells.items()}
        return [[loaded.get((leg, component), 0.0) for component in range(4)] for leg in range(count)]

    def _value(self, place: int | None, offset: int = 0, dtype: ir.DType | None = None) -> Scalar:
        if place is None:
            return 0.0
        return ir.cast(self.values[self.parameters.place(((place + offset, 1),))], dtype or self.dtype)

    def _narrowed(self, wave: Wave) -> Wave:
        def part(x: Scalar) -> Scalar:
            return ir.cast(x, self.current_dtype)

        return tuple(Complex(part(component.re), part(component.im)) for component in wave)

    def sum_of(self, mask: int) -> list[Scalar]:
        """The outgoing momentum of a set of legs."""
        beams, last = (1 << self.incoming) - 1, legs_of(mask)[-1]
        if mask & beams == beams != mask:
            return [-component for component in self.sum_of(mask ^ ((1 << len(self.legs)) - 1))]
        own = [-component if last < self.incoming else component for component in self.momenta[last]]
        return list(map(operator.add, self.sum_of(mask ^ 1 << last), own)) if mask != 1 << last else own

    def _waves(self, number: int, summed: bool) -> list[Wave]:
        leg = self.legs[number]
        along_z = 1 - 2 * number if self.partonic_frame and leg.incoming and self.incoming == 2 else 0
        waves = external_waves(leg, self.momenta[number], self._value(leg.field.mass), summed, along_z)
        scale = Complex(self.wave_scales[leg.field.spin == FERMION])
        return [self._narrowed(scaled(scale, wave)) for wave in waves]

    def quantity(self, kind: str, key: Any) -> Wave:
        """The value of a recipe's "momentum", "inverse" or "strength" slot."""
        if kind == "momentum":
            return self._narrowed(tuple(map(Complex, self.sum_of(key))))
        if kind == "strength":
            return self._narrowed((Complex(ir.power(self.g_squared, key / 2)),))
        mask, place, has_width = key
        energy, px, py, pz = self.sum_of(mask)
        mass, width = self._value(place), self._value(place, 2) if has_width else 0.0
        excess = energy * energy - px * px - py * py - pz * pz - mass * mass
        if not has_width:
            return self._narrowed((Complex(1 / excess),))
        return self._narrowed(
            scaled(Complex(1 / (excess * excess + width * width)), (Complex(excess, -width),))
        )

    def normalisation(self, power: int) -> Scalar:
        """What the squared amplitudes must be multiplied by: NaN for an event that fails its checks."""
        scales = (ir.cast(self.wave_scales[leg.field.spin == FERMION], ir.F64) for leg in self.legs)
        factor = (
            self.k.scalar("scale", ir.F64) * ir.power(self.g_squared, power) / ir.power(math.prod(scales), 2)
        )
        return ir.where(self.valid, factor, math.nan)
