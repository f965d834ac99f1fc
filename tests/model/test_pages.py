import re
from pathlib import Path

from partonic import Job
from partonic_kernels.amplitude.syntax import expand
from partonic_kernels.model import load_model

DOCS = Path(__file__).parents[2] / "docs"


def block(page, language):
    return re.search(rf"(?s)```{language}\n(.*?)```", (DOCS / page).read_text())[1]


def test_every_process_in_the_manual_expands():
    texts = re.findall(r"`((?:[a-z][a-z+~{}L-]* ){1,2}> [^`]+)`", (DOCS / "processes.md").read_text())
    assert len(texts) > 10
    assert all(expand(text, load_model()) for text in [*texts, block("processes.md", "text")])


def test_the_examples_run(tmp_path, capsys):
    (tmp_path / "job.toml").write_text(block("processes.md", "toml"))
    assert Job.load(tmp_path / "job.toml").labels["q"] == "j / g"
    exec(block("models.md", "python"), {})
    assert capsys.readouterr().out.startswith("80.419")
