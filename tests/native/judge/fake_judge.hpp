#pragma once

#include <gmock/gmock.h>

#include "base/cancel.hpp"
#include "fake_workers.hpp"

namespace winnow::judge {

using Answer = FakeWorkers::Answer;
using testing::HasSubstr;

// A candidate's text is the microseconds that its calls take. The reference's take 100.
class FakeJudge : public testing::Test {
 protected:
  FakeJudge() {
    setenv("WINNOW_CACHE_DIR", folder_.path().c_str(), 1);
    setenv("WINNOW_LOCK_DIR", folder_.path().c_str(), 1);
    options.device = "cpu";
  }

  Evaluation evaluate(const std::string& microseconds = "50") {
    return judge.evaluate(problem, {"kernel.py", microseconds}, options);
  }

  // The reference's calls stay as they are.
  void on_candidates_call(const std::function<Answer(FakeWorker&, const protocol::Call&)>& handler) {
    workers->on<protocol::Call>([handler](FakeWorker& worker, const protocol::Call& call) {
      return worker.candidate.empty() ? base::json_of(FakeWorkers::call(worker)) : handler(worker, call);
    });
  }

  void expect_rejection(Verdict verdict, Code code, const std::string& words = "") {
    const Evaluation evaluation = evaluate();
    EXPECT_EQ(evaluation.verdict, verdict) << render(evaluation);
    EXPECT_EQ(evaluation.findings.at(0).code, code) << render(evaluation);
    EXPECT_THAT(evaluation.findings.at(0).message, HasSubstr(words));
    EXPECT_FALSE(evaluation.timing);
  }

  bool comes_to_pass(const std::function<bool()>& holds) {
    for (const auto deadline = base::Deadline::after(30); !holds() && !deadline.passed();)
      base::sleep_for(0.02);
    return holds();
  }

  base::TempDir folder_{"stages"};
  std::shared_ptr<FakeWorkers> workers = std::make_shared<FakeWorkers>();
  Judge judge{{WINNOW_PYTHON, WINNOW_PACKAGE_DIR}, {.workers = workers}};
  problem::Problem problem{{"problem.py", "pass"}};
  Options options;
};

}  // namespace winnow::judge
