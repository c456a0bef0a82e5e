"""Judges solutions of SOL-ExecBench, FlashInfer Trace and GPU MODE, beside each suite's own harness.

    python bench/suite_solutions.py PAIRS --out results.jsonl [--workloads 1] [--jobs 1]

Each line of PAIRS has a problem and a solution, as paths from that file's folder. A problem is a folder, or
FlashInfer's definition. `sol_execbench` and `flashinfer_bench` must be importable. They run solutions with no
sandbox. The harnesses do not wait for each other or for winnow, so times count only with --jobs 1.

Results are appended to --out, and a second run goes on where the first stopped. Every rejection of a solution that
passes in its harness is a fault of winnow's until it has been traced to one of the solution's.
"""

import argparse
import collections
import dataclasses
import json
import shlex
import statistics
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any

from harness import Bench, bench_on, command, earlier_results, reason
from suite_harnesses import PASSED, Job, NoOutcome, harness_of

Record = dict[str, Any]


def smallest_workloads(bench: Bench, problem: Path, count: int) -> list[Record]:
    """That many of the timed ones, and of GPU MODE's tests."""
    listed = command("problems", problem, environment=bench.environment)
    if "workloads" not in listed:
        sys.exit(f"{problem} is no problem of these suites")
    by_size = sorted(listed["workloads"], key=lambda one: one["size"])
    return [one for timed in (True, False) for one in [w for w in by_size if w["timed"] == timed][:count]]


def judge(bench: Bench, pair: list[str], chosen: list[Record], arguments: argparse.Namespace) -> Record:
    problem, solution = ((arguments.pairs.parent / path).resolve() for path in pair)
    options = ["--workloads", ",".join(str(one["number"]) for one in chosen), "--protocol", "native"]
    options += ["--device", bench.device, "--seed", 1, "--timeout", arguments.timeout, "--no-record"]
    suite, harness = harness_of(problem)
    result = command("eval", problem, solution, *options, environment=bench.environment)
    record = {"pair": pair, "suite": suite, "winnow": result}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        try:
            outcomes = harness(
                Job(problem, solution, [one["id"] for one in chosen], Path(folder), arguments.timeout)
            )
        except NoOutcome as error:
            return record | {"harness": {}, "last_words": str(error)}
    return record | {"harness": {name: dataclasses.asdict(one) for name, one in outcomes.items()}}


def native_workloads(record: Record) -> dict[str, Record]:
    return {one["id"]: one for one in (record["winnow"].get("native") or {}).get("workloads", [])}


def agreement(record: Record) -> str:
    """A solution on which the harness itself fails is counted apart, whatever `native` says."""
    if not record["harness"]:
        return "the harness gave no verdict"
    passes = {name: one["status"] == PASSED for name, one in record["harness"].items()}
    if passes != {name: one["status"] == PASSED for name, one in native_workloads(record).items()}:
        return "native DISAGREES"
    if not all(passes.values()):
        return "fails in both"
    return "passes in both" + ("" if record["winnow"]["verdict"] == "correct" else ", and winnow REJECTS it")


def paired_times(record: Record) -> list[tuple[float, float]]:
    """Of `native` and of the harness, in milliseconds."""
    native = {name: one["time"]["ms"] for name, one in native_workloads(record).items() if one["time"]}
    return [
        (native[name], one["ms"]) for name, one in record["harness"].items() if one["ms"] and name in native
    ]


def describe(record: Record) -> str:
    result = record["winnow"]
    lines = [f"{record['pair'][1]}: {agreement(record)}"]
    if times := paired_times(record):
        native, harness = (1000 * statistics.geometric_mean(side) for side in zip(*times, strict=True))
        lines[0] += f"; {native:,.1f} µs by native, {harness:,.1f} by the harness"
    if "error" in result:
        lines.append(f"winnow: {result['error']['message']}")
    elif result["verdict"] != "correct":
        lines.append(f"winnow: {result['verdict']}, {reason(result)}")
    if "last_words" in record:
        lines.append(f"harness: {record['last_words'][-300:]}")
    return "\n    ".join(" ".join(line.split())[:400] for line in lines)


def summarise(records: list[Record]) -> None:
    for suite in sorted({record["suite"] for record in records}):
        own = [record for record in records if record["suite"] == suite]
        counts = collections.Counter(map(agreement, own)).most_common()
        print(f"{suite}: {len(own)}", *(f"  {count:4} {kind}" for kind, count in counts), sep="\n")
        if ratios := [native / harness for record in own for native, harness in paired_times(record)]:
            middle, least, most = statistics.median(ratios), min(ratios), max(ratios)
            print(f"  native's time over the harness's: {middle:.2f} ({least:.2f} to {most:.2f})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pairs", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--device", default="cuda")
    parser.add_argument(
        "--workloads", type=int, default=1, help="how many of each problem, from the smallest"
    )
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--timeout", type=float, default=300)
    arguments = parser.parse_args()

    records = earlier_results(arguments.out)
    pairs = [shlex.split(line, comments=True) for line in arguments.pairs.read_text().splitlines()]
    wanted = [pair for pair in pairs if pair and pair not in [record["pair"] for record in records]]
    with (
        bench_on(arguments.device) as bench,
        bench.server(),
        arguments.out.open("a") as out,
        ThreadPoolExecutor(arguments.jobs) as pool,
    ):
        # All at first, so that a misspelt line costs no time on the GPU.
        problems = [arguments.pairs.parent / problem for problem, _ in wanted]
        chosen = [smallest_workloads(bench, problem, arguments.workloads) for problem in problems]
        tasks = [pool.submit(judge, bench, *one, arguments) for one in zip(wanted, chosen, strict=True)]
        for judged in as_completed(tasks):
            records.append(record := judged.result())
            print(json.dumps(record), file=out, flush=True)
            print(describe(record), flush=True)
    summarise(records)


if __name__ == "__main__":
    main()
