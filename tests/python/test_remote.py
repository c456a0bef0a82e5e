"""Commands, judges and MCP clients whose work is done by a `winnow serve --http`."""

import asyncio
import os
import socket
import sys

import httpx2
import pytest
import searching
import suite_samples
import winnow
from agent_samples import PROBLEM, RIGHT, WRONG, write_problem
from http_server import HANGS, ONE_SERVER, TOKEN, reply_on, serving, wait_until
from mcp.client.streamable_http import streamable_http_client
from sweeping import assert_each_cell_once, write_sweep

from mcp import Client, StdioServerParameters

pytestmark = ONE_SERVER

QUICK = ["--trials", "1", "--draws", "own"]
STATELESS = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}


def test_commands_judge_there_and_keep_their_record_here(cli, remote, tmp_path):
    problem, there = write_problem(tmp_path), ["--remote", remote.url + "/", "--json", *QUICK]
    (tmp_path / "fast.py").write_text(RIGHT)
    (tmp_path / "slow.py").write_text(searching.kernel(2))
    before = remote.metric("winnow_requests_total", route="/v1/call", status="200")

    done = cli("eval", problem, "fast.py", "--baseline", "slow.py", "--store", "kept", *there)
    assert (done.status, done.json["timing"]["outcome"], done.json["kernel_id"]) == (0, "faster", "k1")
    assert done.json["timing"]["baseline"].endswith("slow.py")
    assert cli("kernels", problem, "--store", "kept", *there).json["total"] == 1
    assert cli("tune", problem, "fast.py", "FACTOR=3,4", *there).status == 1
    assert cli("audit", problem, *there).json["problems"][0]["inputs"]
    assert remote.metric("winnow_requests_total", route="/v1/call", status="200") >= before + 3

    refused = cli("eval", problem, "fast.py", "--allow-read", ".", *there)
    assert refused.status == 2 and "does not reach a server" in refused.err


def test_a_suites_problem_travels_whole(cli, remote, tmp_path):
    (tmp_path / "submission.py").write_text(suite_samples.SUBMISSION)
    task = suite_samples.gpu_mode_problem(tmp_path)
    done = cli("eval", task, "submission.py", "--no-timing", "--json", "--remote", remote.url, *QUICK)
    assert done.json["verdict"] == "correct"


def test_a_run_and_a_sweep_use_the_server(cli, remote, tmp_path):
    write_sweep(tmp_path, ["wrong"], repeats=2)
    before = remote.metric("winnow_verdicts_total", verdict="incorrect")
    assert cli("sweep", "sweep.toml", "--remote", remote.url).status == 0
    assert_each_cell_once(tmp_path, ["wrong"], 2)
    words = [
        "level1/popcorn/1_Blend.py",
        "--model",
        "replay:wrong.json",
        "--store",
        "other",
        "--json",
        *QUICK,
    ]
    assert cli("run", *words, "--remote", remote.url).json["outcome"] == "incorrect"
    assert remote.metric("winnow_verdicts_total", verdict="incorrect") == before + 3


def test_a_wrong_token_is_the_users_fault_and_a_missing_server_the_machines(cli, remote):
    wrong = cli("roofline", "--remote", remote.url, env={"WINNOW_TOKEN": "wrong"})
    assert wrong.status == 2 and "401" in wrong.err and "WINNOW_TOKEN" in wrong.err
    injected = cli("roofline", "--remote", remote.url, env={"WINNOW_TOKEN": f"{TOKEN}\r\nOrigin: x"})
    assert injected.status == 2 and "control characters" in injected.err
    assert "http://" in cli("roofline", "--remote", "gpu:10907").err
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        gone = cli("roofline", "--remote", f"http://127.0.0.1:{reserved.getsockname()[1]}")
    assert gone.status == 3 and "no answer from" in gone.err
    assert "--tls-cert" in cli("roofline", "--remote", remote.url.replace("http", "https")).err


def test_a_judge_gets_verdicts_and_cancels_there(remote):
    with winnow.Judge(remote=remote.url, trials=1, draws="own") as judge:
        results = judge.batch([(PROBLEM, kernel) for kernel in (RIGHT, WRONG, "def f(:\n")])
        codes = [result.findings[0].code for result in results]
        assert codes == ["no_custom_kernel", "wrong_output", "syntax_error"]
        answer = winnow.Toolbox(PROBLEM, judge=judge).call("compile_kernel", {"kernel_code": WRONG})
        assert (answer.status, answer.kernel_id) == ("ok", "k1")

        hanging = judge.submit(PROBLEM, HANGS)
        wait_until(remote.has_hanging_worker)
        assert hanging.cancel()
        remote.wait_until_idle()


def test_a_verdict_may_be_untimed_or_final(remote):
    quick = {"trials": 1, "draws": "own", "require_kernel": False}
    with winnow.Judge(remote=remote.url, no_timing=True, **quick) as judge:
        untimed = judge.evaluate(PROBLEM, RIGHT)
        final = judge.evaluate(PROBLEM, RIGHT, no_timing=False, final=True)
        assert (untimed.correct, untimed.timing, untimed.hazards) == (True, None, None)
        assert final.timing and final.hazards is not None
        with pytest.raises(winnow.UsageError, match="exclude each other"):
            judge.evaluate(PROBLEM, RIGHT, final=True)
        assert winnow.Toolbox(PROBLEM, judge=judge).call("static_check", {"kernel_code": RIGHT}).ok
    body = {"problem_code": PROBLEM, "kernel_code": RIGHT, "options": {"no_timing": True, **quick}}
    plain = remote.ask("/v1/evaluate", body).json
    assert (plain["verdict"], plain["timing"]) == ("correct", None)


def test_a_judge_waits_out_a_restart_but_not_a_server_that_is_gone(tmp_path, monkeypatch):
    monkeypatch.setenv("WINNOW_TOKEN", TOKEN)
    with serving(tmp_path) as first:
        monkeypatch.setenv("WINNOW_SERVER_TIMEOUT", "600")
        patient = winnow.Judge(remote=first.url, timeout=5)
        monkeypatch.setenv("WINNOW_SERVER_TIMEOUT", "0")
        impatient = winnow.Judge(remote=first.url)
        cut_short = patient.submit(PROBLEM, HANGS)
        wait_until(first.has_hanging_worker)
    with patient, impatient:
        sent_meanwhile = patient.submit(PROBLEM, WRONG)
        with pytest.raises(winnow.InfrastructureError, match="no answer from"):
            impatient.evaluate(PROBLEM, WRONG)
        with serving(tmp_path, address=first.url.removeprefix("http://")):
            assert [cut_short.result().verdict, sent_meanwhile.result().verdict] == ["timeout", "incorrect"]
            assert impatient.evaluate(PROBLEM, WRONG).verdict == "incorrect"


def test_a_task_that_passes_the_servers_deadline_is_sent_once(tmp_path, monkeypatch):
    monkeypatch.setenv("WINNOW_TOKEN", TOKEN)
    with serving(tmp_path, "--deadline", 0.5) as server, winnow.Judge(remote=server.url) as judge:
        with pytest.raises(winnow.InfrastructureError, match="deadline of 0.5 s"):
            judge.evaluate(PROBLEM, HANGS)
        assert server.metric("winnow_requests_total", route="/v1/call") == 1
        assert {"deadline": 0.5, "max_request_mb": 16}.items() <= server.ask("/v1/server").json.items()


def test_winnow_mcp_gives_a_local_agent_the_servers_device(remote, tmp_path):
    (tmp_path / "kernel.py").write_text(WRONG)
    arguments = {"problem": str(write_problem(tmp_path)), "kernel_file": "kernel.py"}
    words = ["-m", "winnow", "mcp", "--remote", remote.url, *QUICK]

    async def main():
        local = StdioServerParameters(command=sys.executable, args=words, env=dict(os.environ), cwd=tmp_path)
        async with Client(local) as client:
            assert "export_kernel" not in [tool.name for tool in (await client.list_tools()).tools]
            return await client.call_tool("run_correctness", arguments)

    before = remote.metric("winnow_verdicts_total")
    assert asyncio.run(main()).structured_content["verdict"] == "incorrect"
    assert remote.metric("winnow_verdicts_total") == before + 1


@pytest.mark.parametrize(("mode", "version"), [("legacy", "2025-11-25"), ("auto", "2026-07-28")])
def test_the_sdk_gets_verdicts_over_http_and_cancels(remote, tmp_path, mode, version):
    stages = []

    async def note_progress(progress, _total, message):
        stages.append(message)

    async def scenario(client):
        assert client.protocol_version == version
        tools = {tool.name: tool.input_schema["properties"] for tool in (await client.list_tools()).tools}
        assert "export_kernel" not in tools and "kernel_file" not in tools["run_correctness"]

        given = {"problem_code": PROBLEM, "kernel_code": WRONG}
        wrong = await client.call_tool("run_correctness", given, progress_callback=note_progress)
        assert (wrong.is_error, wrong.structured_content["verdict"]) == (True, "incorrect")
        edits = [{"old": "FACTOR = 3", "new": "FACTOR = 2"}]
        edited = {"problem_code": PROBLEM, "kernel_id": wrong.structured_content["kernel_id"], "edits": edits}
        assert (await client.call_tool("run_correctness", edited)).structured_content["verdict"] == "correct"

        assert not (await client.call_tool("list_kernels", {"problem": "softmax"})).is_error
        named = await client.call_tool("describe_problem", {"problem": str(write_problem(tmp_path))})
        assert named.is_error and "names no file" in named.content[0].text

        hanging = asyncio.create_task(client.call_tool("run_correctness", {**given, "kernel_code": HANGS}))
        await asyncio.to_thread(wait_until, remote.has_hanging_worker)
        hanging.cancel()
        await asyncio.to_thread(remote.wait_until_idle)

    async def main():
        async with (
            httpx2.AsyncClient(headers={"Authorization": f"Bearer {TOKEN}"}, timeout=600) as http,
            Client(streamable_http_client(remote.url + "/mcp", http_client=http), mode=mode) as client,
        ):
            await asyncio.wait_for(scenario(client), 600)

    asyncio.run(main())
    assert "checking" in stages


def message(method, **parameters):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": parameters}


def mirrored(method, version="2026-07-28", **more):
    return {"MCP-Protocol-Version": version, "Mcp-Method": method, **more}


@pytest.mark.parametrize(
    ("body", "headers", "status", "code"),
    [
        (b"{", {}, 400, -32700),
        ([message("ping")], {}, 400, -32600),
        (message("tools/list", _meta=STATELESS), {}, 400, -32020),
        (message("tools/list", _meta=STATELESS), mirrored("ping"), 400, -32020),
        (message("tools/call", name="static_check", _meta=STATELESS), mirrored("tools/call"), 400, -32020),
        (message("tools/list"), mirrored("tools/list", "1999-01-01"), 400, -32022),
        (message("tools/list"), mirrored("tools/list"), 400, -32602),
        (message("roots/list", _meta=STATELESS), mirrored("roots/list"), 404, -32601),
        (message("tools/call", name="export_kernel"), {}, 200, -32602),
    ],
)
def test_the_transport_refuses_as_its_specification_says(remote, body, headers, status, code):
    reply = remote.ask("/mcp", body, headers=headers)
    assert (reply.status, reply.json["error"]["code"]) == (status, code)


def test_one_session_cannot_cancel_anothers_call(remote):
    assert remote.ask("/mcp").status == 405
    own, other = (
        {"Mcp-Session-Id": remote.ask("/mcp", message("initialize")).headers["Mcp-Session-Id"]} for _ in "12"
    )
    arguments = {"problem_code": PROBLEM, "kernel_code": HANGS}
    waiting = remote.send(
        "/mcp", message("tools/call", name="run_correctness", arguments=arguments), headers=own
    )
    wait_until(remote.has_hanging_worker)
    cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}
    assert remote.ask("/mcp", cancel, headers=other).status == 202
    assert remote.metric("winnow_tasks") == 1
    assert remote.ask("/mcp", cancel, headers=own).status == 202
    assert "cancelled" in reply_on(waiting).json["error"]["message"]
