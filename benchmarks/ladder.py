"""Unweighted events per hour for t t~ and e+ e- with 0 to 4 jets, through `partonic.run` on one worker.

    python benchmarks/ladder.py [RUNG ...] [--device cuda] [--seconds 20] [--format parquet] [--folder DIR]

Each rung first makes 5,000 events from an empty kernel cache: all of that run counts as set-up. A second run
takes its training, integrates, and makes events for about `--seconds` (a tenth of that below four jets). The
rate is its events over the time of unweighting, writing and joining. Each row is printed when it is done.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import partonic
from partonic.cluster import connect

JETS = ["pt(j) > 30", "abs(eta(j)) < 5", "dr(j, j) > 0.4"]
LEPTONS = ["dr(j, l) > 0.4", "dr(l, l) > 0.4", "66 < m(l+, l-) < 116"]
RUNGS = {
    f"{name}{jets}": (f"p p > {core}{' j' * jets}", JETS + cuts)
    for name, core, cuts in [("tt", "t t~", []), ("ee", "e+ e-", LEPTONS)]
    for jets in range(5)
}
STAGES = ("unweighting", "writing", "joining")
FIRST_EVENTS, MOST_EVENTS = 5000, 4_000_000
COLUMNS = (
    "Process | pb | Inside the cuts | Events per matrix element | Above the maximum | Events/hour "
    "| Set-up, s | Device memory, GB"
)


def start_cold(cache):
    os.environ["PARTONIC_CACHE"] = cache


def release_memory(device):
    """What is in use on the GPU, in GB. CuPy's pool keeps all that it ever took, so that is the peak."""
    from partonic_kernels.backends import get_backend

    backend = get_backend(device)
    if backend.device is None:
        return float("nan")
    free, total = backend.device.mem_info
    backend.xp.get_default_memory_pool().free_all_blocks()
    return (total - free) / 1e9


def measure(client, rung, arguments, folder):
    process, cuts = RUNGS[rung]
    job = partonic.Job(process=process, cuts=cuts, precision=arguments.precision)

    def run(seed, count, **changes):
        changed = job.replace(events={"count": count, "format": arguments.format}, seed=seed, **changes)
        result = partonic.run(changed, client, folder / str(seed), device=arguments.device, progress=False)
        stages = ", ".join(f"{stage} {seconds:.1f}" for stage, seconds in result.summary["seconds"].items())
        if arguments.verbose:
            print(f"  {rung}: {result.points:,} points, {result.summary['events']}; {stages}", flush=True)
        return result.summary

    client.run(start_cold, str(folder / "cache"))
    start = time.perf_counter()
    first = run(1, FIRST_EVENTS)
    setup = time.perf_counter() - start
    guess = first["events"]["efficiency"] * first["points"] / first["seconds"]["integrating"]
    count = guess * arguments.seconds / (1 if rung.endswith("4") else 10)
    summary = run(2, int(min(max(count, FIRST_EVENTS), MOST_EVENTS)), trained=folder / "1")
    events, passing = summary["events"], summary["points_passed"] / summary["points"]
    rate = events["count"] / sum(summary["seconds"].get(stage, 0) for stage in STAGES)
    (memory,) = client.run(release_memory, arguments.device).values()
    print(
        f"| `{process}` | {summary['cross_section_pb']:.5g} +- {summary['error_pb']:.2g} | {passing:.0%} "
        f"| {events['efficiency'] / passing:.1%} | {events['overweight_share']:.3%} | {3600 * rate:.2e} "
        f"| {setup:.0f} | {memory:.1f} |",
        flush=True,
    )
    return summary["hardware"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rungs", nargs="*", default=list(RUNGS), metavar="RUNG", help=", ".join(RUNGS))
    parser.add_argument("--device", default="auto")
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--format", default="parquet")
    parser.add_argument("--precision", default="double")
    parser.add_argument("--folder", help="where to write; default: the system's temporary folder")
    parser.add_argument("--verbose", action="store_true", help="also print the seconds of every stage")
    arguments = parser.parse_args()
    if unknown := set(arguments.rungs) - set(RUNGS):
        parser.error(f"no such rung: {', '.join(unknown)}")
    print(f"| {COLUMNS} |\n{'|---' * (COLUMNS.count('|') + 1)}|", flush=True)
    with connect(device=arguments.device, workers=1) as client:
        for rung in arguments.rungs:
            with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
                hardware = measure(client, rung, arguments, Path(folder))
    print(f"\n{', '.join(hardware)}")


if __name__ == "__main__":
    main()
