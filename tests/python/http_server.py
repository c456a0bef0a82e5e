"""A real `winnow serve --http` on loopback, and a plain client for it."""

import contextlib
import http.client
import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from prometheus_client.parser import text_string_to_metric_families

TOKEN = "a-test-token"
QUEUE = 4
# One server for all of these tests, which count on having its queue to themselves.
ONE_SERVER = pytest.mark.xdist_group("http")
HANGS = """import ctypes, time, torch
class ModelNew(torch.nn.Module):
    def forward(self, x):
        ctypes.CDLL(None).prctl(15, b"hanging")  # PR_SET_NAME
        time.sleep(3600)
"""
# As the kernel ends a process when the machine has no memory left.
KILLED = "import os\nos.kill(os.getpid(), 9)\n"


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


def wait_until(condition):
    ends = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < ends, "it never happened"
        time.sleep(0.02)


def _family(pid):
    yield pid
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                yield from _family(child)


@dataclass
class Server:
    process: subprocess.Popen
    url: str
    folder: Path

    def connect(self):
        return http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=600)

    def send(self, path, body=None, *, method=None, headers=None):
        """Gives the open connection. A header that is None is left out."""
        headers = {"Authorization": f"Bearer {TOKEN}", **(headers or {})}
        connection = self.connect()
        connection.request(
            method or ("GET" if body is None else "POST"),
            path,
            json.dumps(body) if isinstance(body, dict | list) else body,
            {name: value for name, value in headers.items() if value is not None},
        )
        return connection

    def ask(self, *arguments, **options):
        return reply_on(self.send(*arguments, **options))

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.ask("/metrics").body.decode())
        samples = [sample for family in families for sample in family.samples if sample.name == name]
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def has_hanging_worker(self):
        """One that has been killed stays a zombie until the next is forked."""
        states = []
        for pid in _family(self.process.pid):
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                states.append(Path(f"/proc/{pid}/stat").read_text().split()[1:3])
        return any(name == "(hanging)" and state != "Z" for name, state in states)

    def wait_until_idle(self):
        wait_until(lambda: self.metric("winnow_tasks") == 0 and not self.has_hanging_worker())


def reply_on(connection):
    with contextlib.closing(connection):
        response = connection.getresponse()
        return Reply(response.status, response.headers, response.read())


@contextlib.contextmanager
def serving(folder, *options, device="cpu", address="127.0.0.1:0"):
    command = [sys.executable, "-m", "winnow", "serve", "--http", address, "--device", device]
    variables = {**os.environ, "WINNOW_TOKEN": TOKEN, "SECRET_OF_THE_SERVER": "1"}
    with subprocess.Popen(
        [*command, *map(str, options)], cwd=folder, env=variables, stdout=subprocess.PIPE
    ) as process:
        try:
            line = process.stdout.readline().decode()
            assert line.startswith("listening on http")
            yield Server(process, line.split()[-1], folder)
        finally:
            process.terminate()
    assert process.returncode == 0
