import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from partonic_kernels.errors import InputError
from partonic_kernels.model import format_param_card, load_model
from partonic_kernels.model.slha import parse_param_card

CARD = """\
Block mass
    5 4.700000e+00 # MB
    6 1.685000e+02 # MT
   15 1.777000e+00 # MTA
   23 9.118800e+01 # MZ
   25 1.250000e+02 # MH
   24 8.041900e+01 # w+
Block sminputs
    1 1.325070e+02 # aEWM1
    2 1.166390e-05 # Gf
    3 1.180000e-01 # aS
Block yukawa
    5 4.700000e+00 # ymb
    6 1.730000e+02 # ymt
   15 1.777000e+00 # ymtau
DECAY   6 2.300000e+00 # WT
DECAY  23 2.441404e+00 # WZ
DECAY  24 2.047600e+00 # WW
DECAY  25 6.382339e-03 # WH
"""


@pytest.fixture
def loaded(tmp_path, caplog):
    caplog.set_level("WARNING")  # A live cluster silences the handler.

    def load(text, encoding="utf-8", **options):
        (tmp_path / "card.dat").write_bytes(text.encode(encoding))
        return load_model(param_card=tmp_path / "card.dat", **options)

    return load


@pytest.mark.parametrize(
    "text",
    [
        CARD,
        CARD.upper(),
        CARD.replace("\n", "\r\n"),
        CARD.replace("\n", "\r"),
        "\N{ZERO WIDTH NO-BREAK SPACE}" + CARD.rstrip(),
        re.sub(" +", "\t", CARD),
        re.sub("e([+-])", r"D\1", CARD),
        CARD.replace(" # ", "#").replace("Block yukawa", "\n\n## note\nBLOCK YUKAWA Q= 9.1E+01  # running"),
        CARD.replace("# WT\n", "\n#  BR NDA ID1 ID2\n  1.0e+00  2  5  24 # t > b w+\n"),
        CARD + "Block QNUMBERS 9000006 # h1\n 1 0\nBlock SPINFO\n 1 SOFTSUSY\n",
        CARD + "Block mass\n 6 168.5\n",
    ],
)
def test_cards_as_people_keep_them(loaded, text, caplog):
    assert loaded(text).inputs == load_model(parameters={"MT": 168.5, "WT": 2.3}).inputs
    assert not caplog.text


def test_a_comment_in_another_encoding_does_no_harm(loaded):
    assert loaded(CARD.replace("# MT", "# µ"), "latin-1").particles[6].mass == 168.5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CARD.replace("1.685000e+02", "168,5"), "line 3: expected whole-number indices and one number"),
        (CARD.replace("1.685000e+02", "nan"), "line 3"),
        (CARD.replace("1.685000e+02", ""), r"lacks MT \(block mass, entry 6\)"),
        (CARD.replace("2.300000e+00", "Auto"), "line 16: WT is given as 'Auto'"),
        (CARD.partition("DECAY  24")[0], r"lacks WW \(DECAY 24\)"),
        (CARD.replace("Block yukawa", "Block yukava"), "did you mean 'yukawa'"),
        (CARD.replace("Block mass", ""), "line 2: expected 'Block' or 'DECAY'"),
        (CARD + "Block mass\n 6 170\n", "line 21: block mass, entry 6 has another value on line 3"),
        (CARD + " 6 170\n", "expected a branching ratio"),
        ("# nothing\n", "holds no parameter"),
    ],
)
def test_a_card_is_never_half_read(loaded, text, message):
    with pytest.raises(InputError, match=message):
        loaded(text)


def test_unreadable_cards(loaded, tmp_path):
    with pytest.raises(InputError, match="not UTF-8"):
        loaded(CARD, "utf-16")
    with pytest.raises(InputError, match="cannot read the card"):
        load_model(param_card=tmp_path / "absent.dat")


def test_the_w_mass_is_derived_and_the_entry_reported(loaded, caplog):
    model = loaded(CARD.replace("8.041900e+01", "81"))
    assert model.particles[24].mass == pytest.approx(80.41900244575616)
    assert "line 7: the mass of w+ is no input of sm" in caplog.text


def test_masses_that_the_restriction_settles_stay_as_in_madgraph(loaded, caplog):
    model = loaded(CARD + "Block mass\n 4 1.27 # c : 0.0\nBlock yukawa\n 13 0.1\n")
    assert (model.particles[4].mass, model.parameters["ymm"]) == (0, 0.1)
    assert "line 21: MC stays 0" in caplog.text
    five = loaded(CARD, restriction="no_b_mass")
    assert (five.particles[5].mass, five.parameters["ymb"]) == (0, 0)


def test_keywords_come_after_the_card(loaded):
    model = loaded(CARD.replace("2.300000e+00", "auto"), parameters={"WT": 1.4}, flavours=5)
    assert (model.particles[6].mass, model.particles[6].width, model.particles[5].mass) == (168.5, 1.4, 0)


def test_a_five_flavour_card_needs_no_bottom_yukawa(loaded):
    text = CARD.replace("4.700000e+00 # MB", "0").replace("5 4.700000e+00 # ymb", "")
    assert loaded(text).parameters["ymb"] == 0


@given(st.floats(80, 500), st.floats(0, 10))
def test_a_written_card_reads_back_exactly(mass, width):
    model = load_model("sm-ckm", parameters={"MZ": mass, "WH": width})
    assert (
        load_model(param_card=parse_param_card(format_param_card(model), "card")).parameters
        == model.parameters
    )


@given(st.integers(0, len(CARD)), st.integers(0, 8), st.text("0123456789.eEd+- \n#Block", max_size=6))
def test_a_damaged_card_gives_a_model_or_a_message(start, length, insert):
    try:
        model = load_model(
            param_card=parse_param_card(CARD[:start] + insert + CARD[start + length :], "card")
        )
    except InputError as error:
        assert "\n" not in str(error)  # noqa: PT017
    else:
        assert model.particles[23].mass >= model.particles[24].mass
