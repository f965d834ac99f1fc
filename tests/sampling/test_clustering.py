import json

import numpy as np
import pytest

from partonic import observable
from partonic_kernels.sampling.analysis_kernels import cuts_and_scales
from partonic_kernels.sampling.clustering import line_table
from partonic_kernels.sampling.clustering_guide import UNGUIDED
from partonic_kernels.sampling.points import Row
from partonic_kernels.sampling.setup import prepare
from sampling_tools import DATA, assert_agree, external, job, trained

EVENTS = json.loads((DATA / "clustering.json").read_text())["events"]
SCALES = {"renormalisation": "clustering", "factorisation": "clustering"}


@pytest.mark.parametrize("process", dict.fromkeys(event["process"] for event in EVENTS))
def test_the_scale_of_each_event_equals_madgraphs(backend, process):
    events, xp = [event for event in EVENTS if event["process"] == process], backend.xp
    setup = prepare(job(process, "pt(j) > 20", "dr(j, j) > 0.4", **SCALES))
    points = xp.ones((Row.MOMENTA + 20, len(events)))
    points[Row.MOMENTA :] = xp.asarray([event["momenta"] for event in events]).T
    launch = backend.compile(cuts_and_scales(setup.physics, setup.sections[0].final_state, True)[0])
    lines = xp.asarray(line_table(setup.sections[0], setup.model))
    launch(len(events), points=points, inside=xp.empty(len(events), bool), lines=lines, **UNGUIDED)
    scales = backend.to_host(points)[[Row.FACTORISATION_1, Row.FACTORISATION_2]].max(axis=0)
    np.testing.assert_allclose(scales, [event["scale"] for event in events], rtol=1e-5)


@pytest.mark.parametrize(
    ("process", "expected"), [("p p > t t~", "mt(t)"), ("p p > e+ ve", "m(e+, ve)"), ("p p > w+", "m(w+)")]
)
def test_the_simplest_processes_have_their_textbook_scale(device, process, expected):
    physics = job(process, renormalisation="2 * clustering", factorisation="clustering")
    events = trained(physics, device).events(500)
    np.testing.assert_allclose(
        events.scale, observable(expected, external(events, "momenta"), process), rtol=1e-7
    )
    np.testing.assert_allclose(events.renormalisation_scale, 2 * events.scale)


@pytest.mark.parametrize(
    ("process", "madgraph"), [("p p > e+ e- j", (126.58, 0.43)), ("u g > e+ e- u g", (4.640, 0.036))]
)
def test_a_boson_with_jets_has_madgraphs_cross_section(device, process, madgraph):
    """Of MadGraph5_aMC@NLO 3.5.7. A clustering that no diagram guides gives 1.3% and 9% more."""
    jets = "pt(j) > 30", "abs(y(j)) < 5", "dr(j, j) > 0.4", "dr(j, l) > 0.4"
    leptons = "pt(l) > 10", "abs(y(l)) < 2.5", "dr(l, l) > 0.4", "m(l+, l-) > 60"
    physics = job(process, *jets, *leptons, **SCALES, widths="s-channel", running_alpha_s=True)
    assert_agree(trained(physics, device).sample(), madgraph, sigmas=2.5)


def test_an_event_has_the_scale_that_its_point_was_weighed_with(device):
    physics = job("u g > z u", "pt(j) > 30", **SCALES)
    run = trained(physics, device)
    kept = run.sampler.unweight(run.state, 1, 1, 0, 2000, weighted=True)
    events, integrand = run.sampler.events(run.state, 1, 1, kept), run.sampler._integrands[0]
    batch, host = integrand.generate(1, 1, 0, 2000, False), run.sampler.backend.to_host
    scales = dict(zip(host(batch.columns).tolist(), host(batch.points)[Row.RENORMALISATION], strict=True))
    assert events.renormalisation_scale.tolist() == [scales[number] for number in kept["number"].tolist()]
    # The s-channel diagram has no jet, and so the partonic energy for its scale.
    energy = observable("m(z, u)", external(events, "momenta"), "u g > z u")
    assert 0.01 < np.isclose(events.renormalisation_scale, energy).mean() < 0.5
