"""What Triton does once for all candidates. It compiles for a named GPU, so these need none."""

import json
from pathlib import Path

import pytest
import winnow
from corpus import BLEND

pytest.importorskip("triton.knobs")

DRIVER_STUB = Path("/usr/local/cuda/lib64/stubs/libcuda.so")
HEAD = """
import json, subprocess, sys
facts = {"preloaded": "triton" in sys.modules, "compilers": 0}
check_call = subprocess.check_call
def counting(*arguments, **options):
    facts["compilers"] += 1
    return check_call(*arguments, **options)
vars(subprocess).update(check_call=counting)
"""
KERNEL = """
import triton, triton.language as tl
@triton.jit
def total(x, out, BLOCK: tl.constexpr):
    tl.store(out, tl.sum(tl.load(x + tl.arange(0, BLOCK)), 0))
"""
COMPILES = """
from triton.backends.compiler import GPUTarget
from triton.runtime.cache import triton_key
facts["has_key"] = triton_key.cache_info().currsize == 1
source = triton.compiler.ASTSource(total, {"x": "*fp32", "out": "*fp32", "BLOCK": "constexpr"}, {"BLOCK": 64})
facts["cubin"] = len(triton.compile(source, target=GPUTarget("cuda", 90, 32)).asm["cubin"]) > 0
"""
MODULE = """
import triton
from triton.runtime.build import compile_module_from_src
code = '''#include <Python.h>
static struct PyModuleDef definition = {{PyModuleDef_HEAD_INIT, "stub", NULL, -1, NULL}};
PyMODINIT_FUNC PyInit_stub(void) {{
  PyObject* module = PyModule_Create(&definition);
  PyModule_AddIntConstant(module, "number", {number});
  return module;
}}'''
module = compile_module_from_src(code, "stub", libraries={libraries})
facts["number"] = module.number
"""


@pytest.fixture(scope="module")
def judge():
    with winnow.Judge(device="cpu", trials=1, draws="own", require_kernel=False) as made:
        yield made


def judged(judge, code):
    candidate = BLEND.candidate() + HEAD + code + "\nprint(json.dumps(facts))\n"
    return judge.evaluate(BLEND.source, candidate)


def facts_of(judge, code):
    result = judged(judge, code)
    assert result.correct, result.findings
    return json.loads(result.output.splitlines()[-1])


def test_later_candidates_are_born_with_the_compiler_and_its_key(judge):
    facts_of(judge, KERNEL)
    facts = facts_of(judge, KERNEL + COMPILES)
    assert facts["preloaded"] and facts["has_key"] and facts["cubin"]


def test_the_interpreter_can_still_be_chosen(judge):
    facts_of(judge, KERNEL)
    chooses = "import os\nos.environ['TRITON_INTERPRET'] = '1'\n"
    runs = "out = torch.zeros(1)\ntotal[(1,)](torch.ones(64), out, 64)\nfacts['total'] = out.item()\n"
    assert facts_of(judge, chooses + KERNEL + runs)["total"] == 64


def test_the_judge_builds_stubs_and_each_source_gets_its_own(judge):
    for number in (1, 2, 1):
        facts = facts_of(judge, MODULE.format(number=number, libraries=[]))
        assert (facts["number"], facts["compilers"]) == (number, 0)
    assert judged(judge, MODULE.format(number=1, libraries=[])).build.path == "none"


def test_what_the_judge_does_not_build_is_left_to_triton(judge):
    facts = facts_of(judge, MODULE.format(number=3, libraries=["m"]))
    assert (facts["number"], facts["compilers"]) == (3, 1)
    broken = judged(judge, MODULE.format(number="undeclared", libraries=[]))
    assert not broken.correct and "undeclared" in broken.output


@pytest.mark.skipif(not DRIVER_STUB.exists(), reason="the CUDA toolkit's stand-in for the driver is missing")
def test_tritons_real_driver_and_launcher_build_and_load(judge):
    code = f"""
import ctypes, pathlib, triton
from triton.backends.nvidia import driver
from triton.runtime.build import compile_module_from_src
ctypes.CDLL({str(DRIVER_STUB)!r})
def build(text, name):
    return compile_module_from_src(text, name, [], driver.include_dirs, driver.libraries)
utilities = build(pathlib.Path(driver.dirname, "driver.c").read_text(), "cuda_utils")
facts["loads"] = callable(utilities.load_binary)
if hasattr(driver, "make_launcher"):
    text = driver.make_launcher({{}}, {{"x": "*fp32", "n": "i32"}}, None)
    facts["loads"] &= callable(build(text, "__triton_launcher").launch)
"""
    facts = facts_of(judge, code)
    assert (facts["loads"], facts["compilers"]) == (True, 0)
