import io
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from amplitude_tools import DATA, reference, reference_element
from export_tools import exported, needs_compiler
from manual_tools import blocks

pytestmark = needs_compiler
NAME = "gg_ttxg_modified_card"
CARD = DATA / "cards" / "sm_modified.dat"


@pytest.fixture(scope="module")
def path():
    return exported("g g > t t~ g", "cpu", widths="all")


def compiled(compiler, path, folder, *sources):
    if not shutil.which(compiler):
        pytest.skip(f"no {compiler}")
    linking = [f"-I{path.parent}", f"-L{path.parent}", f"-l{path.stem[3:]}", f"-Wl,-rpath,{path.parent}"]
    subprocess.run([compiler, "-Wall", "-Werror", *sources, *linking, "-o", "host"], cwd=folder, check=True)
    return folder / "host"


def test_a_fortran_program_gets_madgraphs_values(path, tmp_path):
    sources = path.with_name("partonic_umami.f90"), Path(__file__).with_name("host.f90")
    program, data = compiled("gfortran", path, tmp_path, *sources), reference(NAME)
    momenta, size = data["momenta"], len(data["momenta"])
    alpha_s, (u, v) = np.broadcast_to(data["alpha_s"], size), np.random.default_rng(3).random((2, size))
    numbers = np.column_stack([alpha_s, u, v, momenta.reshape(size, -1)]).ravel().tolist()
    text = f"{size}\n{' '.join(map(repr, numbers))}\n"
    printed = subprocess.run([program, CARD], input=text, capture_output=True, text=True, check=True).stdout
    me2, helicity, colour = np.loadtxt(io.StringIO(printed)).T
    assert_allclose(me2, data["me2"], rtol=1e-9)
    expected = reference_element(NAME, "cpu").select(momenta, alpha_s, random_helicity=u, random_colour=v)
    assert_array_equal([helicity, colour], [expected.helicity, expected.colour_flow])


def test_the_manuals_program_runs(tmp_path):
    (tmp_path / "host.cpp").write_text(blocks("export.md", "cpp")[0])
    program = compiled("g++", exported("e+ e- > mu+ mu-", "cpu", widths="all"), tmp_path, "host.cpp")
    momenta = [[500.0, 0, 0, 500], [500, 0, 0, -500], [500, 300, 0, 400], [500, -300, 0, -400]]
    expected = reference_element("ee_mumu", "cpu")(momenta)
    assert float(subprocess.check_output([program])) == pytest.approx(expected, rel=1e-5)


def test_madspace_loads_the_library(path):
    madspace = pytest.importorskip("madspace")
    context, keys, engine = madspace.Context(2), madspace.MatrixElement, reference_element(NAME, "cpu")
    library = context.load_matrix_element(str(path), str(CARD))
    assert (library.particle_count(), library.diagram_count(), library.helicity_count()) == (5, 15, 32)
    inputs = ("momenta", "alpha_s", "flavor", "random_helicity", "random_color", "random_diagram")
    outputs = ("matrix_element", "helicity_index", "color_index", "diagram_amp2", "diagram_index")
    element = keys(
        library,
        [getattr(keys, f"{name}_in") for name in inputs],
        [getattr(keys, f"{n}_out") for n in outputs],
    )
    momenta, (alpha_s, u, v, w) = engine.example_momenta(5000), np.random.default_rng(4).random((4, 5000))
    runtime = madspace.FunctionRuntime(element.function(), context)
    me2, helicity, colour, amp2, diagram = runtime(momenta, alpha_s, np.zeros(5000, np.int32), u, v, w)
    expected = engine.select(momenta, alpha_s, random_helicity=u, random_colour=v)
    assert_allclose(me2, expected.me2, rtol=1e-10)
    assert_array_equal([helicity, colour], [expected.helicity, expected.colour_flow])
    assert_allclose(amp2[np.arange(5000), diagram], engine.channel_weight(momenta, diagram), rtol=1e-9)
