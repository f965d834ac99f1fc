"""Rates of writing, reading and reweighting event files, with pylhe's reading rate from the same run.

Reading is on one thread and by CPU time.

python benchmarks/event_files.py [--events N] [--device auto|cpu|cuda]
"""

import argparse
import importlib.util
import itertools
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from dask.system import CPU_COUNT

from partonic import Job, reweight
from partonic.event_files import SHARD_EVENTS
from partonic.formats.events import join, write_shard
from partonic.formats.header import Header
from partonic.formats.lhe_block import Block
from partonic.formats.lhe_file import LheFile
from partonic.identity import physics_of
from partonic.reweighting.streams import BLOCK_BYTES
from partonic_kernels.amplitude.examples import example_momenta
from partonic_kernels.backends import get_backend
from partonic_kernels.model import format_param_card, load_model
from partonic_kernels.sampling.events import EventBatch
from partonic_kernels.sampling.setup import prepare

MASSES = [0.0, 0.0, 173.0, 173.0]


def top_pairs(size: int) -> EventBatch:
    """g g > t t~ at random angles and boosts."""
    random = np.random.default_rng(0)
    momenta, rapidity = example_momenta(MASSES, 2, size, 600.0, 0), random.normal(size=(size, 1, 1))
    momenta[..., [0, 3]] = np.cosh(rapidity) * momenta[..., [0, 3]] + np.sinh(rapidity) * momenta[..., [3, 0]]
    scale = random.uniform(173, 500, size)

    def each(values: list, dtype: type) -> np.ndarray:
        return np.concatenate([np.array(values, dtype)] * size)

    return EventBatch(
        weight=np.full(size, 500.0),
        variations=np.empty((size, 0)),
        process=np.ones(size, np.int32),
        scale=scale,
        renormalisation_scale=scale,
        alpha_s=0.6 / np.log(scale),
        alpha_qed=np.full(size, 1 / 132.507),
        offsets=4 * np.arange(size + 1, dtype=np.int32),
        pdg=each([21, 21, 6, -6], np.int32),
        status=each([-1, -1, 1, 1], np.int8),
        mothers=each([[0, 0], [0, 0], [1, 2], [1, 2]], np.int8),
        colours=each([[501, 502], [502, 503], [501, 0], [0, 503]], np.int16),
        momenta=momenta.reshape(-1, 4),
        mass=each(MASSES, np.float64),
        spin=random.choice(np.array([-1, 1], np.int8), 4 * size),
    )


def rates(events: int, action: Callable[[], object]) -> str:
    """By the clock, and for each second of CPU time."""
    clock, cpu = time.perf_counter(), time.process_time()
    action()
    return f"{events / (time.perf_counter() - clock):9.2g} {events / (time.process_time() - cpu):9.2g}"


def write(path: Path, format: str, header: Header, batch: EventBatch, count: int) -> None:
    shards = [path.with_name(f"shard{number}") for number in range(count)]
    with ThreadPoolExecutor(CPU_COUNT) as pool:
        list(pool.map(lambda shard: write_shard(batch, shard, format, header), shards))
    join(shards, path, format, header)


def read(path: Path) -> float:
    start = time.process_time()
    with LheFile(path) as file:
        events = sum(len(Block(block).records.weight) for block in file.blocks(BLOCK_BYTES))
    return events / (time.process_time() - start)


def read_with_pylhe(path: Path) -> float:
    if not importlib.util.find_spec("pylhe"):
        return np.nan
    import pylhe

    start = time.process_time()
    events = sum(1 for _ in itertools.islice(pylhe.LHEFile.fromfile(path).events, 30_000))
    return events / (time.process_time() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1 << 19)
    parser.add_argument("--device", default="auto", help="for reweighting")
    arguments = parser.parse_args()
    header = Header.of(prepare(physics_of(Job(process="g g > t t~"))), "", [(500.0, 0.5)], 500.0)
    print(f"g g > t t~ on {get_backend('cpu').description}, {CPU_COUNT} cores, in events/s")
    columns = ("write", "per core", "reweight", "per core", "read", "pylhe")
    print("format  ", *(f"{column:>9}" for column in columns), " ratio")
    for format in SHARD_EVENTS:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            path, small, card = folder / f"events.{format}", folder / f"small.{format}", folder / "card.dat"
            card.write_text(format_param_card(load_model(parameters={"WT": 2.0})))
            batch = top_pairs(SHARD_EVENTS[format])
            shards = max(CPU_COUNT, arguments.events // len(batch))
            options = {"histograms": [], "device": arguments.device}
            write(small, format, header, batch, 1)
            reweight(small, card, folder / "warm", **options)
            writing = rates(shards * len(batch), partial(write, path, format, header, batch, shards))
            reweighting = rates(shards * len(batch), partial(reweight, path, card, folder / "out", **options))
            row = f"{format:8} {writing} {reweighting}"
            if format != "parquet":
                ours, theirs = read(path), read_with_pylhe(path)
                row += f" {ours:9.2g} {theirs:9.2g} {ours / theirs:6.1f}"
            print(row, flush=True)
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MiB")


if __name__ == "__main__":
    main()
