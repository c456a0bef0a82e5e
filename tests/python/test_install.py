"""Machines unlike the one that builds. scripts/check_install.py tries the installations themselves."""

import os
import ssl
import subprocess
import sys
from pathlib import Path

import pytest
import trustme
from agent_samples import QUICK, write_problem
from model_server import KEY, ModelServer, Status

ROOT = Path(__file__).parents[2]


def test_one_message_names_every_missing_library(tmp_path):
    hidden = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{package}=ON" for package in ("CURL", "SQLite3")]
    command = ["cmake", "-S", ROOT, "-B", tmp_path, f"-DPython_EXECUTABLE={sys.executable}", *hidden]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode != 0
    assert "apt install libcurl4-openssl-dev libsqlite3-dev\n" in done.stderr
    assert "dnf install libcurl-devel sqlite-devel\n" in done.stderr


def test_certificate_authorities_are_found_where_another_distribution_keeps_them(tmp_path):
    in_own_mounts = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*in_own_mounts, "true"]).returncode != 0:
        pytest.skip("this user cannot make a mount namespace")
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    (tmp_path / "ssl").mkdir()
    authority.cert_pem.write_to_path(tmp_path / "ssl" / "ca-bundle.pem")  # As on openSUSE.
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("SSL_", "CURL_"))}
    with ModelServer("chat", [Status(403)], tls) as server:
        words = [sys.executable, "-m", "winnow", "run", write_problem(tmp_path), *server.options, *QUICK]
        script = ["sh", "-c", 'mount --bind ssl /etc/ssl && exec "$@"', "sh", *map(str, words)]
        subprocess.run([*in_own_mounts, *script], cwd=tmp_path, env=variables | {"OPENAI_API_KEY": KEY})
    assert len(server.requests) == 1
