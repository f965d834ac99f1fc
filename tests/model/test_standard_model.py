import cmath
import math
import pickle

import pytest

from partonic_kernels.errors import InputError
from partonic_kernels.model import load_model
from partonic_kernels.model.model import Factor, Monomial
from partonic_kernels.model.structures import (
    COLOUR_TENSORS,
    LORENTZ_TENSORS,
    UnsupportedError,
    parse_structure,
)


def couplings(model, *particles):
    vertices = [vertex for vertex in model.vertices if sorted(vertex.particles) == sorted(particles)]
    return [model.couplings[term.coupling] for vertex in vertices for term in vertex.terms]


def test_derived_parameters_are_madgraphs():
    model = load_model()
    assert model.particles[-24].mass == pytest.approx(80.41900244575616, rel=1e-15)
    assert model.parameters["vev"] == pytest.approx((math.sqrt(2) * 1.16639e-5) ** -0.5, rel=1e-14)
    changed = load_model(parameters={"mz": 93.5, "GF": 1.21e-5})
    assert changed.particles[24].mass == pytest.approx(83.76029, rel=1e-7)


def test_only_pure_qcd_couplings_are_fixed():
    model = load_model()
    assert [(c.value, c.strong_power, c.fixed) for c in couplings(model, 21, 21, 21)] == [(-1, 1, True)]
    assert {(c.value, c.strong_power, c.fixed) for c in couplings(model, 21, 21, 21, 21)} == {(1j, 2, True)}
    assert all(c.fixed == (c.orders[0][0] == "QCD") == bool(c.strong_power) for c in model.couplings.values())


def test_every_vertex_conserves_charge():
    model = load_model("sm-full")
    for vertex in model.vertices:
        assert sum(model.particles[pdg].charge for pdg in vertex.particles) == pytest.approx(0, abs=1e-15)


def test_vertices_and_widths_follow_the_parameters():
    assert couplings(load_model(), 5, -5, 25)
    assert not couplings(load_model(), 4, -4, 25)
    five = load_model(flavours=5)
    assert (five.particles[5].mass, couplings(five, 5, -5, 25)) == (0, [])
    assert load_model(parameters={"MT": 0}).particles[6].width == 0


def test_quark_mixing():
    assert not couplings(load_model(), 2, -3, -24)
    model = load_model("sm-ckm")
    (cabibbo,), (lepton,) = couplings(model, 2, -3, -24), couplings(model, 12, -11, -24)
    assert cmath.isclose(cabibbo.value / lepton.value, 0.2253)


def test_a_model_pickles():
    assert pickle.loads(pickle.dumps(load_model())).vertices == load_model().vertices


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"parameters": {"MW": 80}}, "MW cannot be set, since it is derived"),
        ({"parameters": {"MTop": 170}}, "unknown parameter 'MTop'; did you mean 'MT'"),
        ({"parameters": {"MT": math.nan}}, "finite real number"),
        ({"parameters": {"MT": 170, "mt": 171}}, "given twice"),
        ({"parameters": {"MT": -1}}, "give t the mass"),
        ({"parameters": {"WZ": -1}}, "is negative"),
        ({"parameters": {"MZ": 50}}, r"give w\+ the mass"),
        ({"parameters": {"Gf": 0}}, "has no value"),
        ({"parameters": {"MB": 4.7}, "flavours": 5}, "MB cannot be set"),
        ({"parameters": {"MT": 1e-300}}, "give t the mass MT"),
        ({"parameters": {"MT": 1e308}}, "give t the mass MT"),
        ({"flavours": 6}, "4 or 5"),
        ({"restriction": "no_bmass"}, "did you mean 'no_b_mass'"),
        ({"model": "mssm"}, "unknown model 'mssm'"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        load_model(**options)


def test_structures_are_multiplied_out():
    metric = Factor("Metric", (1, 2))
    assert parse_structure(
        "-(Metric(1,2)*(P(3,1) - 2*P(3,2)))/2. + Metric(1,2)*P(3,1)/2", LORENTZ_TENSORS
    ) == (Monomial(1, (metric, Factor("P", (3, 2)))),)
    assert parse_structure("complex(0,1)*cmath.sqrt(4)", COLOUR_TENSORS) == (Monomial(2j, ()),)


def test_each_square_has_its_own_summed_index():
    (term,) = parse_structure("P(-1,1)**2*P(-1,2)**2*P(-2,1)*P(-2,2)", LORENTZ_TENSORS)
    assert [factor.indices for factor in term.factors] == [
        (-1, 1),
        (-1, 1),
        (-2, 2),
        (-2, 2),
        (-3, 1),
        (-3, 2),
    ]


@pytest.mark.parametrize(
    ("text", "named"),
    [("K6(1,2,3)", "K6"), ("T(-1,1,2)", "not paired"), ("print(1)", "print"), ("F*f(1,2,3)", "factor F")],
)
def test_unknown_structures_are_named(text, named):
    with pytest.raises(UnsupportedError, match=named):
        parse_structure(text, COLOUR_TENSORS)
