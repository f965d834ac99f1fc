"""Checks that need no reference: symmetries and textbook formulas, on processes drawn at random."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import partonic
from amplitude_tools import boosted, dot, element
from partonic_kernels.amplitude import kinematics, planner
from partonic_kernels.amplitude.algebra import Complex
from partonic_kernels.amplitude.engine import Engine
from partonic_kernels.amplitude.subprocesses import group_subprocesses
from partonic_kernels.amplitude.syntax import expand
from partonic_kernels.errors import InputError
from partonic_kernels.model import load_model

BEAMS = ["g g", "u u~", "d d~", "b b~", "e+ e-", "a a", "w+ w-"]
PRODUCTS = ["g", "a", "z", "h", "t t~", "u u~", "b b~", "ta+ ta-", "w+ w-", "e+ ve w-", "t b~ w-"]


@st.composite
def processes(draw, last=""):
    products = " ".join(draw(st.lists(st.sampled_from(PRODUCTS), min_size=1, max_size=3))) + last
    assume(2 <= len(products.split()) <= 3)
    return f"{draw(st.sampled_from(BEAMS))} > {products}{draw(st.sampled_from(['', ' QED=4']))}"


def possible(process, device):
    try:
        return partonic.MatrixElement(process, widths="none", device=device)
    except InputError:
        assume(False)


@settings(max_examples=12)
@given(processes(), st.tuples(*[st.floats(-0.5, 0.5)] * 3))
def test_lorentz_invariance(device, process, velocity):
    me = possible(process, device)
    momenta = me.example_momenta(9)
    np.testing.assert_allclose(me(boosted(momenta, velocity)), me(momenta), 1e-9)


@settings(max_examples=10)
@given(st.sampled_from([" g", " a"]).flatmap(processes))
def test_ward_identity(device, process):
    """With its momentum as the polarisation of the last gluon or photon, the amplitude vanishes."""
    me = possible(process, device)
    momenta, real_waves = me.example_momenta(9), kinematics.Kinematics._waves

    def longitudinal(self, number, summed):
        if number < len(self.legs) - 1:
            return real_waves(self, number, summed)
        return [tuple(Complex(p / self.momenta[-1][0]) for p in self.momenta[-1])] * 2

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(kinematics.Kinematics, "_waves", longitudinal)
        patch.setattr(planner, "cached", lambda key, build: build())
        inline = planner.Schedule(True, tuple(range(len(me.masses))))
        gauge = Engine(me.process, me.model, widths="none", device=device, schedule=inline)(momenta)
    np.testing.assert_array_less(gauge, 1e-20 * me(momenta))


@pytest.mark.parametrize("gluons", [4, 5, 6])
def test_parke_taylor(device, gluons):
    """With two negative helicities, each colour ordering gives s_ij^4 / (s_12 s_23 ... s_n1)."""
    me = element("g g > " + "g " * (gluons - 2), device)
    momenta = me.example_momenta(5)
    s = abs(2 * dot(momenta[:, :, None], momenta[:, None]))
    orders = [(0, *rest) for rest in itertools.permutations(range(1, gluons))]
    chains = sum(1 / s[:, order, np.roll(order, 1)].prod(-1) for order in orders)
    outgoing = me.helicities * ([-1, -1] + [1] * (gluons - 2))
    per_helicity = me.per_helicity(momenta, 1 / (4 * math.pi)) * 256 * math.factorial(gluons - 2)
    values = {}
    for row, value in zip(outgoing, per_helicity.T, strict=True):
        if (row < 0).sum() < 2:
            np.testing.assert_array_less(value, 1e-20 * per_helicity.sum(1))
        elif (row < 0).sum() == 2:
            i, j = np.flatnonzero(row < 0)
            values[i, j] = value / s[:, i, j] ** 4
    for value in values.values():
        # From six gluons on there are subleading colours, but they too are the same for all these helicities.
        np.testing.assert_allclose(
            value, 8 * 3 ** (gluons - 2) * chains if gluons < 6 else values[0, 1], 1e-9
        )


def test_eight_legs_are_symmetric_and_invariant(device):
    me = element("g g > t t~ g g g g", device)
    momenta = me.example_momenta(2)
    images = [momenta, momenta[:, [1, 0, 2, 3, 6, 4, 7, 5]], momenta[:, [0, 1, 3, 2, 4, 5, 6, 7]]]
    values = me(np.array([*images, boosted(momenta, [0.3, -0.2, 0.5])]))
    np.testing.assert_allclose(values, np.broadcast_to(values[0], values.shape), 1e-9)


@pytest.mark.parametrize("gluons", [2, 4])
def test_a_collinear_pair_of_gluons_gives_the_splitting_function(device, gluons):
    """This ties eight legs to MadGraph's seven. Four azimuths average the spin correlations away."""
    fewer, more = (element("g g > t t~" + " g" * n, device) for n in (gluons - 1, gluons))
    (born,) = fewer.example_momenta(1)
    # The last gluon splits, and the first beam takes the recoil (Catani and Seymour, hep-ph/9605323).
    parent, beam, z, y = born[-1], born[0], 0.3, 1e-8
    mass2 = 2 * y * dot(parent, beam)
    across = []
    for axis in np.eye(4)[1:3]:
        axis = axis - (dot(axis, beam) * parent + dot(axis, parent) * beam) / dot(parent, beam)
        axis = axis + sum(dot(axis, other) * other for other in across)
        across.append(axis / math.sqrt(-dot(axis, axis)))
    kicks = math.sqrt(z * (1 - z) * mass2) * np.concatenate([across, np.negative(across)])
    momenta = [
        [
            (1 + y) * beam,
            *born[1:-1],
            z * parent + (1 - z) * y * beam + k,
            (1 - z) * parent + z * y * beam - k,
        ]
        for k in kicks
    ]
    splitting = 6 * (z / (1 - z) + (1 - z) / z + z * (1 - z))
    expected = 8 * math.pi * 0.118 / mass2 * splitting * fewer(born) / gluons
    assert more(np.array(momenta)).mean() == pytest.approx(expected, rel=1e-5, abs=0)


def test_many_identical_quarks_are_symmetric_and_invariant(device):
    me = element("u u > t t~ u u u u~", device)
    momenta = me.example_momenta(3)
    values = me(np.array([momenta, momenta[:, [1, 0, 2, 3, 6, 4, 5, 7]], boosted(momenta, [0.3, -0.2, 0.5])]))
    np.testing.assert_allclose(values, np.broadcast_to(values[0], values.shape), 1e-9)


def test_quark_pair_from_gluons_keeps_all_its_helicities(device):
    me = element("g g > u u~", device)
    p = me.example_momenta(20)
    s, t, u = (2 * dot(p[:, 0], p[:, n]) for n in (1, 2, 3))
    textbook = (4 * math.pi * 0.118) ** 2 * (t**2 + u**2) * (1 / (6 * t * u) - 3 / (8 * s**2))
    np.testing.assert_allclose(me(p), textbook, 1e-11)
    np.testing.assert_allclose(me.per_helicity(boosted(p, [0.5, 0.1, 0])).sum(-1), textbook, 1e-11)


@pytest.mark.parametrize("process", ["g g > t t~", "e+ e- > z h", "u u~ > w+ w-", "e+ e- > mu+ mu-"])
@pytest.mark.parametrize("direction", [1, -1, 0])
def test_beam_axis_and_rest_are_continuous(device, process, direction):
    me = element(process, device)
    masses, size = me.masses[2:], 100.0 * abs(direction)
    assume_rest = direction == 0 and masses.all()
    size = size if assume_rest or direction else 1e-3
    momenta = np.zeros((3, 4, 4))
    momenta[:, 2, 1:] = [
        [0, 0, direction * size],
        [1e-12, 0, direction * size],
        [1e-7, 1e-7, direction * size],
    ]
    if not (assume_rest or direction):
        momenta[:, 2, 3] = size
    momenta[:, 3] = -momenta[:, 2]
    momenta[:, 2:, 0] = np.sqrt(masses**2 + (momenta[:, 2:, 1:] ** 2).sum(-1))
    momenta[:, :2] = momenta[:, 2:, 0].sum(1)[:, None, None] / 2 * np.array([[1, 0, 0, 1], [1, 0, 0, -1]])
    for values in (me(momenta), me.per_helicity(momenta).sum(-1)):
        np.testing.assert_allclose(values, me(momenta[2]), 1e-7, equal_nan=False)


def test_a_coupling_that_leaves_zero_brings_its_helicities(device):
    without = partonic.MatrixElement("e+ e- > b b~ h / z", device=device, ymb=4.7)
    momenta = without.example_momenta(4)
    doubled = partonic.MatrixElement("e+ e- > b b~ h / z", device=device, ymb=9.4)
    np.testing.assert_allclose(doubled(momenta), 4 * without(momenta), 1e-12)

    off, on = (
        partonic.MatrixElement("b b~ > t t~ QCD=0 / a w+", device=device, MB=0.0, ymb=y) for y in (0.0, 4.7)
    )
    momenta, same = off.example_momenta(4), off.helicities[:, 0] == off.helicities[:, 1]
    assert not off.per_helicity(momenta)[:, same].any()
    assert (on.per_helicity(momenta)[:, same].sum(1) > 0).all()
    np.testing.assert_allclose(on(momenta), on.per_helicity(momenta).sum(1), 1e-12)


@pytest.mark.parametrize(
    "process", ["g g > t t~ g", "g u > t t~ u", "u u~ > u u~ a", "g g > t t~ h", "g g > g g", "u u~ > t t~ z"]
)
def test_mirror_images_are_not_computed_but_right(device, process):
    me = element(process, device, widths="none")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(planner, "mirror_leg", lambda *_: None)
        patch.setattr(planner, "cached", lambda key, build: build())
        plain = partonic.MatrixElement(process, widths="none", device=device)
        momenta = boosted(me.example_momenta(9), [0.2, 0.4, -0.1])
        expected = [plain(momenta), plain.per_helicity(momenta), plain.per_colour_flow(momenta)]
    for values, wanted in zip(
        [me(momenta), me.per_helicity(momenta), me.per_colour_flow(momenta)], expected, strict=True
    ):
        np.testing.assert_allclose(values, wanted, 1e-10, 1e-14 * wanted.max())


def test_polarised_legs_add_up(device):
    whole = element("e+ e- > w+ w-", device)
    momenta = whole.example_momenta(6)
    by_boson = sum(element(f"e+ e- > w+{{{mark}}} w-", device)(momenta) for mark in "0T")
    by_beam = sum(element(f"e+ e-{{{mark}}} > w+ w-", device)(momenta) for mark in "LR") / 2
    np.testing.assert_allclose([by_boson, by_beam], [whole(momenta)] * 2, 1e-11)


def test_members_of_a_group_have_its_matrix_element():
    model = load_model()
    processes = expand("p p > z j j", model, {"p": "g u c d~", "j": "g u c d u~ c~ d~"})
    groups = group_subprocesses(processes, model)
    assert len(groups) < sum(len(group.members) for group in groups) / 2
    for group in groups:
        first, last = (
            Engine(member.process, model, device="cpu") for member in (group.members[0], group.members[-1])
        )
        momenta = first.example_momenta(3)
        np.testing.assert_array_equal(first(momenta), last(momenta))


def test_only_the_lowest_order_of_a_process_is_kept():
    model = load_model()
    groups = group_subprocesses(expand("p p > j j", model), model)
    flavours = {member.process.pdg for group in groups for member in group.members}
    assert (2, -1, 2, -1) in flavours
    assert not any(set(pdg) == {2, -1, 4, -3} for pdg in flavours)  # only a W joins these
    # Per ordered pair of beams: gg 1 + 4, qg 16 x 1, q qbar 8 x 5, and the other 56 quark pairs 1.
    assert sum(len(group.members) for group in groups) == 5 + 16 + 40 + 56


def test_a_decay_keeps_every_order_unless_it_is_part_of_a_chain(device):
    momenta = np.array([[32, 0, 0, 0], [3, 3, 0, 0], [4, 0, 4, 0], [12, 0, 0, 12], [13, -3, -4, -12]])
    madgraph = 3.0042413765794546e-2
    assert element("z > u u~ u u~", device, widths="all")(momenta * 91.188 / 32) == pytest.approx(
        madgraph, 1e-10
    )
    assert element("e+ e- > z h, z > u u~ u u~", device).alpha_s_power == 2
