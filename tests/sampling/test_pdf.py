import json
import math
import pickle

import dask.array as da
import numpy as np
import pytest

import partonic
from partonic import InputError
from sampling_tools import DATA, write_toy_set

BUNDLED = json.loads((DATA / "pdf/bundled.json").read_text())
TOY = json.loads((DATA / "pdf/toy.json").read_text())


@pytest.fixture(scope="module")
def pdf():
    return partonic.PDF("NNPDF23_lo_as_0130_qed")


def columns(backend, rows, *names):
    return [backend.xp.asarray([row[name] for row in rows]) for name in names]


def test_the_bundled_set_equals_lhapdf_on_and_off_the_grid(backend, pdf):
    *arguments, expected = columns(backend, BUNDLED["points"], "pid", "x", "Q", "xfxQ")
    values = pdf.xfxQ(*arguments)
    assert isinstance(values, backend.xp.ndarray)
    np.testing.assert_allclose(backend.to_host(values), backend.to_host(expected), rtol=1e-10, atol=1e-18)


def test_the_bundled_alpha_s_equals_lhapdf(backend, pdf):
    q, expected = columns(backend, BUNDLED["alphas"], "Q", "alphasQ")
    np.testing.assert_allclose(backend.to_host(pdf.alphasQ(q)), backend.to_host(expected), rtol=1e-12)


@pytest.mark.parametrize("case", TOY["sets"], ids=lambda case: case["name"])
def test_subgrids_members_and_every_option_equal_lhapdf(backend, tmp_path, case):
    pdf, xp = partonic.PDF(write_toy_set(tmp_path, **case["metadata"]), 1), backend.xp
    if "xfxQ" in case:
        values = pdf.xfxQ(*(xp.asarray(TOY[name]) for name in ("pid", "x", "Q")))
        np.testing.assert_allclose(backend.to_host(values), case["xfxQ"], rtol=1e-10)
    else:
        # LHAPDF's own solver is good to 3e-4 near 1 GeV; the next test holds ours against an exact solution.
        values = backend.to_host(pdf.alphasQ(xp.asarray(TOY["alphas_Q"])))
        np.testing.assert_allclose(values, case["alphasQ"], rtol=3e-4 if "ode" in case["name"] else 1e-12)


def test_one_loop_running_equals_its_closed_form(tmp_path):
    metadata = {"AlphaS_Type": "ode", "AlphaS_Qs": None, "AlphaS_MZ": 0.118, "AlphaS_OrderQCD": 1}
    pdf = partonic.PDF(write_toy_set(tmp_path, FlavorScheme="fixed", NumFlavors=5, **metadata))
    q = np.array([1.0, 3.0, 50.0, 1000.0])
    exact = 1 / (1 / 0.118 + 23 / (12 * math.pi) * np.log(q**2 / 91.1876**2))
    np.testing.assert_allclose(pdf.alphasQ(q), exact, rtol=1e-7)


def test_arguments_broadcast_and_keep_their_kind(pdf):
    x, q = np.geomspace(1e-4, 0.5, 6), np.array([[10.0], [100.0]])
    grid = pdf.xfxQ(21, x, q)
    assert grid.shape == (2, 6)
    assert grid[1, 3] == pdf.xfxQ(0, x[3], 100) == pickle.loads(pickle.dumps(pdf)).xfxQ(21, x[3], 100)
    assert np.array_equal(pdf.xfxQ(21, x[::-1], q), grid[:, ::-1])
    assert pdf.xfxQ(21, x[:0], 10).shape == (0,)
    assert pdf.xfxQ(11, 0.1, 10) == 0
    lazy = pdf.xfxQ(21, da.from_array(x, 4), q)
    assert isinstance(lazy, da.Array)
    assert np.array_equal(lazy.compute(), grid)
    assert np.array_equal(pdf.alphasQ(da.from_array(q, 1)).compute(), pdf.alphasQ(q))


@pytest.mark.parametrize(("x", "q"), [(1.5, 10), (-0.1, 10), (0.1, -10), (math.nan, 10), (0.1, math.nan)])
def test_an_unphysical_point_is_refused(pdf, x, q):
    with pytest.raises(InputError, match="has no value at pid = 2, x = "):
        pdf.xfxQ(2, [0.1, x], q)


def test_sets_are_found_on_the_data_path_and_read_as_people_save_them(tmp_path, monkeypatch):
    folder = write_toy_set(tmp_path)
    clean = partonic.PDF(folder).xfxQ(2, 0.03, 20)
    for path in folder.iterdir():
        text = path.read_text().replace("\n---\n", "\n# a comment\n--- \n").replace("e-01 ", "E-01\t")
        path.write_text(text + "\n", encoding="utf-8-sig", newline="\r\n")
    monkeypatch.setenv("LHAPDF_DATA_PATH", f"{tmp_path / 'missing'}:{tmp_path}")
    assert partonic.PDF("toy").xfxQ(2, 0.03, 20) == clean
    with pytest.raises(InputError, match="unknown PDF set 'toi'; did you mean 'toy'"):
        partonic.PDF("toi")
    with pytest.raises(InputError, match="members 0 to 2, not 3"):
        partonic.PDF("toy", 3)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:-300], "cut short"),
        (lambda text: text[: text.rindex("---", 0, -5) + 4], "ends at Q = 7"),
        (lambda text: text.replace("e+00", "x+00", 20), "could not convert"),
        (lambda text: text.replace(" 21\n", "\n"), "values where its knots and flavours need"),
        (lambda text: text.replace("lhagrid1", "other"), "only 'lhagrid1'"),
    ],
)
def test_a_damaged_grid_is_named(tmp_path, damage, message):
    path = write_toy_set(tmp_path) / "toy_0000.dat"
    path.write_text(damage(path.read_text()))
    with pytest.raises(InputError, match=message):
        partonic.PDF(path.parent)
