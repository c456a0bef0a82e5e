"""How published kernels build: with an architecture list, CUTLASS, the driver, and folders of another machine."""

import ctypes
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec

import pytest
import torch.utils.cpp_extension
from building import BuildFailed, installed, needs_nvcc
from winnow.worker.sandboxed import extensions, standalone_build

WGMMA = '__global__ void fence() { asm volatile("wgmma.fence.sync.aligned;"); }'
ANSWER = 'extern "C" int answer() { return ANSWER; }'


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """The rest of tmp_path is then foreign to the candidate, as in a worker."""
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.chdir(folder)
    for name in ("TORCH_CUDA_ARCH_LIST", "CUTLASS_DIR", "CUTLASS_PATH"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setitem(sys.modules, "cutlass_library", None)
    return folder


@pytest.fixture
def worker(tmp_path, scratch):
    with installed(tmp_path, architecture=90) as worker:
        yield worker


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path.parent


def make_cutlass(root, answer):
    write(root / "include/cutlass/cutlass.h", "#include <cute/layout.hpp>")
    write(root / "include/cute/layout.hpp", f"#define CUTE_ANSWER {answer}")
    write(root / "tools/util/include/cutlass/util/answer.h", "#define ANSWER CUTE_ANSWER")
    return root


def build(worker, cpp="", cuda=None, **options):
    return worker.load_inline("a", cpp, cuda, is_python_module=False, no_implicit_headers=True, **options)


def answer(worker, *headers, **options):
    source = "".join(f"#include <{header}>\n" for header in headers) + ANSWER
    return ctypes.CDLL(build(worker, source, **options)).answer()


def cutlass_answer(worker, **options):
    return answer(worker, "cutlass/cutlass.h", "cutlass/util/answer.h", **options)


@needs_nvcc
def test_wgmma_builds_once_the_arch_list_asks_for_it(worker, monkeypatch):
    with pytest.raises(BuildFailed, match="need -gencode=arch=compute_90a,code=sm_90a"):
        build(worker, cuda=WGMMA)
    monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", "8.0;9.0a")
    build(worker, cuda=WGMMA)
    assert "fence" in worker.last["remarks"]


@needs_nvcc
def test_without_a_gpu_the_users_arch_list_gets_the_compilers_word(worker, monkeypatch):
    worker.architecture = 0
    monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", "8.0;9.0a")
    with pytest.raises(
        BuildFailed, match=r"(?s)it compiles for sm_90.*the device is the CPU.*fence.*registers"
    ):
        build(worker, cuda=WGMMA)
    with pytest.raises(BuildFailed, match='"missing" is undefined'):
        build(worker, cuda="__global__ void f() { missing(); }")
    monkeypatch.delenv("TORCH_CUDA_ARCH_LIST")  # Now only the request has it.
    assert "To only compile it here" in standalone_build.build(worker.request, worker.inbox)["message"]


@needs_nvcc
def test_cuda_that_was_only_compiled_is_no_compile_error(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", "9.0a")
    (kernel := tmp_path / "kernel.py").write_text(
        f"from torch.utils.cpp_extension import load_inline\nload_inline('a', '', {WGMMA!r})\nModelNew = None\n"
    )
    done = cli("eval", "softmax", kernel, "--device", "cpu", "--fit-mb", 64, "--json")
    assert (done.json["verdict"], done.codes("error")) == ("build_error", ["missing_hardware"])


@needs_nvcc
def test_cuda_is_disassembled_without_a_gpu_and_that_is_no_try(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", "9.0a")
    source = "__global__ void chase(int* x) { x[0] = x[x[1]]; }"
    (kernel := tmp_path / "kernel.py").write_text(
        f"from torch.utils.cpp_extension import load_inline\nload_inline('a', '', {source!r})\nModelNew = None\n"
    )
    done = cli("profile", "softmax", kernel, "--disassemble", "--device", "cpu", "--store", "kept", "--json")
    (listed,) = done.json["kernels"]
    assert (done.status, done.codes("note")) == (0, ["missing_hardware"])
    assert (listed["load_bits"], listed["late_loads"]) == ({"32": 2}, 1) and "LDG" in listed["sass"]
    assert "kernel_id" not in done.json


def test_a_list_without_the_gpu_is_blamed_on_whoever_set_it(worker, monkeypatch):
    monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", "8.0")
    with pytest.raises(BuildFailed, match=r"TORCH_CUDA_ARCH_LIST is '8\.0'"):
        build(worker, cuda=WGMMA)
    assert worker.last["blame"] == "machine"
    monkeypatch.delenv("TORCH_CUDA_ARCH_LIST")  # Now only the request has it.
    assert standalone_build.build(worker.request, worker.inbox, architecture=90)["blame"] == "candidate"


def test_cutlass_comes_from_the_candidate_or_the_variable_or_the_package(
    worker, tmp_path, scratch, monkeypatch
):
    write(tmp_path / "packages/cutlass_library/__init__.py", "raise AssertionError('imported')")
    make_cutlass(tmp_path / "packages/cutlass_library/source", 1)
    monkeypatch.delitem(sys.modules, "cutlass_library")
    monkeypatch.syspath_prepend(tmp_path / "packages")
    assert cutlass_answer(worker, extra_include_paths=["/no/such/cutlass/include"]) == 1
    monkeypatch.setenv("CUTLASS_DIR", str(make_cutlass(tmp_path / "checkout", 2)))
    assert cutlass_answer(worker) == 2
    assert cutlass_answer(worker, extra_include_paths=[str(make_cutlass(scratch, 3) / "include")]) == 3


def test_headers_behind_a_link_do_not_travel(worker, tmp_path, scratch, monkeypatch):
    monkeypatch.setenv("CUTLASS_DIR", str(make_cutlass(tmp_path / "checkout", 2)))
    (scratch / "cutlass").symlink_to(tmp_path / "checkout")
    assert cutlass_answer(worker, extra_include_paths=[str(scratch / "cutlass/include")]) == 2
    assert worker.request["headers"] == []


def test_only_the_headers_of_a_checkout_are_opened(worker, tmp_path, monkeypatch):
    monkeypatch.setenv("CUTLASS_DIR", str(checkout := make_cutlass(tmp_path / "checkout", 2)))
    write(checkout / "private.h", "")
    with pytest.raises(BuildFailed, match="Permission denied"):
        answer(worker, "cutlass/cutlass.h", checkout / "private.h")


@pytest.mark.parametrize("mode", ["auto", "stock"])
def test_without_cutlass_a_package_is_missing(worker, mode):
    worker.mode = mode
    with pytest.raises(BuildFailed, match=r"cutlass/cutlass\.h: No such file"):
        cutlass_answer(worker)
    assert worker.last["blame"] == "package"
    assert "pip install nvidia-cutlass" in worker.last["remedy"]


def test_a_closed_folder_is_skipped_like_a_missing_one(worker, tmp_path):
    closed = write(tmp_path / "closed/stddef.h", "#error")
    write(closed / "own.h", "")
    write(closed / "libm.so", "")
    for options in (
        {"extra_include_paths": [str(closed)]},
        {"extra_cflags": [f"-I{closed}", f"-isystem {closed}", "-iquote", str(closed)]},
        {"extra_ldflags": [f"-L{closed}", "-lm"]},
    ):
        options["extra_cflags"] = [*options.get("extra_cflags", []), "-I", "-DANSWER=4"]
        assert answer(worker, "stddef.h", **options) == 4
    with pytest.raises(BuildFailed, match=f"closed to the compiler's sandbox: {closed}"):
        answer(worker, "own.h", extra_include_paths=[str(closed)])


def test_the_headers_of_a_package_are_open_wherever_it_is_installed(tmp_path, scratch, monkeypatch):
    headers = write(tmp_path / "site/some_package/include/own.h", "#define ANSWER 5")
    write(tmp_path / "site/some_package-1.dist-info/METADATA", "")
    monkeypatch.syspath_prepend(tmp_path / "site")
    with installed(tmp_path, architecture=90) as worker:
        assert answer(worker, "own.h", extra_include_paths=[str(headers)]) == 5


@needs_nvcc
def test_nvccs_own_spellings_of_folders(worker, tmp_path, scratch, monkeypatch):
    closed = write(tmp_path / "closed/cuda_runtime.h", "#error")
    own = write(scratch / "own/own.h", "static_assert(ADDED == 1);")
    monkeypatch.setenv("NVCC_APPEND_FLAGS", "-DADDED=1")
    flags = [f"--include-path={closed},{own}", "-Xcompiler", "-I/usr/include"]
    build(worker, cuda='#include "own.h"', extra_cuda_cflags=flags)
    assert "-DADDED=1" in worker.request["cuda_cflags"]


def test_own_headers_are_found_through_flags_and_variables(worker, scratch, monkeypatch):
    own = write(scratch / "own/answer.h", "#define ANSWER 5")
    assert answer(worker, "answer.h", extra_cflags=[f"-I{own}"]) == 5
    monkeypatch.setenv("CPATH", str(own))
    assert answer(worker, "answer.h") == 5
    assert [header["name"] for header in worker.request["headers"]] == ["answer.h"]


def test_a_failed_source_ends_the_work_on_the_others(worker, scratch):
    write(scratch / "wrong.cpp", "int f() { return }")
    write(scratch / "endless.cpp", "")
    wrapper = 'case "$*" in *endless*) sleep infinity;; esac; exec "$0" "$@"'
    flags = ["-wrapper", shlex.quote(f"/bin/sh,-c,{wrapper}")]
    with pytest.raises(BuildFailed, match=r"wrong\.cpp:1: error"):
        torch.utils.cpp_extension.load("a", ["wrong.cpp", "endless.cpp"], extra_cflags=flags)


def test_the_driver_is_linked_without_a_file_to_link_with(tmp_path):
    source = 'extern "C" int cuAnswer();\nextern "C" int answer() { return cuAnswer(); }'
    lists = {key: [] for key in ("headers", "cflags", "cuda_cflags", "include_paths")}
    request = {"name": "a", "sources": [{"name": "main.cpp", "text": source}], "with_cuda": False, **lists}
    library = standalone_build.build({**request, "ldflags": ["-lcuda"]}, tmp_path)["library"]
    driver = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "libcuda.so.1"]
    subprocess.run(driver, input="int cuAnswer() { return 6; }", text=True, check=True)
    call = f"import ctypes; print(ctypes.CDLL({library!r}).answer())"
    folders = [str(tmp_path), standalone_build.describe_torch()["library_path"]]
    environment = {**os.environ, "LD_LIBRARY_PATH": os.pathsep.join(folders)}
    assert subprocess.check_output([sys.executable, "-c", call], env=environment) == b"6\n"


def use_compiler(monkeypatch, path, script):
    write(path, "#!/bin/sh\n" + script.replace("g++", shutil.which("g++")))
    path.chmod(0o755)
    monkeypatch.setenv("CXX", str(path))


def test_a_compiler_may_keep_its_parts_in_any_prefix(worker, tmp_path, monkeypatch):
    """As conda's does with the C library's headers, and Spack's with the assembler and its libraries."""
    headers = write(tmp_path / "libc/headers/answer.h", "#define ANSWER 7")
    write(tmp_path / "libc/private.h", "")
    for folder in ("zlib", "binutils"):
        (tmp_path / folder).mkdir()
    for source, flags in {
        f'const char* real = "{shutil.which("as")}";': "-shared -fPIC -o zlib/libreal.so",
        "extern char* real; int execv(); int main(int n, char** words) { execv(real, words); }": (
            f"-o binutils/as -Lzlib -lreal -Wl,-rpath,{tmp_path}/zlib"
        ),
    }.items():
        subprocess.run(
            ["cc", "-w", "-std=gnu11", "-xc", "-", *flags.split()],
            input=source.encode(),
            cwd=tmp_path,
            check=True,
        )
    use_compiler(
        monkeypatch, tmp_path / "gcc/bin/c++", f'exec g++ -isystem {headers} -B{tmp_path}/binutils "$@"'
    )
    assert answer(worker, "answer.h") == 7
    with pytest.raises(BuildFailed, match="Permission denied"):
        answer(worker, tmp_path / "libc/private.h")


def test_the_quick_linker_of_another_toolchain_is_not_used(worker, tmp_path, monkeypatch):
    (gold := write(tmp_path / "bin/ld.gold", "#!/bin/sh\nexit 1") / "ld.gold").chmod(0o755)
    monkeypatch.setenv("PATH", f"{gold.parent}:{os.environ['PATH']}")
    assert answer(worker, extra_cflags=["-DANSWER=8"]) == 8


@pytest.mark.parametrize("mode", ["auto", "fast", "stock"])
def test_a_toolchain_that_fails_in_the_sandbox_blames_no_candidate(worker, tmp_path, monkeypatch, mode):
    closed = write(tmp_path / "closed/site.h", "") / "site.h"
    use_compiler(monkeypatch, tmp_path / "gcc/bin/c++", f'exec g++ -include {closed} -Wfatal-errors "$@"')
    monkeypatch.setenv("WINNOW_CACHE_DIR", str(tmp_path / "cache"))
    worker.mode = mode
    with pytest.raises(BuildFailed, match=r"known good C\+\+ kernel.*site\.h: Permission denied"):
        build(worker, "int right() { return 1; }")
    assert worker.last["blame"] == "machine"
    assert not (tmp_path / "cache").exists(), "nothing of the fault may outlast it"


def test_that_the_toolchain_works_is_found_out_once_and_only_after_a_failure(worker, tmp_path, monkeypatch):
    monkeypatch.setenv("WINNOW_CACHE_DIR", str(cache := tmp_path / "cache"))

    def entries():
        return {path: path.stat().st_ino for path in cache.glob("builds/*/*")}

    build(worker, "int right() { return 1; }")
    seen = [entries()]
    for mistake in ("int f() { return }", "int g() { return }"):
        with pytest.raises(BuildFailed):
            build(worker, mistake)
        assert worker.last["blame"] == "candidate"
        seen.append(entries())
    assert (len(seen[0]), len(seen[1])) == (1, 2) and seen[2] == seen[1]


def test_a_compiler_newer_than_pythons_cxx_library_blames_no_candidate(worker, tmp_path, monkeypatch):
    (older := tmp_path / "libstdc++.so.6").write_bytes(b"\0GLIBCXX_3.4\0CXXABI_1.3\0")
    assert os.path.exists(extensions.describe_torch()["cxx_runtime"])
    monkeypatch.setattr(extensions, "_cxx_runtime", lambda: str(older))
    build(worker, 'const char* forged = "GLIBCXX_3.4.999";')
    with pytest.raises(BuildFailed, match=r"needs (GLIBCXX|CXXABI)_[\d.]+, .* LD_LIBRARY_PATH"):
        build(worker, "#include <random>\nunsigned draw() { return std::random_device()(); }")
    assert worker.last["blame"] == "machine"


@pytest.mark.skipif(find_spec("cutlass_library") is not None, reason="nvidia-cutlass is installed")
def test_the_verdict_names_the_missing_package(cli, tmp_path):
    (tmp_path / "c.py").write_text(
        "from torch.utils.cpp_extension import load_inline\nload_inline('a', '#include <cute/tensor.hpp>')"
    )
    without = {"CUTLASS_DIR": "", "CUTLASS_PATH": ""}
    done = cli("eval", "softmax", "c.py", "--device", "cpu", "--json", env=without)
    assert (done.status, done.codes("error")) == (1, ["missing_package"])
    assert "pip install nvidia-cutlass" in done.json["findings"][0]["remedy"]
