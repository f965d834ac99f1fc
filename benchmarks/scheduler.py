"""The scheduler's limit, and the memory of a long run, with stand-in tasks that only sleep.

python benchmarks/scheduler.py limit tasks per second when they take no time python benchmarks/scheduler.py
memory driver, scheduler and worker memory from 1e3 to 1e5 chunks, 4 to a task python benchmarks/scheduler.py
scale the efficiency of 1,000 stand-in GPUs
"""

import argparse
import time
from dataclasses import dataclass

import dask.config
import numpy as np
import psutil
from distributed import Client, LocalCluster

from partonic.cluster import WORKER_CONFIG
from partonic.dispatch import Dispatcher, Reduction
from partonic.tree import Ledger

TALLY = 1000
"""Numbers in a stand-in tally: five histograms of 100 bins."""


@dataclass
class Sleep:
    seconds: float

    def __call__(self, span):
        time.sleep(self.seconds * span.size)
        return np.full(TALLY, float(span.size))


def reduce(client, chunks, seconds, most_chunks, tick=lambda timings: None):
    """The wall time of a reduction."""
    reduction = Reduction("sample", Sleep(seconds), np.add, lambda ledger: chunks, most_chunks)
    start = time.perf_counter()
    for ledger in Dispatcher(client, "cpu", tick).reduce(reduction, Ledger()):
        last = ledger
    assert last.total(np.add)[0] == chunks
    return time.perf_counter() - start


def limit(client, arguments):
    reduce(client, 100, 0, 1)
    before = time.process_time()
    wall = reduce(client, 4000, 0, 1)
    busy = time.process_time() - before
    print(f"{4000 / wall:.0f} tasks/s, with their merges")
    print(f"{1000 * busy / 4000:.2f} ms of CPU per task in the process of the scheduler and the driver")


def memory(client, arguments):
    print("  chunks  driver and scheduler  worker  most tasks on the scheduler")
    for chunks in (1000, 10_000, arguments.chunks):
        tasks = [0]

        def tick(timings, tasks=tasks):
            tasks[0] = max(tasks[0], len(client.cluster.scheduler.tasks))

        reduce(client, chunks, 0, 4, tick)
        worker = max(client.run(lambda: psutil.Process().memory_info().rss).values())
        driver = psutil.Process().memory_info().rss
        print(f"{chunks:8} {driver / 1e6:18.0f} MB {worker / 1e6:4.0f} MB {tasks[0]:8}")


def scale(client, arguments):
    threads, seconds = sum(client.nthreads().values()), 0.05
    chunks = int(threads * arguments.seconds / seconds)
    marks = []

    def tick(timings):
        marks.append((time.perf_counter(), sum(timing.chunks for timing in timings)))

    before = time.process_time()
    wall = reduce(client, chunks, seconds, 1 << 20, tick)
    times, done = np.transpose(marks)
    middle = (times > times[0] + wall / 4) & (times < times[0] + 3 * wall / 4)
    print(f"{threads} stand-in GPUs, {chunks} chunks of {seconds} s, {wall:.1f} s")
    print(f"efficiency {arguments.seconds / wall:.1%} in all")
    print(f"efficiency {done[middle].sum() * seconds / threads / (wall / 2):.1%} in the middle half")
    print(f"scheduler and driver busy {(time.process_time() - before) / wall:.0%} of one core")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=("limit", "memory", "scale"))
    parser.add_argument("--workers", type=int, default=2, help="processes")
    parser.add_argument("--gpus", type=int, default=1000, help="for scale: threads in all")
    parser.add_argument("--seconds", type=float, default=120, help="for scale: the work of each thread")
    parser.add_argument("--chunks", type=int, default=100_000, help="for memory: the longest run")
    arguments = parser.parse_args()
    threads = arguments.gpus // arguments.workers if arguments.measure == "scale" else 1
    options = {
        "n_workers": arguments.workers,
        "threads_per_worker": threads,
        "dashboard_address": "127.0.0.1:0",
    }
    with dask.config.set(WORKER_CONFIG), LocalCluster(**options) as cluster, Client(cluster) as client:
        globals()[arguments.measure](client, arguments)
