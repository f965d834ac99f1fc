"""Counter-based random numbers: Philox4x32-10 (Salmon, Moraes, Dror and Shaw, SC11).

The key is the 64-bit seed. The counter is the 64-bit event number, the stage of the run and the number of
the draw, so no two of these share any random number, and every device computes the same ones.
"""

from collections.abc import Sequence

from partonic_kernels import ir
from partonic_kernels.ir import F64, I32, U32, U64, Scalar, Value

BEAMS, UNWEIGHTING, SELECTION, BRANCHES = range(4)
"""The draws of one event. Its phase-space branchings take those from `BRANCHES` up."""


def philox(k: ir.Kernel, counter: Sequence[Scalar], key: Sequence[Scalar]) -> list[Value]:
    """Four U32 words from a counter of four and a key of two."""

    def word(x: Scalar) -> Value:
        return k.constant(ir.cast(x, U32), U32)

    def halves(x: Value, factor: int) -> tuple[Value, Value]:
        product = k.constant(ir.cast(x, U64) * factor, U64)
        return word(product >> 32), word(product)

    a, b, c, d = map(word, counter)
    first, second = map(word, key)
    for _ in range(10):
        (high_a, low_a), (high_c, low_c) = halves(a, 0xD2511F53), halves(c, 0xCD9E8D57)
        a, b, c, d = high_c ^ b ^ first, low_c, high_a ^ d ^ second, low_a
        first, second = word(first + 0x9E3779B9), word(second + 0xBB67AE85)
    return [a, b, c, d]


class Stream:
    """The random numbers of event `number`, in a kernel that gains the arguments `seed` and `stage`."""

    def __init__(self, k: ir.Kernel, number: Scalar) -> None:
        self._kernel = k
        self._number = k.constant(number, U64)
        self._seed = k.scalar("seed", U64)
        self._stage = k.scalar("stage", U32)

    def draw(self, number: Scalar) -> list[Scalar]:
        """Four numbers in (0, 1), spaced by 2^-32."""
        counter = self._number, self._number >> 32, self._stage, number
        words = philox(self._kernel, counter, (self._seed, self._seed >> 32))
        # Signed words convert in one instruction on every SIMD unit.
        return [ir.cast(ir.bitcast(word, I32), F64) * 2.0**-32 + (0.5 + 2.0**-33) for word in words]
