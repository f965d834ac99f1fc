"""Telling what kind of array a caller gave."""

import sys
from typing import Any

import numpy as np

from partonic_kernels.amplitude.batch import as_array
from partonic_kernels.errors import InputError


def is_lazy(*arrays: Any) -> bool:
    """Whether any is a Dask array. Dask takes long to import, so only a caller that has one pays for it."""
    dask_array = sys.modules.get("dask.array")
    return dask_array is not None and any(isinstance(array, dask_array.Array) for array in arrays)


def real(given: Any, name: str) -> Any:
    array = given if is_lazy(given) else as_array(given, name)
    if array.dtype.kind not in "fiub":
        raise InputError(f"{name} must be real numbers, not {array.dtype}")
    if isinstance(array, np.ma.MaskedArray):
        raise InputError(f"{name} is a masked array; pass the entries that count, or fill the others")
    return array
