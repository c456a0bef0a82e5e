"""Audits the problems of KernelBench and PopcornBench checkouts, and counts what is found.

    python bench/suites.py CHECKOUT... --out audits.jsonl [--device cpu] [--fit-mb 128] [--levels 1 2 3]

Files with the same content are audited once. A problem that cannot be shrunk to --fit-mb gets what it needs, up
to --most-mb. Results are appended to --out, and a second run goes on where the first stopped.
"""

import argparse
import collections
import hashlib
import json
import re
import subprocess
import time
from pathlib import Path

from harness import WINNOW, bench_on, command, earlier_results

VARIANTS = ("original", "popcorn", "popcorn2")
WEAKNESSES = (
    "is the same",
    "less than 1%",
    "ignores",
    "allowance",
    "jump",
    "returns no tensor",
    "no elements",
    "underflows",
)


def distinct(paths):
    return list({hashlib.sha256(path.read_bytes()).digest(): path for path in reversed(paths)}.values())[::-1]


def listed(checkouts, levels):
    for variant in VARIANTS:
        for checkout in checkouts:
            for level in levels:
                words = [
                    "problems",
                    "--suite",
                    checkout,
                    "--level",
                    str(level),
                    "--variant",
                    variant,
                    "--json",
                ]
                done = subprocess.run([*WINNOW, *words], capture_output=True, check=True)
                yield from (Path(problem["path"]) for problem in json.loads(done.stdout))


def audit(bench, path, *options):
    words = ["audit", path, "--device", bench.device, "--seed", 1, *options]
    return command(*words, environment=bench.environment, quiet=True)["problems"][0]


def megabytes_needed(report):
    messages = [finding["message"] for finding in report["findings"] if finding["code"] == "cannot_fit"]
    return int(re.search(r"at least (\d+) MB", messages[0])[1]) if messages else None


def audit_shrunk(bench, path, arguments):
    megabytes = arguments.fit_mb
    report = audit(bench, path, *(["--fit-mb", megabytes] if megabytes else ["--fit"]))
    if megabytes and (needed := megabytes_needed(report)) and needed < arguments.most_mb:
        megabytes = needed + needed // 4
        report = audit(bench, path, "--fit-mb", megabytes)
    return report | {"fit_mb": megabytes}


def kind_of(finding):
    weakness = next((words for words in WEAKNESSES if words in finding["message"]), "")
    return f"{finding['code']} ({weakness})" if finding["code"] == "weak_problem" else finding["code"]


def group_of(path):
    folder = Path(path).parent
    return "original" if folder.name.startswith("level") else folder.name


def summarise(reports):
    counts = collections.defaultdict(collections.Counter)
    for report in reports:
        kinds = {kind_of(finding) for finding in report["findings"]} or {"nothing found"}
        counts[group_of(report["problem"])].update(
            ["audited", *(["shrunk"] if report["sizes"] else []), *kinds]
        )
    print(f"{'':36}", *(f"{group:>9}" for group in counts))
    for kind in sorted({kind for counter in counts.values() for kind in counter}):
        print(f"{kind:36}", *(f"{counter[kind]:9}" for counter in counts.values()))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("checkouts", nargs="+")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--levels", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--fit-mb", type=int, default=128, help="0 is --fit")
    parser.add_argument("--most-mb", type=int, default=9000)
    parser.add_argument("--every", type=int, default=1, help="takes one problem in so many")
    arguments = parser.parse_args()

    reports = {report["problem"]: report for report in earlier_results(arguments.out)}
    paths = distinct(list(listed(arguments.checkouts, arguments.levels)))[:: arguments.every]
    with bench_on(arguments.device) as bench, bench.server(), arguments.out.open("a") as out:
        for path in (path for path in paths if str(path) not in reports):
            start = time.perf_counter()
            report = audit_shrunk(bench, path, arguments) | {"seconds": round(time.perf_counter() - start, 1)}
            reports[str(path)] = report
            print(json.dumps(report), file=out, flush=True)
            print(path, report["seconds"], *map(kind_of, report["findings"]), flush=True)
    summarise(reports.values())


if __name__ == "__main__":
    main()
