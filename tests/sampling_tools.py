"""What the tests of sampling share: trained jobs, MadGraph's runs as jobs, and small PDF sets."""

import functools
import json
from pathlib import Path

import numpy as np

from partonic_kernels.analysis.binning import binning
from partonic_kernels.sampling.maximum import resolved, with_maximum
from partonic_kernels.sampling.physics import Axis, Beams, Histogram, Physics
from partonic_kernels.sampling.sampler import Sampler
from partonic_kernels.sampling.tally import merge

DATA = Path(__file__).parent / "data"
RUNS = {run["name"]: run for run in json.loads((DATA / "cross_sections.json").read_text())["runs"]}
CUTS = {
    "ptj": "pt(j) > {}",
    "ptl": "pt(l) > {}",
    "etaj": "abs(y(j)) < {}",
    "etal": "abs(y(l)) < {}",
    "drjj": "dry(j, j) > {}",
    "drjl": "dry(j, l) > {}",
    "drll": "dry(l, l) > {}",
    "mmll": "m(l+, l-) > {}",
    "mmllmax": "m(l+, l-) < {}",
}
OBSERVABLES = {
    "pt_t": "pt(t)",
    "m_ttx": "m(t, t~)",
    "y_t": "y(t)",
    "pt_j": "pt(j)",
    "pt_ee": "pt(e+, e-)",
    "m_ee": "m(e+, e-)",
    "y_ee": "y(e+, e-)",
    "pt_em": "pt(e-)",
}


def job(process, *cuts, energy=(6500.0, 6500.0), **options):
    return Physics((process,), cuts=cuts, **{"beams": Beams(energy), **options})


def histogram(observable, bins, limits=None, name=None):
    return Histogram(name or observable, (Axis(observable, binning(bins, limits)),))


def reference_job(name, **options):
    run = RUNS[name]
    settings, distributions = run["settings"], run.get("distributions", {})
    scale = settings["scale"] if settings["fixed_ren_scale"] else "HT/2"
    return job(
        run["process"],
        *(CUTS[cut].format(value) for cut, value in run["cuts"].items()),
        energy=(settings["ebeam1"], settings["ebeam2"]),
        renormalisation=scale,
        factorisation=scale,
        histograms=tuple(
            histogram(OBSERVABLES[key], d["edges"], name=key) for key, d in distributions.items()
        ),
        **options,
    )


def chi_squared(tally, name, key):
    """Of the shape of a distribution against MadGraph's events, and its number of bins."""
    values, counts = tally.histogram(key)[0], np.array(RUNS[name]["distributions"][key]["n_events"])
    expected = RUNS[name]["n_events"] * values[1:-1] / values.sum()
    return ((counts - expected) ** 2 / expected).sum(), len(counts)


class Trained:
    """A job after the training that a CPU gives it, whichever device runs it."""

    def __init__(self, physics, device):
        self.sampler = Sampler(physics, device)
        self.setup = self.sampler.setup
        state = self.setup.first_state("cpu")
        while state.next_points:
            tally = self.sampler.sample(state, 1, 2 + state.round, 0, state.next_points)
            state = self.setup.adapt(state, tally, "cpu")
        self.state = state

    def sample(self, count=200_000, seed=1, start=0):
        return self.sampler.sample(self.state, seed, 0, start, count)

    @functools.cached_property
    def unweighting(self):
        tally = self.sample()
        while not resolved(tally):
            tally = merge(tally, self.sample(start=tally.points))
        return with_maximum(self.state, tally)

    def kept(self, count, seed=1):
        points = int(1.2 * count / self.unweighting.efficiency) + 100
        return {
            name: rows[:count]
            for name, rows in self.sampler.unweight(self.unweighting, seed, 1, 0, points).items()
        }

    def events(self, count, seed=1):
        return self.sampler.events(self.unweighting, seed, 1, self.kept(count, seed))


trained = functools.cache(Trained)


def external(events, column):
    """A particle column as (events, legs, ...), without the resonances."""
    values = getattr(events, column)[events.status != 2]
    return values.reshape(len(events), -1, *values.shape[1:])


def assert_agree(first, second, sigmas=3.5):
    """Each is a tally, or a value and its error."""
    (a, error_a), (b, error_b) = (
        x if isinstance(x, tuple) else (x.cross_section, x.error) for x in (first, second)
    )
    assert abs(a - b) < sigmas * np.hypot(error_a, error_b), f"{a} +- {error_a} against {b} +- {error_b}"


TOY_FLAVOURS = (-2, -1, 1, 2, 21)
TOY_SUBGRIDS = ((1.3, 1.8, 2.9, 4.5), (4.5, 7.0), (7.0, 12.0, 40.0, 90.0, 400.0, 3000.0))
TOY_COUPLING = {
    "AlphaS_Type": "ipol",
    "AlphaS_Qs": [1.3, 2.0, 3.0, 4.5, 4.5, 10.0, 91.0, 500.0, 3000.0],
    "AlphaS_Vals": [0.38, 0.30, 0.25, 0.22, 0.223, 0.178, 0.118, 0.095, 0.078],
}


def write_toy_set(parent, name="toy", **metadata):
    """Three members with three subgrids, a jump at each boundary, and sea quarks that turn negative."""
    folder = Path(parent) / name
    folder.mkdir()
    x = np.r_[np.geomspace(1e-5, 0.1, 12), 0.25, 0.4, 0.6, 0.8, 1.0]
    info = {
        "SetIndex": 990000,
        "Format": "lhagrid1",
        "DataVersion": 1,
        "NumMembers": 3,
        "Flavors": list(TOY_FLAVOURS),
        "XMin": 1e-5,
        "XMax": 1,
        "QMin": 1.3,
        "QMax": 3000,
        **TOY_COUPLING,
        **metadata,
    }
    lines = [f"{key}: {value}\n" for key, value in info.items() if value is not None]
    (folder / f"{name}.info").write_text("".join(lines))
    for member in range(3):
        lines = ["PdfType: replica", "Format: lhagrid1", "---"]
        for part, q in enumerate(TOY_SUBGRIDS):
            xs, logs, flavour = np.meshgrid(x, np.log(q), np.arange(5), indexing="ij")
            values = (1 + flavour) * xs ** (-0.1 - 0.03 * logs) * (1 - xs) ** (3 + 0.2 * logs + member)
            values = (1 + 0.05 * part) * (values - 0.6 * (flavour < 2) * xs * (1 - xs))
            lines += [" ".join(f"{v:.7e}" for v in knots) for knots in (x, q)] + [
                " ".join(map(str, TOY_FLAVOURS))
            ]
            lines += [" ".join(f"{v:.7e}" for v in row) for row in values.reshape(-1, 5)] + ["---"]
        (folder / f"{name}_{member:04}.dat").write_text("\n".join(lines) + "\n")
    return folder
