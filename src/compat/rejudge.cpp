#include "compat/rejudge.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <mutex>

#include "base/cancel.hpp"
#include "base/errors.hpp"
#include "base/names.hpp"
#include "compat/changes.hpp"
#include "compat/results_folder.hpp"
#include "device/device_id.hpp"

namespace winnow::compat {
namespace {

// Judges open cases, and saves each verdict at once.
class Sitting {
 public:
  Sitting(const base::Installation& installation, const ResultsFolder& results, std::size_t total,
          const judge::Progress& progress)
      : installation_(installation), results_(results), total_(total), progress_(progress) {}

  // Side by side with others, a case may run out of memory through no fault of its own. It then stays open.
  void hear(const std::vector<Case*>& cases, int jobs) {
    if (cases.empty()) return;
    judge::Judge judge(installation_, {.hidden = {".winnow"}});
    const bool crowded = jobs > 1 && cases.size() > 1;
    std::atomic<std::size_t> next = 0;
    const auto work = [&, token = base::current_stop_token()] {
      const base::CancelScope scope(token);
      for (std::size_t index = next++; index < cases.size(); index = next++)
        hear_one(judge, *cases[index], crowded);
    };
    std::vector<std::future<void>> threads(std::min<std::size_t>(jobs, cases.size()));
    for (auto& thread : threads) thread = std::async(std::launch::async, work);
    for (auto& thread : threads) thread.get();
  }

 private:
  void hear_one(judge::Judge& judge, Case& one, bool crowded) {
    base::throw_if_cancelled();
    try {
      const judge::Evaluation evaluation = judge.evaluate({one.problem}, one.kernel, one.options);
      base::throw_if_cancelled();  // Ctrl-C reaches the workers too, and is not the kernel's crash.
      const bool machine_failed = evaluation.verdict == judge::Verdict::InfrastructureError;
      if (crowded && (machine_failed || judge::has_code(evaluation.findings, judge::Code::OutOfMemory)))
        return;
      if (machine_failed || evaluation.verdict == judge::Verdict::ProblemError) {
        one.state = machine_failed ? Case::State::MachineFailed : Case::State::BadInput;
        one.obstacle = evaluation.findings.front().message;
      } else {
        one.state = Case::State::Judged;
        one.evaluation = to_json(evaluation);
        results_.save(one);
      }
      tell(one, base::name_of(evaluation.verdict));
    } catch (const base::UsageError& error) {  // Such as --set with a name that this problem lacks.
      one.state = Case::State::BadInput;
      one.obstacle = error.what();
      tell(one, "not judged");
    }
  }

  void tell(const Case& one, const std::string& outcome) {
    const std::lock_guard lock(mutex_);
    progress_(fmt::format("[{}/{}] {}: {}", ++done_, total_, one.sample.name(), outcome));
  }

  const base::Installation& installation_;
  const ResultsFolder& results_;
  std::size_t total_;
  const judge::Progress& progress_;
  std::mutex mutex_;
  std::size_t done_ = 0;
};

// Those of one problem come together, and find it warm.
std::vector<Case*> still_open(std::vector<Case>& cases) {
  std::vector<Case*> open;
  for (Case& one : cases) {
    if (one.state == Case::State::Open) open.push_back(&one);
  }
  std::stable_sort(open.begin(), open.end(), [](const Case* a, const Case* b) {
    return std::tie(a->variant, a->sample.level, a->sample.problem_id) <
           std::tie(b->variant, b->sample.level, b->sample.problem_id);
  });
  return open;
}

int rejudge_status(const std::vector<Case>& cases) {
  const auto any = [&](Case::State state) {
    return std::any_of(cases.begin(), cases.end(), [&](const Case& one) { return one.state == state; });
  };
  if (any(Case::State::MachineFailed)) return exit_status(judge::Verdict::InfrastructureError);
  return any(Case::State::BadInput) ? exit_status(judge::Verdict::ProblemError) : 0;
}

}  // namespace

Rejudged rejudge(const base::Installation& installation, const RejudgeRequest& request,
                 const judge::Progress& progress) {
  judge::validate(request.options);
  RunFolder run = read_run_folder(request.run);
  const problem::Suite suite(request.suite);
  judge::Options options = request.options;
  options.device = device::resolve_device(options.device).name();
  std::vector<Case> cases = open_cases(request.run, std::move(run.samples), suite, request.variant, options);
  const ResultsFolder results(request.out, request.run, cases);

  std::size_t restored = 0;
  for (Case* one : still_open(cases)) restored += !request.again && results.restore(*one) ? 1 : 0;
  Sitting sitting(installation, results, still_open(cases).size(), progress);
  sitting.hear(still_open(cases), request.jobs);
  sitting.hear(still_open(cases), 1);

  Json document = list_changes(cases);
  document["counts"]["restored"] = restored;
  document["warnings"] = run.warnings;
  document["results"] = results.write(suite);
  std::string text = render_changes(document);
  return {std::move(document), std::move(text), rejudge_status(cases)};
}

}  // namespace winnow::compat
