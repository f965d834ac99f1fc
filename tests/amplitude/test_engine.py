"""The engine object: arrays of every kind, selection, errors, threads and streams."""

import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import dask.array as da
import numpy as np
import pytest
from scipy import stats

import partonic
from amplitude_tools import element, reference, reference_element
from partonic_kernels.amplitude import evaluator
from partonic_kernels.errors import InputError

BOTH_SCHEDULES = pytest.mark.parametrize("name", ["gg_ttx", "gg_ttxgg"])


@pytest.fixture
def cupy(backend):
    if backend.name != "cuda":
        pytest.skip("needs device arrays")
    return backend.xp


def _offset(xp, momenta):
    padded = xp.zeros(momenta.size + 1)
    padded[1:] = momenta.ravel()
    return padded[1:].reshape(momenta.shape)


LAYOUTS = {
    "rank 4": lambda xp, a: a.reshape(3, 4, *a.shape[1:]),
    "rank 5": lambda xp, a: a.reshape(2, 3, 2, *a.shape[1:]),
    "one event": lambda xp, a: a[3],
    "none": lambda xp, a: a[:0],
    "empty axis": lambda xp, a: a.reshape(3, 4, *a.shape[1:])[:, :0],
    "sliced": lambda xp, a: a[1::3],
    "reversed": lambda xp, a: a[::-1],
    "Fortran": lambda xp, a: xp.asfortranarray(a),
    "Fortran rank 4": lambda xp, a: xp.asfortranarray(a.reshape(3, 4, *a.shape[1:])),
    "transposed": lambda xp, a: a.reshape(3, 4, *a.shape[1:]).swapaxes(0, 1),
    "broadcast": lambda xp, a: xp.broadcast_to(a[2], (5, *a.shape[1:])),
    "not aligned": _offset,
}


@BOTH_SCHEDULES
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout(backend, name, layout):
    data, me = reference(name), reference_element(name, backend.name)
    for xp in {np, backend.xp}:
        momenta, alpha_s, expected = (
            LAYOUTS[layout](xp, xp.asarray(data[key])) for key in ("momenta", "alpha_s", "me2")
        )
        values = me(momenta, alpha_s)
        assert isinstance(values, xp.ndarray)
        assert values.shape == expected.shape
        np.testing.assert_allclose(backend.to_host(values), backend.to_host(expected), 1e-10)


@BOTH_SCHEDULES
def test_pieces_give_the_same_bits(backend, name, monkeypatch):
    me = reference_element(name, backend.name)
    momenta, random = me.example_momenta(333), np.linspace(0.1, 0.2, 333)

    def everything(me):
        return [
            me(momenta, random),
            *me.select(momenta, random, random_helicity=random, random_colour=random),
        ]

    whole = everything(me)
    monkeypatch.setitem(evaluator.SCRATCH_BYTES, backend.name, 1)
    np.testing.assert_array_equal(everything(pickle.loads(pickle.dumps(me))), whole)


def test_large_host_batch(device):
    me = element("g g > t t~", device)
    momenta = me.example_momenta(100)
    values = me(np.broadcast_to(momenta, (12_000, *momenta.shape)))
    assert (values == me(momenta)).all()


def test_out(backend):
    me, xp = element("g g > t t~", backend.name), backend.xp
    momenta = xp.asarray(me.example_momenta(40))
    expected = backend.to_host(me(momenta))
    for out in (xp.zeros(40), xp.zeros(80)[::2], momenta[:, 0, 1]):
        assert me(momenta, out=out) is out
        np.testing.assert_array_equal(backend.to_host(out), expected)
    with pytest.raises(InputError, match="out must be a float64 array of shape"):
        me(momenta, out=xp.zeros(41))


@pytest.mark.parametrize("name", ["gg_gg", "gg_ttxg", "gu_ttxu", "uux_ttx", "uux_ttx_qed2", "ee_ww"])
def test_selection_has_the_right_proportions(device, name):
    data, me, size = reference(name), reference_element(name, device), 60_000
    u, v = np.random.default_rng(3).random((2, size))
    u[:2] = v[:2] = 0, 1
    momenta = np.broadcast_to(data["momenta"][0], (size, *data["momenta"].shape[1:]))
    chosen = me.select(momenta, data["alpha_s"][0], random_helicity=u, random_colour=v)
    np.testing.assert_allclose(chosen.me2, data["me2"][0], 1e-10)
    # A gluon between two quark lines gives the flows that join them at order 1, and the others at 1 / N.
    leading = {"uux_ttx": [0, 1], "gu_ttxu": [1, 0, 0, 1]}.get(name, 1)
    for indices, weights in (
        (chosen.helicity, data["me2_per_helicity"][0]),
        (chosen.colour_flow, data["jamp2"][0] * leading),
    ):
        counts, expected = np.bincount(indices, minlength=len(weights)), size * weights / weights.sum()
        assert not counts[expected == 0].any()
        common = expected > 5
        assert counts[~common].sum() < 10 + 3 * expected[~common].sum()
        assert stats.chi2.sf(((counts - expected)[common] ** 2 / expected[common]).sum(), common.sum()) > 1e-3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda p: p[0, 0], r"shape \(\.\.\., 4, 4\)"),
        (lambda p: p[:, :3], r"not \(5, 3, 4\)"),
        (lambda p: p.astype("float32"), "must be float64, not float32"),
        (lambda p: [[1.0], [1.0, 2.0]], "cannot be read as an array"),
        (lambda p: np.roll(p, -1, -1), r"event at \[0\], leg 1 \(g\).*not \(E, px, py, pz\)"),
        (
            lambda p: p * np.array([1, 1, 1, 1.01, 1])[:, None, None],
            r"event at \[3\], leg 3 \(t\).*mass of 173",
        ),
        (lambda p: np.concatenate([p[:, :3], p[::-1, 3:]], 1), r"event at \[0\] does not conserve px"),
        (lambda p: p * np.nan, "nan"),
    ],
)
def test_bad_host_momenta(device, change, message):
    me = element("g g > t t~", device)
    for method in (me, me.per_helicity, me.validate):
        with pytest.raises(InputError, match=message):
            method(change(me.example_momenta(5)))


def test_bad_arguments(device):
    me = element("g g > t t~", device)
    p = me.example_momenta(5)
    for call, message in [
        (lambda: me(p, -0.1), "alpha_s must be from 0"),
        (lambda: me(p, math.nan), "alpha_s must be from 0"),
        (lambda: me(p, np.ones(4)), r"alpha_s must be one number or have the shape \(5,\)"),
        (lambda: me(p, "big"), "alpha_s must be real"),
        (lambda: me.channel_weight(p, [0, 1, 2, 3, 0]), "channel must be from 0 to 2, not 3"),
        (lambda: me.channel_weight(p, -1), "channel must be from 0 to 2, not -1"),
        (lambda: me.channel_weight(p, 0.5), "channel must be integer"),
        (lambda: me.select(p, random_helicity=1.5, random_colour=0), "random_helicity must be from 0 to 1"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


@pytest.mark.parametrize(
    ("process", "options", "message"),
    [
        ("p p > t t~", {}, "stands for 9 subprocesses"),
        ("g g > e+ e-", {}, "no tree diagram"),
        ("g g > t t~ g g g g g", {}, "more than 1000 colour flows"),
        ("e+ e- > " + "a " * 9, {}, "too large"),
        ("g g > t t~", {"widths": "al"}, "did you mean 'all'"),
        ("g g > t t~", {"precision": "dubble"}, "did you mean 'double'"),
    ],
)
def test_refused_at_construction(process, options, message):
    with pytest.raises(InputError, match=message):
        partonic.MatrixElement(process, device="cpu", **options)


def test_channels_have_their_own_limit():
    me = element("g g > t t~ g g g g", "cpu")
    with pytest.raises(InputError, match="more than 2000 channels"):
        me.channel_weight(me.example_momenta(1), 0)


def test_momenta_rounded_as_in_event_files(device):
    me = element("g g > t t~ g", device)
    momenta = me.example_momenta(50)
    np.testing.assert_allclose(me(np.char.mod("%.7e", momenta).astype(float)), me(momenta), 1e-3)


def test_threads_with_different_parameters(backend):
    names = ["gg_ttxg", "gg_ttxg_modified_card"] * 3

    def work(name):
        data = reference(name)
        me = pickle.loads(pickle.dumps(reference_element(name, backend.name)))
        momenta, alpha_s = np.tile(data["momenta"], (300, 1, 1)), np.tile(data["alpha_s"], 300)
        return me(momenta, alpha_s) / np.tile(data["me2"], 300)

    with ThreadPoolExecutor(len(names)) as pool:
        np.testing.assert_allclose(list(pool.map(work, names)), 1, 1e-10)
    assert len(pickle.dumps(reference_element("gg_ttxggg", backend.name))) < 50_000


def test_dask_arrays_stay_lazy(backend):
    me = element("g g > t t~ g", backend.name)
    momenta, u = me.example_momenta(12).reshape(6, 2, 5, 4), np.linspace(0.05, 0.95, 12).reshape(6, 2)
    lazy = da.from_array(backend.xp.asarray(momenta), chunks=((1, 0, 5), 1, 2, 4), asarray=False)
    lazy_u = da.from_array(u, chunks=4)
    pairs = [
        (me(lazy), me(momenta)),
        (me(lazy, lazy_u), me(momenta, u)),
        (me.per_helicity(lazy, u[0]), me.per_helicity(momenta, u[0])),
        (me.channel_weight(lazy, 3), me.channel_weight(momenta, 3)),
        *zip(
            me.select(lazy, random_helicity=lazy_u, random_colour=u),
            me.select(momenta, random_helicity=u, random_colour=u),
            strict=True,
        ),
    ]
    for result, expected in pairs:
        assert isinstance(result, da.Array)
        assert result.dtype == expected.dtype
        np.testing.assert_array_equal(backend.to_host(result.compute()), expected)


def test_dlpack(backend):
    class Foreign:
        def __init__(self, array):
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    me = element("g g > t t~", backend.name)
    momenta = backend.xp.asarray(me.example_momenta(5))
    np.testing.assert_array_equal(backend.to_host(me(Foreign(momenta))), backend.to_host(me(momenta)))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("library", ["torch", "jax"])
def test_torch_and_jax(cupy, library, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    module, me = pytest.importorskip(library), element("g g > t t~", "cuda")
    momenta = me.example_momenta(5)
    if library == "torch":
        values = me(module.as_tensor(momenta).cuda())
    else:
        with module.enable_x64():
            values = me(module.numpy.asarray(momenta))
    np.testing.assert_array_equal(cupy.asnumpy(values), me(momenta))


@BOTH_SCHEDULES
def test_bad_device_momenta_give_nan(cupy, name):
    me = reference_element(name, "cuda")
    momenta = cupy.asarray(me.example_momenta(5))
    momenta[3, 2, 1] += 1
    chosen = me.select(momenta, random_helicity=0.5, random_colour=0.5)
    for values in (me(momenta), me.per_helicity(momenta)[:, 0], chosen.me2, me.channel_weight(momenta, 0)):
        assert cupy.isnan(values).tolist() == [False, False, False, True, False]
    with pytest.raises(InputError, match=r"event at \[3\]"):
        me.validate(momenta)


@BOTH_SCHEDULES
def test_callers_stream(cupy, name):
    me = reference_element(name, "cuda")
    source = cupy.asarray(me.example_momenta(1000))
    expected, slow = me(source).get(), cupy.ones(1 << 25)
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True):
        me(source)  # a first allocation on this stream might wait for the device
        momenta = cupy.zeros_like(source)
        for _ in range(200):
            cupy.sqrt(slow, out=slow)
        momenta += source
        values = me(momenta)
        np.testing.assert_array_equal(values.get(), expected)


def test_more_than_two_to_the_31_elements(cupy):
    if cupy.cuda.Device().mem_info[0] < 30e9:
        pytest.skip("needs 30 GB of device memory")
    data, me = reference("gg_ttx"), reference_element("gg_ttx", "cuda")
    momenta = cupy.empty((2**27 // 12 + 1, 12, 4, 4))
    momenta[:] = cupy.asarray(data["momenta"])
    assert momenta.size > 2**31
    assert bool((me(momenta) == cupy.asarray(me(data["momenta"]))).all())
    del momenta
    cupy.get_default_memory_pool().free_all_blocks()
