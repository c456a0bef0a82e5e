import json
import os
import subprocess
import sys
from dataclasses import dataclass

import pytest


@dataclass
class Finished:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def codes(self, severity):
        return [finding["code"] for finding in self.json["findings"] if finding["severity"] == severity]


@pytest.fixture(scope="session", autouse=True)
def build_cache(tmp_path_factory):
    """Keeps the tests out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        folder = tmp_path_factory.mktemp("cache")
        patch.setenv("WINNOW_CACHE_DIR", str(folder))
        patch.setenv("WINNOW_LOCK_DIR", str(tmp_path_factory.mktemp("locks")))
        yield folder


@pytest.fixture
def cli(tmp_path):
    """Runs the real command in an empty folder."""

    def run(*words, env=None, timeout=600, **options):
        done = subprocess.run(
            [sys.executable, "-m", "winnow", *map(str, words)],
            capture_output=True,
            text=True,
            timeout=timeout,
            env={**os.environ, **(env or {})},
            **{"cwd": tmp_path, **options},
        )
        return Finished(done.returncode, done.stdout, done.stderr)

    return run


@pytest.fixture(scope="session")
def server_environment(tmp_path_factory):
    """A command with these variables meets a warm server. Any other runs on its own."""
    # One thread: tests run side by side, and OpenMP crawls when its threads have to share cores.
    variables = {"WINNOW_CACHE_DIR": str(tmp_path_factory.mktemp("server-cache")), "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-m", "winnow", "serve"]
    with subprocess.Popen(command, env={**os.environ, **variables}, stdout=subprocess.PIPE) as server:
        assert server.stdout.readline().startswith(b"listening")
        yield variables
        server.terminate()


@pytest.fixture
def judged(cli, tmp_path, server_environment):
    """`winnow eval --json` on two sources, through the warm server."""

    def run(problem, candidate, *options, device="cpu"):
        (tmp_path / "problem.py").write_text(problem)
        (tmp_path / "candidate.py").write_text(candidate)
        words = ["eval", "problem.py", "candidate.py", "--json", "--device", device, *options]
        return cli(*words, env=server_environment)

    return run


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.param


def pytest_collection_modifyitems(items):
    if not os.path.exists("/dev/nvidiactl"):
        for item in items:
            if item.get_closest_marker("gpu"):
                item.add_marker(pytest.mark.skip(reason="this machine has no CUDA GPU"))
