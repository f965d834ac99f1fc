"""Runs the Python files of a UFO folder, apart from `sys.modules` and `sys.path`.

UFO files import each other by bare names such as `particles`, which would clash between two models.
"""

import builtins
import re
import traceback
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from partonic_kernels.errors import InputError

# Tools and tables that tree-level amplitudes do not need, and that are often Python 2.
_SKIPPED = frozenset({"build_restrict", "decays", "write_param_card"})
# What Python 2 had, and the object_library.py of older models uses.
_PYTHON_2 = (
    (re.compile(r"\.iter(items|keys|values)\(\)"), r".\1()"),
    (re.compile(r"^([ \t]*raise +\w+) *,(.*)$", re.MULTILINE), r"\1(\2)"),
)


class _Package:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.modules: dict[str, ModuleType] = {}

    def has(self, name: str) -> bool:
        return name in _SKIPPED or (self.folder / f"{name}.py").is_file()

    def module(self, name: str) -> ModuleType:
        if name not in self.modules:
            module = self.modules[name] = ModuleType(name)
            if name in _SKIPPED:
                vars(module)["all_decays"] = []
                return module
            path = self.folder / f"{name}.py"
            source = path.read_text(encoding="utf-8-sig", errors="replace").expandtabs()
            for pattern, replacement in _PYTHON_2:
                source = pattern.sub(replacement, source)
            vars(module).update(
                __file__=str(path), __builtins__=vars(builtins) | {"__import__": self._import}
            )
            exec(compile(source, path, "exec"), vars(module))
            if name != "__init__":
                setattr(self.module("__init__"), name, module)
        return self.modules[name]

    def _import(
        self, name: str, scope: Any = None, local: Any = None, wanted: Sequence[str] = (), level: int = 0
    ) -> Any:
        if level and not name:
            for member in filter(self.has, wanted):
                setattr(self.module("__init__"), member, self.module(member))
            return self.module("__init__")
        if self.has(name):
            return self.module(name)
        if level:
            raise ImportError(f"the folder has no {name}.py")
        return __import__(name, scope, local, wanted)


def run_package(folder: Path) -> ModuleType:
    try:
        return _Package(folder).module("__init__")
    except Exception as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if Path(f.filename).parent == folder]
        inner = frames and not isinstance(error, SyntaxError)
        place = f" in {Path(frames[-1].filename).name}, line {frames[-1].lineno}" if inner else ""
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        raise InputError(f"the UFO model {folder} fails{place}: {cause}") from None
