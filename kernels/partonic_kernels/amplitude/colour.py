"""Exact SU(3) colour algebra in the basis of traces and chains of generators.

A basis tensor is a set of arrows between legs: (T^a T^b)_{ij} is i -> a -> b -> j, and a trace is a cycle. A
triplet starts an arrow, an antitriplet ends one, an octet does both. Tr(T^a T^b) = delta^{ab} / 2.
"""

import functools
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence

from partonic_kernels.amplitude.blueprint import External, Rule
from partonic_kernels.amplitude.numbers import collect
from partonic_kernels.errors import InputError
from partonic_kernels.model.model import Factor

COLOURS = 3
OPEN = 63
"""The label of a current's own index. External legs are labelled from 0."""

Flow = tuple[tuple[int, int], ...]
"""The arrows, sorted."""

# While a vertex is joined, its positions and the open indices of its operands carry these labels.
_POSITION, _OPERAND, _SUMMED = 64, 96, 128


def _glue(arrows: Mapping[int, int], partner: Mapping[int, int]) -> tuple[Flow, int]:
    """Continue each arrow that ends at a key of `partner` from its partner. Also count the closed loops."""
    inner = {start for start in arrows if start in partner}
    result = []
    for start, end in arrows.items():
        if start not in partner:
            while end in partner:
                inner.remove(partner[end])
                end = arrows[partner[end]]
            result.append((start, end))
    loops = 0
    while inner:
        loops += 1
        start = inner.pop()
        while (start := partner[arrows[start]]) in inner:
            inner.remove(start)
    return tuple(sorted(result)), loops


def fierz(flow: Flow, octets: Sequence[int]) -> Iterator[tuple[dict[int, int], float, bool]]:
    """Apply T^a_ij T^a_kl = (d_il d_kj - d_ij d_kl / N) / 2 to octets, so that gluing sums over them.

    Yields the arrows, their coefficient, and whether no 1 / N term was taken.
    """
    for count in range(len(octets) + 1):
        for singlets in itertools.combinations(octets, count):
            kept, loops = _glue(dict(flow), {octet: octet for octet in singlets})
            coefficient = 0.5 ** len(octets) * (-1 / COLOURS) ** count * COLOURS**loops
            yield dict(kept) | {octet: octet for octet in singlets}, coefficient, not count


def _is_traceless(flow: Flow) -> bool:
    return all(start != end for start, end in flow)


def _expand(factor: Factor, labels: Sequence[int], colours: Sequence[int]) -> list[tuple[Flow, complex]]:
    def chain(*path: int) -> Flow:
        return tuple(itertools.pairwise(path))

    if factor.name == "T":
        return [(chain(labels[-2], *labels[:-2], labels[-1]), 1)]
    if factor.name in ("f", "d"):
        forward, backward = (-2j, 2j) if factor.name == "f" else (2, 2)
        return [(chain(*labels, labels[0]), forward), (chain(labels[0], *labels[::-1]), backward)]
    if factor.name == "Identity" and colours[0] == 8:
        return [(chain(*labels, labels[0]), 2)]
    if factor.name == "Identity" and abs(colours[0]) == 3:
        return [(chain(*(labels if colours[0] == 3 else labels[::-1])), 1)]
    raise InputError(f"the process needs the colour tensor {factor.name}, which is not supported")


def _vertex_flows(rule: Rule) -> Iterator[tuple[tuple[Flow, bool], complex]]:
    for monomial in rule.colour:
        # The two uses of a summed index get the labels n and n ^ 1.
        uses: list[int] = []
        octets, factors = [], []
        for factor in monomial.factors:
            labels = []
            for slot, index in enumerate(factor.indices):
                labels.append(_POSITION + index if index > 0 else _SUMMED - 2 * index + (index in uses))
                if index < 0 and index not in uses and (factor.name != "T" or slot < len(factor.indices) - 2):
                    octets.append(labels[-1])
                uses.append(index)
            colours = [rule.fields[index - 1][1] if index > 0 else 0 for index in factor.indices]
            factors.append(_expand(factor, labels, colours if min(factor.indices) > 0 else [0]))
        partner = {label: label ^ 1 for label in range(_SUMMED, _SUMMED + 2 - 2 * min(uses, default=0))}
        for choice in itertools.product(*factors):
            number = monomial.coefficient * math.prod(coefficient for _, coefficient in choice)
            for arrows, coefficient, leading in fierz(sum((flow for flow, _ in choice), ()), octets):
                flow, loops = _glue(arrows, partner)
                if _is_traceless(flow):
                    yield (flow, leading), number * coefficient * COLOURS**loops


def _survives(arrows: Mapping[int, int], rule: Rule, decoupled: Sequence[bool]) -> bool:
    labels = (_POSITION + position for position in itertools.compress(rule.positions, decoupled))
    return all(arrows.get(label) != label for label in labels)


@functools.cache
def _joining_flows(rule: Rule, decoupled: tuple[bool, ...]) -> list[tuple[dict[int, int], complex, bool]]:
    """The vertex, ready for gluing to its operands, with its open leg labelled as such."""
    octets = [_POSITION + position for position in rule.positions if rule.fields[position - 1][1] == 8]
    joined = {_POSITION + position for position in rule.positions}
    terms = [
        (tuple(sorted(arrows.items())), number * coefficient, leading and also)
        for (flow, leading), number in collect(_vertex_flows(rule)).items()
        for arrows, coefficient, also in fierz(flow, octets)
        if _survives(arrows, rule, decoupled)
    ]
    leading_flows = {flow for flow, _, leading in terms if leading}
    return [
        (
            {a if a in joined else OPEN: b if b in joined else OPEN for a, b in flow},
            number,
            flow in leading_flows,
        )
        for flow, number in collect((flow, number) for flow, number, _ in terms).items()
    ]


@functools.cache
def decouples(rule: Rule, decoupled: tuple[bool, ...]) -> bool:
    """Whether an octet current from this vertex vanishes if the unit matrix takes the place of its generator.

    Its 1 / N terms then cancel among its flows, and are left out. That is so for an external octet and for
    every current of gluons alone. `decoupled` says the same of the operands.
    """
    terms = [
        (_glue(arrows, {OPEN: OPEN})[0], number)
        for arrows, number, _ in _joining_flows(rule, decoupled)
        if arrows.get(OPEN) != OPEN
    ]
    return not any(_survives(dict(flow), rule, decoupled) for flow in collect(terms))


def leg_flow(leg: int, colour: int) -> tuple[Flow, complex]:
    """The identity between an outgoing leg and its open index."""
    forward, backward = ((leg, OPEN),), ((OPEN, leg),)
    return {1: (), 3: forward, -3: backward, 8: forward + backward}[colour], 2 if colour == 8 else 1


def join(
    rule: Rule, decoupled: tuple[bool, ...], operands: Sequence[Flow]
) -> Iterator[tuple[Flow, complex, bool]]:
    """The flows that a vertex makes of its operands', their coefficients, and whether each is leading."""
    arrows: dict[int, int] = {}
    partner: dict[int, int] = {}
    for position, flow in zip(rule.positions, operands, strict=True):
        label = _OPERAND + position
        partner |= {label: _POSITION + position, _POSITION + position: label}
        arrows |= {label if a == OPEN else a: label if b == OPEN else b for a, b in flow}
    for vertex, number, leading in _joining_flows(rule, decoupled):
        flow, loops = _glue(arrows | vertex, partner)
        if _is_traceless(flow):
            yield flow, number * COLOURS**loops, leading


def strings(flow: Flow) -> list[list[int]]:
    """The chains, then the traces, as lists of labels. One with the open index comes first in its kind."""
    arrows = dict(flow)
    ends = set(arrows.values())
    result = []
    for label in sorted(arrows, key=lambda start: (start in ends, start != OPEN, start)):
        if label in arrows:
            string = [label]
            while string[-1] in arrows and (following := arrows.pop(string[-1])) != label:
                string.append(following)
            result.append(string)
    return result


def basis_order(flow: Flow) -> list[tuple[bool, list[int]]]:
    """A key that sorts flows as MadGraph sorts its colour basis."""
    arrows = dict(flow)
    return sorted((s[-1] in arrows, s if s[-1] in arrows else [*s[1:-1], s[0], s[-1]]) for s in strings(flow))


def les_houches_tags(flow: Flow, legs: Sequence[External]) -> list[list[int]]:
    """[colour, anticolour] for each leg."""
    tags = [[0, 0] for _ in legs]
    for tag, (start, end) in enumerate(sorted(flow, key=lambda arrow: legs[arrow[0]].field.colour), 501):
        tags[start][legs[start].incoming] = tags[end][not legs[end].incoming] = tag
    return tags
