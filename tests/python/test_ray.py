import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from sweeping import assert_each_cell_once, write_sweep

# Ray asks cloud metadata addresses who it is. So it gets a network with nothing in it, and its processes end
# with their namespace.
ISOLATED = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
WITH_LOOPBACK = ["sh", "-c", 'ip link set lo up && "$@"; exit $?', "sh"]
RAY_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    # For a busy machine.
    "RAY_enable_worker_prestart": "0",
    "RAY_raylet_start_wait_time_s": "300",
    "RAY_agent_register_timeout_ms": "300000",
    "RAY_worker_register_timeout_seconds": "300",
}


@pytest.mark.slow
def test_a_sweep_outlives_a_node(tmp_path):
    if importlib.util.find_spec("ray") is None:
        pytest.skip("Ray is not installed")
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, *WITH_LOOPBACK, "true"]).returncode != 0:
        pytest.skip("Ray may start only in a network namespace with no route out, and none can be made here")
    write_sweep(tmp_path, ["wrong"], repeats=8, delay=0.2)
    with tempfile.TemporaryDirectory(dir="/tmp") as home:  # Short, because Ray's sockets are in it.
        environment = {**os.environ, **RAY_SETTINGS, "HOME": home, "RAY_TMPDIR": home}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)  # A dozen processes import Ray.
        command = [*ISOLATED, *WITH_LOOPBACK, sys.executable, Path(__file__).with_name("two_ray_nodes.py")]
        subprocess.run(command, cwd=tmp_path, env=environment, check=True, timeout=900)
    assert_each_cell_once(tmp_path, ["wrong"], 8)
