"""The job that does what MadGraph would do with a process card, a run card and a parameter card."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from partonic.formats.madgraph.cuts import Cuts
from partonic.formats.madgraph.proc_card import ProcCard, parse_proc_card
from partonic.formats.madgraph.run_card import LACKING, RunCard
from partonic.identity import physics_of
from partonic.job import Job
from partonic_kernels.amplitude.process import Process
from partonic_kernels.amplitude.skeleton import centred
from partonic_kernels.amplitude.subprocesses import group_subprocesses
from partonic_kernels.amplitude.syntax import expand
from partonic_kernels.errors import InputError
from partonic_kernels.model import Model, load_model
from partonic_kernels.model.labels import Names
from partonic_kernels.model.locations import anchored, standing_in
from partonic_kernels.model.slha import fortran_number, read_card_text
from partonic_kernels.sampling.pdf.files import installed_sets, locate, read_info
from partonic_kernels.sampling.physics import DEFAULT_PDF
from partonic_kernels.sampling.setup import prepare

_log = logging.getLogger("partonic")
_DYNAMICAL_SCALES = {-1: "clustering", 1: "ET", 2: "HT", 3: "HT/2", 4: "sqrt(shat)"}
_HADRONS = {1: "p", -1: "p~", 0: "none"}
_FOUR_FLAVOURS = "g u c d s u~ c~ d~ s~"

Keys = dict[str, Any]
File = str | os.PathLike[str]


def import_cards(
    proc_card: File, run_card: File, param_card: File | None = None, *, model: File | None = None
) -> Job:
    """A setting that would change the physics and that Partonic lacks raises an `InputError` that names it.

    A UFO model is looked for beside the process card, unless `model` gives its folder.
    """
    commands = parse_proc_card(read_card_text(proc_card), os.fspath(proc_card))
    run = RunCard(read_card_text(run_card), os.fspath(run_card))
    named = " + ".join(commands.models)
    try:
        name = standing_in(model, named) if model else anchored(named, Path(proc_card).parent)
    except InputError as error:
        raise InputError(f"{error}; give the model's folder with --model") from None
    unchanged = load_model(name)
    keys: Keys = {"model": name, "param_card": param_card, "parameters": _answers(commands, run, unchanged)}
    for setting, (off, feature) in LACKING.items():
        if run[setting] != off and not (isinstance(off, float) and run[setting] <= 0):
            raise InputError(f"{setting} = {run[setting]} asks for {feature}, which Partonic does not have")

    labels = dict(commands.labels)
    keys["flavours"] = 5 if 5 in unchanged.particles and not unchanged.particles[5].mass else 4
    loaded = load_model(name, param_card, flavours=keys["flavours"], parameters=keys["parameters"])
    if keys["flavours"] == 4 and 5 in loaded.particles and not loaded.particles[5].mass:
        labels = {"p": _FOUR_FLAVOURS, "j": _FOUR_FLAVOURS} | labels
    texts = [text for _, text in commands.processes]
    groups = [group for text in texts for group in group_subprocesses(expand(text, loaded, labels), loaded)]
    processes = [member.process for group in groups for member in group.members]
    if not processes:
        raise InputError(f"{texts[0]!r} has no tree diagram in {loaded.name}")
    cuts = Cuts(run, processes, loaded, labels)
    keys |= {"process": texts, "name": run["run_tag"], "seed": run["iseed"] or 1, "widths": commands.widths}
    keys |= {
        "cuts": cuts.expressions,
        "labels": _needed(cuts.labels, loaded),
        "events": {"count": run["nevents"]},
    }
    if any(leg.decay for process in processes for leg in process.step.products):
        keys |= {"cut_decays": run["cut_decays"], "resonance_window": run["bwcutoff"]}
    if run["me_frame"] not in ("1,2", "2,1") and any(leg.helicities for p in processes for leg in p.legs):
        raise InputError("me_frame must be 1, 2: polarisations are defined in the partonic rest frame")
    if run["event_norm"] != "average":
        _log.warning("event_norm = %s is not kept: the mean weight is the cross section", run["event_norm"])

    collides = len(processes[0].incoming) == 2
    if collides and (run["lpp1"] or run["lpp2"]):
        keys |= _hadronic(run)
    elif _is_strong([group.process for group in groups], loaded):
        keys["scales"] = {"renormalisation": _renormalisation(run), "running_alpha_s": True}
        if (
            run["lpp1"] or run["lpp2"]
        ):  # Even in a decay, MadGraph puts the PDF's value in place of the card's.
            folder = locate(_pdf(run, ["1"])[0])
            keys["parameters"] |= {"aS": read_info(folder).number("AlphaS_MZ")}
    if collides:
        keys["beams"] = keys.get("beams", {}) | _beams(run)
    job = Job(**keys)
    if collides:
        for beam in (0, 1):
            if prepare(physics_of(job)).collider.is_hadron(beam) != bool(lpp := run[f"lpp{beam + 1}"]):
                raise InputError(f"lpp{beam + 1} = {lpp} is not supported here: only partons come from a PDF")
    return job


def _answers(commands: ProcCard, run: RunCard, model: Model) -> dict[str, float]:
    """Obey the `set` lines after `launch`, and return the parameters among them."""
    parameters = {}
    places = {entry.name.lower(): entry.name for entry in model.inputs}
    for entry in model.inputs:
        for block in {entry.block, entry.block.replace("decay", "width")}:
            places[" ".join([block, *map(str, entry.indices)])] = entry.name
    for line in commands.after_launch:
        match [
            word for word in line.replace("=", " ").split() if word.lower() not in ("run_card", "param_card")
        ]:
            case [word] if word.lower() in ("0", "done", "quit", "exit"):
                pass
            case [_, off] if off.lower() == "off":
                pass
            case ["set", name, *value] if name in run:
                run.set(name, " ".join(value))
            case ["set", name, value] if name.lower() in ("ebeam", "lpp"):
                run.set(f"{name}1", value)
                run.set(f"{name}2", value)
            case ["set", *place, value] if (
                " ".join(place).lower() in places and (number := fortran_number(value)) is not None
            ):
                parameters[places[" ".join(place).lower()]] = number
            case _:
                raise InputError(f"{line[:80]!r}, after 'launch' in the process card, is not supported")
    return parameters


def _needed(labels: dict[str, str], model: Model) -> dict[str, str]:
    """Without the labels that only repeat what is built in."""
    usual, own = Names(model), Names(model, labels)
    return {
        label: text
        for label, text in labels.items()
        if label not in usual or set(usual[label]) != set(own[label])
    }


def _beams(run: RunCard) -> Keys:
    for name in ("lpp1", "lpp2"):
        if run[name] not in _HADRONS:
            raise InputError(
                f"{name} = {run[name]} asks for photon or lepton densities, which Partonic does not have"
            )
    return {
        "energy": (run["ebeam1"], run["ebeam2"]),
        "hadrons": [_HADRONS[run[name]] for name in ("lpp1", "lpp2")],
        "polarisation": (run["polbeam1"] / 100, run["polbeam2"] / 100),
    }


def _hadronic(run: RunCard) -> Keys:
    beams = [beam for beam in "12" if run[f"lpp{beam}"]]
    pdf, member, built_in = _pdf(run, beams)
    fixed = [run.given.get(f"fixed_fac_scale{beam}", run["fixed_fac_scale"]) for beam in beams]
    factorisation = {
        run[f"dsqrt_q2fact{b}"] if f else _dynamical(run) for b, f in zip(beams, fixed, strict=True)
    }
    if len(factorisation) > 1:
        raise InputError(
            "dsqrt_q2fact or fixed_fac_scale differs between the beams; Partonic has one factorisation scale"
        )
    scales = {"renormalisation": _renormalisation(run), "factorisation": factorisation.pop()}
    if any("clustering" in str(scale) for scale in scales.values()):
        if run["chcluster"]:
            raise InputError("chcluster asks to cluster along one channel alone, which Partonic does not do")
        if run["sde_strategy"] == 2:
            _log.warning("sde_strategy = 2 can shift MadGraph's clustering scale; Partonic's is that of 1")
    keys: Keys = {"beams": {"pdf": pdf, "member": member}, "scales": scales | {"running_alpha_s": built_in}}
    if run["use_syst"] and run["systematics_program"] != "none":
        _log.warning("use_syst becomes the 7-point scale variation; add PDF members under [variations]")
        keys["variations"] = {"scales": True}
    return keys


def _pdf(run: RunCard, beams: list[str]) -> tuple[str, int, bool]:
    """The set, the member, and whether it stands for one of MadGraph's own, whose alpha_s MadGraph runs."""
    labels = {run[f"pdlabel{beam}"] or run["pdlabel"] for beam in beams}
    if labels == {"nn23lo1"}:
        _log.warning("nn23lo1 becomes %s, the same fit on another grid", DEFAULT_PDF)
        return DEFAULT_PDF, 0, True
    if labels != {"lhapdf"}:
        raise InputError(
            f"pdlabel = {' and '.join(sorted(labels))} is not supported; use nn23lo1, or lhapdf with lhaid"
        )
    for folder in installed_sets():
        info = read_info(folder)
        member = run["lhaid"] - int(info.number("SetIndex", default=-(10**9)))
        if 0 <= member < info.number("NumMembers", default=1):
            return folder.name, member, False
    raise InputError(f"no set on LHAPDF_DATA_PATH has lhaid = {run['lhaid']}")


def _renormalisation(run: RunCard) -> float | str:
    scale: float | str = run["scale"] if run["fixed_ren_scale"] else _dynamical(run)
    return scale


def _dynamical(run: RunCard) -> str:
    choice, factor = run["dynamical_scale_choice"], run["scalefact"]
    if choice not in _DYNAMICAL_SCALES:
        raise InputError(
            f"dynamical_scale_choice = {choice} is not supported; use one of {list(_DYNAMICAL_SCALES)}"
        )
    return _DYNAMICAL_SCALES[choice] if factor == 1 else f"{factor!r} * {_DYNAMICAL_SCALES[choice]}"


def _is_strong(processes: Sequence[Process], model: Model) -> bool:
    blueprints = [centred(process, model).blueprint for process in processes]
    return any(blueprint.power(closing) for blueprint in blueprints for closing in blueprint.closings)
