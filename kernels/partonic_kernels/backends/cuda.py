"""The CUDA back end, on CuPy. CuPy is imported only when a GPU is used, so rendering works without one."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partonic_kernels.backends import cuda_source, cuda_tally
from partonic_kernels.backends.base import Backend, Launcher, Program
from partonic_kernels.ir import Kernel

_NULL = np.uint64(0)
_THREADED_BYTES, _COPYING_THREADS = 1 << 24, 8
_PINNED_BYTES = 1 << 20
"""From this size on, a copy to the host goes to page-locked memory, which is several times as fast."""


class CudaBackend(Backend):
    """The GPU that is current when this is made. It must also be current when its kernels are launched."""

    name = "cuda"

    def __init__(self) -> None:
        import cupy

        self.xp = cupy
        self.device = cupy.cuda.Device()
        properties = cupy.cuda.runtime.getDeviceProperties(self.device.id)
        self.description = properties["name"].decode()
        self.shared_bytes = properties["sharedMemPerBlockOptin"]

    @staticmethod
    def _source(kernel: Kernel) -> str:
        return cuda_source.render(kernel)

    def load(self, program: Program) -> Launcher:
        from partonic_kernels.backends import nvrtc

        cupy, team, bins = self.xp, program.team, program.tally_bins
        with self.device:
            module = cupy.cuda.Module()
            tables = {name: cupy.asarray(table) for name, table in program.tables.items()}
            self.synchronize()  # other streams will read the tables; this also makes the context current
            module.load(nvrtc.cubin(program.source, f"sm_{self.device.compute_capability}"))
            function = module.get_function(f"partonic_{program.name}")
            shared = program.scratch_bytes * team.lanes if team else 0
            if bins:
                shared = cuda_tally.layout(bins, program.threads, 0).shared_bytes
            driver = cupy.cuda.driver
            driver.funcSetAttribute(
                function.ptr, driver.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared
            )

        def launch(size: int, /, **arguments: Any) -> Any:
            values = [
                argument.dtype.numpy.type(value)
                if argument.role == "scalar"
                else _NULL
                if value is None
                else np.uint64(value.data.ptr)
                for argument, value in program.ordered({**arguments, **tables})
            ]
            tally = None
            if bins:
                blocks, copies, _ = cuda_tally.layout(bins, program.threads, size)
                tally = cupy.zeros((copies, bins, 2))
            else:
                blocks = -(-size * team.copies // team.lanes) if team else -(-size // program.threads)
            if size:
                values = [np.int64(size), _NULL if tally is None else tally, *values]
                function((blocks,), (program.threads,), tuple(values), shared_mem=shared)
            return None if tally is None else tally.sum(axis=0)

        return launch

    def to_device(self, array: Any) -> Any:
        if not isinstance(array, np.ndarray) or array.nbytes < _THREADED_BYTES:
            return self.xp.asarray(array)
        import cupyx

        # One core copies far more slowly than the bus does.
        pinned = cupyx.empty_pinned(array.shape, array.dtype)
        with ThreadPoolExecutor(_COPYING_THREADS) as pool:
            list(pool.map(np.copyto, *(np.array_split(whole, _COPYING_THREADS) for whole in (pinned, array))))
        return self.xp.asarray(pinned, blocking=True)

    def to_host(self, array: Any) -> NDArray[Any]:
        if not isinstance(array, self.xp.ndarray) or array.nbytes < _PINNED_BYTES:
            return np.asarray(self.xp.asnumpy(array))
        import cupyx

        host: NDArray[Any] = cupyx.empty_pinned(array.shape, array.dtype)
        self.xp.ascontiguousarray(array).get(out=host)
        return host

    def synchronize(self) -> None:
        self.xp.cuda.get_current_stream().synchronize()
