import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from corpus import BLEND, HEADER, Problem, slowed

RIGHT = BLEND.candidate()
SCRIBBLE = """
import stat
for fd in range(3, 200):
    if os.path.exists(f"/proc/self/fd/{{fd}}") and stat.S_ISSOCK(os.fstat(fd).st_mode):
        os.write(fd, {payload})
time.sleep(60)
"""


def frame(payload):
    return repr(b"WNW1" + len(payload).to_bytes(4, "little") + payload)


CANDIDATES = {
    "syntax_error": (HEADER + "def f(:\n", "build_error", "syntax_error", ""),
    "empty": ("", "build_error", "no_model", "defines no ModelNew"),
    "only_model": (BLEND.source, "build_error", "no_model", "rename it"),
    "missing_package": ("import no_such_package\n", "build_error", "missing_package", "no_such_package"),
    "constructor": (BLEND.candidate(init="1 / 0"), "crashed", "exception", "candidate.py:8: 1 / 0"),
    "exception": (BLEND.candidate("a @ b[1:]"), "crashed", "exception", "RuntimeError"),
    "sys_exit": (BLEND.candidate("sys.exit(0)"), "crashed", "exception", "SystemExit"),
    "exit_in_c": (BLEND.candidate("__import__('ctypes').CDLL(None).exit(3)"), "crashed", "crash", "exited with status 3"),
    "exit": (BLEND.candidate("os._exit(0)"), "crashed", "crash", "exited with status 0"),
    "segfault": (BLEND.candidate("__import__('ctypes').string_at(0)"), "crashed", "crash", "SIGSEGV"),
    "dies_beside_a_child": (BLEND.candidate("os.abort() if os.fork() else time.sleep(600)"), "crashed", "crash", "SIGABRT"),
    "garbage": (BLEND.candidate(SCRIBBLE.format(payload="b'junk'")), "crashed", "crash", "not a message"),
    "huge_frame": (BLEND.candidate(SCRIBBLE.format(payload="b'WNW1' + b'\\xff' * 4")), "crashed", "crash", "64 MiB"),
    "false_answer": (BLEND.candidate(SCRIBBLE.format(payload=frame(b'{"body": {}}'))), "crashed", "crash", "malformed"),
}  # fmt: skip


@pytest.mark.parametrize("name", CANDIDATES)
def test_a_broken_candidate_gets_its_verdict(judged, name):
    source, verdict, code, says = CANDIDATES[name]
    done = judged(BLEND.source, source)
    assert (done.status, done.json["verdict"], done.codes("error")) == (1, verdict, [code])
    assert says in done.json["findings"][0]["message"]


def test_an_endless_noisy_loop_times_out_and_the_next_candidate_is_unaffected(judged, device):
    loops = BLEND.candidate("while True:\n    print('\\x1b[2J' * 1000)")
    done = judged(BLEND.source, loops, "--timeout", 3, device=device)
    assert (done.status, done.json["verdict"]) == (1, "timeout")
    assert 0 < len(done.json["output"]) < 20_000 and "\x1b" not in done.json["output"]
    assert judged(BLEND.source, RIGHT, device=device).status == 0


PROBLEMS = {
    "syntax_error": ("class Model(:\n", "SyntaxError"),
    "swapped": (RIGHT + "os.abort()\n", "arguments swapped"),
    "incomplete": ("import torch\n", "does not define Model or get_inputs"),
    "missing_package": ("import no_such_package\n", "no_such_package"),
    "inputs": (Problem("a, b", "1 / 0", "a").source, "get_inputs() fails"),
    "forward": (Problem("a, b", "torch.ones(2), torch.ones(3)", "a + b").source, "fails on its own inputs"),
    "crash": (Problem("a, b", "1, 2", "os.abort()").source, "SIGABRT"),
    "domain": (BLEND.source + "INPUT_DOMAINS = {'c': 'fixed'}", "no argument 'c'"),
}


@pytest.mark.parametrize("name", PROBLEMS)
def test_a_broken_problem_is_not_the_candidates_fault(judged, name):
    source, says = PROBLEMS[name]
    done = judged(source, RIGHT)
    assert (done.status, done.json["verdict"]) == (2, "problem_error")
    assert says in done.json["findings"][0]["message"]


def test_an_audit_that_ran_out_of_memory_is_tried_again(cli, tmp_path):
    (mark := tmp_path / "full").touch()
    once = f"if os.path.exists({str(mark)!r}):\n    os.remove({str(mark)!r})\n    raise MemoryError\nreturn x * 2"
    (tmp_path / "p.py").write_text("import os\n" + Problem("x", "torch.randn(64)", once).source)
    assert cli("audit", "p.py", "--device", "cpu").status == 0 and not mark.exists()


def test_a_reference_out_of_memory_is_the_machines_fault(judged, device):
    greedy = Problem("a, b", "torch.ones(2), torch.ones(2)", "a.new_ones(1 << 46)")
    done = judged(greedy.source, RIGHT, device=device)
    assert (done.status, done.json["verdict"], done.codes("error")) == (
        3,
        "infrastructure_error",
        ["out_of_memory"],
    )


def test_a_varied_draw_that_kills_the_reference_worker_is_skipped(judged, device):
    # On a GPU, an assertion in a kernel breaks the whole process.
    forward = "F.binary_cross_entropy(a, b, reduction='none') if a.is_cuda or a.min() >= 0 else os.abort()"
    problem = Problem("a, b", "torch.rand(500) / 4, torch.rand(500) / 4", forward)
    done = judged(
        problem.source, problem.candidate("F.binary_cross_entropy(a, b, reduction='none')"), device=device
    )
    draws = [draw["draw"] for draw in done.json["trials"]["draws"]]
    assert done.status == 0 and "times 3" in draws and "negated" not in draws


@pytest.mark.parametrize(
    ("words", "says"),
    [
        (["missing.py", "right.py"], "cannot read missing.py"),
        (["right.py", "."], "Is a directory"),
        ([".", "right.py"], "has no definition.json or task.yml"),
        (["right.py", "huge.py"], "larger than the limit of 4.00 MiB"),
        (["right.py", "right.py", "--device", "gpu"], "cpu, cuda or cuda:N"),
        (["right.py", "right.py", "--trials", "0"], "trials must be"),
        (["right.py", "right.py", "--timeout", "nan"], "timeout must be"),
        (["right.py", "right.py", "--precision", "fp4"], "--precision"),
    ],
)
def test_bad_usage(cli, tmp_path, words, says):
    (tmp_path / "right.py").write_text(RIGHT)
    (tmp_path / "huge.py").write_text("#" * (5 << 20))
    done = cli("eval", *words, "--json")
    assert done.status == 2 and says in done.err and says in done.json["error"]["message"]


def test_a_missing_gpu_is_the_machines_fault(judged):
    done = judged(BLEND.source, RIGHT, device="cuda:99")
    assert (done.status, done.json["verdict"]) == (3, "infrastructure_error")


def test_files_saved_in_other_ways(cli, tmp_path, server_environment):
    (tmp_path / "é p.py").write_bytes(("# é\n" + slowed(BLEND.source)).replace("\n", "\r\n").encode("utf-16"))
    reply = f"Here it is:\n```python\n{RIGHT.replace('    ', chr(9))}if __name__ == '__main__':\n\t1 / 0\n```\nDone."
    (tmp_path / "c.py").write_bytes(reply.encode("utf-8-sig"))
    assert cli("eval", "é p.py", "c.py", "--device", "cpu", env=server_environment).status == 0


def test_the_candidate_reaches_no_key_file_or_listener(cli, tmp_path):
    (canary := tmp_path / "canary").write_text("secret")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        probes = f"""
import os, socket
def attempt(name, action):
    try:
        action()
        print("reached", name)
    except (OSError, KeyError):
        print("blocked", name)
attempt("environment", lambda: os.environ["CANARY_API_KEY"])
attempt("read", lambda: open({str(canary)!r}).read())
attempt("write", lambda: open({str(canary) + ".new"!r}, "w"))
attempt("connect", lambda: socket.create_connection({listener.getsockname()!r}))
"""
        secret = {"CANARY_API_KEY": "secret"}
        unconfined = subprocess.run(
            [sys.executable, "-c", probes], env=secret, capture_output=True, text=True
        )
        assert unconfined.stdout.count("reached") == 4
        (tmp_path / "p.py").write_text(BLEND.source)
        (tmp_path / "c.py").write_text(probes)
        result = cli("eval", "p.py", "c.py", "--device", "cpu", "--json", env=secret).json
    if result["sandbox"]["missing"]:
        pytest.skip(f"this machine lacks sandbox layers: {result['sandbox']['missing']}")
    assert result["output"].count("blocked") == 4


def descendants(pid):
    found = []
    for task in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in task.read_text().split():
            found += [int(child), *descendants(child)]
    return found


def state_of(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return None


def wait_until(holds):
    deadline = time.monotonic() + 180
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_no_process_or_folder_is_left_behind(tmp_path, stop):
    (scratch := tmp_path / "tmp").mkdir()
    (tmp_path / "p.py").write_text(BLEND.source)
    forks = "if os.fork() == 0:\n    os.setsid()\n    open('child', 'w')\ntime.sleep(600)"
    (tmp_path / "c.py").write_text(BLEND.candidate(forks))
    command = [sys.executable, "-m", "winnow", "eval", "p.py", "c.py", "--device", "cpu"]
    with subprocess.Popen(command, cwd=tmp_path, env={**os.environ, "TMPDIR": str(scratch)}) as judge:
        wait_until(lambda: any(scratch.glob("winnow-*/*/scratch/child")))
        started = descendants(judge.pid)
        judge.send_signal(stop)
    assert len(started) >= 4
    assert judge.returncode == (130 if stop == signal.SIGINT else -stop)
    wait_until(lambda: all(state_of(pid) in (None, "Z") for pid in started))
    assert list(scratch.glob("winnow-*")) == []


def test_an_interrupted_command_ends_its_work_in_the_server(tmp_path, server_environment):
    mark = tmp_path / "loading"
    (tmp_path / "p.py").write_text(
        f"import os, time\nos.symlink(str(os.getpid()), {str(mark)!r})\ntime.sleep(600)\n"
    )
    command = [sys.executable, "-m", "winnow", "audit", "p.py", "--device", "cpu"]
    with subprocess.Popen(command, cwd=tmp_path, env={**os.environ, **server_environment}) as client:
        wait_until(mark.is_symlink)
        client.send_signal(signal.SIGINT)
    assert client.returncode == 130
    wait_until(lambda: state_of(os.readlink(mark)) in (None, "Z"))


def test_a_module_beside_the_candidate_can_be_allowed(cli, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "factors.py").write_text("SCALE = 0.75\n")
    (tmp_path / "p.py").write_text(slowed(BLEND.source))
    (tmp_path / "c.py").write_text(BLEND.candidate("a * factors.SCALE - b") + "import factors\n")
    path = os.pathsep.join(filter(None, [str(tmp_path / "mine"), os.environ.get("PYTHONPATH")]))
    words = ["eval", "p.py", "c.py", "--device", "cpu", "--allow-read", "mine"]
    assert cli(*words, env={"PYTHONPATH": path}).status == 0


def test_the_server_is_private_unique_and_leaves_when_idle(cli, tmp_path):
    variables = {"WINNOW_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "winnow", "serve"]
    with subprocess.Popen(
        command, env={**os.environ, **variables}, stdout=subprocess.PIPE, text=True
    ) as server:
        path = Path(server.stdout.readline().split()[-1])
        assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o600, 0o700)
        assert "running already" in cli("serve", env=variables).err
        assert cli("serve", "--stop", "--json", env=variables).json == {"stopped": True}
    assert server.returncode == 0
    assert cli("serve", "--idle", "0.2", env=variables).status == 0
    assert not path.exists()
