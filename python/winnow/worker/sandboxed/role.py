"""The sandboxed worker. It runs a candidate or, as the opponent in timing, the problem's own model.

Nothing here is trusted, because the candidate shares the process. It never sees an expected output or a draw's
seed, and it decides nothing.
"""

import base64
import functools
import json
import os
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from winnow import _worker
from winnow.worker import native, passes, ranks, weights
from winnow.worker.dispatch import watching
from winnow.worker.inputs import View, assemble
from winnow.worker.memory import Exchange
from winnow.worker.native import Message, Span
from winnow.worker.outputs import Outputs, layouts
from winnow.worker.problem import Problem, seed_all
from winnow.worker.sandboxed import extensions, probes
from winnow.worker.sandboxed.cpu_trace import CpuTrace
from winnow.worker.sandboxed.guards import Guards
from winnow.worker.user_code import UserCode, load_module, refusal

_GRACE_SECONDS = 0.002
_THREAD_GRACE_SECONDS = 0.1


@dataclass
class _Instance:
    model: torch.nn.Module
    state: dict[str, weights.Slot]
    forward: Callable[..., Any]
    snapshot: weights.Snapshot | None = None
    counterparts: dict[str, str] = field(default_factory=dict)  # By the reference's names.

    def judged_forward(self, extras: Message | None) -> Callable[..., Any]:
        if extras is None:
            return self.forward
        state = {theirs: self.state[ours] for theirs, ours in self.counterparts.items()}
        return passes.Passes(self.forward, state, extras)

    def wrongly_changed_buffers(self, extras: Message | None) -> list[str]:
        if extras is None or self.snapshot is None:
            return []
        changed = set(self.snapshot.changed())
        return [name for name in extras["unchanged"] if self.counterparts.get(name) in changed]


@functools.cache  # A candidate may call load_inline in its constructor, or even in every forward.
def _built(request: str) -> Message:
    native.send({"build": json.loads(request)})
    answer = native.receive()
    if answer is None:
        os._exit(0)
    extension: Message = answer["extension"]
    return extension


class Runner:
    def __init__(self, device: torch.device, scratch: str) -> None:
        self.device = device
        self.scratch = scratch
        self._instances: dict[str, _Instance] = {}
        self._exchange: Exchange | None = None
        self._storages: dict[tuple[int, int, str], Tensor] = {}
        self._latest: Outputs | None = None

    def answer(self, request: Message) -> Message:
        answer: Message = getattr(self, request["op"])(request)
        return answer

    def load_problem(self, request: Message) -> Message:
        extensions.install(lambda request: _built(native.encode(request)))
        self.problem = Problem(request, self.device, self.scratch)
        self.model_class = self.problem.names["Model"]
        self._problem_modules = ("winnow_problem", Path(request["problem"]["name"]).stem)
        return {}

    def load_candidate(self, request: Message) -> Message:
        # As in KernelBench, a candidate may use the problem's names. A ModelNew among them is not its own.
        inherited = {
            name: value
            for name, value in self.problem.names.items()
            if name != "ModelNew" and not name.startswith("__")
        }
        names = vars(load_module("candidate", request["candidate"], self.scratch, inherited))
        if not callable(names.get("ModelNew")):
            hint = ""
            if names.get("Model") is not self.model_class:
                hint = " Its class is called Model; rename it."
                if "ModelNew" in self.problem.names:
                    hint += " Or are the arguments swapped? The problem comes first."
            raise refusal(
                "incomplete", "candidate", f"{request['candidate']['name']} defines no ModelNew.{hint}"
            )
        for module in map(sys.modules.get, self._problem_modules):  # `from problem import *` brings it along.
            if names["ModelNew"] is getattr(module, "ModelNew", None):
                message = f"{request['candidate']['name']} only imports the problem's own ModelNew."
                raise refusal("incomplete", "candidate", message)
        self.model_class = names["ModelNew"]
        return {}

    def construct(self, request: Message) -> Message:
        for forgotten in request["forget"]:
            del self._instances[forgotten]
        model = self.problem.construct(self.model_class, request["seed"], "constructor")
        with UserCode("constructor"):
            state = weights.state_of(model)
            listed = weights.inventory(state)
        self.problem.place(model, request["training"], "constructor")
        with UserCode("constructor"):
            forward = torch.compile(model) if request["compile"] else model
        self._instances[request["instance"]] = _Instance(model, state, forward)
        return {"state": listed}

    def adopt(self, request: Message) -> Message:
        """Takes the reference's weights from the exchange."""
        instance = self._instances[request["instance"]]
        with UserCode("constructor"):
            for name, (offset, count, dtype) in zip(
                request["names"], request["staged"]["weights"], strict=True
            ):
                target = instance.state[name].tensor
                target.copy_(self._attached().tensor(offset, count, getattr(torch, dtype)).view(target.shape))
            paired = {name: instance.state[name] for name in request["paired"]}
            instance.snapshot = weights.Snapshot(paired, with_statistics=self.problem.declared.check_buffers)
            instance.counterparts = request["counterparts"]
            native.synchronize()
        return {}

    def attach(self, request: Message) -> Message:
        self.detach(request)
        (descriptor,) = request["descriptors"]
        self._exchange = Exchange(descriptor, request["bytes"], self.device)
        os.close(descriptor)
        return {}

    def detach(self, request: Message) -> Message:
        self._storages.clear()
        self._latest = None
        if self._exchange is not None:
            self._exchange.close()
            self._exchange = None
        if request.get("release_memory") and self.device.type == "cuda":
            torch.cuda.empty_cache()
        return {}

    def call(self, request: Message) -> Message:
        forward, arguments, tensors = self._prepare(request)
        answer: Message = {}
        list_outputs = functools.partial(self._list_outputs, request["inputs"]["outputs_offset"], answer)

        def run(model: Callable[..., Any]) -> None:
            _worker.call(model, arguments, list_outputs, native.encode(request["plan"]))

        with UserCode("forward"):
            ranks.meet()  # Or else the first to start would count its wait for the others.
            if request["kind"] == "guarded":
                self._call_guarded(run, forward, request, answer)
                instance = self._instances[request["instance"]]
                answer["changed_buffers"] = instance.wrongly_changed_buffers(request["inputs"]["extras"])
            elif request["kind"] == "traced":
                self._call_traced(run, forward, answer)
            else:
                run(forward)
        self._latest = None
        return answer | {"layouts": layouts(tensors)}

    def repeat(self, request: Message) -> Message:
        """Calls back to back for a while, as the energy counter needs."""
        forward, arguments, _ = self._prepare(request)
        calls, batch, end = 0, 1, time.perf_counter() + request["seconds"]
        with UserCode("forward"):
            while (start := time.perf_counter()) < end:
                for _ in range(batch):
                    forward(*arguments)
                native.synchronize()
                calls += batch
                batch *= 2 if time.perf_counter() - start < request["seconds"] / 50 else 1
        return {"calls": calls}

    def probe(self, request: Message) -> Message:
        forward, arguments, _ = self._prepare(request)
        with UserCode("forward"):
            return probes.probe(request["how"], forward, arguments)

    def measure_ceilings(self, request: Message) -> Message:
        return probes.measure_ceilings(request, self.device)

    def _attached(self) -> Exchange:
        assert self._exchange is not None
        return self._exchange

    def _storage(self, offset: int, count: int, dtype: str) -> Tensor:
        key = (offset, count, dtype)
        if key not in self._storages:
            self._storages[key] = self._attached().tensor(offset, count, getattr(torch, dtype))
        return self._storages[key]

    def _prepare(self, request: Message) -> tuple[Callable[..., Any], tuple[Any, ...], list[Tensor]]:
        instance, inputs = self._instances[request["instance"]], request["inputs"]
        with UserCode("forward"):
            forward = instance.judged_forward(inputs["extras"])
            storages = [self._storage(*storage) for storage in inputs["storages"]]
            views = [View(*view) for view in inputs["views"]]
            skeleton = base64.b64decode(inputs["skeleton"])
            arguments, tensors = assemble(skeleton, views, storages)
            if inputs.get("waiting"):
                rehearsed, _ = assemble(skeleton, views, storages)
                for _ in range(request["rehearsals"]):
                    forward(*rehearsed)
                native.synchronize()
                shift = inputs["outputs_offset"]
                native.write([Span(at := s.data_ptr(), s.nbytes, at + shift) for s in storages if len(s)])
            if instance.snapshot is not None:
                instance.snapshot.restore(request["carried"])
            if request["seed"] is not None:
                seed_all(request["seed"], self.device)
        return forward, arguments, tensors

    def _list_outputs(self, start: int, answer: Message, result: Any) -> str:
        """Tells the native timer what to copy into the exchange. The judge sees from the headers if it did not fit."""
        outputs = self._latest = Outputs(result, self.device)
        answer.update(structure=outputs.structure, outputs=[leaf.header() for leaf in outputs.leaves])
        exchange, offsets = self._attached(), outputs.offsets(start)
        return native.encode(
            [
                {
                    "to": exchange.address + offset,
                    "from": leaf.address,
                    "element_bytes": leaf.dtype.itemsize,
                    "shape": leaf.shape,
                    "strides": leaf.strides,
                }
                for leaf, offset in zip(outputs.leaves, offsets, strict=False)
                if leaf.size > 0 and offsets[-1] <= exchange.size
            ]
        )

    def _call_guarded(
        self, run: Callable[[Any], None], forward: Callable[..., Any], request: Message, answer: Message
    ) -> None:
        guards = Guards(self.device, request["poison"])
        left_running: set[threading.Thread] = set()

        def guarded(*arguments: Any) -> Any:
            before = set(threading.enumerate())
            with watching(guards):
                result = forward(*arguments)
                left_running.update(set(threading.enumerate()) - before)
            return result

        run(guarded)
        answer["overruns"] = guards.overruns()
        time.sleep(_GRACE_SECONDS)
        for thread in left_running:
            thread.join(_THREAD_GRACE_SECONDS / len(left_running))
        # A thread that ends only now was still at work. One that stays is a pool's, and may well be idle.
        finished_late = not all(thread.is_alive() for thread in left_running)
        answer["late"] = finished_late or self._outputs_changed(request["inputs"]["outputs_offset"])

    def _call_traced(self, run: Callable[[Any], None], forward: Callable[..., Any], answer: Message) -> None:
        if self.device.type == "cuda":
            torch.cuda.reset_peak_memory_stats()
            before = torch.cuda.memory_allocated()
            run(forward)
            answer["peak_bytes"] = torch.cuda.max_memory_allocated() - before
        else:
            trace = CpuTrace()
            run(functools.partial(trace.run, forward))
            answer.update(peak_bytes=trace.peak_bytes, activities=trace.activities)

    def _outputs_changed(self, start: int) -> bool:
        """Since they were handed over."""
        assert self._latest is not None
        outputs, exchange = self._latest, self._attached()
        native.synchronize()
        offsets = outputs.offsets(start)
        copies = [
            Span(exchange.address + offset, leaf.size, leaf.address)
            for leaf, offset in zip(outputs.leaves, offsets, strict=False)
            if leaf.size > 0
            and offsets[-1] <= exchange.size
            and torch._C.TensorBase.is_contiguous(leaf.tensor)
        ]
        return any(native.count_differences(copies))
