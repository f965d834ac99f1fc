import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from partonic import PartonicError, storage
from partonic.files import atomic
from partonic.kept import KeptFiles, Sample
from partonic.tree import Ledger, Span

LEDGER = Ledger(2**40, {"w": np.array([0.1, np.inf])}, ((Span(2**40, 2**40 + 1), 1 / 3),))


def test_a_round_trip_is_exact(tmp_path):
    storage.save(tmp_path / "a.npz", LEDGER)
    loaded = storage.load(tmp_path / "a.npz")
    assert (loaded.length, loaded.subtrees, loaded.subtrees[0][0].size) == (2**40, LEDGER.subtrees, 1)
    assert loaded.prefix["w"].tolist() == [0.1, np.inf]


def test_no_changed_byte_and_no_truncation_changes_a_value(tmp_path):
    path = tmp_path / "a.npz"
    storage.save(path, LEDGER)
    whole = path.read_bytes()
    for place in range(0, len(whole), 3):
        for damaged in (whole[:place], whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :]):
            path.write_bytes(damaged)
            try:
                loaded = storage.load(path)
            except storage.DamagedError:
                continue
            assert storage.digest(loaded) == storage.digest(LEDGER)


def test_a_later_format_is_refused_by_name(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(storage, "FORMAT_VERSION", 99)
        storage.save(tmp_path / "a.npz", LEDGER)
    with pytest.raises(PartonicError, match="later release"):
        storage.load(tmp_path / "a.npz")


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def fail():
        with atomic(tmp_path / "a") as partial:
            partial.write_text("ne")
            raise OSError("full")

    (tmp_path / "a").write_text("old")
    with pytest.raises(OSError, match="full"):
        fail()
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a", "old")]


@given(st.lists(st.integers(0, 9), min_size=1, max_size=8).filter(sum), st.integers(1, 7), st.data())
def test_blocks_of_events_do_not_depend_on_their_files(tmp_path_factory, counts, size, data):
    folder, ends = tmp_path_factory.mktemp("kept"), np.cumsum(counts)
    for chunk, (count, end) in enumerate(zip(counts, ends, strict=True)):
        storage.save(folder / f"{chunk}-{chunk + 1}.npz", {"number": np.arange(end - count, end)})
    files = KeptFiles(np.array([[chunk, chunk + 1, count] for chunk, count in enumerate(counts)]))
    count = data.draw(st.integers(1, sum(counts)))
    start = data.draw(st.integers(0, count - 1))
    blocks = [
        block["number"].tolist() for block in Sample(None, None, folder, files, count).blocks(start, 99, size)
    ]
    assert blocks == [list(range(first, min(first + size, count))) for first in range(start, count, size)]
