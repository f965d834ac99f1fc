"""Each disturbed run must end with the bits of an undisturbed one."""

import multiprocessing
import os
import random
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import dask.config
import pytest
from distributed import Client, LocalCluster

from partonic import InputError, PartonicError, run
from partonic.cluster import connect
from partonic.dispatch import Dispatcher, Reduction
from partonic.folder import Folder
from partonic.targets import exactly
from partonic.tree import Ledger
from pipeline_tools import (
    PARTONIC,
    bits,
    card,
    drive,
    job_file,
    lasting,
    muons,
    partonic,
    saved_chunks,
    summary,
    wait_for,
)


@pytest.fixture(scope="module")
def undisturbed(client, tmp_path_factory):
    job = lasting(10, events={"count": 50_000})
    return job, bits(run(job, client, tmp_path_factory.mktemp("undisturbed")))


def test_one_worker_and_then_all_are_killed_in_the_middle_of_a_chunk(undisturbed, device, tmp_path):
    job, expected = undisturbed
    with connect(device=device, workers=2) as client, ThreadPoolExecutor() as pool:
        first, second = client.run(os.getpid).values()
        result = pool.submit(run, job, client, tmp_path, device=device)
        wait_for(lambda: saved_chunks(tmp_path))
        os.kill(first, signal.SIGKILL)
        chunks = saved_chunks(tmp_path)
        wait_for(lambda: saved_chunks(tmp_path) > chunks)
        assert not result.done()
        for nanny in client.cluster.workers.values():
            with suppress(ProcessLookupError, TypeError):
                os.kill(nanny.pid, signal.SIGKILL)
        assert bits(result.result()) == expected
        assert not {first, second} & set(client.run(os.getpid).values())


RESTARTS = """
import os, signal, time
from partonic.cluster import local_cluster

with local_cluster("cpu", 1) as cluster:
    (nanny,) = cluster.workers.values()
    pid = nanny.pid
    for _ in range(4):
        os.kill(killed := pid, signal.SIGKILL)
        while (pid := nanny.pid) in (None, killed):
            time.sleep(0.001)
    while not cluster.scheduler.workers:
        time.sleep(0.05)
"""


def test_a_cluster_closes_after_workers_died_as_they_started():
    subprocess.run([sys.executable, "-c", RESTARTS], timeout=120, check=True)


def test_a_job_that_crashes_every_worker_ends_the_run():
    def crash(span):
        os.kill(os.getpid(), signal.SIGKILL)

    with connect(device="cpu", workers=2) as client, pytest.raises(PartonicError, match="workers keep dying"):
        list(Dispatcher(client, "cpu", len).reduce(Reduction("sample", crash, max, exactly(1000)), Ledger()))


def test_workers_that_live_for_seconds(undisturbed, device, tmp_path):
    job, expected = undisturbed
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    options |= {"lifetime": "5s", "lifetime_restart": True}
    # With this, Dask closes the nanny during its worker's first restart.
    impatient = dask.config.set({"distributed.deploy.lost-worker-timeout": "50ms"})
    with (
        impatient,
        LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        assert bits(run(job, client, tmp_path, device=device)) == expected
        assert any(event["action"] == "remove-worker" for _, event in client.get_events("all"))


def test_the_driver_is_killed_at_twenty_moments(undisturbed, client, tmp_path):
    job, expected = undisturbed
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["pipeline_tools", "partonic.event_files", "partonic.formats.plots"])
    rng, kills, output = random.Random(1), 0, tmp_path / "0"
    while kills < 20:
        in_write = rng.randrange(2) if kills % 4 == 3 else None
        driver = context.Process(target=drive, args=(job, output, client.scheduler.address, in_write))
        driver.start()
        driver.join(rng.uniform(0.1, 2.5) if in_write is None else 120)
        driver.kill()
        driver.join()
        if driver.exitcode == 0:
            assert bits(output) == expected
            output = output.with_name(str(int(output.name) + 1))
        else:
            assert driver.exitcode == -signal.SIGKILL
            kills += 1
    assert bits(run(job, client, output)) == expected
    assert any(summary(folder)["points_resumed"] for folder in tmp_path.iterdir())
    assert not list(output.rglob(".partial-*"))


def test_ctrl_c_saves_and_any_number_of_workers_resumes(undisturbed, client, device, tmp_path):
    job, expected = undisturbed
    arguments = [
        "run",
        job_file(job, tmp_path / "job.toml"),
        "-o",
        output := tmp_path / "out",
        "--device",
        device,
    ]
    command = [*PARTONIC, *arguments, "--workers", "1", "--quiet"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as driver:
        wait_for(lambda: saved_chunks(output))
        with pytest.raises(InputError, match="another run is writing"):
            run(job, client, output)
        os.killpg(driver.pid, signal.SIGINT)
        assert driver.communicate()[1] == "partonic: stopped; run the same command again to resume\n"
    assert driver.returncode == 130
    assert "stopped" in partonic("status", output).stdout
    chunks = saved_chunks(output)
    assert partonic(*arguments, "--scheduler", client.scheduler.address).returncode == 0
    assert bits(output) == expected
    assert summary(output)["points_resumed"] == chunks * 4096


@pytest.fixture
def small_disk(tmp_path):
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=40m", "none", tmp_path], capture_output=True
    ).returncode:
        pytest.skip("cannot mount a small file system")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_a_full_disk_stops_the_run_which_resumes_once_it_is_freed(undisturbed, client, small_disk):
    job, expected = undisturbed
    output, ballast = small_disk / "out", small_disk / "ballast"

    def fill():
        wait_for(lambda: saved_chunks(output))
        with suppress(OSError), ballast.open("wb", buffering=0) as file:
            while True:
                file.write(bytes(1 << 16))

    filler = threading.Thread(target=fill)
    filler.start()
    with pytest.raises(PartonicError, match=r"No space left on device.*run the same command again"):
        run(job, client, output)
    filler.join()
    # Now there is room for the checkpoint, but not for the events.
    os.truncate(ballast, 35 << 20)
    with pytest.raises(PartonicError, match="No space left on device"):
        run(job, client, output)
    assert not (output / "events.lhe.gz").exists()
    ballast.unlink()
    assert bits(run(job, client, output)) == expected


def test_a_damaged_checkpoint_is_found(client, tmp_path, caplog):
    caplog.set_level("WARNING")
    expected = bits(run(muons(), client, tmp_path))
    folder = Folder(tmp_path)
    folder.summary.unlink()
    content = bytearray(folder.checkpoint.read_bytes())
    content[len(content) // 2] ^= 1
    folder.checkpoint.write_bytes(content)
    result = run(muons(), client, tmp_path)
    assert "checkpoint.npz is damaged" in caplog.text
    assert (bits(result), result.summary["points_resumed"]) == (expected, 0)


def test_a_card_that_changes_under_a_run_is_noticed(client, tmp_path):
    (tmp_path / "card.dat").write_text(card(MZ=91))
    job = muons(param_card=tmp_path / "card.dat")
    first = run(job, client, tmp_path / "out")
    (tmp_path / "card.dat").write_text(card(MZ=95))
    with pytest.raises(InputError, match="differs in param_card"):
        run(job, client, tmp_path / "out")
    assert abs(run(job, client).cross_section - first.cross_section) > 10 * first.error
