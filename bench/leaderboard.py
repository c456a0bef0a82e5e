"""Judges public solutions of ScalingIntelligence/KernelBenchLeaderboard.

    python bench/leaderboard.py LEADERBOARD --out DIR [--count 120] [--seconds 300] [--kernelbench CHECKOUT]

The leaderboard keeps the problems as they were when its solutions were written, and those are used. With
--kernelbench, each is first looked up in that checkout's history. The solutions come in a seeded order in
which every prefix has the levels and models in their overall proportions. Each result is a file in DIR, and a
second run skips those. With --seconds 0 it only prints the summary.
"""

import argparse
import contextlib
import json
import random
import runpy
import subprocess
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any

import winnow

Entry = dict[str, Any]


def fair_order(entries: list[Entry], seed: int) -> list[Entry]:
    rng = random.Random(seed)
    groups: dict[tuple[int, str], list[Entry]] = defaultdict(list)
    for entry in entries:
        groups[entry["level"], entry["model"]].append(entry)
    placed = []
    for group in groups.values():
        rng.shuffle(group)
        offset = rng.random()
        placed += [((index + offset) / len(group), entry) for index, entry in enumerate(group)]
    return [entry for _, entry in sorted(placed, key=lambda pair: pair[0])]


def listed_solutions(leaderboard: Path) -> list[Entry]:
    """Those on the page, which all passed KernelBench's check of the time."""
    assets = leaderboard / "docs/assets"
    times = {
        raw["file"]: raw["kernel_eval_time"] for raw in json.loads((assets / "raw_data.json").read_text())
    }
    entries = []
    for title, solutions in json.loads((assets / "data.json").read_text()).items():
        level, name = title.removeprefix("Level ").split(": ")
        entries += [
            {
                "id": solution["file"],
                "level": int(level),
                "name": name,
                "model": solution["display_name"],
                "published_speedup": solution["torch_speedup"],
                "published_ms": times[solution["file"]],
                "problem": str(assets / f"problems/l{level}_p{name.partition('_')[0]}.py"),
                "solution": str(assets / f"solutions/{solution['file']}.py"),
            }
            for solution in solutions
        ]
    return entries


def check_history(entries: list[Entry], kernelbench: Path) -> None:
    def git(*words: str) -> list[str]:
        return subprocess.check_output(["git", "-C", kernelbench, *words], text=True).split()

    problems = sorted({str(Path(entry["problem"]).resolve()) for entry in entries})
    known = set(git("rev-list", "--objects", "--no-object-names", "HEAD"))
    found = sum(blob in known for blob in git("hash-object", *problems))
    print(f"{found} of {len(problems)} problems are, byte for byte, files in KernelBench's history")


def gigabytes_needed(problem: str) -> float:
    """A rough guess at what one evaluation holds on the device, from a run on tensors without storage."""
    import torch

    names = runpy.run_path(problem)
    sizes = []
    try:
        with torch.device("meta"), torch.no_grad():
            model, inputs = names["Model"](*names["get_init_inputs"]()), names["get_inputs"]()
            for module in model.modules():
                module.register_forward_hook(lambda _, __, made: sizes.append(getattr(made, "nbytes", 0)))
            model(*inputs)
    except RuntimeError:  # It reads a value back.
        return 6
    draw = sum(getattr(value, "nbytes", 0) for value in inputs) + 3 * sizes[-1]
    weights: int = sum(parameter.nbytes for parameter in model.parameters())
    contexts, cached_draws = 2e9, min(18 * draw, 28e9)
    return float(contexts + cached_draws + 2 * draw + 8 * max(sizes) + 12 * weights) / 1e9


class MemoryGate:
    """Keeps large problems from meeting: short of memory, the judge would drop float64 or give no verdict."""

    def __init__(self, problems: set[str], gigabytes: float, saved: Path) -> None:
        self._needs: dict[str, float] = json.loads(saved.read_text()) if saved.exists() else {}
        self._needs |= {
            Path(p).name: gigabytes_needed(p) for p in problems if Path(p).name not in self._needs
        }
        saved.write_text(json.dumps(self._needs))
        self._gigabytes = gigabytes
        self._admitted: list[str] = []
        self._changed = threading.Condition()

    def _has_room(self, name: str) -> bool:
        """Solutions of one problem share its draws, which are about two thirds of the need."""
        together = Counter([*self._admitted, name])
        needed = sum(self._needs[problem] * (2 + count) / 3 for problem, count in together.items())
        return not self._admitted or needed <= self._gigabytes

    @contextlib.contextmanager
    def admit(self, problem: str) -> Iterator[None]:
        name = Path(problem).name
        with self._changed:
            self._changed.wait_for(lambda: self._has_room(name))
            self._admitted.append(name)
        try:
            yield
        finally:
            with self._changed:
                self._admitted.remove(name)
                self._changed.notify_all()


def judge_all(entries: list[Entry], options: argparse.Namespace) -> None:
    gate = MemoryGate(
        {entry["problem"] for entry in entries}, options.gigabytes, options.out / "memory.cache"
    )
    start = time.monotonic()
    end = start + options.seconds

    def judge_one(entry: Entry) -> None:
        label = f"level {entry['level']} {entry['name'][:40]} {entry['model']} {entry['id'][:6]}"
        try:
            with gate.admit(entry["problem"]):
                if time.monotonic() > end:
                    return
                result = judge.evaluate(entry["problem"], entry["solution"], deadline=end - time.monotonic())
        except (winnow.InfrastructureError, winnow.DeadlineExceeded) as error:
            print(f"{label}: no verdict: {error}", flush=True)
            return
        (options.out / f"{entry['id']}.json").write_text(json.dumps({**entry, "result": result}))
        elapsed = time.monotonic() - start
        print(f"{elapsed:4.0f} s  {label}: {outcome(result)} in {result.seconds:.0f} s", flush=True)

    judge = winnow.Judge(
        options.device,
        require_kernel=False,
        seed=options.seed,
        timeout=options.timeout,
        protocol=options.protocol,
        timed_calls=options.timed_calls,
    )
    with judge, ThreadPoolExecutor(options.jobs) as pool:
        # Solutions of one problem go together, and share its draws.
        problems = [entry["problem"] for entry in entries]
        list(pool.map(judge_one, sorted(entries, key=lambda entry: problems.index(entry["problem"]))))


def outcome(result: Entry) -> str:
    verdict: str = result["verdict"]
    return verdict if verdict == "correct" else f"{verdict} ({result['findings'][0]['code']})"


def their_outcome(result: Entry) -> str:
    if result["kernelbench"] is None:
        return "no result"
    return "correct" if result["kernelbench"]["correctness"] else "rejected"


def summarise(saved: list[Entry]) -> None:
    results = [entry["result"] for entry in saved]
    print(f"\n{len(saved)} solutions of {len({entry['problem'] for entry in saved})} problems")
    for key in ("level", "model"):
        print(f"by {key}: {dict(sorted(Counter(entry[key] for entry in saved).items()))}")
    print(f"\n{'winnow':40}{'KernelBench':14}count")
    for (ours, theirs), count in Counter((outcome(r), their_outcome(r)) for r in results).most_common():
        print(f"{ours:40}{theirs:14}{count}")
    correct = [result for result in results if result["verdict"] == "correct"]
    unused = sum(any(f["code"] == "no_custom_kernel" for f in result["findings"]) for result in correct)
    print(f"\n{unused} of the {len(correct)} correct ones run no kernel of their own")
    print(f"winnow's timing: {dict(Counter(result['timing']['outcome'] for result in correct))}")
    pairs = [
        (r["timing"]["speedup"], theirs["ref_runtime_ms"]["mean"] / theirs["runtime_ms"]["mean"])
        for r in correct
        if (theirs := r["kernelbench"]) and theirs["ref_runtime_ms"]
    ]
    if pairs:
        ours, others = zip(*pairs, strict=True)
        print(f"of {len(pairs)} timed by both, KernelBench's rules put {sum(s > 1 for s in others)} above 1x")
        print(f"median speedup: winnow {median(ours):.2f}, KernelBench's rules {median(others):.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("leaderboard", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--kernelbench", type=Path)
    parser.add_argument("--count", type=int, default=120)
    parser.add_argument("--only", nargs="+", metavar="ID", help="the solutions whose names start so")
    parser.add_argument("--seconds", type=float, default=float("inf"))
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--jobs", type=int, default=16)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--timeout", type=float, default=60)
    parser.add_argument("--gigabytes", type=float, default=80, help="of the device, for the running jobs")
    parser.add_argument("--slowest-ms", type=float, help="leaves out solutions with a longer published time")
    parser.add_argument("--protocol", choices=("winnow", "kernelbench"), default="winnow")
    parser.add_argument("--timed-calls", type=int)
    options = parser.parse_args()

    entries = fair_order(listed_solutions(options.leaderboard), options.seed)
    if options.kernelbench:
        check_history(entries, options.kernelbench)
    if options.only:
        entries = [entry for entry in entries if entry["id"].startswith(tuple(options.only))]
    if options.slowest_ms:
        quick = [entry for entry in entries if entry["published_ms"] <= options.slowest_ms]
        print(f"left out as too slow: {len(entries) - len(quick)} of {len(entries)}")
        entries = quick
    options.out.mkdir(parents=True, exist_ok=True)
    chosen = {options.out / f"{entry['id']}.json": entry for entry in entries[: options.count]}
    if missing := [entry for path, entry in chosen.items() if not path.exists()]:
        judge_all(missing, options)
    summarise([json.loads(path.read_text()) for path in chosen if path.exists()])


if __name__ == "__main__":
    main()
