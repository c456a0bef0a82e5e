"""--ranks, with real process groups: gloo on the CPU, and NCCL on a GPU. The labels are model-labelled."""

import socket

import pytest
from corpus import Problem

IMPORTS = """
import torch.distributed as dist
from kernelbench.distributed_collectives import get_rank, get_world_size, is_distributed_run
"""
AVERAGE = Problem(
    "x",
    "torch.randn(popcorn_pri.jitter_int(20), 8)",
    "y = self.layer(x)\nif is_distributed_run():\n    dist.all_reduce(y)\nreturn y / get_world_size()",
    "self.layer = nn.Linear(8, 8)",
    IMPORTS,
)
GATHERED = """
parts = [torch.empty_like(x) for _ in range(get_world_size())]
dist.all_gather(parts, x)
return self.layer(sum(parts) / len(parts))
"""


def test_another_collective_with_the_same_result_is_correct(judged, device):
    result = judged(AVERAGE.source, AVERAGE.candidate(GATHERED), "--ranks", 2, device=device).json
    assert (result["verdict"], result["ranks"]) == ("correct", 2), result["findings"]
    assert result["timing"]["candidate_us"]["median"] > 0


def test_skipping_the_exchange_shows_because_ranks_get_different_values(judged, device):
    done = judged(AVERAGE.source, AVERAGE.candidate("self.layer(x)"), "--ranks", 2, device=device)
    assert done.codes("error") == ["wrong_output"]


def test_one_rank_is_not_enough_and_the_result_says_so(judged):
    done = judged(AVERAGE.source, AVERAGE.candidate("self.layer(x)"))
    assert (done.json["verdict"], "single_rank" in done.codes("warning")) == ("correct", True)


@pytest.mark.parametrize(
    ("on_rank_1", "verdict", "says"),
    [
        ("y = Model.forward(self, x); return y * 1.01", "incorrect", "in output on rank 1"),
        ("y = Model.forward(self, x); x.zero_(); return y", "incorrect", "input 0 were overwritten"),
        ("raise ValueError('only here')", "crashed", "on rank 1, "),
        ("os.abort()", "crashed", "on rank 1, "),
        ("return x", "timeout", "same collectives"),
    ],
    ids=["value", "input", "exception", "death", "absent"],
)
def test_a_fault_on_one_rank_alone_is_found(judged, on_rank_1, verdict, says):
    candidate = AVERAGE.candidate(f"if get_rank() == 1:\n    {on_rank_1}\nreturn Model.forward(self, x)")
    result = judged(
        AVERAGE.source, candidate, "--ranks", 2, "--timeout", 3 if verdict == "timeout" else 60
    ).json
    assert result["verdict"] == verdict, result["findings"]
    assert says in str(result["findings"][0])


def test_ranks_may_return_different_things_and_make_groups_of_their_own(judged, device):
    forward = """
    if get_rank() == 0:
        dist.send(x * 2, 1, group=self.pair)
        return None
    got = torch.empty_like(x)
    dist.recv(got, 0, group=self.pair)
    return got, x + 1
    """
    problem = Problem(
        "x", "torch.randn(30)", forward, "self.pair = PAIR", IMPORTS + "PAIR = dist.new_group([0, 1])"
    )
    assert (
        judged(problem.source, problem.candidate(), "--ranks", 2, device=device).json["verdict"] == "correct"
    )
    wrong = judged(
        problem.source, problem.candidate(forward.replace("x + 1", "x")), "--ranks", 2, device=device
    )
    assert "output[1] on rank 1" in wrong.json["findings"][0]["message"]


def test_a_build_on_one_rank_while_the_others_wait(judged):
    built = """
from torch.utils.cpp_extension import load_inline
def build():
    source = "torch::Tensor third(torch::Tensor x) { auto y = torch::empty_like(x); for (long i = 0; i < x.numel(); ++i) y.data_ptr<float>()[i] = x.data_ptr<float>()[i] / 3; return y; }"
    return load_inline("third", source, functions=["third"])
if get_rank() == 0:
    build()
dist.barrier()
extension = build()
"""
    candidate = AVERAGE.candidate("y = self.layer(x)\ndist.all_reduce(y)\nreturn extension.third(y)") + built
    result = judged(AVERAGE.source, candidate, "--ranks", 3, "--require-kernel").json
    assert (result["verdict"], result["build"]["path"]) == ("correct", "fast"), result["findings"]


def test_ranks_reach_each_other_and_no_other_listener(judged, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as unix:
        unix.bind(str(tmp_path / "s"))
        unix.listen()
        knock = f"""
import socket
for family, address in [(socket.AF_INET, {tcp.getsockname()}), (socket.AF_UNIX, {unix.getsockname()!r})]:
    try:
        socket.socket(family).connect(address)
        print("open")
    except OSError:
        print("closed")
"""
        result = judged(AVERAGE.source, AVERAGE.candidate() + knock, "--ranks", 2).json
    assert result["verdict"] == "correct", result["findings"]
    if "network" in result["sandbox"]["missing"]:
        pytest.skip("needs network namespaces")
    assert result["output"].split() == ["closed", "closed"]


def test_options_that_follow_one_process_are_refused(judged):
    done = judged(AVERAGE.source, AVERAGE.candidate(), "--ranks", 2, "--sanitize")
    assert done.status == 2
    assert "ranks must be 1" in done.json["error"]["message"]
