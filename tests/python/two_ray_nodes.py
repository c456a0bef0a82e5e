"""Runs sweep.toml on two Ray nodes, and kills one while it has work. Only for test_ray.py to start."""

import json
import os
import socket
import subprocess
from pathlib import Path

import http_server
import searching
import suite_samples
import winnow
from corpus import BLEND
from sweeping import WINNOW, WRONG, stored_runs, wait_until


def main():
    assert [name for _, name in socket.if_nameindex() if is_up(name)] == ["lo"], "Ray must have no way out"
    import ray
    from ray.cluster_utils import Cluster

    small = {"num_cpus": 1, "object_store_memory": 80 << 20}
    os.environ.pop("OMP_NUM_THREADS", None)  # Only then does Ray set it.
    cluster = Cluster(initialize_head=True, head_node_args={**small, "include_dashboard": False})
    doomed = cluster.add_node(**small)
    here = Path()

    command = [*WINNOW, "sweep", "sweep.toml", "--ray", cluster.address, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as sweep:
        wait_until(lambda: sum(run["turns"] for run in stored_runs(here).values()) >= 4, sweep)
        unfinished = [run for run in stored_runs(here).values() if not run["finished"]]
        cluster.remove_node(doomed, allow_graceful=False)
        output = sweep.communicate()[0]
    assert len(unfinished) > 3, "one node has three agents, so both nodes were in use"
    assert sweep.returncode == 0 and output.startswith(b"{"), (sweep.returncode, output)
    assert json.loads(output)["left"] == 0

    with winnow.Judge(ray=cluster.address, trials=1, draws="own") as judge:
        telling = WRONG + "\nimport os\nprint('threads:', os.environ.get('OMP_NUM_THREADS'))\n"
        results = judge.batch([(BLEND.source, telling), (BLEND.source, "def f(:\n")])
        task = suite_samples.sol_problem(here / "suite")
        of_a_suite = judge.evaluate(task, suite_samples.RETURNING, require_kernel=False, protocol="native")
        hanging = [(BLEND.source, BLEND.candidate("time.sleep(3600)"))]
        (late,) = judge.batch(hanging, deadline=1, return_exceptions=True)
    assert [result.verdict for result in results] == ["incorrect", "build_error"]
    assert "threads: " in results[0].output and "threads: 1\n" not in results[0].output
    assert of_a_suite.correct and of_a_suite.native.passed, of_a_suite.findings
    assert isinstance(late, winnow.DeadlineExceeded)

    check_a_server_for(cluster.address)

    words = [
        searching.write_problem(here),
        "--model",
        searching.write_script(here),
        *map(str, searching.QUICK),
    ]
    words += ["--agents", "1", "--max-kernels", "6", "--tools", "basic", "--store", "searched", "--json"]
    found = json.loads(subprocess.check_output([*WINNOW, "search", *words, "--ray", cluster.address]))
    assert found["kernel_code"] == searching.kernel("0 if 3 == 3 else 5"), "it had to win a contest there"
    ray.shutdown()  # Before its node goes.


def check_a_server_for(address):
    """Its nodes sandbox a client's problem too."""
    secret = Path("secret.txt").absolute()
    secret.write_text("a key")
    with http_server.serving(Path(), "--ray", address, "--trials", 1, "--draws", "own") as server:
        wrong, prying = (
            server.ask("/v1/evaluate", {"problem_code": BLEND.source + more, "kernel_code": WRONG}).json
            for more in ("", f"open({str(secret)!r})\n")
        )
    assert wrong["verdict"] == "incorrect"
    assert "files" in wrong["sandbox"]["missing"] or "PermissionError" in prying["text"], prying


def is_up(interface):
    return bool(subprocess.check_output(["ip", "link", "show", "dev", interface, "up"]))


if __name__ == "__main__":
    main()
