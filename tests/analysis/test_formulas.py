import contextlib
import itertools

import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from partonic import InputError, observable
from partonic_kernels.analysis.grammar import parse

PROCESS = "u d~ > t t~ e+ ve g g g"
MASSES = np.array([0, 0, 173, 173, 0, 0, 0, 0, 0])
PT, Y, PHI = (
    np.random.default_rng(n).uniform(*ends, (50, 9))
    for n, ends in enumerate([(5, 300), (-4, 4), (-3.1, 3.1)])
)
MT = np.hypot(PT, MASSES)
P = np.stack([MT * np.cosh(Y), PT * np.cos(PHI), PT * np.sin(PHI), MT * np.sinh(Y)], axis=-1)
ETA = -np.log(np.tan(np.arctan2(PT, P[..., 3]) / 2))
JETS = np.argsort(-PT[:, 6:]) + 6
PAIRS = list(itertools.combinations((6, 7, 8), 2))


def dphi(a, b):
    return np.arccos(np.cos(PHI[:, a] - PHI[:, b]))


def mass(momentum):
    return np.sqrt(momentum[:, 0] ** 2 - (momentum[:, 1:] ** 2).sum(axis=1))


def ranked(values, rank):
    return values[np.arange(len(values)), JETS[:, rank]]


EXPECTED = {
    "pt(t)": PT[:, 2],
    "eta(t)": ETA[:, 2],
    "y(t~)": Y[:, 3],
    "phi(l+)": PHI[:, 4],
    "E(l)": P[:, 4, 0],
    "mT(t)": MT[:, 2],
    "m(t, t~)": mass(P[:, 2] + P[:, 3]),
    "pt(e+ ve)": np.hypot(*(P[:, 4, 1:3] + P[:, 5, 1:3]).T),
    "mt(l, met)": np.sqrt(2 * PT[:, 4] * PT[:, 5] * (1 - np.cos(dphi(4, 5)))),
    "met": PT[:, 5],
    "HT/2": MT[:, 2:].sum(axis=1) / 2,
    "ht(j)": PT[:, 6:].sum(axis=1),
    "ht(j[0], j[1], l)": ranked(PT, 0) + ranked(PT, 1) + PT[:, 4],
    "sqrt(shat)": mass(P[:, 2:].sum(axis=1)),
    "dphi(t, t~)": dphi(2, 3),
    "dr(t, l)": np.hypot(ETA[:, 2] - ETA[:, 4], dphi(2, 4)),
    "dry(t, l)": np.hypot(Y[:, 2] - Y[:, 4], dphi(2, 4)),
    "pt(j)": PT[:, 6:],
    "eta(j[2])": ranked(ETA, 2),
    "m(j[0], j[1])": mass(ranked(P, 0) + ranked(P, 1)),
    "dphi(j, j)": np.stack([dphi(*pair) for pair in PAIRS], axis=1),
    "dy(j[0], j)": np.stack([abs(ranked(Y, 0) - ranked(Y, rank)) for rank in (1, 2)], axis=1),
    "-2 ** 2 + 1.5d1 / 3 * max(|y(t)|, 1, 2) - count(j)": -7 + 5 * np.maximum(abs(Y[:, 2]), 2),
    "2 ^ y(t) + pt(t) ^ 0.3 + 0 ^ HT": 2 ** Y[:, 2] + PT[:, 2] ** 0.3,
    "pt(j) > 30": (PT[:, 6:] > 30).all(axis=1),
    "pt(j) > 150 or abs(eta(j)) < 2": ((PT[:, 6:] > 150) | (abs(ETA[:, 6:]) < 2)).all(axis=1),
    "not 100 < pt(t) <= 200": (PT[:, 2] <= 100) | (PT[:, 2] > 200),
    "dphi(j, j) > 0.5": np.all([dphi(*pair) > 0.5 for pair in PAIRS], axis=0),
    "pt(j[3]) > 1e9 or pt(mu+) > 1e9": np.ones(50, bool),
    "pt(t) > 100 and dr(t, mu+) > 9": PT[:, 2] > 100,
}


@pytest.mark.parametrize("text", EXPECTED)
def test_expressions_have_their_textbook_values(backend, text):
    values = observable(text, backend.xp.asarray(P), PROCESS)
    np.testing.assert_allclose(backend.to_host(values), EXPECTED[text], rtol=1e-9)


def test_a_python_function_is_traced(backend):
    def balance(event):
        first, second = event["j"][:2]
        return event.where(first.eta > 0, np.log(first.pt / second.pt), (first + event["t"][0]).m)

    expected = np.where(
        ranked(ETA, 0) > 0, np.log(ranked(PT, 0) / ranked(PT, 1)), mass(ranked(P, 0) + P[:, 2])
    )
    np.testing.assert_allclose(
        backend.to_host(observable(balance, backend.xp.asarray(P), PROCESS)), expected, rtol=1e-9
    )


def test_a_particle_is_never_paired_with_itself():
    values = observable("dphi(x[0], l)", P, PROCESS, labels={"x": "e+ ve"})
    np.testing.assert_allclose(values, np.where(PT[:, 4] > PT[:, 5], np.nan, dphi(4, 5)), rtol=1e-9)


def test_the_resonances_of_a_decay_chain_are_particles():
    values = observable("m(w+)", P, "u d~ > t t~ w+ g g g, w+ > e+ ve")
    np.testing.assert_allclose(values, mass(P[:, 4] + P[:, 5]), rtol=1e-9)


@pytest.mark.parametrize("text", ["pt(t)", "pt(j)", "pt(j) > 30"])
def test_dask_arrays_stay_lazy(backend, text):
    lazy = observable(text, da.from_array(backend.xp.asarray(P), ((20, 0, 30), 5, 2)), PROCESS)
    assert isinstance(lazy, da.Array)
    assert lazy.shape == EXPECTED[text].shape
    np.testing.assert_allclose(backend.to_host(lazy.compute()), EXPECTED[text], rtol=1e-9)


@pytest.mark.parametrize(
    "text", ["PT( j )>=30", "pT(j) ≥ 3e1", "\N{NO-BREAK SPACE}pt(j)\t>= 30.\n", "(pt(j)) >= 3d1"]
)
def test_spellings_mean_the_same(text):
    assert parse(text) == parse("pt(j) >= 30")


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("ptt(j)", "unknown observable 'ptt'; did you mean 'pt'"),
        ("ptj > 30", r"did you mean 'pt\(j\)'"),
        ("pt(tbar)", "did you mean 't~'"),
        ("pt(j", "expected a particle, ',' or '\\)' at the end"),
        ("pt(j) > 30 GeV", "take no unit"),
        ("pt(j) > 0,4", "expected an operator"),
        ("pt(j) = 30", "no comparison"),
        ("dr(j)", "takes two particles"),
        ("pt(j[-1])", "a rank from 0"),
        ("pt(j) and 3", "'and' takes comparisons"),
        ("pt(mu+)", "does not have the particles"),
        ("__import__('os')", "unknown observable"),
        ("(" * 100 + "1" + ")" * 100, "nested 30 deep"),
        ("1+" * 400 + "1", "may have 600 characters"),
        ("m(all, all, all, all, all)", "the limit is 5,000"),
        (lambda event: 1.0 if event.HT > 5 else 2.0, "event.where"),
        (lambda event: event["j"][5].pt, "IndexError"),
        (lambda event: event["j"][0], "must return a number"),
    ],
)
def test_mistakes_are_named_in_one_line(formula, message):
    with pytest.raises(InputError, match=message) as error:
        observable(formula, P, PROCESS)
    assert "\n" not in str(error.value)


@settings(max_examples=300)
@given(
    st.lists(
        st.sampled_from([*"()[]|,+-*/<>=. 01e", "pt(", "dr(", "max(", "j", "l+", "HT", " or ", "not "]),
        max_size=14,
    )
)
def test_any_text_parses_the_same_twice_or_is_refused(parts):
    with contextlib.suppress(InputError):
        assert parse("".join(parts)) == parse(f"( {''.join(parts)} )")
