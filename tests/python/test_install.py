"""Building where packages are missing. scripts/check_install.py tries the installations themselves."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_one_message_names_every_missing_library(tmp_path):
    hidden = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{package}=ON" for package in ("CURL", "SQLite3")]
    command = ["cmake", "-S", ROOT, "-B", tmp_path, f"-DPython_EXECUTABLE={sys.executable}", *hidden]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode != 0
    assert "apt install libcurl4-openssl-dev libsqlite3-dev\n" in done.stderr
    assert "dnf install libcurl-devel sqlite-devel\n" in done.stderr
