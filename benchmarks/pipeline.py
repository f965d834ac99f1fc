"""Points per second through `partonic.run`, in steady state, and the share that is lost to Dask.

The job is jobs/ttbar.toml: p p > t t~ with PDFs, HT/2 and five histograms. The same worker first runs the
same chunks in one bare loop, and then as tasks.

python benchmarks/pipeline.py [--device cuda] [--seconds 8]
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import partonic
from partonic import storage
from partonic.cluster import connect
from partonic.layout import Layout
from partonic.tree import Span
from partonic.work import INTEGRATION, Sampling, Source

FLOOR, GOAL, MOST_LOST = 5e8, 2e9, 0.1
"""On one H100."""


def bare_rate(sampling, seconds):
    chunks, start = 0, time.perf_counter()
    while time.perf_counter() - start < seconds:
        sampling(Span(chunks, chunks + 1))
        chunks += 1
    return chunks * sampling.chunk_points / (time.perf_counter() - start)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--job", default=Path(__file__).parents[1] / "jobs" / "ttbar.toml")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--seconds", type=float, default=8)
    arguments = parser.parse_args()
    job, device = partonic.Job.load(arguments.job), arguments.device
    with tempfile.TemporaryDirectory() as folder, connect(device=device, workers=1) as client:
        first = partonic.run(job, client, f"{folder}/first", device=device, progress=False)
        print(first, f"\nseconds        {json.dumps(first.summary['seconds'])}")
        checkpoint = storage.load(Layout(first.output).checkpoint)
        sampling = Sampling(Source.of(job, device), checkpoint.state, INTEGRATION, checkpoint.chunk_points)
        bare = client.submit(bare_rate, sampling, arguments.seconds / 3).result()
        long = job.replace(trained=first.output, integration={"points": int(bare * arguments.seconds)})
        result = partonic.run(long, client, f"{folder}/long", device=device, progress=False)
    rate = result.points / result.summary["seconds"]["integrating"]
    print(
        f"chunk          {checkpoint.chunk_points:,} points, {1000 * checkpoint.chunk_points / bare:.0f} ms"
    )
    print(f"bare sampler   {bare:.3g} points/s")
    print(f"partonic.run   {rate:.3g} points/s (H100: floor {FLOOR:.0e}, goal {GOAL:.0e})")
    print(f"lost to Dask   {1 - rate / bare:.1%} (at most {MOST_LOST:.0%})")
    print(f"long run       {result.cross_section:.6f} +- {result.error:.6f} pb, {result.points:,} points")


if __name__ == "__main__":
    main()
