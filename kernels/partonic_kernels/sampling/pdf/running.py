"""The renormalisation-group running of alpha_s that a set's metadata describe, with LHAPDF's constants."""

import math

import numpy as np
from numpy.polynomial.polynomial import polyval
from numpy.typing import NDArray

from partonic_kernels.errors import InputError
from partonic_kernels.sampling.pdf.files import Info

_QUARKS = ("Down", "Up", "Strange", "Charm", "Bottom", "Top")
_BETA = (
    (0.875352187, -0.053051647),
    (0.6459225457, -0.0802126037),
    (0.719864327, -0.140904490, 0.00303291339),
    (1.172686, -0.2785458, 0.01624467, 0.0000601247),
    (1.714138, -0.5940794, 0.05607482, -0.0007380571, -0.00000587968),
)
"""d alpha / d log Q^2 = -sum of beta_n alpha^(n + 2), each beta_n a polynomial in the number of flavours."""
_DECOUPLING = {
    -1: (
        ((0,), (-0.166666,)),
        ((0.152778,), (-0.458333,), (0.0277778,)),
        ((0.972057, -0.0846515), (-1.65799, 0.116319), (0.0920139, -0.0277778), (-0.00462963,)),
        (
            (5.17035, -1.00993, -0.0219784),
            (-8.42914, 1.30983, 0.0367852),
            (0.629919, -0.143036, 0.00371335),
            (-0.181617, -0.0244985, 0.00308642),
            (0.000771605,),
        ),
    ),
    1: (
        ((0,), (0.166667,)),
        ((-0.152778,), (0.458333,), (0.0277778,)),
        ((-0.972057, 0.0846515), (1.53067, -0.116319), (0.289931, 0.0277778), (0.00462963,)),
        (
            (-5.10032, 1.00993, 0.0219784),
            (7.03696, -1.22518, -0.0367852),
            (1.59462, 0.0267168, 0.00371335),
            (0.280575, 0.0522762, -0.00308642),
            (0.000771605,),
        ),
    ),
}
"""The step down or up at a threshold: by power of alpha / pi, of log(Q^2 / m^2) and of light flavours."""
_POLE = 1e100
"""Stands for alpha_s past the Landau pole, so that the pieces beside it stay finite."""


class Running:
    def __init__(self, info: Info) -> None:
        self._info = info
        self.loops = int(info.number("AlphaS_OrderQCD", default=5))
        self._masses = self._per_quark("AlphaS_M", "M")
        self._thresholds = self._per_quark("AlphaS_Threshold", "Threshold") or self._masses
        self._fixed = info.word("AlphaS_FlavorScheme", "FlavorScheme", default="variable") == "fixed"
        self._most = int(info.number("AlphaS_NumFlavors", "NumFlavors", default=5))

    def _per_quark(self, *prefixes: str) -> list[float]:
        for prefix in prefixes:
            if all(prefix + quark in self._info for quark in _QUARKS):
                return [self._info.number(prefix + quark) ** 2 for quark in _QUARKS]
        return []

    def _flavours(self, q2: float) -> int:
        passed = [n for n, threshold in enumerate(self._thresholds, 1) if threshold < q2]
        return self._most if self._fixed else min(max(passed, default=0), self._most)

    def lambdas(self) -> tuple[list[list[float]], list[float]]:
        """For 0 to 6 thresholds passed, Lambda^2 and four beta coefficients; and the thresholds in Q^2."""
        given = {n: self._info.number(key) for n in (3, 4, 5) if (key := f"AlphaS_Lambda{n}") in self._info}
        if not given or self._most < min(given) or (self._fixed and self._most not in given):
            raise InputError(f"{self._info.source} lacks AlphaS_Lambda{min(self._most, 5)}")
        rows = []
        for passed in range(7):
            n = self._most if self._fixed else min(max(passed, min(given)), max(given), self._most)
            scale = given[max(known for known in given if known <= n)]
            rows.append([scale**2, *(float(polyval(n, beta)) for beta in _BETA[:4])])
        return rows, self._thresholds

    def solve(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Knots in Q^2 and alpha_s on them, from the value at the reference scale."""
        info, z_mass = self._info, self._info.number("MZ")
        if "AlphaS_Qs" in info:
            q2 = np.sort(info.numbers("AlphaS_Qs")) ** 2
        else:
            steps = (
                (0.1, 0.95, 0.1),
                (1, z_mass, 0.25),
                (4 * math.ceil(z_mass / 4), 1000, 4),
                (1000, 2000, 50),
            )
            q2 = np.sort(
                [*np.concatenate([np.arange(*step) for step in steps]) ** 2, *2 * self._thresholds[3:]]
            )
        if q2[-1] < z_mass**2:
            q2 = np.append(q2, z_mass**2)
        own = "AlphaS_MassReference" in info and "AlphaS_Reference" in info
        start = info.number("AlphaS_MassReference" if own else "MZ") ** 2
        reference = info.number("AlphaS_Reference" if own else "AlphaS_MZ")
        if min(start, reference, q2[0]) <= 0:
            raise InputError(f"{info.source} needs positive scales and a positive alpha_s to run from")
        values, middle = np.empty_like(q2), int(np.searchsorted(q2, z_mass**2))
        for direction, knots in ((-1, range(middle - 1, -1, -1)), (1, range(middle, len(q2)))):
            scale, alpha = start, reference
            for knot in knots:
                if q2[knot] == scale and knot != knots[0]:
                    alpha = self._decoupled(alpha, scale, direction)
                alpha, scale = self._evolved(alpha, scale, float(q2[knot])), float(q2[knot])
                values[knot] = alpha
        return q2, values

    def _evolved(self, alpha: float, start: float, end: float) -> float:
        """By fourth-order Runge-Kutta steps in log Q^2, which stop at each threshold."""
        stops = [t for t in self._thresholds if min(start, end) < t < max(start, end)]
        for stop in [*sorted(stops, reverse=end < start), end]:
            flavours, distance = self._flavours(math.sqrt(start * stop)), math.log(stop / start)
            beta = [float(polyval(flavours, row)) for row in _BETA[: self.loops]]
            count = math.ceil(abs(distance) / 0.02)
            for _ in range(count):
                slopes = [0.0]
                for part in (0, 0.5, 0.5, 1):
                    if not 0 < (trial := alpha + part * slopes[-1]) <= 2:
                        return _POLE
                    slopes.append(-distance / count * sum(b * trial**n for n, b in enumerate(beta, 2)))
                alpha += (slopes[1] + 2 * slopes[2] + 2 * slopes[3] + slopes[4]) / 6
            start = stop
        return alpha

    def _decoupled(self, alpha: float, q2: float, direction: int) -> float:
        light, heavy = self._flavours(q2 * (1 - 1e-5)), self._flavours(q2 * (1 + 1e-5))
        if light == heavy or alpha > 2 or not self._masses[heavy - 1]:
            return alpha
        log = math.log(q2 / self._masses[heavy - 1])
        orders = [polyval(log, [polyval(light, c) for c in row]) for row in _DECOUPLING[direction]]
        return alpha * float(polyval(alpha / math.pi, [1, *orders[: self.loops]]))
