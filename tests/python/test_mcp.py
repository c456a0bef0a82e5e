"""`winnow mcp`, with the protocol's official SDK as the client."""

import asyncio
import os
import sys

import pytest
from agent_samples import EXAMPLES, RIGHT, WRONG, write_problem

from mcp import Client, StdioServerParameters

TOOLS = {
    *("get_gpu_specs", "compile_kernel", "run_correctness", "profile_kernel", "static_check"),
    *("submit_kernel", "disassemble_kernel", "ert_roofline", "tune_kernel"),
    *("describe_problem", "list_kernels", "get_kernel", "export_kernel", "read_guide"),
}


@pytest.fixture(autouse=True)
def own_store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def with_client(mode, scenario, *options):
    async def main():
        arguments = ["-m", "winnow", "mcp", "--device", "cpu", "--trials", "1", "--timeout", "3000"]
        server = StdioServerParameters(
            command=sys.executable, args=[*arguments, *options], env=dict(os.environ)
        )
        async with Client(server, mode=mode) as client:
            await asyncio.wait_for(scenario(client), 600)

    asyncio.run(main())


@pytest.mark.parametrize(("mode", "version"), [("legacy", "2025-11-25"), ("auto", "2026-07-28")])
def test_the_sdk_lists_the_tools_and_gets_verdicts(tmp_path, mode, version):
    problem = str(write_problem(tmp_path))
    stages = []

    async def note_progress(progress, _total, _message):
        stages.append(progress)

    async def scenario(client):
        assert client.protocol_version == version
        assert {tool.name for tool in (await client.list_tools()).tools} == TOOLS

        arguments = {"problem": problem, "kernel_code": WRONG}
        wrong = await client.call_tool("run_correctness", arguments, progress_callback=note_progress)
        assert (wrong.is_error, wrong.structured_content["verdict"]) == (True, "incorrect")
        profile = await client.call_tool("profile_kernel", arguments)
        assert profile.is_error and "incorrect" in profile.content[0].text

        tuned = await client.call_tool("tune_kernel", {**arguments, "constants": {"FACTOR": [2]}})
        by_id = {"problem": problem, "kernel_id": tuned.structured_content["kernel_id"]}
        right = await client.call_tool("submit_kernel", by_id)
        assert (right.is_error, right.structured_content["verdict"]) == (False, "correct")
        assert right.structured_content["timing"]["candidate_us"]["median"] > 0

        missing = await client.call_tool("run_correctness", {**by_id, "problem": "nowhere.py"})
        assert missing.is_error and "nowhere.py" in missing.content[0].text

    with_client(mode, scenario)
    assert stages and stages == sorted(set(stages))


def test_the_profilers_tools_answer():
    kernel = (EXAMPLES / "scripted" / "masked_row_broadcast" / "cpp_fast.py").read_text()

    async def scenario(client):
        roofline = await client.call_tool("ert_roofline")
        assert roofline.structured_content["measured"]
        arguments = {"problem": str(EXAMPLES / "masked_row_broadcast.py"), "kernel_code": kernel}
        listing = await client.call_tool("disassemble_kernel", {**arguments, "function": "broadcast"})
        assert not listing.is_error and "broadcast" in listing.structured_content["kernels"][0]["name"]

        misspelt = await client.call_tool("static_check", {"problem": "softmx", "kernel_code": kernel})
        assert misspelt.is_error and "softmax" in misspelt.content[0].text
        assert not (
            await client.call_tool("static_check", {"problem": "softmax", "kernel_code": kernel})
        ).is_error

    with_client("auto", scenario)


def test_cancelling_a_kernel_that_hangs_frees_the_device(tmp_path):
    problem = str(write_problem(tmp_path))
    hangs = RIGHT.replace("return y", "__import__('time').sleep(3000)")

    async def scenario(client):
        running = asyncio.Event()

        async def note_progress(_progress, _total, message):
            if message == "checking":
                running.set()

        arguments = {"problem": problem, "kernel_code": hangs}
        call = asyncio.create_task(
            client.call_tool("run_correctness", arguments, progress_callback=note_progress)
        )
        await running.wait()
        call.cancel()
        result = await client.call_tool("run_correctness", {"problem": problem, "kernel_code": RIGHT})
        assert result.structured_content["verdict"] == "correct"

    with_client("auto", scenario)


def test_a_new_server_knows_what_an_earlier_one_was_sent(tmp_path):
    problem = {"problem": str(write_problem(tmp_path))}
    (tmp_path / "k.py").write_text(WRONG)

    async def first(client):
        task = await client.call_tool("describe_problem", problem)
        assert "return x * 2" in task.structured_content["task"] and "# The verdict" in task.content[0].text
        await client.call_tool("run_correctness", {**problem, "kernel_file": "k.py", "note": "thrice"})
        edits = [{"old": "FACTOR = 3", "new": "FACTOR = 2"}]
        right = await client.call_tool("run_correctness", {**problem, "kernel_id": "k1", "edits": edits})
        (notice,) = right.structured_content["notices"]
        assert notice == "k2 is the best so far." and notice in right.content[0].text

    async def second(client):
        listing = (await client.call_tool("list_kernels", problem)).structured_content
        assert [(row["id"], row["parent"], row["verdict"], row["note"]) for row in listing["kernels"]] == [
            ("k1", None, "incorrect", "thrice"),
            ("k2", "k1", "correct", ""),
        ]
        fetched = (await client.call_tool("get_kernel", {"kernel_id": listing["best"]})).structured_content
        assert (fetched["kernel_code"], fetched["result"]["verdict"]) == (RIGHT, "correct")
        exported = await client.call_tool("export_kernel", {**problem, "kernel_id": "best", "out": "package"})
        assert (
            exported.structured_content["package"]["name"] and (tmp_path / "package/pyproject.toml").exists()
        )
        missing = await client.call_tool("run_correctness", {**problem, "kernel_file": "nowhere.py"})
        assert missing.is_error and "nowhere.py" in missing.content[0].text

    with_client("auto", first)
    with_client("auto", second)


def test_without_a_store_it_goes_on_and_says_so(tmp_path):
    (tmp_path / "file").write_text("")

    async def scenario(client):
        checked = await client.call_tool("static_check", {"kernel_code": RIGHT})
        assert not checked.is_error and "store cannot be written" in checked.structured_content["notices"][0]
        assert (await client.call_tool("get_kernel", {"kernel_id": "k1"})).structured_content[
            "kernel_code"
        ] == RIGHT

    with_client("auto", scenario, "--store", "file/store")
