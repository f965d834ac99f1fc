"""dask-cuda's workers and local cluster, for any number of workers and any way of naming the GPUs."""

import os
from collections.abc import Iterable
from typing import Any

from partonic_kernels.errors import DeviceError

try:
    import pynvml
    from dask_cuda import CUDAWorker, LocalCUDACluster
    from dask_cuda.plugins import CPUAffinity
except ImportError as error:
    raise DeviceError(
        f"a GPU is present but dask-cuda is unusable ({error}): install Partonic with the extra that fits "
        "the driver, pip install '.[cuda13]' or '.[cuda12]', or ask for device 'cpu'"
    ) from None


def spell_out_visible_devices() -> None:
    """CUDA takes the start of a UUID for a GPU's name, but NVML, which Dask asks, needs all of it."""
    try:
        pynvml.nvmlInit()
        handles = map(pynvml.nvmlDeviceGetHandleByIndex, range(pynvml.nvmlDeviceGetCount()))
        uuids = [pynvml.nvmlDeviceGetUUID(handle) for handle in handles]
    except pynvml.NVMLError as error:
        raise DeviceError(
            f"a GPU is present but its driver does not answer ({error}): install the NVIDIA driver, "
            "or ask for device 'cpu'"
        ) from None
    if "CUDA_VISIBLE_DEVICES" not in os.environ:
        return
    names = []
    for name in filter(None, map(str.strip, os.environ["CUDA_VISIBLE_DEVICES"].split(","))):
        matches = [uuid for number, uuid in enumerate(uuids) if name == str(number) or uuid.startswith(name)]
        if len(matches) != 1 and not name.startswith("MIG-"):
            raise DeviceError(
                f"CUDA_VISIBLE_DEVICES has {name!r}, which is not one of the {len(uuids)} GPUs here"
            )
        names.append(matches[0] if name.startswith("GPU-") else name)
    os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(names)


def _stay_on_allowed_cores(plugins: Iterable[Any]) -> None:
    """dask-cuda moves a worker to the cores near its GPU, even those that taskset or Slurm withheld."""
    allowed = os.sched_getaffinity(0)
    for plugin in plugins:
        if isinstance(plugin, CPUAffinity):
            plugin.cores = allowed.intersection(plugin.cores) or allowed


class GpuCluster(LocalCUDACluster):  # type: ignore[misc]
    """Workers take the visible GPUs in turn."""

    worker_spec: dict[Any, Any]

    def __init__(self, **options: Any) -> None:
        spell_out_visible_devices()
        super().__init__(device_memory_limit=None, **options)

    def new_worker_spec(self) -> dict[int, Any]:
        specs, devices = self.worker_spec, self.cuda_visible_devices
        number = max(specs, default=-1) + 1
        # dask-cuda names a worker after its GPU, and takes one that has no worker yet.
        self.worker_spec = {device: None for device in devices if device != devices[number % len(devices)]}
        try:
            (spec,) = super().new_worker_spec().values()
        finally:
            self.worker_spec = specs
        _stay_on_allowed_cores(spec["options"]["plugins"])
        return {number: spec}


def gpu_worker(scheduler: str, **options: Any) -> Any:
    """dask-cuda's worker for each visible GPU. It must be made in a running event loop."""
    spell_out_visible_devices()
    worker = CUDAWorker(scheduler, device_memory_limit=None, **options)
    for nanny in worker.nannies:
        _stay_on_allowed_cores(nanny.worker_kwargs["plugins"])
    return worker
