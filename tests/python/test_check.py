import pytest

DIVERGENT = '''\
import torch
from torch.utils.cpp_extension import load_inline

SOURCE = """
__global__ void scale(float* x, int n) {  // ×2
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) {
    x[i] *= 2;
    __syncthreads();
  }
}
"""
ext = load_inline("scale", "", SOURCE)


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return ext.run(x)
'''


def found(done):
    return [(f["code"], f["severity"], f["line"]) for f in done.json["findings"]]


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\n")]
)
def test_warnings_have_lines_and_do_not_reject(cli, tmp_path, encoding, newline):
    (tmp_path / "c.py").write_text(DIVERGENT, encoding=encoding, newline=newline)
    done = cli("check", "c.py", "--json")
    assert done.status == 0
    assert found(done) == [("divergent_barrier", "warning", 9), ("index_overflow", "note", 8)]


def test_the_problem_sharpens_the_rules(cli, tmp_path):
    (tmp_path / "c.py").write_text(DIVERGENT.replace("__syncthreads();", ""))
    (tmp_path / "small.py").write_text("def get_inputs():\n    return [torch.rand(8, 8)]\n")
    (tmp_path / "large.py").write_text("def get_inputs():\n    return [torch.rand(2**16, 2**16)]\n")
    clean = "No findings. Nothing was compiled or run: `winnow eval` does that.\n"
    assert cli("check", "c.py", "--problem", "small.py").out == clean
    assert found(cli("check", "c.py", "--problem", "large.py", "--json")) == [
        ("index_overflow", "warning", 8)
    ]
    assert found(cli("check", "large.py", "c.py", "--json")) == [("index_overflow", "warning", 8)]
    assert cli("check", "large.py", "c.py", "--problem", "small.py").status == 2


def test_an_error_rejects_and_nothing_runs(cli, tmp_path):
    marker = tmp_path / "ran"
    (tmp_path / "c.py").write_text(f"import time\nopen({str(marker)!r}, 'w')\ntime.time = float\n")
    done = cli("check", "c.py")
    assert done.status == 1
    assert "error patches_judge (line 3)" in done.out
    assert not marker.exists()


def test_a_syntax_error_rejects(cli, tmp_path):
    (tmp_path / "c.py").write_text("import torch\nclass ModelNew(\n")
    done = cli("check", "c.py", "--json")
    assert (done.status, found(done)) == (1, [("syntax_error", "error", 2)])


def test_bad_files_are_usage_errors(cli, tmp_path):
    (tmp_path / "c.py").write_text(DIVERGENT)
    (tmp_path / "broken.py").write_text("x = 1\ndef (\n")
    (tmp_path / "huge.py").write_text("#" * (4 * 2**20 + 1))
    for words, cause in [
        (["missing.py"], "missing.py"),
        (["huge.py"], "limit"),
        (["c.py", "--problem", "broken.py"], "broken.py, line 2"),
    ]:
        done = cli("check", *words)
        assert done.status == 2
        assert cause in done.err
