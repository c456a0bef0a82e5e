"""load_inline as a candidate's worker has it, with the builder in place of the judge."""

import contextlib
import shutil
from pathlib import Path

import pytest
import torch.utils.cpp_extension
from winnow.worker.sandboxed import extensions, standalone_build

SOURCES = Path(__file__).parent / "extension_sources"

needs_nvcc = pytest.mark.skipif(
    not (shutil.which("nvcc") or Path("/usr/local/cuda/bin/nvcc").exists()), reason="this machine has no nvcc"
)


class BuildFailed(Exception):
    pass


class Worker:
    def __init__(self, inbox, mode, architecture):
        self.inbox, self.mode, self.architecture = inbox, mode, architecture
        self.candidate = ""
        self.request = self.last = {}

    def build(self, request):
        self.request = request
        self.last = standalone_build.build(request, self.inbox, self.mode, self.architecture, self.candidate)
        if "message" in self.last:
            raise BuildFailed(self.last["message"])
        return self.last

    def load_inline(self, *arguments, **options):
        return torch.utils.cpp_extension.load_inline(*arguments, **options)

    def failure_of(self, candidate):
        """Runs a candidate's file, whose build must fail."""
        self.candidate = candidate
        with pytest.raises(BuildFailed):
            exec(candidate, {"load_inline": self.load_inline})
        return self.last


@contextlib.contextmanager
def installed(inbox, mode="fast", architecture=0):
    worker = Worker(inbox, mode, architecture)
    with pytest.MonkeyPatch.context() as patch:
        for name in ("load", "load_inline"):
            patch.setattr(torch.utils.cpp_extension, name, None)
        extensions.install(worker.build)
        yield worker
