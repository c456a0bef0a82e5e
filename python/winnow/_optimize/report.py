"""What `optimize` found."""

import shlex
from collections.abc import Sequence

from winnow._compare.results import Measurement, as_table, measurement_lines, printable
from winnow._optimize.selection import Status
from winnow._records import Record


class Attempt(Record):
    """What became of the kernel for some submodules."""

    pattern: str
    names: list[str]
    kind: str
    status: Status
    reason: str
    problem: str | None
    kernel: str | None
    run: Record | None  # As `winnow run --json` prints it.
    export: str | None
    kernel_speedup: float | None  # The judge's, of the submodule alone.
    hazards: list[Record]
    measurements: list[Measurement]  # Of the whole model, without this kernel and with it.


COLUMNS = ["submodule", "class", "alone", "status"]


def cells_of(attempt: Attempt) -> list[str]:
    count = f" ({len(attempt.names)})" if len(attempt.names) > 1 else ""
    alone = f"{attempt.kernel_speedup:.2f}x" if attempt.kernel_speedup else ""
    return [(attempt.pattern or "(the model)") + count, attempt.kind, alone, attempt.status.replace("_", " ")]


def spending(attempts: Sequence[Attempt]) -> str | None:
    runs = [attempt.run for attempt in attempts if attempt.run]
    if not runs:
        return None
    parts = [f"{sum(run.turns for run in runs)} turns of {runs[0].model}"]
    if tokens := sum((run.tokens.input or 0) + (run.tokens.output or 0) for run in runs):
        parts.append(f"{tokens:,} tokens")
    if cost := sum(run.cost_usd or 0 for run in runs):
        parts.append(f"${cost:.2f}")
    return ", ".join(parts) + (" (a script; the figures are real)" if runs[0].scripted else "")


class Report(Record):
    """`report.json`, as a dict whose keys are also attributes. It prints as a summary."""

    model: str
    summary: str
    helped: bool
    package: str | None  # Its folder.
    name: str | None  # By which it is imported.
    page: str
    deciding_modes: dict[str, str]  # By workload.
    environment: Record
    hotspots: dict[str, list[Record]]  # By workload. Empty if the submodules were named.
    attempts: list[Attempt]
    measurements: list[Measurement]  # Stock against the whole package.

    def __repr__(self) -> str:
        lines = [self.summary, ""]
        if self.attempts:
            header, *rows = as_table([COLUMNS, *map(cells_of, self.attempts)], "<<><")
            lines.append(header)
            for row, attempt in zip(rows, self.attempts, strict=True):
                lines += [row, *(f"    {line}" for line in attempt.reason.splitlines()[:3])]
                if attempt.export and attempt.status != "kept":
                    lines.append(f"    Its export: {attempt.export}")
            lines.append("")
        if self.measurements:
            lines += [*measurement_lines(self.measurements), ""]
        if spent := spending(self.attempts):
            lines.append(f"Spent: {spent}")
        return printable("\n".join([*lines, *usage(self), f"Page: {self.page}"]))


def usage(report: Report) -> list[str]:
    if report.package is None:
        return []
    return [f"pip install {shlex.quote(report.package)}", f"import {report.name}; {report.name}.swap(model)"]
