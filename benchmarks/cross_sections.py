"""Cross sections and distributions beside those of MadGraph in tests/data/cross_sections.json.

python benchmarks/cross_sections.py [--device auto|cpu|cuda] [--points N]
"""

import argparse
import math
import sys
from pathlib import Path

import numpy as np

from partonic_kernels.backends import resolve_device

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from sampling_tools import RUNS, chi_squared, reference_job, trained


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--points", type=int, default=4_000_000)
    arguments = parser.parse_args()
    print(
        "| Process | Partonic, pb | MadGraph, pb | Difference | Quadrature, pb | Difference | chi^2 / bins |"
    )
    print("|---" * 7 + "|")
    for name, run in RUNS.items():
        tally = trained(reference_job(name), resolve_device(arguments.device)).sample(arguments.points)
        theirs, ours = run.get("all_seeds", run), tally.cross_section
        pull = (ours - theirs["sigma_pb"]) / math.hypot(tally.error, theirs["error_pb"])
        quadrature = (
            f"{(exact := run['quadrature_pb']):g} | {ours / exact - 1:+.2%}"
            if "quadrature_pb" in run
            else " | "
        )
        fits = np.sum(
            [chi_squared(tally, name, key) for key in run.get("distributions", ())] or [(0, 0)], axis=0
        )
        print(
            f"| `{run['process']}` | {ours:.6g} +- {tally.error:.2g} "
            f"| {theirs['sigma_pb']:.6g} +- {theirs['error_pb']:.2g} "
            f"| {ours / theirs['sigma_pb'] - 1:+.2%}, {pull:+.1f} sigma | {quadrature} "
            f"| {f'{fits[0]:.0f} / {fits[1]:.0f}' if fits[1] else ''} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
