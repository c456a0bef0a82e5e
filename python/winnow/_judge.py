"""The judge as a library."""

from __future__ import annotations

import contextlib
import json
import os
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, Literal, overload

from winnow import _core
from winnow._engine import Engine, Send, wait_for
from winnow._records import Evaluation
from winnow._requests import (
    Code,
    VerdictOptions,
    checked_options,
    encode,
    load_candidate,
    load_problem,
    split_kind,
    tool_for,
)
from winnow.errors import DeadlineExceeded, InfrastructureError, UsageError

if TYPE_CHECKING:
    from typing_extensions import Unpack

NoVerdict = InfrastructureError | DeadlineExceeded | UsageError


class Judge:
    """Keeps workers and problems warm between candidates. Safe from many threads.

    `devices` defaults to the first GPU, or else the CPU. With `ray`, the address of a cluster, it only says
    whether to use that cluster's GPUs ("cuda") or its CPUs ("cpu"). With `remote`, the URL of a `winnow serve
    --http` whose token is WINNOW_TOKEN, it names that server's devices, and defaults to all. `options` hold for
    every call, unless the call has its own. Unlike `winnow eval`, a judge requires a custom kernel by default.
    With `store`, a folder, every kernel is entered into the record there.
    """

    def __init__(
        self,
        devices: str | Sequence[str] | None = None,
        *,
        ray: str | None = None,
        remote: str | None = None,
        store: str | os.PathLike[str] | None = None,
        **options: Unpack[VerdictOptions],
    ) -> None:
        self._kind, rest = split_kind(options)
        self._options = {"require_kernel": True, **checked_options(rest)}
        if devices is None:
            devices = str(self._options.get("device", ""))
        self._options.pop("device", None)
        names = [devices] if isinstance(devices, str) else [str(device) for device in devices]
        if not names:
            raise UsageError("devices is empty")
        if ray is not None and remote is not None:
            raise UsageError("ray and remote exclude each other")
        if remote is not None:
            library, kind, count = _core.open_remote(remote)
            names = [name or kind for name in names]
            self._engine = Engine(library, count)
        elif ray is None:
            names = [_core.resolve_device(name.encode()).decode() for name in names]
            self._engine = Engine.local(len(names))
        else:
            checked_options({"device": names[0]})
            names = [names[0].partition(":")[0]]
            self._engine = Engine(*_core.open_cluster(ray, names[0]))
        if store is not None:
            self._engine.keep_record(store)
        self._lock = threading.Lock()
        self._load = dict.fromkeys(names, 0)

    def submit(
        self,
        problem: Code,
        candidate: Code,
        *,
        deadline: float | None = None,
        **options: Unpack[VerdictOptions],
    ) -> Future[Evaluation]:
        """Returns at once. `deadline` is in seconds from now, waiting included. `cancel()` ends the work."""
        return self._submit(problem, candidate, deadline, options, raise_faults=True)

    def evaluate(
        self,
        problem: Code,
        candidate: Code,
        *,
        deadline: float | None = None,
        **options: Unpack[VerdictOptions],
    ) -> Evaluation:
        """Raises InfrastructureError in place of that verdict, so that it cannot become a reward."""
        return wait_for(self.submit(problem, candidate, deadline=deadline, **options))

    async def evaluate_async(
        self,
        problem: Code,
        candidate: Code,
        *,
        deadline: float | None = None,
        **options: Unpack[VerdictOptions],
    ) -> Evaluation:
        import asyncio  # Slow to import, and here it is loaded already.

        return await asyncio.wrap_future(self.submit(problem, candidate, deadline=deadline, **options))

    @overload
    def batch(
        self,
        pairs: Iterable[tuple[Code, Code]],
        *,
        deadline: float | None = None,
        return_exceptions: Literal[False] = False,
        **options: Unpack[VerdictOptions],
    ) -> list[Evaluation]: ...

    @overload
    def batch(
        self,
        pairs: Iterable[tuple[Code, Code]],
        *,
        deadline: float | None = None,
        return_exceptions: Literal[True],
        **options: Unpack[VerdictOptions],
    ) -> list[Evaluation | NoVerdict]: ...

    def batch(
        self,
        pairs: Iterable[tuple[Code, Code]],
        *,
        deadline: float | None = None,
        return_exceptions: bool = False,
        **options: Unpack[VerdictOptions],
    ) -> Sequence[Evaluation | NoVerdict]:
        """Judges (problem, candidate) pairs side by side, and returns the results in their order.

        With `return_exceptions`, a pair that got no verdict has its exception in its place.
        """
        with contextlib.ExitStack() as cleanup:
            calls = []
            for problem, candidate in pairs:
                calls.append(self.submit(problem, candidate, deadline=deadline, **options))
                cleanup.callback(calls[-1].cancel)
            return [_outcome(call) if return_exceptions else call.result() for call in calls]

    def close(self) -> None:
        """Cancels the calls in flight and ends the workers."""
        self._engine.close()

    def __enter__(self) -> Judge:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

    @contextlib.contextmanager
    def _least_busy_device(self) -> Iterator[str]:
        with self._lock:
            device = min(self._load, key=self._load.__getitem__)
            self._load[device] += 1
        try:
            yield device
        finally:
            with self._lock:
                self._load[device] -= 1

    def _next_device(self) -> str:
        with self._lock:
            device = next(iter(self._load))
            self._load[device] = self._load.pop(device)
            return device

    def _submit(
        self,
        problem: Code,
        candidate: Code,
        deadline: float | None,
        options: Mapping[str, object],
        raise_faults: bool,
    ) -> Future[Evaluation]:
        kind, rest = split_kind(options)
        tool = tool_for(self._kind | kind)
        chosen = {**self._options, **checked_options(rest)}

        def work(send: Send) -> Evaluation:
            loaded = load_problem(problem)
            kernel = load_candidate(candidate, loaded["entry"])
            with self._least_busy_device() as device:
                request = {
                    **tool,
                    "problem": loaded,
                    "kernel": kernel,
                    "options": {"device": device, **chosen},
                }
                answer: dict[str, Any] = json.loads(send(encode(request), False))
            if answer["status"] == "machine_fault" and (raise_faults or answer["result"] is None):
                raise InfrastructureError(answer["text"].strip())
            return Evaluation(answer["result"], answer["text"])

        return self._engine.submit(work, deadline)


def _outcome(call: Future[Evaluation]) -> Evaluation | NoVerdict:
    try:
        return call.result()
    except (InfrastructureError, DeadlineExceeded, UsageError) as error:
        return error


class _Shared:
    """The judge behind `evaluate`, and behind toolboxes that were given none."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.judge: Judge | None = None


_shared = _Shared()
os.register_at_fork(after_in_child=lambda: _Shared.__init__(_shared))


def shared_judge() -> Judge:
    with _shared.lock:
        if _shared.judge is None:
            # Naming the CPU leaves the GPU's driver alone until a call asks for it.
            _shared.judge = Judge("cpu")
        return _shared.judge


def evaluate(problem: Code, candidate: Code, **options: Unpack[VerdictOptions]) -> Evaluation:
    """`winnow eval`, on paths or source text. Later calls find the workers warm."""
    given = {name: value for name, value in options.items() if value is not None}
    chosen = {"device": "", "require_kernel": False, **given}
    return wait_for(shared_judge()._submit(problem, candidate, None, chosen, raise_faults=False))
