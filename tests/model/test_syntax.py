import itertools
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from partonic_kernels.amplitude.process import Leg, Process, Step
from partonic_kernels.amplitude.syntax import describe, expand, resolve
from partonic_kernels.errors import InputError
from partonic_kernels.model import load_model

SM = load_model()


def codes(text, model=SM, labels=None):
    return [process.pdg for process in expand(text, model, labels)]


@pytest.mark.parametrize(
    "text",
    [
        "e+ e- > t t~ / h QED=2",
        "E+  E->T T~/H qed <= 2 @1",
        "generate e+\te\N{MINUS SIGN} -> t t~ QED = 2 / h  # comment",
        "-11 11 > 6 -6 / 25 QED<=2",
    ],
)
def test_spellings(text):
    step = Step((Leg(6), Leg(-6)), (("QED", 2),), frozenset({25}))
    assert expand(text, SM) == [Process((Leg(-11), Leg(11)), step)]


def test_labels_give_both_beam_orders_and_each_final_state_once():
    quarks = [(q, -q) for q in (1, 2, 3, 4, -1, -2, -3, -4)]
    assert sorted(codes("p p > t t~")) == sorted((*beams, 6, -6) for beams in [(21, 21), *quarks])
    assert sorted(codes("e+ e- > j j")) == [(-11, 11, q, -q) for q in (1, 2, 3, 4)] + [(-11, 11, 21, 21)]
    assert codes("w+ > l+ vl") == [(24, -11, 12), (24, -13, 14)]
    assert codes("e+ e- > 2a") == [(-11, 11, 22, 22)]


def test_the_filter_keeps_exactly_what_conserves_charge_and_each_generation():
    def conserved(pdgs):
        generations = [sum((p > 0) - (p < 0) for p in pdgs if abs(p) in pair) for pair in ((1, 2), (3, 4))]
        return round(3 * sum(SM.particles[p].charge for p in pdgs)), generations

    partons = resolve("p", SM)
    expected = {
        (beams, jets)
        for beams in itertools.product(partons, repeat=2)
        for jets in itertools.combinations_with_replacement(sorted(partons), 2)
        if conserved(beams) == conserved((24, *jets))
    }
    found = [(pdg[:2], tuple(sorted(pdg[3:]))) for pdg in codes("p p > w+ j j")]
    assert sorted(found) == sorted(expected)


def test_labels():
    assert 5 not in resolve("j", SM)
    assert {5, -5} < set(resolve("p", load_model(flavours=5)))
    assert resolve("Q", SM, {"light": ["u", 1], "q": "light s / u"}) == (1, 3)
    assert resolve("p", SM, {"p": "p b"})[-2:] == (-3, 5)
    assert (2, -3, 24) in codes("p p > w+", load_model("sm-ckm"))
    with pytest.raises(InputError, match="already the name of a particle"):
        resolve("t", SM, {"t": "t t~"})


@pytest.mark.parametrize(
    ("text", "finals"),
    [
        ("g g > t t~, (t > b w+, w+ > e+ ve), t~ > b~ w-", [(5, -11, 12, -5, -24)]),
        ("g g > t t~, t~ > b~ w-, t > b w+", [(5, 24, -5, -24)]),
        ("u u~ > z z, z > e+ e-", [(-11, 11, -11, 11)]),
        ("u u~ > z z, z > e+ e-, z > mu+ mu-", [(-11, 11, -13, 13)]),
        ("u u~ > z z, z > l+ l-", [(-11, 11, -11, 11), (-11, 11, -13, 13), (-13, 13, -13, 13)]),
        ("u u~ > z z h, h > b b~, z > e+ e-, z > u u~", [(-11, 11, 2, -2, 5, -5)]),
        ("h > w+ w-, w+ > e+ ve, w- > d u~", [(-11, 12, 1, -2)]),
    ],
)
def test_decays_attach_as_in_madgraph(text, finals):
    assert [tuple(leg.pdg for leg in p.step.final_legs()) for p in expand(text, SM)] == finals


def test_polarisation_marks():
    (process,) = expand("e+{R} e- {l} > w+{0} w-{T} z{0,+} a{T}", SM)
    assert [leg.helicities for leg in process.legs] == [(1,), (-1,), (0,), (-1, 1), (0, 1), None]


@pytest.mark.parametrize(
    "text",
    ["p p > t t~ j / z QED=2, (t > b w+ / h, w+ > j j), t~ > b~ w-", "e+{L} e- > z{T} z{0} WEIGHTED<=4"],
)
def test_a_description_expands_to_its_process(text):
    assert all(expand(describe(process, SM), SM) == [process] for process in expand(text, SM))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("p p > e+ e- $ z", r"on-shell s-channel propagators \('\$'\) is not supported"),
        ("p p > e+ e- $$ z", r"'\$\$'"),
        ("p p > z > e+ e-", "required s-channel"),
        ("p p > j j QED^2==2", "squared-order"),
        ("p p > j j QED==2", "'QED==2' is not supported"),
        ("p p > j j QED>1", "'QED>1' is not supported"),
        ("p p > t t~ [QCD]", "next-to-leading-order"),
        ("p p > j j QDE=2", "did you mean 'QED'"),
        ("p p > j j QED=-1", "whole number"),
        ("p p > t tbar", "unknown particle 'tbar'; did you mean 't~'"),
        ("pp > t t~", "did you mean 'p p'"),
        ("p p > t t~ /", "no particle follows"),
        ("p p t t~", "has no '>'"),
        ("p p p > t t~", "3 incoming"),
        ("e+ e- > w+ z", r"electric charge \(0 to 1\)"),
        ("e+ e- > g z", "colour"),
        ("e+ e- > ve z", "odd number of fermions"),
        ("e+ e- > mu+ e-", "flavour"),
        ("p p > h, h > t t~", "346 GeV, and a decay has only 125 GeV"),
        ("p p > t t~, t > b w+, w+ > e+ ve", "goes in brackets"),
        ("p p > t t~, (t > b w+", "brackets .* do not pair up"),
        ("p p > z{0} j, z > e+ e-", "particle that decays"),
        ("p p > z{T} z", "equal or disjoint"),
        ("p p > a{0} j", "a has no polarisation"),
        ("p p > 30j", "limit of 24"),
        ("all all > 9all", "limit of 200000"),
        ("p p > t t~, " + "(" * 20 + "t > b w+" + ")" * 20, "limit of 8"),
        ("p p > t t~" + " " * 2000, "limit is 2000"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(InputError, match=message):
        expand(text, SM)


WORDS = re.findall(r"\S+", "p j t t~ z l+ l- w+ > > , ( ) / { } {L} QED = 2 @ ^")


@given(st.lists(st.sampled_from(WORDS), max_size=9))
def test_any_text_gives_processes_or_one_line(words):
    try:
        assert expand("p p > " + " ".join(words), SM)
    except InputError as error:
        assert "\n" not in str(error)  # noqa: PT017
