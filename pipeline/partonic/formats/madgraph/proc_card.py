"""MadGraph's process card: the commands that choose a model, labels and processes."""

import re
from dataclasses import dataclass, field

from partonic_kernels.errors import InputError, unknown

_FOUR_FLAVOURS = {"g", "u", "c", "d", "s", "u~", "c~", "d~", "s~"}
_WITHOUT_EFFECT = "output display done quit exit history open save help check tutorial install print_results"
# Options that change the physics, with the value that Partonic has.
_FIXED_OPTIONS = {
    "complex_mass_scheme": "false",
    "default_unset_couplings": "99",
    "gauge": "unitary",
    "ignore_six_quark_processes": "false",
    "include_lepton_initiated_processes": "false",
}


@dataclass
class ProcCard:
    models: list[str] = field(default_factory=lambda: ["sm"])
    """The imported model, then those added to it."""
    labels: dict[str, str] = field(default_factory=dict)
    processes: list[tuple[int, str]] = field(default_factory=list)
    """Each with the number that its events carry."""
    widths: str = "s-channel"
    after_launch: list[str] = field(default_factory=list)
    """The answers to `launch`, such as "set ptj 30"."""


def parse_proc_card(text: str, source: str) -> ProcCard:
    card, defined, launched = ProcCard(), dict[str, str](), False
    for line in re.sub(r"\\[ \t]*\n", "", text).split("\n"):
        for command in filter(None, map(str.strip, line.partition("#")[0].split(";"))):
            if launched:
                card.after_launch.append(command)
            elif command.lower().split()[0] == "launch":
                launched = True
            else:
                try:
                    _obey(command, card, defined)
                except InputError as error:
                    raise InputError(f"{source}: {error}") from None
    if not card.processes:
        raise InputError(f"{source} has no 'generate' command")
    return card


def _obey(command: str, card: ProcCard, defined: dict[str, str]) -> None:
    words = command.split()
    arguments = [word for word in words if not word.startswith("-")]
    match [word.lower() for word in re.split(r"[\s=]+", command)]:
        case ["import", "model", _, *_] if len(arguments) == 3:
            card.models, card.processes = [arguments[2]], []
        case ["add", "model", _] | ["add", "model", _, "--recreate"]:
            card.models.append(words[2])
        case ["define", label, _, *_]:
            _define(label, re.split(r"[\s=]+", command)[2:], defined)
        case ["generate", _, *_]:
            card.processes, card.labels = [], {}
            _add_process(words[1:], card, defined)
        case ["add", "process", _, *_]:
            _add_process(words[2:], card, defined)
        case ["set", "zerowidth_tchannel", value, *_]:
            card.widths = "all" if value in ("false", "f", "0") else "s-channel"
        case ["set", option, value, *_]:
            if _FIXED_OPTIONS.get(option, value) != value:
                raise InputError(f"{command!r} is not supported")
        case [name, *_] if name not in _WITHOUT_EFFECT.split():
            known = ["import", "define", "generate", "add", "set", "launch", *_WITHOUT_EFFECT.split()]
            raise (
                InputError(f"{command[:80]!r} is not supported")
                if name in known
                else unknown("command", name[:40], known)
            )


def _define(label: str, members: list[str], defined: dict[str, str]) -> None:
    text = " ".join(defined.get(member.lower(), member) for member in members)
    if len(text) > 10_000:
        raise InputError(f"the label {label} has too many members")
    if any("/" in defined.get(member.lower(), "") for member in members[:-1]):
        raise InputError(f"the label {label} builds on one with a '/'; list its particles instead")
    defined.pop(label, None)
    defined[label] = text


def _add_process(words: list[str], card: ProcCard, defined: dict[str, str]) -> None:
    # The usual p and j, which MadGraph writes into every card, gain the b quark if that is massless.
    labels = {
        label: text
        for label, text in defined.items()
        if label not in ("p", "j") or set(text.lower().split()) != _FOUR_FLAVOURS
    }
    if card.processes and any(labels.get(name) != card.labels.get(name) for name in ("p", "j", *card.labels)):
        raise InputError("a label changes between two processes; give each meaning its own name")
    card.labels = labels
    text = " ".join(words)
    tag = re.search(r"@\s*(\d{1,9})", text)
    card.processes.append((int(tag[1]) if tag else len(card.processes) + 1, re.sub(r"\s*@\s*\d+", "", text)))
