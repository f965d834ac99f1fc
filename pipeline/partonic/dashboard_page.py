"""The live page: cross section over time, progress, workers and histograms."""

from html import escape
from typing import Any

import numpy as np
from bokeh.layouts import column, grid, row
from bokeh.models import ColumnDataSource
from bokeh.models.widgets import Div
from bokeh.plotting import figure
from distributed.dashboard.components.scheduler import BOKEH_THEME, env

from partonic.progress import TOPIC, Progress, duration, measurement

COLOUR = "#1f5fa8"
MOST_WORKERS = 200
"""Rows in the table: the slowest, which are the ones to look at."""


def _headline(progress: Progress) -> str:
    known = progress.cross_section is not None and progress.error is not None
    figures = {
        f"{'Cross section' if progress.unit == 'pb' else 'Width'} ({progress.unit})": known
        and measurement(progress.cross_section or 0, progress.error or 0),
        "Points": progress.points and f"{progress.points:,}",
        "Events": progress.events and f"{progress.events:,}",
        "Unweighting efficiency": progress.efficiency and f"{100 * progress.efficiency:.3g}%",
        "Elapsed": duration(progress.seconds),
        "Time left": progress.seconds_left is not None and duration(progress.seconds_left),
    }
    cells = "".join(
        f'<div><div style="color:#666">{escape(name)}</div>'
        f'<div style="font-size:20px">{str(value or "&ndash;").replace("+-", "&plusmn;")}</div></div>'
        for name, value in figures.items()
    )
    return (
        f"<h2>{escape(progress.process)}</h2>"
        f'<div style="display:flex;gap:40px">{cells}</div>'
        f'<p><progress value="{progress.fraction}" style="width:400px"></progress> '
        f"{escape(progress.stage)}, {progress.fraction:.0%}</p>"
    )


def _workers(progress: Progress) -> str:
    unit = "Events/s" if progress.stage == "writing" else "Points/s"
    workers = sorted(progress.workers.items(), key=lambda worker: worker[1][1])
    rows = [(address, hardware, f"{rate:.3g}") for address, (hardware, rate) in workers[:MOST_WORKERS]]
    total = ("All", f"{len(workers)} workers", f"{sum(rate for _, (_, rate) in workers):.3g}")
    lines = ["".join(f"<th>{name}</th>" for name in ("Worker", "Device", unit))]
    lines += ["".join(f"<td>{escape(cell)}</td>" for cell in cells) for cells in (total, *sorted(rows))]
    table = "".join(f"<tr>{line}</tr>" for line in lines)
    return f'<table style="text-align:left;border-spacing:16px 3px">{table}</table>'


def _plot(title: str, x_label: str, y_label: str) -> tuple[Any, ColumnDataSource]:
    source = ColumnDataSource({"x": [], "y": [], "low": [], "high": []})
    plot: Any = figure(title=title, height=280, sizing_mode="stretch_width", toolbar_location=None)
    plot.xaxis.axis_label, plot.yaxis.axis_label = x_label, y_label
    plot.varea("x", "low", "high", source=source, color=COLOUR, alpha=0.25)
    plot.line("x", "y", source=source, color=COLOUR, line_width=2)
    return plot, source


def _fill(source: ColumnDataSource, x: Any, values: Any, errors: Any) -> None:
    source.data = {"x": x, "y": values, "low": values - errors, "high": values + errors}


def make_document(scheduler: Any, extra: dict[str, Any], document: Any) -> None:
    headline = Div(text="No run has started yet.", disable_math=True)
    workers = Div(height=280, styles={"overflow-y": "auto"}, disable_math=True)
    history, readings = _plot("Result and its error", "seconds", "")
    gallery = column(sizing_mode="stretch_width")
    histograms: dict[str, tuple[Any, ColumnDataSource]] = {}

    def update() -> None:
        if TOPIC not in scheduler.task_metadata:
            return
        progress = Progress(**scheduler.task_metadata[TOPIC])
        headline.text, workers.text = _headline(progress), _workers(progress)
        history.yaxis.axis_label = progress.unit
        _fill(readings, *np.reshape(progress.history, (-1, 3)).T)
        if list(histograms) != list(progress.histograms):
            histograms.clear()
            for name, histogram in progress.histograms.items():
                histograms[name] = _plot(name, histogram["label"], f"{progress.unit} per bin")
            plots = [plot for plot, _ in histograms.values()]
            gallery.children = (
                [grid(plots, ncols=min(3, len(plots)), sizing_mode="stretch_width")] if plots else []
            )
        for name, histogram in progress.histograms.items():
            edges, values, errors = (np.repeat(histogram[key], 2) for key in ("edges", "values", "errors"))
            _fill(histograms[name][1], edges[1:-1], values, errors)

    update()
    document.add_periodic_callback(update, 1000)
    document.title = "Partonic"
    middle = row(history, workers, sizing_mode="stretch_width")
    document.add_root(column(headline, middle, gallery, sizing_mode="stretch_width", margin=(0, 20)))
    document.template = env.get_template("simple.html")
    document.template_variables.update(extra)
    document.theme = BOKEH_THEME
