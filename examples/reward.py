"""A reward for training a model to write kernels: python reward.py PROBLEM.py REPLY..."""

import math
import sys
from pathlib import Path

import winnow


def reward(result: winnow.Evaluation) -> float | None:
    """0 for a rejected kernel, 1 for a right one, and up to 2 more for speed."""
    if result.verdict == "problem_error":
        return None
    if result.timing is None:
        return 0.0
    if result.timing.outcome != "faster":  # A tie is noise, and must not be learnt from.
        return 1.0
    if result.timing.loop and result.timing.loop.outcome == "slower":  # An eager program would lose by it.
        return 1.0
    return 1.0 + min(2.0, math.log2(result.timing.speedup))


def rewards(judge: winnow.Judge, problem: Path, replies: list[str]) -> list[float | None]:
    """One for each reply. None says nothing of the reply: leave that sample out of the update."""
    pairs = [(problem, winnow.Source(reply)) for reply in replies]
    results = judge.batch(pairs, deadline=900, return_exceptions=True)
    return [reward(result) if isinstance(result, winnow.Evaluation) else None for result in results]


if __name__ == "__main__":
    with winnow.Judge(timeout=30) as judge:
        print(rewards(judge, Path(sys.argv[1]), [Path(name).read_text() for name in sys.argv[2:]]))
