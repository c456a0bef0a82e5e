"""TRL's and verl's own code calls winnow.rewards: their methods that compute rewards, with no model or trainer.

python bench/trainers.py [--device cuda]

It needs `pip install --no-deps trl verl`. Only those methods are run, so their other packages may be missing.
"""

import argparse
import ast
import asyncio
import contextlib
import functools
import importlib.metadata
import inspect
import logging
import math
from types import SimpleNamespace
from typing import Any

import numpy
import torch
import winnow
from harness import module_source
from http_load import NATIVE, PROBLEMS
from winnow import rewards

RIGHT = NATIVE + module_source("ModelNew", "x", "twice(x.cpu().contiguous()).to(x.device)")
REPLIES = [f"```python\n{code}```" for code in (RIGHT, module_source("ModelNew", "x", "x * 3"), RIGHT)]
TRUTHS = [PROBLEMS[0], PROBLEMS[0], "1 / 0\n"]


def function_in(file: str, name: str, **names: Any) -> Any:
    """Without its decorators and annotations, and with `names` for what its module would import."""
    path = importlib.metadata.distribution(file.partition("/")[0]).locate_file(file)
    nodes = ast.walk(ast.parse(path.read_text()))
    (found,) = (
        node
        for node in nodes
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name == name
    )
    found.decorator_list = []
    exec("from __future__ import annotations\n" + ast.unparse(found), names)
    return names[name]


def by_trl(judge: winnow.Judge) -> list[float]:
    calculate = function_in(
        "trl/trainer/grpo_trainer.py",
        "_calculate_rewards",
        torch=torch,
        nn=torch.nn,
        logger=logging.getLogger("trl"),
        gather=lambda tensor: tensor,
        is_async_callable=inspect.iscoroutinefunction,
        profiling_context=lambda *_: contextlib.nullcontext(),
    )
    trainer = SimpleNamespace(
        accelerator=SimpleNamespace(device="cpu"),
        reward_funcs=[rewards.trl_reward(judge)],
        reward_processing_classes=[None],
        reward_func_names=["winnow_reward"],
        **dict.fromkeys(["state", "environments", "_log_completion_extra", "_log_metric"]),
    )
    rows = [{"prompt": [{"role": "user", "content": "Write it."}], "problem": truth} for truth in TRUTHS]
    completions = [[{"role": "assistant", "content": reply}] for reply in REPLIES]
    return calculate(trainer, rows, [row["prompt"] for row in rows], completions, [[0]] * 3)[:, 0].tolist()


class Samples:
    """What verl's managers read of a DataProto. A reply's one token is its number."""

    def __init__(self, numbers: list[int]) -> None:
        self._numbers = numbers
        tokens = torch.tensor(numbers)[:, None]
        self.batch = {
            "prompts": tokens,
            "responses": tokens,
            "attention_mask": torch.ones(len(numbers), 2).int(),
        }
        self.non_tensor_batch = {"data_source": numpy.array(["kernels"] * len(numbers), dtype=object)}

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return Samples(self._numbers[index])
        facts = {"data_source": "kernels", "reward_model": {"ground_truth": TRUTHS[self._numbers[index]]}}
        return SimpleNamespace(
            batch={key: rows[index] for key, rows in self.batch.items()}, non_tensor_batch=facts
        )


async def by_verl(device: str) -> tuple[list[float], list[float]]:
    call = function_in("verl/trainer/ppo/reward.py", "_call_with_kwargs")
    manager = SimpleNamespace(
        tokenizer=SimpleNamespace(decode=lambda tokens, **_: REPLIES[tokens[0]]),
        loop=asyncio.get_running_loop(),
        reward_fn_key="data_source",
        reward_kwargs={},
        reward_router_address=None,
        is_async_reward_score=False,
    )
    manager.compute_score = functools.partial(call, rewards.compute_score, {"judge": {"devices": device}})
    run_single = function_in("verl/experimental/reward_loop/reward_manager/naive.py", "run_single")
    singly = [(await run_single(manager, Samples([number])))["reward_score"] for number in range(3)]

    manager.compute_score = functools.partial(
        call, rewards.compute_score_batch, {"judge": {"devices": device}}
    )
    verify = function_in("verl/workers/reward_manager/batch.py", "verify")
    return singly, [each["score"] for each in verify(manager, Samples([0, 1, 2]))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    device = parser.parse_args().device
    with winnow.Judge(device) as judge:
        trl = by_trl(judge)
    singly, together = asyncio.run(by_verl(device))
    print("A right kernel, a wrong one, and a broken problem:")
    print(f"TRL {importlib.metadata.version('trl')}: {trl}")
    print(f"verl {importlib.metadata.version('verl')}: {singly} singly, {together} as a batch")
    judged = all(each[0] >= 1 and each[1] == 0 for each in (trl, singly, together))
    if not (judged and math.isnan(trl[2]) and singly[2] == together[2] == 0):
        raise SystemExit("these are not the rewards that the docs promise")


if __name__ == "__main__":
    main()
