import re
import subprocess
import sys

from partonic import Job
from pipeline_tools import JOBS

DOCS = JOBS.parent / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def test_the_job_files_are_valid_and_every_key_is_described(tmp_path):
    for text in blocks("job-file.md", "toml"):
        (tmp_path / "job.toml").write_text(text)
        assert Job.load(tmp_path / "job.toml").histograms
    tables = [table.model_fields for table in Job.__base__.__subclasses__()]
    words = set(re.findall(r"`\[*(\w+)\]*`", (DOCS / "job-file.md").read_text()))
    assert {key for fields in tables for key in fields} <= words


def test_the_python_examples_run(tmp_path):
    code = "\n".join([*blocks("python.md", "python"), "assert both.error < result.error"])
    subprocess.run(
        [sys.executable, "-"], input=code, text=True, cwd=tmp_path, capture_output=True, check=True
    )
