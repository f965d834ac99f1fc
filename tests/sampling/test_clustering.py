import json

import numpy as np
import pytest

from partonic.arrays import observable
from partonic_kernels.sampling.analysis_kernels import cuts_and_scales
from partonic_kernels.sampling.clustering import line_table
from partonic_kernels.sampling.points import Row
from partonic_kernels.sampling.setup import prepare
from sampling_tools import DATA, external, job, trained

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
    launch(len(events), points=points, inside=xp.empty(len(events), bool), lines=lines)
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
