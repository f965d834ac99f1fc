import dask.array as da
import hist
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import partonic
from partonic import InputError


def boost(result, *values, weight=None):
    return result.copy().reset().fill(*values, weight=weight)


def assert_same(result, expected):
    np.testing.assert_allclose(result.values(flow=True), expected.values(flow=True), rtol=1e-11, atol=1e-11)
    np.testing.assert_allclose(result.variances(flow=True), expected.variances(flow=True), rtol=1e-11)


@pytest.fixture(scope="module")
def sample():
    return np.random.default_rng(3).normal(size=(3, 50_001))


@pytest.mark.parametrize(
    ("bins", "limits"),
    [(1, (-1, 1)), (100, (-1, 2)), (100_000, (-1, 1)), ([-1, -0.2, 0, 0.1, 2], None), ([0, 1], None)],
)
def test_sums_and_squares_equal_boost_histograms(backend, sample, bins, limits):
    x, _, w = sample
    result = partonic.histogram(backend.xp.asarray(x), bins, limits, backend.xp.asarray(w))
    assert isinstance(result, hist.Hist)
    assert result.storage_type is hist.storage.Weight
    assert_same(result, boost(result, x, weight=w))


@pytest.mark.parametrize(
    ("bins", "limits"),
    [(5, [(-1, 1), (0, 2)]), ((60, 70), [(-1, 1), (0, 2)]), (([0, 1, 3], 4), [None, (0, 2)])],
)
def test_two_dimensions(backend, sample, bins, limits):
    x, y, w = backend.xp.asarray(sample)
    result = partonic.histogram((x, y), bins, limits, w)
    assert_same(result, boost(result, *sample[:2], weight=sample[2]))


@pytest.mark.parametrize("axis", [(10, (0, 1)), (np.linspace(0, 1, 11), None)])
def test_what_lies_outside_stays_outside(backend, axis):
    values = backend.xp.asarray([-0.05, -np.inf, -1e300, -5e-324, np.nan, np.inf, 1.0, 1e300, 3e9])
    assert partonic.histogram(values, *axis).values(flow=True).tolist() == [4] + [0] * 10 + [5]


def test_a_value_on_an_edge_is_in_the_bin_above(backend):
    xp = backend.xp
    assert np.flatnonzero(partonic.histogram(xp.asarray([56, 58, 60]), 100, (0, 200)).values()).tolist() == [
        28,
        29,
        30,
    ]
    below = partonic.histogram(xp.asarray(np.nextafter(np.arange(2.0, 201, 2), 0)), 100, (0, 200))
    assert below.values().tolist() == [1] * 100
    for edges in np.linspace(0, 1, 101), np.arange(101) / 100:
        assert (
            partonic.histogram(xp.asarray(edges), 100, (0, 1)).values(flow=True).tolist() == [0] + [1] * 101
        )


@given(st.integers(1, 30), st.floats(-1e6, 1e6), st.floats(1e-3, 1e6))
def test_every_edge_opens_its_own_bin(backend, bins, low, width):
    edges = backend.xp.asarray(np.linspace(low, low + width, bins + 1))
    assert partonic.histogram(edges, bins, (low, low + width)).values(flow=True).tolist() == [0] + [1] * (
        bins + 1
    )


def test_each_bin_is_accurate_beside_huge_ones(backend):
    values, weights = np.tile([0.5, 1.5], 5000), np.tile([1e100, 1e-100], 5000)
    result = partonic.histogram(backend.xp.asarray(values), 2, (0, 2), backend.xp.asarray(weights))
    np.testing.assert_allclose(
        [result.values(), result.variances()], [[5e103, 5e-97], [5e203, 5e-197]], rtol=1e-12
    )


def test_any_layout_and_type_and_the_same_bits_twice(backend, sample):
    x, w = sample[0, :600].reshape(20, 30), sample[2, :600].reshape(30, 20)
    for convert in (lambda a: a[::-1, ::2], lambda a: a.astype(np.float32), lambda a: a.astype(np.int16)):
        arrays = convert(backend.xp.asarray(x)), convert(backend.xp.asarray(w).T)
        first, second = (partonic.histogram(arrays[0], 7, (-2, 2), arrays[1]) for _ in range(2))
        assert first == second
        assert_same(first, boost(first, convert(x).ravel(), weight=convert(w.T).ravel()))
    assert partonic.histogram(backend.xp.empty(0), 7, (-2, 2)).sum(flow=True).value == 0
    assert partonic.histogram([1, 1, 2], 2, (0, 4), weights=3).variances().tolist() == [18, 9]


def test_dask_arrays_with_uneven_empty_and_unknown_chunks(backend, sample):
    x, y, w = (
        da.from_array(backend.xp.asarray(a), (c,))
        for a, c in zip(sample, [(1, 0, 50_000), 999, 7000], strict=True)
    )
    result = partonic.histogram((x, y), 6, [(-1, 1), (-1, 1)], w)
    assert_same(result, boost(result, *sample[:2], weight=sample[2]))
    result = partonic.histogram(y[y > 0], 6, (-1, 1), weights=2.0)
    assert_same(result, boost(result, sample[1][sample[1] > 0], weight=2.0))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1.0], 5), "needs a range"),
        (([1.0], 0, (0, 1)), "whole number from 1"),
        (([1.0], 2.5, (0, 1)), "whole number from 1"),
        (([1.0], 5, (1, 0)), "must increase"),
        (([1.0], 5, (0, np.inf)), "two finite numbers"),
        (([1.0], 5, 3), "must be numbers"),
        (([1.0], [0, 2, 1]), "1.0 follows 2.0"),
        (([1.0], "auto"), "must be numbers"),
        (([1.0, 2.0], 5, (0, 1), [1.0]), "one shape"),
        (([1j], 5, (0, 1)), "real numbers"),
        ((np.ma.array([1.0], mask=True), 5, (0, 1)), "masked"),
        ((([1.0], [1.0]), 5, (0, 1)), "each of the two axes"),
        ((([1.0], [1.0]), 10**6, [(0, 1), (0, 1)]), "may have 10,000,000 bins"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        partonic.histogram(*arguments)
