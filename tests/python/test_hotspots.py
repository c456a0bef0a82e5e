import copy
import time

import pytest
import torch
import winnow
from torch import nn


class Wasteful(nn.Module):
    def forward(self, x):
        for _ in range(150):
            x = x.sin()
        return x


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.product, self.norm, self.wasteful, self.unused = (
            nn.Linear(64, 64),
            nn.BatchNorm1d(64),
            Wasteful(),
            nn.ReLU(),
        )

    def forward(self, x, *, gain=1.0):
        return self.wasteful(self.norm(self.product(x.mul_(gain))))


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(Layer() for _ in range(3))

    def forward(self, x, name):
        for layer in self.layers:
            x = layer(x, gain=len(name))
        return x


def test_repeated_layers_are_ranked_as_one(tmp_path, monkeypatch, device):
    # By the wall clock, any module can come first on a busy machine.
    monkeypatch.setattr(time, "perf_counter", time.thread_time)
    model, x = Net().to(device), torch.randn(32, 64, device=device)
    state, before = copy.deepcopy(model.state_dict()), x.clone()
    spots = winnow.hotspots(model, x, name="two")

    assert [spot.name for spot in spots.by_time()[:2]] == ["layers.0", "layers.0.wasteful"]
    assert {spot.pattern for spot in spots} == {
        f"layers.*{end}" for end in ("", ".product", ".norm", ".wasteful")
    }
    assert all(
        spot.calls == len(spot.names) == 3 and 0 < spot.sol <= 1 and 0 < spot.share <= 1 for spot in spots
    )
    assert [spot.headroom_us for spot in spots] == sorted(
        (spot.time_us - spot.least_us for spot in spots), reverse=True
    )
    assert spots.by_sol()[0].sol == min(spot.sol for spot in spots)
    assert "layers.0.wasteful (+2)  Wasteful" in str(spots) and spots.table(rows=1).endswith("and 3 more")

    torch.testing.assert_close(model.state_dict(), state, rtol=0, atol=0)
    assert torch.equal(x, before) and not any(module._forward_hooks for module in model.modules())
    assert winnow.capture(model, spots[0].name, x, out=tmp_path, name="two").exists()


def test_a_scripted_part_counts_for_its_parent():
    model = nn.Sequential(nn.Sequential(torch.jit.script(nn.BatchNorm1d(4))))
    assert [spot.name for spot in winnow.hotspots(model, torch.randn(8, 4))] == ["0"]
    assert model[0][0].num_batches_tracked == 0


def test_a_model_without_submodules_is_its_own_hot_spot():
    (spot,) = winnow.hotspots(Wasteful(), torch.randn(8))
    assert (spot.name, spot.share) == ("", 1)


def test_a_failing_model_keeps_no_hooks():
    model = Net()
    with pytest.raises(RuntimeError, match="shapes cannot be multiplied"):
        winnow.hotspots(model, torch.randn(2, 3), "two")
    assert not any(module._forward_pre_hooks for module in model.modules())
