"""`partonic.PDF`."""

import functools
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from partonic.arrays.inputs import is_lazy, real
from partonic_kernels.amplitude.batch import as_array
from partonic_kernels.analysis.arrays import backend_of
from partonic_kernels.errors import InputError
from partonic_kernels.sampling.pdf import evaluation, files
from partonic_kernels.sampling.pdf.densities import rules
from partonic_kernels.sampling.physics import DEFAULT_PDF


class PDF:
    """One member of an LHAPDF6 set, given by its name on LHAPDF_DATA_PATH or by its folder.

    Arguments are numbers or arrays that broadcast. Off the grid, values are extrapolated as the set asks.
    An x or Q that has no value is an error on the host, and gives NaN on a GPU, which is not waited for.
    """

    def __init__(self, name: str | os.PathLike[str] = DEFAULT_PDF, member: int = 0) -> None:
        self.folder, self.member = files.locate(name), member
        self._grid = files.read_members(self.folder, (member,))[0]
        self.flavours = self._grid.flavours
        rules(self._grid.info)

    def __repr__(self) -> str:
        return f"PDF({self.folder.name!r}, member={self.member})"

    def __reduce__(self) -> tuple[Callable[[Path, int], "PDF"], tuple[Path, int]]:
        return _shared_pdf, (self.folder, self.member)

    def xfxQ(self, pid: Any, x: Any, Q: Any) -> Any:
        """x f(x, Q), with Q in GeV. The gluon is 21 or 0, and a PDG code that the set lacks gives 0."""
        arrays = real(pid, "pid"), real(x, "x"), real(Q, "Q")
        if arrays[0].dtype.kind not in "iu":
            raise InputError(f"pid must be an integer PDG code, not {arrays[0].dtype}")
        return self._elementwise(evaluation.densities, arrays, ("pid", "x", "Q"))

    def alphasQ(self, Q: Any) -> Any:
        """The set's strong coupling, with Q in GeV."""
        return self._elementwise(evaluation.couplings, [real(Q, "Q")], ("Q",))

    def _elementwise(self, evaluate: Callable[..., Any], arrays: Sequence[Any], names: Sequence[str]) -> Any:
        if is_lazy(*arrays):
            import dask.array as da

            def chunk(*pieces: Any) -> Any:
                return self._elementwise(evaluate, [as_array(piece, "a chunk") for piece in pieces], names)

            return da.core.elemwise(chunk, *arrays, dtype=np.float64, name=evaluate.__name__)
        backend = backend_of(*arrays)
        try:
            shape = np.broadcast_shapes(*(array.shape for array in arrays))
        except ValueError:
            raise InputError(
                f"the shapes {' and '.join(str(a.shape) for a in arrays)} do not broadcast"
            ) from None
        xp, flat = backend.xp, []
        for array, name in zip(map(xp.asarray, arrays), names, strict=True):
            array = array if array.size == 1 else xp.broadcast_to(array, shape)
            flat.append(xp.ascontiguousarray(array, np.int32 if name == "pid" else np.float64).ravel())
        result = evaluate(backend, self._grid, *flat)
        if xp is np and (wrong := np.flatnonzero(np.isnan(result))).size:
            where = ", ".join(f"{n} = {a[wrong[0] % len(a)]:g}" for n, a in zip(names, flat, strict=True))
            raise InputError(f"{self!r} has no value at {where}")
        return result.reshape(shape)[()]


@functools.lru_cache(maxsize=128)
def _shared_pdf(folder: Path, member: int) -> PDF:
    """A worker reads a set once, however many tasks name it."""
    return PDF(folder, member)
