"""Many clients on one `winnow serve --http`: is any candidate lost or answered twice, and does the server grow?

python bench/http_load.py [--device cuda] [--clients 64] [--candidates 2000] [--queue 48] [--contests]

The queue is shorter than the clients are many, so that some are refused and come again. Each candidate prints its
own number, which must be in its answer. Over MCP, a right kernel also meets the best on new draws, and
those fill the cache of draws up to its budget. That would hide a leak, so it needs --contests.
"""

import argparse
import collections
import json
import secrets
import sys
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from growth import usage
from harness import bench_on, module_source, problem_source
from prometheus_client.parser import text_string_to_metric_families

TOKEN = secrets.token_hex()
PROBLEMS = [
    problem_source("x", f"torch.randn({sizes})", "x * 2") for sizes in ("4096", "64, 48", "7, 11, 13")
]
ROUTES = ["/evaluate", "/v1/evaluate", "/evaluate", "/evaluate/batch", "/mcp"]
NATIVE = """from torch.utils.cpp_extension import load_inline
twice = load_inline("twice", functions=["twice"], cpp_sources='''
torch::Tensor twice(torch::Tensor x) {
  auto y = torch::empty_like(x);
  const float* in = x.data_ptr<float>();
  float* out = y.data_ptr<float>();
  for (int64_t i = 0, count = x.numel(); i < count; ++i) out[i] = 2 * in[i];
  return y;
}''').twice
"""
# Mostly faults, as in training. Their number shares no factor with those of the problems and the routes.
FORWARDS = [
    ("x + x", "correct"),
    ("x * 3", "incorrect"),
    ("x.mul_(2)", "incorrect"),
    ("x.missing", "crashed"),
    ("x +", "build_error"),
    ("x[1:]", "incorrect"),
    ("twice(x.cpu().contiguous()).to(x.device)", "correct"),
    ("__import__('os').abort()", "crashed"),
    ("x.double() * 2", "incorrect"),
    ("x * 2 + 0.01", "incorrect"),
    ("1 / 0", "crashed"),
]
HANGS_EVERY = 101


@dataclass
class Candidate:
    number: int
    contests: bool

    def __post_init__(self) -> None:
        self.route = ROUTES[self.number % len(ROUTES)]
        self.problem = PROBLEMS[self.number % len(PROBLEMS)]
        forward, self.verdict = FORWARDS[self.number % len(FORWARDS)]
        if self.route == "/mcp" and self.verdict == "correct" and not self.contests:
            self.route = "/v1/evaluate"
        self.timeout = 120
        if self.number % HANGS_EVERY == 0 and self.route != "/mcp":  # An MCP call cannot name a timeout.
            forward, self.verdict, self.timeout = "__import__('time').sleep(3600)", "timeout", 3
        # One that does not parse prints nothing, so its number is also its first line's.
        head = "\n" * self.number + f"print('candidate {self.number}.', flush=True)\n"
        self.code = head + (NATIVE if "twice" in forward else "") + module_source("ModelNew", "x", forward)

    def body(self) -> dict[str, Any]:
        own = {"problem_code": self.problem, "kernel_code": self.code}
        if self.route == "/mcp":
            call = {"name": "run_correctness", "arguments": own}
            return {"jsonrpc": "2.0", "id": self.number, "method": "tools/call", "params": call}
        if self.route == "/v1/evaluate":
            return {**own, "options": {"timeout": self.timeout}}
        task = {"task_id": str(self.number), "reference_code": self.problem, "kernel_code": self.code}
        task["timeout"] = self.timeout
        return task if self.route == "/evaluate" else {"batch_id": str(self.number), "tasks": [task]}

    def evaluation_in(self, answer: dict[str, Any]) -> dict[str, Any]:
        if self.route == "/mcp":
            return answer["result"]["structuredContent"]
        if self.route == "/v1/evaluate":
            return answer
        (result,) = answer["results"] if self.route == "/evaluate/batch" else [answer]
        return result["metadata"]["winnow"]

    def owns(self, evaluation: dict[str, Any]) -> bool:
        if self.verdict == "build_error":
            return evaluation["findings"][0]["line"] == self.code.count("\n")
        return f"candidate {self.number}." in evaluation["output"]


def fetch(url: str, body: object = None) -> bytes:
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"Authorization": f"Bearer {TOKEN}"})
    while True:
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
                return response.read()
        except urllib.error.HTTPError as error:
            if error.code != 429:
                raise
            time.sleep(float(error.headers["Retry-After"]))


def outcome(url: str, candidate: Candidate) -> str:
    try:
        evaluation = candidate.evaluation_in(json.loads(fetch(url + candidate.route, candidate.body())))
    except (OSError, KeyError) as error:
        print(f"candidate {candidate.number}: {error!r}", file=sys.stderr)
        return "lost"
    if evaluation["verdict"] != candidate.verdict:
        print(f"candidate {candidate.number}: {evaluation['findings'][:1]}", file=sys.stderr)
        return "wrong verdict"
    return "as expected" if candidate.owns(evaluation) else "another's answer"


def metric(url: str, name: str, **labels: str) -> int:
    families = text_string_to_metric_families(fetch(url + "/metrics").decode())
    samples = [sample for family in families for sample in family.samples if sample.name == name]
    return round(sum(sample.value for sample in samples if labels.items() <= sample.labels.items()))


def own_usage(pid: int) -> str:
    fields = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    descriptors = len(list(Path(f"/proc/{pid}/fd").iterdir()))
    return f"{int(fields['RssAnon'].split()[0]) / 1024:.1f} MiB, {descriptors} descriptors, {fields['Threads'].strip()} threads"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--candidates", type=int, default=2000)
    parser.add_argument("--queue", type=int, default=48)
    parser.add_argument("--rounds", type=int, default=5, help="After each, the idle server is measured")
    parser.add_argument("--contests", action="store_true", help="Sends right kernels over MCP too")
    options = parser.parse_args()
    outcomes: collections.Counter[str] = collections.Counter()
    with (
        bench_on(options.device) as bench,
        bench.http_server(TOKEN, "--queue", options.queue) as server,
        ThreadPoolExecutor(options.clients) as clients,
    ):
        url, start = server["url"], time.monotonic()
        for done in range(options.rounds):
            first, last = (options.candidates * (done + end) // options.rounds for end in (0, 1))
            sent = [
                clients.submit(outcome, url, Candidate(number + 1, options.contests))
                for number in range(first, last)
            ]
            outcomes.update(answer.result() for answer in as_completed(sent))
            seconds = time.monotonic() - start
            print(f"after {last} candidates and {seconds:.0f} s: the server has {own_usage(server['pid'])}")
            print(f"  with its workers: {usage(server['pid'])}", flush=True)
        verdicts = metric(url, "winnow_verdicts_total")
        print(f"{dict(outcomes)}; the server has given {verdicts} verdicts")
        print(f"{metric(url, 'winnow_requests_total', status='429')} requests got 429 and were sent again")
    if outcomes["as expected"] != options.candidates or verdicts != options.candidates:
        sys.exit("a candidate was lost, misjudged or judged twice")


if __name__ == "__main__":
    main()
