"""Measures a sweep of many scripted agents, and a mixed batch through winnow.Judge.

Every kernel has a source of its own and the build cache starts empty, so each one is really compiled.
"""

import argparse
import collections
import fcntl
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import winnow

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
PROBLEM = EXAMPLES / "masked_row_broadcast.py"
REPLY_SECONDS = 2


def kernel(device, tag, body="return {call}"):
    backend = "cpp" if device == "cpu" else "cuda"
    text = (EXAMPLES / "scripted" / PROBLEM.stem / f"{backend}_fast.py").read_text()
    head, _, call = text.rstrip().rpartition("return ")
    return (
        head.replace("extension.h>", f"extension.h>\nconst int tag = {tag};") + body.format(call=call) + "\n"
    )


class Load:
    """How much of the time the cores were busy, and the device's lock was held, while this lived."""

    def __init__(self, locks):
        self.locks = locks
        self.samples = collections.Counter()
        self.done = threading.Event()
        self.thread = threading.Thread(target=self.sample)

    @staticmethod
    def core_ticks():
        ours = {f"cpu{core}" for core in os.sched_getaffinity(0)}
        rows = [line.split() for line in Path("/proc/stat").read_text().splitlines()]
        return sum(int(row[column]) for row in rows if row[0] in ours for column in (1, 2, 3, 6, 7))

    def sample(self):
        while not self.done.wait(0.05):
            state = "free"
            for path in self.locks.glob("*.lock"):
                with path.open() as file:
                    for mode, name in [(fcntl.LOCK_SH, "measuring"), (fcntl.LOCK_EX, "checking")]:
                        try:
                            fcntl.flock(file, mode | fcntl.LOCK_NB)
                        except BlockingIOError:
                            state = name
                            break
            self.samples[state] += 1

    def __enter__(self):
        self.start, self.ticks = time.monotonic(), self.core_ticks()
        self.thread.start()
        return self

    def __exit__(self, *details):
        self.done.set()
        self.thread.join()
        seconds = time.monotonic() - self.start
        self.figures = {
            "seconds": round(seconds, 1),
            "cores": len(os.sched_getaffinity(0)),
            "busy_cores": round((self.core_ticks() - self.ticks) / os.sysconf("SC_CLK_TCK") / seconds, 1),
            "device_lock": {state: round(n / self.samples.total(), 2) for state, n in self.samples.items()},
        }


def sweep(options, folder):
    """Each agent tries a wrong kernel, and then submits a right one."""
    text = f"problems = ['{PROBLEM}']\ndevices = ['{options.device}']\nagents_per_device = {options.count}\n"
    text += "final_profile = false\n"
    for agent in range(options.count):
        calls = [
            ("run_correctness", kernel(options.device, 2 * agent, "return {call} + 1")),
            ("submit_kernel", kernel(options.device, 2 * agent + 1)),
        ]
        turns = [{"calls": [{"name": name, "arguments": {"kernel_code": code}}]} for name, code in calls]
        (folder / f"{agent}.json").write_text(json.dumps({"delay_seconds": REPLY_SECONDS, "turns": turns}))
        text += f"[[models]]\nmodel = 'replay:{agent}.json'\n"
    (folder / "sweep.toml").write_text(text)

    command = [sys.executable, "-m", "winnow"]
    with (
        Load(folder / "locks") as load,
        subprocess.Popen([*command, "sweep", "sweep.toml"], cwd=folder, stdout=sys.stderr) as driver,
    ):
        while driver.poll() is None:
            own_ticks = sum(map(int, Path(f"/proc/{driver.pid}/stat").read_text().split()[13:15]))
            if options.deadline and time.monotonic() - load.start > options.deadline:
                driver.terminate()
            time.sleep(0.1)
    lines = subprocess.check_output([*command, "runs", "--export", "jsonl"], cwd=folder).splitlines()
    runs = [json.loads(line) for line in lines]
    candidates = sum(message["role"] == "tool" for run in runs for message in run["messages"])
    return {
        "outcomes": collections.Counter(run["outcome"] for run in runs),
        "candidates": candidates,
        "candidates_per_hour": round(3600 * candidates / load.figures["seconds"]),
        "driver_cpu_seconds": own_ticks / os.sysconf("SC_CLK_TCK"),
        "environment": runs[0]["settings"].get("environment"),
        **load.figures,
    }


def batch(options, folder):
    """The candidates share a few compiled sources, as a policy's samples do; the sweep measures compiling."""
    kinds = {
        "correct": "return {call}",
        "incorrect": "return {call} + 1",
        "crashed": "return {call}.no_such_method()",
        "build_error": "return (",
        "timeout": "while True: pass",
    }
    rejected = ["incorrect", "build_error", "crashed"]
    cycle = ["timeout", *(["correct", *rejected, *rejected] * 4), *rejected]
    expected = [cycle[i % len(cycle)] for i in range(options.count)]
    pairs = [
        (PROBLEM, kernel(options.device, i % 3, kinds[verdict]) + f"# {i}\n")
        for i, verdict in enumerate(expected)
    ]
    with Load(folder / "locks") as load, winnow.Judge(options.device, timeout=options.timeout) as judge:
        results = judge.batch(pairs, deadline=options.deadline, return_exceptions=True)
    got = [getattr(result, "verdict", type(result).__name__) for result in results]
    return {
        "as_expected": sum(a == b for a, b in zip(expected, got, strict=True)),
        "others": collections.Counter(f"{a}: {b}" for a, b in zip(expected, got, strict=True) if a != b),
        "verdicts": collections.Counter(got),
        **load.figures,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["sweep", "batch"])
    parser.add_argument("count", type=int, help="agents, or candidates")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--timeout", type=float, default=3, help="for each candidate of the batch")
    parser.add_argument("--deadline", type=float, help="seconds after which to stop, and report what is done")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "locks").mkdir()
        os.environ.update(WINNOW_CACHE_DIR=str(folder / "cache"), WINNOW_LOCK_DIR=str(folder / "locks"))
        figures = {"sweep": sweep, "batch": batch}[options.job](options, folder)
    print(json.dumps({**vars(options), **figures}))


if __name__ == "__main__":
    main()
