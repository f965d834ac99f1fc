"""Runs that format 1 stored. Never make them again: if one of these tests fails, the format has changed, and
needs a new version and a migration.

Both are JOB: one finished, and one stopped early in its integration.
"""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from partonic import Job, Result, run

STORED = Path(__file__).parents[1] / "data" / "format-1"
JOB = {
    "process": "p p > t t~",
    "integration": {"points": 20_000, "chunk_points": 256},
    "events": {"count": 20, "format": "lhe"},
    "histograms": [{"name": "pt", "observable": "pt(t)", "bins": 4, "range": [0, 400]}],
}


def particles(result):
    events = re.findall(r"<event>\n.*?\n(.*?)<", result.events.read_text(), re.DOTALL)
    return np.array([event.split() for event in events], float)


def test_a_stored_result_opens_and_its_events_are_extended(client, tmp_path):
    stored = Result.load(STORED / "finished")
    assert stored.histograms["pt"].sum(flow=True).value == pytest.approx(stored.cross_section)
    output = shutil.copytree(STORED / "finished", tmp_path / "out")
    extended = run(Job(**JOB).replace(events={"count": 2000}), client, output)
    assert extended.summary["points_resumed"] == 20_000 // 256 * 256
    assert extended.cross_section == pytest.approx(stored.cross_section, rel=1e-9)
    np.testing.assert_allclose(particles(extended)[:20], particles(stored), rtol=1e-8, atol=1e-8)


def test_a_stored_checkpoint_is_carried_on(client, tmp_path, monkeypatch, caplog):
    caplog.set_level("WARNING")
    monkeypatch.setattr("partonic.stages.__version__", "99")
    result = run(Job(**JOB), client, shutil.copytree(STORED / "unfinished", tmp_path / "out"))
    assert "damaged" not in caplog.text
    assert result.summary["releases"] == ["0.1.0", "99"]
    stored = Result.load(STORED / "finished")
    assert 0 < result.summary["points_resumed"] < 10_000
    assert result.cross_section == pytest.approx(stored.cross_section, rel=1e-9)
