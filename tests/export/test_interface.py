import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import partonic
from amplitude_tools import DATA, element, reference
from export_tools import (
    ERROR,
    MISSING_INPUT,
    UNSUPPORTED_INPUT,
    UNSUPPORTED_OUTPUT,
    Handle,
    StatusError,
    address,
    exported,
    needs_compiler,
)
from partonic.cli import main
from partonic_kernels.backends import gpu_present

pytestmark = needs_compiler
PROCESS = "g g > t t~ g"
EVERYTHING = "me2 amp2 colour helicity diagram"


@pytest.fixture(scope="module")
def path(device):
    return exported(PROCESS, device, widths="all")


@pytest.fixture(scope="module")
def engine(device):
    return element(PROCESS, device, widths="all")


def randoms(size, seed=1):
    names = ("alpha_s", "random_colour", "random_helicity", "random_diagram")
    return dict(zip(names, np.random.default_rng(seed).random((4, size)), strict=True))


@pytest.mark.parametrize("name", ["gg_ttxg", "gg_ttxg_modified_card"])
def test_gives_madgraphs_values_for_the_card_given_at_initialisation(path, name):
    data = reference(name)
    handle = Handle(path, DATA / "cards" / data["param_card"])
    alpha_s = np.broadcast_to(data["alpha_s"], len(data["momenta"]))
    assert_allclose(handle(data["momenta"], alpha_s=alpha_s), data["me2"], rtol=1e-9)


@pytest.mark.parametrize(
    ("process", "precision", "tolerance"),
    [
        (PROCESS, "double", 1e-11),
        ("e+ e- > mu+ mu-", "double", 1e-11),
        ("g g > g g", "mixed", 1e-3),
        ("g g > t t~ g g", "mixed", 1e-2),
    ],
)
def test_all_outputs_are_the_engines_over_several_pieces(device, process, precision, tolerance):
    options = {"widths": "all"} | ({} if precision == "double" else {"precision": precision})
    engine, handle = element(process, device, **options), Handle(exported(process, device, **options))
    momenta, inputs = engine.example_momenta(3001), randoms(3001)
    me2, amp2, colour, helicity, diagram = handle(momenta, EVERYTHING, **inputs)
    threshold = inputs.pop("random_diagram")
    expected = engine.select(momenta, **inputs)
    assert_allclose(me2, expected.me2, rtol=tolerance)
    assert_allclose(handle(momenta), engine(momenta), rtol=tolerance)
    assert np.mean(colour != expected.colour_flow) < tolerance
    assert np.mean(helicity != expected.helicity) < tolerance
    weights = engine.per_channel(momenta, inputs["alpha_s"])
    assert_allclose(amp2, weights / weights.sum(1, keepdims=True), atol=tolerance)
    assert_array_equal(diagram, (amp2.cumsum(1) <= threshold[:, None]).sum(1))


def test_metadata_and_the_description(path, engine, device):
    handle, description = Handle(path), json.loads(path.with_suffix(".json").read_text())
    assert [handle.meta(key) for key in range(5)] == [device == "cuda", 5, 15, 32, 6]
    assert handle.masses() == [0, 0, 173, 173, 0]
    assert description["pdg"] == [21, 21, 6, -6, 21]
    assert description["helicities"] == engine.helicities.tolist()
    assert description["colour_flows"] == engine.colour_flows.tolist()
    assert len(description["diagrams"]) == 15


@given(offset=st.integers(0, 40), count=st.integers(0, 37))
def test_touches_only_the_events_asked_for(path, engine, offset, count):
    handle, momenta, inputs = Handle(path), engine.example_momenta(77), randoms(77)
    parts = [*handle(momenta, EVERYTHING, offset, count, **inputs), handle(momenta, "me2", offset, count)]
    for part, whole in zip(parts, [*handle(momenta, EVERYTHING, **inputs), handle(momenta)], strict=True):
        whole[:offset] = whole[offset + count :] = -7
        assert_array_equal(part, whole)


def test_a_given_helicity_is_one_term_of_the_sum(path, engine):
    momenta, index = engine.example_momenta(34), np.arange(34) - 1
    me2, helicity = Handle(path)(momenta, "me2 helicity", helicity_index=index)
    assert_allclose(me2[1:33], engine.per_helicity(momenta)[1:33].diagonal(), rtol=1e-8)
    assert np.isnan(me2[[0, 33]]).all()
    assert_array_equal(helicity, index)


@pytest.mark.parametrize("wanted", ["me2", "me2 helicity"])
def test_a_bad_event_gives_nan_and_spares_the_others(path, engine, wanted):
    momenta, inputs = engine.example_momenta(9), randoms(9) | {"flavour": np.zeros(9, int)}
    momenta[1, 2, 0] += 5
    inputs["alpha_s"][4], inputs["flavour"][7] = -0.1, 1
    me2 = np.atleast_2d(Handle(path)(momenta, wanted, **inputs))[0]
    assert np.flatnonzero(np.isnan(me2)).tolist() == [1, 4, 7]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ({"wanted": "colour"}, MISSING_INPUT, "needs UMAMI_IN_RANDOM_COLOR"),
        ({"wanted": "cut"}, UNSUPPORTED_OUTPUT, "output key 6"),
        ({"diagram_index": np.zeros(4, int)}, UNSUPPORTED_INPUT, "input key 7"),
        ({"offset": 2, "count": 3}, ERROR, "3 events from offset 2 do not fit in a stride of 4"),
    ],
)
def test_a_wrong_call_is_refused_and_explained(path, engine, capfd, arguments, status, message):
    with pytest.raises(StatusError, match=str(status)):
        Handle(path)(engine.example_momenta(4), **arguments)
    assert message in capfd.readouterr().err


def test_handles_with_their_own_parameters_work_in_threads(path, device):
    def work(mass):
        handle = Handle(path)
        handle.set("MT", mass)
        return [handle(samples[mass], "me2 colour", **randoms(2000))[0] for _ in range(5)]

    engines = {mass: element(PROCESS, device, widths="all", MT=mass) for mass in (150, 160, 170, 180)}
    samples = {mass: engine.example_momenta(2000) for mass, engine in engines.items()}
    with ThreadPoolExecutor(4) as pool:
        for mass, results in zip(engines, pool.map(work, engines), strict=True):
            assert_allclose(results, [engines[mass](samples[mass], randoms(2000)["alpha_s"])] * 5, rtol=1e-11)


@pytest.mark.skipif(not gpu_present(), reason="no GPU")
def test_work_waits_on_the_callers_stream_and_the_call_does_not(capfd):
    import cupy

    engine, size = element(PROCESS, "cuda", widths="all"), 100_000
    handle, host = Handle(exported(PROCESS, "cuda", widths="all")), engine.example_momenta(size)
    source, random = cupy.asarray(host.T.copy()), cupy.full(size, 0.3)
    momenta, me2, colour = cupy.zeros_like(source), cupy.zeros(size), cupy.zeros(size, np.int32)
    delay = cupy.RawKernel(
        'extern "C" __global__ void delay() { for (long long t = clock64(); clock64() - t < 1e9;); }', "delay"
    )
    delay.compile()
    inputs = {"momenta": address(momenta), "random_colour": address(random)}
    outputs = {"me2": address(me2), "colour": address(colour)}
    handle.call(size, size, 0, inputs, outputs)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        delay((1,), (1,), ())
        momenta.data.copy_from_device_async(source.data, source.nbytes, stream)
        handle.call(size, size, 0, inputs, outputs | {"stream": stream.ptr})
        assert not stream.done
        stream.synchronize()
    assert_allclose(me2.get(), engine(host), rtol=1e-10)
    with pytest.raises(StatusError):
        handle.call(size, size, 0, {"momenta": address(host)}, {"me2": address(me2)})
    assert "not in the GPU's memory" in capfd.readouterr().err


@pytest.mark.skipif(gpu_present(), reason="this machine has a GPU")
def test_a_cuda_library_is_built_and_loaded_without_a_gpu(tmp_path):
    path = partonic.export(PROCESS, tmp_path, device="cuda", architectures=["sm_75", "sm_90"], diagrams=False)
    script = (
        "import ctypes, sys; library = ctypes.CDLL(sys.argv[1]); number = ctypes.c_int64()\n"
        "library.umami_get_meta(0, ctypes.byref(number)); print(number.value)\n"
        "print(library.umami_initialize(ctypes.byref(number), None))"
    )
    done = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["1", "1"]
    assert "NVIDIA driver" in done.stderr or "cuInit" in done.stderr


@pytest.mark.parametrize("architecture", ["x86-64-v2", "x86-64-v3"])
def test_older_processors_get_the_same_values(architecture):
    path = exported(PROCESS, "cpu", widths="all", architectures=architecture, diagrams=False)
    data, handle = reference("gg_ttxg"), Handle(path)
    alpha_s = np.broadcast_to(data["alpha_s"], len(data["momenta"]))
    assert_allclose(handle(data["momenta"], alpha_s=alpha_s), data["me2"], rtol=1e-9)
    with pytest.raises(StatusError, match=str(UNSUPPORTED_OUTPUT)):
        handle(data["momenta"], "diagram", random_diagram=alpha_s)


def command(*words):
    with pytest.raises(SystemExit) as stop:
        main(["export", *map(str, words), "--device", "cpu"])
    return stop.value.code


def test_the_command_writes_its_files_and_keeps_an_edited_card(tmp_path, capsys):
    folder = tmp_path / 'a "folder" é'
    assert command("e+ e- > mu+ mu-", "-o", folder) == 0
    assert capsys.readouterr().out == f"{folder}/libepem_mupmum_cpu.so\n"
    assert sorted(file.suffix for file in folder.iterdir()) == [".dat", ".f90", ".h", ".json", ".so"]
    card = folder / "libepem_mupmum_cpu.dat"
    card.write_text(edited := card.read_text().replace("91.188", "91.0"))
    assert command("e+ e- > mu+ mu-", "-o", folder) == 0
    assert "left as it is" in capsys.readouterr().err
    assert card.read_text() == edited
    assert Handle(card.with_suffix(".so"), card).get("MZ") == 91


@pytest.mark.parametrize(
    ("words", "compiler", "message"),
    [
        (["p p > t t~"], "cc", "subprocesses"),
        (["e+ e- > mu+ mu-", "--architecture", "sm_90"], "cc", "unknown cpu architecture"),
        (["e+ e- > mu+ mu-"], "no-such-cc", "needs a C compiler, and 'no-such-cc' is not found"),
        (["e+ e- > mu+ mu-"], "cc --no-such-option", "could not build the library"),
    ],
)
def test_the_command_refuses_in_one_line(tmp_path, capsys, monkeypatch, words, compiler, message):
    monkeypatch.setenv("CC", compiler)
    assert command(*words, "-o", tmp_path)
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not list(tmp_path.iterdir())
