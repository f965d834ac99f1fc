import ipaddress
import json
import os
import subprocess
import sys

import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster, get_task_stream
from distributed.utils import key_split

from partonic import InputError, Job, Result, merge, run
from partonic.cluster import connect
from pipeline_tools import JOBS, MUONS, MUONS_PB, bits, files, job_file, muons, partonic, summary

TO_AN_ERROR = {"relative_error": 5e-5, "chunk_points": 1024}


def test_the_cross_section_and_histogram_are_the_textbook_ones(client, tmp_path):
    result = run(muons(), client, tmp_path)
    assert result.cross_section == pytest.approx(MUONS_PB, abs=3 * result.error + 1e-4 * MUONS_PB)
    assert result.histograms["eta"].values(flow=True).sum() == pytest.approx(result.cross_section, rel=1e-9)
    assert (result.points, result.summary["points_resumed"]) == (200_003, 0)
    assert bits(Result.load(tmp_path)) == bits(result)
    assert (tmp_path / "plots" / "eta.png").read_bytes().startswith(b"\x89PNG")


def test_one_two_and_three_workers_give_the_same_bits(client, device, tmp_path):
    jobs = [muons(), muons(integration=TO_AN_ERROR, events={"count": 40_000})]
    expected = [bits(run(job, client, tmp_path / f"2-{number}")) for number, job in enumerate(jobs)]
    for workers in (1, 3):
        with connect(device=device, workers=workers) as other:
            assert len(other.nthreads()) == workers
            for number, job in enumerate(jobs):
                assert bits(run(job, other, tmp_path / f"{workers}-{number}")) == expected[number]


def test_threads_in_the_callers_own_cluster_give_the_same_bits(client, device):
    options = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=3, **options) as cluster, Client(cluster) as own:
        assert bits(run(muons(), own, device=device)) == bits(run(muons(), client))
        assert own.status == "running"


def test_both_workers_sample_and_the_merges_run_on_workers(client):
    with get_task_stream(client) as stream:
        run(muons(integration={"points": 2_000_000}), client)
    workers = {}
    for task in stream.data:
        workers.setdefault(key_split(task["key"]), set()).add(task["worker"])
    assert {"train", "adapt", "sample", "merge"} <= set(workers)
    assert len(workers["sample"]) == 2


def test_a_run_stops_when_its_error_is_reached(client):
    result = run(muons(integration=TO_AN_ERROR), client)
    assert 0.85 * 5e-5 < result.error / result.cross_section <= 5e-5


def test_the_size_of_a_chunk_does_not_move_the_result(client):
    results = [run(muons(integration={"points": 20_000, "chunk_points": n}), client) for n in (31, 32, 16385)]
    for result in results:
        assert result.points == 20_000
        assert result.cross_section == pytest.approx(MUONS_PB, abs=4 * result.error + 1e-4 * MUONS_PB)


def test_a_finished_job_is_left_as_it_is_and_another_is_refused(client, tmp_path):
    first = run(muons(), client, tmp_path)
    before = files(tmp_path)
    assert bits(run(muons(), output=tmp_path)) == bits(first)
    for change, key in [
        ({"seed": 2}, "seed"),
        ({"cuts": [], "process": "e+ e- > t t~", "histograms": []}, "differs in process"),
        ({"beams": {"energy": [400, 400]}}, "beams.energy"),
        ({"histograms": []}, "histograms"),
        ({"integration": {"points": 1000}}, "integration.points"),
        ({"integration": {"relative_error": 0.1}}, "integration.relative_error"),
    ]:
        with pytest.raises(InputError, match=key):
            run(muons(**change), client, tmp_path)
    assert files(tmp_path) == before


def test_the_results_of_something_else_are_not_replaced(client, tmp_path):
    (tmp_path / "events.lhe.gz").write_text("mine")
    with pytest.raises(InputError, match=r"already holds events\.lhe\.gz"):
        run(muons(), client, tmp_path)
    assert list(tmp_path.iterdir()) == [tmp_path / "events.lhe.gz"]


def test_a_job_that_no_point_passes_fails_and_leaves_the_folder_to_the_mended_job(client, tmp_path):
    hopeless = muons(cuts=["pt(mu-) - pt(mu+) > 1"])
    with pytest.raises(InputError, match="passes the cuts"):
        run(hopeless, client, tmp_path)
    assert run(muons(), client, tmp_path).points == 200_003


@pytest.mark.parametrize(
    ("short", "long"),
    [
        ({"points": 50_001}, {"points": 300_007}),
        ({"relative_error": 1e-3}, {"relative_error": 5e-5}),
        ({"relative_error": 1e-3}, {"points": 300_007}),
    ],
)
def test_an_extended_run_is_the_longer_run(client, tmp_path, short, long):
    first = run(muons(integration=short), client, tmp_path)
    extended = run(muons(integration=long), client, tmp_path)
    assert bits(extended) == bits(run(muons(integration=long), client))
    assert extended.summary["points_resumed"] == first.points // 4096 * 4096
    assert "training" not in extended.summary["seconds"]


def test_seeds_merge_and_the_same_seed_twice_is_refused(client, tmp_path):
    a = run(muons(seed=7), client, tmp_path / "a")
    b = run(muons(seed=2**32 + 7, integration={"points": 100_000}), client, tmp_path / "b")
    merged = merge([a.output, b.output], output=tmp_path / "ab")
    share = 200_003 / 300_003
    assert merged.points == 300_003
    assert merged.cross_section == pytest.approx(
        share * a.cross_section + (1 - share) * b.cross_section, rel=1e-14
    )
    assert merged.error == pytest.approx(np.hypot(share * a.error, (1 - share) * b.error), rel=1e-14)
    variances = [result.histograms["eta"].variances() for result in (a, b, merged)]
    assert variances[2] == pytest.approx(share**2 * variances[0] + (1 - share) ** 2 * variances[1], rel=1e-14)
    assert bits(merge([b.output, a.output])) == bits(Result.load(tmp_path / "ab"))
    with pytest.raises(InputError, match="both have seed 7"):
        merge([merged.output, a.output])
    other = run(muons(seed=3, cuts=["pt(l) > 20"]), client, tmp_path / "c")
    with pytest.raises(InputError, match="differ in cuts"):
        merge([a.output, other.output])


def test_a_users_function_is_a_cut_and_an_observable(client):
    def eta(event):
        return event["mu-"][0].eta

    cuts = [lambda event: event["mu-"][0].pt > 10, "abs(eta(l)) < 2.5"]
    result = run(muons(cuts=cuts, histograms=[MUONS["histograms"][0] | {"observable": eta}]), client)
    written = run(muons(), client).histograms["eta"]
    difference = result.histograms["eta"].values() - written.values()
    assert (abs(difference) < 6 * np.sqrt(written.variances())).all()


def test_everything_local_listens_on_loopback(client):
    run(muons(), client)
    processes = [psutil.Process(), *map(psutil.Process, client.run(os.getpid).values())]
    listening = [c.laddr.ip for p in processes for c in p.net_connections() if c.status == "LISTEN"]
    assert len(listening) >= 6
    assert all(ipaddress.ip_address(address).is_loopback for address in listening)


@pytest.mark.parametrize("way", ["script", "stdin"])
def test_a_script_needs_no_main_guard(tmp_path, way):
    text = f"""
import partonic
print("once")
job = partonic.Job(**{MUONS | {"histograms": []}!r}).replace(cuts=[lambda event: event["mu-"][0].pt > 10])
print(partonic.run(job, workers=1).points)
"""
    (tmp_path / "script.py").write_text(text)
    command = [sys.executable, tmp_path / "script.py" if way == "script" else "-"]
    done = subprocess.run(command, input=text, capture_output=True, text=True, timeout=200, check=False)
    assert (done.stdout.split(), done.stderr) == (["once", "200003"], "")


def test_the_main_job_from_the_command_line(tmp_path, device):
    example = partonic("example").stdout
    assert example == (JOBS / "ttbar_jet.toml").read_text()
    done = partonic("run", JOBS / "ttbar_jet.toml", "--output", tmp_path, "--device", device)
    assert done.returncode == 0, done.stderr
    assert "dashboard: http://127.0.0.1:" in done.stderr
    assert "100%" in done.stderr
    facts = json.loads((tmp_path / "summary.json").read_text())
    assert facts["error_pb"] <= 1e-3 * facts["cross_section_pb"]
    assert f"{facts['cross_section_pb']:.1f}"[:-2] in done.stdout
    names = {histogram.name for histogram in Job.load(JOBS / "ttbar_jet.toml").histograms}
    assert {path.stem for path in (tmp_path / "plots").iterdir()} == names
    assert "finished" in partonic("status", tmp_path).stdout


def test_one_core_and_no_visible_gpu_are_enough(tmp_path):
    job, core = job_file(muons(histograms=[]), tmp_path / "job.toml"), min(os.sched_getaffinity(0))
    command = [
        "taskset",
        "-c",
        str(core),
        sys.executable,
        "-m",
        "partonic",
        "run",
        job,
        "-o",
        tmp_path / "out",
    ]
    subprocess.run(command, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}, capture_output=True, check=True)
    assert summary(tmp_path / "out")["points"] == 200_003


def test_a_wrong_job_ends_with_one_line_before_any_work(tmp_path):
    (tmp_path / "job.toml").write_text('process = "p p > t t~"\ncutz = []')
    done = partonic("run", tmp_path / "job.toml", "--output", tmp_path / "out")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr == f"partonic: error: {tmp_path}/job.toml: unknown key 'cutz'; did you mean 'cuts'?\n"
    assert not (tmp_path / "out").exists()


def test_importing_and_asking_for_help_load_nothing_heavy():
    code = "import sys, partonic.cli; print({'numpy', 'dask', 'cupy', 'ctypes'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_info_names_the_devices_the_cache_and_slurm():
    done = partonic("info")
    assert done.returncode == 0, done.stderr
    assert {"CPU", "GPU", "Slurm", "kernel"} <= {line.split()[0] for line in done.stdout.splitlines()}
