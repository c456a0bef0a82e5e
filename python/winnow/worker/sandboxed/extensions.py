"""Serves torch.utils.cpp_extension in a candidate's worker: the judge builds, and this loads the result."""

import ctypes
import functools
import importlib.util
import inspect
import itertools
import os
import re
import statistics
import sys
import sysconfig
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from winnow import _light
from winnow.worker.sandboxed import native_code
from winnow.worker.sandboxed.build_request import Functions, Texts, as_list, inline_sources, make_request

RequestBuild = Callable[[dict[str, Any]], dict[str, Any]]

# The builder compiles under this name where it can, so that its cache does not depend on the real one.
_NEUTRAL_NAME = "winnow_extension"
# Every library that registers an operator imports one of these.
_REGISTRATION_SYMBOLS = (b"_ZN5torch7LibraryC", b"aoti_torch_library_init_")


def _import_without_cuda() -> ModuleType:
    """Imports torch.utils.cpp_extension, which would otherwise start the driver just to word a warning."""
    is_available = torch.cuda.is_available
    torch.cuda.is_available = lambda: True
    try:
        return importlib.import_module("torch.utils.cpp_extension")
    finally:
        torch.cuda.is_available = is_available


_cpp_extension = _import_without_cuda()
_module_numbers = itertools.count()
# Releases differ: the arguments for SYCL came in the middle of the list.
_ARGUMENT_ORDER = {
    name: list(inspect.signature(getattr(_cpp_extension, name)).parameters)
    for name in ("load", "load_inline")
}


def _standard_flag() -> str:
    """Later releases demand C++20. PyTorch has no name for the flag, and spells it out wherever it is used."""
    source = Path(_cpp_extension.__file__ or "").read_bytes().decode()
    mentions: list[str] = re.findall(r"-std=c\+\+\d+", source)
    return statistics.mode(mentions or ["-std=c++20"])


def _package_folders() -> list[str]:
    """Where packages are installed. A folder on PYTHONPATH may as well be the user's project, with its secrets."""
    folders = (Path(entry).absolute() for entry in sys.path)
    return [str(one) for one in folders if any(one.glob("*.dist-info")) and not (one / ".git").exists()]


def _packaged_cutlass() -> str | None:
    """NVIDIA's package nvidia-cutlass holds a copy of the repository. Importing it would take long."""
    spec = importlib.util.find_spec("cutlass_library")
    return str(Path(spec.origin).with_name("source")) if spec and spec.origin else None


def _cxx_runtime() -> str | None:
    mapped = re.search(rb"/.*/libstdc\+\+\.so[.\d]*$", Path("/proc/self/maps").read_bytes(), re.MULTILINE)
    return os.fsdecode(mapped[0]) if mapped else None


def describe_torch() -> dict[str, Any]:
    """What the judge's builder must know about this PyTorch."""
    root = Path(torch.__file__).parent
    flags = [_standard_flag(), f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}"]
    for key in ("COMPILER_TYPE", "STDLIB", "BUILD_ABI"):
        if value := getattr(torch._C, f"_PYBIND11_{key}", None):
            flags.append(f'-DPYBIND11_{key}="{value}"')
    return {
        "version": str(torch.__version__),
        "revision": torch.version.git_version,
        "python": sys.version,
        "include_paths": [
            str(root / "include"),
            str(root / "include/torch/csrc/api/include"),
            sysconfig.get_path("include", scheme="posix_prefix"),
        ],
        "library_path": str(root / "lib"),
        "flags": flags,
        "nvcc_flags": list(_cpp_extension.COMMON_NVCC_FLAGS),
        "package_folders": _package_folders(),
        "packaged_cutlass": _packaged_cutlass(),
        "cxx_runtime": _cxx_runtime(),
    }


def _in_installed_order(function: Callable[..., ModuleType | str]) -> Callable[..., ModuleType | str]:
    """Gives positional arguments the meaning that they have in the installed PyTorch."""
    names = _ARGUMENT_ORDER[function.__name__]

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> ModuleType | str:
        if len(arguments) > len(names):
            raise TypeError(f"{function.__name__}() takes at most {len(names)} positional arguments")
        return function(**dict(zip(names, arguments, strict=False)), **keywords)

    return call


def install(request_build: RequestBuild) -> None:
    """Replaces load_inline and load. `request_build` returns only if the build succeeded."""

    def load_inline(
        name: str,
        cpp_sources: Texts,
        cuda_sources: Texts = None,
        sycl_sources: Texts = None,
        functions: Functions = None,
        extra_cflags: Texts = None,
        extra_cuda_cflags: Texts = None,
        extra_sycl_cflags: Texts = None,
        extra_ldflags: Texts = None,
        extra_include_paths: Texts = None,
        build_directory: str | None = None,
        verbose: bool = False,
        with_cuda: bool | None = None,
        with_sycl: bool | None = None,
        is_python_module: bool = True,
        with_pytorch_error_handling: bool = True,
        keep_intermediates: bool = True,
        use_pch: bool = False,
        no_implicit_headers: bool = False,
        gil_not_used: bool = False,
    ) -> ModuleType | str:
        if sycl_sources or with_sycl:
            raise NotImplementedError("winnow does not build SYCL sources")
        sources = inline_sources(
            cpp_sources, cuda_sources, functions, with_pytorch_error_handling, not no_implicit_headers
        )
        flags = {"cflags": extra_cflags, "cuda_cflags": extra_cuda_cflags, "ldflags": extra_ldflags}
        # PyTorch writes the sources to the build directory, so they can include what lies there.
        folders = [*as_list(extra_include_paths), *([build_directory] if build_directory else [])]
        request = make_request(name, sources, [], flags, folders, bool(with_cuda))
        return load_built(name, request_build(request), is_python_module)

    def load(
        name: str,
        sources: Texts,
        extra_cflags: Texts = None,
        extra_cuda_cflags: Texts = None,
        extra_sycl_cflags: Texts = None,
        extra_ldflags: Texts = None,
        extra_include_paths: Texts = None,
        build_directory: str | None = None,
        verbose: bool = False,
        with_cuda: bool | None = None,
        with_sycl: bool | None = None,
        is_python_module: bool = True,
        is_standalone: bool = False,
        keep_intermediates: bool = True,
    ) -> ModuleType | str:
        if with_sycl or is_standalone:
            raise NotImplementedError("winnow builds neither SYCL sources nor standalone programs")
        flags = {"cflags": extra_cflags, "cuda_cflags": extra_cuda_cflags, "ldflags": extra_ldflags}
        request = make_request(
            name, {}, as_list(sources), flags, as_list(extra_include_paths), bool(with_cuda)
        )
        return load_built(name, request_build(request), is_python_module)

    vars(_cpp_extension).update(load_inline=_in_installed_order(load_inline), load=_in_installed_order(load))
    native_code.adopt_winnow_operators()


def load_built(name: str, built: dict[str, Any], is_python_module: bool = True) -> ModuleType | str:
    """Loads what the builder answered. Like PyTorch, returns the library's path if it is no module."""
    path, is_stock = built["library"], built["path"] == "stock"
    image = Path(path).read_bytes() if is_stock else b""
    with native_code.loading(path, any(symbol in image for symbol in _REGISTRATION_SYMBOLS)):
        return _load(name, path, is_stock, is_python_module)


def _load(name: str, path: str, is_stock: bool, is_python_module: bool) -> ModuleType | str:
    if not is_stock:
        ctypes.CDLL(_light.__file__, mode=os.RTLD_GLOBAL)
    library = _open(name, path)
    if not is_python_module:
        torch.ops.loaded_libraries.add(path)
        return path

    prefix = "PyInit_" if is_stock else "winnow_module_"
    built_name = next((known for known in (_NEUTRAL_NAME, name) if hasattr(library, prefix + known)), None)
    if built_name is None:
        raise ImportError(
            f"the extension defines no module named '{name}': pass `functions`, or write "
            "PYBIND11_MODULE(TORCH_EXTENSION_NAME, m)"
        )
    if is_stock:
        module = _import_stock(built_name, path)
        module.__name__ = name
    else:
        module = ModuleType(name)
        module.__file__ = path
        _light.fill_module(module, ctypes.cast(library[prefix + built_name], ctypes.c_void_p).value or 0)
    native_code.adopt(module)
    return module


def _open(name: str, path: str) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(path)
    except OSError as error:
        _, is_undefined, symbol = str(error).partition("undefined symbol: ")
        reason = str(error)
        if is_undefined:
            declared = torch._C._demangle(symbol).replace("::light::", "::")
            reason = f"{declared} is declared but not defined. Do the declaration and the definition agree?"
        raise ImportError(f"cannot load the extension '{name}': {reason}") from None


def _import_stock(built_name: str, path: str) -> ModuleType:
    # pybind11 remembers modules by their full name. Python finds the entry point by the last part.
    spec = importlib.util.spec_from_file_location(f"built_{next(_module_numbers)}.{built_name}", path)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
