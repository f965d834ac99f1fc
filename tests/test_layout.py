"""Imports run one way, and the manual's links and examples hold."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

# Each folder may import from itself and from those before it.
LAYERS = ["errors", "ir", "backends", "model", "amplitude", "analysis", "sampling", "reweighting", "export"]


def imported_modules(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_kernels_import_only_from_lower_layers():
    package, wrong = ROOT / "kernels" / "partonic_kernels", []
    for path in set(package.rglob("*.py")) - {package / "__init__.py"}:
        own = LAYERS.index(path.relative_to(package).parts[0].removesuffix(".py"))
        for module in imported_modules(path):
            top, layer = [*module.split("."), ""][:2]
            if top in ("partonic", "dask", "distributed") or (
                top == package.name and LAYERS.index(layer) > own
            ):
                wrong.append(f"{path.relative_to(package)} imports {module}")
    assert not wrong


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    assert {f"docs/{page.name}" for page in PAGES[1:]} <= set(
        re.findall(r"docs/[\w-]+\.md", PAGES[0].read_text())
    )


@pytest.mark.parametrize("page", ["README.md", "docs/matrix-elements.md", "docs/architecture.md"])
def test_examples_run(page, tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert blocks
    subprocess.run([sys.executable, "-"], input="\n".join(blocks), text=True, cwd=tmp_path, check=True)
