"""The reward functions, called as TRL 1.21 and verl 0.9 call them. bench/trainers.py has their own code do it."""

import numpy
import pytest
import winnow
from agent_samples import PROBLEM, RIGHT, WRONG
from http_server import KILLED, ONE_SERVER
from winnow import rewards

pytestmark = ONE_SERVER

REPLY = f"<think>Twice.</think>\n```python\n{RIGHT}```"
QUICK = {"trials": 1, "draws": "own", "require_kernel": False}


@pytest.mark.parametrize(
    ("verdict", "outcome", "in_a_loop", "speedup", "expected"),
    [
        ("correct", "faster", "faster", 2, 2),
        ("correct", "faster", "tie", 100, 3),
        ("correct", "faster", "slower", 2, 1),
        ("correct", "tie", "tie", 1.02, 1),
        ("timeout", None, None, None, 0),
        ("problem_error", None, None, None, None),
        ("infrastructure_error", None, None, None, None),
    ],
)
def test_only_a_clear_win_earns_more_than_a_right_kernel(verdict, outcome, in_a_loop, speedup, expected):
    timing = outcome and {"outcome": outcome, "speedup": speedup, "loop": {"outcome": in_a_loop}}
    assert rewards.score(winnow.Evaluation({"verdict": verdict, "timing": timing}, "")) == expected


def as_trl_calls(function, completions, **columns):
    count = len(completions)
    hooks = {"trainer_state": object(), "log_extra": print, "log_metric": print}
    return function(
        prompts=["Write it."] * count,
        completions=completions,
        completion_ids=[[1]] * count,
        **hooks,
        **columns,
    )


def test_trl_gets_a_reward_for_each_completion(remote, tmp_path, caplog):
    (file := tmp_path / "right.py").write_text(RIGHT)
    chat = [{"role": "assistant", "content": REPLY}, {"role": "tool", "content": "done"}]
    with winnow.Judge(remote=remote.url, **QUICK) as judge:
        reward = rewards.trl_reward(judge, column="code")
        right, *others = as_trl_calls(
            reward, [chat, str(file), "\0\ud800", WRONG], code=[PROBLEM] * 3 + ["1 / 0\n"]
        )
        assert right > 1 and others == [0, 0, None]
        assert "no verdict on 1 of 4 replies" in caplog.text and "ZeroDivisionError" in caplog.text
        assert as_trl_calls(reward, [{"role": "assistant", "content": WRONG}], code=[PROBLEM]) == [0]
        with pytest.raises(winnow.UsageError, match="not None"):
            as_trl_calls(reward, [None], code=[PROBLEM])
        with pytest.raises(winnow.UsageError, match="no column 'code'"):
            as_trl_calls(reward, [WRONG], problem=[PROBLEM])
        with pytest.raises(winnow.UsageError, match="missing.py"):
            as_trl_calls(reward, [WRONG], code=["missing.py"])
        assert as_trl_calls(rewards.trl_reward(judge, deadline=0), [WRONG], problem=[PROBLEM]) == [None]
        assert "deadline passed" in caplog.text


@pytest.mark.parametrize(
    ("name", "says"), [("remote", "inside `judge`"), ("timeout", "inside `judge`"), ("jugde", "mean 'judge'")]
)
def test_a_slip_in_verls_settings_does_not_run_replies_on_the_trainers_machine(name, says):
    with pytest.raises(winnow.UsageError, match=says):
        rewards.compute_score("kernels", REPLY, PROBLEM, **{name: "x"})


def test_verl_gets_scores_and_never_one_for_the_machines_fault(remote):
    settings = {"judge": {"remote": remote.url, **QUICK}}
    sample = {"data_source": "kernels", "solution_str": REPLY, "extra_info": {"num_turns": None}}
    one = rewards.compute_score(**sample, ground_truth=PROBLEM, reward_router_address=None, **settings)
    assert one["score"] > 1 and one["speedup"] > 1 and one["correct"] == one["judged"] == 1

    batch = rewards.compute_score_batch(
        data_sources=numpy.array(["kernels"] * 2, dtype=object),
        solution_strs=[WRONG, REPLY],
        ground_truths=[PROBLEM, "1 / 0\n"],
        extra_infos=numpy.array([{}, {}]),
        **settings,
    )
    assert [(each["score"], each["judged"]) for each in batch] == [(0, 1), (0, 0)]
    assert batch[0].keys() == batch[1].keys() == one.keys()
    with pytest.raises(winnow.InfrastructureError, match="deadline"):
        rewards.compute_score(**sample, ground_truth=PROBLEM, deadline=0, **settings)
    with pytest.raises(winnow.InfrastructureError):
        rewards.compute_score(**sample, ground_truth=KILLED, **settings)
