import itertools
import os
import pty
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from partonic import run
from partonic.progress import HISTORY, Progress, duration, measurement
from pipeline_tools import MUONS, PARTONIC, job_file, lasting, muons

CHARTS = """() => [...Bokeh.documents[0].all_models].filter(model => model.type == "ColumnDataSource")
    .map(source => Array.from(source.data.y))"""


def test_the_dashboard_page_is_live_in_a_browser(client):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("no chromium")
    run(muons(), client)
    job = lasting(10, name="<b>muons</b> & more")
    with playwright.sync_playwright() as session, ThreadPoolExecutor() as pool:
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        page, errors = session.chromium.launch(executable_path=chromium, args=offline).new_page(), []
        page.set_default_timeout(120_000)
        page.on("pageerror", errors.append)
        page.goto(client.dashboard_link.replace("status", "partonic"))
        page.get_by_text("e+ e- > mu+ mu-").wait_for()
        future = pool.submit(run, job, client)
        page.get_by_text("<b>muons</b> & more").wait_for()
        page.get_by_text(re.compile(r"integrating, \d+%")).wait_for()
        result = future.result()
        page.get_by_text(measurement(result.cross_section, result.error).replace("+-", "±")).wait_for()
        assert page.get_by_text(result.summary["hardware"][0]).count() == 2
        drawn = page.evaluate(CHARTS)
        assert pytest.approx(result.histograms["eta"].values().repeat(2).tolist()) in drawn
        assert any(len(curve) > 2 and curve[-1] == result.cross_section for curve in drawn)
        page.goto(client.dashboard_link)
        assert page.locator("a[href$=partonic]").count() == 1
        assert not errors


def test_a_notebook_shows_progress_and_then_a_table_with_plots():
    pytest.importorskip("ipykernel")
    from jupyter_client.manager import run_kernel

    messages = []
    with run_kernel(stderr=subprocess.DEVNULL) as kernel:
        code = f"import partonic; partonic.run(partonic.Job(**{MUONS!r}), workers=1)"
        reply = kernel.execute_interactive(code, output_hook=messages.append, timeout=200)
    assert reply["content"]["status"] == "ok", reply["content"]
    shown = {m["msg_type"]: m["content"]["data"]["text/html"] for m in messages if "data" in m["content"]}
    assert "100%" in shown["update_display_data"]
    assert "<th>cross section</th>" in shown["execute_result"]
    assert shown["execute_result"].count("data:image/png") == 1


def test_a_terminal_gets_one_bar_that_is_redrawn(client, tmp_path):
    job, (screen, terminal) = job_file(muons(histograms=[]), tmp_path / "job.toml"), pty.openpty()
    command = [*PARTONIC, "run", job, "-o", tmp_path / "out", "--scheduler", client.scheduler.address]
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=terminal, check=True)
    address, bar, _ = os.read(screen, 1 << 16).decode().split("\r\n")
    os.close(screen)
    os.close(terminal)
    assert address.startswith("dashboard: http://127.0.0.1:")
    assert re.search(r"\rtraining .*\rfinished +\[#+\] 100% +0\.104\d+ \+- ", bar)


def test_figures_show_two_digits_of_their_error():
    pairs = [(395.0349, 0.3557), (1416503.2, 3412.7), (0.10426, 8e-5), (718.3, 25.0), (1.0, 0.0)]
    texts = ["395.03 +- 0.36", "1.4165e+06 +- 3.4e+03", "0.104260 +- 8.0e-05", "718 +- 25", "1 +- 0"]
    assert [measurement(*pair) for pair in pairs] == texts
    assert duration(3723.4) == "1:02:03"


def test_the_history_stays_short_and_spans_the_run():
    progress = Progress("", "pb")
    for second in range(1, 20_000):
        progress.seconds = second
        progress.read(1.0, 1 / second, second)
    times = [time for time, _, _ in progress.history]
    assert len(times) <= HISTORY
    assert max(later - earlier for earlier, later in itertools.pairwise(times)) < 400
