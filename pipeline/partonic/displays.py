"""The places that show a run's progress: terminal, log, notebook, status file and dashboard."""

import contextlib
import html
import shutil
import sys
import time
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from distributed import Client

from partonic.dashboard import Page
from partonic.files import write_json
from partonic.layout import FORMAT_VERSION
from partonic.progress import TOPIC, Progress


class Display(ABC):
    interval = 0.2
    """Seconds between two updates."""
    _shown = -float("inf")

    def update(self, progress: Progress, *, now: bool = False) -> None:
        if now or time.monotonic() - self._shown >= self.interval:
            self._shown = time.monotonic()
            self.show(progress)

    @abstractmethod
    def show(self, progress: Progress) -> None: ...

    def close(self, progress: Progress) -> None:
        self.show(progress)


class Log(Display):
    """A line now and then, and one for each stage."""

    interval = 10.0
    _stage = ""

    def update(self, progress: Progress, *, now: bool = False) -> None:
        if not self._stage and progress.dashboard:
            print(f"dashboard: {progress.dashboard}", file=sys.stderr)
        super().update(progress, now=now or progress.stage != self._stage)
        self._stage = progress.stage

    def show(self, progress: Progress) -> None:
        print(progress.line(), file=sys.stderr, flush=True)


class Terminal(Log):
    interval = 0.2

    def show(self, progress: Progress) -> None:
        width = shutil.get_terminal_size().columns - 1
        print(f"\r{progress.line(width // 6)[:width]}\x1b[K", end="", file=sys.stderr, flush=True)

    def close(self, progress: Progress) -> None:
        super().close(progress)
        print(file=sys.stderr)


class Notebook(Display):
    _handle: Any = None

    def show(self, progress: Progress) -> None:
        text, link = html.escape(progress.line()), html.escape(progress.dashboard)
        page = f"<pre>{text}</pre>" + (f'<a href="{link}" target="_blank">Dashboard</a>' if link else "")
        bundle = {"text/html": page, "text/plain": progress.line()}
        if self._handle is None:
            self._handle = sys.modules["IPython"].display.display(bundle, raw=True, display_id=True)
        else:
            self._handle.update(bundle, raw=True)


class StatusFile(Display):
    interval = 2.0

    def __init__(self, path: Path) -> None:
        self._path = path

    def show(self, progress: Progress) -> None:
        status = {"format_version": FORMAT_VERSION, **vars(progress), "history": [], "histograms": {}}
        with contextlib.suppress(OSError):
            write_json(self._path, status, durable=False)

    def close(self, progress: Progress) -> None:
        if progress.stage == "finished":
            self._path.unlink(missing_ok=True)
        else:
            self.show(progress)


class Dashboard(Display):
    interval = 1.0

    def __init__(self, client: Client) -> None:
        self._client = client
        self.address = ""
        """Of the page, if the scheduler can serve it."""
        # A scheduler without Partonic or Bokeh can still schedule.
        with contextlib.suppress(Exception):
            client.register_plugin(Page())
            self.address = client.dashboard_link.removesuffix("status") + TOPIC

    def show(self, progress: Progress) -> None:
        if self.address and self._client.status == "running":
            with contextlib.suppress(OSError):
                self._client.set_metadata([TOPIC], vars(progress))


def for_user(progress: bool | None) -> list[Display]:
    """The display that suits this process. Unless it is asked for, a log gets none."""
    if progress is False:
        return []
    if "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel"):
        return [Notebook()]
    if sys.stderr.isatty():
        return [Terminal()]
    return [Log()] if progress else []
