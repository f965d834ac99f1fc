"""10,000 events from a cold start on one core: `partonic run` against MadGraph's madevent.

Both make gzipped LHE for the runs of tests/data/cross_sections.json, one after the other. Partonic starts
with an empty kernel cache, and madevent's time includes its compilation, by the gfortran on PATH. Times are
CPU seconds of all processes.

python benchmarks/madevent.py /path/to/mg5_aMC [RUN ...]
"""

import argparse
import os
import re
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import partonic

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from sampling_tools import RUNS, reference_job


def cpu_seconds(command, folder, **environment):
    """The time, and the output."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    options = {"cwd": folder, "env": os.environ | environment, "text": True, "stdin": subprocess.DEVNULL}
    output = subprocess.check_output(command, stderr=subprocess.STDOUT, **options)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, output


def time_madevent(mg5, run, folder):
    settings = [f"set {key} {value}" for key, value in (run["settings"] | run["cuts"]).items()]
    options = ["set automatic_html_opening False --no_save", "set run_mode 0 --no_save"]
    options.append(f"set fortran_compiler {shutil.which('gfortran')} --no_save")
    (folder / "generate").write_text(
        "\n".join([*options, f"generate {run['process']}", "output run -nojpeg\n"])
    )
    (folder / "launch").write_text("\n".join([*options, "launch run", "0", *settings, "0\n"]))
    cpu_seconds([mg5, "generate"], folder)
    seconds, output = cpu_seconds([mg5, "launch"], folder)
    if not (found := re.findall(r"Cross-section :\s+(\S+)", output)):
        sys.exit(output)
    return seconds, float(found[-1])


def time_partonic(name, folder):
    physics = reference_job(name)
    job = partonic.Job(
        process=physics.processes,
        cuts=physics.cuts,
        beams={"energy": physics.beams.energy},
        scales={"renormalisation": physics.renormalisation, "factorisation": physics.factorisation},
        events={"count": 10_000},
    )
    (folder / "job.toml").write_text(job.to_toml())
    command = [sys.executable, "-m", "partonic", "run", "job.toml", "--device=cpu", "--workers=1"]
    seconds, _ = cpu_seconds(command, folder, PARTONIC_CACHE=str(folder / "cache"))
    return seconds, partonic.Result.load(folder / "out").cross_section


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("mg5", type=os.path.abspath)
    parser.add_argument("runs", nargs="*", default=list(RUNS), metavar="RUN", help=", ".join(RUNS))
    arguments = parser.parse_args()
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    print(f"{'':13} madevent  Partonic  allowed   pb (madevent, Partonic)")
    for name in arguments.runs:
        with tempfile.TemporaryDirectory() as folder:
            theirs, their_pb = time_madevent(arguments.mg5, RUNS[name], Path(folder))
            ours, our_pb = time_partonic(name, Path(folder))
        times = f"{theirs:6.1f} s {ours:7.1f} s {max(15, theirs / 2):6.1f} s"
        print(f"{name:13} {times}   {their_pb:.4g}, {our_pb:.4g}", flush=True)


if __name__ == "__main__":
    main()
