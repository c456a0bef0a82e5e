"""Stores of invented runs, for the report's tests and its benchmark. No figure in them was measured.

They are written with plain SQL, as docs/reference/store.md describes the format.
"""

import itertools
import json
import random
import sqlite3
from pathlib import Path

MIGRATIONS = Path(__file__).resolve().parents[2] / "src" / "store" / "migrations"

PROBLEM = '''import torch


class Model(torch.nn.Module):
    """Scales each row."""

    def forward(self, x, scale):
        return x * scale[:, None]  # {name}


def get_inputs():
    return [torch.randn(4096, 1024), torch.randn(4096)]
'''

KERNEL = '''import torch
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
#include <torch/extension.h>

// One block for each row.
__global__ void scale_rows(const float* __restrict__ x, const float* scale, float* y, int width) {{
  const float factor = scale[blockIdx.x];
  for (int i = threadIdx.x; i < width; i += {threads}) {{
    const size_t at = size_t(blockIdx.x) * width + i;
{body}  }}
}}

torch::Tensor forward(torch::Tensor x, torch::Tensor scale) {{
  auto y = torch::empty_like(x);
  scale_rows<<<x.size(0), {threads}>>>(x.data_ptr<float>(), scale.data_ptr<float>(), y.data_ptr<float>(), x.size(1));
  return y;
}}
"""
extension = load_inline("scale_rows", "", cuda_sources=SOURCE, functions=["forward"])


class ModelNew(torch.nn.Module):
    def forward(self, x, scale):
        return extension.forward(x, scale)
'''  # noqa: E501


def kernel_code(version, lines=1):
    body = "".join(
        f"    y[at] = x[at] * factor + 0.0f * {version if line % 3 == 0 else line};\n"
        for line in range(lines)
    )
    return KERNEL.format(threads=32 << version % 5, body=body)


def finding(code, severity="warning", line=None):
    return {"code": code, "severity": severity, "message": f"An invented case of {code}.", "line": line}


def outcome(speedup):
    return "faster" if speedup > 1.03 else "slower" if speedup < 0.97 else "tie"


def loop(speedup):
    times = {"candidate_us": 80 / speedup, "reference_us": 80, "speedup_ci": [speedup * 0.98, speedup * 1.02]}
    return {**times, "speedup": speedup, "outcome": outcome(speedup)}


def timed_as_span(speedup):
    """As the first release stored it."""
    evaluation = correct(speedup)
    del evaluation["timing"]["definition"], evaluation["timing"]["loop"]
    return evaluation


def correct(speedup, findings=()):
    def times(median):
        return {"mean": median * 1.01, "median": median, "std": median * 0.02, "samples": 200}

    timing = {"timer": "cupti", "cache": "cold", "baseline": "eager", "inputs": "float32[4096, 1024]"}
    for kind, extra in (("", 0), ("kernel_", 0), ("host_", 9)):
        timing[f"candidate_{kind}us"] = times(60 / speedup + extra)
        timing[f"reference_{kind}us"] = times(60 + extra)
    timing["speedup"] = speedup
    timing["speedup_ci"] = [speedup * 0.99, speedup * 1.01]
    timing |= {"outcome": outcome(speedup), "definition": "device_time", "loop": loop(speedup / 4)}
    draws = [{"draw": "own", "seed": 2**47 + i, "inputs": timing["inputs"], "passed": True} for i in range(9)]
    return {
        "verdict": "correct",
        "findings": list(findings),
        "build": {"path": "fast", "cached": False, "seconds": 1.9},
        "trials": {"passed": 9, "total": 9, "draws": draws},
        "errors": {"max_abs": 2.4e-7, "mean_abs": 1.1e-8, "max_rel": 6e-8, "allowance_used": 0.004},
        "kernel_share": 1.0,
        "sol": min(speedup / 5, 1),
        "timing": timing,
        "memory": {"candidate_bytes": 2**24, "reference_bytes": 2**25, "method": "PyTorch's allocator"},
        "work": {"bytes": 2**25, "matrix_flops": 0, "dtype": "float32"},
        "seed": 2**64 - 1,
        "mode": "train",
        "environment": {"device": "cuda:0", "device_name": "Invented GPU", "torch": "2.11.0"},
    }


def with_every_option(speedup):
    """As if judged with --set, --vary-shapes, --backward, --ranks and --protocol, on two recorded shapes."""

    def sizes(rows):
        return [{"name": "ROWS", "from": "4096", "to": str(rows)}]

    def shape(rows, ratio):
        times = {"candidate_us": 60 / ratio, "reference_us": 60, "speedup_ci": [ratio * 0.99, ratio * 1.01]}
        times["loop"] = loop(ratio / 5)
        return {"inputs": f"float32[{rows}, 1024]", "speedup": ratio, "outcome": "faster", **times}

    tried = [
        {"sizes": sizes(rows), "inputs": f"float32[{rows}, 1024]", "verdict": verdict, "reason": reason}
        for rows, verdict, reason in [(1024, "correct", None), (513, "incorrect", "<b>row 512</b> is wrong")]
    ]
    shapes = [shape(512, speedup), shape(64, 4 * speedup)]
    return correct(speedup) | {
        "judged": "forward and backward",
        "ranks": 4,
        "sizes": sizes(512),
        "comparable": False,
        "shapes": {"worst_speedup": speedup, "mean_speedup": 2 * speedup, "each": shapes},
        "other_shapes": {"outcome": "specialised", "tried": tried},
        "kernelbench": {
            "compiled": True,
            "correctness": True,
            "trials": {"passed": 5, "total": 5},
            "max_difference": 2.4e-7,
            "timer": "cuda_event",
            "runtime_ms": {"mean": 0.04},
            "ref_runtime_ms": {"mean": 0.068},
        },
    }


def rejected(code, verdict="incorrect"):
    return {"verdict": verdict, "findings": [finding(code, "error", line=9)], "timing": None}


PROFILE = {
    "bound": "memory",
    "evidence": "32 MiB must move, at 62% of the measured bandwidth.",
    "least_us": 12.0,
    "method": "invented",
    "counters": {"available": True, "reason": None},
    "roofline": {
        "bandwidth_gb_s": 2800,
        "peak_gflops": 60000,
        "ridge": 21.4,
        "intensity": 0.125,
        "achieved_gflops": 217,
        "achieved_gb_s": 1736,
    },
    "kernels": [
        {
            "name": "scale_rows(float const*, float const*, float*, int)",
            "kind": "kernel",
            "own": True,
            "calls": 1,
            "time_us": 19.3,
            "share": 1.0,
            "grid": [4096, 1, 1],
            "block": [256, 1, 1],
            "registers": 18,
            "shared_bytes": 0,
            "local_bytes": 0,
            "waves": 3.9,
            "occupancy": {"achieved": 81.5, "theoretical": 100, "limiter": "warps"},
        }
    ],
    "stalls": {"wait": 12.5, "long_scoreboard": 75.0, "not_selected": 8.5, "drain": 4.0},
    "hints": [{"message": "Load four floats at a time.", "gain": 1.4, "line": 12}],
}


class MadeUpStore:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True)
        self.database = sqlite3.connect(self.folder / "runs.sqlite")
        scripts = sorted(MIGRATIONS.glob("*.sql"), key=lambda script: int(script.stem))
        for script in scripts:
            self.database.executescript(script.read_text())
        self.database.executescript(
            f"PRAGMA application_id = {int.from_bytes(b'wnnw', 'big')}; PRAGMA user_version = {len(scripts)};"
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; PRAGMA foreign_keys = ON"
        )

    def insert(self, table, **row):
        values = [json.dumps(value) if isinstance(value, dict) else value for value in row.values()]
        marks = ", ".join("?" * len(row))
        return self.database.execute(
            f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})", values
        ).lastrowid

    def execute(self, sql, *values):
        """Changes rows as a save would. The caller gives changed runs a new stamp."""
        with self.database:
            self.database.execute(sql, values)

    def add(self, *evaluations, say="Trying wider blocks.", turns_each=1, code_lines=1, **columns):
        """A run with one kernel for each evaluation. The last is its result."""
        last = evaluations[-1] if evaluations else None
        problem = columns.get("problem", "1_ScaleRows")
        defaults = {
            "stamp": random.getrandbits(63),
            "name": "nightly",
            "problem": problem,
            "problem_path": f"level1/popcorn/{problem}.py",
            "problem_source": PROBLEM.format(name=problem),
            "level": 1,
            "variant": "popcorn",
            "model": "chat:alpha",
            "backend": "cuda",
            "precision": "fp32",
            "max_turns": 15,
            "started": "2026-05-04T03:13:02Z",
            "seconds": 14.0 * max(len(evaluations), 1) * turns_each,
            "finished": True,
            "ending": "submitted" if last else "turns",
            "outcome": last["verdict"] if last else "no_kernel",
            "evaluation": last,
            "kernel_code": kernel_code(len(evaluations) - 1, code_lines) if last else "",
            "system_prompt": "You write GPU kernels.",
            "first_prompt": "Make this faster:\n" + PROBLEM,
        }
        with self.database:
            run = self.insert("runs", **{**defaults, **columns})
            for version, evaluation in enumerate(evaluations):
                kernel = {
                    "id": f"k{version + 1}",
                    "code": kernel_code(version, code_lines),
                    "evaluation": evaluation,
                }
                self.insert("kernels", run=run, position=version, turn=version * turns_each, **kernel)
                for turn in range(version * turns_each, (version + 1) * turns_each):
                    self._add_turn(run, turn, kernel, say)
        return run

    def _add_turn(self, run, turn, kernel, say):
        usage = {"input_tokens": 1000 * (turn + 1), "output_tokens": 400, "cost_usd": 0.01}
        times = {"seconds": 14.0, "model_seconds": 11.5, "tool_seconds": 2.5}
        self.insert("turns", run=run, position=turn, reasoning=say, text=say[:200], **usage, **times)
        self.insert(
            "calls",
            run=run,
            position=turn,
            turn=turn,
            id=f"call{turn}",
            name="run_correctness",
            finished=True,
            ok=kernel["evaluation"]["verdict"] == "correct",
            kernel_id=kernel["id"],
            seconds=2.5,
            arguments={"kernel_code": kernel["code"]},
            text=f"{kernel['evaluation']['verdict']}\n{say}",
            result=kernel["evaluation"],
        )

    def add_sweep(self, models, problems, repeats, kernels=3, **options):
        draw = random.Random(7)
        faults = [
            rejected("wrong_values"),
            rejected("input_modified"),
            rejected("compiler_error", "build_error"),
        ]
        for model, problem, repeat in itertools.product(range(models), range(problems), range(repeats)):
            findings = [finding("weak_baseline")] if problem % 10 == 3 else []
            speedups = sorted(draw.lognormvariate(0.15 * (model % 4) - 0.3, 0.6) for _ in range(kernels))
            evaluations = [
                draw.choice(faults) if draw.random() < 0.3 else correct(s, findings) for s in speedups
            ]
            self.add(
                *evaluations,
                model=f"chat:model-{model}",
                problem=f"{problem + 1}_Problem",
                level=1 + problem % 3,
                cell=f"{options.get('variant')}/{model}/{problem}/{repeat}",
                profile=PROFILE if evaluations[-1]["verdict"] == "correct" else None,
                **options,
            )
