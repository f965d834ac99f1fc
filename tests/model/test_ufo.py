import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from partonic import InputError, MatrixElement
from partonic_kernels.amplitude.syntax import resolve
from partonic_kernels.model import format_param_card, load_model
from partonic_kernels.model.locations import anchored, standing_in
from partonic_kernels.model.slha import parse_param_card

TOY = Path(__file__).parents[1] / "data" / "toy_ufo"


@pytest.fixture
def copy(tmp_path):
    return Path(shutil.copytree(TOY, tmp_path / "my-model"))


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def at_rest(mass):
    momentum = (250**2 - mass**2) ** 0.5
    return np.array([[500.0, 0, 0, 0], [250, 0, momentum, 0], [250, 0, -momentum, 0]])


def test_particles_take_madgraphs_names_and_keep_their_own():
    model = load_model(TOY)
    assert {p.name for p in model.particles.values()} == {"g", "u", "u~", "s0", "n1", "y2", "six", "six~"}
    assert resolve("uq~", model) == (-2,)
    assert resolve("Chi", model) == resolve("n1", model) == (1000022,)
    assert not {"particles", "vertices", "object_library"} & set(sys.modules)
    assert not (TOY / "__pycache__").exists()


def test_decays_equal_the_textbook_values(device):
    def value(process, mass, **options):
        return MatrixElement(process, TOY, device=device)(at_rest(mass), **options)

    assert value("s0 > u u~", 0) == pytest.approx(3 * 2 * 0.3**2 * 500**2, rel=1e-13)
    assert value("s0 > n1 n1", 100) == pytest.approx(0.7**2 * (500**2 - 4 * 100**2), rel=1e-13)
    for alpha_s in (0.118, 0.2):
        effective = 4 * np.pi * alpha_s / 2000
        assert value("s0 > g g", 0, alpha_s=alpha_s) == pytest.approx(2 * effective**2 * 500**4, rel=1e-13)


def test_the_effective_gluon_vertex_gives_the_known_amplitude(device):
    me = MatrixElement("g g > s0 g", TOY, device=device)
    p = me.example_momenta(5)
    s, t, u = (
        (q[:, 0] ** 2 - (q[:, 1:] ** 2).sum(axis=1))
        for q in (p[:, 0] + p[:, 1], p[:, 0] - p[:, 3], p[:, 1] - p[:, 3])
    )
    strong = 4 * np.pi * 0.118
    expected = 24 * (strong / 2000) ** 2 * strong * (500.0**8 + s**4 + t**4 + u**4) / (s * t * u) / 256
    np.testing.assert_allclose(me(p), expected, rtol=1e-11)


CONTACT = """
def contact(particles, color, a, b, c, d, value):
    lines = f"Identity({b},{a}) * (ProjM({d},{c}) + ProjP({d},{c}))"
    vertex(particles, color, lines, f"-complex(0,1)*{value}/MS**2", NP=2)

contact([P.ubar, P.u, P.ubar, P.u], "Identity(1,2)*Identity(3,4)", 1, 2, 3, 4, "yu**2")
contact([P.ubar, P.u, P.ubar, P.u], "Identity(1,4)*Identity(3,2)", 1, 4, 3, 2, "yu**2")
contact([P.ubar, P.u, P.X, P.X], "Identity(1,2)", 1, 2, 3, 4, "yu*yx")
"""


@pytest.mark.parametrize("process", ["u u~ > u u~ QCD=0", "u u > u u QCD=0", "u n1 > n1 u"])
def test_four_fermion_vertices_equal_the_exchange_of_a_heavy_scalar(copy, device, process):
    """Their sign is chosen against the exchange, so that only terms of higher order in 1 / M^2 are left."""
    with (copy / "vertices.py").open("a") as file:
        file.write(CONTACT)
    exchange, contact, both = (
        MatrixElement(text, model, widths="none", device=device, MS=1e7)
        for text, model in ((process, TOY), (f"{process} / s0", copy), (process, copy))
    )
    momenta = exchange.example_momenta(4)
    np.testing.assert_allclose(contact(momenta), exchange(momenta), rtol=1e-7)
    np.testing.assert_array_less(both(momenta), 1e-15 * exchange(momenta))


def test_restrictions():
    assert load_model(TOY).parameters["exotic"] == 0
    assert load_model(TOY, restriction="full").parameters["exotic"] == 0.5
    restricted = load_model(f"{TOY}-no_yukawa")
    assert (restricted.parameters["yu"], restricted.parameters["yx"]) == (0, 1)
    assert all(sorted(vertex.particles) != [-2, 2, 9000001] for vertex in restricted.vertices)


def test_inputs_that_a_restriction_makes_equal_stay_equal(copy):
    (copy / "restrict_default.dat").write_text("Block mass\n 1000022 -800\n 39 800\nBlock toy\n 4 0\n")
    text = "Block mass\n 39 900\n 1000022 -800\n 9000001 500\nDECAY 9000001 5\nBlock sminputs\n 3 0.1\n"
    card = parse_param_card(text + "Block toy\n 1 0.1\n 2 0.2\n 3 1000\n", "card")
    assert load_model(copy, card).particles[1000022].mass == -900
    assert load_model(copy, parameters={"MHeavy": 700}).particles[1000022].mass == -700


@pytest.mark.parametrize(
    ("process", "named"),
    [("n1 n1 > n1 n1", "spin 2"), ("u u > six", "sextet|K6"), ("s0 s0 > s0 s0", "form factor Dipole")],
)
def test_what_is_not_supported_is_refused_when_needed(process, named):
    with pytest.raises(InputError, match=named):
        MatrixElement(process, TOY, restriction="full", device="cpu")


def test_and_not_before():
    me = MatrixElement("s0 > u u~", TOY, restriction="full", device="cpu")
    assert me(at_rest(0)) == pytest.approx(135000)


def test_a_coupling_that_is_no_power_of_g_is_refused(copy):
    edit(copy / "vertices.py", "*yx", "*(yx + G)")
    with pytest.raises(InputError, match="not a power of g_s"):
        MatrixElement("s0 > n1 n1", copy, device="cpu")


def test_a_card_written_for_the_model_reads_back():
    model = load_model(TOY, parameters={"Lambda": 1234.5, "MX": -90})
    assert load_model(TOY, parse_param_card(format_param_card(model), "card")).couplings == model.couplings


def test_an_add_on_shares_particles_and_inputs_with_its_base(copy, device):
    lines = (copy / "vertices.py").read_text().splitlines()
    (copy / "vertices.py").write_text("\n".join(line for line in lines if "QCD=1)" not in line))
    me = MatrixElement("s0 > g g", f"sm + {copy}", device=device, aS=0.2)
    assert me(at_rest(0)) == pytest.approx(2 * (4 * np.pi * 0.2 / 2000) ** 2 * 500**4, rel=1e-13)
    assert (me.model.particles[6].mass, me.model.particles[2].name) == (173, "u")
    with pytest.raises(InputError, match="both have the vertex g g g"):
        load_model(f"sm + {TOY}")


def test_a_python_2_folder_loads(copy):
    with (copy / "object_library.py").open("a") as file:
        file.write("\nfor key, value in {}.iteritems():\n\traise KeyError, 'no %s' % key\n")
    (copy / "write_param_card.py").write_text("print 'writing'\n")
    edit(copy / "__init__.py", "import vertices", "import write_param_card, vertices")
    edit(copy / "particles.py", '"S0", "S0", 1, 1,', r'"S0", "S0", 1, 1, texname="\phi",')
    assert load_model(copy).vertices == load_model(TOY).vertices


def test_an_edited_folder_is_read_again(copy):
    assert load_model(copy).particles[9000001].mass == 500
    edit(copy / "parameters.py", "500.0", "1500.0")
    assert load_model(copy).particles[9000001].mass == 1500


def test_a_broken_folder_names_the_place(copy):
    edit(copy / "particles.py", "Param.MX", "Param.MChi")
    with pytest.raises(InputError, match=r"particles.py, line \d+: AttributeError.*MChi"):
        load_model(copy)
    with pytest.raises(InputError, match="has no __init__"):
        load_model(copy.parent)


def test_names_are_anchored(copy):
    assert anchored("sm-ckm + my-model-full", copy.parent) == f"sm-ckm + {copy}-full"
    assert standing_in(copy, "/elsewhere/toy-no_yukawa") == f"{copy}-no_yukawa"
    assert standing_in(copy, "/elsewhere/my-model") == str(copy)
