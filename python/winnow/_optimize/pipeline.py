"""From chosen submodules to a package: the order of the steps, and what a failure in one of them ends."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from winnow._compare.bench import Bench
from winnow._compare.modes import Mode
from winnow._compare.packages import Swap, load_package, swapped
from winnow._compare.progress import Say
from winnow._compare.results import Measurement, place_of, speedup_text
from winnow._hotspots import Hotspot
from winnow._optimize.bundle import bundle, remove_bundle
from winnow._optimize.choice import Site, choose_modules, matching
from winnow._optimize.journal import write_whole
from winnow._optimize.page import page
from winnow._optimize.report import Report
from winnow._optimize.selection import Decision, Leniency, decide, select
from winnow._optimize.steps import Steps
from winnow._records import Record
from winnow.errors import InfrastructureError, UsageError


@dataclass(frozen=True)
class Order:
    """What the caller asked for, checked."""

    out: Path
    name: str
    llm: str | None
    sites: Mapping[str, Site]  # Those that were named.
    kernels: Mapping[str, Path]
    count: int  # How many more to choose.
    deciding: Mapping[str, Mode]  # By workload.
    watch_weights: bool
    leniency: Leniency


@dataclass(eq=False)
class _Attempt:
    site: Site
    problem: Path | None = None
    run: Record | None = None
    kernel: Path | None = None
    code: bytes = b""
    evaluation: Record | None = None
    export: Path | None = None
    swaps: list[Swap] = field(default_factory=list)  # One, once the kernel is loaded.
    decision: Decision | None = None

    def was_cut_short(self) -> bool:
        return bool(self.decision and self.decision.status == "failed" or self.run and not self.run.finished)


def _first_error(findings: Iterable[Record] | None) -> str:
    errors = (finding for finding in findings or [] if finding.severity == "error")
    return next((f": {one.message}" + (f"\n{one.remedy}" if one.remedy else "") for one in errors), "")


class Pipeline:
    def __init__(self, order: Order, bench: Bench, steps: Steps, say: Say) -> None:
        self._order, self._bench, self._steps, self._say = order, bench, steps, say
        self._attempts: list[_Attempt] = []
        self._rankings: dict[str, list[Hotspot]] = {}
        self._measurements: list[Measurement] = []

    def run(self) -> Report:
        for site in self._order.sites.values():
            self._capture(site)
        if self._order.count:
            self._choose_and_capture()
        self._find_kernels()
        decisions = select(self._pending(), self._trial)
        for attempt, decision in decisions.items():
            self._decide(attempt, decision)
        return self._report(self._ship([one for one in decisions if decisions[one].status == "kept"]))

    def _pending(self) -> list[_Attempt]:
        return [attempt for attempt in self._attempts if attempt.decision is None]

    def _decide(self, attempt: _Attempt, decision: Decision) -> None:
        attempt.decision = decision
        self._say(f"{attempt.site.pattern}: {decision.status.replace('_', ' ')}: {decision.reason}")

    def _capture(self, site: Site) -> _Attempt:
        self._attempts.append(attempt := _Attempt(site))
        try:
            attempt.problem = self._steps.capture(site, self._order.deciding)
        except (UsageError, RuntimeError) as error:  # PyTorch's include a lack of memory.
            self._decide(attempt, Decision("not_captured", str(error)))
        return attempt

    def _choose_and_capture(self) -> None:
        """What cannot be captured gives way to its parts, or to the next in rank."""
        self._rankings = {name: self._steps.rank(name, mode) for name, mode in self._order.deciding.items()}
        taken = [name for site in self._order.sites.values() for name in site.names]
        refused: list[str] = []
        room = self._order.count
        while room and (
            rows := choose_modules(*self._rankings.values(), count=room, without=refused, beside=taken)
        ):
            for row in rows:
                if self._capture(Site(row.pattern, tuple(row.names))).problem is None:
                    refused.append(row.name)
                    break
                taken += row.names
                room -= 1
            else:
                return

    def _find_kernels(self) -> None:
        attempts, refusals = self._pending(), []
        for attempt in attempts:
            try:
                self._find_kernel(attempt)
            except (UsageError, InfrastructureError) as error:
                refusals.append(error)
                self._decide(attempt, Decision("failed", str(error)))
        # Then the fault is not a submodule's: it is a key, a script or an option.
        if attempts and sum(isinstance(error, UsageError) for error in refusals) == len(attempts):
            raise refusals[0]

    def _find_kernel(self, attempt: _Attempt) -> None:
        site, problem = attempt.site, attempt.problem
        assert problem is not None
        kernel = self._order.kernels.get(site.pattern)
        if kernel is None:
            run, kernel = self._steps.run(site, problem, str(self._order.llm))
            attempt.run = run
            cause = f": {run.error}" if run.error else _first_error(run.findings)
            if run.outcome != "correct":
                had_its_chance = run.finished and run.ending != "problem_error"
                reason = f"the run ended ({run.ending}) without a right kernel{cause}"
                return self._decide(attempt, Decision("no_kernel" if had_its_chance else "failed", reason))
        attempt.kernel, attempt.code = kernel, kernel.read_bytes()
        result, folder = self._steps.export(site, problem, attempt.code, kernel)
        attempt.evaluation = result
        if not result.package:
            is_to_blame = result.verdict not in ("problem_error", "infrastructure_error")
            what = (
                "it cannot be exported" if result.verdict == "correct" else f"the verdict is {result.verdict}"
            )
            return self._decide(
                attempt,
                Decision("rejected" if is_to_blame else "failed", what + _first_error(result.findings)),
            )
        attempt.export = folder
        self._load(attempt, folder)

    def _load(self, attempt: _Attempt, folder: Path) -> None:
        """Only here does a kernel leave the sandbox. Layers that are unlike the captured one are left out."""
        package, model = load_package(folder), self._bench.model
        package.watch_weights(self._order.watch_weights)
        fitting, misfit = [], ""
        for name in attempt.site.names:
            try:
                with swapped(model, [Swap(package, (name,))]):
                    fitting.append(name)
            except UsageError as error:
                misfit = misfit or str(error)
        if not fitting:
            return self._decide(attempt, Decision("failed", misfit))
        if misfit:
            self._say(
                f"{attempt.site.pattern}: only {len(fitting)} of {len(attempt.site.names)} take the kernel: {misfit}"
            )
        is_whole = set(fitting) == set(matching(model, attempt.site.pattern))
        attempt.site = Site(attempt.site.pattern, tuple(fitting))
        attempt.swaps = [Swap(package, (attempt.site.pattern,) if is_whole else attempt.site.names)]

    def _trial(self, base: list[_Attempt], added: list[_Attempt]) -> Decision:
        title = f"trying {' with '.join(attempt.site.pattern for attempt in added)} in the model"
        before, after = ([swap for attempt in side for swap in attempt.swaps] for side in (base, added))
        measurements = [
            self._steps.measure(title, workload, mode, before, after, self._order.watch_weights)
            for workload, mode in self._order.deciding.items()
        ]
        return decide(measurements, self._order.leniency)

    def _ship(self, kept: Sequence[_Attempt]) -> Path | None:
        """The trials chose their winners, perhaps by luck. So the package has to win a measurement of its own."""
        order = self._order
        if kept:
            parts: dict[str | tuple[str, ...], Path] = {
                one.swaps[0].names: one.export for one in kept if one.export
            }
            settings: dict[str, Any] = {"name": order.name, "watch_weights": order.watch_weights}
            draft = [Swap(load_package(bundle(parts, out=order.out / "steps" / "package", **settings)))]
            self._measurements = [
                self._steps.measure("measuring the package", workload, mode, [], draft, None)
                for workload, own in order.deciding.items()
                for mode in {**self._bench.modes, own.name: own}.values()
            ]
            decision = decide(self._deciding(), order.leniency, self._measurements)
            if decision.status == "kept":
                return bundle(parts, out=order.out / "package", **settings)
            for attempt in kept:
                trial = attempt.decision.measurements if attempt.decision else ()
                self._decide(
                    attempt, Decision(decision.status, f"with the whole package, {decision.reason}", trial)
                )
        remove_bundle(order.out / "package")  # An earlier call's.
        return None

    def _deciding(self) -> list[Measurement]:
        return [one for one in self._measurements if self._order.deciding[one.workload].name == one.mode]

    def _summary(self, helped: bool) -> str:
        model = type(self._bench.model).__name__
        statuses = [attempt.decision.status for attempt in self._attempts if attempt.decision]
        if helped:
            gains = "; ".join(f"{speedup_text(one)} in {place_of(one)}" for one in self._deciding())
            text = f"{model} is faster, with {statuses.count('kept')} of {len(statuses)} kernels: {gains}."
            if slower := [place_of(one) for one in self._measurements if one.outcome == "slower"]:
                text += f" It is slower in {'; '.join(slower)}."
            if unchecked := [
                place_of(m) for m in self._measurements if not m.outputs or m.outputs.verdict != "right"
            ]:
                text += f" Its outputs could not be checked in {'; '.join(unchecked)}."
        else:
            cause = f"no kernel made {model} faster, with right outputs and no workload slower"
            text = f"Nothing helped: {cause if statuses else 'no submodule has enough to gain'}. No package was written."
        if open_ends := sum(attempt.was_cut_short() for attempt in self._attempts):
            text += f" {open_ends} of {len(statuses)} attempts were cut short by an error; another call goes on with those."
        return text

    def _describe(self, attempt: _Attempt) -> dict[str, Any]:
        assert attempt.decision is not None
        judged: Mapping[str, Any] = attempt.evaluation or {}
        shapes, timing = judged.get("shapes") or {}, judged.get("timing") or {}
        paths = {"problem": attempt.problem, "kernel": attempt.kernel, "export": attempt.export}
        return {
            "pattern": attempt.site.pattern,
            "names": [*attempt.site.names],
            "kind": type(self._bench.model.get_submodule(attempt.site.names[0])).__name__,
            **attempt.decision._asdict(),
            **{key: path and str(path) for key, path in paths.items()},
            "run": attempt.run,
            "kernel_speedup": shapes.get("weighted_speedup") or timing.get("speedup"),
            "hazards": judged.get("hazards") or [],
        }

    def _report(self, package: Path | None) -> Report:
        order = self._order
        text = json.dumps(
            {
                "model": type(self._bench.model).__name__,
                "summary": self._summary(package is not None),
                "helped": package is not None,
                "package": package and str(package),
                "name": package and order.name,
                "page": str(order.out / "report.html"),
                "deciding_modes": {workload: mode.name for workload, mode in order.deciding.items()},
                "environment": self._bench.environment(),
                "hotspots": {workload: [*map(vars, rows)] for workload, rows in self._rankings.items()},
                "attempts": [*map(self._describe, self._attempts)],
                "measurements": self._measurements,
            },
            indent=1,
        )
        report = Report(json.loads(text))
        codes = {str(one.kernel): one.code.decode(errors="replace") for one in self._attempts}
        write_whole(order.out / "report.json", text)
        write_whole(Path(report.page), page(report, codes))
        return report
