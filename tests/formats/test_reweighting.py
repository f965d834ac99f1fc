import gzip
import json
import re
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

from partonic import InputError, Job, MatrixElement, reweight, run
from partonic.formats.lhe_block import Block
from partonic.formats.lhe_file import LheFile
from partonic.reweighting import pools, streams
from partonic_kernels.model import format_param_card, load_model
from partonic_kernels.reweighting.matching import Pattern, Subprocesses
from pipeline_tools import card, partonic

CHANGED = {"MZ": 92.0, "WZ": 3.0, "Gf": 1.1e-5}
TOY = Path(__file__).parents[1] / "data" / "toy_ufo"
QUICK = {"integration": {"relative_error": 3e-3}, "events": {"count": 4000, "format": "lhe"}}
LEPTONS = {"process": "p p > e+ e- j", "cuts": ["pt(j) > 30", "60 < m(l+, l-) < 120"], **QUICK}


def saved(path, text):
    path.write_text(text)
    return path


def weights(path, name):
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return np.array([float(x) for x in re.findall(rb'<wgt id="%s">(.*?)<' % name.encode(), content)])


@pytest.fixture(scope="module")
def folder(tmp_path_factory, device):
    return tmp_path_factory.mktemp("reweighting")


@pytest.fixture(scope="module")
def new_card(folder):
    return saved(folder / "new.dat", card(**CHANGED))


@pytest.fixture(scope="module")
def sample(client, folder):
    return run(Job(**LEPTONS, variations={"scales": True}), client, folder / "sample")


@pytest.fixture(scope="module")
def reweighted(sample, new_card, folder, device):
    same = saved(folder / "same.dat", card())
    table = {"name": "mass", "observable": "m(e+, e-)", "bins": 6, "range": [60, 120]}
    return reweight(sample.events, [new_card, same], folder / "out", histograms=[table], device=device)


def test_it_predicts_a_run_with_the_new_card(reweighted, sample, client):
    direct = run(Job(**LEPTONS | {"events": None}, parameters=CHANGED), client)
    new, same = reweighted.summary["variations"]
    assert abs(new["cross_section_pb"] - direct.cross_section) < 3 * np.hypot(new["error_pb"], direct.error)
    assert abs(direct.cross_section - sample.cross_section) > 10 * new["error_pb"]
    assert (
        same["cross_section_pb"] == reweighted.cross_section == pytest.approx(sample.cross_section, rel=1e-10)
    )
    assert reweighted.histograms["mass"][sum, "new"].value == pytest.approx(new["cross_section_pb"])


def test_each_weight_is_the_ratio_at_the_events_own_helicities(reweighted, sample):
    records = Block(sample.events.read_bytes().partition(b"</init>")[2].rpartition(b"</Les")[0]).records
    new, checked = weights(reweighted.events[0], "new"), 0
    old_me, new_me = (MatrixElement("g u > e+ e- u", device="cpu", parameters=p) for p in ({}, CHANGED))
    for event, (start, stop) in enumerate(zip(records.offsets, records.offsets[1:], strict=False)):
        rows = [row for row in range(start, stop) if records.status[row] != 2]
        if sorted(records.pdg[rows[:2]]) != [2, 21] or checked == 40:
            continue
        rows[:2] = sorted(rows[:2], key=lambda row: -records.pdg[row])
        p = records.momenta[rows]
        velocity = p[:2, 3].sum() / p[:2, 0].sum()
        p[:, [0, 3]] = (p[:, [0, 3]] - velocity * p[:, [3, 0]]) / np.sqrt(1 - velocity**2)
        (helicity,) = np.flatnonzero((old_me.helicities == records.spin[rows]).all(axis=1))
        ratio = new_me.per_helicity(p)[helicity] / old_me.per_helicity(p)[helicity]
        assert new[event] == pytest.approx(records.weight[event] * ratio, rel=1e-5)
        checked += 1
    assert checked == 40


def test_all_that_the_input_held_is_kept(reweighted, sample):
    added = rb'<wgt id="(new|same)">.*\n|(?s:<weightgroup name="partonic_reweighting">.*?</weightgroup>\n)'
    assert re.sub(added, b"", reweighted.events[0].read_bytes()) == sample.events.read_bytes()


@pytest.fixture
def small_blocks(client, monkeypatch):
    def resize(size):
        from partonic.reweighting import streams

        streams.BLOCK_BYTES = size

    client.run(resize, 1 << 19)
    usual = streams.BLOCK_BYTES
    monkeypatch.setattr(streams, "BLOCK_BYTES", 1 << 19)
    yield
    client.run(resize, usual)


@pytest.mark.usefixtures("small_blocks")
def test_workers_read_and_write_the_files_themselves(
    reweighted, sample, folder, client, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    Path("packed.lhe.gz").write_bytes(gzip.compress(sample.events.read_bytes(), 1))
    for method in ("blocks", "stretches"):
        monkeypatch.delattr(LheFile, method)
    cards = [folder / "new.dat", folder / "same.dat"]
    plain, packed = reweight(
        [sample.events, "packed.lhe.gz"], cards, "out", histograms=[], client=client
    ).events
    assert plain.read_bytes() == gzip.decompress(packed.read_bytes()) == reweighted.events[0].read_bytes()
    assert {path.name for path in Path("out").iterdir()} == {plain.name, packed.name, "summary.json"}


@pytest.mark.usefixtures("small_blocks")
def test_workers_that_do_not_see_the_files_are_sent_the_events(
    reweighted, sample, folder, client, tmp_path, monkeypatch, caplog
):
    caplog.set_level("WARNING", "partonic")
    monkeypatch.setattr(pools, "_sees", lambda *_: False)
    cards = [folder / "new.dat", folder / "same.dat"]
    again = reweight(sample.events, cards, tmp_path, histograms=[], client=client)
    assert again.events[0].read_bytes() == reweighted.events[0].read_bytes()
    assert "events pass through this process" in caplog.text


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[: text.rindex("<event>") + 200], "is truncated in event 4000$"),
        (lambda text: " 9.9".join(text.rsplit(" +0.0", 11)), "event 4000: it does not conserve momentum"),
    ],
)
def test_workers_name_the_event_at_fault(sample, new_card, client, tmp_path, change, message):
    source = saved(tmp_path / "bad.lhe", change(sample.events.read_text()))
    with pytest.raises(InputError, match=message):
        reweight([source, sample.events], new_card, tmp_path / "out", histograms=[], client=client)
    assert not list((tmp_path / "out").iterdir())


def test_parquet_gives_the_same_weights(reweighted, client, new_card, tmp_path):
    job = Job(**LEPTONS, variations={"scales": True}).replace(events={"format": "parquet"})
    source = run(job, client, tmp_path / "run").events
    table = pq.read_table(
        reweight(source, new_card, tmp_path / "out", histograms=[], client=client).events[0]
    )
    np.testing.assert_allclose(table["weight_new"], weights(reweighted.events[0], "new"), rtol=1e-5)
    assert table.drop_columns("weight_new").equals(pq.read_table(source), check_metadata=True)


def as_madgraph(text, commands="generate p p > e+ e- j @1"):
    """The same events under MadGraph's header, with eight digits and no further weights."""
    text = re.sub(
        "(?s)<partonic>.*</job>", f"<MG5ProcCard>\n<![CDATA[\n{commands}\n]]>\n</MG5ProcCard>", text
    )
    text = re.sub("(?s)<initrwgt>.*</initrwgt>\n|<scales.*?</rwgt>\n", "", text)
    return re.sub(r"[+-]\d\.\d{10}e\S+", lambda number: f"{float(number[0]):.7E}", text)


def test_madgraphs_files_from_the_command_line(reweighted, sample, new_card, tmp_path, device):
    source = tmp_path / "unweighted_events.lhe.gz"
    source.write_bytes(gzip.compress(as_madgraph(sample.events.read_text()).encode(), 1))
    done = partonic(
        "reweight", source, "--param-card", new_card, "--output", tmp_path / "out", "--device", device
    )
    assert done.returncode == 0, done.stderr
    new = weights(tmp_path / "out" / "events.lhe.gz", "new")
    np.testing.assert_allclose(new, weights(reweighted.events[0], "new"), rtol=2e-2)
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    assert summary["variations"][0]["cross_section_pb"] == pytest.approx(
        reweighted.variations["new"], rel=1e-5
    )
    assert {"pt_e+.png", "y_j.png", "mass.png"} < {
        path.name for path in (tmp_path / "out" / "plots").iterdir()
    }


def test_unknown_helicities_are_summed_over(reweighted, sample, new_card, tmp_path, device):
    source = saved(tmp_path / "nines.lhe", re.sub(" 0 ( 1|-1) \n", " 0  9 \n", sample.events.read_text()))
    summed = reweight(source, new_card, tmp_path / "out", histograms=[], device=device)
    assert summed.variations["new"] == pytest.approx(reweighted.variations["new"], rel=0.01)
    assert not np.allclose(weights(summed.events[0], "new"), weights(reweighted.events[0], "new"), rtol=0.01)


def test_files_of_one_sample_are_averaged_and_samples_add_up(reweighted, sample, new_card, tmp_path, device):
    text = sample.events.read_text()
    twin = saved(tmp_path / "twin.lhe", text.replace("<job>\n", "<job>\nseed = 2\n"))
    other = saved(tmp_path / "other.lhe", text.replace("&gt; 30", "&gt; 29"))
    result = reweight([sample.events, twin, other], new_card, tmp_path / "out", histograms=[], device=device)
    assert [path.name for path in result.events] == ["events-1.lhe", "events-2.lhe", "events-3.lhe"]
    assert result.variations["new"] == pytest.approx(2 * reweighted.variations["new"], rel=1e-12)


def test_weights_can_be_added_again(reweighted, new_card, tmp_path, device):
    again = reweight(reweighted.events, new_card, tmp_path, histograms=[], device=device)
    np.testing.assert_array_equal(weights(again.events[0], "new_2"), weights(again.events[0], "new"))


def test_couplings_may_reach_and_leave_zero_in_a_ufo_model(client, tmp_path, device):
    job = Job(process="g g > s0, s0 > n1 n1", model=TOY, parameters={"yu": 0}, **QUICK)
    events = run(job.replace(events={"count": 50}), client, tmp_path / "run").events
    changes = {"double": {"yx": 1.4}, "off": {"yx": 0}, "heavy": {"Lambda": 4000}}
    cards = [
        saved(tmp_path / name, format_param_card(load_model(TOY, parameters=p)))
        for name, p in changes.items()
    ]
    with pytest.raises(InputError, match="give its folder with --model"):
        reweight(events, cards, tmp_path / "out")
    result = reweight(events, cards, tmp_path / "out", model=TOY, histograms=[], device=device)
    assert [value / result.cross_section for value in result.variations.values()] == pytest.approx(
        [4, 0, 0.25]
    )


def test_decay_products_are_told_apart_by_their_mothers():
    subprocesses = Subprocesses([(1, "u u~ > z z, z > e+ e-")], load_model(), {})
    pdg, status = (-2, 2, 23, 23, 11, 11, -11, -11), (-1, -1, 2, 2, 1, 1, 1, 1)
    process, positions = subprocesses.match(Pattern(1, pdg, status, (0, 0, 1, 1, 3, 4, 4, 3)))
    assert [pdg[i] for i in positions] == list(process.pdg)
    assert positions[2:] == [7, 4, 6, 5]
    bare = Pattern(1, (2, -2, -11, 11, -11, 11), (-1, -1, 1, 1, 1, 1), (0, 0, 1, 1, 1, 1))
    assert subprocesses.match(bare)[1][2:] == [2, 3, 4, 5]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[: text.index("<event>") + 2000], r"is truncated in event \d$"),
        (lambda text: text[: text.rindex("<event>") + 200], "is truncated in event 4000$"),
        (
            lambda text: as_madgraph(text[:9000], "generate p p > mu+ mu- j"),
            "event 1: .* not among the header's",
        ),
        (lambda text: re.sub("(?s)<slha>.*</slha>", "", text), "header has no parameter card"),
        (lambda text: text.replace('"format_version": 1', '"format_version": 2'), "later release"),
        (lambda text: " 9.9".join(text.rsplit(" +0.0", 11)), "event 4000: it does not conserve momentum"),
        (lambda text: text + text, "event 4001: it follows the file's closing tag"),
    ],
)
def test_a_bad_file_is_refused_and_nothing_is_left(sample, new_card, tmp_path, change, message, device):
    source = saved(tmp_path / "bad.lhe", change(sample.events.read_text()))
    with pytest.raises(InputError, match=message):
        reweight(source, new_card, tmp_path / "out", histograms=[], device=device)
    assert not list((tmp_path / "out").glob("*"))


def test_refusals_before_any_work(sample, new_card, tmp_path):
    with pytest.raises(InputError, match="changes the mass of e-, an external particle, from 0 to 0.1 GeV"):  # noqa: RUF043
        reweight(sample.events, saved(tmp_path / "heavy.dat", card(Me=0.1)), tmp_path / "out")
    with pytest.raises(InputError, match="would stay empty"):
        reweight(
            sample.events,
            new_card,
            tmp_path / "out",
            histograms=[{"name": "t", "observable": "pt(t)", "bins": [0, 1]}],
        )
    with pytest.raises(InputError, match="already holds"):
        reweight(sample.events, new_card, sample.output)
    assert not (tmp_path / "out").exists()


def test_a_lone_boson_from_either_beam_order_is_reweighted(client, tmp_path, device):
    sample = run(Job(process="p p > z", **QUICK), client, tmp_path / "sample")
    weaker = saved(tmp_path / "weaker.dat", card(Gf=1.16639e-5 * 0.99))
    new = reweight(sample.events, weaker, tmp_path / "out", histograms=[], device=device)
    direct = run(Job(process="p p > z", parameters={"Gf": 1.16639e-5 * 0.99}), client)
    assert direct.cross_section < 0.995 * sample.cross_section
    assert new.variations["weaker"] == pytest.approx(direct.cross_section, rel=5e-4)
