"""The report as one HTML file, in the look of `winnow report`."""

import base64
import hashlib
import html
import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from winnow._compare import results
from winnow._compare.results import Measurement, notes_on, place_of, printable
from winnow._optimize.report import Attempt, Report, cells_of, spending, usage
from winnow._records import Record

_HOTSPOTS_SHOWN = 12
_OF_HAZARDS = (
    "Warnings of the judge. The package guards against those of layout, size and use, but not of values."
)
_TONES = {
    **dict.fromkeys(["faster", "right", "kept"], "good"),
    **dict.fromkeys(["slower", "unchecked", "never ran", "ran in part", "no gain"], "warn"),
    **dict.fromkeys(["wrong", "wrong outputs", "rejected", "failed"], "bad"),
}


class _Html(str):
    """Markup. Any other string is text, and is escaped."""


def _tag(name: str, *children: str | None, style: str = "") -> _Html:
    inner = "".join(c if isinstance(c, _Html) else html.escape(printable(c)) for c in children if c)
    attribute = f' class="{style}"' if style else ""
    return _Html(f"<{name}{attribute}>{inner}</{name}>")


def _table(columns: Sequence[str], rows: Iterable[Sequence[str]], alignments: str) -> _Html:
    styles = ["num" if alignment == ">" else "" for alignment in alignments]

    def row(kind: str, cells: Sequence[str]) -> _Html:
        pairs = zip(cells, styles, strict=True)
        return _tag("tr", *(_tag(kind, cell, style=style or _TONES.get(cell, "")) for cell, style in pairs))

    body = _tag("tbody", *(row("td", cells) for cells in rows))
    return _tag("div", _tag("table", _tag("thead", row("th", columns)), body), style="scroll")


def _facts(facts: Mapping[str, str | None], layout: str) -> _Html:
    rows = (_tag("div", _tag("dt", label), _tag("dd", value)) for label, value in facts.items() if value)
    return _tag("dl", *rows, style=layout)


def _measurements(
    measurements: Sequence[Measurement], columns: Sequence[str] = results.COLUMNS
) -> list[_Html]:
    if not measurements:
        return []
    checks = (
        f"{place_of(m)}: {m.outputs.message}"
        for m in measurements
        if m.outputs and m.outputs.verdict == "right"
    )
    return [
        _table(columns, map(results.cells_of, measurements), results.ALIGNMENTS),
        *(_tag("p", note, style="notice prose warn") for note in notes_on(measurements)),
        _tag("p", "\n".join(checks), style="method prose"),
    ]


def _attempt(attempt: Attempt, code: str | None, store: str) -> _Html:
    title, kind, alone, status = cells_of(attempt)
    run = attempt.run
    facts = {
        "Class": kind,
        "Speedup of the submodule alone": alone,
        "Run": run and f"{run.id}, {run.ending} after {run.turns} turns: winnow report --store {store}",
        "Problem": attempt.problem,
        "Kernel": attempt.kernel,
        "Export": attempt.export,
    }
    columns = [column.replace("stock", "without").replace("swapped", "with") for column in results.COLUMNS]
    return _tag(
        "div",
        _tag("h3", title, " ", _tag("span", status, style=f"badge {_TONES.get(status, 'plain')}")),
        _tag("p", attempt.reason, style="prose"),
        *_measurements(attempt.measurements, columns),
        _tag("p", _OF_HAZARDS, style="prose") if attempt.hazards else None,
        *(_tag("p", f"{one.code}: {one.message}", style="notice prose warn") for one in attempt.hazards),
        _facts(facts, "rows"),  # type: ignore[arg-type]
        code and _tag("details", _tag("summary", "The kernel"), _tag("pre", code.expandtabs(4))),
        style="panel",
    )


def _hotspots(workload: str, rows: Sequence[Record]) -> list[_Html]:
    cells = (
        [
            row.pattern,
            row.kind,
            f"{row.time_us / 1e3:.3f}",
            f"{row.share:.0%}",
            f"{row.headroom_us / 1e3:.3f}",
            row.bound,
        ]
        for row in rows[:_HOTSPOTS_SHOWN]
    )
    columns = ["submodule", "class", "time ms", "share", "headroom ms", "bound"]
    return [_tag("h3", workload), _table(columns, cells, "<<>>><")]


def _section(title: str, parts: Sequence[_Html]) -> _Html | None:
    return _tag("section", _tag("h2", title), *parts) if parts else None


def page(report: Report, codes: Mapping[str, str]) -> str:
    """`codes` has the kernels' texts, by their files."""
    verdict, tone = ("faster", "good") if report.helped else ("nothing helped", "warn")
    deciding = [
        m for m in report.measurements if report.deciding_modes[m.workload] == m.mode and report.helped
    ]
    cards = {f"{place_of(one)}: {one.outcome}": f"{one.speedup:.2f}x" for one in deciding}
    facts = {
        "Device": report.environment.device,
        "PyTorch": report.environment.torch,
        "Decided in": "; ".join(f"{workload}, {mode}" for workload, mode in report.deciding_modes.items()),
        "Spent": spending(report.attempts),
    }
    store = shlex.quote(str(Path(report.page).with_name("runs")))
    method = (
        "The two sides take turns, and compiling is not timed. Times are medians with quartiles, and speedups have "
        "their 95% interval. Errors are relative, against the stock model run eagerly."
    )
    whole = _measurements(report.measurements)
    attempts = [_attempt(attempt, codes.get(attempt.kernel or ""), store) for attempt in report.attempts]
    main = _tag(
        "main",
        _tag("div", _tag("h1", report.model), _tag("span", verdict, style=f"badge {tone}"), style="title"),
        _tag("p", report.summary, style=f"notice prose {tone}"),
        _facts(cards, "cards") if cards else None,
        _tag("div", _facts(facts, "grid"), style="panel"),
        _tag("pre", "\n".join(usage(report))) if report.package else None,
        _section("The whole model", whole and [*whole, _tag("p", method, style="method")]),
        _section("Kernels", attempts),
        _section("Hot spots", [part for item in report.hotspots.items() for part in _hotspots(*item)]),
    )
    style = Path(__file__).with_name("page.css").read_text(encoding="utf-8")
    allowed = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'sha256-{allowed}'; img-src data:">
{_tag("title", f"{report.model} · winnow")}
<link rel="icon" href="data:,">
<style>{style}</style>
</head>
<body>
<header class="top"><span class="brand">winnow</span></header>
{main}
</body>
</html>
"""
