#include "judge/judge.hpp"

#include "base/random.hpp"
#include "device/lock.hpp"
#include "judge/hardware.hpp"
#include "judge/pipeline.hpp"
#include "judge/stages/kernelbench.hpp"
#include "judge/stages/other_shapes.hpp"
#include "judge/stages/suite_rules.hpp"
#include "judge/workers/doubt.hpp"
#include "problem/source_file.hpp"

namespace winnow::judge {

namespace {

// Under --protocol, where a failure costs winnow's own verdict nothing.
void judge_by_other_rules(Judge& judge, const problem::Problem& problem, const base::Source& candidate,
                          const Options& options, const Progress& progress, Evaluation& evaluation) {
  CandidateLog log;
  const auto apply_rules = [&] {
    const auto warm = judge.open(problem, options);
    const Loader load = [&](Purpose purpose) {
      purpose.log = &log;
      return warm->load(candidate, options, purpose);
    };
    if (const auto task = problem::task_in(warm->reference().problem().source)) {
      // The suites' harnesses try a solution on any hardware, and hold its failure against it.
      const Findings& found = evaluation.findings;
      if (exit_status(evaluation.verdict) <= 1 || has_code(found, Code::MissingHardware))
        evaluation.native =
            judge_as_suite(*task, load, options, progress, !has_code(found, Code::OutOfMemory));
      add_new_findings(ignored_keys(*task), evaluation.findings);
      return;
    }
    const HarnessResult& result =
        evaluation.kernelbench.emplace(judge_as_kernelbench(load, options, progress));
    if (options.protocol == Protocol::Native) evaluation.native = as_native(result);
  };
  // These rules make a result of any failure, so only the log shows a doubtful one.
  const auto attempt = [&] {
    apply_rules();
    if (!log.doubt) return;
    if (Failure blamed = blame_shortage(*log.doubt, options); !blamed.doubtful) throw std::move(blamed);
  };
  const auto failed = failure_of([&] {
    attempt();
    if (std::exchange(log.doubt, std::nullopt)) attempt();
  });
  if (failed) {
    evaluation.kernelbench.reset();
    evaluation.native.reset();
  }
  const Code code = options.protocol == Protocol::Native ? Code::NoNativeResult : Code::NoKernelbenchResult;
  if (failed) evaluation.findings.push_back(note(code, failed->finding.message));
}

}  // namespace

base::Source baseline_source(const Options& options, const problem::EntryPoints& entry) {
  if (options.baseline_text.empty()) return problem::read_source(options.baseline, entry);
  return {options.baseline, options.baseline_text};
}

Screening::Screening() : worker_(std::make_unique<Worker>()) {}
Screening::~Screening() = default;

Judge::Judge(base::Installation installation, const JudgeSettings& settings) {
  auto source = settings.workers ? settings.workers : preloaded_workers(installation);
  parts_.reset(
      new Parts{settings.spare_worker, {std::move(installation), std::move(source), settings.confinement}});
}

Judge::~Judge() = default;

const base::Installation& Judge::installation() const { return parts_->workers.installation(); }
const device::Specs& Judge::specs(const std::string& device) { return parts_->workers.specs(device); }
compile::Builder& Judge::builder() { return parts_->workers.builder(); }
std::atomic<int>& Judge::tunings(const device::Specs& device) { return parts_->candidates.tunings(device); }
ToolHosts& Judge::tool_hosts() { return parts_->tool_hosts; }

std::shared_ptr<WarmProblem> Judge::open(const problem::Problem& problem, const Options& options) {
  return parts_->problems.open(problem, options);
}

std::string Judge::surroundings(const problem::Problem& problem, const Options& options) {
  std::uint64_t identity = base::random_seed();
  // What a candidate reads is not followed. Without --allow-read, it can only be the problem's or installed.
  if (options.allow_read.empty()) failure_of([&] { identity = open(problem, options)->identity(); });
  return std::to_string(identity);
}

measure::Ceilings Judge::ceilings(const device::Specs& device, const std::vector<std::string>& units,
                                  bool afresh) {
  if (const auto known = afresh ? std::nullopt : parts_->ceilings.find(device, units)) return *known;
  WorkerPool& workers = parts_->workers;
  SandboxedWorker worker(workers, workers.source(), device, workers.policy(device));
  return parts_->ceilings.complete(device, units, worker, afresh);
}

Evaluation Judge::evaluate(const problem::Problem& problem, const base::Source& candidate,
                           const Options& options, const Progress& progress, Screening* screening) {
  const base::Stopwatch watch;
  if (problem.entry.are_functions() && (options.protocol == Protocol::KernelBench || options.vary_shapes))
    throw base::UsageError(
        "a suite's problem takes neither --protocol kernelbench nor --vary-shapes: it has rules of its own, "
        "for --protocol native, and its workloads are its shapes");
  Screening::Worker* shared = screening != nullptr ? screening->worker_.get() : nullptr;
  Evaluation evaluation = run_pipeline(*parts_, Depth::Time, problem, candidate, options, progress, shared);
  // These need places of their own.
  if (shared != nullptr && (options.vary_shapes || options.protocol != Protocol::Winnow)) shared->end();
  if (options.vary_shapes && evaluation.correct()) {
    const auto check_under = [&](const Options& changed) {
      return run_pipeline(*parts_, Depth::Check, problem, candidate, changed, progress);
    };
    try_other_shapes(parts_->problems.sizer(), problem, options, check_under, evaluation);
  }
  if (options.protocol != Protocol::Winnow)
    judge_by_other_rules(*this, problem, candidate, options, progress, evaluation);
  evaluation.seconds = watch.seconds();
  return evaluation;
}

BuildCheck Judge::build(const problem::Problem& problem, const base::Source& candidate,
                        const Options& options, const Progress& progress) {
  Evaluation evaluation = run_pipeline(*parts_, Depth::Build, problem, candidate, options, progress);
  return {evaluation.correct() ? std::nullopt : std::optional(evaluation.verdict),
          std::move(evaluation.findings), evaluation.build};
}

ProblemReport Judge::audit(const problem::Problem& problem, const Options& options,
                           const Progress& progress) {
  validate(options);
  if (progress) progress("auditing");
  ProblemReport report;
  const device::Specs* device = nullptr;
  std::shared_ptr<WarmProblem> warm;
  const auto examine = [&] {
    device = &specs(options.device);
    warm = open(problem, options);
    report.sizes = warm->sizes();
    const auto plan = warm->plan(options);
    if (!report.sizes.empty()) report.resized_source = warm->reference().problem().source.text;
    if (options.mode != Mode::Auto || !plan->facts.training)
      report.mode = plan->weights[0].training ? "train" : "eval";
    report.checks_buffers = plan->facts.checks_buffers;
    if (!plan->other_shapes.empty()) report.input_sets = {describe(plan->timed.front().signature)};
    for (const DrawPlan& other : plan->other_shapes)
      report.input_sets.push_back(describe(other.timed.front().signature));
    report.weighted = !plan->facts.input_weights.empty();
    report.ranged = !plan->ranged.empty();
    report.findings = plan->findings;
    report.inputs = describe_ranges(plan->signatures);
    report.timed_inputs = describe(plan->timed.front().signature);
    for (const OutputHeader& output : plan->timed.front().outputs) report.outputs.push_back(describe(output));
  };
  const auto attempt = [&] {
    const auto failed = failure_of(examine);
    if (failed && warm) warm->discard();
    return failed ? std::optional(blame_shortage(*failed, options)) : std::nullopt;
  };
  auto failed = attempt();
  const bool lacked_room = failed && warm && failed->finding.code == Code::OutOfMemory;
  if (lacked_room) failure_of([&] { device::ask_for_memory(*device); });
  if (lacked_room || (failed && failed->doubtful)) failed = attempt();
  if (!failed) return report;
  const Failure blamed = device != nullptr ? with_hardware_in_mind(*failed, *device, problem, {}) : *failed;
  return {blamed.verdict, {blamed.finding}, {}, {}, {}, report.sizes};
}

}  // namespace winnow::judge
