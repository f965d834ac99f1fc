"""The plain bounds that cuts put on given legs. They are safe, but a cut may well be tighter."""

import functools
import itertools
import math
from collections.abc import Iterable, Iterator

from partonic_kernels.amplitude.blueprint import legs_of
from partonic_kernels.analysis import vocabulary as words
from partonic_kernels.analysis.formulas import Formula, constant
from partonic_kernels.analysis.grammar import Expression, Measure, Operation, conjuncts, parse
from partonic_kernels.analysis.particles import FinalState


class Bounds:
    def __init__(self, cuts: Iterable[Formula], final_state: FinalState, decay_products: bool) -> None:
        self._final_state, self._decay_products = final_state, decay_products
        self._ranges: dict[tuple[str, int], tuple[float, float]] = {}
        self.hardest = 0.0
        """A transverse momentum that some particle or system must exceed."""
        for cut in cuts:
            for part in conjuncts(parse(cut)) if isinstance(cut, str) else ():
                for subject, low, high in _comparisons(part):
                    self._apply(subject, low, high)

    def __call__(self, quantity: str, mask: int) -> tuple[float, float]:
        """The least and the most of `quantity`, for the sum of some legs or between two."""
        return self._ranges.get((quantity, mask), (-math.inf, math.inf))

    def least(self, quantity: str, mask: int) -> float:
        return max(self(quantity, mask)[0], 0.0)

    def masks(self, quantity: str) -> list[int]:
        """The sets of legs that have a bound on `quantity`."""
        return [mask for name, mask in self._ranges if name == quantity]

    def contradictory(self) -> bool:
        return any(
            low > high or (name == "pt" and high <= 0) for (name, _), (low, high) in self._ranges.items()
        )

    def narrow(self, quantity: str, mask: int, low: float, high: float) -> None:
        old = self(quantity, mask)
        self._ranges[quantity, mask] = max(old[0], low), min(old[1], high)

    def _apply(self, subject: Measure, low: float, high: float) -> None:
        slots = list(itertools.chain(*subject.arguments))
        quantity, pair = subject.name, subject.name in words.OF_PAIRS
        if quantity == "shat":
            self.narrow("m", self._final_state.everything, max(low, 0) ** 0.5, max(high, 0) ** 0.5)
        elif quantity == words.MISSING and self._final_state.invisible:
            self.narrow("pt", self._final_state.invisible, low, high)
        if not slots or quantity in words.OF_LABELS or any(s.name.lower() == words.MISSING for s in slots):
            return
        matches = [self._final_state.matches(slot.name, self._decay_products) for slot in slots]
        if any((slot.rank or 0) >= len(masks) for slot, masks in zip(slots, matches, strict=True)):
            return
        if quantity == "pt" and len(slots) == 1:
            self.hardest = max(self.hardest, low)
            if slots[0].rank is not None:
                low = low if slots[0].rank == len(matches[0]) - 1 else -math.inf
                high = high if slots[0].rank == 0 else math.inf
        elif any(
            slot.rank is not None and len({s for s in slots if s.name == slot.name}) < len(masks)
            for slot, masks in zip(slots, matches, strict=True)
        ):
            return
        if len(slots) > len({*slots}) or len(slots) > (2 if pair else 6):
            return
        for masks in itertools.product(*matches):
            union = functools.reduce(int.__or__, masks)
            if sum(masks) == union and (not pair or len(legs_of(union)) == 2):
                self.narrow(quantity, union, low, high)


def _comparisons(cut: Expression) -> Iterator[tuple[Measure, float, float]]:
    """The measure that a comparison holds between two numbers, if it does."""
    if isinstance(cut, Operation) and cut.name[0] in "<>":
        smaller, larger = cut.operands if cut.name[0] == "<" else cut.operands[::-1]
        low, high = constant(smaller), constant(larger)
        if low is not None and isinstance(larger, Measure):
            yield larger, low, math.inf
        elif high is not None and isinstance(smaller, Measure):
            yield smaller, -math.inf, high
        elif high is not None and isinstance(smaller, Operation) and smaller.name == "abs":
            yield from ((inner, -high, high) for inner in smaller.operands if isinstance(inner, Measure))
