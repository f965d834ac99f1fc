"""Imports run one way."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parent.parent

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


def test_no_modules_import_each_other_in_a_circle():
    paths = {
        ".".join(path.relative_to(root).with_suffix("").parts): path
        for root in (ROOT / "kernels", ROOT / "pipeline")
        for path in root.rglob("*.py")
        if path.stem != "__init__"
    }
    graph = {
        name: {part for module in imported_modules(path) for part in (module, module.rpartition(".")[0])}
        & paths.keys()
        for name, path in paths.items()
    }
    assert set(TopologicalSorter(graph).static_order()) == set(paths)
