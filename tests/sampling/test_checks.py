import dataclasses
import re

import pytest

from partonic import InputError
from partonic_kernels.sampling.physics import Beams, Variations
from partonic_kernels.sampling.setup import prepare
from sampling_tools import histogram, job

LEPTONS = {"energy": (250.0, 250.0)}


@pytest.mark.parametrize(
    ("physics", "needed"),
    [
        (job("p p > t t~ j"), ["pt(j) > 20"]),
        (job("p p > t t~ j", "abs(eta(j)) < 5"), ["pt(j) > 20"]),
        (job("p p > t t~ j", "E(j) > 30"), ["pt(j) > 20"]),
        (job("p p > t t~ j", "pt(j) > 0"), ["pt(j) > 20"]),
        (job("p p > t t~ j", "pt(j) > 30 or pt(t) > 30"), ["pt(j) > 20"]),
        (job("g g > t t~ g g", "pt(j) > 30"), ["dr(j, j) > 0.4"]),
        (job("g g > t t~ g g", "pt(j[0]) > 30", "dr(j, j) > 0.4"), ["pt(j) > 20"]),
        (job("g g > t t~ g g"), ["pt(j) > 20", "dr(j, j) > 0.4"]),
        (job("p p > j j", "abs(eta(j)) < 3"), ["pt(j) > 20"]),
        (job("p p > j j", "m(j, j) > 500"), ["pt(j) > 20"]),
        (job("u g > t b~ d"), ["pt(j) > 20"]),
        (job("p p > e+ e-"), ["m(e+, e-) > 10"]),
        (job("p p > e+ e- j", "pt(j) > 30", "pt(l) > 10"), ["m(e+, e-) > 10"]),
        (job("p p > a a", "abs(eta(a)) < 2"), ["m(a, a) > 10"]),
        (job("e+ e- > e+ e-", **LEPTONS), ["pt(e+) > 20", "pt(e-) > 20"]),
        (
            job("e+ e- > mu+ mu- a", "pt(a) > 5", "m(l+, l-) > 20", **LEPTONS),
            ["dr(mu+, a) > 0.4", "dr(mu-, a) > 0.4"],
        ),
        (job("w+ w- > w+ w-", **LEPTONS), ["pt(w+) > 20", "pt(w-) > 20"]),
        (job("t > b w+ g"), ["E(j) > 1"]),
    ],
)
def test_a_divergent_job_is_refused_with_cuts_that_cure_it(physics, needed):
    with pytest.raises(InputError, match="diverges") as error:
        prepare(physics)
    assert sorted(re.findall('"(.*?)"', str(error.value))) == sorted(needed)
    assert prepare(dataclasses.replace(physics, cuts=(*physics.cuts, *needed))).sections


@pytest.mark.parametrize(
    "physics",
    [
        job("p p > t t~"),
        job("p p > e+ ve"),
        job("p p > z, z > e+ e-"),
        job("g g > b b~"),
        job("u d > u d h QCD=0"),
        job("p p > t t~ j", "pt(t, t~) > 50"),
        job("p p > t t~ j", "ht(j) > 50"),
        job("p p > t t~ j", "E(j) > 30", "abs(eta(j)) < 4"),
        job("p p > t t~ j", lambda event: event["j"][0].pt > 500),
        job("p p > ve ve~ j", "met > 200"),
        job("p p > j j", "pt(j[0]) > 100"),
        job("p p > j j", "m(j, j) > 500", "deta(j, j) < 2"),
        job("g g > t t~ g g", "pt(j[1]) > 30", "m(j[0], j[1]) > 20"),
        job("p p > e+ e-", "pt(l) > 10"),
        job("e+ e- > mu+ mu-", **LEPTONS),
        job("e+ e- > e+ e-", "|pz(e-) / p(e-)| < 0.99", **LEPTONS),
        job("e+ e- > z a", "abs(eta(a)) < 2", **LEPTONS),
        job("t > b w+ g", "E(g) > 2"),
        job("h > e+ e- mu+ mu-"),
    ],
)
def test_a_finite_job_is_accepted(physics):
    assert prepare(physics).sections


@pytest.mark.parametrize(
    ("physics", "message"),
    [
        (job("p p > t t~ j", "pt(j) > 7000"), "no phase space at 13000 GeV inside the cuts"),
        (job("p p > t t~", "m(t, t~) < 300"), "no phase space"),
        (job("p p > t t~", "100 < pt(t) < 50"), "no phase space"),
        (job("e+ e- > t t~", energy=(100.0, 100.0)), "no phase space at 200 GeV"),
        (job("e+ e- > z", **LEPTONS), "needs a hadron beam"),
        (job("g g > e+ e-"), "no diagram"),
        (job("p p > e+ ve", widths="none"), r"w\+ is on shell with no width"),
        (job("p p > z, z > e+ e-", parameters=(("WZ", 1e-12),)), "too narrow"),
        (job("b b~ > h"), "flavours = 5"),
        (job("l+ l- > t t~"), "must be one particle, or partons of a hadron"),
        (job("p p > t t~", beams=Beams(polarisation=(0.5, 0))), "cannot be polarised"),
        (job("p p > t t~", beams=Beams(pdf="NNPDF23_lo")), "did you mean 'NNPDF23_lo_as_0130_qed'"),
        (job("p p > t t~", "pt(t)"), "cut 'pt\\(t\\)': it must be a comparison"),
        (job("p p > t t~", "pt(top) > 5"), "unknown particle 'top'"),
        (job("p p > j j", "pt(j) > 30", factorisation="pt(j)"), "2 values in an event"),
        (job("p p > t t~", factorisation="-5"), "must be positive"),
        (job("p p > t t~", histograms=(histogram("pt(j)", 5, (0, 1)),)), "would stay empty"),
        (job("p p > t t~", variations=Variations(pdf_members="all")), "only one member"),
        (job("e+ e- > t t~", variations=Variations(scales=True), **LEPTONS), "need a hadron beam"),
        (dataclasses.replace(job(""), processes=("p p > t t~", "g g > t~ t")), "counted twice"),
        (dataclasses.replace(job(""), processes=("p p > t t~", "t > b w+")), "cannot mix"),
    ],
)
def test_a_wrong_job_is_named_in_one_line(physics, message):
    with pytest.raises(InputError, match=message) as error:
        prepare(physics)
    assert "\n" not in str(error.value)
