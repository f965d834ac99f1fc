"""From a process string in MadGraph's syntax to the processes between definite particles, and back."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from partonic_kernels.amplitude.process import Leg, Process, Step
from partonic_kernels.amplitude.syntax_tree import MAX_LEGS, Chain, Slot, parse
from partonic_kernels.errors import InputError
from partonic_kernels.model.charges import MODULUS, conserved_charge
from partonic_kernels.model.labels import LabelDefinitions, Names
from partonic_kernels.model.model import Model

MAX_CANDIDATES = 200_000


def expand(text: str, model: Model, labels: LabelDefinitions | None = None) -> list[Process]:
    """Every assignment of particles to `text` that the model's conservation laws allow; never none.

    Both beam orders are listed, and each set of final particles once, with legs in the slots of the string.
    A candidate need not have a diagram.
    """
    chain = parse(text, model, Names(model, labels))
    processes = _Expansion(model).processes(chain)
    if len(chain.incoming) == 1:
        return [replace(process, step=replace(process.step, every_order=True)) for process in processes]
    return processes


def resolve(name: str, model: Model, labels: LabelDefinitions | None = None) -> tuple[int, ...]:
    """The PDG codes that a particle's name or a label stands for."""
    return Names(model, labels)[name]


def describe(process: Process, model: Model) -> str:
    """The string that expands to `process` alone."""

    def word(leg: Leg) -> str:
        marks = "".join("-0+"[helicity + 1] for helicity in leg.helicities or ())
        return model.particles[leg.pdg].name + (f"{{{marks.replace('-+', 'T')}}}" if marks else "")

    step = process.step
    words = [*map(word, process.incoming), ">", *map(word, step.products)]
    if step.excluded:
        words += ["/", *(model.particles[pdg].name for pdg in sorted(step.excluded) if pdg > 0)]
    words += [f"{name}<={bound}" for name, bound in step.orders]
    decays = [describe(Process((Leg(leg.pdg),), leg.decay), model) for leg in step.products if leg.decay]
    return ", ".join([" ".join(words), *(f"({decay})" for decay in decays)])


def _distinct(slots: Sequence[Sequence[Leg]]) -> list[tuple[Leg, ...]]:
    """One way to fill the slots for each multiset of legs."""
    numbers: dict[Leg, int] = {}
    partial: dict[int, tuple[Leg, ...]] = {0: ()}
    for slot in slots:
        _limit(len(partial) * len(slot) // 8)
        # A multiset is a number with one digit for each distinct leg.
        digits = [(leg, (MAX_LEGS + 1) ** numbers.setdefault(leg, len(numbers))) for leg in slot]
        grown: dict[int, tuple[Leg, ...]] = {}
        for key, legs in partial.items():
            for leg, digit in digits:
                if key + digit not in grown:
                    grown[key + digit] = (*legs, leg)
        partial = grown
    return list(partial.values())


def _limit(count: int) -> None:
    if count > MAX_CANDIDATES:
        raise InputError(f"the labels expand to more subprocesses than the limit of {MAX_CANDIDATES}")


class _Expansion:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.charge = conserved_charge(model)

    def processes(self, chain: Chain) -> list[Process]:
        decays = [self.processes(decay) for decay in chain.decays]
        self._check_attachment(chain)
        by_charge = defaultdict(list)
        for products in _distinct(chain.products):
            by_charge[self._total(products)].append(products)
        found: list[Process] = []
        closed = None
        steps: dict[tuple[Leg, ...], list[Step]] = {}
        for incoming in itertools.product(*chain.incoming):
            for products in by_charge[self._total(incoming)]:
                if self._broken_law(incoming, products):
                    continue
                if products not in steps:
                    steps[products] = list(self._steps(chain, products, decays))
                for step in steps[products]:
                    if len(incoming) == 1 and self._mass(incoming) <= self._mass(step.final_legs()):
                        closed = Process(incoming, step)
                    else:
                        found.append(Process(incoming, step))
                _limit(len(found))
        if not found:
            raise InputError(
                f"{chain.text!r} is impossible: {self._cause(chain, by_charge.values(), closed)}"
            )
        return found

    def _total(self, legs: Iterable[Leg]) -> int:
        return sum(self.charge[leg.pdg] for leg in legs) % MODULUS

    def _mass(self, legs: Iterable[Leg]) -> float:
        return sum(abs(self.model.particles[leg.pdg].mass) for leg in legs)

    def _broken_law(self, incoming: Sequence[Leg], products: Sequence[Leg]) -> str:
        """A law that is not additive, and that these legs break."""
        particles = [self.model.particles[leg.pdg] for leg in (*incoming, *products)]
        if sum(particle.spin % 2 == 0 for particle in particles) % 2:
            return "an odd number of fermions cannot conserve angular momentum"
        if sum(particle.colour != 1 for particle in particles) == 1:
            return "a single coloured particle cannot conserve colour"
        return ""

    def _cause(self, chain: Chain, finals: Iterable[list[tuple[Leg, ...]]], closed: Process | None) -> str:
        if closed:
            parent, products = self._mass(closed.incoming), self._mass(closed.step.final_legs())
            return (
                f"the products' masses sum to {products:g} GeV, and a decay has only {parent:g} GeV of energy"
            )

        def charge(legs: Iterable[Leg]) -> float:
            return round(sum(self.model.particles[leg.pdg].charge for leg in legs), 6) + 0.0

        initial = {charge(legs): legs for legs in itertools.product(*chain.incoming)}
        balanced = [
            (initial[q], legs) for group in finals for legs in group if (q := charge(legs)) in initial
        ]
        if not balanced:
            before, after = (charge(slot[0] for slot in side) for side in (chain.incoming, chain.products))
            single = all(len(slot) == 1 for slot in (*chain.incoming, *chain.products))
            return "it does not conserve electric charge" + (
                f" ({before:.3g} to {after:.3g})" if single else ""
            )
        laws = [self._broken_law(*pair) for pair in balanced]
        if all(laws):
            return laws[0]
        triality = {3: 1, -3: -1, 6: -1, -6: 1}
        sums = [
            [sum(triality.get(self.model.particles[leg.pdg].colour, 0) for leg in side) % 3 for side in pair]
            for pair in balanced
        ]
        if all(before != after for before, after in sums):
            return "it does not conserve colour"
        return f"no diagram, as {self.model.name} conserves a flavour or fermion number that it changes"

    def _check_attachment(self, chain: Chain) -> None:
        produced = {leg.pdg for slot in chain.products for leg in slot}
        for decay in chain.decays:
            parents = {leg.pdg for leg in decay.incoming[0]}
            if not parents & produced:
                raise InputError(
                    f"the decay {decay.text!r} matches no outgoing particle of {chain.text!r}; a decay "
                    "product's decay goes in brackets with its parent's, as in '(t > b w+, w+ > e+ ve)'"
                )
            legs = itertools.chain(decay.incoming[0], *chain.products)
            if any(leg.helicities and leg.pdg in parents for leg in legs):
                raise InputError(
                    f"a polarisation mark on a particle that decays is not supported, in {decay.text!r}"
                )

    def _steps(self, chain: Chain, products: tuple[Leg, ...], decays: list[list[Process]]) -> Iterator[Step]:
        for a, b in itertools.combinations(products, 2):
            overlap = None in (a.helicities, b.helicities) or set(a.helicities or ()) & set(
                b.helicities or ()
            )
            if a.pdg == b.pdg and a != b and overlap:
                raise InputError(
                    f"identical particles in {chain.text!r} need equal or disjoint polarisations"
                )
        for legs in _distinct(_decayed(products, decays)) if decays else [products]:
            step = Step(legs, chain.orders, chain.excluded)
            if decays and len(list(step.final_legs())) > MAX_LEGS:
                raise InputError(f"the process has more legs than the limit of {MAX_LEGS}")
            yield step


def _decayed(products: tuple[Leg, ...], decays: list[list[Process]]) -> list[Slot]:
    """The ways in which each product may decay, by MadGraph's rule.

    With as many decays as particles that decay, each takes one, in order. Otherwise each takes any that fits.
    """
    parents = [{process.incoming[0].pdg for process in decay} for decay in decays]
    unstable = [i for i, leg in enumerate(products) if any(leg.pdg in codes for codes in parents)]
    offered = dict.fromkeys(unstable, decays)
    if len(unstable) == len(decays):
        if all(products[i].pdg in codes for i, codes in zip(unstable, parents, strict=True)):
            offered = {i: [decay] for i, decay in zip(unstable, decays, strict=True)}
        elif Counter(itertools.chain(*parents)) == Counter(products[i].pdg for i in unstable):
            by_code = sorted(decays, key=lambda decay: decay[0].incoming[0].pdg)
            slots = sorted(unstable, key=lambda i: products[i].pdg)
            offered = {i: [decay] for i, decay in zip(slots, by_code, strict=True)}
    ways = [
        tuple(
            Leg(leg.pdg, decay=p.step) for p in itertools.chain(*offered[i]) if p.incoming[0].pdg == leg.pdg
        )
        if i in offered
        else (leg,)
        for i, leg in enumerate(products)
    ]
    _limit(math.prod(map(len, ways)) // math.factorial(len(unstable)))
    return ways
