"""`winnow run` against each provider's API, over real HTTP."""

import json
import ssl

import pytest
import trustme
from agent_samples import QUICK, RIGHT, WRONG, write_problem
from model_apis import APIS, USAGE, Reply, fits
from model_server import KEY, BrokenStream, ModelServer, Raw, Stall, Status

KEYS = {"OPENAI_API_KEY": KEY, "ANTHROPIC_API_KEY": KEY}
MEND = {"kernel_id": "k1", "edits": [{"old": "FACTOR = 3", "new": "FACTOR = 2"}]}
NOW = {"Retry-After": "0"}


def test_the_request_check_refuses_what_the_api_would():
    good = {"model": "m", "messages": [{"role": "user", "content": "x"}]}
    assert fits(good, APIS["chat"].request_type)
    for bad in ({"extra": 1}, {"messages": [{"role": "tool", "content": "x"}]}, {"temperature": "1"}):
        assert not fits(good | bad, APIS["chat"].request_type)


@pytest.mark.parametrize("provider", APIS)
def test_a_run_outlasts_every_fault_and_loses_nothing(cli, tmp_path, provider):
    api = APIS[provider]
    first = Reply(
        "Let me see.", [("get_gpu_specs", {}), ("run_correctness", {"kernel_code": WRONG})], "Think."
    )
    with ModelServer(provider, []) as server:
        # Neither a bad key nor a spent quota is tried again.
        server.steps = [Status(401, {"error": {"message": f"wrong key {KEY}"}})]
        options = [
            *server.options,
            *QUICK,
            "--reasoning-effort",
            "high",
            "--price-input",
            1,
            "--price-output",
            5,
        ]
        refused = cli("run", write_problem(tmp_path), *options, "--json", env=KEYS)
        assert (refused.status, refused.json["outcome"]) == (3, "infrastructure_error")
        assert "HTTP 401: wrong key [key]" in refused.err

        server.steps = [
            Status(429, {"error": {"message": "slow down"}}, {"Retry-After": "0.3"}),
            Status(500, "<html>", NOW),
            Reply(reasoning="Only thoughts."),
            BrokenStream(first),
            BrokenStream(first, api.stream_error),
            Reply(calls=[("run_correctness", '{"kernel_code": "imp')], reasoning="Long.", cut_off=True),
            Raw(b'{"choices": 1, "content": 1, "output": 1}'),
            Raw(b"\xff not JSON"),
            Reply(calls=[("no.such tool", {})]),
            Status(*api.quota),
        ]
        spent = cli("run", "--resume", 1, "--json", env=KEYS)
        assert (spent.status, spent.json["turns"], server.steps) == (3, 3, [])
        assert "retry 1 of 8 in 0.3 s" in spent.err
        assert all(words in json.dumps(server.requests[-1]) for words in ("was empty", "cut off", "no tool"))

        server.steps = [Stall(), Status(*api.quota)]
        assert "silent for 2 s" in cli("run", "--resume", 1, "--request-timeout", 2, env=KEYS).err

        server.steps = [first, Status(*api.full), Reply(calls=[("submit_kernel", MEND)])]
        done = cli("run", "--resume", 1, "--no-stream", "--request-timeout", 300, "--json", env=KEYS)

    run = done.json
    assert (done.status, run["outcome"], run["kernel_code"], run["truncated"]) == (0, "correct", RIGHT, True)
    assert (run["level"], run["variant"], run["turns"], run["tool_calls"]) == (1, "popcorn", 5, 5)
    assert run["tokens"] == {kind: 5 * count for kind, count in USAGE.items()}
    assert run["cost_usd"] == pytest.approx(5 * (100 + 5 * 20) / 1e6)
    assert "k1: incorrect" in json.dumps(server.requests[-1])
    stored = b"".join(path.read_bytes() for path in (tmp_path / ".winnow").rglob("*") if path.is_file())
    assert b"Let me see." in stored
    assert KEY.encode() not in stored
    assert KEY not in refused.out + refused.err


def test_tls_proxies_refused_fields_and_the_size_limit(cli, tmp_path):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    unsupported = Status(400, {"error": {"message": "unsupported", "param": "max_tokens"}})

    with ModelServer("chat", [unsupported, Reply("Hello."), Status(403)], tls) as server:
        options = [*server.options, *QUICK, "--max-output-tokens", 50]
        untrusted = cli("run", write_problem(tmp_path), *options, env=KEYS)
        assert (untrusted.status, server.requests) == (3, [])
        assert "CURL_CA_BUNDLE" in untrusted.err
        cli("run", "--resume", 1, env={**KEYS, "CURL_CA_BUNDLE": str(tmp_path / "ca.pem")})
    assert [request.get("max_completion_tokens") for request in server.requests] == [None, 50, 50]

    with ModelServer("chat", []) as origin, ModelServer("chat", [Raw(b" " * (65 << 20))]) as proxy:
        environment = {**KEYS, "http_proxy": proxy.url.removesuffix("/v1"), "no_proxy": "", "NO_PROXY": ""}
        flooded = cli("run", "--resume", 1, "--base-url", origin.url, env=environment)
    assert proxy.targets == [f"{origin.url}/chat/completions"]
    assert "larger than the limit of 64 MiB" in flooded.err
