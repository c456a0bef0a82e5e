"""Describes a candidate's random outputs, and the reference's, in numbers. src/judge/draws/distribution.hpp tests those.

A few runs of the reference are the yardstick: each element is ranked among theirs, so that every feature is bounded,
whatever the distribution and the scale.
"""

import random
from collections.abc import Sequence

import torch
from torch import Tensor

from winnow.worker import protocol
from winnow.worker.memory import is_integer

_WINDOW = 1 << 14  # The features are of this many elements in a row, at a secret place.
_ELEMENT_DEVIATIONS = 7.5  # By chance, one element in 10^13 is this far out.
_SHARE_TO_LEARN = 0.2  # Early in a series, so many right choices are new that they drown the wrong ones.


def _flat(tensor: Tensor) -> Tensor:
    return (torch.view_as_real(tensor) if tensor.is_complex() else tensor).flatten()


def _standardised(values: Tensor) -> Tensor:
    centred = values - values.mean()
    return centred / centred.square().sum().sqrt().clamp(min=1e-6)


class _Side:
    """The candidate's calls, or as many of the reference's."""

    def __init__(self) -> None:
        self.previous: Tensor | None = None
        self.total: Tensor | float = 0
        self.squares: Tensor | float = 0


class TargetSeries:
    def __init__(
        self, yardstick: Sequence[Tensor], allowance: protocol.Allowance, seed: int, length: int
    ) -> None:
        start = random.Random(seed).randrange(max(len(_flat(yardstick[0])) - _WINDOW, 0) + 1)
        self._window = slice(start, start + _WINDOW)
        self._yardstick = torch.stack([_flat(tensor)[self._window].float() for tensor in yardstick])
        # Integers may be choices, such as tokens, whose order says nothing. How often each is drawn does.
        self._choices = self._yardstick if is_integer(yardstick[0].dtype) else None
        self._allowance = allowance
        self._shape = yardstick[0].shape
        self._sides = _Side(), _Side()
        self._calls, self._length = 0, length
        self._stray_nan = False
        self._gives_nan = any(bool(_flat(tensor).double().isnan().any()) for tensor in yardstick)
        self.sizes: list[Tensor] = []  # Each side's ranks by magnitude, in its last call.

    def add(self, got: Tensor, control: Tensor, first: "TargetSeries") -> list[protocol.Feature]:
        """`first` is of the first output, and has had this call already."""
        self._calls += 1
        if got.numel() == 0:
            return []
        self._stray_nan |= bool(_flat(got).double().isnan().any()) and bool(
            _flat(control).double().isfinite().all()
        )
        self.sizes = []
        features = []
        for index, (side, tensor) in enumerate(zip(self._sides, (got, control), strict=True)):
            features.append(self._features(side, _flat(tensor)[self._window].float()))
            if first is not self and first.sizes and first._shape == self._shape:
                joint = _standardised(self.sizes[index]) @ _standardised(first.sizes[index])
                features[index]["its correlation with the first output"] = joint
            if self._length > 1:
                values = _flat(tensor).double()
                side.total += values
                side.squares += values.square()
        if self._choices is not None:  # Only now, so that both sides have met the same ones.
            self._choices = torch.cat([self._choices, _flat(control)[None, self._window].float()])
        ours, theirs = (torch.stack(list(side.values())).tolist() for side in features)
        return [
            {"name": name, "got": value, "control": usual}
            for name, value, usual in zip(features[0], ours, theirs, strict=True)
        ]

    def departure(self) -> str:
        """Of the elements whose mean tells the two sides apart. The features would overlook a few of those."""
        got, control = self._sides
        if self._stray_nan and not self._gives_nan:
            return "some elements are NaN, and the reference gives none"
        if not isinstance(got.total, Tensor) or not isinstance(control.total, Tensor):
            return ""
        ours, theirs = got.total / self._calls, control.total / self._calls
        variance = (got.squares + control.squares) / (2 * self._calls) - ((ours + theirs) / 2).square()
        distance = (ours - theirs).abs()
        chance = 2 * _ELEMENT_DEVIATIONS * (variance.clamp(min=0) / (2 * self._calls - 1)).sqrt()
        wrong = (theirs.isfinite() & ~(distance <= torch.maximum(chance, self._allowed(theirs)))).nonzero()
        if len(wrong) == 0:
            return ""
        at = int(wrong[0])
        return (
            f"{len(wrong)} of {len(ours)} elements have another distribution.\n  First: element {at} has a mean of "
            f"{float(ours[at]):.4g} over {self._calls} calls, and {float(theirs[at]):.4g} for the reference"
        )

    def _allowed(self, values: Tensor) -> Tensor:
        allowed: Tensor = self._allowance["relative"] * (
            values.abs().nan_to_num(0, 0) + self._allowance["rms"]
        )
        return allowed.clamp(min=self._allowance["floor"])

    def _close(self, values: Tensor, others: Tensor) -> Tensor:
        same = (values == others) | (values.isnan() & others.isnan())
        return same | ((values - others).abs() <= self._allowed(others))

    def _ranks(self, values: Tensor, others: Tensor) -> Tensor:
        return torch.where(self._close(values, others), 0, torch.where(values > others, 1.0, -1.0)).mean(0)

    def _features(self, side: _Side, values: Tensor) -> dict[str, Tensor]:
        ranks, sizes = self._ranks(values, self._yardstick), self._ranks(values.abs(), self._yardstick.abs())
        self.sizes.append(sizes)
        echoes = torch.fft.irfft(torch.fft.rfft(_standardised(sizes), 2 * len(sizes)).abs().square())
        features = {
            "the mean rank of its values among the reference's, from -1 to 1,": ranks.mean(),
            "the mean rank of its magnitudes among the reference's, from -1 to 1,": sizes.mean(),
            "the mean square of its ranks among the reference's": ranks.square().mean(),
            "the share of its elements that equal those of a run of the reference": self._close(
                values, self._yardstick
            )
            .float()
            .mean(),
            "the strongest correlation between its elements at one distance": echoes[1:].abs().max(),
        }
        if self._choices is not None and self._calls > _SHARE_TO_LEARN * self._length:
            frequencies = (values == self._choices).float().mean(0)
            features["the share of the reference's runs that gave the same element"] = frequencies.mean()
            features["the share of its elements that no run of the reference gave"] = (
                (frequencies == 0).float().mean()
            )
        if side.previous is not None:
            features["the share of its elements that equal those of the call before"] = (
                self._close(values, side.previous).float().mean()
            )
        side.previous = values.clone()
        return features
