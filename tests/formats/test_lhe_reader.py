import gzip
import re
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from formats_tools import made_up_events, made_up_header
from partonic import InputError
from partonic.formats import lhe
from partonic.formats.lhe_block import Block
from partonic.formats.lhe_file import LheFile
from partonic.formats.lhe_prologue import element, read_init, weight_ids, with_weight_group
from partonic_kernels.reweighting.records import EventError

BATCH = made_up_events(20)
PROLOGUE = lhe.prologue(made_up_header())


@pytest.fixture(scope="module")
def text():
    return bytes(lhe.format_events(BATCH))


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [
        (b"^$", b""),
        (b"\n", b"\r\n"),
        (b" +", b"\t"),
        (b"\n", b"\n\n  "),
        (rb"(\d)e([+-])", rb"\1D\2"),
        (rb"(\d)e([+-])", rb"\1E\g<2>0"),
        (rb" 0 ( \d|-1) \n", rb" 0. \1.\n"),
        (b"<event>", b"<event npLO=' -1 ' npNLO=' 1 '>"),
        (b"<scales", b"# a comment 1 2\n<mgrwt><rscale> 2 0.1E+03</rscale></mgrwt>\n<scales"),
        (b"(?s)<scales.*?</rwgt>\n", b""),
        (b"<event>\n", b"<eventgroup></eventgroup><event>"),
    ],
)
def test_events_as_generators_write_them(text, pattern, replacement):
    records = Block(re.sub(pattern, replacement, text)).records
    for name in ("weight", "process", "alpha_s", "offsets", "pdg", "status", "momenta", "spin"):
        np.testing.assert_allclose(getattr(records, name), getattr(BATCH, name), rtol=5.1e-11, err_msg=name)
    np.testing.assert_array_equal(records.mother, BATCH.mothers[:, 0])


@pytest.mark.parametrize(
    ("pattern", "replacement", "cause"),
    [
        (rb"e\+0", b"x+0", "is not a finite number"),
        (rb"[+-]\S+e\S+", b"NaN", "'NaN' is not a finite number"),
        (rb"\n.*\n<scales", b"\n<scales", "fewer particles"),
        (rb"\n +\d", b"\n 1.5", "particle count"),
        (rb"</event>", b"", "do not pair up"),
        (rb"(?s)\n.*?<scales", b"<scales", "first line is incomplete"),
    ],
)
def test_a_malformed_event_is_named(text, pattern, replacement, cause):
    events = text.split(b"<event>")
    events[8] = re.sub(pattern, replacement, events[8], count=1)
    with pytest.raises(EventError) as caught:
        Block(b"<event>".join(events))
    assert caught.value.args[0] == 7
    assert cause in caught.value.args[1]


@given(st.data())
def test_damage_gives_events_or_a_message(text, data):
    start, length = data.draw(st.integers(0, len(text) - 30)), data.draw(st.integers(0, 20))
    insert = data.draw(st.sampled_from([b"", b"<", b">", b"\xff", b"9e999", b"<event>", b"</event>", b" "]))
    try:
        assert 19 <= len(Block(text[:start] + insert + text[start + length :]).records.weight) <= 20
    except EventError as error:
        assert 0 <= error.args[0] <= 20  # noqa: PT017


def test_weights_join_an_element_or_make_one(text):
    mixed = re.sub(b"(?s)<rwgt>.*?</rwgt>\n", b"", text, count=3)
    result = Block(mixed).with_weights(["a"], np.arange(20.0)[:, None])
    assert [float(x) for x in re.findall(rb'<wgt id="a">(.*)</wgt>\n</rwgt>', result)] == list(range(20))
    assert re.sub(b'<wgt id="a">.*\n', b"", result).replace(b"<rwgt>\n</rwgt>\n", b"") == mixed


def read(path, size=1500):
    with LheFile(path) as file:
        blocks = list(file.blocks(size))
        file.check_end(sum(len(Block(block).records.weight) for block in blocks))
        return file.prologue + b"".join(blocks) + file.epilogue


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_stream_keeps_every_byte(tmp_path, text, pack):
    content = PROLOGUE + text * 10 + lhe.EPILOGUE
    (tmp_path / "events").write_bytes(pack(content))
    assert read(tmp_path / "events") == content


@given(size=st.integers(1, 40_000), lost=st.integers(0, 900))
def test_stretches_of_a_plain_file_end_with_events_and_leave_no_gap(tmp_path_factory, text, size, lost):
    content = PROLOGUE + text + lhe.EPILOGUE
    (path := tmp_path_factory.mktemp("stretches") / "events").write_bytes(content := content[: -lost or None])
    with LheFile(path) as file:
        blocks = [content[start : start + length] for start, length in file.stretches(size)]
    assert all(block.endswith(b"</event>") for block in blocks)
    assert b"</event>" not in file.epilogue
    assert file.prologue + b"".join(blocks) + file.epilogue == content


def test_a_cut_gzip_stream_gives_every_event_before_the_cut(tmp_path, text):
    packed = gzip.compress(PROLOGUE + text * 200 + lhe.EPILOGUE, 1)
    (path := tmp_path / "events.lhe.gz").write_bytes(packed := packed[: len(packed) * 2 // 3])
    whole = zlib.decompressobj(31).decompress(packed).partition(b"</init>")[2].count(b"</event>")
    with pytest.raises(InputError, match=f"truncated in event {whole + 1} "):
        read(path)


def test_a_truncated_file_names_the_event(tmp_path, text):
    path, twelfth = tmp_path / "events.lhe", [match.start() for match in re.finditer(b"<event>", text)][11]
    for content, message in [
        (PROLOGUE + text[: twelfth + 100], "truncated in event 12$"),
        (PROLOGUE + text[:twelfth], "truncated at event 12, after 11 whole events"),
        (gzip.compress(PROLOGUE + text[: twelfth + 100])[:-8], "truncated in event 12 .gzip"),
        (PROLOGUE[:500], "truncated in its header"),
        (b"Block mass\n", "not a Les Houches event file"),
    ]:
        path.write_bytes(content)
        with pytest.raises(InputError, match=message):
            read(path)


def test_the_prologue():
    assert read_init(PROLOGUE, "file") == ((2212, -2212), (6500, 4000), -4, [(500.25, 0.5), (4, 0.125)])
    assert element(PROLOGUE, "job").strip().endswith('<event>"')
    assert element(b"<MG5ProcCard>\r\n<![CDATA[a &gt; b]]></MG5ProcCard>", "mg5proccard") == "\na &gt; b"
    group = lhe.weight_group("new", [({"id": "a"}, "")])
    assert weight_ids(with_weight_group(PROLOGUE, group)) == ["1", "2", "a"]
    old = with_weight_group(b'<LesHouchesEvents version="1.0">\n<init>\n</init>', group).decode()
    header = f"<header>\n<initrwgt>\n{group}</initrwgt>\n</header>\n"
    assert old == f'<LesHouchesEvents version="3.0">\n{header}<init>\n</init>'
    with pytest.raises(InputError, match="malformed <init>"):
        read_init(PROLOGUE.replace(b" -4 2\n", b" -4 3\n"), "file")
