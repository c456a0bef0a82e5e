"""The sandboxed worker. It runs a candidate or, as the opponent in timing, the problem's own model.

Nothing here is trusted, because the candidate shares the process. It never sees an expected output or a draw's
seed, and it decides nothing.
"""

import base64
import functools
import json
import linecache
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from winnow import _worker
from winnow.worker import native, passes, protocol, ranks, staged, triton_set_up, weights
from winnow.worker.dispatch import watching
from winnow.worker.inputs import View, assemble
from winnow.worker.memory import Exchange
from winnow.worker.native import Message, Span
from winnow.worker.operation import Handlers
from winnow.worker.outputs import Outputs, layouts
from winnow.worker.problem import Problem, allow_tf32, seed_all
from winnow.worker.sandboxed import baseline_tuning, constants, extensions, probes, solutions, uses
from winnow.worker.sandboxed.burst import Burst, ReadyCall, copies_into
from winnow.worker.sandboxed.cpu_trace import CpuTrace
from winnow.worker.sandboxed.guards import Guards, failed_launches
from winnow.worker.suites.task import module_class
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

    def judged_forward(self, extras: staged.Extras | None, arguments: tuple[Any, ...]) -> Callable[..., Any]:
        if extras is None:
            return self.forward
        state = {theirs: self.state[ours] for theirs, ours in self.counterparts.items()}
        return passes.Passes(self.forward, state, extras, arguments)

    def wrongly_changed_buffers(self, extras: staged.Extras | None) -> list[str]:
        if extras is None or self.snapshot is None:
            return []
        changed = set(self.snapshot.changed())
        return [name for name in extras["unchanged"] if self.counterparts.get(name) in changed]


@functools.cache  # A candidate may call load_inline in its constructor, or even in every forward.
def _built(request: str) -> Message:
    native.send({"$build": json.loads(request)})
    answer = native.receive()
    if answer is None:
        os._exit(0)
    extension: Message = answer["extension"]
    return extension


def _built_stub(request: Message) -> str | None:
    library: str | None = _built(native.encode({"stub": request}))["library"]
    return library


class Sandboxed:
    def __init__(self, device: torch.device, scratch: str) -> None:
        self.device = device
        self.scratch = scratch
        self.instances: dict[str, _Instance] = {}
        self.build_requests: list[Message] = []
        self._exchange: Exchange | None = None
        self._storages: dict[tuple[int, int, str], Tensor] = {}
        self._latest: Outputs | None = None
        self._burst: Burst | None = None

    def handlers(self) -> Handlers:
        return {
            **protocol.LOAD_PROBLEM.served_by(self.load_problem),
            **protocol.LOAD_CANDIDATE.served_by(self.load_candidate),
            **protocol.CONSTRUCT.served_by(self.construct),
            **protocol.ADOPT_WEIGHTS.served_by(self.adopt_weights),
            **protocol.ATTACH.served_by(self.attach),
            **protocol.DETACH.served_by(self.detach),
            **protocol.CALL.served_by(self.call),
            **protocol.PREPARE_BURST.served_by(self.prepare_burst),
            **protocol.RUN_BURST.served_by(self.run_burst),
            **protocol.ALLOW_TF32.served_by(self.allow_tf32),
            **protocol.REPEAT.served_by(self.repeat),
            **protocol.PROBE.served_by(self.probe),
            **protocol.MEASURE_CEILINGS.served_by(self.measure_ceilings),
        }

    def load_problem(self, request: protocol.LoadProblem) -> protocol.Nothing:
        extensions.install(self._build)
        self.problem = Problem(request["setup"], self.device, self.scratch)
        self.model_class = self.problem.reference_class
        return {}

    def _build(self, request: Message) -> Message:
        if request not in self.build_requests:
            self.build_requests.append(request)
        return _built(native.encode(request))

    def load_candidate(self, request: protocol.LoadCandidate) -> protocol.Nothing:
        self._forget_candidate()
        triton_set_up.prepare_for(request["candidate"]["text"], _built_stub)
        if (suite := self.problem.suite) is not None:
            self.solution = solutions.load(
                request["candidate"], suite, self.problem.entry["candidate"], self.scratch
            )
            self.suite_call = self.solution.caller(suite)
            self.model_class = module_class(self.suite_call)
            return {}
        file, problem = request["candidate"]["name"], self.problem
        wanted, reference = problem.entry["candidate"], problem.entry["reference"]
        # As in KernelBench, a candidate may use the problem's names. A candidate's class among them is not its own.
        inherited = {
            name: value
            for name, value in problem.names.items()
            if name != wanted and not name.startswith("__")
        }
        names = vars(load_module("candidate", request["candidate"], self.scratch, inherited))
        if not callable(names.get(wanted)):
            hint = ""
            if names.get(reference) is not self.model_class:
                hint = f" Its class is called {reference}; rename it."
                if wanted in problem.names:
                    hint += " Or are the arguments swapped? The problem comes first."
            raise refusal("incomplete", "candidate", f"{file} defines no {wanted}.{hint}")
        for module in (
            "winnow_problem",
            Path(problem.source["name"]).stem,
        ):  # `from problem import *` brings it along.
            if names[wanted] is getattr(sys.modules.get(module), wanted, None):
                raise refusal("incomplete", "candidate", f"{file} only imports the problem's own {wanted}.")
        self.model_class = names[wanted]
        return {}

    def _forget_candidate(self) -> None:
        """The variants of a tuning come one after another, in files of the same names."""
        self.instances.clear()
        self.model_class = self.problem.reference_class
        linecache.clearcache()
        solutions.forget(self.scratch)

    def construct(self, request: protocol.Construct) -> protocol.Inventory:
        for forgotten in request["forget"]:
            del self.instances[forgotten]
        model = self.problem.construct(self.model_class, request["seed"], "constructor")
        with UserCode("constructor"):
            state = weights.state_of(model)
            listed = weights.inventory(state)
        self.problem.place(model, request["training"], "constructor")
        with UserCode("constructor"):
            if request["compile"] and self.device.type == "cuda":
                baseline_tuning.install()
            forward = torch.compile(model) if request["compile"] else model
        self.instances[request["instance"]] = _Instance(model, state, forward)
        return {"state": listed, "bytes": 0}

    def adopt_weights(self, request: protocol.AdoptWeights) -> protocol.Nothing:
        sent: staged.StagedWeights = request["staged"] or staged.StagedWeights(tensors=[])
        unannounced = request["formerly"] is not None
        if request["formerly"] is not None:
            self.instances[request["instance"]] = self.instances.pop(request["formerly"])
        instance = self.instances[request["instance"]]
        with UserCode("constructor"):
            for name, (offset, count, dtype) in zip(request["names"], sent["tensors"], strict=True):
                target = instance.state[name].tensor.data if unannounced else instance.state[name].tensor
                target.copy_(self._attached().tensor(offset, count, getattr(torch, dtype)).view(target.shape))
            if sent["tensors"] and not unannounced:  # A model may repack its weights in a hook.
                instance.model.load_state_dict(instance.model.state_dict(), strict=False)
            paired = {name: instance.state[name] for name in request["paired"]}
            instance.snapshot = weights.Snapshot(paired, with_statistics=self.problem.declared.check_buffers)
            instance.counterparts = request["counterparts"]
            native.synchronize()
        return {}

    def attach(self, request: protocol.Attach) -> protocol.Nothing:
        self._drop_exchange()
        self._exchange = Exchange(request["bytes"], self.device)
        return {}

    def detach(self, request: protocol.Nothing) -> protocol.Nothing:
        self._drop_exchange()
        torch.cuda.empty_cache()
        return {}

    def call(self, request: protocol.Call) -> protocol.Returned:
        setup = request["setup"]
        forward, arguments, tensors, _, slot, _ = self._prepare(setup)
        if request["use"] != "plain":
            forward = uses.as_model(request["use"], *self._ready_calls(setup))
        answer = protocol.Returned(
            structure="",
            outputs=[],
            input_layouts="",
            late=False,
            overruns=[],
            changed_buffers=[],
            failed_launches=[],
            peak_bytes=0,
            cpu_activities=[],
        )
        list_outputs = functools.partial(self._list_outputs, slot, answer)

        def run(model: Callable[..., Any]) -> None:
            _worker.call(model, arguments, list_outputs, native.encode(request["plan"]))

        with UserCode("forward"):
            ranks.meet()  # Or else the first to start would count its wait for the others.
            if request["kind"] == "guarded":
                self._call_guarded(run, forward, slot, request["poison"], answer)
                instance = self.instances[setup["instance"]]
                answer["changed_buffers"] = instance.wrongly_changed_buffers(slot.form["extras"])
            elif request["kind"] == "traced":
                self._call_traced(run, forward, answer)
            else:
                run(forward)
        self._latest = None
        answer["input_layouts"] = layouts(tensors)
        return answer

    def prepare_burst(self, request: protocol.PrepareBurst) -> protocol.Nothing:
        calls = [*self._ready_calls(request["setup"])]
        self._burst = Burst(calls, request["groups"], self._attached(), self.device)
        return {}

    def run_burst(self, request: protocol.Nothing) -> protocol.BurstTimes:
        assert self._burst is not None
        with UserCode("forward"):
            return self._burst.run()

    def allow_tf32(self, request: protocol.AllowTf32) -> protocol.Nothing:
        allow_tf32(request["allowed"])
        return {}

    def repeat(self, request: protocol.Repeat) -> protocol.Repeated:
        """Calls back to back for a while, as the energy counter needs."""
        forward, arguments, *_ = self._prepare(request["setup"])
        forward = probes.repeatable(forward, arguments)
        calls, batch, end = 0, 1, time.perf_counter() + request["seconds"]
        with UserCode("forward"):
            while (start := time.perf_counter()) < end:
                for _ in range(batch):
                    forward(*arguments)
                native.synchronize()
                calls += batch
                batch *= 2 if time.perf_counter() - start < request["seconds"] / 50 else 1
        return {"calls": calls}

    def probe(self, request: protocol.Probe) -> protocol.Probed:
        forward, arguments, *_ = self._prepare(request["setup"])
        with UserCode("forward"):
            return probes.probe(request["kind"], forward, arguments)

    def measure_ceilings(self, request: protocol.MeasureCeilings) -> protocol.Ceilings:
        return probes.measure_ceilings(request, self.device)

    def _drop_exchange(self) -> None:
        self._storages.clear()
        self._latest = self._burst = None
        if self._exchange is not None:
            self._exchange.close()
            self._exchange = None

    def _attached(self) -> Exchange:
        assert self._exchange is not None
        return self._exchange

    def _storage(self, offset: int, count: int, dtype: str) -> Tensor:
        key = (offset, count, dtype)
        if key not in self._storages:
            self._storages[key] = self._attached().tensor(offset, count, getattr(torch, dtype))
        return self._storages[key]

    def _ready_calls(self, setup: protocol.CallSetup) -> Iterator[ReadyCall]:
        return (
            self._ready(setup, index, slot) for index, slot in enumerate(staged.slots_of(setup["inputs"]))
        )

    def _ready(self, setup: protocol.CallSetup, index: int, slot: staged.Slot) -> ReadyCall:
        instance = self.instances[setup["instance"]]

        def reset() -> None:
            if instance.snapshot is not None and setup["carried"]:
                instance.snapshot.restore(setup["carried"])
            if setup["seeds"]:
                seed_all(setup["seeds"][index], self.device)
            if isinstance(forward, passes.Passes):
                forward.held.restore()

        with UserCode("forward"):
            storages = [self._storage(*storage) for storage in slot.storages()]
            views = [View(*view) for view in slot.form["views"]]
            arguments, tensors = assemble(base64.b64decode(slot.form["skeleton"]), views, storages)
            forward = instance.judged_forward(slot.form["extras"], arguments)
        return ReadyCall(forward, arguments, tensors, storages, slot, reset)

    def _prepare(self, setup: protocol.CallSetup) -> ReadyCall:
        call = next(self._ready_calls(setup))
        with UserCode("forward"):
            call.reset()
        return call

    def _list_outputs(self, slot: staged.Slot, answer: protocol.Returned, result: Any) -> str:
        outputs = self._latest = Outputs(result, self.device, slot.form["output_dtypes"])
        inputs = [
            self._storage(*one)
            for index, one in enumerate(slot.storages())
            if index not in slot.form["scratch"]
        ]
        answer["structure"] = outputs.structure
        answer["outputs"] = [leaf.header(inputs) for leaf in outputs.leaves]
        return native.encode(copies_into(self._attached(), slot, outputs))

    def _call_guarded(
        self,
        run: Callable[[Any], None],
        forward: Callable[..., Any],
        slot: staged.Slot,
        poison: int,
        answer: protocol.Returned,
    ) -> None:
        guards = Guards(self.device, poison)
        left_running: set[threading.Thread] = set()

        def guarded(*arguments: Any) -> Any:
            before = set(threading.enumerate())
            with constants.noting(self.device, arguments), watching(guards):
                result = forward(*arguments)
                left_running.update(set(threading.enumerate()) - before)
            return result

        run(guarded)
        answer["failed_launches"] = failed_launches(self.device)
        answer["overruns"] = guards.overruns()
        time.sleep(_GRACE_SECONDS)
        for thread in left_running:
            thread.join(_THREAD_GRACE_SECONDS / len(left_running))
        # A thread that ends only now was still at work. One that stays is a pool's, and may well be idle.
        finished_late = not all(thread.is_alive() for thread in left_running)
        answer["late"] = finished_late or self._outputs_changed(slot.outputs_offset)

    def _call_traced(
        self, run: Callable[[Any], None], forward: Callable[..., Any], answer: protocol.Returned
    ) -> None:
        if self.device.type == "cuda":
            torch.cuda.reset_peak_memory_stats()
            before = torch.cuda.memory_allocated()
            run(forward)
            answer["peak_bytes"] = torch.cuda.max_memory_allocated() - before
        else:
            trace = CpuTrace()
            run(functools.partial(trace.run, forward))
            answer["peak_bytes"], answer["cpu_activities"] = trace.peak_bytes, trace.activities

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
