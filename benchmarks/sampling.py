"""The sampler alone, on one device and without Dask: set-up, points per second and unweighting.

    python benchmarks/sampling.py [--device auto|cpu|cuda] [--seconds S] [--kernels] [JOB ...]

Jobs use 13 TeV, HT/2, pt(j) > 30, |eta(j)| < 5, dr > 0.4 and 66 < m(l+, l-) < 116, and fill five histograms.
"""

import argparse
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

from partonic_kernels.analysis.binning import binning
from partonic_kernels.backends import Backend, get_backend
from partonic_kernels.sampling.maximum import overweight_share, resolved, with_maximum
from partonic_kernels.sampling.physics import Axis, Histogram, Physics
from partonic_kernels.sampling.sampler import Sampler
from partonic_kernels.sampling.tally import merge

CUTS = (
    "pt(j) > 30",
    "abs(eta(j)) < 5",
    "dr(j, j) > 0.4",
    "dr(j, l) > 0.4",
    "dr(l, l) > 0.4",
    "66 < m(l+, l-) < 116",
)
DEFAULT_JOBS = ["p p > t t~", "p p > t t~ j", "p p > t t~ j j", "p p > e+ e- j j"]


def physics(process: str) -> Physics:
    a, b = process.partition(">")[2].split()[:2]
    ranges = {f"pt({a})": 500, f"abs(y({a}))": 3, f"m({a}, {b})": 2000, f"abs(y({a}, {b}))": 3, "HT": 2000}
    histograms = tuple(Histogram(name, (Axis(name, binning(50, (0, end))),)) for name, end in ranges.items())
    return Physics((process,), cuts=() if process == DEFAULT_JOBS[0] else CUTS, histograms=histograms)


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def watch_kernels(backend: Backend, seconds: Counter[str]) -> None:
    """Wait for every launch, and add its time to its kernel's."""
    load = backend.load

    def load_watched(program: Any) -> Any:
        launch = load(program)

        def watched(*arguments: Any, **named: Any) -> Any:
            backend.synchronize()
            (result, _), spent = timed(lambda: (launch(*arguments, **named), backend.synchronize()))
            seconds[program.name] += spent
            return result

        return watched

    backend.load = load_watched


def measure(process: str, device: str, seconds: float, kernels: Counter[str]) -> None:
    start = time.perf_counter()
    sampler = Sampler(physics(process), device)
    setup, state = sampler.setup, sampler.setup.first_state(device)
    while state.next_points:
        state = setup.adapt(state, sampler.sample(state, 1, 2 + state.round, 0, state.next_points), device)
    chunk = setup.chunk_points(device)
    tally = sampler.sample(state, 1, 0, 0, chunk)
    ready, start = time.perf_counter() - start, time.perf_counter()
    kernels.clear()
    while time.perf_counter() - start < seconds or not resolved(tally):
        tally = merge(tally, sampler.sample(state, 1, 0, tally.points, chunk))
    rate = (tally.points - chunk) / (time.perf_counter() - start)
    shares = ", ".join(f"{name} {1e9 * t / (tally.points - chunk):.3g}" for name, t in kernels.most_common())
    state = with_maximum(state, tally)
    points = int(min(rate * seconds / 2, (1 << 22) / state.efficiency))
    sampler.unweight(state, 1, 1, 0, min(points, chunk))
    kept, unweighting = timed(lambda: sampler.unweight(state, 1, 1, 0, points))
    some = {name: column[: 1 << 18] for name, column in kept.items()}
    sampler.events(state, 1, 1, some)
    events, recording = timed(lambda: sampler.events(state, 1, 1, some))
    print(
        f"| `{process}` | {tally.cross_section:.5g} +- {tally.error:.1g} | {ready:.1f} | {rate:.2e} "
        f"| {tally.passed / tally.points:.0%} | {state.efficiency:.2%} "
        f"| {overweight_share(kept['weight']):.3%} "
        f"| {1 / (unweighting / len(kept['weight']) + recording / len(events)):.2e} |",
        f"\n\nns per point: {shares}\n" if shares else "",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=DEFAULT_JOBS, metavar="JOB", help="a process string")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--seconds", type=float, default=1.0, help="how long to integrate each job for")
    parser.add_argument("--kernels", action="store_true", help="also time each kernel, which slows the whole")
    arguments = parser.parse_args()
    backend, kernels = get_backend(arguments.device), Counter()
    if arguments.kernels:
        watch_kernels(backend, kernels)
    print(f"{backend.description}\n")
    print("| Process | pb | Set-up, s | Points/s | Inside cuts | Events/point | Above maximum | Events/s |")
    print("|---" * 8 + "|")
    for process in arguments.jobs:
        measure(process, backend.name, arguments.seconds, kernels)


if __name__ == "__main__":
    main()
