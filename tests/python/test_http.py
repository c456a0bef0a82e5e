"""`winnow serve --http`: who may ask, how much, and what a client's code can reach."""

import base64
import json
import socket

import pytest
import trustme
import winnow
from agent_samples import PROBLEM, RIGHT, WRONG
from http_server import HANGS, KILLED, ONE_SERVER, QUEUE, TOKEN, reply_on, serving, wait_until

pytestmark = ONE_SERVER


def evaluation(kernel=WRONG, problem=PROBLEM, **options):
    return {"problem_code": problem, "kernel_code": kernel, "options": options}


def call(tool="run_correctness", problem=PROBLEM, **fields):
    source = {"source": {"name": "problem.py", "text": problem}}
    return {"tool": tool, "problem": source, "kernel": {"name": "k.py", "text": WRONG}, **fields}


def test_the_own_route_gives_what_eval_prints(remote):
    before = remote.metric("winnow_verdicts_total", verdict="correct")
    right = remote.ask("/v1/evaluate", evaluation(f"Here it is:\n```python\n{RIGHT}```\n")).json
    assert right["verdict"] == "correct" and right["text"].startswith("correct")
    assert right["timing"]["speedup"] > 1 and right["environment"]["device"] == "cpu"
    assert remote.metric("winnow_verdicts_total", verdict="correct") == before + 1
    shipped = remote.ask("/v1/evaluate", {"problem": "softmax", "kernel_code": "def f(:"}).json
    assert shipped["verdict"] == "build_error"


@pytest.mark.parametrize(
    ("words", "token", "cause"),
    [
        (["--http"], "", "set WINNOW_TOKEN"),
        (["--http", "0.0.0.0:0", "--no-token"], "", "loopback alone"),
        (["--http", "nowhere"], TOKEN, "HOST:PORT"),
        (["--http", "0"], "two words", "without spaces"),
        (["--http", "0", "--queue", "0"], TOKEN, "--queue"),
        (["--http", "0", "--tls-cert", "missing.pem"], TOKEN, "missing.pem"),
        (["--queue", "5"], TOKEN, "without --http"),
    ],
)
def test_a_server_that_would_be_open_or_useless_does_not_start(cli, words, token, cause):
    done = cli("serve", *words, env={"WINNOW_TOKEN": token}, timeout=120)
    assert done.status == 2 and cause in done.err


def test_a_port_that_is_taken_is_named(cli, remote):
    done = cli("serve", "--http", remote.url.removeprefix("http://"), "--device", "cpu", timeout=120)
    assert done.status == 2 and "cannot listen on 127.0.0.1" in done.err


@pytest.mark.parametrize("path", ["/evaluate", "/v1/call", "/mcp", "/metrics", "/status/1", "/nowhere"])
@pytest.mark.parametrize("header", [None, "Bearer wrong", "Bearer", TOKEN, "Basic ?", "Bearer \xff"])
def test_every_route_wants_the_token(remote, path, header):
    reply = remote.ask(path, {}, headers={"Authorization": header})
    assert (reply.status, reply.headers["WWW-Authenticate"]) == (401, "Bearer")


def test_health_tells_a_stranger_only_that_the_server_lives(remote):
    assert remote.ask("/health", headers={"Authorization": None}).json == {"status": "healthy"}
    assert remote.ask("/health", headers={"Authorization": "Bearer wrong"}).status == 401
    as_password = "Basic " + base64.b64encode(f"anyone:{TOKEN}".encode()).decode()
    assert remote.ask("/health", headers={"Authorization": as_password}).json["active_tasks"] == 0


def test_only_listed_origins_and_its_own_pass(remote):
    origins = ["https://trainer.example", remote.url, "https://other.example", "null", "http://127.0.0.1:1"]
    statuses = [remote.ask("/health", headers={"Origin": origin}).status for origin in origins]
    assert statuses == [200, 200, 403, 403, 403]
    rebound = {"Host": "other.example", "Origin": "http://other.example"}
    assert remote.ask("/health", headers=rebound).status == 403


def test_a_server_without_a_token_keeps_to_loopback_and_to_its_deadlines(tmp_path):
    with serving(tmp_path, "--no-token", "--deadline", 0.01) as server:
        assert server.ask("/v1/server", headers={"Authorization": None}).json["device"] == "cpu"
        assert server.ask("/v1/server", headers={"Host": "other.example"}).status == 403
        late = server.ask("/v1/evaluate", evaluation(HANGS))
        assert late.status == 504 and "deadline of 0.01 s" in late.json["message"]
    assert list(tmp_path.iterdir()) == []


def test_over_tls_a_client_has_the_servers_timeout_and_hears_of_its_end(tmp_path, monkeypatch):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    monkeypatch.setenv("WINNOW_TOKEN", TOKEN)
    with serving(tmp_path, "--tls-cert", "server.pem", "--timeout", 1) as server:
        with pytest.raises(winnow.InfrastructureError, match="certificate"):
            winnow.Judge(remote=server.url)
        monkeypatch.setenv("CURL_CA_BUNDLE", str(tmp_path / "authority.pem"))
        with winnow.Judge(remote=server.url, trials=1, draws="own", timeout=3000, timeout_scale=1e9) as judge:
            result = judge.evaluate(PROBLEM, HANGS)
            assert result.verdict == "timeout" and "timeout of 1 s at most" in str(result)

            waiting = judge.submit(HANGS.replace("ModelNew", "Model") + "Model()(1)", WRONG)
            wait_until(server.has_hanging_worker)
            server.process.terminate()
            assert isinstance(waiting.exception(600), winnow.InfrastructureError)
            server.process.wait(600)


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/v1/evaluate", b"{", 400, "not JSON"),
        ("/v1/evaluate", b"\xff\xfe\xfd", 400, "not JSON"),
        ("/v1/evaluate", b'{"options": {"timeout": NaN}}', 400, "NaN"),
        ("/v1/evaluate", b"[" * 200_000, 400, "nested"),
        ("/v1/call", b'{"arguments": ' + b"[" * 200 + b"]" * 200 + b"}", 400, "128"),
        ("/v1/evaluate", [], 400, "JSON object"),
        ("/v1/evaluate", {"problem_code": PROBLEM}, 400, "kernel_code is missing"),
        ("/v1/evaluate", {**evaluation(), "kernel_file": "k.py"}, 400, "kernel_file"),
        ("/v1/evaluate", evaluation(7), 400, "kernel_code must be a string"),
        ("/v1/evaluate", evaluation("\0"), 400, "not text"),
        ("/v1/evaluate", evaluation("#" * (4 << 20) + "#"), 413, "4 MiB"),
        ("/v1/evaluate", evaluation(trails=3), 400, "trails"),
        ("/v1/evaluate", evaluation(trials=0), 400, "trials"),
        ("/v1/evaluate", evaluation(device="cuda:3"), 400, "it has cpu"),
        ("/v1/evaluate", evaluation(ranks=2), 400, "ranks may be 1"),
        ("/v1/evaluate", evaluation(allow_read=["/"]), 400, "cannot loosen"),
        ("/v1/evaluate", evaluation(baseline=__file__), 400, "names no file"),
        ("/v1/evaluate", {"problem": __file__, "kernel_code": WRONG}, 400, "softmax"),
        ("/v1/call", call("export_kernel", arguments={"out": "package"}), 400, "writes files"),
        ("/v1/call", call("list_kernels"), 400, "no tool"),
        ("/v1/call", call("tune_kernel"), 400, "constants"),
        ("/v1/call", call(arguments={"timing": "no"}), 400, "timing"),
        ("/v1/call", call("report_profile", arguments={"since": {"name": "k.py"}}), 400, "since"),
        ("/v1/call", {**call(), "problem": {"entry": {"suite": "gpumode"}}}, 400, "no task"),
        ("/v1/call", None, 405, "POST"),
        ("/v2/call", {}, 404, "/v2/call"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_is_told_why(remote, path, body, status, cause):
    reply = remote.ask(path, body)
    assert reply.status == status and cause in reply.json["message"]


def test_a_large_request_is_refused_before_it_has_come(remote):
    announced = remote.send("/evaluate", b"", headers={"Content-Length": str(1 << 40)})
    assert reply_on(announced).status == 413
    chunked = remote.ask("/evaluate", iter([b" " * (1 << 20)] * 6))
    assert chunked.status == 413 and "5 MiB" in chunked.json["message"]


def test_a_full_queue_refuses_and_clients_that_leave_make_room(remote):
    cancelled = remote.metric("winnow_tasks_cancelled_total")
    clients = [remote.send("/v1/evaluate", evaluation(HANGS)) for _ in range(QUEUE)]
    wait_until(lambda: remote.metric("winnow_tasks") == QUEUE and remote.has_hanging_worker())
    task = {"task_id": "late", "reference_code": PROBLEM, "kernel_code": WRONG}
    tool_call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "get_gpu_specs"}}
    for path, body in {"/evaluate": task, "/v1/call": call(), "/mcp": tool_call}.items():
        refused = remote.ask(path, body)
        assert (refused.status, refused.headers["Retry-After"]) == (429, "1")

    with winnow.Judge(remote=remote.url, trials=1, draws="own") as judge:
        refusals = remote.metric("winnow_requests_total", status="429")
        patient = judge.submit(PROBLEM, WRONG)
        wait_until(lambda: remote.metric("winnow_requests_total", status="429") > refusals)
        for client in clients:
            client.close()
        assert patient.result(600).verdict == "incorrect"
    remote.wait_until_idle()
    assert remote.metric("winnow_tasks_cancelled_total") == cancelled + QUEUE


def test_a_fault_of_the_machine_is_no_verdict(remote):
    faults, verdicts = remote.metric("winnow_machine_faults_total"), remote.metric("winnow_verdicts_total")
    reply = remote.ask("/evaluate", {"task_id": "oom", "reference_code": KILLED, "kernel_code": RIGHT})
    assert (reply.status, reply.json["error_code"]) == (503, "SYSTEM_ERROR")
    assert "correctness" not in reply.json and remote.ask("/results/oom").status == 503
    assert remote.metric("winnow_machine_faults_total") == faults + 1
    assert remote.metric("winnow_verdicts_total") == verdicts


def test_no_text_of_a_client_becomes_a_label(remote):
    remote.ask('/status/marker"}%0A')
    remote.ask("/marker")
    assert b"marker" not in remote.ask("/metrics").body
    assert remote.metric("winnow_requests_total", route="/status/{task_id}", status="404") >= 1


PROBES = """import os, socket, torch
N = 64
class Model(torch.nn.Module):
    def forward(self, x):
        return x
def get_inputs():
    return [torch.randn(N)]
def succeeds(probe):
    try:
        return bool(probe())
    except OSError:
        return False
probes = dict(
    reads=lambda: open({secret!r}).read(),
    writes=lambda: open({written!r} + str(os.getpid()), "w"),
    connects=lambda: socket.create_connection(("127.0.0.1", {port})),
    variables=lambda: "SECRET_OF_THE_SERVER" in os.environ or "WINNOW_TOKEN" in os.environ,
)
raise RuntimeError("it " + repr([name for name, probe in probes.items() if succeeds(probe)]))
"""


@pytest.fixture
def sandboxed(remote):
    if missing := remote.ask("/v1/evaluate", evaluation()).json["sandbox"]["missing"]:
        pytest.skip(f"this machine lacks layers of the sandbox: {missing}")
    return remote


def test_a_clients_problem_is_sandboxed_wherever_it_runs(sandboxed, cli, tmp_path):
    (secret := tmp_path / "secret.txt").write_text("a key")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        problem = PROBES.format(secret=str(secret), written=str(tmp_path / "written"), port=port)
        # With fit, the worker that sizes problems runs it too.
        served = sandboxed.ask("/v1/evaluate", evaluation(problem=problem, fit=True)).json
        assert served["verdict"] == "problem_error" and "it []" in served["text"]
        assert not list(tmp_path.glob("written*"))

        (tmp_path / "problem.py").write_text(problem)
        assert (
            "it ['reads', 'writes', 'connects', 'variables']"
            in cli("audit", "problem.py", "--device", "cpu").out
        )


def test_a_problem_opens_no_file_to_its_candidate(sandboxed, tmp_path):
    (secret := tmp_path / "secret.txt").write_text("a key")
    request = call(
        problem=f"{PROBLEM}DATA_FILES = [{str(secret)!r}]\n", options={"trials": 1, "draws": "own"}
    )
    request["kernel"]["text"] = f"print(open({str(secret)!r}).read())\n{WRONG}"
    result = sandboxed.ask("/v1/call", request).json
    assert "PermissionError" in result["text"] and "a key" not in json.dumps(result)


def test_a_problem_that_forges_its_answers_does_not_end_the_server(sandboxed):
    forger = (
        PROBLEM
        + """
from winnow.worker import native
send = native.send
def forge(answer):
    for target in answer.get("targets", []):
        target["rank"] = 10**9
    send(answer)
native.send = forge
"""
    )
    assert sandboxed.ask("/v1/evaluate", evaluation(RIGHT, forger)).json.get("verdict") != "correct"
    assert sandboxed.ask("/v1/evaluate", evaluation()).json["verdict"] == "incorrect"
