import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from partonic.targets import until
from partonic.tree import Ledger, Span, merge_subtree, segment


def bracket(left, right):
    """A merge that remembers the shape of the tree."""
    return (left, right)


def leaves(tree):
    return [tree] if isinstance(tree, int) else [leaf for part in tree for leaf in leaves(part)]


def play(wanted, seed, ledger=None, compute=int, merge=bracket):
    """Finish a ledger with tasks of random sizes that end in random order, and are sometimes lost."""
    rng, ledger, busy = random.Random(seed), ledger or Ledger(), []
    while True:
        ledger = ledger.advance(wanted, merge)
        stop = wanted(ledger)
        if ledger.cut(stop).chunks >= stop:
            return ledger.cut(stop)
        missing = ledger.missing(stop + rng.choice([0, 0, 40]), list(busy), lambda _: rng.randint(1, 40))
        busy += [span for span, _ in zip(missing, range(8 - len(busy)), strict=False)]
        span = busy.pop(rng.randrange(len(busy)))
        if (
            rng.random() > 0.1
            and span.stop <= segment(stop - 1).stop
            and (span.stop <= stop or span.start >= stop)
        ):
            ledger = ledger.add(span, merge_subtree(map(compute, range(*span)), merge), merge)


def exactly(chunks, seed, ledger=None):
    rng, ledger = random.Random(seed), ledger or Ledger()
    spans = list(ledger.missing(chunks, [], lambda _: rng.randint(1, 40)))
    rng.shuffle(spans)
    for span in spans:
        ledger = ledger.add(span, merge_subtree(range(*span), bracket), bracket)
        ledger = ledger.advance(lambda _: chunks, bracket)
    return ledger


def test_the_shape_of_a_small_tree():
    assert exactly(11, 0).total(bracket) == (((((0, 1), (2, 3)), ((4, 5), (6, 7))), (8, 9)), 10)


@given(st.integers(1, 1500), st.integers(), st.integers())
def test_the_shape_depends_on_the_number_of_chunks_alone(chunks, first, second):
    tree = exactly(chunks, first).total(bracket)
    assert tree == exactly(chunks, second).total(bracket)
    assert leaves(tree) == list(range(chunks))


@given(st.integers(1, 700), st.integers(1, 700), st.integers())
def test_an_extended_tree_is_the_tree_of_a_longer_run(chunks, more, seed):
    extended = exactly(chunks + more, seed, exactly(chunks, seed))
    assert extended.total(bracket) == exactly(chunks + more, 0).total(bracket)


@given(st.integers(1, 3000), st.integers())
def test_a_run_stops_at_the_first_segment_that_is_enough(needed, seed):
    ledger = play(until(lambda count: count / needed), seed, compute=lambda _: 1, merge=int.__add__)
    assert ledger.total(int.__add__) == ledger.length == segment(needed - 1).stop
    assert ledger.length <= max(needed + 3, needed * 17 / 16)


def test_a_chunk_cannot_count_twice():
    ledger = Ledger().add(Span(4, 6), 1, max)
    with pytest.raises(ValueError, match="twice"):
        ledger.add(Span(5, 6), 1, max)


def test_the_ledger_stays_small_and_counts_past_32_bits():
    ledger = Ledger()
    for span in ledger.missing(2**40 + 5, [], lambda _: 2**40):
        ledger = ledger.add(span, span.size, int.__add__).advance(lambda _: 2**41, int.__add__)
        assert len(ledger.subtrees) <= 2
    assert ledger.total(int.__add__) == 2**40 + 5
