#include "judge/judge.hpp"

#include "judge/pipeline.hpp"
#include "judge/stages/kernelbench.hpp"
#include "judge/stages/other_shapes.hpp"

namespace winnow::judge {

struct Judge::State {
  WorkerPool workers;
  WarmProblems sessions{workers};
  RunnerPool runners{workers};

  Evaluation conduct(void (Pipeline::*steps)(), const base::Source& problem, const base::Source& candidate,
                     const Options& options, const Progress& progress) {
    using Company = device::Places::Company;
    validate(options);
    const base::Stopwatch watch;
    Evaluation evaluation;
    // Memory that other candidates have taken must not count against this one.
    for (const Company company : {Company::Any, Company::None}) {
      evaluation = {.verdict = Verdict::Correct};
      Pipeline pipeline({workers, sessions, runners, company}, problem, candidate, options, progress,
                        evaluation);
      const auto failed = failure_of([&] { (pipeline.*steps)(); });
      if (failed) {
        evaluation.verdict = failed->verdict;
        evaluation.findings.insert(evaluation.findings.begin(), failed->finding);
        evaluation.timing.reset();
        evaluation.sol.reset();
      }
      pipeline.close();
      if (!failed || failed->finding.code != Code::OutOfMemory || !pipeline.had_company()) break;
    }
    evaluation.seconds = watch.seconds();
    return evaluation;
  }
};

Judge::Judge(base::Installation installation, JudgeSettings settings)
    : state_(new State{{std::move(installation), std::move(settings)}}) {}

Judge::~Judge() = default;

const base::Installation& Judge::installation() const { return state_->workers.installation(); }
WorkerPool& Judge::workers() { return state_->workers; }
WarmProblems& Judge::sessions() { return state_->sessions; }

Evaluation Judge::evaluate(const problem::Problem& problem, const base::Source& candidate,
                           const Options& options, const Progress& progress) {
  const base::Stopwatch watch;
  Evaluation evaluation = state_->conduct(&Pipeline::evaluate, problem.source, candidate, options, progress);
  if (options.vary_shapes && evaluation.correct()) {
    const auto check = [&](const Options& changed) {
      return state_->conduct(&Pipeline::check, problem.source, candidate, changed, progress);
    };
    try_other_shapes(state_->sessions.sizer(), base::located(problem.source), options, check, evaluation);
  }
  if (options.protocol == Protocol::KernelBench) {
    const auto failed = failure_of([&] {
      judge_as_kernelbench(state_->workers, *state_->sessions.open(problem.source, options), candidate,
                           options, progress, evaluation);
    });
    if (failed) evaluation.findings.push_back(note(Code::NoKernelbenchResult, failed->finding.message));
  }
  evaluation.seconds = watch.seconds();
  return evaluation;
}

BuildCheck Judge::build(const problem::Problem& problem, const base::Source& candidate,
                        const Options& options, const Progress& progress) {
  Evaluation evaluation = state_->conduct(&Pipeline::build, problem.source, candidate, options, progress);
  return {evaluation.correct() ? std::nullopt : std::optional(evaluation.verdict),
          std::move(evaluation.findings), evaluation.build};
}

ProblemReport Judge::audit(const problem::Problem& problem, const Options& options,
                           const Progress& progress) {
  validate(options);
  if (progress) progress("auditing");
  ProblemReport report;
  const auto failed = failure_of([&] {
    const auto session = state_->sessions.open(problem.source, options);
    report.sizes = session->sizes();
    const auto plan = session->plan(options);
    if (!report.sizes.empty()) report.resized_source = session->reference().problem().text;
    if (options.mode != Mode::Auto || !plan->facts.training)
      report.mode = plan->weights[0].training ? "train" : "eval";
    report.checks_buffers = plan->facts.checks_buffers;
    if (!plan->other_shapes.empty()) report.input_sets = {describe(plan->timed.front().signature)};
    for (const DrawPlan& other : plan->other_shapes)
      report.input_sets.push_back(describe(other.timed.front().signature));
    report.findings = plan->findings;
    report.inputs = describe_ranges(plan->signatures);
    report.timed_inputs = describe(plan->timed.front().signature);
    for (const OutputHeader& output : plan->timed.front().outputs) report.outputs.push_back(describe(output));
  });
  return failed ? ProblemReport{failed->verdict, {failed->finding}, {}, {}, {}, report.sizes} : report;
}

}  // namespace winnow::judge
