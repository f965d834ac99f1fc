"""The kernels that form the weights of points, tally them and accept events by them."""

import functools

import numpy as np

from partonic_kernels import ir
from partonic_kernels.backends import Backend, Launcher
from partonic_kernels.ir import F64, I32, I64, U64
from partonic_kernels.sampling import luminosity, random
from partonic_kernels.sampling.points import Points, Row, place

TOTAL, FINITE, NON_FINITE, SPECTRUM = range(4)
"""The bins of the weights' tally. The spectrum takes those from `SPECTRUM` up."""
SPECTRUM_BINS = 256
_DROPPED_BITS = 49
"""A weight's bin is its exponent and three leading digits: eight bins to a factor of two."""


def spectrum_start(typical: float) -> int:
    """The spectrum runs from 2^-8 to 2^24 times the typical weight; its outer bins take the rest."""
    return int(np.float64(typical / 256).view(np.int64)) >> _DROPPED_BITS


@functools.lru_cache(maxsize=8)
def compile_weights(backend: Backend) -> Launcher:
    """Writes the rows of `weights`: each point's weight, and its weight with every PDF taken as positive."""
    k = ir.Kernel("weights")
    k.tally(SPECTRUM + SPECTRUM_BINS)
    sums, out = k.input("luminosity", F64), k.output("weights", F64)
    factor = k.scalar("factor", F64) * k.input("volume", F64)[k.index] * k.input("me2", F64)[k.index]
    weight, size = (factor * sums[place(k, row)] for row in (luminosity.SUM, luminosity.ABSOLUTE_SUM))
    inside, finite = Points(k)[Row.BOOST] != 0, ir.fabs(size) < 1e90
    weight, size = (ir.where(inside & finite, value, 0.0) for value in (weight, ir.fabs(size)))
    out[place(k, 0)], out[place(k, 1)] = weight, size
    k.fill(TOTAL, weight)
    k.fill(ir.where(finite, FINITE, NON_FINITE), 1.0, inside)
    number = (ir.bitcast(k.constant(size, F64), I64) >> _DROPPED_BITS) - k.scalar("spectrum_start", I64)
    k.fill(SPECTRUM + ir.clip(number, 0, SPECTRUM_BINS - 1), size)
    return backend.compile(k)


@functools.lru_cache(maxsize=32)
def compile_training(backend: Backend, bins: int) -> Launcher:
    """Tallies what a `training.Lesson` asks for, once for each choice in the `rows` of a point's `path`."""
    k = ir.Kernel("training")
    k.tally(bins)
    path, size = k.input("path", I32), k.input("weights", F64)[place(k, 1)]
    value = ir.where(k.scalar("moment", I32) == 1, size, size * ir.sqrt(size))
    for row in k.range(k.scalar("rows", I32)):
        k.fill(path[place(k, row)], value, size > 0)
    return backend.compile(k)


@functools.lru_cache(maxsize=8)
def compile_acceptance(backend: Backend) -> Launcher:
    """Writes each point's weight as an event (0 if rejected), and a random key to order events by.

    With a `maximum` of 0 every point is kept with its own weight. Where some densities are negative, the
    sign is drawn by their share.
    """
    k = ir.Kernel("accept")
    weights, maximum, out = k.input("weights", F64), k.scalar("maximum", F64), k.output("accepted", F64)
    weight, size = weights[place(k, 0)], weights[place(k, 1)]
    number = k.scalar("start", U64) + ir.cast(k.input("columns", I64)[k.index], U64)
    for_keeping, for_sign, *key = random.Stream(k, number).draw(random.UNWEIGHTING)
    kept = ir.where(maximum > 0, ir.maximum(size / maximum, 1.0), size)
    kept = ir.where(size > for_keeping * maximum, kept, 0.0)
    out[place(k, 0)] = ir.where(2 * size * for_sign < size + weight, kept, -kept)
    out[place(k, 1)] = key[0] + key[1] * 2.0**-32
    return backend.compile(k)


@functools.lru_cache(maxsize=8)
def compile_draws(backend: Backend) -> Launcher:
    """Writes the four rows of random numbers with which the events `numbers` make their discrete choices."""
    k = ir.Kernel("selection_draws")
    draws, stream = k.output("draws", F64), random.Stream(k, k.input("numbers", U64)[k.index])
    for row, number in enumerate(stream.draw(random.SELECTION)):
        draws[place(k, row)] = number
    return backend.compile(k)
