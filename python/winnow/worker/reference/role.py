"""The reference worker. It holds the draws and their expected outputs, which never leave this process."""

import os
from collections import OrderedDict
from dataclasses import replace

import torch

from winnow.worker import declarations, downloads, native, popcorn, ranks, weights
from winnow.worker.inputs import Drawer, Inputs
from winnow.worker.memory import GUARD_BYTES, Exchange, array_of, dtype_name, is_real, native_array
from winnow.worker.native import Message, Span
from winnow.worker.outputs import packed_offsets
from winnow.worker.problem import Problem, seed_all
from winnow.worker.reference import expected as reference_runs
from winnow.worker.reference import variants
from winnow.worker.reference.expected import Expected, Model, Target
from winnow.worker.reference.operation_count import OperationCount
from winnow.worker.user_code import UserCode

_MODELS_KEPT = 4
_LARGE_BYTES = 1 << 28


class Reference:
    """A request names its draw in full, so whatever was dropped to stay within the budget can be made again."""

    def __init__(self, device: torch.device, scratch: str) -> None:
        self.device = device
        self.scratch = scratch
        self._models: OrderedDict[str, tuple[Model, list[Message]]] = OrderedDict()
        self._expected: OrderedDict[str, Expected] = OrderedDict()
        self._exchanges: dict[int, Exchange] = {}

    def answer(self, request: Message) -> Message:
        self.tidy(request)
        answer: Message = getattr(self, request["op"])(request)
        return answer

    def load_problem(self, request: Message) -> Message:
        opened = downloads.OpenedFiles()
        problem = self.problem = Problem(request, self.device, self.scratch)
        self._drawer = Drawer(problem)
        self._budget = request["budget_bytes"]
        self._backward = request.get("backward", False)
        with UserCode("problem"):
            names = problem.argument_names()
            self._domains = declarations.domains(problem.names, names)
            files = declarations.data_files(problem.names, request["problem"].get("folder", ""))
        if downloads.may_download(request["problem"]["text"]):
            problem.construct(problem.names["Model"], 0, "constructor")
        return {
            "argument_names": names,
            "declares_domains": any(self._domains),
            "training": problem.declared.training,
            "checks_buffers": problem.declared.check_buffers,
            "records_inputs": problem.declared.records_inputs,
            "input_sets": len(problem.declared.input_sets),
            "files": files + opened.downloads(),
        }

    def inventory(self, request: Message) -> Message:
        model, listed = self._model(request["weights"])
        return {"state": listed, "bytes": model.size()}

    def probe(self, request: Message) -> Message:
        """Draws inputs without running the reference."""
        inputs = self._inputs(request["draw"])
        return {"arguments": inputs.summary, "graph": popcorn.settings.made_graph, "bytes": inputs.size()}

    def expect(self, request: Message) -> Message:
        expected = self._lookup(request)
        inputs, call = expected.inputs, expected.call
        ends = packed_offsets(inputs.offsets()[-1], [output.nbytes for output in call.outputs])
        data = [index for index, storage in inputs.forward_storages().items() if variants.is_data(storage)]
        model, _ = self._model(request["draw"]["weights"])
        return {
            "arguments": inputs.summary,
            "dtypes": sorted(
                {dtype_name(tensor.dtype) for tensor in [*inputs.storages, *model.module.parameters()]}
            ),
            "input_bytes": inputs.size(),
            "variable_arguments": sorted(
                {argument for index in data for argument in inputs.arguments_of(index)}
            ),
            "digest": inputs.digest(),
            "structure": call.structure,
            "outputs": call.headers,
            "layouts": call.layouts,
            "targets": reference_runs.describe_targets(expected, request["relative"]),
            "random": call.random,
            "carried": call.carried,
            "seconds": call.seconds,
            "inexact_because": expected.inexact_because,
            "exchange_bytes": ends[-1],
            "held_bytes": self._held_bytes(),
            "float64_seconds": expected.float64_seconds,
        }

    def create_exchange(self, request: Message) -> Message:
        descriptor, size = native.operate("create_shared", request["bytes"])
        return {"descriptor": descriptor, "bytes": size}

    def attach(self, request: Message) -> Message:
        (descriptor,) = request["descriptors"]
        self._exchanges[request["exchange"]] = Exchange(descriptor, request["bytes"], self.device)
        os.close(descriptor)
        return {}

    def tidy(self, request: Message) -> Message:
        """Any request may list exchanges that are no longer used."""
        for released in request.get("released", []):
            self._exchanges.pop(released).close()
        request["released"] = []
        return {}

    def stage_weights(self, request: Message) -> Message:
        model, _ = self._model(request["weights"])
        tensors = [model.state[name].tensor for name in request["names"]]
        offsets = packed_offsets(0, [tensor.nbytes for tensor in tensors])
        exchange = self._exchanges[request["exchange"]]
        for tensor, offset in zip(tensors, offsets, strict=False):
            exchange.tensor(offset, tensor.numel(), tensor.dtype).copy_(tensor.reshape(-1))
        native.synchronize()
        pairs = zip(tensors, offsets, strict=False)
        return {"weights": [[offset, tensor.numel(), dtype_name(tensor.dtype)] for tensor, offset in pairs]}

    def stage(self, request: Message) -> Message:
        expected = self._lookup(request)
        storages, bands = self._input_spans(expected.inputs, request)
        other = request["rehearsal"] and self._lookup(request["rehearsal"])
        if not other or other.message != expected.message:
            native.write(storages + bands)
            return expected.message
        shift = expected.message["outputs_offset"]
        waiting = [span._replace(address=span.address + shift) for span in storages]
        native.write(self._input_spans(other.inputs, request)[0] + bands + waiting)
        return expected.message | {"waiting": True}

    def check(self, request: Message) -> Message:
        """Counts what differs, in the exchange, from what the reference would have left there."""
        expected = self._lookup(request)
        inputs = expected.inputs
        storages, bands = self._input_spans(inputs, request)
        changed_by_reference = {target.storage for target in expected.targets}
        kept = [index for index in range(len(storages)) if index not in changed_by_reference]
        counts = native.count_differences([storages[index] for index in kept] + bands)

        outputs = self._exchanges[request["exchange"]].address + inputs.offsets()[-1]
        addresses = packed_offsets(0, [output.nbytes for output in expected.call.outputs])
        tallies = []
        for index, (target, allowance) in enumerate(
            zip(expected.targets, request["allowances"], strict=True)
        ):
            address = (
                outputs + addresses[index] if target.storage is None else storages[target.storage].address
            )
            comparison = _comparison(native_array(address, target.reference.dtype), target, allowance)
            if request["explain"]:
                comparison |= _explanation_facts(inputs, target) | {"poison": request["poison"]}
            tallies.append(native.operate("compare", comparison))

        def argument(storage: int) -> int:
            return min(inputs.arguments_of(storage))

        edges = counts[len(kept) :]
        return {
            "modified": [
                [argument(index), count] for index, count in zip(kept, counts, strict=False) if count
            ],
            "overruns": [
                [argument(index), before, after]
                for index, (before, after) in enumerate(zip(edges[::2], edges[1::2], strict=True))
                if before or after
            ],
            "tallies": tallies,
        }

    def contrast(self, request: Message) -> Message:
        """Compares the reference with itself on another draw, or with one argument taken from that draw."""
        expected = self._lookup(request)
        inputs, other = expected.inputs, self._lookup(request["other"]).inputs
        taken = [
            index
            for index in range(len(inputs.storages))
            if request["argument"] in inputs.arguments_of(index) | {None}
        ]
        swapped = inputs.with_storages(
            lambda index, storage: (other.storages[index] if index in taken else storage).clone()
        )
        if request["argument"] is None:
            swapped = replace(swapped, skeleton=other.skeleton)
        elif not ranks.on_any(
            any(not inputs.storages[index].equal(other.storages[index]) for index in taken)
        ):
            return {"tallies": None}  # A table that is the same on every draw shows nothing.
        model, _ = self._model(request["draw"]["weights"])
        tensors = expected.matching(model.call(swapped, request["draw"]["call_seed"]))
        if tensors is None:
            return {"tallies": None}
        triples = zip(tensors, expected.targets, request["allowances"], strict=True)
        comparisons = (_comparison(array_of(got), target, allowance) for got, target, allowance in triples)
        return {"tallies": [native.operate("compare", comparison) for comparison in comparisons]}

    def census(self, request: Message) -> Message:
        inputs = reference_runs.copied(self._lookup(request).inputs)
        model, _ = self._model(request["draw"]["weights"])
        census = OperationCount()
        model.call(inputs, request["draw"]["call_seed"], census.watching())
        return census.to_message()

    def _input_spans(self, inputs: Inputs, request: Message) -> tuple[list[Span], list[Span]]:
        """Each storage in the exchange, and the two guard bands of each."""
        start, poison = self._exchanges[request["exchange"]].address, request["poison"]
        storages, bands = [], []
        for storage, offset in zip(inputs.storages, inputs.offsets(), strict=False):
            at, half = start + offset, GUARD_BYTES // 2
            storages.append(Span(at, storage.nbytes, storage.data_ptr()))
            bands += [Span(at - half, half, byte=poison), Span(at + storage.nbytes, half, byte=poison)]
        return storages, bands

    def _model(self, spec: Message) -> tuple[Model, list[Message]]:
        key = native.encode(spec)
        if key not in self._models:
            if len(self._models) >= _MODELS_KEPT:
                self._models.popitem(last=False)
            module, listed = self._build(spec)
            model = Model(
                module, self.device, self.problem.declared.check_buffers, lambda: self._build(spec)[0]
            )
            self._models[key] = (model, listed)
        self._models.move_to_end(key)
        return self._models[key]

    def _build(self, spec: Message) -> tuple[torch.nn.Module, list[Message]]:
        module = self.problem.construct(self.problem.names["Model"], spec["seed"], "constructor")
        state = weights.state_of(module)
        listed = weights.inventory(state)
        for name, seed in spec["perturbed"]:
            weights.perturb(state[name].tensor, seed)
        self.problem.place(module, spec["training"], "constructor")
        return module, listed

    def _inputs(self, draw: Message) -> Inputs:
        inputs = self._drawer.draw(
            draw["seed"], draw["nominal"], draw["variant"] == "graph", draw["input_set"], draw["recorded"]
        )
        seed_all(draw["seed"] + 1, self.device)
        varied = variants.vary(inputs, draw, self._domains)
        if ranks.place.rank == 0 or draw["variant"] == "own":
            return varied
        # One seed gives every rank the same values, and on those a candidate could skip a collective.
        return variants.vary(
            varied,
            draw | {"variant": "scaled", "factor": 1 + ranks.place.rank / ranks.place.size},
            self._domains,
        )

    def _held_bytes(self) -> int:
        models = sum(3 * model.size() for model, _ in self._models.values())  # With the float64 copy.
        return models + sum(expected.size() for expected in self._expected.values())

    def _lookup(self, request: Message) -> Expected:
        draw = request["draw"]
        key = native.encode(draw)
        if key not in self._expected:
            self._make_room()
            model, _ = self._model(draw["weights"])
            inputs = reference_runs.add_extras(self.problem, model, self._inputs(draw), draw, self._backward)
            self._expected[key] = reference_runs.compute(model, inputs, draw["call_seed"], request["float64"])
            self._release_spare_memory()
        self._expected.move_to_end(key)
        expected = self._expected[key]
        if request["nudge"] is not None and not expected.has_spread:
            model, _ = self._model(draw["weights"])
            reference_runs.add_spread(self.problem, model, expected, draw["call_seed"], request["nudge"])
            self._release_spare_memory()
        return expected

    def _make_room(self) -> None:
        """The next draw will be about as large as the last."""
        wanted = next(reversed(self._expected.values())).size() if self._expected else 0
        while self._expected and ranks.largest(self._held_bytes() + wanted) > self._budget:
            self._expected.popitem(last=False)

    def _release_spare_memory(self) -> None:
        """What PyTorch's allocator keeps here, the candidate cannot have."""
        if (
            self.device.type == "cuda"
            and torch.cuda.memory_reserved() - torch.cuda.memory_allocated() > _LARGE_BYTES
        ):
            torch.cuda.empty_cache()


def _comparison(got: Message, target: Target, allowance: Message) -> Message:
    return {"got": got, "expected": target.to_native(), "allowance": allowance}


def _explanation_facts(inputs: Inputs, target: Target) -> Message:
    reference = target.reference
    alike = (
        storage
        for view in inputs.views
        if view.shape == reference.shape and view.strides == reference.stride() and view.offset == 0
        if is_real((storage := inputs.storages[view.storage]).dtype)
        and storage.is_complex() == reference.is_complex()
    )
    like_output = next(alike, None)
    return {
        "shape": [*reference.shape] + ([2] if reference.is_complex() else []),
        "input": None if like_output is None else array_of(like_output),
    }
