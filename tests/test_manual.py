"""The manual's links lead somewhere, and its examples run.

Those of clusters.md run in pipeline/test_slurm.py, the C++ program in export/test_hosts.py, and the README's
two commands in .ci/run.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from manual_tools import PAGES, blocks, pages_with
from partonic import Job, Result
from partonic.job_keys import Table
from partonic_kernels.amplitude.syntax import expand
from partonic_kernels.model import load_model
from pipeline_tools import card, environment, summary


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page].read_text()):
        path = PAGES[page].parent / (target or page)
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    assert set(re.findall(r"docs/([\w-]+\.md)", PAGES["README.md"].read_text())) == set(PAGES) - {"README.md"}


def test_every_key_of_a_job_is_described():
    keys = {key for table in Table.__subclasses__() for key in table.model_fields}
    assert keys <= set(re.findall(r"`\[*(\w+)\]*`", PAGES["job-file.md"].read_text()))


def test_every_process_expands():
    texts = re.findall(r"`((?:[a-z][a-z+~{}L-]* ){1,2}> [^`]+)`", PAGES["processes.md"].read_text())
    assert len(texts) > 10
    assert all(expand(text, load_model()) for text in [*texts, *blocks("processes.md", "text")])


@pytest.mark.parametrize("page", pages_with("toml"))
def test_job_files_are_valid(page, tmp_path):
    for text in blocks(page, "toml"):
        if 'model = "models/' in text:
            if "PARTONIC_MADGRAPH_MODELS" not in os.environ:
                pytest.skip("PARTONIC_MADGRAPH_MODELS is not set")
            (tmp_path / "models").symlink_to(Path(os.environ["PARTONIC_MADGRAPH_MODELS"]).absolute())
        (tmp_path / "job.toml").write_text(text)
        job = Job.load(tmp_path / "job.toml")
        assert f'process = "{job.process[0]}"' in text
        if page == "job-file.md":
            assert job.histograms
        if page == "processes.md":
            assert job.labels["q"] == "j / g"


@pytest.mark.parametrize("page", [page for page in pages_with("python") if page != "clusters.md"])
def test_python_examples_run(page, tmp_path):
    checks = ["assert both.error < result.error"] if page == "python.md" else []
    code = "\n".join([*blocks(page, "python"), *checks])
    printed = subprocess.check_output([sys.executable, "-"], input=code, text=True, cwd=tmp_path)
    if page == "models.md":
        assert printed.startswith("80.419")


def test_the_pages_with_examples_are_found():
    with_python = {"README.md", "architecture.md", "matrix-elements.md", "models.md", "python.md"}
    assert with_python <= set(pages_with("python"))
    assert {"job-file.md", "processes.md"} <= set(pages_with("toml"))


def shell(commands, folder):
    subprocess.run(["bash", "-ec", "".join(commands)], cwd=folder, env=environment(), check=True)


def test_the_commands_of_a_job_run(tmp_path):
    (tmp_path / "job.toml").write_text(blocks("job-file.md", "toml")[0])
    shell(blocks("job-file.md", "sh"), tmp_path)
    assert Result.load(tmp_path / "both").error < Result.load(tmp_path / "out").error


def test_the_commands_for_madgraphs_files_run(tmp_path):
    (cards := tmp_path / "Cards").mkdir()
    (cards / "proc_card_mg5.dat").write_text("generate p p > e+ e-\n")
    (cards / "run_card.dat").write_text("100 = nevents\n60 = mmll\n")
    for name, width in (("Cards/param_card", 2.44), ("a", 2.3), ("b", 2.6)):
        (tmp_path / f"{name}.dat").write_text(card(WZ=width))
    moved = "mv out/events.lhe.gz .; mv out generated\n"
    shell([*blocks("madgraph.md", "sh"), moved, *blocks("reweighting.md", "sh")], tmp_path)
    narrow, wide = (entry["cross_section_pb"] for entry in summary(tmp_path / "out")["variations"])
    assert narrow > summary(tmp_path / "generated")["cross_section_pb"] > wide


def test_the_export_command_runs(tmp_path):
    shell(blocks("export.md", "sh")[:1], tmp_path)
    listed = re.findall(r"`((?:libgg|partonic_umami)[\w.]+)`", PAGES["export.md"].read_text())
    assert {path.name for path in (tmp_path / "export").iterdir()} == set(listed)
