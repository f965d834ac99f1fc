"""Two and three jets against a plain integration that has only the matrix element and the PDF in common."""

import itertools
import math

import numpy as np
import pytest
from scipy import stats

import partonic
from sampling_tools import RUNS, assert_agree, histogram, job, reference_job, trained

TOP, SCALE, BEAM = 173.0, 91.188, 6500.0
CUTS = "pt(j) > 30", "abs(y(j)) < 5", "dr(j, j) > 0.4", "66 < m(l+, l-) < 116"
EDGES = {
    "pt(j[0])": [60, 80, 110, 150, 200, 300],
    "pt(j[1])": [40, 50, 65, 90, 130, 200],
    "abs(y(j[0]))": [0.4, 0.8, 1.3, 1.9, 2.6, 3.3],
    "dr(j[0], j[1])": [0.7, 1.2, 2.0, 2.7, 3.3, 4.5],
    "shat": [m**2 for m in (400, 600, 850, 1200, 1700, 2500)],
}


def four_vector(mass, px, py, y):
    mt = np.sqrt(mass**2 + px**2 + py**2)
    return np.stack([mt * np.cosh(y), px, py, mt * np.sinh(y)], axis=-1)


def distance(y, phi, a, b):
    return np.hypot(y[a] - y[b], np.arccos(np.cos(phi[a] - phi[b])))


def draw_jets(count, size, rng):
    """By pt, y and phi, with their density. Some lie near an earlier one."""
    hardness, wide, shape = stats.pareto(1.0, scale=30), stats.norm(0, 2), (count, size)
    pt, y, phi = hardness.rvs(shape, rng), wide.rvs(shape, rng), rng.uniform(-np.pi, np.pi, shape)
    density = hardness.pdf(pt).prod(axis=0) * wide.pdf(y[0]) / (2 * np.pi) ** count
    for jet in range(1, count):
        near, partner = rng.random(size) < 0.25, (rng.integers(jet, size=size), np.arange(size))
        step = 0.4 * 5 ** rng.random(size) * np.exp(2j * np.pi * rng.random(size))
        y[jet] = np.where(near, y[partner] + step.real, y[jet])
        phi[jet] = np.where(near, phi[partner] + step.imag, phi[jet])
        apart = np.array([distance(y, phi, jet, other) for other in range(jet)])
        density *= 0.75 * wide.pdf(y[jet]) + 0.25 * ((apart < 2) / (math.log(5) * apart**2)).mean(axis=0)
    return pt, y, phi, density


def plain_points(process, size, seed):
    """The weights of the points inside the cuts, and their observables. The pair decays isotropically."""
    rng, names = np.random.default_rng(seed), process.split()
    pt, y, phi, density = draw_jets(len(names) - 5, size, rng)
    jets = four_vector(0, pt * np.cos(phi), pt * np.sin(phi), y)
    each, masses, central = (
        (TOP, stats.pareto(2.2, scale=2 * TOP), stats.norm(0, 1.1))
        if "t" in names
        else (0.0, stats.cauchy(SCALE, 1.5), stats.norm(0, 1.8))
    )
    mass, rapidity = abs(drawn := masses.rvs(size, rng)), central.rvs(size, rng)
    density *= masses.pdf(drawn) * central.pdf(rapidity)
    pair, beta = four_vector(mass, *-jets.sum(axis=0).T[1:3], rapidity), np.sqrt(1 - 4 * each**2 / mass**2)
    first = np.c_[mass / 2, stats.uniform_direction(3).rvs(size, rng) * (mass * beta / 2)[:, None]]
    energy = (pair * first).sum(axis=1) / mass
    first = np.c_[
        energy, first[:, 1:] + pair[:, 1:] * ((first[:, 0] + energy) / (pair[:, 0] + mass))[:, None]
    ]

    total = pair + jets.sum(axis=0)
    x = (total[:, 0] + np.array([[1], [-1]]) * total[:, 3]) / (2 * BEAM)
    beams = BEAM * x[..., None] * np.array([[[1, 0, 0, 1]], [[1, 0, 0, -1]]])
    inside = (x < 1).all(axis=0) & (abs(y) < 5).all(axis=0) & ((each > 0) | (abs(drawn - 91) < 25))
    for a, b in itertools.combinations(range(len(pt)), 2):
        inside &= distance(y, phi, a, b) > 0.4
    momenta, pdf = np.stack([*beams, first, pair - first, *jets], axis=1)[inside], partonic.PDF()
    weights = partonic.MatrixElement(process, device="cpu")(momenta, pdf.alphasQ(SCALE))
    for name, fraction in zip(names, x, strict=False):
        weights *= pdf.xfxQ({"g": 21, "u": 2}[name], fraction[inside], SCALE)
    volume = (pt / (16 * np.pi**3)).prod(axis=0) * (mass / np.pi) * beta / (8 * np.pi)
    flux = np.pi / (4 * BEAM**2 * x.prod(axis=0)) ** 2
    order = np.argsort(-pt, axis=0)
    pt, y, phi = (np.take_along_axis(column, order, axis=0) for column in (pt, y, phi))
    values = pt[0], pt[1], abs(y[0]), distance(y, phi, 0, 1), 4 * BEAM**2 * x.prod(axis=0)
    return 0.3893793721e9 * weights * (volume * flux / density)[inside] / size, np.array(values)[:, inside]


def test_two_jets_equal_a_plain_integration(device):
    tally = trained(reference_job("gg_ttxgg"), device).sample(100_000)
    weights, _ = plain_points("g g > t t~ g g", 400_000, 0)
    assert_agree(tally, (weights.sum(), np.linalg.norm(weights)))
    # MadGraph's runs lie 1% below both: see docs/validation.md.
    assert tally.cross_section == pytest.approx(RUNS["gg_ttxgg"]["all_seeds"]["sigma_pb"], rel=0.015)


def sampled(process, device):
    histograms = tuple(histogram(observable, edges) for observable, edges in EDGES.items())
    return trained(
        job(process, *CUTS, renormalisation=SCALE, factorisation=SCALE, histograms=histograms), device
    )


def pulls(tally, weights, values):
    """Of every bin that has any weight."""
    for (observable, edges), value in zip(EDGES.items(), values, strict=True):
        bins, (ours, variances) = np.digitize(value, edges), tally.histogram(observable)
        errors = np.sqrt(variances + np.bincount(bins, weights**2))
        yield from (ours - np.bincount(bins, weights))[errors > 0] / errors[errors > 0]


def test_three_jets_and_their_distributions_equal_a_plain_integration(device):
    process = "u g > e+ e- u g g"
    tally, (weights, values) = sampled(process, device).sample(100_000), plain_points(process, 400_000, 0)
    assert_agree(tally, (weights.sum(), np.linalg.norm(weights)))
    assert max(map(abs, pulls(tally, weights, values))) < 4
