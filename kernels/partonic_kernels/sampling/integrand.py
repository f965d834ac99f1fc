"""One section of a job on one device: from event numbers to the weights of their points."""

import functools
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from partonic_kernels import ir
from partonic_kernels.amplitude.engine import Engine
from partonic_kernels.amplitude.process import Process
from partonic_kernels.amplitude.requests import plan_request
from partonic_kernels.backends import Backend, Launcher
from partonic_kernels.sampling import analysis_kernels, luminosity, weights
from partonic_kernels.sampling.clustering import line_table
from partonic_kernels.sampling.clustering_guide import UNGUIDED, Guide
from partonic_kernels.sampling.phase_space.density import compile_density
from partonic_kernels.sampling.phase_space.generator import compile_generator, path_rows
from partonic_kernels.sampling.phase_space.tables import Beam
from partonic_kernels.sampling.points import Row, momenta
from partonic_kernels.sampling.schedule import batch_points
from partonic_kernels.sampling.sections import Section
from partonic_kernels.sampling.setup import Setup
from partonic_kernels.sampling.variations import Variation
from partonic_kernels.sampling.warming import warm

PICOBARNS = 0.3893793721e9
"""(hbar c)^2 in GeV^2 pb."""


class Shared:
    """What a job's sections have in common on a device, each part made when it is first needed."""

    def __init__(self, setup: Setup, backend: Backend) -> None:
        self.setup, self.backend = setup, backend
        self.engine = functools.cache(self._engine)
        self._kernels: dict[Hashable, Launcher] = {}
        self._warmed: set[tuple[Section, str]] = set()

    def warm(self, sections: Iterable[Section], mode: str) -> None:
        """Compile the matrix elements of these sections side by side, for a mode of the planner."""
        cold = [section for section in sections if (section, mode) not in self._warmed]
        self._warmed.update((section, mode) for section in cold)
        physics, model = self.setup.physics, self.setup.model
        options = model, self.backend, physics.widths, physics.precision, True
        warm((plan_request(s.amplitude, *options)[1]._replace(mode=mode) for s in cold), self.backend)

    def _engine(self, process: Process) -> Engine:
        physics, device = self.setup.physics, self.backend.name
        return Engine(
            process,
            self.setup.model,
            widths=physics.widths,
            precision=physics.precision,
            device=device,
            partonic_frame=True,
        )

    def kernel(self, key: Hashable, trace: Callable[[], ir.Kernel]) -> Launcher:
        if key not in self._kernels:
            self._kernels[key] = self.backend.compile(trace())
        return self._kernels[key]


class Batch(NamedTuple):
    """The points of a launch that are worth a matrix element."""

    points: Any
    columns: Any
    """Their places among the points that were generated, or None if these are all of them."""
    path: Any
    """The choices that made them, in training."""


class Evaluated(NamedTuple):
    points: Any
    volume: Any
    me2: Any
    luminosity: Any


class Integrand:
    def __init__(self, shared: Shared, section: Section) -> None:
        self.shared, self.section = shared, section
        self.backend, self.xp, setup = shared.backend, shared.backend.xp, shared.setup
        form, collider, channels = section.form, setup.collider, section.channels
        self.rows = Row.MOMENTA + 4 * (form.incoming + form.legs)
        self.batch_points = batch_points(self.backend.name, self.rows, form.legs)
        self.engine = shared.engine(section.amplitude)
        unit = 1.0 if form.beam is Beam.DECAY else PICOBARNS
        self._constant = unit * section.weight * (2 if section.mirrored == 0.5 else 1)
        self._factor = self._constant
        self._tables: dict[str, Any] = {
            "count": len(channels.branchings),
            "splittings": channels.splittings,
            "root": int(channels.branchings[-1, 0]),
            "offset": channels.offset,
            "energy": collider.energy,
            "pointlike": float(collider.is_hadron(1) - collider.is_hadron(0)),
            "masses": self.xp.asarray([*section.final_state.beam_masses, *section.final_state.masses], float),
        }
        self._members = luminosity.member_tables(section, collider, setup.flavours, self.xp)
        self._generate, self._density = (
            compile_generator(self.backend, form),
            compile_density(self.backend, form),
        )
        self._lines = self.xp.asarray(line_table(section, setup.model)) if setup.clusters else None
        self._guide = Guide.of(self.engine) if setup.clusters and form.beam is Beam.HADRONIC else None
        self._signature = section.final_state.signature()
        options = setup.physics, section.final_state, form.beam is Beam.HADRONIC, section.windows
        self._cuts = shared.kernel(
            ("cuts", self._signature), lambda: analysis_kernels.cuts_and_scales(*options)[0]
        )
        trace = functools.partial(
            luminosity.luminosity_kernel,
            setup.pdfs,
            setup.flavours,
            setup.couplings(setup.pdfs),
            setup.clusters,
        )
        self._luminosity = shared.kernel("luminosity", trace)
        # Without cuts nearly every point counts, and sorting out the rest does not pay on a GPU.
        self._sorts = bool(setup.physics.cuts or section.windows) or form.legs > 3 or self.xp is np
        self._sorts |= self._guide is not None

    def load(self, learned: NDArray[np.float64], share: float) -> None:
        arrays = self.section.channels.arrays(learned)
        self._tables |= {name: self.xp.asarray(array) for name, array in arrays.items()}
        self._factor = self._constant / share

    def generate(self, seed: int, stage: int, start: int, size: int, training: bool) -> Batch:
        xp = self.xp
        path = xp.full((path_rows(self.section.form), size), -1, np.int32) if training else None
        points, inside = self._points(seed, stage, start, size, None, path)
        if not self._sorts:
            return Batch(points, None, path)
        columns = xp.flatnonzero(inside)
        points = points.take(columns, axis=1)
        if self._guide and len(columns):
            self._follow(self._guide, points, seed, stage, columns.astype(np.uint64) + np.uint64(start))
        return Batch(points, columns, None if path is None else path.take(columns, axis=1))

    def replay(self, seed: int, stage: int, numbers: Any) -> Any:
        """The points of these event numbers."""
        points = self._points(seed, stage, 0, len(numbers), numbers, None)[0]
        if self._guide:
            self._follow(self._guide, points, seed, stage, numbers)
        return points

    def draws(self, seed: int, stage: int, numbers: Any) -> Any:
        """Rows of random numbers: for flavours, helicities, colour flows and the guide of a clustering."""
        out = self.xp.empty((4, len(numbers)))
        weights.compile_draws(self.backend)(len(numbers), numbers=numbers, draws=out, seed=seed, stage=stage)
        return out

    def _follow(self, guide: Guide, points: Any, seed: int, stage: int, numbers: Any) -> None:
        """Set the scales anew, now that the points are known to be worth their diagrams' amplitudes."""
        guided = guide.arguments(points, self.draws(seed, stage, numbers)[3])
        self._cuts(
            len(numbers), points=points, inside=self.xp.empty(len(numbers), bool), lines=self._lines, **guided
        )

    def _points(
        self, seed: int, stage: int, start: int, size: int, numbers: Any, path: Any
    ) -> tuple[Any, Any]:
        points, inside = self.xp.empty((self.rows, size)), self.xp.empty(size, bool)
        self._generate(
            size,
            points=points,
            path=path,
            families=0 if path is None else len(self.section.channels.peers),
            seed=seed,
            stage=stage,
            start=start,
            numbers=numbers,
            listed=int(numbers is not None),
            boost=self.shared.setup.collider.boost,
            mirrored=self.section.mirrored,
            **self._tables,
        )
        self._cuts(size, points=points, inside=inside, lines=self._lines, **UNGUIDED)
        return points, inside

    def luminosity(
        self, points: Any, variation: Variation | None = None, chosen: Any = None, random: Any = None
    ) -> Any:
        """Summed over the section, or for the subprocess `chosen`; given `random`, that is drawn instead."""
        out = self.xp.empty((3, points.shape[1]))
        self._luminosity(
            points.shape[1],
            points=points,
            luminosity=out,
            pdf=self.shared.setup.pdf_numbers.index(variation.member) if variation else 0,
            renormalisation=variation.renormalisation if variation else 1.0,
            factorisation=variation.factorisation if variation else 1.0,
            mode=luminosity.ALL
            if chosen is None
            else luminosity.CHOSEN
            if random is None
            else luminosity.CHOOSE,
            strong=int(self.engine.alpha_s_power != 0),
            chosen=chosen,
            random=random,
            **self._members,
        )
        return out

    def volume(self, points: Any) -> Any:
        out = self.xp.empty(points.shape[1])
        self._density(len(out), points=points, volume=out, **self._tables)
        return out

    def evaluate(self, points: Any) -> Evaluated:
        volume, sums = self.volume(points), self.luminosity(points)
        return Evaluated(points, volume, self.engine(momenta(points), sums[luminosity.ALPHA_S]), sums)

    def varied(self, central: Evaluated, variation: Variation, chosen: Any = None) -> Evaluated:
        sums = self.luminosity(central.points, variation, chosen)
        coupling, power = sums[luminosity.ALPHA_S], self.engine.alpha_s_power
        if variation.renormalisation == 1 and variation.member == self.shared.setup.physics.beams.member:
            me2 = central.me2
        elif power is None:
            me2 = self.engine(momenta(central.points), coupling)
        else:
            with np.errstate(all="ignore"):
                me2 = central.me2 * (coupling / central.luminosity[luminosity.ALPHA_S]) ** power
        return central._replace(me2=me2, luminosity=sums)

    def weigh(self, evaluated: Evaluated, typical: float) -> tuple[Any, Any]:
        """The rows of `weights.compile_weights`, and their tally."""
        out = self.xp.empty((2, len(evaluated.volume)))
        arguments = {"factor": self._factor, "spectrum_start": weights.spectrum_start(typical)}
        return out, weights.compile_weights(self.backend)(
            out.shape[1], weights=out, **evaluated._asdict(), **arguments
        )

    def fill(self, points: Any, weight: Any) -> Any:
        """The tally of the job's histograms."""
        histograms, final_state = self.shared.setup.physics.histograms, self.section.final_state
        launch = self.shared.kernel(
            ("histograms", self._signature),
            lambda: analysis_kernels.histogram_fills(histograms, final_state)[0],
        )
        return launch(points.shape[1], points=points, weights=weight)
