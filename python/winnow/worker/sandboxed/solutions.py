"""Loads a candidate for a suite: a Python file, or a solution as src/problem/solution.hpp writes it."""

import ast
import importlib
import inspect
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypedDict

from winnow.worker import protocol
from winnow.worker.suites.task import Function, Suite, split_last_line
from winnow.worker.user_code import UserCode, load_module, refusal

_PACKAGE = "winnow_solution"
_EXTENSION = "benchmark_kernel"  # SOL-ExecBench's name, which a solution may spell out.


class Spec(TypedDict):
    entry_file: str
    function: str
    binding: Literal["python", "torch", "tvm-ffi"]
    takes_outputs: bool | None
    is_package: bool
    is_loose: bool
    compiled: list[str]
    cflags: list[str]
    cuda_cflags: list[str]
    ld_flags: list[str]


@dataclass
class Solution:
    spec: Spec
    files: dict[str, str]
    function: Function
    names: Mapping[str, Any]  # Of a Python entry file.

    def caller(self, suite: Suite) -> Function:
        """Native code does not say how many parameters it has, so there the first call finds out."""
        if self.spec["takes_outputs"] is None:
            self.spec["takes_outputs"] = self._takes_outputs_by_parameters(suite)
        if self.spec["takes_outputs"] is not None:
            return suite.caller(self.function, self.spec["takes_outputs"])
        forms = {takes: suite.caller(self.function, takes) for takes in (True, False)}

        def call(*arguments: Any) -> Any:
            if (known := self.spec["takes_outputs"]) is not None:
                return forms[known](*arguments)
            try:
                result, self.spec["takes_outputs"] = forms[True](*arguments), True
            except TypeError:
                result, self.spec["takes_outputs"] = forms[False](*arguments), False
            return result

        return call

    def _takes_outputs_by_parameters(self, suite: Suite) -> bool | None:
        if not suite.task["outputs"]:
            return False
        if self.spec["binding"] == "tvm-ffi":
            return True
        if not inspect.isfunction(self.function):
            return None
        inputs, outputs = len(suite.task["inputs"]), len(suite.task["outputs"])
        signature = inspect.signature(self.function)
        for takes in (False, True) if self.spec["is_loose"] else (True, False):
            try:
                signature.bind(*range(inputs + takes * outputs))
            except TypeError:
                continue
            return takes
        wanted = (
            f"the {inputs} inputs {', '.join(suite.argument_names())}, or those and the {outputs} outputs"
        )
        raise refusal("incomplete", "candidate", f"{self.spec['function']}{signature} must take {wanted}.")


def _plain_spec(function: str) -> Spec:
    return {
        "entry_file": "kernel.py",
        "function": function,
        "binding": "python",
        "takes_outputs": None,
        "is_package": False,
        "is_loose": True,
        "compiled": [],
        "cflags": [],
        "cuda_cflags": [],
        "ld_flags": [],
    }


def _files_in(text: str, spec: Spec) -> dict[str, str]:
    listing = ast.parse(text).body[-1]
    assert isinstance(listing, ast.Assign), "WINNOW_FILES must stand right before WINNOW_SOLUTION"
    files: dict[str, str] = ast.literal_eval(listing.value)
    if spec["binding"] == "python":
        files[spec["entry_file"]] = "\n".join(text.split("\n")[: listing.lineno - 1]).rstrip() + "\n"
    return files


def _import_entry(source: protocol.Source, spec: Spec, root: Path) -> Mapping[str, Any]:
    """FlashInfer's files are one package, and SOL-ExecBench's lie on the path. Loose ones may count on either."""
    folders = Path(spec["entry_file"]).parent
    in_package = spec["is_package"] or spec["is_loose"]
    sys.path[:0] = [str(root.parent)] * in_package + [str(root)] * (
        spec["is_loose"] or not spec["is_package"]
    )
    importlib.invalidate_caches()
    package = ".".join([_PACKAGE] * in_package + list(folders.parts))
    return vars(load_module("candidate", source, str(root / folders), {"__package__": package}))


def _build(spec: Spec, root: Path, on_gpu: bool) -> Any:
    from torch.utils import cpp_extension  # By now its `load` asks the judge.

    build: Function = cpp_extension.load
    sources, folders, ld_flags = (
        [str(root / file) for file in spec["compiled"]],
        [str(root)],
        spec["ld_flags"],
    )
    flags = {"extra_cflags": spec["cflags"], "extra_cuda_cflags": spec["cuda_cflags"], "with_cuda": on_gpu}
    if spec["binding"] == "torch":
        return build(_EXTENSION, sources, extra_include_paths=folders, extra_ldflags=ld_flags, **flags)
    tvm_ffi = importlib.import_module("tvm_ffi")
    found = importlib.import_module("tvm_ffi.libinfo")
    folders += [found.find_include_path(), found.find_dlpack_include_path()]
    ld_flags = [*ld_flags, f"-L{Path(found.find_libtvm_ffi()).parent}", "-ltvm_ffi"]
    ld_flags += ["-lcuda", "-lcublas"] if on_gpu else []
    flags |= {"extra_cflags": ["-O2", *spec["cflags"]], "is_python_module": False}
    return tvm_ffi.load_module(
        build(_EXTENSION, sources, extra_include_paths=folders, extra_ldflags=ld_flags, **flags)
    )


def forget(scratch: str) -> None:
    """The modules of a solution that was loaded before."""
    root = Path(scratch, "solution")
    if not root.exists():
        return
    for name, module in list(sys.modules.items()):
        if str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(root)):
            del sys.modules[name]
    for name in [name for name in sys.modules if name.partition(".")[0] == _PACKAGE]:
        del sys.modules[name]


def load(source: protocol.Source, suite: Suite, wanted: str, scratch: str) -> Solution:
    root = Path(scratch, "solution", _PACKAGE)
    with UserCode("candidate"):
        text, stated = split_last_line(source["text"], "WINNOW_SOLUTION")
        spec: Spec = stated or _plain_spec(wanted)
        files = _files_in(text, spec) if stated else {spec["entry_file"]: text}
        for name, content in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(content, encoding="utf-8")
        if spec["binding"] == "python":
            names = _import_entry(source, spec, root)
            function = names.get(spec["function"])
        else:
            names = {}
            function = getattr(_build(spec, root, suite.device.type == "cuda"), spec["function"], None)
    if not callable(function):
        raise refusal("incomplete", "candidate", f"{source['name']} defines no function {spec['function']}.")
    return Solution(spec, files, function, names)
