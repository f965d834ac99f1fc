"""Against MadGraph's standalone output: summed, per helicity, per colour flow and per channel."""

import numpy as np
import pytest

from amplitude_tools import REFERENCES, dot, reference, reference_element


def assert_agrees(values, expected, data, points=slice(None)):
    tolerance = np.maximum(1e-10, 30 * data["rounding"])
    np.testing.assert_array_less(abs(values / expected - 1)[points], tolerance[points])


@pytest.mark.parametrize("name", REFERENCES)
def test_summed(device, name):
    data = reference(name)
    assert_agrees(reference_element(name, device)(data["momenta"], data["alpha_s"]), data["me2"], data)


@pytest.mark.parametrize("name", REFERENCES)
def test_per_helicity_and_colour_flow(device, name):
    data, me = reference(name), reference_element(name, device)
    np.testing.assert_array_equal(me.helicities, data["helicities"])
    np.testing.assert_array_equal(me.colour_flows, data["colour_flows"])
    per_helicity = me.per_helicity(data["momenta"], data["alpha_s"])
    assert_agrees(per_helicity.sum(-1), data["me2"], data)
    np.testing.assert_array_less(
        abs(per_helicity[:2] - data["me2_per_helicity"]) / data["me2"][:2, None], 1e-10
    )
    np.testing.assert_allclose(
        me.per_colour_flow(data["momenta"][:2], data["alpha_s"][:2]), data["jamp2"], 1e-10
    )


@pytest.mark.parametrize("name", REFERENCES)
def test_per_channel(device, name):
    data, me = reference(name), reference_element(name, device)
    places = {
        frozenset((tuple(legs), pdg) for legs, pdg in channel): place
        for place, channel in enumerate(data["channels"])
    }
    assert len(places) == len(me.channels)
    expected = data["amp2"][:, [places[frozenset(channel.propagators)] for channel in me.channels]]
    momenta, alpha_s = data["momenta"][:2], data["alpha_s"][:2]
    np.testing.assert_allclose(me.per_channel(momenta, alpha_s), expected, 1e-10)

    # Neighbours in a SIMD vector or a warp have different events and channels.
    rng = np.random.default_rng(0)
    point, channel = rng.integers(2, size=70), rng.integers(len(places), size=70)
    shares = expected / expected.sum(1, keepdims=True)
    np.testing.assert_allclose(
        me.channel_weight(momenta[point], channel, alpha_s[point]), shares[point, channel], 1e-10
    )


@pytest.mark.parametrize("name", REFERENCES)
def test_without_t_channel_widths(device, name):
    data, me = reference(name), reference_element(name, device, "s-channel")
    assert_agrees(me(data["momenta"], data["alpha_s"]), data["me2_tchannel_widths_zero"], data)


@pytest.mark.parametrize("name", REFERENCES)
def test_without_widths(device, name):
    data, me = reference(name), reference_element(name, device, "none")
    off_the_poles = data["me2_all_widths_zero"] < 1e12 * data["me2"]
    assert off_the_poles.sum() >= 11
    assert_agrees(me(data["momenta"], data["alpha_s"]), data["me2_all_widths_zero"], data, off_the_poles)


@pytest.mark.parametrize(
    ("name", "equal_to"),
    [
        ("gg_ttxgg", "me2_all_widths_zero"),
        ("ww_ww", "me2_all_widths_zero"),
        ("ee_mumu", "me2"),
        ("t_beve", "me2"),
        ("gu_eeug", "me2"),
    ],
)
def test_automatic_widths_are_those_that_resonate(device, name, equal_to):
    data = reference(name)
    assert_agrees(
        reference_element(name, device, "auto")(data["momenta"], data["alpha_s"]), data[equal_to], data
    )


@pytest.mark.parametrize(("precision", "tolerance"), [("mixed", 1e-5), ("single", 1e-3)])
@pytest.mark.parametrize("name", ["ee_mumu", "gg_ttxg", "gg_ttxggg"])
def test_lower_precision(device, name, precision, tolerance):
    data, me = reference(name), reference_element(name, device, precision=precision)
    np.testing.assert_allclose(me(data["momenta"][:10], data["alpha_s"][:10]), data["me2"][:10], tolerance)
    highest = me.example_momenta(200, energy=13_000)
    assert dot(highest[0, 0], highest[0, 1]) == pytest.approx(13_000**2 / 2)
    assert (me(highest) > 0).all()
