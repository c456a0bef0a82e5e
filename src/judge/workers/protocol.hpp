// Every message between the judge and its workers. link.hpp sends them, and the build writes Python's types
// from this file, as winnow/worker/protocol.py.
//
// A request has its name, its fields and its Reply. One for the reference worker also has the stage that is
// blamed if the worker dies over it. A reply that several ranks can give says how each field is merged.
#pragma once

#include <map>

#include "base/json.hpp"
#include "compare/rule.hpp"
#include "judge/draws/expectation.hpp"
#include "judge/draws/pairing.hpp"
#include "judge/result/failure.hpp"
#include "judge/result/options.hpp"
#include "measure/ceilings.hpp"
#include "problem/solution.hpp"
#include "sandbox/policy.hpp"
#include "worker/worker.hpp"

namespace winnow::judge::protocol {

using Stage = Fault::Stage;
using Names = std::vector<std::string>;

struct Nothing {
  static constexpr int kFieldCount = 0;
  void each_field(auto&& /*field*/) {}
  auto merging() { return std::tuple{}; }
};

// What a request is called, and what it gets. Each is sent as its fields and {"op": kName}.
#define WINNOW_REQUEST(name, ...)            \
  static constexpr const char* kName = name; \
  using Reply = __VA_ARGS__;
// For a job that few workers have. That module of winnow.worker serves it, and only those workers import it.
#define WINNOW_REQUEST_TO(module, name, ...)     \
  static constexpr const char* kModule = module; \
  WINNOW_REQUEST(name, __VA_ARGS__)

// A worker's first request gives it its role.

struct Placement {
  std::string device;
  base::Path scratch;
  bool listen = false;  // For the other ranks.
  WINNOW_FIELDS(device, scratch, listen)
};

struct Started {
  std::optional<int> port;
  sandbox::Layers layers;
  std::string timer;
  WINNOW_FIELDS(port, layers, timer)
  auto merging() { return std::tuple{alike(port, layers, timer)}; }
};

struct StartTrusted {
  Placement placement;
  std::map<std::string, std::string> environment;
  std::optional<sandbox::Policy> policy = {};  // For a stranger's problem.
  WINNOW_FIELDS(placement, environment, policy)
  WINNOW_REQUEST("start_trusted", Started)
};

struct StartSandboxed {
  Placement placement;
  sandbox::Policy policy;
  bool use_cupti = false;
  WINNOW_FIELDS(placement, policy, use_cupti)
  WINNOW_REQUEST("start_sandboxed", Started)
};

struct JoinRanks {
  PerRank<int> rank;
  int size = 0;
  int port = 0;
  bool shared_gpu = false;
  WINNOW_FIELDS(rank, size, port, shared_gpu)
  WINNOW_REQUEST("join_ranks", Nothing)
};

// For both roles.

struct ProblemSetup {
  problem::Problem problem;
  Precision precision{};
  Mode mode{};
  WINNOW_FIELDS(problem, precision, mode)
};

// It comes with the exchange's descriptor.
struct Attach {
  int exchange = 0;
  std::uint64_t bytes = 0;
  WINNOW_FIELDS(exchange, bytes)
  WINNOW_REQUEST("attach", Nothing)
  static constexpr Stage kBlamed = Stage::Worker;
};

// For the reference worker. A request names its draw in full, so the worker may forget and make it again.

struct ProblemFacts {
  Names argument_names;
  bool declares_domains = false;
  bool training = true;
  bool checks_buffers = false;
  bool records_inputs = false;
  bool checks_outputs = false;
  int input_sets = 1;
  int untimed_sets = 0;               // The last of them.
  std::vector<double> input_weights;  // How often each set runs, if the problem says so.
  int input_ranges = 0;
  Names files;  // Its data and its downloads, which a sandboxed worker must be able to read.
  WINNOW_FIELDS(argument_names, declares_domains, training, checks_buffers, records_inputs, checks_outputs,
                input_sets, untimed_sets, input_weights, input_ranges, files)
  auto merging() {
    return std::tuple{alike(argument_names, declares_domains, training, checks_buffers, records_inputs,
                            checks_outputs, input_sets, untimed_sets, input_weights, input_ranges),
                      appended(files)};
  }
};

struct LoadReference {
  ProblemSetup setup;
  bool backward = false;
  std::uint64_t budget_bytes = 0;  // For the draws that it keeps.
  WINNOW_FIELDS(setup, backward, budget_bytes)
  WINNOW_REQUEST("load_reference", ProblemFacts)
  static constexpr Stage kBlamed = Stage::Problem;
};

struct Inventory {
  State state;
  std::uint64_t bytes = 0;
  WINNOW_FIELDS(state, bytes)
  auto merging() { return std::tuple{alike(state), largest(bytes)}; }
};

struct ListWeights {
  Weights weights;
  WINNOW_FIELDS(weights)
  WINNOW_REQUEST("list_weights", Inventory)
  static constexpr Stage kBlamed = Stage::Constructor;
};

struct Drawn {
  Signature signature;
  bool graph = false;  // It comes from one of popcorn_pri's graph builders.
  std::uint64_t bytes = 0;
  std::string chosen;  // Of a point in a range.
  WINNOW_FIELDS(signature, graph, bytes, chosen)
  auto merging() { return std::tuple{alike(signature, graph, chosen), largest(bytes)}; }
};

// Without running the reference.
struct DrawInputs {
  Draw draw;
  WINNOW_FIELDS(draw)
  WINNOW_REQUEST("draw_inputs", Drawn)
  static constexpr Stage kBlamed = Stage::Inputs;
};

struct Nudge {
  double size = 0;
  int reruns = 0;
  double relative = 0;  // An element that moves by more is unstable.
  WINNOW_FIELDS(size, reruns, relative)
};

struct Run {
  Draw draw;
  bool float64 = true;
  std::optional<Nudge> nudge;
  bool passing = false;  // It must not push the others out of the cache.
  WINNOW_FIELDS(draw, float64, nudge, passing)
};

// A Run as JSON, by which later requests name it. A timing names some thousand, and this is quick to pass on
// and to look up.
using RunText = std::string;

struct Expect {
  Run run;
  WINNOW_FIELDS(run)
  WINNOW_REQUEST("expect", Expectation)
  static constexpr Stage kBlamed = Stage::Forward;
};

using Allowances = PerRank<std::vector<compare::Allowance>>;

struct Compared {
  compare::Tally tally;
  std::string explanation;  // If it was asked for, and something is wrong.
  WINNOW_FIELDS(tally, explanation)
};

struct Contrasted {
  bool incomparable = false;
  std::vector<Compared> targets;
  WINNOW_FIELDS(incomparable, targets)
  auto merging() { return std::tuple{largest(incomparable), appended(targets)}; }
};

// Compares the reference with itself on another draw, or with one argument taken from that draw.
struct Contrast {
  RunText run;
  RunText other;
  std::optional<int> argument;
  Allowances allowances;
  WINNOW_FIELDS(run, other, argument, allowances)
  WINNOW_REQUEST("contrast", Contrasted)
  static constexpr Stage kBlamed = Stage::Forward;
};

struct Operations {
  std::uint64_t operators = 0;
  std::uint64_t elements = 0;
  std::uint64_t host_reads = 0;
  std::uint64_t matrix_flops = 0;
  WINNOW_FIELDS(operators, elements, host_reads, matrix_flops)
  auto merging() { return std::tuple{largest(operators, elements, host_reads, matrix_flops)}; }
};

struct CountOperations {
  RunText run;
  WINNOW_FIELDS(run)
  WINNOW_REQUEST("count_operations", Operations)
  static constexpr Stage kBlamed = Stage::Forward;
};

struct SharedMemory {
  std::uint64_t bytes = 0;
  std::vector<base::UniqueFd> descriptors;
  WINNOW_FIELDS(bytes)
  void take_native_parts(worker::Reply& reply) { descriptors = std::move(reply.descriptors); }
  auto merging() { return std::tuple{largest(bytes), appended(descriptors)}; }
  static constexpr int kNativeFieldCount = 1;
};

struct CreateExchange {
  std::uint64_t bytes = 0;
  WINNOW_FIELDS(bytes)
  WINNOW_REQUEST("create_exchange", SharedMemory)
  static constexpr Stage kBlamed = Stage::Worker;
};

struct Held {
  std::uint64_t held_bytes = 0;
  WINNOW_FIELDS(held_bytes)
  auto merging() { return std::tuple{largest(held_bytes)}; }
};

struct Release {
  std::vector<int> exchanges;
  std::optional<std::uint64_t> keep_bytes;  // Of draws and models.
  WINNOW_FIELDS(exchanges, keep_bytes)
  WINNOW_REQUEST("release", Held)
  static constexpr Stage kBlamed = Stage::Worker;
};

// Where tensors lie in each rank's exchange. The judge passes it on to a sandboxed worker, unread.
using Staged = PerRank<Json>;

struct StageWeights {
  int exchange = 0;
  Weights weights;
  Names names;
  WINNOW_FIELDS(exchange, weights, names)
  WINNOW_REQUEST("stage_weights", Staged)
  static constexpr Stage kBlamed = Stage::Worker;
};

// Each run gets a slot of the exchange, for its inputs and then its outputs.
struct Slots {
  int exchange = 0;
  std::vector<RunText> runs;
  std::uint64_t slot_bytes = 0;
  int poison = 0;
  WINNOW_FIELDS(exchange, runs, slot_bytes, poison)
};

struct StageInputs {
  Slots slots;
  bool reveal = true;  // Or else it only says where they will lie.
  WINNOW_FIELDS(slots, reveal)
  WINNOW_REQUEST("stage_inputs", Staged)
  static constexpr Stage kBlamed = Stage::Worker;
};

struct RevealInputs {
  Slots slots;
  WINNOW_FIELDS(slots)
  WINNOW_REQUEST("reveal_inputs", Nothing)
  static constexpr Stage kBlamed = Stage::Worker;
};

// In bytes.
struct Damage {
  int argument = 0;
  std::uint64_t before = 0;
  std::uint64_t inside = 0;
  std::uint64_t after = 0;
  WINNOW_FIELDS(argument, before, inside, after)
};

struct Differences {
  std::vector<Damage> inputs;  // Only those with any.
  std::vector<Compared> targets;
  WINNOW_FIELDS(inputs, targets)
  auto merging() { return std::tuple{appended(inputs, targets)}; }
};

struct CheckedSlots {
  std::vector<Differences> slots;
  WINNOW_FIELDS(slots)
  auto merging() { return std::tuple{each_merged(slots)}; }
};

struct SlotToCheck {
  std::uint64_t offset = 0;
  RunText run;
  Allowances allowances;
  WINNOW_FIELDS(offset, run, allowances)
};

// Finds what differs, in the exchange, from what the reference would have left there.
struct CheckExchange {
  int exchange = 0;
  std::vector<SlotToCheck> slots;
  int poison = 0;
  bool explain = false;
  WINNOW_FIELDS(exchange, slots, poison, explain)
  WINNOW_REQUEST("check_exchange", CheckedSlots)
  static constexpr Stage kBlamed = Stage::Worker;
};

struct Objection {
  std::optional<std::string> text;
  WINNOW_FIELDS(text)
  auto merging() { return std::tuple{largest(text)}; }
};

// Gives the outputs in the exchange to the problem's own check_outputs.
struct CheckOutputs {
  int exchange = 0;
  std::uint64_t slot_offset = 0;
  RunText run;
  WINNOW_FIELDS(exchange, slot_offset, run)
  WINNOW_REQUEST("check_outputs", Objection)
  static constexpr Stage kBlamed = Stage::Forward;
};

struct Feature {
  std::string name;
  double got = 0;
  double control = 0;  // Of one more run of the reference.
  WINNOW_FIELDS(name, got, control)
};

struct SampledTarget {
  std::vector<Feature> features;
  std::string departure;  // After a series' last call: the elements whose own distribution differs, if any.
  WINNOW_FIELDS(features, departure)
};

struct Sampled {
  std::vector<SampledTarget> targets;
  WINNOW_FIELDS(targets)
  auto merging() { return std::tuple{appended(targets)}; }
};

// Describes the outputs in the exchange as call `index` of a series of `calls` on one draw of a random
// reference.
struct Sample {
  int exchange = 0;
  std::uint64_t slot_offset = 0;
  RunText run;
  Allowances allowances;
  std::uint64_t seed = 0;
  int index = 0;
  int calls = 1;
  WINNOW_FIELDS(exchange, slot_offset, run, allowances, seed, index, calls)
  WINNOW_REQUEST("sample", Sampled)
  static constexpr Stage kBlamed = Stage::Forward;
};

// A way to make a draw's inputs hard.
struct HardChange {
  enum class Kind { Values, Mask, Integers, Constant, Strided, Misaligned };
  std::string name;
  Kind kind{};
  std::vector<int> arguments;  // To which it applies.
  std::string remedy;
  WINNOW_FIELDS(name, kind, arguments, remedy)
};
constexpr auto names(HardChange::Kind) {
  return std::array{"values", "mask", "integers", "constant", "strided", "misaligned"};
}

struct HardChanges {
  std::vector<HardChange> changes;
  std::vector<int> resizable;  // The arguments that share the first tensor's leading size.
  bool may_grow = false;       // Further rows repeat some, and the result stays well defined.
  WINNOW_FIELDS(changes, resizable, may_grow)
  auto merging() { return std::tuple{alike(changes, resizable, may_grow)}; }
};

// Another draw of the same kind shows which inputs never change.
struct ListHardChanges {
  RunText run;
  RunText other;
  WINNOW_FIELDS(run, other)
  WINNOW_REQUEST("list_hard_changes", HardChanges)
  static constexpr Stage kBlamed = Stage::Forward;
};

// For a sandboxed worker. Its replies are as untrusted as the candidate.

struct LoadProblem {
  ProblemSetup setup;
  WINNOW_FIELDS(setup)
  WINNOW_REQUEST("load_problem", Nothing)
};

struct LoadCandidate {
  base::Source candidate;
  WINNOW_FIELDS(candidate)
  WINNOW_REQUEST("load_candidate", Nothing)
};

struct Construct {
  std::string instance;
  std::uint64_t seed = 0;
  bool training = true;
  bool compile = false;
  Names forget;
  WINNOW_FIELDS(instance, seed, training, compile, forget)
  WINNOW_REQUEST("construct", Inventory)
};

struct AdoptWeights {
  std::string instance;
  Names names;  // Of the staged tensors, in the candidate.
  std::optional<Staged> staged;
  Names paired;
  std::map<std::string, std::string> counterparts;  // By the reference's names.
  // An instance that has run, and now takes this one's name and weights. They change unannounced, through
  // .data.
  std::optional<std::string> formerly;
  WINNOW_FIELDS(instance, names, staged, paired, counterparts, formerly)
  WINNOW_REQUEST("adopt_weights", Nothing)
};

// Gives back the exchange, and the memory that the allocator keeps.
struct Detach : Nothing {
  WINNOW_REQUEST("detach", Nothing)
};

struct CallSetup {
  std::string instance;
  Staged inputs;
  Names carried;                     // State to restore first.
  std::vector<std::uint64_t> seeds;  // One for each slot, if the reference draws random numbers.
  WINNOW_FIELDS(instance, inputs, carried, seeds)
};

enum class CallKind {
  Guarded,  // With poison and guard bands in all new memory.
  Traced,   // Lists what ran, and the peak memory.
  Plain,
};
constexpr auto names(CallKind) { return std::array{"guarded", "traced", "plain"}; }

// How a program may use a model. All but the first have a second slot, with other inputs, and give the result
// for the first slot.
enum class Use { Plain, KeptResult, OtherStream, Graph, TwoForwards, SecondBackward };
constexpr auto names(Use) {
  return std::array{"plain", "kept_result", "other_stream", "graph", "two_forwards", "second_backward"};
}

struct Overrun {
  std::string tensor;
  std::uint64_t before = 0;
  std::uint64_t after = 0;
  WINNOW_FIELDS(tensor, before, after)
};

struct CpuActivity {
  std::string name;
  double start_us = 0;
  double duration_us = 0;
  bool own = false;
  WINNOW_FIELDS(name, start_us, duration_us, own)
};

struct Returned {
  std::string structure;
  std::vector<OutputHeader> outputs;
  std::string input_layouts;
  bool late = false;  // Something was still at work after the return.
  std::vector<Overrun> overruns;
  Names changed_buffers;
  Names failed_launches;  // CUDA's errors that nobody had asked for.
  std::uint64_t peak_bytes = 0;
  std::vector<CpuActivity> cpu_activities;
  measure::CallRecord record;  // From the native timer. It gets the CPU's activities too.
  WINNOW_FIELDS(structure, outputs, input_layouts, late, overruns, changed_buffers, failed_launches,
                peak_bytes, cpu_activities)
  void take_native_parts(worker::Reply& reply);
  void mark_with_rank(int rank);
  // A call is over when its slowest rank is done.
  auto merging() {
    return std::tuple{
        by_rank(structure, input_layouts),
        appended(outputs, overruns, changed_buffers, failed_launches, cpu_activities, record.activities),
        largest(late, peak_bytes, record.busy_us, record.kernel_us, record.host_us, record.activity_count,
                record.other_streams, record.unjoined, record.unordered, record.waits)};
  }
  static constexpr int kNativeFieldCount = measure::CallRecord::kFieldCount;
};

struct Call {
  CallSetup setup;
  CallKind kind{};
  measure::CallPlan plan;
  int poison = 0;
  Use use = Use::Plain;
  WINNOW_FIELDS(setup, kind, plan, poison, use)
  WINNOW_REQUEST("call", Returned)
};

// All of a burst's preparation, before its inputs are there. The calls of a group are made back to back, and
// the device is waited for after each group.
struct PrepareBurst {
  CallSetup setup;
  std::vector<int> groups;
  WINNOW_FIELDS(setup, groups)
  WINNOW_REQUEST("prepare_burst", Nothing)
};

struct BurstTimes {
  bool reuses_outputs = false;  // A call has overwritten an earlier one's in its group.
  bool aliases_inputs = false;
  std::vector<double> host_us;  // Of each group, from the native timer.
  WINNOW_FIELDS(reuses_outputs, aliases_inputs)
  void take_native_parts(worker::Reply& reply);
  auto merging() { return std::tuple{largest(reuses_outputs, aliases_inputs), each_largest(host_us)}; }
  static constexpr int kNativeFieldCount = 1;
};

struct RunBurst : Nothing {
  WINNOW_REQUEST("run_burst", BurstTimes)
};

// The rest are for a single rank.

struct AllowTf32 {
  bool allowed = false;
  WINNOW_FIELDS(allowed)
  WINNOW_REQUEST("allow_tf32", Nothing)
};

struct Repeated {
  std::uint64_t calls = 0;
  WINNOW_FIELDS(calls)
};

// Unchecked calls back to back, as the energy counter needs.
struct Repeat {
  CallSetup setup;
  double seconds = 0;
  WINNOW_FIELDS(setup, seconds)
  WINNOW_REQUEST("repeat", Repeated)
};

enum class ProbeKind {
  Once,     // One call, on inputs that each have an allocation of their own.
  Counted,  // One such call, and then one with the profiler on.
  Threads,  // Calls for a while, and answers how many threads were busy.
};
constexpr auto names(ProbeKind) { return std::array{"once", "counted", "threads"}; }

struct Probed {
  std::optional<double> threads;
  WINNOW_FIELDS(threads)
};

// Unchecked calls for a profiler or a sanitizer.
struct Probe {
  CallSetup setup;
  ProbeKind kind{};
  WINNOW_FIELDS(setup, kind)
  WINNOW_REQUEST("probe", Probed)
};

// Completes those that are known with the matrix products of `units`.
struct MeasureCeilings {
  std::optional<measure::Ceilings> known;
  Names units;
  WINNOW_FIELDS(known, units)
  WINNOW_REQUEST("measure_ceilings", measure::Ceilings)
};

// KernelBench's harness, step by step, in a sandboxed worker.

struct HarnessSeeds {
  std::vector<std::uint64_t> seeds;
  WINNOW_FIELDS(seeds)
};

struct HarnessPrepare {
  int trials = 0;
  WINNOW_FIELDS(trials)
  WINNOW_REQUEST_TO("sandboxed.kernelbench", "harness_prepare", HarnessSeeds)
};

struct HarnessConstruct : Nothing {
  WINNOW_REQUEST_TO("sandboxed.kernelbench", "harness_construct", Nothing)
};

// The reference's fault is a reply here, because by then the judge would blame the candidate for it.
struct HarnessExpected {
  std::optional<std::string> out_of_reach;
  std::optional<Fault> reference_fault;
  WINNOW_FIELDS(out_of_reach, reference_fault)
};

struct HarnessExpect {
  std::uint64_t seed = 0;
  WINNOW_FIELDS(seed)
  WINNOW_REQUEST_TO("sandboxed.kernelbench", "harness_expect", HarnessExpected)
};

struct HarnessCompared {
  std::optional<std::string> unlike;
  bool close = false;
  std::optional<double> difference;
  WINNOW_FIELDS(unlike, close, difference)
};

struct HarnessCompare {
  double tolerance = 0;
  WINNOW_FIELDS(tolerance)
  WINNOW_REQUEST_TO("sandboxed.kernelbench", "harness_compare", HarnessCompared)
};

// Ahead of the timing: it can take seconds, during which others may use the device.
struct HarnessDraw : Nothing {
  WINNOW_REQUEST_TO("sandboxed.kernelbench", "harness_draw", Nothing)
};

struct HarnessTimed {
  std::vector<double> milliseconds;
  WINNOW_FIELDS(milliseconds)
};

// Goes on until it has that many times, or that many seconds have passed.
struct HarnessTime {
  bool candidate = false;
  std::size_t calls = 0;
  double seconds = 0;
  WINNOW_FIELDS(candidate, calls, seconds)
  WINNOW_REQUEST_TO("sandboxed.kernelbench", "harness_time", HarnessTimed)
};

// The harness of another suite, likewise.

struct SuitePrepare : Nothing {
  WINNOW_REQUEST_TO("sandboxed.suite_rules", "suite_prepare", Nothing)
};

struct SuiteChecked {
  NativeStatus status{};
  std::string log;
  NativeErrors errors;
  WINNOW_FIELDS(status, log, errors)
};

// On one new draw.
struct SuiteCheck {
  std::size_t workload = 0;
  WINNOW_FIELDS(workload)
  WINNOW_REQUEST_TO("sandboxed.suite_rules", "suite_check", SuiteChecked)
};

struct SuiteDraw {
  std::size_t workload = 0;
  WINNOW_FIELDS(workload)
  WINNOW_REQUEST_TO("sandboxed.suite_rules", "suite_draw", Nothing)
};

struct SuiteTimed {
  std::string breach;  // Of the suite's rules against cheating.
  measure::CallRecord record;
  WINNOW_FIELDS(breach)
  void take_native_parts(worker::Reply& reply);
};

// One call on what SuiteDraw has drawn.
struct SuiteTime {
  bool candidate = false;
  measure::CallPlan plan;
  WINNOW_FIELDS(candidate, plan)
  WINNOW_REQUEST_TO("sandboxed.suite_rules", "suite_time", SuiteTimed)
};

// For the trusted worker that sizes problems.

// A whole number that a module-level assignment spells out, alone or as an item of a tuple or list.
struct WholeNumber {
  std::string name;
  std::optional<int> item;
  std::int64_t value = 0;
  WINNOW_FIELDS(name, item, value)
};

// A text that is not Python comes back as it is.
struct Rewritten {
  std::string text;
  std::vector<SizeChange> changes;
  std::vector<WholeNumber> numbers;  // In the new text.
  Names names;
  std::optional<std::string> unknown;  // A name that is set, and is none of `names`.
  std::optional<std::string> bad_setting;
  WINNOW_FIELDS(text, changes, numbers, names, unknown, bad_setting)
};

struct RewriteConstants {
  std::string text;
  Names settings;
  WINNOW_FIELDS(text, settings)
  WINNOW_REQUEST_TO("sizes.constants", "rewrite_constants", Rewritten)
};

// Of one call on the nominal sizes, in bytes. Unless the call ran to its end, they are in part a guess.
struct Footprint {
  enum class Outcome {
    Ran,
    CutShort,  // Sound so far, but it is a long loop.
    Unknown,   // It failed, perhaps only because the large tensors had no values.
    Fails,     // It failed on real tensors.
  };
  Outcome outcome = Outcome::Unknown;
  double inputs = 0;
  double weights = 0;
  double outputs = 0;
  double peak = 0;          // The most that the call holds at once, outputs included.
  double allocated = 0;     // All that it ever allocates.
  double unfolded = 0;      // The largest convolution's input, with each window copied.
  double work = 0;          // Not bytes: floating-point operations, roughly.
  bool degenerate = false;  // An output has no elements, or a norm has next to nothing to normalise.
  bool draws_sizes = false;
  std::vector<std::vector<std::int64_t>> shapes;  // Of the inputs.
  std::optional<Fault> fault;
  WINNOW_FIELDS(outcome, inputs, weights, outputs, peak, allocated, unfolded, work, degenerate, draws_sizes,
                shapes, fault)

  // Whether sizes that give this are as sound as those that gave `before`.
  bool as_sound_as(const Footprint& before) const;
};
constexpr auto names(Footprint::Outcome) { return std::array{"ran", "cut_short", "unknown", "fails"}; }

struct MeasureFootprint {
  ProblemSetup setup;
  WINNOW_FIELDS(setup)
  WINNOW_REQUEST_TO("sizes.footprint", "measure_footprint", Footprint)
};

// For an export: the first of the reference worker, and the others of sandboxed ones.

struct Described {
  Json facts;  // For the package's contract.json.
  Names data_files;
  Names processor_features;
  WINNOW_FIELDS(facts, data_files, processor_features)
};

// It leaves tensors.zip in the folder.
struct DescribeReference {
  std::string name;
  base::Path folder;
  std::vector<RunText> runs;
  WINNOW_FIELDS(name, folder, runs)
  WINNOW_REQUEST_TO("export.reference", "describe_reference", Described)
  static constexpr Stage kBlamed = Stage::Worker;
};

struct WatchBuilds : Nothing {
  WINNOW_REQUEST_TO("export.candidate", "watch_builds", Nothing)
};

// A tensor of the candidate's that can be the reference's very own.
struct Link {
  std::string name;
  int state = 0;
  std::optional<std::vector<std::int64_t>> shape;
  WINNOW_FIELDS(name, state, shape)
};

struct Inspected {
  std::vector<Link> links;
  std::vector<bool> modes;
  bool reuses_outputs = false;
  std::map<std::string, std::string> libraries;  // By the key under which the package will look for each.
  std::vector<int> handed_over;                  // The cases that the candidate leaves to the reference.
  WINNOW_FIELDS(links, modes, reuses_outputs, libraries, handed_over)
};

struct InspectCandidate {
  base::Path folder;
  std::string instance;
  std::map<std::string, std::string> pairs;
  WINNOW_FIELDS(folder, instance, pairs)
  WINNOW_REQUEST_TO("export.candidate", "inspect_candidate", Inspected)
};

struct Tried {
  std::optional<std::string> mismatch;
  Json learned;  // For the package's contract.json.
  WINNOW_FIELDS(mismatch, learned)
};

struct TryPackage {
  base::Path folder;
  std::string name;
  std::string check;
  std::string weights;
  Names arguments;  // Of the check.
  WINNOW_FIELDS(folder, name, check, weights, arguments)
  WINNOW_REQUEST_TO("export.candidate", "try_package", Tried)
};

struct Bundled {
  std::map<std::string, std::string> files;
  std::string entry_point;
  problem::Binding binding{};
  bool takes_outputs = false;
  Names cflags;
  Names cuda_cflags;
  Names ld_flags;
  std::string obstacle;  // Why it cannot do without its builds.
  WINNOW_FIELDS(files, entry_point, binding, takes_outputs, cflags, cuda_cflags, ld_flags, obstacle)
};

// The files of a suite's candidate, after one call on that workload.
struct BundleSolution {
  std::size_t workload = 0;
  bool without_builds = false;  // Python that builds an extension becomes C++.
  WINNOW_FIELDS(workload, without_builds)
  WINNOW_REQUEST_TO("export.solution", "bundle_solution", Bundled)
};

using Requests =
    std::tuple<StartTrusted, StartSandboxed, JoinRanks, Attach, LoadReference, ListWeights, DrawInputs,
               Expect, Contrast, CountOperations, CreateExchange, Release, StageWeights, StageInputs,
               RevealInputs, CheckExchange, CheckOutputs, Sample, ListHardChanges, LoadProblem, LoadCandidate,
               Construct, AdoptWeights, Detach, Call, PrepareBurst, RunBurst, AllowTf32, Repeat, Probe,
               MeasureCeilings, HarnessPrepare, HarnessConstruct, HarnessExpect, HarnessCompare, HarnessDraw,
               HarnessTime, RewriteConstants, MeasureFootprint, DescribeReference, WatchBuilds,
               InspectCandidate, TryPackage, SuitePrepare, SuiteCheck, SuiteDraw, SuiteTime, BundleSolution>;

}  // namespace winnow::judge::protocol
