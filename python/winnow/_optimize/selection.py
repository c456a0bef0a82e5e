"""Decides which kernels the whole model is better for."""

import math
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, TypeVar

from winnow._compare.results import Measurement, place_of, speedup_text

K = TypeVar("K")

Status = Literal[
    "kept",
    "not_captured",
    "no_kernel",
    "rejected",
    "failed",
    "never_ran",
    "wrong_outputs",
    "unchecked",
    "slower",
    "no_gain",
]


class Decision(NamedTuple):
    status: Status
    reason: str
    measurements: Sequence[Measurement] = ()


class Leniency(NamedTuple):
    allowed_loss: float = 0  # The share of its speed that a workload may lose.
    keep_unchecked: bool = False


def _speedups(measurements: Sequence[Measurement]) -> str:
    return "; ".join(f"{speedup_text(one)} in {place_of(one)}" for one in measurements)


def decide(
    measurements: Sequence[Measurement], leniency: Leniency, others: Sequence[Measurement] = ()
) -> Decision:
    """Right in every workload, slower in none and faster in one. Of `others`, only wrong outputs count."""

    def because(status: Status, reason: str) -> Decision:
        return Decision(status, reason, measurements)

    for one in [*measurements, *others]:
        if one.outputs and one.outputs.verdict == "wrong":
            return because("wrong_outputs", f"in {place_of(one)}, {one.outputs.message}")
    for one in measurements:
        if one.error:
            return because("failed", f"in {place_of(one)}, {one.error}")
    ran = [one for one in measurements if one.kernel_calls]
    if not ran:
        reasons = dict.fromkeys(reason for one in measurements for reason in one.fallbacks)
        return because(
            "never_ran", f"the kernel never ran: {'; '.join(reasons) or 'nothing called its module'}"
        )
    faster = [one for one in ran if one.outcome == "faster"]
    least = 1 - leniency.allowed_loss
    if slower := [one for one in measurements if one.outcome == "slower" and (one.speedup or 0) < least]:
        loss = math.ceil(100 * (1 - min(one.speedup or 0 for one in slower))) / 100
        trade = f", though {_speedups(faster)}. allowed_loss={loss:g} would permit that" if faster else ""
        return because("slower", f"the model is slower: {_speedups(slower)}{trade}")
    if not faster:
        return because("no_gain", f"the model is not clearly faster: {_speedups(ran)}")
    for one in ran:
        if one.outputs and one.outputs.verdict == "unchecked" and not leniency.keep_unchecked:
            cause = f"in {place_of(one)}, {one.outputs.message}"
            return because(
                "unchecked", f"the outputs cannot be checked: {cause}. keep_unchecked=True keeps it"
            )
    return because("kept", _speedups(measurements))


def select(kernels: Sequence[K], trial: Callable[[list[K], list[K]], Decision]) -> dict[K, Decision]:
    """`trial(base, added)` tries some on top of others. Each is tried on top of those that were kept before it."""
    decisions: dict[K, Decision] = {}

    def having(status: Status) -> list[K]:
        return [kernel for kernel, decision in decisions.items() if decision.status == status]

    for kernel in kernels:
        decisions[kernel] = trial(having("kept"), [kernel])
    # Gains that are each too small to show may add up.
    if len(ties := having("no_gain")) > 1 and (together := trial(having("kept"), ties)).status == "kept":
        shared = together._replace(reason=f"as one of {len(ties)} small gains together: {together.reason}")
        decisions |= dict.fromkeys(ties, shared)
    return decisions
