import threading
import time
from collections import Counter

import pytest
from distributed import Client, LocalCluster, get_worker

from partonic.dispatch import Dispatcher, Reduction
from partonic.pace import FAN_IN, Pace, window
from partonic.tree import Ledger
from partonic_kernels.errors import DeviceError, InputError, PartonicError


@pytest.fixture
def client():
    options = {
        "processes": False,
        "protocol": "tcp",
        "host": "127.0.0.1",
        "dashboard_address": None,
        "silence_logs": 50,
    }
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=3, threads_per_worker=1, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def chunks_done(client, compute, chunks, tick=lambda timings: None):
    def work(span):
        compute()
        return list(range(*span))

    reduction = Reduction("sample", work, list.__add__, lambda ledger: chunks, most_chunks=1)
    *_, ledger = Dispatcher(client, "cpu", tick).reduce(reduction, Ledger())
    return ledger.total(list.__add__)


def names(client):
    return sorted(worker.name for worker in client.cluster.scheduler.workers.values())


def test_the_scheduler_holds_a_bounded_window_and_nothing_afterwards(client):
    tasks, sizes = client.cluster.scheduler.tasks, []
    assert chunks_done(client, lambda: None, 400, lambda _: sizes.append(len(tasks))) == list(range(400))
    # Blocks that were just released may still be there beside the ones that follow them.
    assert max(sizes) <= 2 * window(3) * (FAN_IN + 1) + 1
    deadline = time.monotonic() + 10
    while tasks and time.monotonic() < deadline:
        threading.Event().wait(0.01)
    assert not tasks


def test_faster_workers_take_more_chunks(client):
    timings = []
    chunks_done(client, lambda: time.sleep(0.3 * (get_worker().name == 0)), 120, timings.extend)
    counts = Counter(timing.worker for timing in timings)
    slow = counts.pop(client.cluster.workers[0].address, 0)
    assert slow < min(counts.values())


def test_a_device_fault_costs_that_worker_only(client, caplog):
    caplog.set_level("WARNING")

    def compute():
        if get_worker().name == 1:
            raise MemoryError("out of memory allocating 1 GB")

    assert chunks_done(client, compute, 100) == list(range(100))
    assert names(client) == [0, 2]
    assert "out of memory allocating 1 GB" in caplog.text


def test_a_fault_on_every_worker_ends_the_run_and_closes_none(client):
    def compute():
        raise MemoryError("out of memory allocating 1 TB")

    with pytest.raises(DeviceError, match=r"every worker .* allocating 1 TB"):
        chunks_done(client, compute, 10**9)
    assert names(client) == [0, 1, 2]


def test_an_error_of_the_job_ends_the_run_as_it_is(client):
    def compute():
        raise InputError("no such particle")

    with pytest.raises(InputError, match="no such particle"):
        chunks_done(client, compute, 10**9)


def test_a_scheduler_that_goes_away_ends_the_run(client):
    def close(timings):
        if timings:
            client.cluster.close()

    with pytest.raises(PartonicError, match="went away"):
        chunks_done(client, lambda: None, 10**9, close)


def test_tasks_grow_with_the_cluster_and_shrink_at_the_end():
    pace = Pace(most_chunks=1 << 20)
    assert pace.task_chunks(left=10**9, threads=1, elapsed=0) == 1
    pace.timings.append(0.05)
    assert pace.task_chunks(left=10**9, threads=1, elapsed=0) == 4
    assert pace.task_chunks(left=10**9, threads=1000, elapsed=0) == 64
    assert pace.task_chunks(left=1000, threads=1000, elapsed=0) == 32
