"""The reference worker. It holds the draws and their expected outputs, which never leave this process."""

import functools
import json
from collections import OrderedDict

import torch

from winnow.worker import (
    declarations,
    downloads,
    native,
    popcorn,
    protocol,
    ranges,
    ranks,
    reads,
    staged,
    weights,
)
from winnow.worker.dispatch import watching
from winnow.worker.inputs import Drawer, Inputs
from winnow.worker.memory import Exchange, array_of, dtype_name
from winnow.worker.operation import Handlers
from winnow.worker.outputs import packed_offsets
from winnow.worker.problem import Problem, seed_all
from winnow.worker.reference import expected as reference_runs
from winnow.worker.reference import slot_checks, variants
from winnow.worker.reference.cache import ResultCache, affordable
from winnow.worker.reference.expected import Expected, Model
from winnow.worker.reference.hard_inputs import HardInputs, Overwrites
from winnow.worker.reference.operation_count import OperationCount
from winnow.worker.reference.sampling import TargetSeries
from winnow.worker.reference.slow_draws import SlowDraws
from winnow.worker.user_code import UserCode, UserError, refusal

_MODELS_KEPT = 4
_LARGE_BYTES = 1 << 28
_OTHER_WORKLOADS_BYTES = 1 << 28


@functools.lru_cache(maxsize=1024)
def _run_and_key(text: str) -> tuple[protocol.Run, str]:
    run: protocol.Run = json.loads(text)
    return run, native.encode([run["draw"], run["float64"]])


def draw_of(run_text: str) -> protocol.Draw:
    return _run_and_key(run_text)[0]["draw"]


def _differ(inputs: Inputs, other: Inputs) -> bool:
    pairs = zip(inputs.storages, other.storages, strict=True)
    return any(ours is not theirs and not ours.equal(theirs) for ours, theirs in pairs)


class Reference:
    """A request names its draw in full, so whatever was dropped to stay within the budget can be made again."""

    def __init__(self, device: torch.device, scratch: str) -> None:
        self.device = device
        self.scratch = scratch
        self._models: OrderedDict[str, tuple[Model, list[protocol.StateEntry]]] = OrderedDict()
        self._results = ResultCache(on_gpu=device.type == "cuda")
        self._workload = 0  # Of the latest draw.
        self._exchanges: dict[int, Exchange] = {}
        self._series: dict[int, list[TargetSeries]] = {}  # The one under way in each exchange.

    def handlers(self) -> Handlers:
        return {
            **protocol.LOAD_REFERENCE.served_by(self.load_reference),
            **protocol.LIST_WEIGHTS.served_by(self.list_weights),
            **protocol.DRAW_INPUTS.served_by(self.draw_inputs),
            **protocol.EXPECT.served_by(self.expect),
            **protocol.CREATE_EXCHANGE.served_by(self.create_exchange),
            **protocol.ATTACH.served_by(self.attach),
            **protocol.RELEASE.served_by(self.release),
            **protocol.STAGE_WEIGHTS.served_by(self.stage_weights),
            **protocol.STAGE_INPUTS.served_by(self.stage_inputs),
            **protocol.REVEAL_INPUTS.served_by(self.reveal_inputs),
            **protocol.CHECK_EXCHANGE.served_by(self.check_exchange),
            **protocol.CHECK_OUTPUTS.served_by(self.check_outputs),
            **protocol.SAMPLE.served_by(self.sample),
            **protocol.LIST_HARD_CHANGES.served_by(self.list_hard_changes),
            **protocol.CONTRAST.served_by(self.contrast),
            **protocol.COUNT_OPERATIONS.served_by(self.count_operations),
        }

    def load_reference(self, request: protocol.LoadReference) -> protocol.ProblemFacts:
        problem = self.problem = Problem(request["setup"], self.device, self.scratch)
        self._budget = request["budget_bytes"]
        # Other problems draw on the GPU, and their get_inputs() may leave something behind that forward reads.
        self._draws = SlowDraws(Drawer(problem).draw, self._budget // 3 if problem.suite else 0)
        self._backward = request["backward"]
        with UserCode("problem"):
            names = problem.argument_names()
            self._domains = declarations.domains(problem.names, names)
            files = declarations.data_files(problem.names, problem.source["folder"])
        reads.note_named(problem.source["text"], problem.source["folder"], files)
        self._hard = HardInputs(problem, self._domains)
        if downloads.may_download(problem.source["text"]):
            problem.construct(problem.reference_class, 0, "constructor")
        return {
            "argument_names": names,
            "declares_domains": any(self._domains),
            "training": problem.declared.training,
            "checks_buffers": problem.declared.check_buffers,
            "records_inputs": problem.declared.records_inputs,
            "checks_outputs": problem.declared.check_outputs is not None,
            "input_sets": len(problem.declared.input_sets),
            "untimed_sets": sum(not one["timed"] for one in problem.suite.task["workloads"])
            if problem.suite
            else 0,
            "input_weights": problem.declared.input_weights,
            "input_ranges": len(problem.declared.input_ranges),
            "files": files + downloads.among(reads.opened()),
        }

    def list_weights(self, request: protocol.ListWeights) -> protocol.Inventory:
        model, listed = self.model(request["weights"])
        return {"state": listed, "bytes": model.size()}

    def draw_inputs(self, request: protocol.DrawInputs) -> protocol.Drawn:
        """Draws inputs without running the reference."""
        inputs = self._inputs(request["draw"])
        return {
            "signature": inputs.summary,
            "graph": popcorn.settings.made_graph,
            "bytes": inputs.size(),
            "chosen": ranges.label_of(inputs.chosen),
        }

    def expect(self, request: protocol.Expect) -> protocol.Expectation:
        expected = self.lookup(native.encode(request["run"]))
        inputs, call, nudge = expected.inputs, expected.call, request["run"]["nudge"]
        ends = packed_offsets(inputs.offsets[-1], [output.nbytes for output in call.outputs])
        data = [index for index, storage in inputs.forward_storages().items() if variants.is_data(storage)]
        model, _ = self.model(request["run"]["draw"]["weights"])
        return {
            "signature": inputs.summary,
            "dtypes": sorted(
                {dtype_name(tensor.dtype) for tensor in [*inputs.storages, *model.module.parameters()]}
                | set(map(dtype_name, expected.narrow_types))
            ),
            "input_bytes": inputs.size(),
            "variable_arguments": sorted(
                {argument for index in data for argument in inputs.arguments_of(index)}
            ),
            "digest": inputs.digest(),
            "structure": call.structure,
            "outputs": call.headers,
            "input_layouts": call.layouts,
            "targets": reference_runs.describe_targets(expected, nudge["relative"] if nudge else 0),
            "random": call.random,
            "sums": model.sums(inputs, request["run"]["draw"]["call_seed"]),
            "carried": call.carried,
            "seconds": call.seconds,
            "inexact_because": expected.inexact_because or "",
            "exchange_bytes": ends[-1],
            "held_bytes": self._held_bytes(),
            "float64_seconds": expected.float64_seconds,
        }

    def create_exchange(self, request: protocol.CreateExchange) -> protocol.SharedMemory:
        descriptor, size = native.operate("create_shared", request["bytes"])
        native.outgoing.append(descriptor)
        return {"bytes": size}

    def attach(self, request: protocol.Attach) -> protocol.Nothing:
        self._exchanges[request["exchange"]] = Exchange(request["bytes"], self.device)
        return {}

    def release(self, request: protocol.Release) -> protocol.Held:
        for released in request["exchanges"]:
            self._series.pop(released, None)
            self._exchanges.pop(released).close()
        if request["keep_bytes"] is not None:
            self._shrink(request["keep_bytes"] - self._model_bytes())
            torch.cuda.empty_cache()
        return {"held_bytes": self._held_bytes()}

    def stage_weights(self, request: protocol.StageWeights) -> staged.StagedWeights:
        model, _ = self.model(request["weights"])
        tensors = [model.state[name].tensor for name in request["names"]]
        offsets = packed_offsets(0, [tensor.nbytes for tensor in tensors])
        exchange = self._exchanges[request["exchange"]]
        for tensor, offset in zip(tensors, offsets, strict=False):
            exchange.tensor(offset, tensor.numel(), tensor.dtype).copy_(tensor.reshape(-1))
        native.synchronize()
        pairs = zip(tensors, offsets, strict=False)
        return {"tensors": [(offset, tensor.numel(), dtype_name(tensor.dtype)) for tensor, offset in pairs]}

    def stage_inputs(self, request: protocol.StageInputs) -> staged.StagedInputs:
        slots = request["slots"]
        results = [*map(self.lookup, slots["runs"])]
        if request["reveal"]:
            self._reveal(slots, results)
        widens = self.problem.suite is not None and self.problem.suite.takes_narrower_outputs
        forms = (
            one.inputs.form | {"output_dtypes": [header["dtype"] for header in one.call.headers if widens]}
            for one in results
        )
        return staged.in_slots(forms, slots["slot_bytes"])

    def reveal_inputs(self, request: protocol.RevealInputs) -> protocol.Nothing:
        self._reveal(request["slots"], [self.lookup(run) for run in request["slots"]["runs"]])
        return {}

    def _reveal(self, slots: protocol.Slots, results: list[Expected]) -> None:
        start = self._exchanges[slots["exchange"]].address
        slot_checks.write_inputs(results, start, slots["slot_bytes"], slots["poison"])

    def check_exchange(self, request: protocol.CheckExchange) -> protocol.CheckedSlots:
        start = self._exchanges[request["exchange"]].address
        checks = [
            slot_checks.SlotCheck(
                self.lookup(slot["run"]), start + slot["offset"], slot["allowances"], request["poison"]
            )
            for slot in request["slots"]
        ]
        return {"slots": slot_checks.differences(checks, request["explain"])}

    def check_outputs(self, request: protocol.CheckOutputs) -> protocol.Objection:
        expected = self.lookup(request["run"])
        got = self._received(request["exchange"], request["slot_offset"], expected)
        return {"text": reference_runs.objection(self.problem, expected, got)}

    def sample(self, request: protocol.Sample) -> protocol.Sampled:
        expected, exchange, calls = self.lookup(request["run"]), request["exchange"], request["calls"]
        model, _ = self.model(draw_of(request["run"])["weights"])

        def rerun(number: int) -> list[torch.Tensor]:
            call = model.call(reference_runs.copied(expected.inputs), request["seed"] + number)
            return expected.matching(call) or [target.reference for target in expected.targets]

        if request["index"] == 0 or exchange not in self._series:
            yardsticks = zip(*map(rerun, range(1, 9 if calls > 1 else 3)), strict=True)
            self._series[exchange] = [
                TargetSeries(runs, allowance, request["seed"], calls)
                for runs, allowance in zip(yardsticks, request["allowances"], strict=True)
            ]
        series, last = self._series[exchange], request["index"] == calls - 1
        got = self._received(exchange, request["slot_offset"], expected)
        targets: list[protocol.SampledTarget] = [
            {
                "features": one.add(ours, theirs, series[0]),
                "departure": one.departure() if last else "",
            }
            for one, ours, theirs in zip(series, got, rerun(0), strict=True)
        ]
        if last:
            del self._series[exchange]
        return {"targets": targets}

    def list_hard_changes(self, request: protocol.ListHardChanges) -> protocol.HardChanges:
        inputs, draw = self.lookup(request["run"]).inputs, draw_of(request["run"])
        overwrites = Overwrites()
        try:
            self.model(draw["weights"])[0].call(
                reference_runs.copied(inputs), draw["call_seed"], watching(overwrites)
            )
        except UserError as error:
            if error.fault["fatal"]:
                raise
            overwrites.any = True  # It cannot be watched, so it may.
        with UserCode("inputs"):
            return self._hard.listed(inputs, self.lookup(request["other"]).inputs, overwrites.any)

    def _received(self, exchange: int, slot_offset: int, expected: Expected) -> list[torch.Tensor]:
        """What lies in the exchange for each target."""
        storages = [slot_offset + offset for offset in expected.inputs.offsets]
        outputs = packed_offsets(storages[-1], [output.nbytes for output in expected.call.outputs])
        return [
            self._exchanges[exchange]
            .tensor(
                outputs[index] if target.storage is None else storages[target.storage],
                target.reference.numel(),
                target.reference.dtype,
            )
            .view(target.reference.shape)
            for index, target in enumerate(expected.targets)
        ]

    def contrast(self, request: protocol.Contrast) -> protocol.Contrasted:
        """Compares the reference with itself on another draw, or with one argument taken from that draw."""
        expected = self.lookup(request["run"])
        swapped = expected.inputs.with_values_of(self._inputs_of(request["other"]), request["argument"])
        if request["argument"] is not None and not ranks.on_any(_differ(swapped, expected.inputs)):
            # A table that is the same on every draw shows nothing.
            return {"incomparable": True, "targets": []}
        swapped = reference_runs.copied(swapped)
        model, _ = self.model(draw_of(request["run"])["weights"])
        tensors = expected.matching(model.call(swapped, draw_of(request["run"])["call_seed"]))
        if tensors is None:
            return {"incomparable": True, "targets": []}
        triples = zip(tensors, expected.targets, request["allowances"], strict=True)
        comparisons = [
            slot_checks.comparison(array_of(got), target, allowed) for got, target, allowed in triples
        ]
        return {"incomparable": False, "targets": native.operate("compare", comparisons)}

    def count_operations(self, request: protocol.CountOperations) -> protocol.Operations:
        inputs = reference_runs.copied(self.lookup(request["run"]).inputs)
        model, _ = self.model(draw_of(request["run"])["weights"])
        counted = OperationCount()
        model.call(inputs, draw_of(request["run"])["call_seed"], counted.watching())
        return counted.to_message()

    def model(self, spec: protocol.Weights) -> tuple[Model, list[protocol.StateEntry]]:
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

    def _build(self, spec: protocol.Weights) -> tuple[torch.nn.Module, list[protocol.StateEntry]]:
        module = self.problem.construct(self.problem.reference_class, spec["seed"], "constructor")
        state = weights.state_of(module)
        listed = weights.inventory(state)
        for name, seed in spec["perturbed"]:
            weights.perturb(state[name].tensor, seed)
        self.problem.place(module, spec["training"], "constructor")
        return module, listed

    def _inputs(self, draw: protocol.Draw) -> Inputs:
        self._leave_workload(draw["input_set"])
        inputs = self._draws.draw(draw)
        seed_all(draw["seed"] + 1, self.device)
        hard = draw["variant"] in ("hard", "resized")
        varied = self._hard.make(inputs, draw) if hard else variants.vary(inputs, draw, self._domains)
        if ranks.place.rank == 0 or draw["variant"] == "own":
            return varied
        # One seed gives every rank the same values, and on those a candidate could skip a collective.
        return variants.vary(
            varied,
            {**draw, "variant": "scaled", "factor": 1 + ranks.place.rank / ranks.place.size},
            self._domains,
        )

    def _judged_inputs(self, draw: protocol.Draw) -> Inputs:
        model, _ = self.model(draw["weights"])
        return reference_runs.add_extras(self.problem, model, self._inputs(draw), draw, self._backward)

    def _inputs_of(self, run_text: str) -> Inputs:
        """Without a result that is not there, for which a huge problem has no room beside another."""
        run, key = _run_and_key(run_text)
        known = self._results.get(key, run["passing"])
        return self._judged_inputs(run["draw"]) if known is None else known.inputs

    def _model_bytes(self) -> int:
        return sum(3 * model.size() for model, _ in self._models.values())  # With the float64 copy.

    def _held_bytes(self) -> int:
        return self._model_bytes() + self._draws.size() + self._results.size()

    def _budget_now(self) -> int:
        if self.device.type != "cuda":
            return self._budget
        return affordable(self._budget, self._held_bytes(), *torch.cuda.mem_get_info(self.device))

    def _shrink(self, budget: int) -> None:
        """Results go first, since they are soon made again from the draws."""
        self._draws.shrink(budget)
        self._results.shrink(budget - self._draws.size())

    def lookup(self, run_text: str) -> Expected:
        run, key = _run_and_key(run_text)
        draw, passing = run["draw"], run["passing"]
        expected = self._results.get(key, passing)
        if expected is not None and (run["nudge"] is None or expected.has_spread):
            return expected
        model, _ = self.model(draw["weights"])
        if expected is None:
            self._results.make_room(self._budget_now() - self._model_bytes() - self._draws.size(), passing)
            inputs = self._judged_inputs(draw)
            checks = self.problem.declared.check_outputs is not None
            expected = reference_runs.compute(self.problem, model, inputs, draw["call_seed"], run["float64"])
            if (
                checks
                and (said := reference_runs.objection(self.problem, expected, expected.call.outputs))
                is not None
            ):
                raise refusal(
                    "exception",
                    "forward",
                    f"check_outputs must give None for the reference's own result, not: {said}",
                )
        if run["nudge"] is not None:
            reference_runs.add_spread(self.problem, model, expected, draw["call_seed"], run["nudge"])
        self._results.put(key, passing, expected)
        self._release_spare_memory()
        return expected

    def _leave_workload(self, coming: int) -> None:
        """A suite's problem may have dozens of large ones, and only one is needed at a time."""
        if self.problem.suite is not None and coming != self._workload:
            self._shrink(_OTHER_WORKLOADS_BYTES)
        self._workload = coming

    def _release_spare_memory(self) -> None:
        """What PyTorch's allocator keeps here, the candidate cannot have."""
        if self.device.type != "cuda":
            return
        # memory_reserved() and memory_allocated() would each flatten and sort all of this, for every draw.
        counts = torch.cuda.memory_stats_as_nested_dict()
        reserved, allocated = (
            counts[name]["all"]["current"] for name in ("reserved_bytes", "allocated_bytes")
        )
        if reserved - allocated > _LARGE_BYTES:
            torch.cuda.empty_cache()
