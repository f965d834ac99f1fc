"""Exported libraries against the engine, on the same column-major momenta, which stay on the device."""

import argparse
import ctypes
import tempfile
import time
from ctypes import byref, c_int, c_size_t, c_void_p

import numpy as np

import partonic
from partonic_kernels.backends import get_backend

PROCESSES = ["e+ e- > mu+ mu-", "g g > t t~", "g g > t t~ g", "g g > t t~ g g"]
MOMENTA, ALPHA_S, RANDOM_COLOUR, RANDOM_HELICITY = 0, 1, 3, 4
MATRIX_ELEMENT, COLOUR, HELICITY, STREAM = 0, 2, 3, 5


def seconds(action, backend):
    """The best of three runs of at least 30 ms."""
    action()
    best, turns = [], 1
    while len(best) < 3:
        backend.synchronize()
        start = time.perf_counter()
        for _ in range(turns):
            action()
        backend.synchronize()
        if (elapsed := time.perf_counter() - start) < 0.03:
            turns *= 4
        else:
            best.append(elapsed / turns)
    return min(best)


def address(array):
    """None stands for the default stream."""
    return None if array is None else array.ctypes.data if isinstance(array, np.ndarray) else array.data.ptr


def caller(library, handle, size, inputs, outputs):
    arguments = [handle, c_size_t(size), c_size_t(size), c_size_t(0)]
    for arrays in (inputs, outputs):
        addresses = map(address, arrays.values())
        arguments += [
            c_size_t(len(arrays)),
            (c_int * len(arrays))(*arrays),
            (c_void_p * len(arrays))(*addresses),
        ]

    def call():
        if library.umami_matrix_element(*arguments):
            raise RuntimeError("the library refused the call")

    return call


def measure(process, path, backend, size):
    xp, engine = backend.xp, partonic.MatrixElement(process, device=backend.name)
    library, handle = ctypes.CDLL(str(path)), c_void_p()
    library.umami_initialize(byref(handle), None)
    sample = xp.asarray(engine.example_momenta(min(size, 4096)).T.copy())
    momenta = xp.ascontiguousarray(xp.tile(sample, size // sample.shape[-1]))
    alpha_s, u, v = (xp.asarray(row) for row in np.random.default_rng(0).random((3, size)))
    inputs = {MOMENTA: momenta, ALPHA_S: alpha_s, RANDOM_COLOUR: u, RANDOM_HELICITY: v}
    total = {MATRIX_ELEMENT: xp.empty(size), STREAM: None}
    chosen = total | {COLOUR: xp.empty(size, np.int32), HELICITY: xp.empty(size, np.int32)}
    cases = {
        "sum": (total, lambda: engine(momenta.T, alpha_s)),
        "select": (chosen, lambda: engine.select(momenta.T, alpha_s, random_colour=u, random_helicity=v)),
    }
    for name, (outputs, action) in cases.items():
        ours, theirs = (
            seconds(caller(library, handle, size, inputs, outputs), backend),
            seconds(action, backend),
        )
        print(f"{process:18}{name:8}{size:9}{size / ours:12.3g}{size / theirs:12.3g}{theirs / ours:8.2f}")
    library.umami_free(handle)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("processes", nargs="*", default=PROCESSES)
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()
    backend = get_backend(arguments.device)
    print(backend.description)
    own = [f"sm_{backend.device.compute_capability}"] if backend.name == "cuda" else []
    print(f"{'process':18}{'call':8}{'events':>9}{'library/s':>12}{'engine/s':>12}   ratio")
    with tempfile.TemporaryDirectory() as folder:
        for process in arguments.processes:
            path = partonic.export(process, folder, device=backend.name, architectures=own, diagrams=False)
            for size in (16, 1 << 20 if backend.name == "cuda" else 1 << 14):
                measure(process, path, backend, size)


if __name__ == "__main__":
    main()
