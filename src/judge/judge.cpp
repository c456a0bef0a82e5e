#include "judge/judge.hpp"

#include "judge/proceedings.hpp"

namespace winnow::judge {

struct Judge::State {
  Workshop workshop;
  Sessions sessions{workshop};
  RunnerPool runners{workshop};

  Evaluation conduct(void (Proceedings::*steps)(), const base::Source& problem, const base::Source& candidate,
                     const Options& options, const Progress& progress) {
    validate(options);
    const base::Stopwatch watch;
    Evaluation evaluation{.verdict = Verdict::Correct};
    Proceedings proceedings({workshop, sessions, runners}, problem, candidate, options, progress, evaluation);
    if (const auto failed = failure_of([&] { (proceedings.*steps)(); })) {
      evaluation.verdict = failed->verdict;
      evaluation.findings.insert(evaluation.findings.begin(), failed->finding);
      evaluation.timing.reset();
      evaluation.sol.reset();
    }
    proceedings.close();
    evaluation.seconds = watch.seconds();
    return evaluation;
  }
};

Judge::Judge(base::Installation installation, JudgeSettings settings)
    : state_(new State{{std::move(installation), std::move(settings)}}) {}

Judge::~Judge() = default;

const base::Installation& Judge::installation() const { return state_->workshop.installation(); }
Workshop& Judge::workshop() { return state_->workshop; }
Sessions& Judge::sessions() { return state_->sessions; }

Evaluation Judge::evaluate(const base::Source& problem, const base::Source& candidate, const Options& options,
                           const Progress& progress) {
  return state_->conduct(&Proceedings::evaluate, problem, candidate, options, progress);
}

BuildCheck Judge::build(const base::Source& problem, const base::Source& candidate, const Options& options,
                        const Progress& progress) {
  Evaluation evaluation = state_->conduct(&Proceedings::build, problem, candidate, options, progress);
  return {evaluation.correct() ? std::nullopt : std::optional(evaluation.verdict),
          std::move(evaluation.findings), evaluation.build};
}

ProblemReport Judge::audit(const base::Source& problem, const Options& options, const Progress& progress) {
  validate(options);
  if (progress) progress("auditing");
  ProblemReport report;
  const auto failed = failure_of([&] {
    const auto plan = state_->sessions.open(problem, options)->plan(options, true);
    report = {std::nullopt,
              plan->findings,
              describe_ranges(plan->signatures),
              {},
              describe(plan->timed.front().signature)};
    for (const OutputHeader& output : plan->timed.front().outputs) report.outputs.push_back(describe(output));
  });
  return failed ? ProblemReport{failed->verdict, {failed->finding}} : report;
}

}  // namespace winnow::judge
