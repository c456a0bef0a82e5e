"""Reward functions in the forms that TRL and verl call. A fault of the machine never becomes a reward."""

from __future__ import annotations

import collections
import difflib
import json
import logging
import math
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from winnow._judge import Judge, NoVerdict
from winnow._records import Evaluation
from winnow._requests import JUDGE_ARGUMENTS, Code, Source, VerdictOptions
from winnow.errors import DeadlineExceeded, InfrastructureError, UsageError

__all__ = ["compute_score", "compute_score_batch", "score", "trl_reward"]

Completion = str | Mapping[str, Any] | Sequence[Mapping[str, Any]]
Score = Callable[[Evaluation], float | None]

_log = logging.getLogger("winnow")

_MOST_BONUS = 2.0
_MOST_REPLY_BYTES = 4 << 20


def score(result: Evaluation) -> float | None:
    """0 for a rejected kernel, 1 for a right one, and up to 2 more for speed. None if it was not judged."""
    if result.verdict in ("problem_error", "infrastructure_error"):
        return None
    if not result.correct:
        return 0.0
    timing = result.timing
    # A tie is noise, and a kernel that loses in a loop would slow an eager program down.
    if timing is None or timing.outcome != "faster" or (timing.loop and timing.loop.outcome == "slower"):
        return 1.0
    return 1.0 + min(_MOST_BONUS, math.log2(timing.speedup))


def _candidate(reply: str) -> Source:
    """Whatever a model writes must get a verdict, and none may stop the training."""
    text = reply.replace("\0", "\N{REPLACEMENT CHARACTER}").encode(errors="replace")
    return Source(text[-_MOST_REPLY_BYTES:].decode(errors="ignore"))


def _last_reply(completion: Completion) -> str:
    if isinstance(completion, str):
        return completion
    messages = [completion] if isinstance(completion, Mapping) else completion
    if not isinstance(messages, Sequence) or not all(isinstance(each, Mapping) for each in messages):
        raise UsageError(f"a completion is text or a list of messages, not {completion!r:.80}")
    said = [each["content"] for each in messages if each.get("role") == "assistant" and each.get("content")]
    content = said[-1] if said else ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def _warn_of_missing_verdicts(results: Sequence[Evaluation | NoVerdict]) -> None:
    """A run whose server or problems are broken would otherwise go on in silence, and learn nothing."""
    causes = collections.Counter(
        result.findings[0].message if isinstance(result, Evaluation) else str(result)
        for result in results
        if not isinstance(result, Evaluation) or result.verdict == "problem_error"
    )
    for cause, _count in causes.most_common(1):
        _log.warning("winnow: no verdict on %d of %d replies: %r", causes.total(), len(results), cause[:500])


def trl_reward(
    judge: Judge, *, column: str = "problem", deadline: float | None = None, score: Score = score
) -> Callable[..., list[float | None]]:
    """One of GRPOTrainer's `reward_funcs`. The data set's `column` has each prompt's problem.

    A completion that got no verdict has None, which TRL takes as no reward from this function.
    """

    def winnow_reward(completions: Sequence[Completion], **columns: Any) -> list[float | None]:
        if column not in columns:
            raise UsageError(f"the data set has no column {column!r} with the problems; pass column=NAME")
        replies = [_candidate(_last_reply(completion)) for completion in completions]
        results = judge.batch(
            zip(columns[column], replies, strict=True), deadline=deadline, return_exceptions=True
        )
        for result in results:
            if isinstance(result, UsageError):
                raise result  # A wrong token or path would otherwise be a whole run without rewards.
        _warn_of_missing_verdicts(results)
        return [
            None if isinstance(result, InfrastructureError | DeadlineExceeded | UsageError) else score(result)
            for result in results
        ]

    return winnow_reward


class _Judges:
    """verl gives a function nothing to keep a judge in. There is one for each `judge` of its settings."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.made: dict[str, Judge] = {}

    def of(self, arguments: Mapping[str, Any] | None) -> Judge:
        plain = _plain(arguments or {})
        key = json.dumps(plain, sort_keys=True, default=str)
        with self.lock:
            if key not in self.made:
                self.made[key] = Judge(**plain)
            return self.made[key]


def _plain(value: Any) -> Any:
    """verl's settings come in OmegaConf's containers."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return [*map(_plain, value)] if isinstance(value, Sequence) and not isinstance(value, str) else value


_judges = _Judges()
os.register_at_fork(after_in_child=lambda: _Judges.__init__(_judges))


def _as_verl_has_it(result: Evaluation) -> dict[str, float]:
    """verl has no reward that means "none". All replies to a broken problem get 0, so none gains by it."""
    reward = score(result)
    return {
        "score": reward or 0.0,
        "judged": float(reward is not None),
        "correct": float(result.correct),
        "speedup": result.timing.speedup if result.timing else 0.0,
    }


def _refuse_misplaced(settings: Mapping[str, object]) -> None:
    """verl adds arguments of its own, so not all can be refused. But without `judge`, replies run right here."""
    for name in settings:
        if name in JUDGE_ARGUMENTS or name in VerdictOptions.__annotations__:
            raise UsageError(f"{name!r} belongs inside `judge`, as in judge: {{{name}: ...}}")
        if meant := difflib.get_close_matches(name, ["judge", "deadline"], cutoff=0.75):
            raise UsageError(f"there is no setting {name!r}; did you mean {meant[0]!r}?")


def compute_score_batch(
    data_sources: Sequence[str],
    solution_strs: Sequence[str],
    ground_truths: Sequence[Code],
    extra_infos: Sequence[object] | None = None,
    *,
    judge: Mapping[str, Any] | None = None,
    deadline: float | None = None,
    **others: object,
) -> list[dict[str, float]]:
    """For verl's `batch` reward manager. Each ground truth is a problem, and `judge` has Judge's arguments.

    Raises InfrastructureError if there is no verdict. A TimeoutError would be a reward of 0 in verl.
    """
    _refuse_misplaced(others)
    pairs = zip(ground_truths, map(_candidate, solution_strs), strict=True)
    try:
        results = _judges.of(judge).batch(pairs, deadline=deadline)
    except DeadlineExceeded as error:
        raise InfrastructureError(str(error)) from None
    _warn_of_missing_verdicts(results)
    return [*map(_as_verl_has_it, results)]


def compute_score(
    data_source: str, solution_str: str, ground_truth: Code, extra_info: object = None, **settings: Any
) -> dict[str, float]:
    """For verl's `naive` reward manager, with the settings of compute_score_batch."""
    return compute_score_batch([data_source], [solution_str], [ground_truth], [extra_info], **settings)[0]
