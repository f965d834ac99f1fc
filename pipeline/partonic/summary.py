"""summary.json, for people."""

from pathlib import Path
from typing import Any

from partonic.progress import measurement

Rows = list[tuple[str, str]]


def table(summary: dict[str, Any], output: Path | None) -> Rows:
    unit, processes = summary["unit"], summary["processes"]

    def value(entry: dict[str, Any]) -> str:
        return f"{measurement(entry['cross_section_pb'], entry['error_pb'])} {unit}"

    rows = [("process", entry["process"] + f": {value(entry)}" * (len(processes) > 1)) for entry in processes]
    rows.append(("cross section" if unit == "pb" else "width", value(summary)))
    if scales := [
        entry["cross_section_pb"] for entry in summary["variations"] if entry["name"].startswith("mu")
    ]:
        changes = [0, *(varied / summary["cross_section_pb"] - 1 for varied in scales)]
        rows.append(("scale range", f"{max(changes):+.1%} {min(changes):+.1%}"))
    rows.append(("points", f"{summary['points']:,}"))
    if events := summary.get("events"):
        facts = (
            f"{100 * events['efficiency']:.3g}% of points, {events['overweight_share']:.3%} above the maximum"
        )
        rows.append(("events", f"{events['count']:,} ({'weighted' if events['weighted'] else facts})"))
    if summary["hardware"]:
        rows.append(("hardware", ", ".join(summary["hardware"])))
    if output:
        rows.append(("output", f"{output}: {', '.join(['summary.json', *summary['files']])}"))
    return rows


def as_text(rows: Rows) -> str:
    return "\n".join(f"{name:<14} {value}" for name, value in rows)
