"""MadGraph's process syntax, read into a tree in which a leg may still stand for several particles."""

import re
import unicodedata
from dataclasses import dataclass, replace

from partonic_kernels.amplitude.process import Leg
from partonic_kernels.errors import InputError, unknown
from partonic_kernels.model.labels import Names
from partonic_kernels.model.model import Model, Particle

MAX_LENGTH = 2000
MAX_DEPTH = 8
MAX_LEGS = 24

_REFUSED = {
    "$$": "forbidding s-channel propagators ('$$')",
    "$": "forbidding on-shell s-channel propagators ('$')",
    "[": "a loop or next-to-leading-order process ('[...]')",
    "|": "a choice of required s-channel propagators ('|')",
    "!": "a tagged particle ('!a!')",
    "--": "a command option ('--')",
}
_ORDER = re.compile(
    r"(?<![^\s>/}])([A-Za-z_]\w*)\s*(\^\s*2)?\s*(===|==|<=|>=|!=|=|<|>(?=\s*\d+\s*$))\s*(\S*)"
)
_LEG = re.compile(r"([^{}]+)(?:\{([^{}]*)\})?")
_MARKS = {
    "L": (-1,),
    "R": (1,),
    "T": (-1, 1),
    "0": (0,),
    "-": (-1,),
    "+": (1,),
    "-1": (-1,),
    "+1": (1,),
    "1": (1,),
}

Slot = tuple[Leg, ...]
"""The particles that one word of the process stands for."""


@dataclass(frozen=True)
class Chain:
    """One `>` with its options, and the decays that follow it."""

    text: str
    incoming: tuple[Slot, ...]
    products: tuple[Slot, ...]
    orders: tuple[tuple[str, int], ...]
    excluded: frozenset[int]
    decays: tuple["Chain", ...] = ()


def parse(text: str, model: Model, names: Names) -> Chain:
    if not isinstance(text, str):
        raise InputError(f"a process is a string such as 'p p > t t~', not {type(text).__name__}")
    if len(text) > MAX_LENGTH:
        raise InputError(f"the process has {len(text)} characters; the limit is {MAX_LENGTH}")
    text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-").partition("#")[0]
    text = re.sub(r"^\s*(generate|add\s+process)\s|@\s*\d+", " ", text, flags=re.IGNORECASE)
    text = " ".join(re.sub(r"(?<=\s)->|\N{RIGHTWARDS ARROW}", ">", text).split())
    for sign, feature in _REFUSED.items():
        if re.search(rf"(?<!\w){sign}" if sign == "--" else re.escape(sign) + "(?!=)", text):
            raise InputError(f"{feature} is not supported, in {text!r}")
    return _chain(text, model, names, depth=0)


def _chain(text: str, model: Model, names: Names, depth: int) -> Chain:
    if depth > MAX_DEPTH:
        raise InputError(f"the process nests brackets deeper than the limit of {MAX_DEPTH}")
    head, *tails = _parts(text)
    if head.startswith("(") and head.endswith(")") and not tails:
        return _chain(head[1:-1], model, names, depth + 1)
    decays = tuple(_chain(tail, model, names, depth + 1) for tail in tails)
    for decay in decays:
        if len(decay.incoming) != 1:
            raise InputError(f"the decay {decay.text!r} must start from one particle")
    return replace(_step(head, model, names), decays=decays)


def _parts(text: str) -> list[str]:
    """`text` cut at the commas that are outside all brackets."""
    parts, depth, start = [], 0, 0
    for position, character in enumerate(text):
        depth += (character in "({") - (character in ")}")
        if depth < 0:
            break
        if character == "," and depth == 0:
            parts.append(text[start:position].strip())
            start = position + 1
    if depth:
        raise InputError(f"the brackets of {text!r} do not pair up")
    return [*parts, text[start:].strip()]


def _step(text: str, model: Model, names: Names) -> Chain:
    if "(" in text:
        raise InputError(
            f"brackets go round a whole decay after a comma, as in 'p p > t t~, (t > b w+)', not {text!r}"
        )
    left, arrow, right = text.partition(">")
    if not arrow:
        raise InputError(f"expected a process such as 'p p > t t~', but {text!r} has no '>'")
    orders = _orders(right, model)
    right, _, excluded = _ORDER.sub(" ", right).partition("/")
    if ">" in right + excluded:
        raise InputError(
            f"a required s-channel propagator ('> z >') is not supported, in {text!r}; decays follow a comma"
        )
    incoming, products = _slots(left, model, names), _slots(right, model, names)
    if len(incoming) not in (1, 2):
        raise InputError(f"{text!r} has {len(incoming)} incoming particles; it needs one or two")
    if len(incoming) + len(products) < 3:
        raise InputError(f"{text!r} has too few outgoing particles")
    codes = {code for name in excluded.replace("/", " ").split() for code in names[name]}
    if "/" in text and not codes:
        raise InputError(f"no particle follows the '/' in {text!r}")
    return Chain(
        text, incoming, products, orders, frozenset(codes | {model.particles[c].anti for c in codes})
    )


def _orders(text: str, model: Model) -> tuple[tuple[str, int], ...]:
    known = {name.lower(): name for name in (*model.hierarchy, "WEIGHTED")}
    orders: dict[str, int] = {}
    for match in _ORDER.finditer(text):
        name, squared, relation, value = match.groups()
        if squared:
            raise InputError(f"a squared-order constraint ({match[0]!r}) is not supported; use '{name}<=n'")
        if name.lower() not in known:
            raise unknown("coupling order", name, known.values())
        if relation not in ("=", "<="):
            raise InputError(
                f"the order constraint {match[0]!r} is not supported; use '{name}<=n', an upper bound"
            )
        if not re.fullmatch("[0-9]{1,6}", value):
            raise InputError(f"the order in {match[0]!r} must be a whole number from 0 up")
        if orders.setdefault(known[name.lower()], int(value)) != int(value):
            raise InputError(f"the coupling order {name} is given twice")
    return tuple(sorted(orders.items()))


def _slots(text: str, model: Model, names: Names) -> tuple[Slot, ...]:
    slots: list[Slot] = []
    for word in re.sub(r"\s*(\{[^}]*\})", lambda mark: "".join(mark[1].split()) + " ", text).split():
        match = _LEG.fullmatch(word)
        if not match:
            raise InputError(f"cannot read the particle {word!r}")
        name, marks, count = match[1], match[2], 1
        if name not in names and (repeated := re.fullmatch(r"([1-9][0-9]?)([A-Za-z].*)", name)):
            count, name = int(repeated[1]), repeated[2]
        slots += [tuple(Leg(pdg, _helicities(marks, model.particles[pdg])) for pdg in names[name])] * count
        if len(slots) > MAX_LEGS:
            raise InputError(f"the process has more legs than the limit of {MAX_LEGS}")
    return tuple(slots)


def _helicities(marks: str | None, particle: Particle) -> tuple[int, ...] | None:
    if marks is None:
        return None
    possible = {1: (), 2: (-1, 1)}.get(particle.spin, (-1, 0, 1) if particle.mass else (-1, 1))
    kept: set[int] = set()
    for mark in re.findall(r"[+-]?1|[^,]", marks.upper()) or [""]:
        if mark not in _MARKS:
            raise InputError(f"the polarisation mark {{{marks}}} is not supported; use L, R, T, 0, + or -")
        if not set(_MARKS[mark]) <= set(possible) or (mark == "T" and particle.spin != 3):
            raise InputError(f"{particle.name} has no polarisation {{{mark}}}")
        kept.update(_MARKS[mark])
    return None if len(kept) == len(possible) else tuple(sorted(kept))
