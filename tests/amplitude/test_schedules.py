"""Every way to lay out the graph gives MadGraph's values, and the GPU's way compiles without a GPU."""

import re

import numpy as np
import pytest

from amplitude_tools import reference, reference_element
from partonic_kernels.amplitude.engine import Engine
from partonic_kernels.amplitude.planner import Request, make_plan
from partonic_kernels.amplitude.readout import add_passes
from partonic_kernels.amplitude.skeleton import centred
from partonic_kernels.amplitude.stages import TERM_BY_TERM
from partonic_kernels.amplitude.syntax import expand
from partonic_kernels.amplitude.tuning import Schedule, Target
from partonic_kernels.backends import nvrtc
from partonic_kernels.backends.cuda import CudaBackend
from partonic_kernels.model import load_model


@pytest.mark.parametrize("partonic_frame", [False, True])
@pytest.mark.parametrize(
    "schedule",
    [
        Schedule(True),
        Schedule(True, (0, 1, 2, 3, 4), 1),
        Schedule(False, (), 4, 32, 2),
        Schedule(False, (0, 2, 3), 2, 4, 24),
        Schedule(False, (0, 1, 2, 3, 4), 1, 1, 64),
        Schedule(False, (0,), TERM_BY_TERM, 8, 16),
    ],
    ids=str,
)
def test_schedules_agree(device, schedule, partonic_frame):
    data, me = reference("gu_ttxu"), reference_element("gu_ttxu", device)
    if device == "cpu":
        schedule = schedule._replace(workers=1)
    engine = Engine(
        me.process, me.model, widths="all", device=device, schedule=schedule, partonic_frame=partonic_frame
    )
    momenta, alpha_s = np.tile(data["momenta"][:2], (21, 1, 1)), np.tile(data["alpha_s"][:2], 21)
    np.testing.assert_allclose(engine(momenta, alpha_s), np.tile(data["me2"][:2], 21), 1e-10)
    expected = np.tile(data["me2_per_helicity"], (21, 1))
    np.testing.assert_allclose(engine.per_helicity(momenta, alpha_s), expected, 1e-10, 1e-12 * expected.max())


@pytest.mark.parametrize(
    ("process", "mode", "precision"),
    [
        ("e+ e- > mu+ mu-", "sum", "double"),
        ("g g > t t~ g", "sum", "single"),
        ("g g > t t~ g", "detail", "double"),
        ("g g > t t~ g g", "sum", "mixed"),
        ("g g > t t~ g g", "detail", "double"),
        ("g g > t t~ g g g", "sum", "double"),
        ("u u > e+ e- u u", "sum", "double"),
        ("d d~ > e+ e- d d d~ d~", "sum", "double"),
    ],
)
@pytest.mark.parametrize(("architecture", "shared_bytes"), [("sm_75", 65_536), ("sm_90", 232_448)])
def test_cuda_kernels_compile_and_fit(process, mode, precision, architecture, shared_bytes):
    model = load_model()
    blueprint = centred(expand(process, model)[0], model).blueprint
    plan = make_plan(
        Request(blueprint, Target(CudaBackend, architecture, shared_bytes), precision, False, mode)
    )
    for program in plan.programs:
        _, report = nvrtc.compile_with_report(program.source, architecture)
        assert int(re.search(r"Used (\d+) registers", report)[1]) * program.threads <= 65_536
        assert program.scratch_bytes * plan.schedule.lanes <= shared_bytes


def test_passes_added_in_parallel(backend):
    results, sums = np.random.default_rng(0).random((12, 37)), backend.xp.empty((3, 37))
    rows = {"first": backend.xp.asarray([2, -1, 0], "int32"), "length": 3, "turns": 4, "step": 3}
    add_passes(backend)(sums.size, events=37, results=backend.xp.asarray(results), sums=sums, **rows)
    np.testing.assert_allclose(
        backend.to_host(sums), [results[2::3].sum(0), np.zeros(37), results[::3].sum(0)]
    )


def test_other_parameters_need_no_other_code():
    first, second = (reference_element(name, "cpu") for name in ("ee_ww", "ee_ww_modified_card"))
    assert first.plan.programs[0].source == second.plan.programs[0].source
