"""The cuts of a run card as a job's expressions, for the particles that the processes have."""

import itertools
from collections.abc import Collection, Iterator, Sequence

from partonic.formats.madgraph.run_card import KINDS, PAIRS, RunCard
from partonic_kernels.amplitude.process import Process, Step
from partonic_kernels.analysis.particles import Labels
from partonic_kernels.errors import InputError
from partonic_kernels.model import Model

_CHARGED, _NEUTRINOS = (11, 13, 15), (12, 14, 16)
_HEAVY = 10.0
"""The mass in GeV above which `ptheavy` applies."""


def _resonances(step: Step) -> Iterator[int]:
    for leg in step.products:
        if leg.decay:
            yield leg.pdg
            yield from _resonances(leg.decay)


def _number(value: float) -> str:
    return repr(value).removesuffix(".0")


class Cuts:
    """`expressions`, and the `labels` that they use. MadGraph's eta is the rapidity, in its dr too."""

    def __init__(
        self, card: RunCard, processes: Sequence[Process], model: Model, labels: dict[str, str]
    ) -> None:
        self.expressions: list[str] = []
        self.labels = dict(labels)
        self._card, self._model = card, model
        self._collides = len(processes[0].incoming) == 2
        self._finals = {tuple(leg.pdg for leg in p.step.final_legs()) for p in processes}
        # With cut_decays off, the products of decays are out of the cuts' sight.
        direct = {tuple(leg.pdg for leg in p.step.products if not leg.decay) for p in processes}
        self._visible = self._finals if card["cut_decays"] else direct
        self._decayed = {
            final.pdg
            for p in processes
            for leg in p.step.products
            if leg.decay
            for final in leg.decay.final_legs()
        }
        self._resonances = {pdg for p in processes for pdg in _resonances(p.step)}
        self._present = {pdg for final in self._finals for pdg in final}
        quarks = min(card["maxjetflavor"], 6)
        sizes = {"j": (*range(1, quarks + 1), 21), "b": range(quarks + 1, 6), "a": (22,), "l": _CHARGED}
        self._kinds = {kind: self._among(codes) for kind, codes in sizes.items()}
        if card["ptgmin"] and self._kinds["a"]:
            raise InputError("ptgmin asks for Frixione's photon isolation, which Partonic does not have")
        self._on_particles()
        self._on_pairs()
        self._on_events()

    def _among(self, codes: Collection[int]) -> set[int]:
        return {pdg for pdg in self._present if abs(pdg) in codes}

    def _name(self, codes: set[int]) -> str:
        """A name for these outgoing particles and no others, which is defined if need be."""
        if both := codes & self._resonances:
            name = self._model.particles[min(both)].name
            raise InputError(f"a cut on {name} cannot be imported when another {name} decays")
        names, seen = Labels(self._model, self.labels), self._present | self._resonances
        members = [self._model.particles[pdg].name for pdg in sorted(codes, key=lambda pdg: (abs(pdg), -pdg))]
        for name in ("j", *members, "l", *self.labels):
            if set(names[name]) & seen == codes:
                return name
        usual = [f"{kind}_cut" for kind, own in self._kinds.items() if own == codes]
        name = next(
            n for n in (*usual, *(f"cut{n}" for n in range(1, len(self.labels) + 2))) if n not in self.labels
        )
        self.labels[name] = " ".join(members)
        return name

    def _add(self, template: str, groups: Sequence[set[int]], low: float, high: float = -1) -> None:
        """Bound a quantity of one particle from each group, if some process has them in sight."""
        needed = [(group, groups.count(group)) for group in groups]
        possible = any(
            all(sum(pdg in group for pdg in final) >= n for group, n in needed) for final in self._visible
        )
        if not possible or (low <= 0 and high < 0):
            return
        quantity = template.format(*map(self._name, groups))
        above, below = f"{quantity} > {_number(low)}", f"{quantity} < {_number(high)}"
        if high < 0 or low <= 0:
            expression = above if high < 0 else below
        elif low > high and template.startswith("m("):
            expression = f"{below} or {above}"
        else:
            expression = f"{_number(low)} < {below}"
        if expression not in self.expressions:
            self.expressions.append(expression)

    def _on_particles(self) -> None:
        card = self._card
        for kind, codes in self._kinds.items():
            self._add("pt({})", [codes], card[f"pt{kind}"], card[f"pt{kind}max"])
            self._add("abs(y({}))", [codes], card[f"eta{kind}min"], card[f"eta{kind}"])
            if (card[f"e{kind}"] > 0 or card[f"e{kind}max"] >= 0) and codes:
                self._lab_frame_only(f"e{kind}")
                self._add("E({})", [codes], card[f"e{kind}"], card[f"e{kind}max"])
        for quantity, template in (("pt", "pt({})"), ("eta", "abs(y({}))"), ("e", "E({})")):
            lows, highs = card[f"{quantity}_min_pdg"], card[f"{quantity}_max_pdg"]
            for pdg in lows | highs:
                if quantity == "e" and self._among([pdg]):
                    self._lab_frame_only("e_min_pdg or e_max_pdg")
                self._add(template, [self._among([pdg])], lows.get(pdg, 0), highs.get(pdg, -1))

    def _lab_frame_only(self, setting: str) -> None:
        card = self._card
        if self._collides and (card["lpp1"] or card["lpp2"] or card["ebeam1"] != card["ebeam2"]):
            raise InputError(
                f"{setting} cuts on an energy in the partonic frame, and Partonic cuts in the lab"
            )

    def _on_pairs(self) -> None:
        card, kinds = self._card, self._kinds
        for pair in PAIRS:
            self._add("dry({}, {})", [kinds[kind] for kind in pair], card[f"dr{pair}"], card[f"dr{pair}max"])
        for kind in "jba":
            self._add("m({}, {})", [kinds[kind]] * 2, card[f"mm{kind}{kind}"], card[f"mm{kind}{kind}max"])
        neutrinos = self._among(_NEUTRINOS)
        opposite = [[{-pdg}, {pdg}] for pdg in _CHARGED]
        for groups in opposite:
            self._add("m({}, {})", groups, card["mmll"], card["mmllmax"])
        for groups in (*opposite, [kinds["l"], neutrinos], [neutrinos] * 2):
            if neutrinos in groups and (card["ptllmin"] > 0 or card["ptllmax"] >= 0):
                self._whole("ptllmin or ptllmax", neutrinos)
            if card["ptllmin"] > 0 or card["ptllmax"] >= 0:
                self._whole("ptllmin or ptllmax", kinds["l"])
            self._add("pt({}, {})", groups, card["ptllmin"], card["ptllmax"])
        only = card["mxx_only_part_antipart"]
        for pdg, low in card["mxx_min_pdg"].items():
            groups = [{pdg}, {-pdg}] if only.get(pdg, only.get("default")) else [self._among([pdg])] * 2
            self._add("m({}, {})", groups, low)

    def _whole(self, setting: str, codes: set[int]) -> None:
        """MadGraph applies some cuts to the products of decays whatever `cut_decays` says."""
        if codes & self._decayed and not self._card["cut_decays"]:
            raise InputError(f"{setting} on the products of a decay needs cut_decays = True")

    def _event_cut(
        self, setting: str, template: str, codes: set[int], least: int, low: float, high: float
    ) -> None:
        """A cut on the `least` hardest of `codes`. With fewer, a minimum fails and a maximum holds."""
        if low <= 0 and high < 0:
            return
        self._whole(setting, codes)
        counts = {sum(pdg in codes for pdg in final) for final in self._finals}
        if low > 0 and min(counts) < least:
            if max(counts) < least:
                raise InputError(f"{setting} rejects every event: the process has too few such particles")
            self.expressions.append(f"count({self._name(codes)}) >= {least}")
        self._add(template, [codes] * least, low, high)

    def _on_events(self) -> None:
        card, kinds = self._card, self._kinds
        for kind, rank in itertools.product("jl", range(4)):
            name = f"pt{kind}{rank + 1}"
            self._event_cut(
                f"{name}min",
                f"pt({{0}}[{rank}])",
                kinds[kind],
                rank + 1,
                card[f"{name}min"],
                card[f"{name}max"],
            )
            if card["cutuse"] and kind == "j" and (card[f"{name}min"] > 0 or card[f"{name}max"] >= 0):
                raise InputError(
                    "cutuse = 1, which rejects an event only if all its jets fail, is not supported"
                )
        for kind in KINDS:
            self._event_cut(f"xpt{kind}", "pt({0}[0])", kinds[kind], 1, card[f"xpt{kind}"], -1)
        self._event_cut("htjmin", "ht({0})", kinds["j"], 1, card["htjmin"], card["htjmax"])
        self._event_cut("ihtmin", "ht({0})", kinds["j"] | kinds["b"], 1, card["ihtmin"], card["ihtmax"])
        jets = {sum(pdg in kinds["j"] for pdg in final) for final in self._finals}
        for n in (2, 3, 4):
            if (card[f"ht{n}min"] > 0 or card[f"ht{n}max"] >= 0) and max(jets) >= n:
                self._whole(f"ht{n}min", kinds["j"])
                template = " + ".join(f"pt({{0}}[{rank}])" for rank in range(n))
                self._add(template, [kinds["j"]] * n, card[f"ht{n}min"], card[f"ht{n}max"])
        if (card["xetamin"] > 0 or card["deltaeta"] > 0) and max(jets) >= 2:
            self._whole("xetamin or deltaeta", kinds["j"])
            self.expressions.append("y({0}[0]) * y({0}[1]) < 0".format(self._name(kinds["j"])))
            self._add("min(abs(y({0}[0])), abs(y({0}[1])))", [kinds["j"]] * 2, card["xetamin"])
            self._add("dy({0}[0], {0}[1])", [kinds["j"]] * 2, card["deltaeta"])
        heavy = {pdg for pdg in self._present if abs(self._model.particles[pdg].mass) > _HEAVY}
        if card["ptheavy"] > 0:
            self._whole("ptheavy", heavy)
            self._add("pt({}[0])", [heavy], card["ptheavy"])
        self._add("sqrt(shat)", [], card["dsqrt_shat"])
        self._on_leptons_together()

    def _on_leptons_together(self) -> None:
        card, neutrinos = self._card, self._among(_NEUTRINOS)
        if neutrinos and (card["misset"] > 0 or card["missetmax"] >= 0):
            if not all(neutrinos.intersection(final) for final in self._finals) or any(
                p.charge == p.width == 0 and p.colour == 1 and abs(p.pdg) > 25
                for p in (self._model.particles[pdg] for pdg in self._present)
            ):
                raise InputError("misset needs neutrinos, and no other invisible particle, in every process")
            self._add("met", [], card["misset"], card["missetmax"])
        if card["mmnl"] > 0 or card["mmnlmax"] >= 0:
            leptons = neutrinos | self._kinds["l"]
            counts = {sum(pdg in leptons for pdg in final) for final in self._finals}
            if len(counts) > 1 or min(counts) == 0:
                raise InputError("mmnl needs the same number of leptons, at least one, in every process")
            self._whole("mmnl", leptons)
            self._add(
                f"m({', '.join(['{0}'] * min(counts))})",
                [leptons] * min(counts),
                card["mmnl"],
                card["mmnlmax"],
            )
