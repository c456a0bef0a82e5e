"""Gives a loaded candidate's files as a suite takes them. The judge tries what comes of it before it is written."""

import ast
import re
from collections.abc import Sequence
from typing import Any

from torch import Tensor

from winnow.worker import protocol
from winnow.worker.export.glue import Glue, UntranslatableError
from winnow.worker.native import Message
from winnow.worker.operation import Handlers
from winnow.worker.sandboxed.role import Sandboxed
from winnow.worker.sandboxed.solutions import Solution
from winnow.worker.user_code import UserCode

_ENTRY = "solution_entry"
_MODULE = re.compile(r"PYBIND11_MODULE\s*\(\s*\w+\s*,\s*(\w+)\s*\)\s*\{")
_EXPORTED = re.compile(r'\.def\(\s*"(\w+)"')
_SCALARS = {bool: "bool", int: "int64_t", float: "double"}
_REMEDY = "do that work in C++, and let the Python function only allocate and call"


class _UnbundledError(Exception):
    pass


def _as_it_is(solution: Solution) -> protocol.Bundled:
    spec = solution.spec
    return {
        "files": solution.files,
        "entry_point": f"{spec['entry_file']}::{spec['function']}",
        "binding": spec["binding"],
        "takes_outputs": bool(spec["takes_outputs"]),
        "cflags": spec["cflags"],
        "cuda_cflags": spec["cuda_cflags"],
        "ld_flags": spec["ld_flags"],
        "obstacle": "",
    }


def _architecture_flags(listed: str | None) -> list[str]:
    targets = (target.replace(".", "") for target in re.findall(r"\d+\.\d+[af]?", listed or ""))
    return [f"-gencode=arch=compute_{target},code=sm_{target}" for target in targets]


def _with_glue(solution: Solution, text: str, module: re.Match[str], arguments: Sequence[Any]) -> str:
    spec = solution.spec
    statements = ast.parse(solution.files[spec["entry_file"]]).body
    definitions = [
        node for node in statements if isinstance(node, ast.FunctionDef) and node.name == spec["function"]
    ]
    if not definitions:
        raise _UnbundledError(f"{spec['function']} is neither a plain function nor one of the extension's")
    values = [*arguments[:-1], *(arguments[-1] if spec["takes_outputs"] else ())]
    types = [
        "torch::Tensor" if isinstance(value, Tensor) else _SCALARS.get(type(value), "") for value in values
    ]
    try:
        glue = Glue(solution.names, _EXPORTED.findall(text)).function(definitions[-1], _ENTRY, types)
    except UntranslatableError as error:
        raise _UnbundledError(f"it has no C++ form for {error}: {_REMEDY}") from None
    binding = f'\n{module[1]}.def("{_ENTRY}", &{_ENTRY});'
    return f"{text[: module.start()]}{glue}\n{module[0]}{binding}{text[module.end() :]}"


def _as_cpp(solution: Solution, builds: list[Message], arguments: Sequence[Any]) -> protocol.Bundled:
    if len(builds) > 1:
        raise _UnbundledError(f"it builds {len(builds)} extensions, and a bundle is one")
    (build,) = builds
    files = {file["name"]: file["text"] for file in [*build["sources"], *build["headers"]]}
    found = [(name, module) for name, text in files.items() if (module := _MODULE.search(text))]
    if not found:
        raise _UnbundledError("its extension is no Python module: give load_inline its `functions`")
    name, module = found[0]
    function = getattr(solution.function, "__name__", "")
    if hasattr(solution.function, "__code__") or function not in _EXPORTED.findall(files[name]):
        files[name], function = _with_glue(solution, files[name], module, arguments), _ENTRY
    return {
        **_as_it_is(solution),
        "files": files,
        "entry_point": f"{name}::{function}",
        "binding": "torch",
        "cflags": build["cflags"],
        "cuda_cflags": [*build["cuda_cflags"], *_architecture_flags(build["arch_list"])],
        "ld_flags": build["ldflags"],
    }


def handlers(role: Sandboxed) -> Handlers:
    def bundle(request: protocol.BundleSolution) -> protocol.Bundled:
        suite, solution = role.problem.suite, role.solution
        assert suite is not None
        # A first call may build the extension, and shows whether native code takes its outputs.
        with UserCode("forward"):
            arguments = suite.arguments(suite.task["workloads"][request["workload"]], varied=False)
            role.suite_call(*arguments)
        if not request["without_builds"] or solution.spec["binding"] != "python" or not role.build_requests:
            return _as_it_is(solution)
        try:
            return _as_cpp(solution, role.build_requests, arguments)
        except _UnbundledError as error:
            return {**_as_it_is(solution), "obstacle": str(error)}

    return protocol.BUNDLE_SOLUTION.served_by(bundle)
