"""Matrix elements per second: FP64, full colour, all helicities, `widths="all"`, momenta on the device.

    python benchmarks/matrix_elements.py [--device auto|cpu|cuda] [--cudacpp FOLDER] [TABLE ...]

The tables are rates, start, sizes, layouts, precision, dask and branches; the default is rates. Each rate
is checked first: against MadGraph's values where tests/data has them, and always against the sum over
helicities. FOLDER holds cudacpp's standalone builds (`gg_tt.sa` and so on), to be timed in the same run.
"""

import argparse
import json
import multiprocessing
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import partonic
from partonic_kernels import ir
from partonic_kernels.backends import Backend, get_backend

# cudacpp's name for each process, and its rate on an H100.
HEADLINE = {
    "e+ e- > mu+ mu-": ("ee_mumu", 2.0e9),
    "g g > t t~": ("gg_tt", 2.6e8),
    "g g > t t~ g": ("gg_ttg", 4.7e7),
    "g g > t t~ g g": ("gg_ttgg", 1.63e6),
    "g g > t t~ g g g": ("gg_ttggg", 4.5e4),
    "g g > t t~ g g g g": None,
}
OTHERS = [
    "g u > t t~ u g",
    "u u~ > t t~ u u~",
    "g g > g g g g",
    "u u~ > e+ e- g g g",
    "u d > u d h QCD=0",
    "e+ e- > mu+ mu- ta+ ta-",
    "g g > t t~ t t~",
    "u u~ > w+ w- z z",
    "u u > e+ e- u u",
    "g g > u u~ g g",
    "g g > t t~ h g",
]
REFERENCES = Path(__file__).parent.parent / "tests" / "data" / "matrix_elements"


def seconds(backend: Backend, call: Callable[[], object]) -> float:
    """The best of three runs, each of enough calls to last 30 ms. On a CPU it is the time of the process."""
    clock = time.process_time if backend.name == "cpu" else time.perf_counter

    def run(calls: int) -> float:
        backend.synchronize()
        start = clock()
        for _ in range(calls):
            call()
        backend.synchronize()
        return (clock() - start) / calls

    run(1)
    calls = int(0.03 / max(run(1), 1e-5)) + 1
    return min(run(calls) for _ in range(3))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}")
    for row in rows:
        cells = (
            f"{cell:.2e}".replace("e+0", "e").replace("e+", "e") if isinstance(cell, float) else cell
            for cell in row
        )
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


def element(process: str, backend: Backend, **options: Any) -> partonic.MatrixElement:
    return partonic.MatrixElement(process, widths="all", device=backend.name, **options)


def flops(me: partonic.MatrixElement) -> int:
    return sum(program.flops for program in me.plan.programs)


def events(me: partonic.MatrixElement, size: int | None = None) -> Any:
    """By default, enough to keep the device busy for about 20 ms."""
    budget = 3e11 if me.backend.name == "cuda" else 2e9
    size = size or int(min(budget / (flops(me) + 5000), 1 << 24))
    distinct = me.backend.xp.asarray(me.example_momenta(min(size, 10_000)))
    return distinct[me.backend.xp.arange(size) % len(distinct)]


def ceilings(backend: Backend) -> tuple[float, float]:
    """FP64 operations and bytes of memory traffic per second."""
    xp, k = backend.xp, ir.Kernel("peak")
    x = k.output("x", ir.F64)
    chains = [k.variable(x[k.index] + n) for n in range(8)]
    for _ in k.range(100):
        for chain in chains * 20:
            chain.set(chain.get() * 0.5 + 0.25)
    x[k.index] = sum(chain.get() for chain in chains)
    launch, size = backend.compile(k), 1 << (22 if backend.name == "cuda" else 14)
    source, target = xp.random.random(size * 64), xp.empty(size * 64)
    return (
        size * 32_000 / seconds(backend, lambda: launch(size, x=source)),
        2 * source.nbytes / seconds(backend, lambda: xp.copyto(target, source)),
    )


def check(process: str, me: partonic.MatrixElement) -> None:
    momenta = me.example_momenta(16)
    np.testing.assert_allclose(me(momenta), me.per_helicity(momenta).sum(1), 1e-9)
    for path in REFERENCES.glob("*.json"):
        data = json.loads(path.read_text())
        if (data["process"], data["param_card"]) == (process, "sm_default.dat"):
            np.testing.assert_allclose(
                me(np.array(data["momenta"]), np.array(data["alpha_s"])), data["me2"], 1e-10
            )


def cudacpp_rate(folder: Path, name: str) -> float:
    (program,) = folder.glob(f"{name}.sa/SubProcesses/P1_*/check_cpp.exe")
    command = [program, "-p", *(["1", "32", "3"] if name == "gg_ttggg" else ["8", "256", "3"])]
    reports = (
        subprocess.run(command, cwd=program.parent, capture_output=True, text=True).stdout for _ in range(3)
    )
    return max(float(re.findall(r"EvtsPerSec\[MECalcOnly\].*?= \( *(\S+)", report)[0]) for report in reports)


def rates(backend: Backend, cudacpp: Path | None) -> None:
    peak, bandwidth = ceilings(backend)
    print(f"{peak / 1e12:.3g} TFLOP/s in FP64, {bandwidth / 1e12:.3g} TB/s")

    def row(process: str) -> list[object]:
        me = element(process, backend)
        check(process, me)
        momenta = events(me)
        u, v = backend.xp.random.random((2, len(momenta)))
        summed = len(momenta) / seconds(backend, lambda: me(momenta))
        selected = len(momenta) / seconds(
            backend, lambda: me.select(momenta, random_helicity=u, random_colour=v)
        )
        peer = None
        if known := HEADLINE.get(process):
            peer = (
                cudacpp_rate(cudacpp, known[0])
                if cudacpp
                else known[1]
                if "H100" in backend.description
                else None
            )
        ratios = [f"{rate / peer:.1f}x" if peer else "" for rate in (summed, selected)]
        shares = f"{summed * flops(me) / peak:.0%}", f"{summed * (momenta[0].nbytes + 8) / bandwidth:.0%}"
        return [f"`{process}`", summed, ratios[0], selected, ratios[1], *shares]

    columns = [
        "Process",
        "Summed",
        "Over cudacpp",
        "`select`",
        "Over cudacpp",
        "Of FP64 peak",
        "Of bandwidth",
    ]
    print_table(columns, map(row, [*HEADLINE, *OTHERS]))


def first_value(process: str, device: str, then_select: bool) -> float:
    """The seconds from the process string to its value, in a new interpreter that has started its device."""
    get_backend(device).xp.zeros(1).sum()
    begun = time.perf_counter()
    me = partonic.MatrixElement(process, widths="all", device=device)
    me(me.example_momenta(1))
    spent = time.perf_counter() - begun
    if then_select:
        me.select(me.example_momenta(1), random_helicity=0.5, random_colour=0.5)
    return spent


def start(backend: Backend, _: object) -> None:
    """This leaves the cache warm for the other tables."""
    processes = [*reversed(HEADLINE), *OTHERS]
    cores, context = max(len(os.sched_getaffinity(0)) // 2, 1), multiprocessing.get_context("spawn")
    times = []
    for cold in (True, False):
        with ProcessPoolExecutor(cores, context, max_tasks_per_child=1) as pool:
            futures = [pool.submit(first_value, process, backend.name, cold) for process in processes]
            times.append([f"{future.result():.2f}" for future in futures])
    print_table(
        ["Process", "Cold cache, s", "Warm cache, s"], zip((f"`{p}`" for p in processes), *times, strict=True)
    )


def sizes(backend: Backend, _: object) -> None:
    def row(process: str) -> list[object]:
        me = element(process, backend)
        one, cells = me.example_momenta(1), []
        for size in (10**power for power in range(3, 8)):
            if size * flops(me) > (5e12 if backend.name == "cuda" else 3e10):
                cells.append("")
                continue
            momenta = events(me, size)
            cells.append(size / seconds(backend, lambda momenta=momenta: me(momenta)))
        return [f"`{process}`", f"{seconds(backend, lambda: me(one)) * 1e6:.0f}", *cells]

    columns = ["Process", "One host event, us", *(f"1e{power} events" for power in range(3, 8))]
    print_table(columns, map(row, ["g g > t t~", "g g > t t~ g", "g g > t t~ g g", "g u > t t~ u g"]))


def layouts(backend: Backend, _: object) -> None:
    def row(process: str) -> list[object]:
        me = element(process, backend)
        momenta = events(me)
        arrays = [momenta, backend.xp.asfortranarray(momenta), momenta[::-2], backend.to_host(momenta).copy()]
        return [f"`{process}`", *(len(a) / seconds(backend, lambda a=a: me(a)) for a in arrays)]

    columns = ["Process", "C order", "Fortran order", "Every other, reversed", "NumPy"]
    print_table(columns, map(row, ["g g > t t~", "g g > t t~ g g"]))


def precision(backend: Backend, _: object) -> None:
    def row(process: str, name: str) -> list[object]:
        exact, me = element(process, backend), element(process, backend, precision=name)
        sample = exact.example_momenta(min(len(events(exact)), 100_000), energy=2000)
        errors, momenta = abs(me(sample) / exact(sample) - 1), events(exact)
        quantiles = (f"{value:.0e}" for value in np.quantile(errors, [0.5, 0.99, 1]))
        return [
            f"`{process}`",
            name,
            len(momenta) / seconds(backend, lambda: me(momenta)),
            len(sample),
            *quantiles,
        ]

    columns = ["Process", "Precision", "Per second", "Events", "Median error", "99%", "Largest"]
    print_table(
        columns, (row(process, name) for process in list(HEADLINE)[1:5] for name in ("mixed", "single"))
    )


def dask(backend: Backend, _: object) -> None:
    import dask.array as da
    from distributed import Client

    me = element("g g > t t~ g g", backend)
    chunk = events(me, 4 * len(events(me)))
    bare = len(chunk) / seconds(backend, lambda: me(chunk))
    with Client(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0", memory_limit=0
    ) as client:
        small = backend.to_host(chunk[:1000]).copy()
        copies = len(chunk) // len(small)
        sample = da.from_array(np.tile(small, (16, 1, 1)), chunks=(len(small), -1, -1))
        chunks = (len(small) * copies, *small.shape[1:])
        momenta = sample.map_blocks(_on_device, backend.name, copies, chunks=chunks, meta=chunk[:0]).persist()

        def wall() -> float:
            begun = time.perf_counter()
            float(client.compute(me(momenta).sum(), sync=True))
            return time.perf_counter() - begun

        lazy = len(momenta) / min(wall() for _ in range(3))
    print_table(
        ["Process", "Engine", "Dask array", "Share"], [["`g g > t t~ g g`", bare, lazy, f"{lazy / bare:.0%}"]]
    )


def branches(backend: Backend, _: object) -> None:
    """For a profiler: one `select` with constant random numbers, then one with real ones."""
    for process in list(HEADLINE)[:4]:
        me = element(process, backend)
        momenta = events(me, 16_384)
        for u, v in (backend.xp.zeros((2, len(momenta))), backend.xp.random.random((2, len(momenta)))):
            me.select(momenta, random_helicity=u, random_colour=v)


def _on_device(block: Any, device: str, copies: int) -> Any:
    xp = get_backend(device).xp
    return xp.tile(xp.asarray(block), (copies, 1, 1))


def main() -> None:
    tables = {table.__name__: table for table in (start, rates, sizes, layouts, precision, dask, branches)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="*", default=["rates"])
    parser.add_argument("--device", default="auto")
    parser.add_argument("--cudacpp", type=Path, metavar="FOLDER")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as cache:
        if "start" in arguments.tables:
            os.environ["PARTONIC_CACHE"] = cache
        backend = get_backend(arguments.device)
        print(backend.description)
        for name in arguments.tables:
            tables[name](backend, arguments.cudacpp)


if __name__ == "__main__":
    main()
