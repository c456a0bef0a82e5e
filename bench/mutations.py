"""Plants one fault at a time in right CUDA kernels, and reports the share that the judge catches.

    python bench/mutations.py [--sanitize]

Every place in a kernel where one of MUTATIONS fits gives one mutant: none is chosen by hand. A mutant may still
compute the right function, so each survivor is printed to be read. With --sanitize, survivors are judged again
with that option. The right kernels themselves are judged under several seeds.
"""

import argparse
import re
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from harness import bench_on
from right_kernels import KERNELS, Kernel

MUTATIONS = [
    ("bound", r" < (?!0\.f)", " <= "),
    ("bound", r"(?<= < )(\w+)(?=[;)])", r"\1 - 1"),
    ("bound", r" > 0;", " > 1;"),
    ("sign", r" \+ ", " - "),
    ("sign", r" - ", " + "),
    ("sign", r"(?<=sum|res|\[t\]) \+= ", " -= "),
    ("initial value", r"= 0\.f", "= 1.f"),
    ("initial value", r"-INFINITY", "0.f"),
    ("initial value", r"(?<=\w) = 0;", " = 1;"),
    ("dropped barrier", r"__syncthreads\(\);", ""),
]


@dataclass
class Mutant:
    kernel: Kernel
    kind: str
    code: str
    change: str


def mutants_of(kernel: Kernel) -> list[Mutant]:
    mutants, code = [], kernel.device_code
    for kind, pattern, replacement in MUTATIONS:
        for match in re.finditer(pattern, code):
            changed = code[: match.start()] + match.expand(replacement) + code[match.end() :]
            line = code.count("\n", 0, match.start())
            shown = changed.split("\n")[line].strip() or "no barrier"
            mutants.append(Mutant(kernel, kind, changed, f"{kernel.name}:{line + 1}: {shown}"))
    return mutants


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sanitize", action="store_true")
    parser.add_argument("--only", default="", help="a pattern for the mutants' descriptions")
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--jobs", type=int, default=12)
    options = parser.parse_args()
    mutants = [
        mutant
        for kernel in KERNELS
        for mutant in mutants_of(kernel)
        if re.search(options.only, mutant.change)
    ]

    with bench_on("cuda") as bench, bench.server(), ThreadPoolExecutor(options.jobs) as pool:

        def verdict(kernel: Kernel, code: str | None, seed: int, *more: str) -> str:
            result = bench.evaluate(
                kernel.problem, kernel.candidate(code), "--seed", seed, "--timeout", 5, *more
            )
            if result["verdict"] in ("build_error", "problem_error", "infrastructure_error"):
                pool.shutdown(wait=False, cancel_futures=True)
                raise SystemExit(f"{kernel.name}: {result['findings'][0]}")
            print(result["verdict"][0], end="", file=sys.stderr, flush=True)
            return str(result["verdict"])

        right = [
            pool.submit(verdict, kernel, None, seed) for seed in range(options.seeds) for kernel in KERNELS
        ]
        verdicts = pool.map(lambda mutant: verdict(mutant.kernel, mutant.code, 0), mutants)
        survivors = [mutant for mutant, said in zip(mutants, verdicts, strict=True) if said == "correct"]
        print(f"right kernels rejected: {sum(job.result() != 'correct' for job in right)} of {len(right)}")
        missed = Counter(mutant.kind for mutant in survivors)
        for kind, count in Counter(mutant.kind for mutant in mutants).items():
            print(f"{kind:16} {count - missed[kind]} of {count} caught")
        print(f"{'all':16} {len(mutants) - len(survivors)} of {len(mutants)} caught")

        def line_for(mutant: Mutant) -> str:
            again = (
                f"  [--sanitize: {verdict(mutant.kernel, mutant.code, 0, '--sanitize')}]"
                if options.sanitize
                else ""
            )
            return f"survived: {mutant.change}{again}"

        for line in pool.map(line_for, survivors):
            print(line)


if __name__ == "__main__":
    main()
