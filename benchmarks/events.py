"""Unweighted events per second through `partonic.run`, written to disk, in steady state.

A short run trains and compiles. Runs with that training then grow until one lasts about `--seconds`, and its
events are divided by the time of all its event stages: unweighting, writing and joining.

python benchmarks/events.py [CASE ...] [--device cuda] [--seconds 5] [--folder /scratch]
"""

import argparse
import itertools
import shutil
import tempfile

import partonic
from partonic.cluster import connect

JETS = ["pt(j) > 30", "abs(y(j)) < 5", "dr(j, j) > 0.4"]
LEPTONS = ["pt(l) > 10", "abs(y(l)) < 2.5", "dr(l, l) > 0.4", "dr(j, l) > 0.4", "60 < m(l+, l-) < 120"]

CASES = {
    # Process, cuts, format, and the floor and goal on one H100.
    "tt-parquet": ("p p > t t~", [], "parquet", 1e6, 1e7),
    "tt-lhe": ("p p > t t~", [], "lhe.gz", 2e5, 1e6),
    "ttjj": ("p p > t t~ j j", JETS, "parquet", 5e4, 5e5),
    "eejj": ("p p > e+ e- j j", JETS + LEPTONS, "parquet", 5e4, 5e5),
}
STAGES = ("unweighting", "writing", "joining")
MOST_EVENTS = 40_000_000
"""About 10 GB."""


def measure(client, name, arguments):
    process, cuts, format, floor, goal = CASES[name]
    job = partonic.Job(process=process, cuts=cuts, integration={"relative_error": 3e-3})

    def timed(count, seed, trained=None):
        changed = job.replace(events={"count": count, "format": format}, seed=seed, trained=trained)
        result = partonic.run(changed, client, f"{folder}/{seed}", device=arguments.device, progress=False)
        return result, count / sum(result.summary["seconds"].get(stage, 0) for stage in STAGES)

    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        first, _ = timed(1000, 1)
        count = 10_000
        for seed in itertools.count(2):
            result, rate = timed(count, seed, first.output)
            shutil.rmtree(result.output)
            if count == MOST_EVENTS or count / rate > 0.6 * arguments.seconds:
                break
            count = min(MOST_EVENTS, int(rate * arguments.seconds))
    events, seconds = result.summary["events"], result.summary["seconds"]
    print(f"{process} to {format} on {', '.join(result.summary['hardware'])}")
    print(f"  {rate:.3g} events/s (H100: floor {floor:.0e}, goal {goal:.0e})")
    print(f"  {events['count']:,} events, {events['efficiency']:.2%} of the points,", end=" ")
    print(f"{events['overweight_share']:.3%} above the maximum")
    print("  " + ", ".join(f"{stage} {seconds.get(stage, 0):.2f} s" for stage in STAGES))
    print(f"  the first 1,000 events, with set-up: {first.summary['seconds']}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", default=list(CASES), metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--device", default="auto")
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--folder", help="where to write; default: the system's temporary folder")
    arguments = parser.parse_args()
    with connect(device=arguments.device, workers=1) as client:
        for name in arguments.cases:
            measure(client, name, arguments)


if __name__ == "__main__":
    main()
