"""The names that users give to particles: the model's own, MadGraph's labels such as `p`, and their own."""

import re
from collections.abc import Iterable, Mapping

from partonic_kernels.errors import InputError, unknown
from partonic_kernels.model.model import Model

LabelDefinitions = Mapping[str, str | Iterable[str | int]]
"""Labels with their members, as in `{"q": "u d s"}`. A member is a name, a PDG code or an earlier label."""

_PARTONS = (21, 2, 4, 1, 3, -2, -4, -1, -3)
_LEPTONS = {"l+": (-11, -13), "l-": (11, 13), "vl": (12, 14, 16), "vl~": (-12, -14, -16)}
_LABEL = re.compile(r"[a-z_][a-z0-9_+~-]*")


class Names:
    """Resolves names to PDG codes. Letter case counts only where the model needs it."""

    def __init__(self, model: Model, labels: LabelDefinitions | None = None) -> None:
        particles = model.particles
        partons = _PARTONS + ((5, -5) if 5 in particles and particles[5].mass == 0 else ())
        self._codes: dict[str, tuple[int, ...]] = {}
        for label, codes in {"p": partons, "j": partons, **_LEPTONS, "all": tuple(particles)}.items():
            if present := tuple(code for code in codes if code in particles):
                self._codes[label] = present
        own = {particle.name: (pdg,) for pdg, particle in particles.items()}
        own = {name: (pdg,) for name, pdg in model.aliases.items() if name.lower() not in own} | own
        self._codes |= own
        self._numbers = {str(pdg): (pdg,) for pdg in particles}
        for label, members in (labels or {}).items():
            if not _LABEL.fullmatch(label.lower()):
                raise InputError(
                    f"the label {label!r} must start with a letter and hold only a-z, 0-9 and _+-~"
                )
            if label in own or label.lower() in own:
                raise InputError(f"the label {label!r} is already the name of a particle")
            self._codes[label.lower()] = self._members(label, members)

    def __contains__(self, name: str) -> bool:
        return name in self._codes or name.lower() in self._codes or name in self._numbers

    def __getitem__(self, name: str) -> tuple[int, ...]:
        if name in self:
            return self._codes.get(name) or self._codes.get(name.lower()) or self._numbers[name]
        spelled = re.sub("(bar|x)$", "~", name.lower())
        if words := self._split(spelled[:24]) or [n for n in (spelled + "+", spelled + "-") if n in self][:1]:
            raise InputError(f"unknown particle {name!r}; did you mean {' '.join(words)!r}?")
        raise unknown("particle", name, self._codes)

    def _split(self, text: str) -> list[str]:
        """`text` as names run together, each as long as can be, or nothing."""
        words: list[str] = []
        if text + "-" in self._codes:
            return words
        while text:
            word = max((name for name in self._codes if text.startswith(name)), key=len, default=None)
            if word is None:
                return []
            words.append(word)
            text = text[len(word) :]
        return words

    def _members(self, label: str, members: str | Iterable[str | int]) -> tuple[int, ...]:
        text = members if isinstance(members, str) else " ".join(map(str, members))
        kept, _, dropped = text.replace(",", " ").partition("/")
        without = {code for name in dropped.split() for code in self[name]}
        codes = dict.fromkeys(code for name in kept.split() for code in self[name] if code not in without)
        if not codes:
            raise InputError(f"the label {label!r} stands for no particle")
        return tuple(codes)
