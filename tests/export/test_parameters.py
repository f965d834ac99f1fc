"""A library derives its couplings in C. The engine, which is tested against MadGraph, does so in Python."""

import json
import os
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import partonic
from amplitude_tools import DATA, reference
from export_tools import ERROR, UNKNOWN_PARAMETER, Handle, StatusError, exported, needs_compiler
from partonic_kernels.model import load_model

pytestmark = needs_compiler
CARD = (DATA / "cards" / "sm_modified.dat").read_text()
MODELS = os.environ.get("PARTONIC_MADGRAPH_MODELS")


@pytest.fixture(scope="module")
def path():
    return exported("e+ e- > w+ w-", "cpu", widths="all")


def with_entry(start, value, text=CARD):
    changed, count = re.subn(rf"(?ims)({start}\s+)\S+", rf"\g<1>{value}", text, count=1)
    assert count
    return changed


SPELLINGS = {
    "plain": CARD,
    "crlf": CARD.replace("\n", "\r\n"),
    "cr": CARD.replace("\n", "\r"),
    "bom": "\ufeff" + CARD,
    "upper case, tabs": CARD.upper().replace(" ", "\t"),
    "no-break spaces": CARD.replace(" ", "\xa0"),
    "fortran": re.sub(r"e([+-]\d)", r"d\1", CARD),
    "comments": CARD.replace("\n", " # µ, 100% %s\n\n").rstrip(),
    "decay table": CARD + "DECAY 22 0\n  1.0 2 11 -11 # a\n",
    "text blocks": CARD + "Block QNUMBERS 9000 # x\n 1 0\nBlock SPINFO\n 1 Suspect\n",
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_cards_as_people_keep_them_give_madgraphs_values(path, tmp_path, capfd, spelling):
    (card := tmp_path / "my card.dat").write_bytes(SPELLINGS[spelling].encode())
    data = reference("ee_ww_modified_card")
    assert_allclose(Handle(path, card)(data["momenta"]), data["me2"], rtol=1e-9)
    assert not capfd.readouterr().err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no parameter"),
        (CARD.encode("utf-16").decode("latin-1"), "not UTF-8"),
        (with_entry("decay +23", "Auto"), "WZ is given as 'Auto'"),
        (with_entry("decay +23", "2,4"), "expected whole-number indices and one number"),
        (with_entry("decay +23", "-2.4"), "the width of z is negative"),
        (with_entry("block mass.*?^ *23", "20.0"), "gets no physical mass"),
        (re.sub(r"(?im)^decay +23.*", "", CARD), "lacks WZ"),
        (CARD + "DECAY 23 9.9\n", "another value on line"),
        (CARD + "Block smeft\n 1 0.5\n", "no block 'smeft'"),
        (CARD + "Block yukawa\n 11 5.11e-4\n", "no longer vanishes; export again"),
    ],
    ids=range(10),
)
def test_a_card_that_cannot_be_honoured_is_refused(path, tmp_path, capfd, text, message):
    (card := tmp_path / "card.dat").write_text(text)
    with pytest.raises(StatusError, match=str(ERROR)):
        Handle(path, card)
    (line,) = capfd.readouterr().err.splitlines()
    assert message in line


def test_a_missing_card_is_refused(path, tmp_path, capfd):
    with pytest.raises(StatusError):
        Handle(path, tmp_path / "absent.dat")
    assert "absent.dat': No such file" in capfd.readouterr().err


def test_entries_that_set_nothing_are_named(path, tmp_path, capfd):
    (card := tmp_path / "card.dat").write_text(with_entry("block mass.*?^ *24", "85.0"))
    assert Handle(path, card).masses()[2] == pytest.approx(load_model("sm", card).particles[24].mass)
    assert "the mass of w+ is no input" in capfd.readouterr().err


@given(mass=st.floats(85, 120), inverse=st.floats(120, 140), width=st.floats(0, 5))
def test_derived_parameters_follow_those_that_are_set(path, mass, inverse, width):
    handle, changes = Handle(path), {"MZ": mass, "aEWM1": inverse, "WZ": width + 0.1}
    for name, value in zip(("mdl_MZ", "aewm1", "WZ"), changes.values(), strict=True):
        handle.set(name, value)
    engine = partonic.MatrixElement("e+ e- > w+ w-", widths="all", device="cpu", **changes)
    assert_allclose(handle.masses(), engine.masses, rtol=1e-14)
    assert_allclose(handle.get("sw2"), engine.model.parameters["sw2"], rtol=1e-13)
    assert_allclose(handle(momenta := engine.example_momenta(3)), engine(momenta), rtol=1e-9)


@pytest.mark.parametrize(
    ("name", "value", "status", "message"),
    [
        ("MW", 80, UNKNOWN_PARAMETER, "MW cannot be set, since it is derived"),
        ("MX", 80, UNKNOWN_PARAMETER, "unknown parameter 'MX'"),
        ("MZ", np.nan, ERROR, "must be finite"),
        ("aS", 0, ERROR, "aS must be positive"),
        ("Me", 1e-3, ERROR, "e- gets a mass"),
        ("MT", 0, ERROR, "t loses its mass"),
        ("MZ", 400, ERROR, "z can now resonate"),
    ],
)
def test_a_refused_parameter_changes_nothing(capfd, name, value, status, message):
    handle, momenta = Handle(exported("e+ e- > t t~", "cpu")), reference("gg_ttx")["momenta"]
    before = handle(momenta)
    with pytest.raises(StatusError, match=str(status)):
        handle.set(name, value)
    assert message in capfd.readouterr().err
    assert (handle(momenta) == before).all()
    assert handle.get("MZ") == 91.188


def test_five_flavours_keep_the_b_massless_and_alpha_s_comes_from_the_card(capfd):
    handle = Handle(exported("g g > b b~", "cpu", flavours=5), card := DATA / "cards" / "sm_modified.dat")
    assert "MB stays 0" in capfd.readouterr().err
    handle.set("aS", 0.2)
    engine = partonic.MatrixElement("g g > b b~", param_card=card, flavours=5, device="cpu")
    assert_allclose(handle(momenta := engine.example_momenta(3)), engine(momenta, 0.2), rtol=1e-11)


def assert_same_parameters(handle, model):
    assert_allclose([handle.get(name) for name in model.parameters], list(model.parameters.values()), 1e-12)


def test_a_ufo_models_formulas_are_translated():
    handle = Handle(exported("s0 > n1 n1", "cpu", model=DATA / "toy_ufo"))
    engine = partonic.MatrixElement("s0 > n1 n1", DATA / "toy_ufo", device="cpu")
    assert_same_parameters(handle, engine.model)
    assert_allclose(handle(momenta := engine.example_momenta(3)), engine(momenta), rtol=1e-11)


@pytest.mark.skipif(not MODELS, reason="PARTONIC_MADGRAPH_MODELS does not name MadGraph's models")
@pytest.mark.parametrize(
    ("name", "model"), [("mssm_gg_t1t1x", "{}/MSSM_SLHA2"), ("hgg_gg_hg", "sm + {}/hgg_plugin")]
)
def test_madgraphs_models_give_its_values(name, model):
    data, model = json.loads((DATA / "madgraph_models" / f"{name}.json").read_text()), model.format(MODELS)
    handle = Handle(exported(data["process"], "cpu", model=model, widths="all"), DATA / data["param_card"])
    momenta, alpha_s, me2 = (
        np.array([p[key] for p in data["points"]]) for key in ("momenta", "alpha_s", "me2")
    )
    assert_allclose(handle(momenta, alpha_s=alpha_s), me2, rtol=1e-10)
    assert_same_parameters(handle, load_model(model, DATA / data["param_card"]))
