"""Memory, control flow, tallies, teams and the cache."""

import subprocess
import sys

import numpy as np
import pytest

from partonic_kernels import ir
from partonic_kernels.backends import devices, resolve_device
from partonic_kernels.backends.cache import cached
from partonic_kernels.errors import DeviceError, InputError


@pytest.mark.parametrize("size", [0, 1, 7, 130])
def test_masks_loops_and_gathers(backend, size):
    k = ir.Kernel("control")
    count = k.input("count", ir.I32)[k.index]
    squares = k.table(np.arange(10) ** 2, ir.F64)
    total = k.variable(k.scalar("start", ir.F64))
    for turn in k.range(count):
        total.set(total.get() + squares[turn] + squares[count - turn])
    result = k.output("result", ir.F64)
    with k.when(count % 2 == 1):
        result[k.size - 1 - k.index] = total.get()

    counts = np.arange(size, dtype=np.int32) % 10
    out = backend.xp.full(size + 1, -1.0)
    backend.compile(k)(size, count=backend.xp.asarray(counts), start=0.5, result=out)
    expected = [0.5 + sum(t**2 + (c - t) ** 2 for t in range(c)) if c % 2 else -1 for c in counts]
    assert backend.to_host(out).tolist() == [*reversed(expected), -1]


def test_local_arrays(backend):
    k = ir.Kernel("local")
    cells, pick = k.local(5), k.index % 5
    for turn in k.range(5):
        cells[turn] = ir.cast(turn, ir.F64)
    cells[pick] = cells[4 - pick] + 10
    with k.when(k.index > 6):
        cells[0] = 100.0
    k.output("result", ir.F64)[k.index] = cells[0] + cells[1]

    out = backend.xp.empty(11)
    backend.compile(k)(11, result=out)
    assert backend.to_host(out).tolist() == [15, 13, 1, 1, 1, 15, 13, 101, 101, 101, 101]


@pytest.mark.parametrize("bins", [1, 100, 1500, 1501, 100_000])
def test_tally_is_right_and_reproducible(backend, bins):
    k = ir.Kernel("tally")
    k.tally(bins)
    weight = k.input("weight", ir.F64)[k.index]
    k.fill(k.input("number", ir.I32)[k.index], weight, where=weight != 0.25)
    launch = backend.compile(k)

    rng = np.random.default_rng(bins)
    number = (rng.random(100_003) ** 4 * (bins + 2) - 1).astype(np.int32)
    weight = rng.random(len(number)) * 10.0 ** (number % 30)
    weight[::7] = 0.25
    arrays = {"number": backend.xp.asarray(number), "weight": backend.xp.asarray(weight)}
    first, second = (backend.to_host(launch(len(number), **arrays)) for _ in range(2))
    kept = (number >= 0) & (number < bins) & (weight != 0.25)
    for power in (1, 2):
        expected = np.bincount(number[kept], weight[kept] ** power, bins)
        np.testing.assert_allclose(first[:, power - 1], expected, rtol=1e-12)
    np.testing.assert_array_equal(first, second)


def test_team_shares_scratch_memory(backend):
    k = ir.Kernel("team", team=ir.Team(copies=3, lanes=8, workers=8 if backend.name == "cuda" else 1))
    scratch = k.scratch(ir.F64)
    scratch.cells = 20
    x = k.input("x", ir.F64)[k.index]
    for task in k.share(20, first_worker=5):
        scratch.store(task, 1, x * ir.cast(task + k.copy, ir.F64))
    k.barrier()
    result = k.output("result", ir.F64)
    for _ in k.share(1):
        result[ir.cast(k.copy, ir.I64) * k.size + k.index] = sum(
            scratch.load(0, 2 * n + 1) for n in range(20)
        )

    out = backend.xp.empty((3, 11))
    backend.compile(k)(11, x=backend.xp.arange(11.0), result=out)
    np.testing.assert_array_equal(backend.to_host(out), np.outer([190, 210, 230], np.arange(11)))


def test_wrong_arguments_are_refused(backend):
    k = ir.Kernel("copy")
    k.output("y", ir.F64)[k.index] = 1.0
    launch = backend.compile(k)
    with pytest.raises(TypeError, match="float32"):
        launch(2, y=backend.xp.zeros(2, "float32"))
    with pytest.raises(TypeError, match="not contiguous"):
        launch(2, y=backend.xp.zeros(4)[::2])


def test_cache_rebuilds_only_a_damaged_entry(tmp_path, monkeypatch):
    monkeypatch.setenv("PARTONIC_CACHE", str(tmp_path))
    assert cached("key", lambda: b"first") == b"first"
    assert cached("key", lambda: b"second") == b"first"
    (entry,) = tmp_path.iterdir()
    entry.write_bytes(entry.read_bytes()[:-1])
    assert cached("key", lambda: b"third") == b"third"


def test_cache_that_cannot_be_written_still_builds(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("PARTONIC_CACHE", str(tmp_path / "file" / "cache"))
    assert cached("key", lambda: b"built") == b"built"


def test_gpu_without_cupy_is_an_error(monkeypatch):
    monkeypatch.setattr(devices, "_machine_has_gpu", lambda: True)
    monkeypatch.setattr(devices.importlib.util, "find_spec", lambda name: None)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "GPU-8932f937")
    with pytest.raises(DeviceError, match="cuda13"):
        resolve_device("auto")
    assert resolve_device("cpu") == "cpu"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert resolve_device("auto") == "cpu"
    with pytest.raises(InputError, match="did you mean 'cuda'"):
        resolve_device("cude")


FRAGMENTED = """
import ctypes, mmap
import numpy as np
from partonic_kernels import ir
from partonic_kernels.backends import get_backend

def scaling(factor):
    k = ir.Kernel("scale")
    k.output("y", ir.F64)[k.index] = k.input("x", ir.F64)[k.index] * factor
    return k

def address(block):
    return ctypes.addressof(ctypes.c_char.from_buffer(block))

backend, y = get_backend("cpu"), np.empty(1)
backend.compile(scaling(1.5))
program, hole = backend.render(scaling(0.123)), mmap.mmap(-1, 4096)
taken = [mmap.mmap(-1, 5 << 30, flags=mmap.MAP_PRIVATE, prot=0)]
for size in (1 << 20, 1 << 16, 4096):
    for _ in range(10_000):
        taken.append(mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE))
        if address(taken[-1]) < address(hole) - (4 << 30):
            break
hole.close()
backend.load(program)(1, x=np.ones(1), y=y)
print(y[0])
"""


def test_a_kernel_loads_where_the_free_pages_lie_gigabytes_apart():
    assert subprocess.check_output([sys.executable, "-c", FRAGMENTED], text=True) == "0.123\n"
