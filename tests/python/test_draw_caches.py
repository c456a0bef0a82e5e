"""What the reference keeps between candidates, and within how much memory."""

import types

import pytest
import torch
from winnow.worker.inputs import pack
from winnow.worker.reference import slow_draws
from winnow.worker.reference.cache import ResultCache, affordable

MIB = 1 << 20
BUDGET = 80 * 1024 * MIB // 5


def made_anew(cache, count, size, passing):
    """Of that many results that are looked up in turn."""
    missed = 0
    for key in map(str, range(count)):
        if cache.get(key, passing) is None:
            missed += 1
            cache.make_room(BUDGET, passing)
            cache.put(key, passing, types.SimpleNamespace(size=lambda: size))
    return missed


@pytest.mark.parametrize("size", [12 * MIB, 48 * MIB])
def test_a_second_timing_on_a_gpu_finds_the_draws_of_the_first(size):
    cache = ResultCache(on_gpu=True)
    for anew in (True, False):
        assert made_anew(cache, 20, 2 * size, passing=False) == 20 * anew
        assert made_anew(cache, 142, size, passing=True) == 142 * anew


@pytest.mark.parametrize(
    ("on_gpu", "checked", "share"), [(True, 0.2, 0.5), (True, 0.7, 0.3), (True, 0.95, 0.1), (False, 0.2, 0.1)]
)
def test_timed_draws_never_push_out_the_checked_ones(on_gpu, checked, share):
    cache = ResultCache(on_gpu)
    made_anew(cache, 20, int(checked * BUDGET / 20), passing=False)
    made_anew(cache, 1000, 16 * MIB, passing=True)
    assert cache.size() / BUDGET == pytest.approx(checked + share, abs=0.002)
    assert made_anew(cache, 20, 0, passing=False) == 0


@pytest.mark.parametrize(("problems", "share"), [(1, 0.2), (3, 0.6), (8, 2 / 3), (20, 0.8)])
def test_the_draws_of_many_problems_leave_their_gpu_room(problems, share):
    total, size = 5 * BUDGET, 64 * MIB
    caches = [ResultCache(on_gpu=True) for _ in range(problems)]
    for key in map(str, range(400)):
        for cache in caches:
            free = total - sum(map(ResultCache.size, caches))
            cache.make_room(affordable(BUDGET, cache.size(), free, total), passing=False)
            cache.put(key, False, types.SimpleNamespace(size=lambda: size))
    assert sum(map(ResultCache.size, caches)) / total == pytest.approx(share, abs=0.02)


def test_slow_draws_are_kept_unharmed_while_they_fit(monkeypatch):
    clock, drawn = types.SimpleNamespace(now=0), []
    monkeypatch.setattr(slow_draws, "time", types.SimpleNamespace(monotonic=lambda: clock.now))

    def draw_anew(draw):
        drawn.append(draw["seed"])
        clock.now += draw["seed"]
        return pack([torch.full((25,), float(draw["seed"]))])

    draws = slow_draws.SlowDraws(draw_anew, budget=250)
    for seed in [0, 1, 2, 3] * 3:
        inputs = draws.draw(
            {"seed": seed, "nominal": False, "input_set": 0, "recorded": False, "point": None}
        )
        assert inputs.storages[0].eq(seed).all()
        inputs.storages[0].add_(1)
    assert drawn == [0, 1, 2, 3, 0, 3, 0, 3] and draws.size() == 200
    draws.shrink(150)
    assert draws.size() == 100
