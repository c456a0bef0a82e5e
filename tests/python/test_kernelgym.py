"""KernelGYM's routes. bench/kernelgym_client.py runs its own client against them."""

import uuid

import pytest
from agent_samples import PROBLEM, RIGHT, WRONG
from http_server import HANGS, ONE_SERVER, QUEUE, reply_on, serving, wait_until

pytestmark = ONE_SERVER

# Of its EvaluationResponse.
FIELDS = {
    *("task_id", "status", "compiled", "correctness", "decoy_kernel", "reference_runtime", "kernel_runtime"),
    *(
        "speedup",
        "metadata",
        "error_message",
        "error_code",
        "submitted_at",
        "completed_at",
        "processing_time",
    ),
}


def task(kernel, **fields):
    return {"task_id": uuid.uuid4().hex, "reference_code": PROBLEM, "kernel_code": kernel, **fields}


def test_a_task_is_posted_polled_and_fetched(remote):
    sent = task(RIGHT, backend="triton", num_correct_trials=4, num_perf_trials=30, timeout=300, is_valid=None)
    posted = remote.ask("/evaluate", {**sent, "detect_decoy_kernel": True, "reference_backend": None}).json
    assert posted.keys() == FIELDS
    assert (posted["status"], posted["compiled"], posted["correctness"]) == ("completed", True, True)
    assert posted["decoy_kernel"] is True, "PyTorch's operators did all the work"
    assert 1 <= posted["reference_runtime"] < 1000, "the reference sleeps a millisecond"
    whole = posted["metadata"]["winnow"]
    assert posted["speedup"] == whole["timing"]["speedup"] and whole["trials"]["total"] >= 4
    assert whole["timing"]["candidate_us"]["samples"] >= 30

    assert remote.ask(f"/status/{sent['task_id']}").json["status"] == "completed"
    assert remote.ask(f"/results/{sent['task_id']}").json == posted
    assert remote.ask("/status/unknown").status == remote.ask("/results/unknown").status == 404


TRITON = """import torch, triton, triton.language as tl
@triton.jit
def twice(x, y, count, BLOCK: tl.constexpr):
    places = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + places, 2 * tl.load(x + places, places < count), places < count)
class ModelNew(torch.nn.Module):
    def forward(self, x):
        y = torch.empty_like(x)
        twice[(triton.cdiv(x.numel(), 256),)](x, y, x.numel(), 256)
        return y
"""


@pytest.mark.gpu
def test_a_sandboxed_reference_works_on_a_gpu(tmp_path):
    tasks = [task(TRITON), task(TRITON.replace("2 * ", "3 * "))]
    with serving(tmp_path, device="cuda") as server:
        right, wrong = server.ask("/evaluate/batch", {"batch_id": "b", "tasks": tasks}).json["results"]
    assert (right["correctness"], right["decoy_kernel"], wrong["correctness"]) == (True, False, False), right
    assert right["metadata"]["device"].startswith("cuda:") and right["kernel_runtime"] > 0


def test_a_batch_tells_each_kind_of_failure_apart(remote):
    tasks = [
        task(WRONG),
        task("def f(:"),
        task(RIGHT.replace("x * FACTOR", "x.missing")),
        task(RIGHT, reference_code="1 / 0"),
    ]
    batch = remote.ask("/evaluate/batch", {"batch_id": "b", "tasks": tasks}).json
    assert (batch["total_tasks"], batch["completed_tasks"], batch["failed_tasks"]) == (4, 2, 2)
    assert [result["task_id"] for result in batch["results"]] == [each["task_id"] for each in tasks]
    names = ("status", "compiled", "correctness", "speedup", "error_code")
    assert [tuple(result[name] for name in names) for result in batch["results"]] == [
        ("completed", True, False, 0, "CORRECTNESS_ERROR"),
        ("failed", False, False, 0, "COMPILATION_ERROR"),
        ("completed", True, False, 0, "RUNTIME_ERROR"),
        ("failed", None, None, None, "VALIDATION_ERROR"),
    ]
    assert "invalid syntax" in remote.ask(f"/status/{tasks[1]['task_id']}").json["error_message"]


def test_the_entry_point_names_both_classes(remote):
    sent = task(
        RIGHT.replace("Model", "Net"), reference_code=PROBLEM.replace("Model", "Net"), entry_point="Net"
    )
    result = remote.ask(
        "/evaluate", {**sent, "run_performance": False, "enable_triton_detection": False}
    ).json
    assert (result["correctness"], result["decoy_kernel"], result["kernel_runtime"]) == (True, False, -1)


def test_a_task_that_is_sent_again_is_judged_once_and_an_id_never_stands_for_a_kernel(remote):
    sent, before = task(WRONG, task_id="step 1/\N{SNOWMAN}"), remote.metric("winnow_verdicts_total")
    first, second = (reply_on(each).json for each in [remote.send("/evaluate", sent) for _ in range(2)])
    assert (
        first
        == second
        == remote.ask("/evaluate", sent).json
        == remote.ask("/results/step%201/%E2%98%83").json
    )
    assert remote.metric("winnow_verdicts_total") == before + 1

    assert (
        remote.ask("/evaluate", {**sent, "force_refresh": True}).json["completed_at"] > first["completed_at"]
    )
    assert remote.ask("/evaluate", {**sent, "kernel_code": "def f(:"}).json["compiled"] is False


def test_a_running_task_shows_and_can_be_cancelled(remote):
    sent = task(HANGS)
    waiting = remote.send("/evaluate", sent)
    wait_until(remote.has_hanging_worker)
    assert remote.ask(f"/status/{sent['task_id']}").json["status"] == "processing"
    assert remote.ask("/health").json["queue_status"]["processing"] == 1
    assert remote.ask("/evaluate", {**sent, "kernel_code": WRONG}).status == 400
    full = {"batch_id": "b", "tasks": [task(WRONG) for _ in range(QUEUE)]}
    assert remote.ask("/evaluate/batch", full).status == 429
    assert remote.ask(f"/status/{full['tasks'][0]['task_id']}").status == 404, "a batch is admitted whole"

    assert remote.ask(f"/tasks/{sent['task_id']}", method="DELETE").status == 200
    assert reply_on(waiting).status == 409
    remote.wait_until_idle()
    assert remote.ask(f"/tasks/{sent['task_id']}", method="DELETE").status == 404


def test_a_task_ends_when_its_client_leaves(remote):
    sent = task(HANGS)
    client = remote.send("/evaluate/batch", {"batch_id": "b", "tasks": [sent]})
    wait_until(remote.has_hanging_worker)
    client.close()
    remote.wait_until_idle()
    assert remote.ask(f"/status/{sent['task_id']}").json["error_message"] == "the task was cancelled"


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/evaluate", task(WRONG, task_id=""), 400, "task_id"),
        ("/evaluate", task(WRONG, reference_code=None), 400, "reference_code is missing"),
        ("/evaluate", task(WRONG, num_correct_trials=21), 400, "from 1 to 20"),
        ("/evaluate", task(WRONG, timeout=True), 400, "timeout must be an integer"),
        ("/evaluate", task(WRONG, workflow="kernel_simple"), 400, "workflow"),
        ("/evaluate", task(WRONG, resources={"gpus": 2}), 400, "one GPU"),
        ("/evaluate", task(WRONG, entry_point="os.system"), 400, "not a name"),
        ("/evaluate/batch", {"batch_id": "b", "tasks": []}, 400, "empty"),
        ("/evaluate/batch", {"batch_id": "b", "tasks": [task(WRONG)] * 2}, 400, "same task_id"),
        ("/evaluate/batch", {"batch_id": "b", "tasks": [{}] * 101}, 413, "100 tasks"),
        ("/evaluate/batch", {"batch_id": "b", "tasks": [task("") for _ in range(QUEUE + 1)]}, 413, "places"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_task_is_told_why(remote, path, body, status, cause):
    reply = remote.ask(path, body)
    assert (reply.status, reply.json["error_code"]) == (status, "VALIDATION_ERROR")
    assert cause in reply.json["message"]
