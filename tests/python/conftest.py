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


@pytest.fixture(scope="session", autouse=True)
def build_cache(tmp_path_factory):
    """Keeps the tests out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        folder = tmp_path_factory.mktemp("cache")
        patch.setenv("WINNOW_CACHE_DIR", str(folder))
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


def pytest_collection_modifyitems(items):
    if not os.path.exists("/dev/nvidiactl"):
        for item in items:
            if item.get_closest_marker("gpu"):
                item.add_marker(pytest.mark.skip(reason="this machine has no CUDA GPU"))
