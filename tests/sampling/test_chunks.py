import dataclasses
import functools
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from partonic import InputError, PartonicError
from partonic_kernels.sampling import training
from partonic_kernels.sampling.sampler import Sampler
from partonic_kernels.sampling.tally import merge
from sampling_tools import assert_agree, histogram, job, reference_job, trained


def test_a_chunk_gives_the_same_bits_again_from_any_thread(device):
    run = trained(reference_job("pp_eej"), device)
    first = run.sample(30_000, seed=2**63 + 5, start=2**40)
    run.sample(777)
    state = pickle.loads(pickle.dumps(run.state))

    def again(_):
        return Sampler(run.setup.physics, device).sample(state, 2**63 + 5, 0, 2**40, 30_000)

    with ThreadPoolExecutor(2) as pool:
        for second in pool.map(again, range(2)):
            np.testing.assert_equal(dataclasses.asdict(second), dataclasses.asdict(first))


@pytest.mark.parametrize(("size", "chunks"), [(1, 300), (31, 150), (32, 150), (16385, 3)])
def test_the_result_does_not_move_with_the_chunk_size(device, size, chunks):
    run = trained(reference_job("pp_eej"), device)
    tally = functools.reduce(merge, (run.sample(size, seed=4, start=n * size) for n in range(chunks)))
    assert tally.points == size * chunks
    assert tally.histogram("m_ee")[0].sum() == pytest.approx(tally.cross_section, rel=1e-12)
    assert_agree(tally, run.sample(400_000))


@pytest.mark.parametrize("name", ["pp_eej", "pp_ttx"])
def test_pulls_over_100_seeds_have_unit_width(device, name):
    run = trained(reference_job(name), device)
    tallies = [run.sample(4000, seed=seed) for seed in range(100, 200)]
    centre = run.sample(2_000_000).cross_section
    pulls = np.array([(tally.cross_section - centre) / tally.error for tally in tallies])
    assert abs(pulls.mean()) < 0.33
    assert 0.79 < pulls.std() < 1.21


def test_training_lowers_the_variance(device):
    run = trained(reference_job("pp_ttxj"), device)
    before = run.sampler.sample(run.setup.first_state("cpu"), 1, 0, 0, 200_000)
    assert_agree(before, after := run.sample(200_000))
    assert after.error < before.error / 5


def test_training_serves_a_job_whose_histograms_divide_the_subprocesses(device):
    plain = job("p p > l+ l-", "m(l+, l-) > 60")
    divided = dataclasses.replace(plain, histograms=(histogram("pt(e-)", 1, (0, 1e4)),))
    for first, second in (plain, divided), (divided, plain):
        run = trained(first, device)
        own, reused = run.sample(), Sampler(second, device).sample(run.state, 2, 0, 0, 200_000)
        assert len(own.sections[0]) != len(reused.sections[0])
        assert_agree(own, reused)
        assert reused.error < 1.5 * own.error
    assert own.histogram("pt(e-)")[0][1] == pytest.approx(own.cross_section / 2, rel=0.01)


def test_a_corner_that_few_points_reach_is_found(device):
    corner = trained(job("u u~ > t t~", "|y(t) - 1| < 0.01", "|pt(t) - 900| < 5"), device).sample(4_000_000)
    wider = trained(job("u u~ > t t~", "|y(t) - 1| < 0.02", "890 < pt(t) < 910"), device).sample(1_000_000)
    assert corner.error < 0.03 * corner.cross_section
    assert_agree(corner, (wider.cross_section / 4, wider.error / 4))


def test_cuts_that_nothing_passes_end_the_training(device):
    with pytest.raises(InputError, match=r"none of [\d,]+ points passes the cuts"):
        trained(job("e+ e- > mu+ mu-", "dphi(mu+, mu-) < 1", energy=(50.0, 50.0)), device)


def test_weights_that_are_not_finite_end_the_run(device):
    with pytest.raises(PartonicError, match="weights are not finite"):
        trained(job("u u~ > t t~", renormalisation="pt(t) - 20"), device)


def test_a_few_weights_that_are_not_finite_are_counted(device):
    run = trained(job("u u~ > t t~"), device)
    sampler = Sampler(job("u u~ > t t~", factorisation="HT/2 + 0.1 * sqrt(pt(t) - 0.02)"), device)
    tally = sampler.sample(run.state, 1, 0, 0, 2_000_000)
    assert 0 < tally.non_finite < 20
    assert np.isfinite(tally.cross_section)


def test_a_cheap_section_gets_more_points_than_an_equal_costly_one():
    equal, seconds = np.array([0.5, 0.5]), np.array([1.0, 16.0])
    np.testing.assert_allclose(training.shares(equal, equal, equal, seconds, 0.0), [2 / 3, 1 / 3])
    np.testing.assert_allclose(training.shares(equal, equal, equal, seconds, 1.0), [16 / 17, 1 / 17])
