"""From files, cards and options to checked work, before any event is read."""

import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from partonic import job_keys
from partonic.job_errors import explain
from partonic.reweighting.origins import Origin, Sample
from partonic.reweighting.work import Work
from partonic_kernels.analysis.binning import Regular
from partonic_kernels.errors import InputError
from partonic_kernels.model import Model, load_model
from partonic_kernels.model.labels import Names
from partonic_kernels.model.locations import standing_in
from partonic_kernels.model.slha import ParamCard, parse_param_card
from partonic_kernels.reweighting.matching import Subprocesses
from partonic_kernels.reweighting.ratios import check_masses
from partonic_kernels.reweighting.spectra import Spectra
from partonic_kernels.sampling.physics import Axis, Histogram

MAX_CARDS = 1000


class _Histograms(job_keys.Table):
    histograms: job_keys.Histograms


def weight_names(cards: Sequence[Path], origins: Iterable[Origin]) -> tuple[str, ...]:
    """Each card's file name without its extension, numbered if a weight already has that name."""
    if not 1 <= len(cards) <= MAX_CARDS:
        raise InputError(f"reweighting takes from 1 to {MAX_CARDS} parameter cards, not {len(cards)}")
    taken, names = {"central", *(name for origin in origins for name in origin.weight_ids)}, []
    for card in cards:
        stem = re.sub(r"[^A-Za-z0-9.+-]+", "_", card.stem)
        numbered = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
        names.append(next(name for name in numbered if name not in taken))
        taken.add(names[-1])
    return tuple(names)


def plan(
    origins: Sequence[Origin],
    cards: Sequence[Path],
    *,
    model: str | None,
    widths: str | None,
    histograms: Sequence[Mapping[str, Any]] | None,
    device: str,
) -> dict[Sample, Work]:
    names = weight_names(cards, origins)
    prepared = {}
    for origin in origins:
        if (sample := origin.sample) not in prepared:
            models = _models(origin, cards, model)
            subprocesses = Subprocesses(sample.processes, models[0], dict(sample.labels))
            for card, new in zip(cards, models[1:], strict=True):
                check_masses(subprocesses, models[0], new, str(card))
            prepared[sample] = models, subprocesses
    wanted = _given(histograms) if histograms is not None else _usual(prepared)
    filled: set[str] = set()
    for sample, (models, subprocesses) in prepared.items():
        filled.update(*map(Spectra(wanted, models[0], dict(sample.labels)).filled_by, subprocesses))
    for histogram in wanted:
        if histogram.name not in filled:
            raise InputError(f"histogram {histogram.name!r} would stay empty: no process has its particles")
    return {
        sample: Work(replace(sample, widths=widths or sample.widths), models, names, wanted, device)
        for sample, (models, _) in prepared.items()
    }


def _models(origin: Origin, cards: Sequence[Path], model: str | None) -> tuple[Model, ...]:
    sample = origin.sample
    # A UFO model is code, so a name in an event file does not get to choose one.
    if model is None and not re.fullmatch(r"sm(-\w+)?", sample.model):
        raise InputError(
            f"{origin.path} was made with the UFO model {sample.model!r}; give its folder with --model"
        )
    own = parse_param_card(sample.param_card, f"the card in {origin.path}")
    name = standing_in(model, sample.model) if model else sample.model
    everything: list[ParamCard | Path] = [own, *cards]
    return tuple(
        load_model(name, card, flavours=sample.flavours, restriction=sample.restriction)
        for card in everything
    )


def _given(tables: Sequence[Mapping[str, Any]]) -> tuple[Histogram, ...]:
    try:
        histograms = _Histograms.model_validate({"histograms": tables}).histograms
    except ValidationError as error:
        raise explain(error, _Histograms) from None
    return tuple(Histogram(histogram.name, histogram.axes()) for histogram in histograms)


def _usual(prepared: Mapping[Sample, tuple[tuple[Model, ...], Subprocesses]]) -> tuple[Histogram, ...]:
    """The mass of the final state, and the pt and rapidity of each kind of outgoing particle."""
    energy = min(max(sum(sample.beam_energy) for sample in prepared) or 1000.0, 2000.0)
    histograms = {"mass": Axis("sqrt(shat)", Regular(51, 0.0, energy * 51 / 50.5))}
    for sample, ((model, *_), subprocesses) in prepared.items():
        names = Names(model, dict(sample.labels))
        codes = {leg.pdg for process in subprocesses for leg in process.step.final_legs()}
        for name in sorted(
            {"j" if "j" in names and pdg in names["j"] else model.particles[pdg].name for pdg in codes}
        ):
            histograms[f"pt_{name}"] = Axis(f"pt({name})", Regular(50, 0.0, min(energy / 2, 500.0)))
            histograms[f"y_{name}"] = Axis(f"y({name})", Regular(40, -5.0, 5.0))
    return tuple(Histogram(name, (axis,)) for name, axis in histograms.items())
