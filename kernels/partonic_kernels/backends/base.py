"""What the back ends have in common."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from numpy.typing import NDArray

from partonic_kernels.ir.kernel import Argument, Kernel, Team
from partonic_kernels.ir.passes import count_flops, prune


@dataclass(frozen=True)
class Program:
    """A kernel rendered for one kind of device: plain data, with no graph."""

    name: str
    source: str
    arguments: tuple[Argument, ...]
    tables: Mapping[str, NDArray[Any]]
    tally_bins: int
    team: Team | None
    threads: int
    scratch_bytes: int
    """For one lane."""
    flops: int
    """For one event."""

    @classmethod
    def describe(cls, kernel: Kernel, source: str) -> "Program":
        scratch = kernel.scratch_memory
        return cls(
            name=kernel.name,
            source=source,
            arguments=tuple(kernel.arguments),
            tables=kernel.tables,
            tally_bins=kernel.tally_bins,
            team=kernel.team,
            threads=kernel.threads,
            scratch_bytes=2 * scratch.cells * scratch.dtype.numpy.itemsize if scratch else 0,
            flops=count_flops(kernel.body) * (kernel.team.copies if kernel.team else 1),
        )

    def ordered(self, given: Mapping[str, Any]) -> list[tuple[Argument, Any]]:
        """The arguments of a launch in their order, checked for type and layout."""
        if len(given) != len(self.arguments):
            expected = {argument.name for argument in self.arguments}
            raise TypeError(f"{self.name}: missing or unknown arguments {sorted(expected ^ set(given))}")
        pairs = [(argument, given[argument.name]) for argument in self.arguments]
        for argument, value in pairs:
            if argument.role == "scalar" or value is None:
                continue
            if value.dtype != argument.dtype.numpy:
                raise TypeError(f"{self.name}: {argument.name} is {value.dtype}, not {argument.dtype.numpy}")
            if argument.layout != "strided" and not value.flags.c_contiguous:
                raise TypeError(f"{self.name}: {argument.name} is not contiguous")
        return pairs


class Launcher(Protocol):
    def __call__(self, size: int, /, **arguments: Any) -> Any:
        """Run `size` events, and return the tally (an `xp` array) if the kernel has one.

        Arrays are `xp` arrays of any shape, or None where they are not touched. Any number of threads may
        launch at once. A GPU launch is asynchronous, on the current stream; a CPU launch releases the GIL.
        """


class Backend(ABC):
    name: str
    """"cpu" or "cuda"."""
    xp: Any
    """NumPy or CuPy."""
    description: str
    """The model of the device."""
    device: Any = None
    """CuPy's handle of the GPU."""
    shared_bytes = 0
    """The most shared memory that a block of GPU threads can have."""

    def compile(self, kernel: Kernel) -> Launcher:
        """Render, compile (or read from the disk cache) and load."""
        return self.load(self.render(kernel))

    @classmethod
    def render(cls, kernel: Kernel) -> Program:
        prune(kernel)
        return Program.describe(kernel, cls._source(kernel))

    @staticmethod
    @abstractmethod
    def _source(kernel: Kernel) -> str: ...

    @abstractmethod
    def load(self, program: Program) -> Launcher: ...

    @abstractmethod
    def to_device(self, array: Any) -> Any:
        """`array` as an `xp` array, with no copy if it is one."""

    @abstractmethod
    def to_host(self, array: Any) -> NDArray[Any]:
        """`array` as a NumPy array, once the work on the current stream that it awaits is done."""

    @abstractmethod
    def synchronize(self) -> None:
        """Wait for the current stream."""
