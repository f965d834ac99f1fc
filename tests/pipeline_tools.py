"""What the tests of the pipeline share."""

import itertools
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from partonic import Job, Result, run, storage
from partonic_kernels.model import format_param_card, load_model

JOBS = Path(__file__).parents[1] / "jobs"
PARTONIC = [sys.executable, "-m", "partonic"]
MUONS = {
    "process": "e+ e- > mu+ mu-",
    "beams": {"energy": [500, 500]},
    "cuts": ["pt(l) > 10", "abs(eta(l)) < 2.5"],
    "integration": {"points": 200_003, "chunk_points": 4096},
    "histograms": [{"name": "eta", "observable": "eta(mu-)", "bins": 10, "range": [-2, 2]}],
}
MUONS_PB = 0.104262
"""The textbook formula, integrated inside those cuts."""


def muons(**changes):
    return Job(**MUONS).replace(**changes)


def lasting(seconds, **changes):
    """A job that takes one worker about so long: a small chunk costs a millisecond on any device."""
    return muons(integration={"points": seconds * 1000 * 4096}, **changes)


def card(**parameters):
    return format_param_card(load_model(parameters=parameters))


def job_file(job, path):
    path.write_text(job.to_toml(), encoding="utf-8")
    return path


def environment():
    """In which a shell finds this installation's `partonic` and `python`."""
    return os.environ | {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}


def partonic(*arguments, **options):
    command = [*PARTONIC, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, check=False, **options)


def bits(result):
    """All of a result that must not depend on how it was run."""
    result = result if isinstance(result, Result) else Result.load(result)
    histograms = {name: h.view(flow=True).tobytes() for name, h in result.histograms.items()}
    events = result.events and [
        path.read_bytes()
        for path in (sorted(result.events.iterdir()) if result.events.is_dir() else [result.events])
    ]
    return result.cross_section, result.error, result.points, histograms, events


def files(folder):
    return {
        path: (path.stat().st_mtime_ns, path.read_bytes()) for path in folder.rglob("*") if path.is_file()
    }


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)
    return value


def saved_chunks(output):
    """The chunks of the integration in a folder's checkpoint."""
    path = output / "checkpoint" / "checkpoint.npz"
    return storage.load(path).integration.chunks if path.exists() else 0


def summary(output):
    return json.loads((output / "summary.json").read_text())


def drive(job, output, scheduler, die_in_write=None):
    """A driver for another process. It may kill itself in the middle of a write of its checkpoint."""
    writes, savez = itertools.count(), np.savez

    def savez_or_die(file, *arrays, **named):
        if next(writes) == die_in_write:
            file.write(b"PK")
            file.flush()
            os.kill(os.getpid(), signal.SIGKILL)
        savez(file, *arrays, **named)

    np.savez = savez_or_die
    run(job, output=output, scheduler=scheduler)
