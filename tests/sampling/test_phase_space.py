import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate

from partonic_kernels import ir
from partonic_kernels.sampling.integrand import Integrand, Shared
from partonic_kernels.sampling.phase_space import maps, vegas
from partonic_kernels.sampling.points import Row, momenta
from partonic_kernels.sampling.setup import prepare
from sampling_tools import assert_agree, job, trained

SHAPES = [
    maps.Logarithmic(0.0, 1e8, 25.0),
    maps.BreitWigner(100.0, 1e6, 8315.0, 222.0),
    maps.BreitWigner(4e4, 1e6, 15625.0, 0.8),
    maps.TwoSided(1e-6, 0.02),
]


@given(st.sampled_from(SHAPES), st.floats(0.001, 0.999))
def test_each_map_has_its_inverse_and_derivative(shape, u):
    x, derivative = shape.forward(u)
    assert shape.inverse(x) == pytest.approx((u, derivative), rel=1e-8)
    assert derivative == pytest.approx(
        (shape.forward(u + 1e-6)[0] - shape.forward(u - 1e-6)[0]) / 2e-6, rel=1e-4
    )


def test_a_grid_samples_its_own_density_up_to_both_ends(backend):
    k = ir.Kernel("grid")
    out = k.output("out", ir.F64)
    u, _ = vegas.sample(k.input("cumulative", ir.F64), 0, k.input("random", ir.F64)[k.index])
    heights = k.input("heights", ir.F64)
    out[3 * k.index], out[3 * k.index + 1] = u, vegas.density(heights, 0, u)
    out[3 * k.index + 2] = vegas.density(heights, 0, ir.cast(k.index, ir.F64))
    xp, random = backend.xp, np.linspace(0, 1, 200_001)
    probabilities, result = (
        np.random.default_rng(0).dirichlet(np.full(vegas.KNOTS, 9)),
        xp.empty((len(random), 3)),
    )
    arrays = {
        "cumulative": vegas.cumulative(probabilities),
        "heights": vegas.heights(probabilities),
        "random": random,
    }
    backend.compile(k)(len(random), out=result, **{name: xp.asarray(array) for name, array in arrays.items()})
    u, density, at_integers = backend.to_host(result).T
    assert 0 < u.min() < u.max() < 1
    assert [np.mean(u**n / density) for n in range(3)] == pytest.approx([1, 1 / 2, 1 / 3], rel=1e-4)
    assert at_integers[:3] == pytest.approx(arrays["heights"][[0, -1, -1]])


def untrained(physics, backend, size):
    """Points with their volumes, before any matrix element or PDF."""
    setup = prepare(physics)
    integrand = Integrand(Shared(setup, backend), setup.sections[0])
    integrand.load(setup.sections[0].channels.prior, 1.0)
    points = integrand.generate(3, 0, 0, size, False).points
    points, volume = backend.to_host(points), backend.to_host(integrand.volume(points))
    inside = points[Row.BOOST] != 0
    return np.ascontiguousarray(points[:, inside]), volume[inside]


def mean(values, size):
    return values.sum() / size, math.sqrt((values**2).sum() - values.sum() ** 2 / size) / size


def massless_volume(legs, s):
    return (s / (16 * math.pi**2)) ** (legs - 2) / (
        8 * math.pi * math.factorial(legs - 1) * math.factorial(legs - 2)
    )


def test_the_channels_of_a_lepton_collision_fill_the_whole_volume(backend):
    _, volume = untrained(job("e+ e- > ve ve~ vm vm~", energy=(60.0, 90.0)), backend, 2_000_000)
    s = 4 * 60 * 90
    assert_agree(result := mean(volume, 2_000_000), (massless_volume(4, s) / (2 * s), 0))
    assert result[1] < 0.01 * result[0]


def test_the_channels_of_a_hadron_collision_fill_the_whole_volume(backend):
    points, volume = untrained(job("u u~ > ve ve~ vm vm~", energy=(35.0, 35.0)), backend, 2_000_000)
    x1, x2 = points[:2]
    # With f = (1 - x)^5 and (1 - x)^7, and the volume over the flux in proportion to x1 x2:
    expected = massless_volume(4, 4900) / (2 * 4900) / (6 * 7) / (8 * 9)
    assert_agree(result := mean(volume * x1 * (1 - x1) ** 5 * x2 * (1 - x2) ** 7, 2_000_000), (expected, 0))
    assert result[1] < 0.02 * result[0]


def test_the_volume_of_a_decay_with_masses(backend):
    def two_body(s, a, b):
        return math.sqrt(max((s - a - b) ** 2 - 4 * a * b, 0)) / (8 * math.pi * s)

    _, volume = untrained(job("t > b ta+ vt"), backend, 400_000)
    ends = 1.777**2, (173 - 4.7) ** 2
    expected, _ = integrate.quad(lambda s: two_body(173**2, 4.7**2, s) * two_body(s, 1.777**2, 0), *ends)
    assert_agree(mean(volume, 400_000), (expected / (2 * math.pi) / (2 * 173), 0))


@pytest.mark.parametrize(
    ("physics", "masses"),
    [
        (job("g g > t t~ g g", "pt(j) > 30", "dr(j, j) > 0.4"), [0, 0, 173, 173, 0, 0]),
        (job("ta+ ta- > z h", energy=(100.0, 400.0)), [1.777, 1.777, 91.188, 125]),
    ],
)
def test_momenta_are_on_shell_and_conserved(backend, physics, masses):
    p = momenta(untrained(physics, backend, 20_000)[0])
    scale = 2 * p[:, :1, 0]
    assert abs((p[:, :2].sum(axis=1) - p[:, 2:].sum(axis=1)) / scale).max() < 1e-9
    assert abs((p[..., 0] ** 2 - (p[..., 1:] ** 2).sum(axis=2) - np.square(masses)) / scale**2).max() < 1e-14
    assert abs(p[:, :2, 1:].sum(axis=1)).max() == 0


def test_bounds_taken_from_cuts_lose_no_point(device):
    """The same cuts, written so that no bound can be read off them."""
    plain = "pt(j) > 30", "pt(l) > 20", "dr(l, l) > 1", "50 < m(l+, l-) < 200", "pt(l+, l-) < 300"
    hidden = (
        "2 * pt(j) > 60",
        "2 * pt(l) > 40",
        "2 * dr(l, l) > 2",
        "|m(l+, l-) - 125| < 75",
        "-pt(l+, l-) > -300",
    )
    assert_agree(*(trained(job("u u~ > e+ e- g", *cuts), device).sample(400_000) for cuts in (plain, hidden)))
