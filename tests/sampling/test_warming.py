"""Compiling the matrix elements of many sections side by side."""

import subprocess
import sys

import pytest

from partonic_kernels.amplitude import planner
from partonic_kernels.amplitude.requests import plan_request
from partonic_kernels.sampling import warming
from partonic_kernels.sampling.integrand import Shared
from partonic_kernels.sampling.setup import prepare
from sampling_tools import job

JOB = job("p p > t t~ j", "pt(j) > 30")


@pytest.fixture
def planned_here(tmp_path, monkeypatch):
    """From an empty cache, the requests that this process plans."""
    monkeypatch.setenv("PARTONIC_CACHE", str(tmp_path))
    requests, original = [], planner._Planner
    monkeypatch.setattr(planner, "_Planner", lambda request: requests.append(request) or original(request))
    return requests


@pytest.mark.parametrize("mode", ["sum", "detail"])
def test_helpers_build_what_the_engines_need(backend, mode, planned_here, monkeypatch):
    monkeypatch.setattr(warming, "allowed_cores", lambda: (0, 1, 2))
    # The caller only hires, and takes nothing itself.
    monkeypatch.setattr(warming._Crew, "_take_part", warming._Crew._hire)
    shared = Shared(setup := prepare(JOB), backend)
    shared.warm(setup.sections, mode)
    for section in setup.sections:
        shared.engine(section.amplitude).plan_for(mode)
    assert [request for request in planned_here if request.mode == mode] == []


def test_what_another_worker_has_claimed_is_left_to_it(backend, planned_here, tmp_path):
    setup = prepare(JOB)
    requests = [
        plan_request(s.amplitude, setup.model, backend, "auto", "double", True)[1] for s in setup.sections
    ]
    claim_all = "import fcntl, sys; fcntl.lockf(f := open(sys.argv[1], 'a'), fcntl.LOCK_EX); print(); input()"
    command = [sys.executable, "-u", "-c", claim_all, str(tmp_path / "claims")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        warming.warm(requests, backend)
        other.communicate(b"\n")
    assert planned_here == []
    warming.warm(requests, backend)
    assert planned_here


def test_a_cache_that_cannot_be_written_only_costs_time(backend, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("PARTONIC_CACHE", str(tmp_path / "file" / "cache"))
    shared = Shared(setup := prepare(JOB), backend)
    shared.warm(setup.sections, "sum")
    assert shared.engine(setup.sections[0].amplitude).alpha_s_power == 3
