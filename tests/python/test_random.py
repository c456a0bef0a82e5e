"""A random reference is judged by its distribution, in its own mode."""

import pytest
from corpus import DROPOUT, NOISE, Problem

SAMPLER = Problem("x", "torch.randn(64, 12)", "torch.multinomial(x.softmax(1), 1)")
GUMBEL = "(x * {} - (-torch.rand_like(x).flip(1).log()).log()).argmax(1, True)"
# Tokens in no order of likelihood: the likeliest `k` of each row, by their weights or all alike.
TOP_K = "top = x.topk({k}, 1)\nreturn top.indices.gather(1, torch.multinomial({weights}, 1))"
BY_WEIGHT = "top.values.softmax(1)"
TOKENS = Problem("x", "torch.randn(8, 128)", TOP_K.format(k=50, weights=BY_WEIGHT))
OWN = "torch.rand({}, device=x.device, generator=self.own)"
# A generator of its own, which the judge's seeds do not reach.
PRELUDE = "self.own = getattr(self, 'own', None) or torch.Generator(x.device).manual_seed(5)\n"


def dropping(shape="50, 50", rate=0.3, scale=0.7, then=""):
    return f"{PRELUDE}y = x.tanh() * ({OWN.format(shape)} >= {rate}) / {scale}\n{then}\nreturn y"


RIGHT = {
    "dropout": (DROPOUT, dropping()),
    "sampler": (SAMPLER, GUMBEL.format(1)),
    "top_k": (TOKENS, "torch.rand(1, device=x.device)\n" + TOKENS.forward),
}
WRONG = {
    "drops_all": (DROPOUT, dropping(rate=2), "distribution differs"),
    "another_rate": (DROPOUT, dropping(rate=0.25), "distribution differs"),
    "not_rescaled": (DROPOUT, dropping(scale=1), "distribution differs"),
    "one_mask_for_all_rows": (DROPOUT, dropping(shape="50"), "correlation between its elements"),
    "one_mask_for_all_calls": (DROPOUT, "self.own = None\n" + dropping(), "the call before"),
    "a_few_are_never_written": (DROPOUT, dropping(then="y[-1, -3:] = 9"), "3 of 2500 elements"),
    "no_noise": (NOISE, "x.clone()", "distribution differs"),
    "less_noise": (NOISE, "x + 0.9 * torch.randn_like(x)", "distribution differs"),
    "too_cold": (SAMPLER, GUMBEL.format(1.3), "distribution differs"),
    "tokens_all_alike": (TOKENS, TOP_K.format(k=50, weights="torch.ones(8, 50)"), "distribution differs"),
    "tokens_of_the_tail": (TOKENS, TOP_K.format(k=128, weights=BY_WEIGHT), "no run of the reference"),
}


@pytest.mark.parametrize("name", RIGHT)
def test_other_random_numbers_are_right(judged, device, name):
    problem, forward = RIGHT[name]
    done = judged(
        problem.source,
        problem.candidate(forward),
        "--seed",
        1,
        "--trials",
        1,
        "--draws",
        "own",
        device=device,
    )
    assert (done.json["verdict"], done.json["mode"]) == ("correct", "train"), done.json["findings"]
    assert "random_reference" in done.codes("note")


@pytest.mark.parametrize("name", WRONG)
def test_another_distribution_is_wrong(judged, name):
    problem, forward, says = WRONG[name]
    done = judged(problem.source, problem.candidate(forward), "--seed", 1, "--no-timing")
    assert done.codes("error") == ["wrong_output"] and says in done.json["findings"][0]["message"], done.json[
        "findings"
    ]


def test_timed_calls_must_keep_the_distribution(judged):
    tires = dropping(then="self.n += 1\ny *= self.n < 55")
    options = "--seed", 1, "--trials", 1, "--draws", "own", "--timed-calls", 80
    done = judged(DROPOUT.source, DROPOUT.candidate(tires, "self.n = 0"), *options)
    assert done.codes("error") == ["wrong_output"] and "timed call" in done.json["findings"][0]["message"]
