import contextlib
import fcntl
import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
import zlib
from dataclasses import dataclass
from pathlib import Path

import pytest
from corpus import slowed

HAS_GPU = os.path.exists("/dev/nvidiactl")
# On a GPU, tests run in lanes, each with a server and a device lock, so that a timing holds up only its own lane.
# There are few, since each server keeps an idle share of the GPU's memory. Those marked quiet come last, in one lane.
LANES = 3
NOISE = pytest.StashKey()


def pytest_addoption(parser):
    parser.addoption(
        "--gpu", action="store_true", help="runs only the tests marked gpu, and fails without one"
    )


def shared_folder():
    """Of all of pytest's workers."""
    return Path(os.environ["WINNOW_CACHE_DIR"]).parent


def server_variables(name):
    """A command meets only a server whose workers have its own environment. TZ counts, and changes nothing."""
    return {"TZ": f"<{name}>0"}


@contextlib.contextmanager
def serving(name, **variables):
    command = [sys.executable, "-m", "winnow", "serve", "--idle", "3600"]
    environment = os.environ | server_variables(name) | variables
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout.readline().startswith(b"listening")
            yield server_variables(name)
        finally:
            server.terminate()


def lane_variables(lane):
    return server_variables(f"gpu{lane}") | {"WINNOW_LOCK_DIR": f"{shared_folder()}/locks{lane}"}


def lane_of(config):
    is_noisy = NOISE in config.stash and not config.stash[NOISE].closed
    return int(config.workerinput["workerid"].removeprefix("gw")) % LANES if is_noisy else 0


def pytest_configure(config):
    """The first process sets the scene, and xdist's workers inherit its environment."""
    if hasattr(config, "workerinput"):
        if config.option.gpu:
            config.stash[NOISE] = noise = (shared_folder() / "noise").open("a")
            fcntl.flock(noise, fcntl.LOCK_SH)
        else:  # No test needs quiet, so one worker's timing need not hold up the others.
            os.environ["WINNOW_LOCK_DIR"] += config.workerinput["workerid"]
        return
    if config.option.gpu and not HAS_GPU:
        raise pytest.UsageError("the GPU tests cannot run: this machine has no CUDA GPU")
    scene = contextlib.ExitStack()
    config.add_cleanup(scene.close)
    folder = scene.enter_context(tempfile.TemporaryDirectory(prefix="tests-of-winnow-"))
    os.environ.update(WINNOW_CACHE_DIR=f"{folder}/cache", WINNOW_LOCK_DIR=f"{folder}/locks")
    # Tests run side by side, and OpenMP crawls when its threads have to share cores.
    os.environ["OMP_NUM_THREADS"] = "1"
    if config.option.gpu:
        os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # Each worker would start a pool for all cores.
        for lane in range(LANES):
            scene.enter_context(serving(f"gpu{lane}", **lane_variables(lane)))


def seed_by(name):
    """Weights and inputs must not depend on what a worker ran before, nor be alike in a test and its fixture."""
    if torch := sys.modules.get("torch"):
        torch.manual_seed(zlib.crc32(name.encode()))


@pytest.hookimpl(tryfirst=True)
def pytest_fixture_setup(fixturedef):
    seed_by(fixturedef.argname)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_call(item):
    seed_by(item.originalname)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    noise = item.config.stash.get(NOISE, None)
    if noise and not noise.closed and item.get_closest_marker("quiet"):
        with noise:  # This gives up the worker's own share first, and then waits for the others'.
            fcntl.flock(noise, fcntl.LOCK_UN)
            fcntl.flock(noise, fcntl.LOCK_EX)
    if item.config.option.gpu:
        os.environ["WINNOW_LOCK_DIR"] = lane_variables(lane_of(item.config))["WINNOW_LOCK_DIR"]


def pytest_sessionfinish(session):
    if noise := session.config.stash.get(NOISE, None):
        noise.close()


def has_gpu_tests(path):
    """By its text, because importing the other files takes packages that a GPU machine may lack."""
    return bool(re.search(r"mark\.gpu|def test_\w+\([^)]*\bdevice\b", path.read_text()))


def pytest_ignore_collect(collection_path, config):
    if config.option.gpu and collection_path.match("test_*.py") and not has_gpu_tests(collection_path):
        return True
    return None


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    on_gpu = [item for item in items if item.get_closest_marker("gpu")]
    for path in {item.path for item in on_gpu}:
        assert has_gpu_tests(path), f"--gpu would overlook {path}"
    if config.option.gpu:
        config.hook.pytest_deselected(items=[item for item in items if not item.get_closest_marker("gpu")])
        items[:] = on_gpu
    elif not HAS_GPU:
        for item in on_gpu:
            item.add_marker(pytest.mark.skip(reason="this machine has no CUDA GPU"))
    # Slow ones first, so that no worker is left alone with one at the end.
    items.sort(key=lambda item: not item.get_closest_marker("slow"))
    if config.option.gpu:
        items.sort(key=lambda item: bool(item.get_closest_marker("quiet")))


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
def own_server():
    with serving(f"pid{os.getpid()}") as variables:
        yield variables


@pytest.fixture
def server_environment(request):
    """A command with these variables meets a warm server. Any other runs on its own."""
    if request.config.option.gpu:
        return lane_variables(lane_of(request.config))
    return request.getfixturevalue("own_server")


@pytest.fixture(scope="session")
def _http_server(tmp_path_factory):
    import http_server

    limits = ["--queue", http_server.QUEUE, "--max-request-mb", 5, "--timeout", 600]
    options = ["--trials", 1, "--draws", "own", "--allow-origin", "https://trainer.example"]
    with http_server.serving(tmp_path_factory.mktemp("server"), *limits, *options) as server:
        yield server


@pytest.fixture
def remote(_http_server, monkeypatch):
    """An idle `winnow serve --http`, whose token commands and judges find."""
    import http_server

    monkeypatch.setenv("WINNOW_TOKEN", http_server.TOKEN)
    _http_server.wait_until_idle()
    return _http_server


def lasting_file(problem):
    """The same path for the same text, so that a server finds the problem warm in the next test."""
    folder = shared_folder() / hashlib.sha256(problem.encode()).hexdigest()[:16]
    folder.mkdir(exist_ok=True)
    (draft := folder / str(os.getpid())).write_text(problem)
    return draft.replace(folder / "problem.py")


@pytest.fixture
def judged(cli, tmp_path, server_environment):
    """`winnow eval --json` through the warm server. A problem that is a path is judged just as it is."""

    def run(problem, candidate, *options, device="cpu"):
        (tmp_path / "candidate.py").write_text(candidate)
        if device == "cpu" and isinstance(problem, str) and "class Model(" in problem:
            problem = slowed(problem)
        path = lasting_file(problem) if isinstance(problem, str) else problem
        return cli(
            "eval", path, "candidate.py", "--json", "--device", device, *options, env=server_environment
        )

    return run


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.param


@pytest.fixture
def gives_memory_back():
    """PyTorch would keep a test's gigabytes from the other workers."""
    import torch

    yield
    torch.cuda.empty_cache()
