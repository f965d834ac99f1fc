"""Leading-order collider simulation on GPUs and CPUs.

Each name is imported on first use, so that `import partonic` is quick and makes no CUDA call.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from partonic.arrays.histogram import histogram
    from partonic.arrays.matrix_element import MatrixElement
    from partonic.arrays.observable import observable
    from partonic.arrays.pdf import PDF
    from partonic.driver import run
    from partonic.exporting import export
    from partonic.formats.madgraph.importing import import_cards
    from partonic.job import Job
    from partonic.merging import merge
    from partonic.result import Result
    from partonic.reweighting.driver import reweight
    from partonic.slurm.elastic import slurm_cluster
    from partonic_kernels.errors import DeviceError, InputError, PartonicError

__version__ = "0.1.0"

__all__ = [
    "PDF",
    "DeviceError",
    "InputError",
    "Job",
    "MatrixElement",
    "PartonicError",
    "Result",
    "export",
    "histogram",
    "import_cards",
    "merge",
    "observable",
    "reweight",
    "run",
    "slurm_cluster",
]

_MODULES = {
    "PDF": "partonic.arrays.pdf",
    "DeviceError": "partonic_kernels.errors",
    "InputError": "partonic_kernels.errors",
    "Job": "partonic.job",
    "MatrixElement": "partonic.arrays.matrix_element",
    "PartonicError": "partonic_kernels.errors",
    "Result": "partonic.result",
    "export": "partonic.exporting",
    "histogram": "partonic.arrays.histogram",
    "import_cards": "partonic.formats.madgraph.importing",
    "merge": "partonic.merging",
    "observable": "partonic.arrays.observable",
    "reweight": "partonic.reweighting.driver",
    "run": "partonic.driver",
    "slurm_cluster": "partonic.slurm.elastic",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'partonic' has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
