import gzip
import re
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

from partonic import InputError, Job, merge, run, stages, work
from partonic.cluster import connect
from pipeline_tools import bits, muons


def events(result):
    with (gzip.open if result.events.suffix == ".gz" else open)(result.events, "rt") as file:
        text = file.read()
    assert text.endswith("</LesHouchesEvents>\n")
    return re.findall(r"<event>\n(.*?)\n(.*?)</event>", text, re.DOTALL)


def weights(result):
    if result.events.is_dir():
        return pq.read_table(result.events)["weight"].to_numpy()
    return np.array([float(first.split()[2]) for first, _ in events(result)])


def momenta(result):
    return [particles for _, particles in events(result)]


@pytest.mark.parametrize(
    ("count", "format"), [(1, "lhe"), (7, "lhe.gz"), (10001, "lhe.gz"), (140_000, "parquet")]
)
def test_there_are_exactly_that_many_and_their_mean_weight_is_the_cross_section(
    client, tmp_path, count, format
):
    job = muons(
        events={"count": count, "format": format}, histograms=[], integration={"chunk_points": 1 << 14}
    )
    result = run(job, client, tmp_path)
    assert len(weights(result)) == result.summary["events"]["count"] == count
    assert weights(result).mean() == pytest.approx(result.cross_section, rel=1e-10)
    assert result.summary["events"]["overweight_share"] <= 1e-3
    assert {path.name for path in tmp_path.iterdir()} == {
        "checkpoint",
        "job.json",
        "summary.json",
        f"events.{format}",
    }


def test_weighted_events_and_variations(client, tmp_path):
    job = Job(
        process="g g > t t~",
        events={"count": 5000, "format": "parquet", "weighted": True},
        variations={"scales": True},
        histograms=[
            {
                "name": "map",
                "observable": ["pt(t)", "y(t)"],
                "bins": [[0, 99, 999], 3],
                "range": [[], [-3, 3]],
            }
        ],
    )
    result = run(job, client, tmp_path)
    table = pq.read_table(result.events)
    assert len(set(weights(result))) == 5000
    assert weights(result).mean() == pytest.approx(result.cross_section, rel=1e-10)
    assert len(result.variations) == 6
    for name, cross_section in result.variations.items():
        assert result.histograms["map"][..., name].sum(flow=True).value == pytest.approx(
            cross_section, rel=1e-9
        )
        assert table["weight_" + name.replace(" ", "_")].to_numpy().mean() == pytest.approx(
            cross_section, rel=0.01
        )


def test_more_events_follow_the_ones_that_were_there(client, tmp_path):
    run(muons(), client, tmp_path / "a")
    first = momenta(run(muons(events={"count": 100}), client, tmp_path / "a"))
    extended = run(muons(events={"count": 30_000}), client, tmp_path / "a")
    assert momenta(extended)[:100] == first
    assert bits(extended) == bits(run(muons(events={"count": 30_000}), client, tmp_path / "b"))
    with pytest.raises(InputError, match=r"events\.count"):
        run(muons(events={"count": 100}), client, tmp_path / "a")
    with pytest.raises(InputError, match=r"events\.format"):
        run(muons(events={"count": 30_000, "format": "lhe"}), client, tmp_path / "a")


def test_training_is_reused_with_other_seeds_and_their_events_merge(client, tmp_path):
    job = muons(events={"count": 500}, seed=7)
    results = [run(job, client, tmp_path / "7")]
    results += [
        run(job.replace(seed=seed, trained=tmp_path / "7"), client, tmp_path / str(seed))
        for seed in (8, 2**32 + 7)
    ]
    assert ["training" in result.summary["seconds"] for result in results] == [True, False, False]
    merged = merge([result.output for result in results], client, tmp_path / "all")
    assert momenta(merged) == [event for result in results for event in momenta(result)]
    assert len(set(momenta(merged))) == 1500
    assert weights(merged).mean() == pytest.approx(merged.cross_section, rel=1e-10)
    with pytest.raises(InputError, match="differs in cuts"):
        run(job.replace(cuts=["pt(l) > 50"], trained=tmp_path / "7"), client, tmp_path / "other")


def test_a_short_integration_still_places_the_maximum(client, tmp_path):
    result = run(muons(events={"count": 20_000}, integration={"points": 50}), client, tmp_path)
    assert result.points == 50
    assert "surveying" in result.summary["seconds"]
    assert result.summary["events"]["overweight_share"] <= 1e-3


def test_a_maximum_that_proves_too_low_is_raised(client, tmp_path, monkeypatch):
    place = stages.with_maximum

    def too_low(state, tally):
        return stages.replace(state := place(state, tally), maximum=state.maximum / 2)

    monkeypatch.setattr(stages, "with_maximum", too_low)
    found = weights(run(muons(events={"count": 5000}), client, tmp_path))
    assert (found - found.min()).sum() <= 1e-3 * found.sum()


def test_lost_and_damaged_files_are_made_again(client, tmp_path, caplog):
    caplog.set_level("WARNING")
    job = muons(events={"count": 5000})
    expected = bits(run(job, client, tmp_path))
    (tmp_path / "events.lhe.gz").unlink()
    first = next(tmp_path.glob("checkpoint/kept-*/0-*.npz"))
    first.write_bytes(first.read_bytes().replace(np.float64(1).tobytes(), np.float64(2).tobytes(), 1))
    assert bits(run(job, client, tmp_path)) == expected
    assert "is damaged" in caplog.text


def test_a_worker_that_cannot_see_the_folder_is_found_at_the_start(tmp_path):
    def hide():
        work.os.access = lambda path, mode: not Path(path).is_relative_to(tmp_path)

    with connect(device="cpu", workers=1) as client:
        client.run(hide)
        with pytest.raises(InputError, match="a file system that all workers share"):
            run(muons(events={"count": 10}), client, tmp_path, device="cpu")
    assert not (tmp_path / "checkpoint" / "checkpoint.npz").exists()


def test_events_need_a_folder():
    with pytest.raises(InputError, match="output folder"):
        run(muons(events={"count": 10}))
