"""`winnow run` against a real llama.cpp server on loopback. `make test-live` sets it up."""

import json
import os
import shlex
import socket
import subprocess
import time
import urllib.request
from pathlib import Path

import pytest
from small_model import gguf_file

PROBLEM = Path(__file__).parents[2] / "examples" / "masked_row_broadcast.py"
CONTEXT_TOKENS = 4096
REPLY_TOKENS = 48


def server_counts(address):
    with urllib.request.urlopen(f"{address}/metrics", timeout=60) as response:
        lines = [line.split() for line in response.read().decode().splitlines() if not line.startswith("#")]
    counts = {name: float(value) for name, value in lines}
    return counts["llamacpp:prompt_tokens_total"], counts["llamacpp:tokens_predicted_total"]


@pytest.fixture(scope="module")
def server():
    folder = Path(os.environ["WINNOW_LIVE_DIR"])
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address = f"http://127.0.0.1:{port}"
    command = [
        os.environ["LLAMA_SERVER"],
        "--model",
        gguf_file(folder),
        "--host",
        "127.0.0.1",
        "--port",
        port,
    ]
    command += ["--ctx-size", CONTEXT_TOKENS, "--parallel", 1, "--threads", 1, "--jinja", "--metrics"]
    with open(folder / "server.log", "w") as log:
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log)
    try:
        while True:
            assert process.poll() is None, f"llama-server ended; see {folder}/server.log"
            try:
                server_counts(address)
                break
            except OSError:
                time.sleep(0.5)
        yield address
    finally:
        process.kill()
        process.wait()


def run(server, folder, model, *options):
    command = [
        *shlex.split(os.environ["WINNOW"]),
        "run",
        PROBLEM,
        "--model",
        model,
        "--base-url",
        f"{server}/v1",
    ]
    command += ["--device", "cpu", "--store", folder, "--max-output-tokens", REPLY_TOKENS, "--json", *options]
    environment = {**os.environ, "OPENAI_API_KEY": "unused", "ANTHROPIC_API_KEY": "unused"}
    done = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, env=environment)
    return done.returncode, json.loads(done.stdout)


@pytest.mark.parametrize("provider", ["chat", "openai", "anthropic"])
def test_a_run_ends_cleanly_with_the_servers_own_token_counts(server, tmp_path, provider):
    read_before, written_before = server_counts(server)
    status, result = run(server, tmp_path, f"{provider}:smollm2", "--max-turns", 2)
    read, written = server_counts(server)

    assert (status, result["ending"], result["turns"]) == (1, "turns", 2), result["error"]
    tokens = result["tokens"]
    print(provider, tokens)
    assert tokens["output"] == written - written_before > 0
    assert tokens["input"] - tokens["cached"] == read - read_before


def test_a_prompt_too_long_for_the_server_is_named_as_the_cause(server, tmp_path):
    (tmp_path / "long.py").write_text("x = 1\n" * CONTEXT_TOKENS)
    status, result = run(server, tmp_path, "chat:smollm2", "--start-from", tmp_path / "long.py")
    assert (status, result["ending"]) == (3, "model_error")
    assert "context size" in result["error"]
