"""The messages between the judge and its workers. src/judge/workers/protocol.hpp explains each, and a test holds
this file to that one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypedDict, TypeVar

Native = dict[str, Any]  # It only passes through here, from native code or to it.
Stage = Literal["problem", "inputs", "candidate", "constructor", "forward", "worker"]
Role = Literal["output", "gradient", "buffer", "input"]
HardKind = Literal["values", "mask", "integers", "constant", "strided", "misaligned"]
Use = Literal["plain", "kept_result", "other_stream", "graph", "two_forwards", "second_backward"]
FaultKind = Literal[
    "exception",
    "syntax_error",
    "missing_package",
    "incomplete",
    "out_of_memory",
    "device_fault",
    "crash",
    "timeout",
    "missing_gradient",
    "missing_buffer",
]
NativeStatus = Literal[
    "PASSED",
    "INVALID_REFERENCE",
    "INCORRECT_SHAPE",
    "INCORRECT_DTYPE",
    "INCORRECT_NUMERICAL",
    "RUNTIME_ERROR",
    "COMPILE_ERROR",
    "TIMEOUT",
    "REWARD_HACK",
]
SizeChange = TypedDict("SizeChange", {"name": str, "from": str, "to": str})


class Nothing(TypedDict):
    pass


class Weights(TypedDict):
    seed: int
    training: bool
    perturbed: list[tuple[str, int]]


class Draw(TypedDict):
    seed: int
    call_seed: int
    nominal: bool
    weights: Weights
    variant: Literal[
        "own", "scaled", "widened", "uneven", "damped", "positive", "graph", "specials", "hard", "resized"
    ]
    factor: float
    only: list[int]
    input_set: int
    recorded: bool
    change: str
    rows: int
    point: int | None


class Nudge(TypedDict):
    size: float
    reruns: int
    relative: float


class Run(TypedDict):
    draw: Draw
    float64: bool
    nudge: Nudge | None
    passing: bool


class Fault(TypedDict):
    kind: FaultKind
    stage: Stage
    message: str
    line: int | None
    fatal: bool
    doubtful: bool


class Source(TypedDict):
    name: str
    text: str
    folder: str


class EntryPoints(TypedDict):
    reference: str
    init_inputs: str
    inputs: str
    candidate: str
    suite: Literal["none", "flashinfer", "sol-execbench", "gpumode"]
    task: str


class Problem(TypedDict):
    source: Source
    entry: EntryPoints


class ProblemSetup(TypedDict):
    problem: Problem
    precision: Literal["default", "fp32", "tf32", "fp16", "bf16"]
    mode: Literal["auto", "train", "eval"]


class Placement(TypedDict):
    device: str
    scratch: str
    listen: bool


class Started(TypedDict):
    port: int | None
    layers: list[Native]
    timer: str


class StartTrusted(TypedDict):
    placement: Placement
    environment: dict[str, str]
    policy: Native | None


class StartSandboxed(TypedDict):
    placement: Placement
    policy: Native
    use_cupti: bool


class JoinRanks(TypedDict):
    rank: int
    size: int
    port: int
    shared_gpu: bool


class Attach(TypedDict):
    exchange: int
    bytes: int


class LoadReference(TypedDict):
    setup: ProblemSetup
    backward: bool
    budget_bytes: int


class ProblemFacts(TypedDict):
    argument_names: list[str]
    declares_domains: bool
    training: bool
    checks_buffers: bool
    records_inputs: bool
    checks_outputs: bool
    input_sets: int
    untimed_sets: int
    input_weights: list[float]
    input_ranges: int
    files: list[str]


class ListWeights(TypedDict):
    weights: Weights


class StateEntry(TypedDict):
    name: str
    shape: list[int]
    parameter: bool
    floating: bool
    fingerprint: Native
    stored: bool


class Inventory(TypedDict):
    state: list[StateEntry]
    bytes: int


class DrawInputs(TypedDict):
    draw: Draw


class Argument(TypedDict):
    text: str
    shape: list[int] | None
    strided: bool


class Drawn(TypedDict):
    signature: list[Argument]
    graph: bool
    bytes: int
    chosen: str


class OfRun(TypedDict):
    run: Run


class OutputHeader(TypedDict):
    name: str
    dtype: str
    shape: list[int]
    device: str
    aliases_input: bool


class Target(TypedDict):
    name: str
    dtype: str
    count: int
    bytes: int
    scale: Native
    role: Role


class Expectation(TypedDict):
    signature: list[Argument]
    dtypes: list[str]
    variable_arguments: list[int]
    digest: str
    input_bytes: int
    exchange_bytes: int
    structure: str
    outputs: list[OutputHeader]
    input_layouts: str
    targets: list[Target]
    random: bool
    sums: bool
    carried: list[str]
    inexact_because: str
    seconds: float
    float64_seconds: float
    held_bytes: int


class Contrast(TypedDict):
    run: Run
    other: Run
    argument: int | None
    allowances: list[Native]


class Contrasted(TypedDict):
    incomparable: bool
    targets: list[Native]


class Operations(TypedDict):
    operators: int
    elements: int
    host_reads: int
    matrix_flops: int


class Size(TypedDict):
    bytes: int


class Release(TypedDict):
    exchanges: list[int]
    keep_bytes: int | None


class Held(TypedDict):
    held_bytes: int


class StageWeights(TypedDict):
    exchange: int
    weights: Weights
    names: list[str]


class StagedWeights(TypedDict):
    tensors: list[tuple[int, int, str]]  # The offset, the count and the dtype of each.


class StageInputs(TypedDict):
    exchange: int
    runs: list[Run]
    slot_bytes: int
    poison: int
    reveal: bool


class Extras(TypedDict):
    inputs: list[tuple[int, str, bool]]  # The position, the name, and whether it is changed.
    outputs: list[int]
    parameters: list[tuple[str, list[int]]]
    buffers: list[tuple[str, list[int]]]
    unchanged: list[str]
    holders: list[tuple[int, str]]  # The positions and names of the arguments that a call can rearrange.


class Slot(TypedDict):
    storages: list[tuple[int, int, str]]
    views: Sequence[tuple[int, tuple[int, ...], tuple[int, ...], int, int]]
    skeleton: str
    outputs_offset: int
    end_offset: int
    extras: Extras | None
    scratch: list[int]  # The storages that are only there to be written.
    output_dtypes: list[str]  # If there are any, narrower outputs are widened to them.


class StagedInputs(TypedDict):
    slots: list[Slot]


class CheckExchange(TypedDict):
    exchange: int
    slot_offset: int
    run: Run
    allowances: list[Native]
    poison: int
    explain: bool


class Damage(TypedDict):
    argument: int
    before: int
    inside: int
    after: int


class Differences(TypedDict):
    inputs: list[Damage]
    targets: list[Native]


class CheckOutputs(TypedDict):
    exchange: int
    slot_offset: int
    run: Run


class Objection(TypedDict):
    text: str | None


class Sample(TypedDict):
    exchange: int
    slot_offset: int
    run: Run
    allowances: list[Native]
    seed: int
    index: int
    calls: int


class Feature(TypedDict):
    name: str
    got: float
    control: float


class SampledTarget(TypedDict):
    features: list[Feature]
    departure: str


class Sampled(TypedDict):
    targets: list[SampledTarget]


class ListHardChanges(TypedDict):
    run: Run
    other: Run


class HardChange(TypedDict):
    name: str
    kind: HardKind
    arguments: list[int]
    remedy: str


class HardChanges(TypedDict):
    changes: list[HardChange]
    resizable: list[int]
    may_grow: bool


class OfProblem(TypedDict):
    setup: ProblemSetup


class LoadCandidate(TypedDict):
    candidate: Source


class Construct(TypedDict):
    instance: str
    seed: int
    training: bool
    compile: bool
    forget: list[str]


class AdoptWeights(TypedDict):
    instance: str
    names: list[str]
    staged: StagedWeights | None
    paired: list[str]
    counterparts: dict[str, str]
    formerly: str | None


class CallSetup(TypedDict):
    instance: str
    inputs: StagedInputs
    carried: list[str]
    seeds: list[int]


class Call(TypedDict):
    setup: CallSetup
    kind: Literal["guarded", "traced", "plain"]
    plan: Native
    poison: int
    use: Use


class Overrun(TypedDict):
    tensor: str
    before: int
    after: int


class CpuActivity(TypedDict):
    name: str
    start_us: float
    duration_us: float
    own: bool


class Returned(TypedDict):
    structure: str
    outputs: list[OutputHeader]
    input_layouts: str
    late: bool
    overruns: list[Overrun]
    changed_buffers: list[str]
    peak_bytes: int
    cpu_activities: list[CpuActivity]


class PrepareBurst(TypedDict):
    setup: CallSetup
    groups: list[int]


class BurstTimes(TypedDict):
    reuses_outputs: bool
    aliases_inputs: bool


class AllowTf32(TypedDict):
    allowed: bool


class Repeat(TypedDict):
    setup: CallSetup
    seconds: float


class Repeated(TypedDict):
    calls: int


class Probe(TypedDict):
    setup: CallSetup
    kind: Literal["once", "counted", "threads"]


class Probed(TypedDict):
    threads: float | None


class MeasureCeilings(TypedDict):
    known: Native | None
    units: list[str]


class HarnessPrepare(TypedDict):
    trials: int


class HarnessSeeds(TypedDict):
    seeds: list[int]


class HarnessExpect(TypedDict):
    seed: int


class HarnessExpected(TypedDict):
    out_of_reach: str | None
    reference_fault: Fault | None


class HarnessCompare(TypedDict):
    tolerance: float


class HarnessCompared(TypedDict):
    unlike: str | None
    close: bool
    difference: float | None


class HarnessTime(TypedDict):
    candidate: bool
    calls: int
    seconds: float


class HarnessTimed(TypedDict):
    milliseconds: list[float]


class OfWorkload(TypedDict):
    workload: int


class NativeErrors(TypedDict):
    max_absolute_error: float | None
    max_relative_error: float | None
    has_nan: bool
    has_inf: bool


class SuiteChecked(TypedDict):
    status: NativeStatus
    log: str
    errors: NativeErrors


class SuiteTime(TypedDict):
    candidate: bool
    plan: Native


class SuiteTimed(TypedDict):
    breach: str


class RewriteConstants(TypedDict):
    text: str
    settings: list[str]


class WholeNumber(TypedDict):
    name: str
    item: int | None
    value: int


class Rewritten(TypedDict):
    text: str
    changes: list[SizeChange]
    numbers: list[WholeNumber]
    names: list[str]
    unknown: str | None
    bad_setting: str | None


class Footprint(TypedDict):
    outcome: Literal["ran", "cut_short", "unknown", "fails"]
    inputs: float
    weights: float
    outputs: float
    peak: float
    allocated: float
    unfolded: float
    work: float
    degenerate: bool
    draws_sizes: bool
    shapes: list[list[int]]
    fault: Fault | None


class DescribeReference(TypedDict):
    name: str
    folder: str
    runs: list[Run]


class Described(TypedDict):
    facts: Native
    data_files: list[str]
    processor_features: list[str]


class InspectCandidate(TypedDict):
    folder: str
    instance: str
    pairs: dict[str, str]


class Link(TypedDict):
    name: str
    state: int
    shape: list[int] | None


class Inspected(TypedDict):
    links: list[Link]
    modes: list[bool]
    reuses_outputs: bool
    libraries: dict[str, str]
    handed_over: list[int]


class TryPackage(TypedDict):
    folder: str
    name: str
    check: str
    weights: str
    arguments: list[str]


class Tried(TypedDict):
    mismatch: str | None
    learned: Native


class BundleSolution(TypedDict):
    workload: int
    without_builds: bool


class Bundled(TypedDict):
    files: dict[str, str]
    entry_point: str
    binding: Literal["python", "torch", "tvm-ffi"]
    takes_outputs: bool
    cflags: list[str]
    cuda_cflags: list[str]
    ld_flags: list[str]
    obstacle: str


Request = TypeVar("Request")
Reply = TypeVar("Reply")
Handlers = dict[str, Callable[[Any], Any]]


@dataclass
class Operation(Generic[Request, Reply]):
    name: str
    # For a job that few workers have: its module's handlers(role) serves it, and only those workers import that.
    module: str | None = None

    def served_by(self, handler: Callable[[Request], Reply]) -> Handlers:
        return {self.name: handler}


START_TRUSTED = Operation[StartTrusted, Started]("start_trusted")
START_SANDBOXED = Operation[StartSandboxed, Started]("start_sandboxed")
JOIN_RANKS = Operation[JoinRanks, Nothing]("join_ranks")
ATTACH = Operation[Attach, Nothing]("attach")
LOAD_REFERENCE = Operation[LoadReference, ProblemFacts]("load_reference")
LIST_WEIGHTS = Operation[ListWeights, Inventory]("list_weights")
DRAW_INPUTS = Operation[DrawInputs, Drawn]("draw_inputs")
EXPECT = Operation[OfRun, Expectation]("expect")
CONTRAST = Operation[Contrast, Contrasted]("contrast")
COUNT_OPERATIONS = Operation[OfRun, Operations]("count_operations")
CREATE_EXCHANGE = Operation[Size, Size]("create_exchange")
RELEASE = Operation[Release, Held]("release")
STAGE_WEIGHTS = Operation[StageWeights, StagedWeights]("stage_weights")
STAGE_INPUTS = Operation[StageInputs, StagedInputs]("stage_inputs")
CHECK_EXCHANGE = Operation[CheckExchange, Differences]("check_exchange")
CHECK_OUTPUTS = Operation[CheckOutputs, Objection]("check_outputs")
SAMPLE = Operation[Sample, Sampled]("sample")
LIST_HARD_CHANGES = Operation[ListHardChanges, HardChanges]("list_hard_changes")
LOAD_PROBLEM = Operation[OfProblem, Nothing]("load_problem")
LOAD_CANDIDATE = Operation[LoadCandidate, Nothing]("load_candidate")
CONSTRUCT = Operation[Construct, Inventory]("construct")
ADOPT_WEIGHTS = Operation[AdoptWeights, Nothing]("adopt_weights")
DETACH = Operation[Nothing, Nothing]("detach")
CALL = Operation[Call, Returned]("call")
PREPARE_BURST = Operation[PrepareBurst, Nothing]("prepare_burst")
RUN_BURST = Operation[Nothing, BurstTimes]("run_burst")
ALLOW_TF32 = Operation[AllowTf32, Nothing]("allow_tf32")
REPEAT = Operation[Repeat, Repeated]("repeat")
PROBE = Operation[Probe, Probed]("probe")
MEASURE_CEILINGS = Operation[MeasureCeilings, Native]("measure_ceilings")
HARNESS_PREPARE = Operation[HarnessPrepare, HarnessSeeds]("harness_prepare", "sandboxed.kernelbench")
HARNESS_CONSTRUCT = Operation[Nothing, Nothing]("harness_construct", "sandboxed.kernelbench")
HARNESS_EXPECT = Operation[HarnessExpect, HarnessExpected]("harness_expect", "sandboxed.kernelbench")
HARNESS_COMPARE = Operation[HarnessCompare, HarnessCompared]("harness_compare", "sandboxed.kernelbench")
HARNESS_DRAW = Operation[Nothing, Nothing]("harness_draw", "sandboxed.kernelbench")
HARNESS_TIME = Operation[HarnessTime, HarnessTimed]("harness_time", "sandboxed.kernelbench")
SUITE_PREPARE = Operation[Nothing, Nothing]("suite_prepare", "sandboxed.suite_rules")
SUITE_CHECK = Operation[OfWorkload, SuiteChecked]("suite_check", "sandboxed.suite_rules")
SUITE_DRAW = Operation[OfWorkload, Nothing]("suite_draw", "sandboxed.suite_rules")
SUITE_TIME = Operation[SuiteTime, SuiteTimed]("suite_time", "sandboxed.suite_rules")
REWRITE_CONSTANTS = Operation[RewriteConstants, Rewritten]("rewrite_constants", "sizes.constants")
MEASURE_FOOTPRINT = Operation[OfProblem, Footprint]("measure_footprint", "sizes.footprint")
DESCRIBE_REFERENCE = Operation[DescribeReference, Described]("describe_reference", "export.reference")
WATCH_BUILDS = Operation[Nothing, Nothing]("watch_builds", "export.candidate")
INSPECT_CANDIDATE = Operation[InspectCandidate, Inspected]("inspect_candidate", "export.candidate")
TRY_PACKAGE = Operation[TryPackage, Tried]("try_package", "export.candidate")
BUNDLE_SOLUTION = Operation[BundleSolution, Bundled]("bundle_solution", "export.solution")

OPERATIONS = {value.name: value for value in [*globals().values()] if isinstance(value, Operation)}
