"""Fills per second of `partonic.histogram`, with sums and squared sums, on arrays already on the device.

    python benchmarks/histograms.py [--device auto|cpu|cuda]

Each row is checked against boost-histogram on its first million values, and for equal bits on a second run.
"""

import argparse
import time

import hist
import numpy as np

import partonic
from partonic_kernels.backends import get_backend

CASES = {
    "100 regular bins": (100, (0, 1)),
    "100 regular bins, peaked": (100, (0, 40)),
    "1000 regular bins": (1000, (0, 1)),
    "100,000 regular bins": (100_000, (0, 1)),
    "100 variable bins": (np.linspace(0, 1, 101) ** 2, None),
    "30 x 30 bins": (30, ((0, 1), (0, 1))),
    "300 x 300 bins": (300, ((0, 1), (0, 1))),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    backend = get_backend(parser.parse_args().device)
    size = 1 << 29 if backend.name == "cuda" else 1 << 24
    x, y, weights = backend.xp.random.default_rng(1).random((3, size))
    print(f"{backend.description}, {size:.1e} weighted float64 values\n\n| Histogram | Fills/s |\n|---|---|")
    for name, (bins, limits) in CASES.items():
        axes = (x, y) if np.ndim(limits) == 2 else (x,)

        def fill(count: int, axes=axes, bins=bins, limits=limits) -> hist.Hist:
            values = [axis[:count] for axis in axes]
            return partonic.histogram(values if values[1:] else values[0], bins, limits, weights[:count])

        sample = fill(10**6)
        expected = sample.copy().reset()
        expected.fill(
            *(backend.to_host(axis[: 10**6]) for axis in axes), weight=backend.to_host(weights[: 10**6])
        )
        np.testing.assert_allclose(sample.variances(flow=True), expected.variances(flow=True), rtol=1e-11)
        first, start = fill(size), time.perf_counter()
        repeats = [fill(size) for _ in range(3)]
        seconds = (time.perf_counter() - start) / len(repeats)
        assert all(np.array_equal(again.view(flow=True), first.view(flow=True)) for again in repeats)
        print(f"| {name} | {size / seconds:.2e} |", flush=True)


if __name__ == "__main__":
    main()
