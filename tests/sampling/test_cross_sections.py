import dataclasses
import math

import numpy as np
import pytest
from scipy import integrate, stats

import partonic
from partonic_kernels.sampling.physics import Beams, Variations
from sampling_tools import (
    RUNS,
    assert_agree,
    chi_squared,
    histogram,
    job,
    reference_job,
    trained,
    write_toy_set,
)

PICOBARNS, FERMI, ALPHA, Z_MASS, W_MASS = 0.3893793721e9, 1.16639e-5, 1 / 132.507, 91.188, 80.41900244575616

PDF_DIFFERENCE = 8e-4
"""MadGraph's interpolation of the PDF against LHAPDF's: see docs/validation.md."""


@pytest.mark.parametrize("name", [name for name in RUNS if name not in ("pp_ttx_ht2", "gg_ttxgg")])
def test_cross_sections_equal_madgraphs(device, name):
    run, tally = RUNS[name], trained(reference_job(name), device).sample(400_000)
    best = run.get("all_seeds", run)
    value, error = (
        (run["quadrature_pb"], 1e-4 * run["quadrature_pb"])
        if "quadrature_pb" in run
        else (best["sigma_pb"], best["error_pb"])
    )
    allowance = PDF_DIFFERENCE * value * run["settings"]["lpp1"]
    assert abs(tally.cross_section - value) < 3 * math.hypot(error, tally.error) + allowance
    assert tally.non_finite == 0


def test_a_running_scale_differs_from_madgraph_by_its_alpha_s_alone(device):
    tally = trained(reference_job("pp_ttx_ht2", running_alpha_s=True), device).sample(400_000)
    assert tally.cross_section == pytest.approx(RUNS["pp_ttx_ht2"]["quadrature_pb"], rel=PDF_DIFFERENCE)


def test_without_a_pdf_alpha_s_runs_from_the_cards_value(device):
    for row in RUNS["pp_ttx_ht2"]["alpha_s_in_events"][::3]:
        options = {"running_alpha_s": True, "renormalisation": row["scale"], "parameters": (("aS", 0.13),)}
        events = trained(job("e+ e- > u u~", energy=(100.0, 100.0), **options), device).events(1)
        assert events.alpha_s[0] == pytest.approx(row["alpha_s"], rel=2e-4)


@pytest.mark.parametrize(
    ("name", "key"), [(n, key) for n, run in RUNS.items() for key in run.get("distributions", ())]
)
def test_distributions_equal_madgraphs(device, name, key):
    tally = trained(reference_job(name), device).sample(400_000)
    assert stats.chi2.sf(*chi_squared(tally, name, key)) > 1e-3


@pytest.mark.parametrize(("first", "second"), [(0, 0), (0.3, -0.8), (-1, 0), (1, 1)])
def test_polarised_beams_follow_the_textbook(device, first, second):
    s, sin2 = 250.0**2, 1 - (W_MASS / Z_MASS) ** 2
    left, right, z = sin2 - 0.5, sin2, s / (s - Z_MASS**2 + 1j * Z_MASS * 2.441404) / (sin2 * (1 - sin2))
    by_electron = [sum(abs(1 + e * mu * z) ** 2 for mu in (left, right)) for e in (left, right)]
    shares = np.array([(1 + first) * (1 - second), (1 - first) * (1 + second)]) / 4
    expected = 4 * math.pi * ALPHA**2 / (3 * s) * PICOBARNS * (shares @ by_electron)
    physics = job("e+ e- > mu+ mu-", beams=Beams((125.0, 125.0), polarisation=(first, second)))
    if expected:
        assert_agree(trained(physics, device).sample(), (expected, 0))
    else:
        with pytest.raises(partonic.InputError, match="the amplitude vanishes"):
            trained(physics, device)


def test_the_width_of_the_top_follows_the_textbook(device):
    w, b = (W_MASS / 173) ** 2, (4.7 / 173) ** 2
    momentum = math.sqrt((1 - w - b) ** 2 - 4 * w * b)
    expected = (
        FERMI * 173**3 / (8 * math.sqrt(2) * math.pi) * momentum * ((1 - b) ** 2 + w * (1 + b) - 2 * w * w)
    )
    decay = trained(job("t > b w+"), device)
    assert decay.setup.unit == "GeV"
    assert_agree(decay.sample(), (expected, 0))


@pytest.mark.parametrize(("energy", "hadrons"), [((6500.0, 6500.0), "p"), ((980.0, 500.0), "p~")])
def test_a_single_w_follows_the_parton_luminosity(device, energy, hadrons):
    pdf, tau, sign = partonic.PDF(), W_MASS**2 / (4 * math.prod(energy)), -1 if hadrons == "p~" else 1
    y = np.linspace(0.5, -0.5, 2001) * math.log(tau) * (1 - 1e-12)
    x1, x2 = math.sqrt(tau) * np.exp([y, -y])
    pairs = [(2, -1), (-1, 2), (4, -3), (-3, 4)]
    density = sum(pdf.xfxQ(a, x1, W_MASS / 2) * pdf.xfxQ(sign * b, x2, W_MASS / 2) for a, b in pairs)
    density *= math.pi / 3 * math.sqrt(2) * FERMI * PICOBARNS
    physics = job(
        "p p > w+", beams=Beams(energy, ("p", hadrons)), histograms=(histogram("y(w+)", 400, (-6, 6)),)
    )
    tally = trained(physics, device).sample()
    assert_agree(tally, (total := integrate.simpson(density, x=y), 0))
    mean = tally.histogram("y(w+)")[0][1:-1] @ np.linspace(-5.985, 5.985, 400) / tally.cross_section
    assert mean == pytest.approx(
        integrate.simpson(density * y, x=y) / total + math.log(energy[0] / energy[1]) / 2, abs=0.02
    )


@pytest.mark.parametrize("process", ["e- u > ve d", "u e- > ve d"])
def test_deep_inelastic_scattering_follows_the_parton_model(device, process):
    s, pdf = 4 * 27.5 * 920, partonic.PDF()
    x = np.geomspace(1e-9, 1, 4001)
    partonic_cross_section = FERMI**2 * x * s / (2 * math.pi * (1 + x * s / W_MASS**2))
    expected = PICOBARNS * integrate.simpson(pdf.xfxQ(2, x, 50.0) * partonic_cross_section, x=np.log(x))
    energy = (27.5, 920.0) if process[0] == "e" else (920.0, 27.5)
    assert_agree(trained(job(process, energy=energy, factorisation=50.0), device).sample(), (expected, 0))


def test_a_process_is_the_sum_of_its_parts_and_both_beams_count(device):
    whole = trained(job("p p > t t~", histograms=(histogram("y(t, t~)", 2, (-9, 9)),)), device).sample()
    parts = dataclasses.replace(job(""), processes=("g g > t t~", "q qx > t t~", "qx q > t t~"))
    parts = trained(dataclasses.replace(parts, labels=(("q", "u d s c"), ("qx", "u~ d~ s~ c~"))), device)
    assert_agree(whole, tally := parts.sample())
    assert_agree(*parts.setup.by_process(tally)[1:])
    values, squares = whole.histogram("y(t, t~)")
    assert_agree(*zip(values[1:3], np.sqrt(squares[1:3]), strict=True))


def test_a_decay_chain_gives_the_branching_ratio_inside_its_window(device):
    energy = 125.0, 125.0
    stable = trained(job("e+ e- > z h", energy=energy), device).sample()
    chain = trained(job("e+ e- > z h, h > b b~", energy=energy, resonance_window=2.0), device).sample()
    width = 3 * FERMI * 125 * 4.7**2 / (4 * math.sqrt(2) * math.pi) * (1 - (2 * 4.7 / 125) ** 2) ** 1.5
    share = width / 6.382339e-3 * 2 / math.pi * math.atan(4)
    assert_agree(chain, (stable.cross_section * share, stable.error * share))


@pytest.mark.parametrize("process", ["u u~ > t t~", "u u~ > t t~ QED=2"])
def test_each_variation_equals_a_run_with_those_settings(device, tmp_path, process):
    beams = Beams(pdf=str(write_toy_set(tmp_path)))
    central = job(process, beams=beams, histograms=(histogram("pt(t)", 5, (0, 500)),))
    run = trained(dataclasses.replace(central, variations=Variations(True, "all")), device)
    tally = run.sample(5000)
    assert [v.pdf_id for v in run.setup.variations] == [990000] * 6 + [990001, 990002]
    for column in (0, 4, 7):
        variation = run.setup.variations[column]
        changes = {
            name: f"{getattr(variation, name)} * HT/2" for name in ("renormalisation", "factorisation")
        }
        physics = dataclasses.replace(
            central, beams=dataclasses.replace(beams, member=variation.member), **changes
        )
        alone = type(run.sampler)(physics, device).sample(run.state, 1, 0, 0, 5000)
        np.testing.assert_allclose(tally.variations[:, column], alone.sections.sum(axis=1), rtol=1e-11)
        np.testing.assert_allclose(
            tally.histograms["pt(t)"][..., 1 + column], alone.histograms["pt(t)"], rtol=1e-11
        )


def test_python_functions_give_what_expressions_give(device):
    written = job(
        "u u~ > t t~ g", "pt(j) > 40", factorisation="m(t, t~)", histograms=(histogram("y(t)", 8, (-2, 2)),)
    )
    coded = job(
        "u u~ > t t~ g",
        lambda event: [jet.pt > 40 for jet in event["j"]],
        factorisation=lambda event: (event["t"][0] + event["t~"][0]).m,
        histograms=(histogram(lambda event: event["t"][0].y, 8, (-2, 2), name="y(t)"),),
    )
    first, second = (trained(physics, device).sample() for physics in (written, coded))
    assert_agree(first, second)
    (a, a2), (b, b2) = first.histogram("y(t)"), second.histogram("y(t)")
    assert stats.chi2.sf(((a - b) ** 2 / (a2 + b2)).sum(), 10) > 1e-3


def test_cuts_tell_apart_subprocesses_of_one_matrix_element(device):
    energy, cut = (50.0, 50.0), "pt(d) > 40"
    both = trained(job("e+ e- > q qx", cut, energy=energy, labels=(("q", "d s"), ("qx", "d~ s~"))), device)
    parts = [
        trained(job(process, cut, energy=energy), device).sample()
        for process in ("e+ e- > d d~", "e+ e- > s s~")
    ]
    assert parts[0].cross_section < 0.7 * parts[1].cross_section
    assert_agree(both.sample(), (sum(t.cross_section for t in parts), math.hypot(*(t.error for t in parts))))


def test_a_weak_process_needs_no_alpha_s_at_its_softest_points(device):
    """At 20 GeV, HT/2 often falls to where the coupling has no value."""
    tally = trained(
        job("ve d > e- u", beams=Beams((100.0, 1.0), polarisation=(-1, 0)), factorisation=5.0), device
    ).sample()
    x = np.geomspace(1e-9, 1, 4001)
    partonic_cross_section = FERMI**2 * x * 400 / (math.pi * (1 + x * 400 / W_MASS**2))
    densities = partonic.PDF().xfxQ(1, x, 5.0)
    assert_agree(tally, (PICOBARNS * integrate.simpson(densities * partonic_cross_section, x=np.log(x)), 0))
    assert tally.non_finite == 0


def test_the_far_tails_of_a_long_decay_chain_do_not_spoil_its_sampling(device):
    chain = "g g > t t~ h, h > b b~, (t > b w+, w+ > e+ ve), (t~ > b~ w-, w- > d u~)"
    assert trained(job(chain), device).unweighting.efficiency > 0.05


@pytest.mark.parametrize("process", ["u u~ > t t~", "u~ u > t t~"])
def test_partons_without_a_hadron_follow_the_textbook(device, process):
    physics = job(
        process, beams=Beams((400.0, 100.0), ("none", "none")), histograms=(histogram("y(t, t~)", 2, (0, 1)),)
    )
    tally, s = trained(physics, device).sample(), 400.0**2
    rho = 4 * 173**2 / s
    assert_agree(tally, (PICOBARNS * 4 * math.pi * 0.118**2 / (27 * s) * math.sqrt(1 - rho) * (2 + rho), 0))
    assert tally.histogram("y(t, t~)")[0][2] == pytest.approx(tally.cross_section)  # y = log 2
