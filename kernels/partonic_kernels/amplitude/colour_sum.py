"""The colour matrix, cut into small blocks by its symmetries.

Exchanging two legs of one representation, or reversing all arrows, leaves the matrix unchanged. With k such
exchanges that commute, a Walsh-Hadamard transform over each orbit of flows (k additions per amplitude) splits
the matrix into 2^k blocks. For 720 flows, this leaves 27 operations per amplitude in place of 360.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from partonic_kernels.amplitude.colour import COLOURS, Flow, fierz

_MOST_SYMMETRIES = 4
_SMALL_BLOCK = 6


class Block(NamedTuple):
    members: list[tuple[int, int]]
    """For each row, an orbit and an element of that orbit's transform."""
    matrix: NDArray[np.float64]


class ColourSum(NamedTuple):
    orbits: list[list[int]]
    """The flows of each orbit. Element u of its transform is the sum over v of (-1)^(u.v) x flow v."""
    blocks: list[Block]


def colour_matrix(rows: Sequence[Flow], flows: Sequence[Flow], colours: Sequence[int]) -> NDArray[np.float64]:
    """The sum over colours of each of `rows` times the conjugate of each of `flows`."""
    octets = [leg for leg, colour in enumerate(colours) if colour == 8]
    starts = {start: number for number, (start, _) in enumerate(flows[0])}
    backward = np.zeros((len(flows), len(colours)), np.int8)
    for number, flow in enumerate(flows):
        backward[number, [end for _, end in flow]] = range(len(flow))
    matrix = np.zeros((len(rows), len(flows)))
    first = np.arange(len(starts))
    for number, row in enumerate(rows):
        terms = list(fierz(row, octets))
        ends = np.array([[arrows[start] for start in starts] for arrows, _, _ in terms], np.intp)
        # Count the cycles of each permutation by their lowest elements, found by pointer doubling.
        step = backward[:, ends]
        lowest = np.minimum(first, step)
        for _ in range(max(len(starts) - 1, 0).bit_length()):
            lowest = np.minimum(lowest, np.take_along_axis(lowest, step, -1))
            step = np.take_along_axis(step, step, -1)
        matrix[number] = float(COLOURS) ** (lowest == first).sum(-1) @ [weight for _, weight, _ in terms]
    return matrix


def _exchanges(flows: Sequence[Flow], colours: Sequence[int]) -> Iterator[list[int]]:
    """The permutations that symmetries of order two make of the flows."""
    octets, triplets, antitriplets = ([n for n, c in enumerate(colours) if c == kind] for kind in (8, 3, -3))

    def pairs(legs: list[int]) -> list[tuple[int, int]]:
        return list(zip(legs[::2], legs[1::2], strict=False))

    candidates = [(list(zip(triplets, antitriplets, strict=True)), True)]
    candidates += [([pair], False) for pair in pairs(octets)]
    candidates += [(list(both), False) for both in zip(pairs(triplets), pairs(antitriplets), strict=True)]
    numbers = {flow: number for number, flow in enumerate(flows)}
    for swaps, reverse in candidates:
        new = dict(swaps) | {b: a for a, b in swaps}
        renamed = ([(new.get(a, a), new.get(b, b)) for a, b in flow] for flow in flows)
        images = [tuple(sorted((b, a) if reverse else (a, b) for a, b in flow)) for flow in renamed]
        if all(image in numbers for image in images):
            yield [numbers[image] for image in images]


def _sign(a: int, b: int) -> int:
    return -1 if (a & b).bit_count() % 2 else 1


def split_colour_sum(flows: Sequence[Flow], colours: Sequence[int]) -> ColourSum:
    group = [list(range(len(flows)))]
    for exchange in _exchanges(flows, colours):
        if len(flows) > _SMALL_BLOCK * len(group) and len(group) < 2**_MOST_SYMMETRIES:
            group += [[exchange[flow] for flow in element] for element in group]

    orbits: list[list[int]] = []
    movers: list[list[int]] = []  # for each flow of an orbit, a group element that takes the first flow there
    for first in range(len(flows)):
        if first == min(element[first] for element in group):
            elements = [0]
            for generator in (1 << bit for bit in range(len(group).bit_length() - 1)):
                if all(group[generator][first] != group[element][first] for element in elements):
                    elements += [element | generator for element in elements]
            movers.append(elements)
            orbits.append([group[element][first] for element in elements])

    rows = colour_matrix([flows[orbit[0]] for orbit in orbits], flows, colours)
    blocks = []
    for character in range(len(group)):
        members, columns = [], []
        for number, (orbit, elements) in enumerate(zip(orbits, movers, strict=True)):
            if all(
                _sign(character, g) == 1 for g, element in enumerate(group) if element[orbit[0]] == orbit[0]
            ):
                signs = [_sign(character, element) for element in elements]
                bits = range(len(orbit).bit_length() - 1)
                members.append((number, sum(1 << bit for bit in bits if signs[1 << bit] < 0)))
                columns.append(rows[:, orbit] @ signs / len(orbit))
        if members:
            blocks.append(Block(members, np.transpose(columns)[[orbit for orbit, _ in members]]))
    return ColourSum(orbits, blocks)


def square_roots(matrix: NDArray[np.complex128]) -> NDArray[np.complex128]:
    """The rows r of a triangular factor, such that the sum of |r.x|^2 is x* matrix x. The rank may be low."""
    rest, rows = matrix.copy(), []
    noise = 1e-11 * np.abs(matrix).max()
    for number in range(len(rest)):
        rest[np.abs(rest) < noise] = 0
        if (pivot := rest[number, number].real) > 0:
            rows.append(rest[number] / np.sqrt(pivot))
            rest -= np.outer(rows[-1].conj(), rows[-1])
    return np.array(rows)
