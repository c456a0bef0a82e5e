"""The baseline of judge_speed.py: KernelBench's own evaluation, in one warm process.

    python bench/kernelbench_speed.py CHECKOUT < job.json

It prints the seconds that each candidate took, with the trials and the timed calls of KernelBench's scripts.
"""

import importlib
import json
import sys
import time
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import torch


def main() -> None:
    sys.path.insert(0, str(Path(sys.argv[1], "src")))
    # Its package imports these for asking models, which an evaluation does not do.
    sys.modules.update({name: Mock() for name in ("dotenv", "openai", "litellm")})
    # Its result is a plain record, so a GPU machine needs no pydantic either.
    sys.modules["pydantic"] = Mock(BaseModel=SimpleNamespace)
    evaluate = importlib.import_module("kernelbench.eval").eval_kernel_against_ref
    job, times = json.load(sys.stdin), []
    torch.zeros(1, device="cuda")
    for backend, code in job["candidates"]:
        start = time.perf_counter()
        result = evaluate(
            job["problem"],
            code,
            num_correct_trials=5,
            num_perf_trials=100,
            measure_performance=True,
            backend=backend,
        )
        times.append(time.perf_counter() - start)
        assert result.correctness, result
    print(json.dumps(times))


if __name__ == "__main__":
    main()
