"""Against the real daemons that .ci/slurm starts. Their GPUs are fakes, so the workers use the CPU."""

import fcntl
import os
import re
import ssl
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from distributed import Client, LocalCluster, Security

from manual_tools import blocks
from partonic import InputError, PartonicError, run, slurm_cluster
from partonic.cluster import connect
from partonic.slurm.commands import queued, slurm
from partonic.slurm.network import new_key, security
from partonic.slurm.request import Request
from pipeline_tools import (
    JOBS,
    bits,
    card,
    environment,
    job_file,
    lasting,
    muons,
    partonic,
    saved_chunks,
    summary,
    wait_for,
)

CONFIGURATION = Path(os.environ.get("SLURM_CONF", "/nonexistent"))
needs_slurm = pytest.mark.skipif(
    not (CONFIGURATION.is_file() and "ClusterName=partonic-test" in CONFIGURATION.read_text()),
    reason="no test Slurm: export SLURM_CONF=$(.ci/slurm start)",
)
AWKWARD = """a b'c"d$(touch x);#%j"""


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    (path := tmp_path_factory.mktemp("card") / "card.dat").write_text(card(MZ=91))
    with connect(device="cpu", workers=2) as client:
        job = lasting(30, events={"count": 1000}, param_card=path)
        return job, bits(run(job, client, tmp_path_factory.mktemp("undisturbed"), device="cpu"))


@pytest.fixture
def empty_queue():
    """Tests in other processes wait their turn."""
    with CONFIGURATION.open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
        slurm("scancel", "--partition=main")
        wait_for(lambda: not slurm("squeue", "--noheader"))


def submit(job, output, *options):
    done = partonic(
        "submit", job_file(job, output.parent / "job.toml"), "-o", output, *options, cwd=output.parent
    )
    assert done.returncode == 0, done.stderr
    return re.match(r"Submitted batch job (\d+)", done.stdout)[1], done.stdout


def release(job_id):
    """Slurm holds a requeued job for two minutes."""
    wait_for(lambda: queued(job_id)[0] == "PENDING")
    slurm("scontrol", "update", f"JobId={job_id}", "StartTime=now")


@needs_slurm
@pytest.mark.usefixtures("empty_queue")
def test_a_submitted_run_is_secure_survives_a_requeue_and_its_time_limit(undisturbed, tmp_path):
    job, expected = undisturbed
    output = tmp_path / AWKWARD
    job_id, printed = submit(
        job, output, "--gpus", 2, "--partition", "main", "--time", "1:00:00", "--device", "cpu"
    )
    port = int(re.search(r"ssh -N -L 8787:127\.0\.0\.1:(\d+) ", printed)[1])
    wait_for(lambda: saved_chunks(output))
    log = output / "slurm" / f"{job_id}.log"
    address = re.search(r"scheduler: (\S+)", log.read_text())[1]
    (key,) = output.glob("slurm/*.pem")
    assert stat.S_IMODE(key.stat().st_mode) == 0o600
    with Client(address, security=security(key), set_as_default=False) as client:
        client.wait_for_workers(2)
        assert sorted(client.run(os.getenv, "CUDA_VISIBLE_DEVICES").values()) == ["0", "1"]
        pids = [*client.run(os.getpid).values(), client.run_on_scheduler(os.getpid)]
    listening = [
        c.laddr for pid in pids for c in psutil.Process(pid).net_connections() if c.status == "LISTEN"
    ]
    assert {place.ip for place in listening} == {"127.0.0.1"}
    assert port in {place.port for place in listening}

    slurm("scontrol", "requeue", job_id)
    release(job_id)
    chunks = saved_chunks(output)
    wait_for(lambda: saved_chunks(output) > chunks)
    slurm("scancel", "--batch", "--signal=USR1", job_id)
    wait_for(lambda: queued(job_id)[0] == "PENDING")
    assert re.search(rf"state +queued\nSlurm job +{job_id}: PENDING", partonic("status", output).stdout)
    assert "already at work" in partonic("submit", tmp_path / "job.toml", "-o", output, "--gpus", 1).stderr
    chunks = saved_chunks(output)
    release(job_id)
    wait_for(lambda: not queued(job_id))

    assert "JobState=COMPLETED" in slurm("scontrol", "show", "job", job_id), log.read_text()
    assert "going back into the queue" in log.read_text()
    assert bits(output) == expected
    assert summary(output)["points_resumed"] == chunks * 4096
    assert not list(output.glob("slurm/*.pem"))
    assert {path.name for path in tmp_path.iterdir()} == {AWKWARD, "job.toml"}


@needs_slurm
@pytest.mark.usefixtures("empty_queue")
def test_the_example_script_submits_to_a_cpu_partition(tmp_path):
    command = [JOBS / "submit.sh", "--workers", "2"]
    subprocess.run(command, cwd=tmp_path, env=environment(), capture_output=True, check=True)
    wait_for(lambda: not slurm("squeue", "--noheader"))
    assert summary(tmp_path / "out")["error_pb"] <= 1e-3 * summary(tmp_path / "out")["cross_section_pb"]


@needs_slurm
@pytest.mark.usefixtures("empty_queue")
def test_workers_that_cannot_start_end_the_job_with_the_cause(tmp_path, monkeypatch):
    job_id, _ = submit(muons(), tmp_path / "out", "--gpus", 1, "--device", "cuda")
    wait_for(lambda: not queued(job_id))
    assert "JobState=FAILED" in slurm("scontrol", "show", "job", job_id)
    assert "no NVIDIA GPU is visible" in (tmp_path / "out" / "slurm" / f"{job_id}.log").read_text()


@needs_slurm
@pytest.mark.usefixtures("empty_queue")
def test_an_elastic_cluster_replaces_cancelled_and_retired_workers(undisturbed, tmp_path):
    job, expected = undisturbed
    folder, output = tmp_path / AWKWARD, tmp_path / "out"
    with (
        slurm_cluster(gpus=2, time="0:24", device="cpu", folder=folder) as cluster,
        Client(cluster, set_as_default=False) as client,
        ThreadPoolExecutor() as pool,
    ):
        assert cluster.scheduler_address.startswith("tls://")
        client.wait_for_workers(2, timeout=120)
        assert sorted(client.run(os.getenv, "CUDA_VISIBLE_DEVICES").values()) == ["0", "1"]
        cancelled, retired = client.run(os.getenv, "SLURM_JOB_ID").values()
        result = pool.submit(run, job, client, output, device="cpu")
        wait_for(lambda: saved_chunks(output))
        slurm("scancel", cancelled)
        assert bits(result.result()) == expected
        wait_for(lambda: not queued(retired))
        assert "JobState=COMPLETED" in slurm("scontrol", "show", "job", retired)
        wait_for(lambda: len(list(folder.glob("*.log"))) >= 4)
    wait_for(lambda: not slurm("squeue", "--noheader"))
    assert not list(folder.glob("*.pem"))


@needs_slurm
@pytest.mark.usefixtures("empty_queue")
def test_the_example_batch_script_and_python_scan_run(tmp_path):
    (tmp_path / "jobs").symlink_to(JOBS)
    options = {"cwd": tmp_path, "env": environment(), "capture_output": True, "check": True}
    subprocess.run(["sbatch", "jobs/one_node.sbatch"], **options)
    lines = subprocess.run([sys.executable, "jobs/elastic.py"], text=True, **options).stdout.splitlines()
    lighter, middle, heavier = (float(line.split()[2]) for line in lines)
    assert lighter > middle > heavier
    assert summary(tmp_path / "out")["job"]["process"] == ["p p > t t~ j"]


@needs_slurm
@pytest.mark.usefixtures("empty_queue")
def test_the_manuals_examples_run_on_this_small_cluster(tmp_path):
    def fitted(text):
        text = re.sub(r"(gpus[ =])\d+", r"\g<1>1", text)
        return re.sub(r'(partition[ =]"?)gpu', r"\1main", text)

    options = {"cwd": tmp_path, "env": environment(), "text": True, "check": True}
    commands = [line for line in blocks("clusters.md", "sh")[0].splitlines() if line.startswith("partonic")]
    subprocess.run(["bash", "-e"], input=fitted("\n".join(commands)), **options)
    wait_for((tmp_path / "out" / "summary.json").exists)
    (tmp_path / "out").rename(tmp_path / "submitted")
    subprocess.run([sys.executable, "-"], input=fitted(blocks("clusters.md", "python")[0]), **options)
    assert bits(tmp_path / "out") == bits(tmp_path / "submitted")


@needs_slurm
def test_slurms_refusal_is_passed_on(tmp_path):
    with pytest.raises(PartonicError, match=r"(?i)invalid partition"):
        slurm_cluster(workers=1, partition="nowhere", folder=tmp_path)
    done = partonic("submit", JOBS / "ttbar.toml", "-o", tmp_path / "out", "--gpus", 1, "-p", "nowhere")
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "nowhere" in done.stderr


def test_the_generated_worker_runs_a_job_under_tls_and_a_client_without_the_key_is_refused(
    client, device, tmp_path
):
    key, other = new_key(tmp_path), new_key(tmp_path)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with LocalCluster(n_workers=0, security=security(key), **options) as cluster:
        command = [*Request(gpus=1, device=device).worker_command(), cluster.scheduler_address, key]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as worker:
            try:
                with Client(cluster, set_as_default=False) as own:
                    own.wait_for_workers(1, timeout=120)
                    assert bits(run(muons(), own, device=device)) == bits(run(muons(), client))
            finally:
                worker.terminate()
        # One trusts the scheduler but has the wrong key; the other has no TLS.
        wrong = Security(tls_ca_file=str(key), tls_client_cert=str(other), tls_client_key=str(other))
        for scheme, credentials in (("tls", wrong), ("tcp", Security())):
            with pytest.raises((OSError, ssl.SSLError)):
                Client(cluster.scheduler_address.replace("tls", scheme), security=credentials, timeout=1)


def test_a_dry_run_prints_the_script_and_writes_nothing(tmp_path):
    done = partonic(
        "submit", JOBS / "ttbar.toml", "-o", tmp_path / "out", "--gpus", 16, "-A", "a b", "--dry-run"
    )
    for directive in (
        "ntasks=16",
        "gpus-per-task=1",
        "cpus-per-gpu=4",
        "mem-per-gpu=6G",
        "account='a b'",
        "requeue",
    ):
        assert f"#SBATCH --{directive}\n" in done.stdout
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("time", "seconds"),
    [("90", 5400), ("2:30", 150), ("1:02:03", 3723), ("2-1", 176400), ("1-0:30", 88200), ("1-1:1:1", 90061)],
)
def test_times_read_as_sbatch_reads_them(time, seconds):
    assert Request(gpus=1, time=time).seconds == seconds


@pytest.mark.parametrize(
    "keys",
    [{"gpus": 0}, {"workers": 2}, {"time": "2h"}, {"memory": "8"}, {"options": ["x"]}, {"account": "a\nb"}],
)
def test_a_wrong_request_is_refused(keys):
    with pytest.raises(InputError):
        Request(**{"gpus": 1} | keys).script("name", Path("logs"), [], "", ["true"])
