"""A reward for training a model to write kernels: python reward.py PROBLEM.py REPLY..."""

import sys
from pathlib import Path

import winnow
from winnow.rewards import score


def reward(result: winnow.Evaluation) -> float | None:
    """Put your own rule here. This one gives 0 for a rejected kernel, 1 for a right one, and up to 3."""
    return score(result)


def rewards(judge: winnow.Judge, problem: Path, replies: list[str]) -> list[float | None]:
    """One for each reply. None says nothing of the reply: leave that sample out of the update."""
    pairs = [(problem, winnow.Source(reply)) for reply in replies]
    results = judge.batch(pairs, deadline=900, return_exceptions=True)
    return [reward(result) if isinstance(result, winnow.Evaluation) else None for result in results]


if __name__ == "__main__":
    with winnow.Judge(timeout=30) as judge:
        print(rewards(judge, Path(sys.argv[1]), [Path(name).read_text() for name in sys.argv[2:]]))
