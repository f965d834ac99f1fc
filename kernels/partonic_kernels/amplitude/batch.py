"""The arrays of one call: checked, flattened, and brought to the device piece by piece."""

import math
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from partonic_kernels.backends import Backend
from partonic_kernels.errors import InputError

_DLPACK_CPU = (1, 3)  # ordinary and pinned host memory


def as_array(array: Any, name: str) -> Any:
    """A NumPy or CuPy array that shares the memory of `array`, if that has any."""
    cupy = sys.modules.get("cupy")
    if isinstance(array, np.ndarray) or (cupy is not None and isinstance(array, cupy.ndarray)):
        return array
    try:
        if not hasattr(array, "__dlpack_device__"):
            return np.asarray(array)
        if array.__dlpack_device__()[0] in _DLPACK_CPU:
            return np.from_dlpack(array)
        import cupy as device_arrays

        return device_arrays.from_dlpack(array)
    except (ValueError, BufferError, ImportError) as error:
        raise InputError(f"{name} cannot be read as an array: {error}") from error


def check_momenta(shape: tuple[int, ...], dtype: np.dtype[Any], legs: int) -> None:
    if shape[-2:] != (legs, 4):
        raise InputError(
            f"momenta must have the shape (..., {legs}, 4), as (E, px, py, pz) of each leg, not {shape}"
        )
    if dtype != np.float64:
        raise InputError(f"momenta must be float64, not {dtype}")


class Batch:
    """Results go where the momenta are: host momenta give NumPy arrays, device momenta CuPy arrays."""

    def __init__(self, momenta: Any, legs: int, backend: Backend) -> None:
        self.backend = backend
        momenta = self._reachable(momenta, "momenta")
        check_momenta(momenta.shape, momenta.dtype, legs)
        self.on_host = isinstance(momenta, np.ndarray)
        self.xp = np if self.on_host else backend.xp
        self.is_copied = self.xp is not backend.xp
        self._unfetched: list[tuple[Any, Any]] = []
        self.shape = momenta.shape[:-2]
        self.size = math.prod(self.shape)
        self.momenta = momenta.reshape(self.size, legs, 4)
        if any(stride % 8 for stride in self.momenta.strides):
            self.momenta = self.momenta.copy()

    def _reachable(self, given: Any, name: str) -> Any:
        array = as_array(given, name)
        if not isinstance(array, np.ndarray):
            if self.backend.xp is np:
                raise InputError(f"{name} is on a GPU, but this matrix element was made for device 'cpu'")
            if array.device != self.backend.device:
                raise InputError(
                    f"{name} is on {array.device}, but this matrix element on {self.backend.device}"
                )
        return array

    def per_event(self, given: Any, name: str, kinds: str, bounds: tuple[float, float]) -> Any:
        """One value for each event, of one of NumPy's `kinds`. Checking floats on a device would wait."""
        array = self._reachable(given, name)
        if array.dtype.kind not in kinds:
            raise InputError(f"{name} must be {'real' if 'f' in kinds else 'integer'}, not {array.dtype}")
        if isinstance(array, np.ndarray) or "f" not in kinds:
            wrong = array[~((array >= bounds[0]) & (array <= bounds[1]))]
            if wrong.size:
                raise InputError(f"{name} must be from {bounds[0]} to {bounds[1]}, not {wrong[0]}")
        xp = np if isinstance(array, np.ndarray) else self.backend.xp
        try:
            return (array if array.shape == self.shape else xp.broadcast_to(array, self.shape)).reshape(
                self.size
            )
        except ValueError:
            raise InputError(
                f"{name} must be one number or have the shape {self.shape}, not {array.shape}"
            ) from None

    def check_out(self, given: Any) -> Any:
        out = self._reachable(given, "out")
        if not isinstance(out, self.xp.ndarray) or out.shape != self.shape or out.dtype != np.float64:
            raise InputError(
                f"out must be a float64 array of shape {self.shape}, on the same device as the momenta"
            )
        if isinstance(out, np.ndarray) and not out.flags.writeable:
            raise InputError("out is read-only")
        return out

    def pieces(self, length: int) -> Iterator[slice]:
        return (slice(start, min(start + length, self.size)) for start in range(0, self.size, length))

    def on_device(self, values: Any, piece: slice, dtype: type = np.float64) -> Any:
        xp = self.backend.xp
        return values if isinstance(values, float) else xp.ascontiguousarray(xp.asarray(values[piece]), dtype)

    def room(self, result: Any, piece: slice) -> Any:
        """Where a kernel writes a piece of a result, which `fetch` must follow."""
        if not self.is_copied:
            return result[piece]
        room = self.backend.xp.empty(result[piece].shape, result.dtype)
        self._unfetched.append((room, result[piece]))
        return room

    def fetch(self) -> None:
        while self._unfetched:
            room, target = self._unfetched.pop()
            room.get(out=target)
