"""A job, checked and laid out on the host. Nothing here touches a device or compiles."""

import functools
import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from partonic_kernels.analysis.particles import FinalState, Labels
from partonic_kernels.errors import InputError
from partonic_kernels.model import load_model
from partonic_kernels.sampling import analysis_kernels, luminosity, training
from partonic_kernels.sampling.collider import PROTON, collider
from partonic_kernels.sampling.divergences import check_finite
from partonic_kernels.sampling.pdf.coupling import two_loop
from partonic_kernels.sampling.pdf.files import Info, Member, locate, read_info, read_members
from partonic_kernels.sampling.phase_space.tables import Beam
from partonic_kernels.sampling.physics import Physics
from partonic_kernels.sampling.schedule import ROUNDS, Schedule
from partonic_kernels.sampling.sections import build_sections, expand_job, polarised
from partonic_kernels.sampling.state import State
from partonic_kernels.sampling.tally import Tally
from partonic_kernels.sampling.variations import list_variations, pdf_id

_ENOUGH_PASSED = 500
"""A round in which fewer points pass the cuts is repeated, as long as that at most doubles the rounds."""


@functools.lru_cache(maxsize=4)
def prepare(physics: Physics) -> "Setup":
    """Raises an `InputError` for whatever is wrong with the job."""
    return Setup(physics)


class Setup:
    training_rounds = ROUNDS

    def __init__(self, physics: Physics) -> None:
        self.physics = physics
        self.model = load_model(
            physics.model,
            physics.param_card,
            flavours=physics.flavours,
            restriction=physics.restriction,
            parameters=dict(physics.parameters),
        )
        parts = expand_job(physics, self.model)
        members = [member for part in parts for member in part.group.members]
        self.collider = collider(physics.beams, members, self.model)
        self.beam_pdg, self.beam_energy = self.collider.pdg, self.collider.beam_energy
        self.unit = "GeV" if self.collider.kind is Beam.DECAY else "pb"

        self.clusters = False
        """Whether a scale is that of a clustering, which gives each leg its own factorisation scale."""
        self._filled: set[str] = set()
        parts, labels = (
            list(polarised(parts, physics.beams.polarisation)),
            Labels(self.model, dict(physics.labels)),
        )
        self.sections = build_sections(physics, self.collider, parts, labels, self._probe)
        self._check_sections()
        self.starts = np.cumsum([0, *(len(section.channels.prior) for section in self.sections)])
        """Where each section's part of the learned probabilities starts, and where the last ends."""
        self._layout = np.full((2, sum(len(part.group.members) for part in parts)), -1, np.int32)
        for number, section in enumerate(self.sections):
            self._layout[:, section.places] = [[number], [self.starts[number]]]

        pairs = (luminosity.flavour_pairs(section, self.collider) for section in self.sections)
        self.flavours = sorted({code for members in pairs for pair in members for code in pair} - {0})
        self._read_pdfs()

    def _probe(self, final_state: FinalState) -> None:
        hadronic = self.collider.kind is Beam.HADRONIC
        self.clusters |= analysis_kernels.cuts_and_scales(self.physics, final_state, hadronic)[1]
        if self.clusters and self.collider.coloured:
            raise InputError(
                'the scale "clustering" (dynamical_scale_choice = -1) is not defined for a quark or gluon '
                'beam without a hadron; choose another, such as "HT/2" (3)'
            )
        self._filled |= analysis_kernels.histogram_fills(self.physics.histograms, final_state)[1]

    def _check_sections(self) -> None:
        for number, text in enumerate(self.physics.processes):
            if all(section.number != number for section in self.sections):
                where = f"at {self.collider.energy:g} GeV{' inside the cuts' if self.physics.cuts else ''}"
                raise InputError(f"{text!r} has no phase space {where}")
        for histogram in self.physics.histograms:
            if histogram.name not in self._filled:
                raise InputError(
                    f"histogram {histogram.name!r} would stay empty: no process has its particles"
                )
        check_finite(self.physics, self.model, self.sections)

    def _read_pdfs(self) -> None:
        beams = self.physics.beams
        folder = locate(beams.pdf) if self.flavours else None
        info = read_info(folder) if folder else None
        self.variations = list_variations(self.physics, info)
        self.pdf_numbers = tuple(
            dict.fromkeys([beams.member, *(variation.member for variation in self.variations)])
        )
        self.pdfs: list[Member] = read_members(folder, self.pdf_numbers) if folder else []
        first, second = (
            pdf_id(info, beams.member) if info and self.collider.is_hadron(n) else 0 for n in (0, 1)
        )
        self.pdf_id = first, second
        if info and (hadron := int(info.number("Particle", default=PROTON))) != PROTON:
            raise InputError(f"the PDF set {beams.pdf} describes particle {hadron}, not a proton")
        for code in self.flavours:
            if code not in self.pdfs[0].flavours:
                raise InputError(f"the PDF set {beams.pdf} has no {self.model.particles[code].name} density")
        luminosity.luminosity_kernel(self.pdfs[:1], self.flavours[:1], self.couplings(self.pdfs[:1]))

    def couplings(self, members: list[Member]) -> list[Info] | float:
        """What describes the alpha_s of each PDF member, or its value if it does not run."""
        if self.physics.running_alpha_s:
            return [
                *map(
                    two_loop, [member.info.number("AlphaS_MZ") for member in members] or [self.model.alpha_s]
                )
            ]
        return [member.info for member in members] or self.model.alpha_s

    def chunk_points(self, device: str) -> int:
        """A power of two that takes about 50 ms, or more with many sections."""
        return Schedule(self.sections, self.model, device).chunk_points

    def first_state(self, device: str) -> State:
        shares = np.full(len(self.sections), 1 / len(self.sections))
        points = Schedule(self.sections, self.model, device).round_points(0, 0.5, shares)
        priors = np.concatenate([section.channels.prior for section in self.sections])
        return State(0, points, shares, priors, self._layout)

    def learned(self, state: State) -> tuple[NDArray[np.float64], list[NDArray[np.float64]]]:
        """The share and the probabilities of each section.

        The state may be that of a job with other histograms, which can divide the subprocesses differently.
        """
        owners, starts = state.sections
        each = state.shares[owners] / np.bincount(owners + 1)[owners + 1]
        shares = np.array([each[list(section.places)].sum() for section in self.sections])
        parts = [state.probabilities[starts[s.places[0]] :][: len(s.channels.prior)] for s in self.sections]
        return shares / shares.sum(), parts

    def adapt(self, state: State, tally: Tally, device: str) -> State:
        """The state after one more round of training, which `tally` holds."""
        schedule = Schedule(self.sections, self.model, device)
        if not tally.sections[1].any():
            more = schedule.round_points(state.fitted, max(tally.passed, 1) / tally.points / 16, state.shares)
            if more > tally.points and tally.passed < 1000:
                return replace(state, round=state.round + 1, next_points=more)
            reason = "has a weight other than zero" if tally.passed else "passes the cuts"
            raise InputError(
                f"none of {tally.points:,} points {reason}, so the result is zero or too small to find"
            )
        passing = tally.passed / tally.points
        counts = tally.passed >= _ENOUGH_PASSED or state.round - state.fitted >= ROUNDS
        fitted = state.fitted + counts
        probabilities = [
            training.adapted(
                section.channels, state.probabilities[start:end], tally.training[:, start:end], state.fitted
            )
            for section, start, end in zip(self.sections, self.starts, self.starts[1:], strict=False)
        ]
        done, cubes = fitted == ROUNDS, None
        if training.lesson(state.fitted).moment == 3:
            parts = zip(self.sections, np.split(tally.training[1], self.starts[1:-1]), strict=True)
            cubes = np.array([part[section.channels.last_families].sum() for section, part in parts])
        floor = 0.01 if done else 0.5 * 0.85**fitted
        shares = training.shares(state.shares, tally.sections[1], cubes, schedule.seconds, floor)
        return State(
            round=state.round + 1,
            next_points=0 if done else schedule.round_points(fitted, passing, shares),
            shares=shares,
            probabilities=np.concatenate(probabilities),
            sections=self._layout,
            fitted=fitted,
            typical=math.sqrt(tally.sections[1].sum() / tally.points),
        )

    def by_process(self, tally: Tally) -> list[tuple[float, float]]:
        """The result and its error for each process string."""
        numbers = [section.number for section in self.sections]
        means, errors = tally.mean_and_error(np.array([np.bincount(numbers, row) for row in tally.sections]))
        return list(zip(means.tolist(), errors.tolist(), strict=True))
