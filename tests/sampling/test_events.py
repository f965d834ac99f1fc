import dataclasses

import numpy as np
import pytest
from scipy import stats

import partonic
from partonic import observable
from partonic_kernels.sampling import maximum
from partonic_kernels.sampling.physics import Beams, Variations
from sampling_tools import OBSERVABLES, RUNS, external, job, reference_job, trained, write_toy_set

TOPS = job("g g > t t~, (t > b w+, w+ > u d~), t~ > b~ w-", resonance_window=15.0)


def fits(counts, shares):
    return stats.chisquare(counts, np.sum(counts) * np.asarray(shares) / np.sum(shares)).pvalue > 1e-3


def split(events):
    columns = {n: getattr(events, n) for n in ("pdg", "status", "mothers", "colours", "momenta", "mass")}
    return [
        {n: column[a:b] for n, column in columns.items()}
        for a, b in zip(events.offsets, events.offsets[1:], strict=False)
    ]


@pytest.mark.parametrize(
    "physics",
    [
        reference_job("pp_ttxj"),
        reference_job("pp_jj"),
        job(
            "p p > l vl j",
            "pt(j) > 30",
            labels=(("l", "e+ e- mu+"), ("vl", "ve ve~ vm")),
            energy=(4000.0, 900.0),
        ),
        TOPS,
        job("t > b u d~"),
    ],
    ids=lambda physics: physics.processes[0],
)
def test_momentum_charge_and_colour_balance_at_every_vertex(device, physics):
    run = trained(physics, device)
    particles = run.setup.model.particles
    for event in split(run.events(300)):
        pdg, status, mothers = event["pdg"], event["status"], event["mothers"]
        charges = np.array([particles[code].charge for code in pdg])
        assert [(particles[code].colour in (3, 8), particles[code].colour in (-3, 8)) for code in pdg] == [
            (bool(c), bool(a)) for c, a in event["colours"]
        ]
        assert (mothers[:, 1] <= np.arange(len(pdg))).all()
        assert event["momenta"][0, 3] >= 0
        for mother in [np.flatnonzero(status == -1), *np.flatnonzero(status == 2)[:, None]]:
            daughters = (mothers == mother[[0, -1]] + 1).all(axis=1)
            np.testing.assert_allclose(
                *(event["momenta"][rows].sum(axis=0) for rows in (mother, daughters)), atol=1e-7
            )
            assert charges[mother].sum() == pytest.approx(charges[daughters].sum())
            before, after = event["colours"][mother], event["colours"][daughters]
            starts, ends = ([*before[:, side], *after[:, 1 - side]] for side in (0, 1))
            assert sorted(filter(None, starts)) == sorted(filter(None, ends))


def test_resonances_are_listed_when_near_their_pole(device):
    events = trained(job("u u~ > e+ e-", "m(l+, l-) > 40"), device).events(3000)
    mass = observable("m(e+, e-)", external(events, "momenta"), "u u~ > e+ e-")
    near = abs(mass - 91.188) < 15 * 2.441404
    assert 0.8 < near.mean() < 0.99
    assert np.array_equal(np.diff(events.offsets), 4 + near)
    np.testing.assert_allclose(events.mass[events.pdg == 23], mass[near])
    chain = trained(TOPS, device).events(300)
    assert {tuple(sorted(event["pdg"][event["status"] == 2])) for event in split(chain)} == {(-6, 6, 24)}
    assert 5 < abs(chain.mass[chain.pdg == 6] - 173).max() < 15 * 1.4915


@pytest.mark.parametrize("name", ["pp_ttx", "pp_ttxj", "pp_jj", "pp_eej"])
def test_initial_states_have_madgraphs_shares(device, name):
    gluons = (external(trained(reference_job(name), device).events(40_000), "pdg")[:, :2] == 21).sum(axis=1)
    table = np.array(
        [
            np.bincount(gluons, minlength=3),
            [RUNS[name]["events_by_initial_state"][k] for k in ("qq", "qg", "gg")],
        ]
    )
    assert stats.chi2_contingency(table[:, table.any(axis=0)]).pvalue > 1e-3


def test_flavours_follow_their_densities_on_each_beam(device):
    events = trained(reference_job("pp_ttx"), device).events(100_000)
    pdg, x = external(events, "pdg")[:, 0], external(events, "momenta")[:, :2, 0] / 6500
    quarks, flavours, pdf = pdg != 21, np.array([[-4, -3, -2, -1, 1, 2, 3, 4]]).T, partonic.PDF()
    densities = pdf.xfxQ(flavours, x[quarks, 0], 91.188) * pdf.xfxQ(-flavours, x[quarks, 1], 91.188)
    assert fits((pdg == flavours).sum(axis=1), (densities / densities.sum(axis=0)).sum(axis=1))


def test_the_six_flows_of_gluon_scattering_have_their_shares(device):
    events = trained(job("g g > g g", "pt(j) > 100"), device).events(20_000)
    p, tags = external(events, "momenta"), external(events, "colours")
    metric = np.array([1, -1, -1, -1])
    s_t_u = np.array([(p[:, 0] * p[:, leg]) @ metric for leg in (1, 2, 3)])
    # An ordering has the weight s_1x^2, where x is the leg that is not next to leg 1.
    opposite = np.array(
        [~(tags[:, 0, :, None] == tags[:, leg, None, :]).any(axis=(1, 2)) for leg in (1, 2, 3)]
    )
    assert len(np.unique(tags, axis=0)) >= 6
    assert (opposite.sum(axis=0) == 1).all()
    shares = s_t_u**2 / (s_t_u**2).sum(axis=0)
    forward = s_t_u[1] < s_t_u[2]
    assert fits(opposite[:, forward].sum(axis=1), shares[:, forward].sum(axis=1))


def test_helicities_of_a_w_are_left_handed_from_either_beam(device):
    events = trained(job("p p > e+ ve"), device).events(2000)
    pdg, spin = external(events, "pdg"), external(events, "spin")
    assert np.array_equal(spin, -np.sign(pdg))
    assert 0.45 < (pdg[:, 0] > 0).mean() < 0.55
    # The positron follows the antiquark, with (1 + cos)^2: seven in eight go its way.
    ahead = observable("y(e+) - y(ve)", external(events, "momenta"), "p p > e+ ve") * np.sign(pdg[:, 1]) > 0
    assert fits([ahead.sum(), (~ahead).sum()], [7, 1])


@pytest.mark.parametrize("name", ["pp_ttxj", "pp_eej"])
def test_events_and_any_prefix_follow_the_weighted_distributions(device, name):
    run = trained(reference_job(name), device)
    tally, kept, events = run.sample(2_000_000), run.kept(20_000), run.events(20_000)
    assert maximum.overweight_share(events.weight) < maximum.LIMIT
    assert fits(np.bincount(kept["section"][:2000], minlength=len(tally.sections[0])), tally.sections[0])
    for key, reference in RUNS[name]["distributions"].items():
        values = observable(OBSERVABLES[key], external(events, "momenta"), RUNS[name]["process"])
        for count in (2000, 20_000):
            assert fits(np.histogram(values[:count], reference["edges"])[0], tally.histogram(key)[0][1:-1])


def test_a_low_maximum_biases_nothing_and_is_raised(device):
    run = trained(reference_job("pp_eej"), device)
    low = dataclasses.replace(run.unweighting, maximum=run.unweighting.maximum / 5)
    weights = run.sampler.unweight(low, 1, 1, 0, 200_000)["weight"]
    assert maximum.overweight_share(weights) > 0.05
    assert weights.sum() * low.maximum / 200_000 == pytest.approx(run.sample().cross_section, rel=0.01)
    higher = maximum.raised(low, weights[weights > 1], len(weights))
    assert maximum.overweight_share(run.sampler.unweight(higher, 1, 1, 0, 200_000)["weight"]) < maximum.LIMIT


def test_weighted_events_add_up_to_the_tally(device):
    run = trained(reference_job("pp_eej"), device)
    kept, tally = run.sampler.unweight(run.state, 1, 0, 0, 5000, weighted=True), run.sample(5000)
    assert len(kept["weight"]) == tally.passed
    assert kept["weight"].sum() / 5000 == pytest.approx(tally.cross_section, rel=1e-12)


def test_an_event_is_the_same_in_any_batch_and_no_two_seeds_share_one(device):
    run = trained(reference_job("pp_eej"), device)
    kept = run.kept(500)
    whole = run.sampler.events(run.unweighting, 1, 1, kept)
    part = run.sampler.events(run.unweighting, 1, 1, {name: rows[493:] for name, rows in kept.items()})
    for column in ("pdg", "colours", "momenta", "spin"):
        assert np.array_equal(getattr(part, column), getattr(whole, column)[whole.offsets[493] :])
    energies = np.concatenate(
        [external(run.events(500, seed), "momenta")[:, 2, 0] for seed in (7, 8, 2**32 + 7)]
    )
    assert len(set(energies)) == 1500


def test_variations_and_signs_follow_each_events_own_flavours(device, tmp_path):
    folder = write_toy_set(tmp_path)
    beams, labels = Beams((500.0, 500.0), pdf=str(folder)), (("q", "u d u~ d~"),)
    events = trained(
        job("q q > t t~", beams=beams, labels=labels, variations=Variations(True, (2,))), device
    ).events(2000)
    pdg, x, q = external(events, "pdg")[:, :2], external(events, "momenta")[:, :2, 0] / 500, events.scale

    def weight(member, renormalisation, factorisation):
        pdf = partonic.PDF(folder, member)
        return (
            pdf.xfxQ(pdg, x, factorisation * q[:, None]).prod(axis=1) * pdf.alphasQ(renormalisation * q) ** 2
        )

    assert 0.01 < (events.weight < 0).mean() < 0.99
    assert np.array_equal(np.sign(events.weight), np.sign(weight(0, 1, 1)))
    for column, settings in (1, (0, 0.5, 1)), (3, (0, 1, 2)), (6, (2, 1, 1)):
        np.testing.assert_allclose(
            events.variations[:, column] / events.weight, weight(*settings) / weight(0, 1, 1), rtol=1e-7
        )
