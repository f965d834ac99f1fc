import numpy as np
import pytest
from scipy import stats

from partonic_kernels import ir
from partonic_kernels.sampling.random import Stream, philox


@pytest.mark.parametrize(
    ("counter_and_key", "expected"),
    [  # the known answers of Random123, the authors' library
        ([0] * 6, [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]),
        ([0xFFFFFFFF] * 6, [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]),
        (
            [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344, 0xA4093822, 0x299F31D0],
            [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1],
        ),
    ],
)
def test_philox_gives_the_published_words(backend, counter_and_key, expected):
    k = ir.Kernel("philox")
    given, out = k.input("given", ir.U32), k.output("out", ir.U32)
    for n, word in enumerate(philox(k, [given[n] for n in range(4)], [given[4], given[5]])):
        out[n] = word
    words = backend.xp.zeros(4, np.uint32)
    backend.compile(k)(1, given=backend.xp.asarray(counter_and_key, np.uint32), out=words)
    assert backend.to_host(words).tolist() == expected


@pytest.fixture(scope="module")
def draw(backend):
    k = ir.Kernel("draw")
    out, stream = k.output("out", ir.F64), Stream(k, k.scalar("start", ir.U64) + ir.cast(k.index, ir.U64))
    for n, number in enumerate(stream.draw(k.scalar("draw", ir.I32))):
        out[4 * k.index + n] = number
    launch = backend.compile(k)

    def numbers(size, seed=0, stage=0, start=0, draw=0):
        result = backend.xp.empty((size, 4))
        launch(size, out=result, seed=seed, stage=stage, start=start, draw=draw)
        return backend.to_host(result)

    return numbers


def test_every_device_draws_these_very_numbers(draw):
    words = np.array([0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8])
    assert draw(1)[0].tolist() == (((words ^ 1 << 31) + 0.5) / 2**32).tolist()


def test_numbers_are_uniform_and_uncorrelated(draw):
    numbers = draw(100_000, seed=5)
    assert stats.kstest(numbers.ravel(), "uniform").pvalue > 1e-3
    assert abs(np.corrcoef(np.hstack([numbers[1:], numbers[:-1]]).T) - np.eye(8)).max() < 0.015


def test_no_two_seeds_stages_draws_or_ranges_share_numbers(draw):
    changes = [{"seed": seed} for seed in (7, 8, 2**32 + 7, 2**64 - 1)]
    changes += [{"seed": 7, **other} for other in ({"stage": 1}, {"draw": 1}, {"start": 2**32})]
    rows = np.vstack([draw(1000, **change) for change in changes])
    assert len(np.unique(rows[:, :2], axis=0)) == len(rows)


def test_an_event_does_not_depend_on_where_its_batch_starts(draw):
    assert np.array_equal(draw(20, start=2**32 - 10)[13:], draw(7, start=2**32 + 3))
