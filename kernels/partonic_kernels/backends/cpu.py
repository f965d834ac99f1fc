"""The CPU back end: LLVM compiles for this machine's SIMD unit, so no system compiler is needed."""

import ctypes
import functools
import itertools
from typing import Any

import llvmlite.binding as llvm
import numpy as np
from numpy.typing import NDArray

from partonic_kernels.backends import llvm_source
from partonic_kernels.backends.base import Backend, Launcher, Program
from partonic_kernels.backends.cache import cached
from partonic_kernels.ir import Kernel

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()

_CPU = llvm.get_host_cpu_name()
_FEATURES = llvm.get_host_cpu_features()
_FEATURE_LIST = _FEATURES.flatten()
_VECTOR_BITS = 512 if _FEATURES.get("avx512f") else 256
_TARGET = f"{_CPU} {_FEATURE_LIST} {llvm.llvm_version_info}"
_JIT = llvm.create_lljit_compiler(use_jit_link=True)
"""LLVM's older linker maps code and constants apart, and aborts if they land over 2 GB from each other."""
_LIBRARY_NUMBERS = itertools.count()


def compile_object(source: str, cpu: str = _CPU, features: str = _FEATURE_LIST, name: str = "run") -> bytes:
    """An object file with the kernel as the function `name`, for this machine's processor or another."""
    machine = llvm.Target.from_default_triple().create_target_machine(
        cpu=cpu, features=features, opt=2, reloc="pic", codemodel="small"
    )
    module = llvm.parse_assembly(source, llvm.create_context())
    module.verify()
    module.get_function("run").name = name
    # The graph is already simplified, and LLVM's full pipeline would take several times as long.
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    return bytes(machine.emit_object(module))


@functools.cache
def _library(source: str) -> Any:
    code = cached(_TARGET + source, lambda: compile_object(source))
    builder = llvm.JITLibraryBuilder().add_object_img(code).add_current_process().export_symbol("run")
    return builder.link(_JIT, f"kernel{next(_LIBRARY_NUMBERS)}")


class CpuBackend(Backend):
    name = "cpu"
    xp = np
    description = f"{_CPU} ({_VECTOR_BITS}-bit vectors)"

    @staticmethod
    def _source(kernel: Kernel) -> str:
        return llvm_source.render(kernel, _VECTOR_BITS)

    def load(self, program: Program) -> Launcher:
        types = [
            np.ctypeslib.as_ctypes_type(argument.dtype.numpy)
            if argument.role == "scalar"
            else ctypes.c_void_p
            for argument in program.arguments
        ]
        signature = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_void_p, ctypes.c_void_p, *types)
        library = _library(program.source)
        function = signature(library["run"])
        function.library = library  # type: ignore[attr-defined]  # the code lives as long as this does

        def launch(size: int, /, **arguments: Any) -> Any:
            values = [
                value if argument.role == "scalar" or value is None else value.ctypes.data
                for argument, value in program.ordered({**arguments, **program.tables})
            ]
            tally = np.zeros((program.tally_bins + 1, 2)) if program.tally_bins else None
            start = 0
            if program.scratch_bytes:
                scratch = np.empty(program.scratch_bytes * _VECTOR_BITS // 32 + 128, np.uint8)
                start = -(-scratch.ctypes.data // 128) * 128
            function(size, None if tally is None else tally.ctypes.data, start, *values)
            return None if tally is None else tally[:-1]

        return launch

    def to_device(self, array: Any) -> Any:
        return np.asarray(array)

    def to_host(self, array: Any) -> NDArray[Any]:
        return np.asarray(array)

    def synchronize(self) -> None:
        """A launch has finished when it returns."""
