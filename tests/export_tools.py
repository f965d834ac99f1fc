"""A host program for exported libraries, in ctypes. Its keys are numbered as in madspace's umami.h."""

import ctypes
import functools
import shutil
import tempfile
from ctypes import byref, c_double, c_int, c_size_t, c_void_p

import numpy as np
import pytest

import partonic

needs_compiler = pytest.mark.skipif(shutil.which("cc") is None, reason="no C compiler")
INPUTS = [
    "momenta", "alpha_s", "flavour", "random_colour", "random_helicity", "random_diagram", "helicity_index",
    "diagram_index",
]  # fmt: skip
OUTPUTS = ["me2", "amp2", "colour", "helicity", "diagram", "stream", "cut"]
ERROR, UNSUPPORTED_INPUT, UNSUPPORTED_OUTPUT, MISSING_INPUT, UNKNOWN_PARAMETER = 1, 3, 4, 7, 8
_FOLDER = tempfile.TemporaryDirectory()


class StatusError(Exception):
    pass


def check(status):
    if status:
        raise StatusError(status)


@functools.cache
def exported(process, device, **options):
    """The path of a library, built once, and for one architecture if none is named."""
    if device == "cuda":
        import cupy

        options.setdefault("architectures", f"sm_{cupy.cuda.Device().compute_capability}")
    return partonic.export(process, tempfile.mkdtemp(dir=_FOLDER.name), device=device, **options)


def address(array):
    return array.ctypes.data if isinstance(array, np.ndarray) else array.data.ptr


class Handle:
    def __init__(self, path, card=""):
        self.library, self.handle = ctypes.CDLL(str(path)), c_void_p()
        self.xp = pytest.importorskip("cupy") if self.meta(0) == 1 else np
        check(self.library.umami_initialize(byref(self.handle), str(card).encode()))

    def __del__(self):
        self.library.umami_free(self.handle)

    def meta(self, key):
        result = c_int()
        check(self.library.umami_get_meta(key, byref(result)))
        return result.value

    def masses(self):
        result = (c_double * self.meta(1))()
        check(self.library.umami_get_meta(5, result))
        return list(result)

    def set(self, name, value):
        check(self.library.umami_set_parameter(self.handle, name.encode(), c_double(value), c_double(0)))

    def get(self, name):
        real, imaginary = c_double(), c_double()
        check(self.library.umami_get_parameter(self.handle, name.encode(), byref(real), byref(imaginary)))
        return complex(real.value, imaginary.value)

    def call(self, count, stride, offset, inputs, outputs):
        """`inputs` and `outputs` map the names of keys to addresses."""
        arguments = [self.handle, c_size_t(count), c_size_t(stride), c_size_t(offset)]
        for names, given in ((INPUTS, inputs), (OUTPUTS, outputs)):
            keys = (c_int * len(given))(*map(names.index, given))
            arguments += [c_size_t(len(given)), keys, (c_void_p * len(given))(*given.values())]
        check(self.library.umami_matrix_element(*arguments))

    def __call__(self, momenta, wanted="me2", offset=0, count=None, **inputs):
        """The outputs named in `wanted`, as NumPy arrays in which -7 marks what was not written."""
        xp, size = self.xp, len(momenta)
        inputs = {
            name: xp.asarray(np.ascontiguousarray(array.T, np.int32 if array.dtype.kind == "i" else float))
            for name, array in {"momenta": momenta, **inputs}.items()
        }
        outputs = {
            name: xp.full(
                (self.meta(2), size) if name == "amp2" else size, -7, float if "2" in name else np.int32
            )
            for name in wanted.split()
        }
        addresses = ({name: address(a) for name, a in arrays.items()} for arrays in (inputs, outputs))
        self.call(size - offset if count is None else count, size, offset, *addresses)
        results = [(array if xp is np else array.get()).T for array in outputs.values()]
        return results if results[1:] else results[0]
