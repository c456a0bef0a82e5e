"""Audits each problem of SOL-ExecBench, FlashInfer Trace or GPU MODE on its smallest workload, and counts.

    python bench/task_audits.py CHECKOUT... --out audits.jsonl [--device cuda] [--most-mb 64] [--jobs 8]

The smallest problems come first. Results are appended to --out, and a second run goes on where the first stopped.
"""

import argparse
import collections
import json
import math
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import bench_on, command, earlier_results
from suites import kind_of


def sized(checkout):
    """Each problem that can be read, with the size of its smallest workload."""
    for listed in command("problems", "--suite", checkout, quiet=True):
        if workloads := command("problems", listed["path"], quiet=True).get("workloads"):
            yield min(workload["size"] for workload in workloads), checkout, listed["path"]


def summarise(reports):
    counts = collections.defaultdict(collections.Counter)
    for report in reports:
        kinds = {kind_of(finding) for finding in report["findings"]} or {"nothing found"}
        counts[report["checkout"]].update(["audited", *kinds])
    for checkout, counter in counts.items():
        print(checkout, *(f"  {count:4} {kind}" for kind, count in counter.most_common()), sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("checkouts", nargs="+")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--device", default="cpu")
    parser.add_argument(
        "--most-mb", type=float, default=math.inf, help="of a workload's tensors; for GPU MODE a guess"
    )
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--draws", default="all", choices=["all", "own"])
    parser.add_argument("--timeout", type=float, default=120)
    arguments = parser.parse_args()

    reports = {report["problem"]: report for report in earlier_results(arguments.out)}
    problems = sorted(problem for checkout in arguments.checkouts for problem in sized(checkout))
    wanted = [one for one in problems if one[0] <= arguments.most_mb * 2**20 and one[2] not in reports]
    options = ["--workloads", "smallest", "--seed", 1, "--trials", 2, "--device", arguments.device]
    options += ["--draws", arguments.draws, "--timeout", arguments.timeout]
    with bench_on(arguments.device) as bench, bench.server(), arguments.out.open("a") as out:

        def audit(problem):
            size, checkout, path = problem
            start = time.perf_counter()
            report = command("audit", path, *options, environment=bench.environment, quiet=True)["problems"][
                0
            ]
            return report | {
                "checkout": checkout,
                "size": size,
                "seconds": round(time.perf_counter() - start, 1),
            }

        with ThreadPoolExecutor(arguments.jobs) as pool:
            for report in pool.map(audit, wanted):
                reports[report["problem"]] = report
                print(json.dumps(report), file=out, flush=True)
                print(report["problem"], report["seconds"], *map(kind_of, report["findings"]), flush=True)
    summarise(reports.values())


if __name__ == "__main__":
    main()
