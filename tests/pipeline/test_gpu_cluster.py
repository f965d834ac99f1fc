"""dask-cuda's real cluster, on a stand-in for NVIDIA's management library that reports four GPUs."""

import json
import os
import subprocess
import sys

import pytest

from partonic.slurm.worker import own_gpu

pytest.importorskip("dask_cuda")

UUIDS = [
    f"GPU-{start}-aaaa-bbbb-cccc-0123456789ab" for start in ("00000000", "8932f937", "22222222", "33333333")
]
MIG = "MIG-41b3359c-e721-56e5-8009-12e5797ed514"

NVML = f"""
import types
UUIDS = {[*UUIDS, MIG]!r}

class NVMLError(Exception): pass

def nvmlDeviceGetHandleByUUID(uuid):
    if uuid.decode() not in UUIDS:
        raise NVMLError("not found")
    return UUIDS.index(uuid.decode())

nvmlDeviceGetCount = lambda: 4
nvmlDeviceGetHandleByIndex = int
nvmlDeviceGetUUID = UUIDS.__getitem__
nvmlDeviceIsMigDeviceHandle = lambda handle: handle == 4
nvmlDeviceGetCpuAffinity = lambda handle, size: [1 << 63]
nvmlDeviceGetMemoryInfo = lambda handle: types.SimpleNamespace(total=2**30, used=0)
nvmlDeviceGetUtilizationRates = lambda handle: types.SimpleNamespace(gpu=0)
nvmlDeviceGetName = lambda handle: "stand-in"
nvmlDeviceGetComputeRunningProcesses_v2 = lambda handle: []

def __getattr__(name):
    if name.startswith("__"):
        raise AttributeError(name)
    return NVMLError if name.startswith("NVMLError") else lambda *arguments: 0
"""

SCRIPT = """
import json, os, sys
from distributed import Client
import partonic.cluster

os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
partonic.cluster.resolve_device = lambda device: "cuda"
with partonic.cluster.connect(workers=json.loads(sys.argv[1])) as client:
    assert all(cores == os.sched_getaffinity(0) for cores in client.run(os.sched_getaffinity, 0).values())
    seen = client.run(os.getenv, "CUDA_VISIBLE_DEVICES").values()
    print(json.dumps(sorted(visible.split(",")[0] for visible in seen)))
"""


def start(tmp_path, visible, workers=None):
    (tmp_path / "pynvml.py").write_text(NVML)
    (tmp_path / "script.py").write_text(SCRIPT)
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": visible}
    command = [sys.executable, tmp_path / "script.py", json.dumps(workers)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=200, check=False)


@pytest.mark.parametrize(
    ("visible", "workers", "devices"),
    [("3,2", 3, ["2", "3", "3"]), (f"GPU-8932f937,{MIG}", None, [UUIDS[1], MIG])],
)
def test_workers_take_the_visible_gpus_in_turn_and_stay_on_their_one_core(
    tmp_path, visible, workers, devices
):
    done = start(tmp_path, visible, workers)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == devices


def test_a_gpu_that_is_not_there_is_named(tmp_path):
    assert "CUDA_VISIBLE_DEVICES has '7', which is not one of the 4 GPUs" in start(tmp_path, "7").stderr


def test_a_slurm_task_that_sees_every_gpu_picks_its_own():
    assert [own_gpu("4,5,6", task) for task in range(3)] == ["4", "5", "6"]
    assert own_gpu("5", 1) == "5"
