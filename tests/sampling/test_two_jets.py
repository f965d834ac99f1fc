"""g g > t t~ g g against a plain integration that has only the matrix element and the PDF in common."""

import math

import numpy as np
import pytest
from scipy import stats

import partonic
from sampling_tools import RUNS, assert_agree, reference_job, trained

TOP, SCALE, BEAM = 173.0, 91.188, 6500.0


def four_vector(mass, px, py, y):
    mt = np.sqrt(mass**2 + px**2 + py**2)
    return np.stack([mt * np.cosh(y), px, py, mt * np.sinh(y)], axis=-1)


def plain_weights(size, seed):
    """The jets by pt, y and phi, some second ones near the first; the pair decays isotropically."""
    rng = np.random.default_rng(seed)
    hardness, wide, central, pair_mass = (
        stats.pareto(1.0, scale=30),
        stats.norm(0, 2),
        stats.norm(0, 1.1),
        stats.pareto(2.2, scale=2 * TOP),
    )
    pt, y, phi = hardness.rvs((2, size), rng), wide.rvs((2, size), rng), rng.uniform(-np.pi, np.pi, (2, size))
    near, step = rng.random(size) < 0.25, 0.4 * 5 ** rng.random(size) * np.exp(2j * np.pi * rng.random(size))
    y[1], phi[1] = np.where(near, y[0] + step.real, y[1]), np.where(near, phi[0] + step.imag, phi[1])
    distance = np.hypot(y[0] - y[1], np.arccos(np.cos(phi[0] - phi[1])))
    density = hardness.pdf(pt).prod(axis=0) * wide.pdf(y[0]) / (2 * np.pi) ** 2
    density *= 0.75 * wide.pdf(y[1]) + 0.25 * (distance < 2) / (math.log(5) * distance**2)
    jets = four_vector(0, pt * np.cos(phi), pt * np.sin(phi), y)

    mass, rapidity = pair_mass.rvs(size, rng), central.rvs(size, rng)
    density *= pair_mass.pdf(mass) * central.pdf(rapidity)
    pair, beta = four_vector(mass, *-jets.sum(axis=0).T[1:3], rapidity), np.sqrt(1 - 4 * TOP**2 / mass**2)
    top = np.c_[mass / 2, stats.uniform_direction(3).rvs(size, rng) * (mass * beta / 2)[:, None]]
    energy = (pair * top).sum(axis=1) / mass
    top = np.c_[energy, top[:, 1:] + pair[:, 1:] * ((top[:, 0] + energy) / (pair[:, 0] + mass))[:, None]]

    total = pair + jets.sum(axis=0)
    x = (total[:, 0] + np.array([[1], [-1]]) * total[:, 3]) / (2 * BEAM)
    beams = BEAM * x[..., None] * np.array([[[1, 0, 0, 1]], [[1, 0, 0, -1]]])
    inside = (x < 1).all(axis=0) & (abs(y) < 5).all(axis=0) & (distance > 0.4)
    momenta, pdf = np.stack([*beams, top, pair - top, *jets], axis=1)[inside], partonic.PDF()
    me2 = partonic.MatrixElement("g g > t t~ g g", device="cpu")(momenta, pdf.alphasQ(SCALE))
    volume = pt.prod(axis=0) / (16 * np.pi**3) ** 2 * (mass / np.pi) * beta / (8 * np.pi)
    flux = np.pi / (4 * BEAM**2 * x.prod(axis=0)) ** 2
    return (
        0.3893793721e9
        * me2
        * pdf.xfxQ(21, x[:, inside], SCALE).prod(axis=0)
        * (volume * flux / density)[inside]
    )


def test_two_jets_equal_a_plain_integration(device):
    size, tally = 400_000, trained(reference_job("gg_ttxgg"), device).sample(100_000)
    weights = plain_weights(size, 0)
    assert_agree(tally, (weights.sum() / size, math.sqrt((weights**2).sum()) / size))
    # MadGraph's runs lie 1% below both: see docs/validation.md.
    assert tally.cross_section == pytest.approx(RUNS["gg_ttxgg"]["all_seeds"]["sigma_pb"], rel=0.015)
