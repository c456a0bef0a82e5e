"""KernelGYM's own reward client and response models against `winnow serve --http`.

python bench/kernelgym_client.py CHECKOUT [--device cuda]

CHECKOUT is hkust-nlp/KernelGYM. Its client needs httpx, pydantic and Ray. Ray asks cloud metadata addresses who it
is, so run this in a network namespace that has only loopback, as tests/python/test_ray.py does.
"""

import argparse
import asyncio
import runpy
import secrets
import sys
import types
from pathlib import Path

import httpx
import ray
from harness import bench_on, module_source
from http_load import NATIVE, PROBLEMS

KERNELS = {
    "a right kernel": NATIVE + module_source("ModelNew", "x", "twice(x.cpu().contiguous()).to(x.device)"),
    "PyTorch's operators": module_source("ModelNew", "x", "x + x"),
    "a wrong kernel": module_source("ModelNew", "x", "x * 3"),
    "a syntax error": module_source("ModelNew", "x", "x +"),
}
# Whether it compiled, is correct and is a decoy, as the client's reward has it.
EXPECTED = [(True, True, False), (False, False, True), (True, False, False), (False, False, False)]


@ray.remote(num_cpus=0)
class NoRateLimit:
    """In place of verl's TokenBucketWorker, which is all that the client takes from verl."""

    def __init__(self, rate_limit: int) -> None: ...
    def acquire(self) -> None: ...
    def release(self) -> None: ...


def client_of(checkout: Path, url: str) -> object:
    sys.modules["verl.tools.sandbox_fusion_tools"] = types.SimpleNamespace(TokenBucketWorker=NoRateLimit)
    # As a module that Ray's workers cannot import, so that its classes travel by value.
    names = runpy.run_path(str(checkout / "drkernel/kernel/rewards/reward_client.py"), run_name="__client__")
    settings = types.SimpleNamespace(
        server_url=url,
        timeout=300,
        max_retries=3,
        rate_limit=4,
        max_concurrent=4,
        acquire_timeout=300,
        reward_func_name="calculate_reward_speedup",
        init_correct_weight=0.5,
        init_performance_weight=0.5,
        speedup_eps=0.01,
        speedup_reward_upper_bound=3,
        speedup_reward_lower_bound=0,
        reward_policy=types.SimpleNamespace(penalties=types.SimpleNamespace(penalty_score=-1)),
        coverage_reward=types.SimpleNamespace(enable=True, reward_type="time_coverage", weight=0.5),
    )
    return names["KernelRewardClient"](reward_config=settings)


def check_forms(checkout: Path, url: str) -> None:
    common = types.SimpleNamespace(**runpy.run_path(str(checkout / "kernelgym/common.py")))
    sys.modules["kernelgym.common"] = common  # Its package would import the whole server.
    models = runpy.run_path(str(checkout / "kernelgym/server/api/models.py"))
    task = {"task_id": "1", "reference_code": PROBLEMS[0], "kernel_code": KERNELS["a right kernel"]}
    whole = models["EvaluationRequest"](**task).model_dump(mode="json")
    asked = {
        "EvaluationResponse": ("POST", "/evaluate", whole),
        "BatchEvaluationResponse": ("POST", "/evaluate/batch", {"batch_id": "b", "tasks": [whole]}),
        "TaskStatusResponse": ("GET", "/status/1", None),
        "SystemHealthResponse": ("GET", "/health", None),
        "ErrorResponse": ("POST", "/evaluate", {}),
    }
    for model, (method, route, body) in asked.items():
        models[model](**httpx.request(method, url + route, json=body, timeout=300).json())
        print(f"{route} fits {model}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    token = secrets.token_hex()
    ray.init(
        address="local",
        num_cpus=1,
        include_dashboard=False,
        object_store_memory=80 << 20,
        log_to_driver=False,
    )
    with bench_on(options.device) as bench, bench.http_server(token) as server:
        url = server["url"].replace("//", f"//winnow:{token}@")
        tasks = [{"reference_code": PROBLEMS[0], "kernel_code": code} for code in KERNELS.values()]
        results = asyncio.run(client_of(options.checkout, url).compute_batch_rewards(tasks, is_valid=False))
        check_forms(options.checkout, url)
    seen = [(each["compiled"], each["correctness"], each.get("decoy_kernel", False)) for each in results]
    for name, result, flags in zip(KERNELS, results, seen, strict=True):
        print(
            f"{name}: reward {result['reward']:.2f}, {flags}, {result.get('error') or result['error_code']!r}"
        )
    if seen != EXPECTED:
        sys.exit("the client has come to other verdicts")


if __name__ == "__main__":
    main()
