// Tools that answer at once, for the tests of records and searches.
#pragma once

#include <atomic>
#include <functional>

#include "base/names.hpp"
#include "base/words.hpp"
#include "service/request.hpp"

namespace winnow::service {

// A kernel's source says how it fares: "5" is right and takes 5 µs. After the number may come "reads 4" (its
// time when it is not side by side with another), "wrong", "overfit" (wrong on draws with a seed of their
// own, and on the final ones), "torch" (wrong if a kernel is required), "barrier" or "limit" (its profile
// says to stop).
class TimedTools : public Tools {
 public:
  ToolResult call(const ToolRequest& given, const judge::Progress& /*progress*/) override {
    const ToolRequest request = request_from_json(to_json(given));
    if (auto result = intercept ? intercept(request) : std::nullopt) return *result;
    if (request.tool == kProblemFacts) return {.result = {{"device", "cpu"}}};
    const judge::Evaluation evaluation = judged(request);
    const bool blames_holder = evaluation.verdict == judge::Verdict::ProblemError;
    ToolResult result{evaluation.correct() ? ToolStatus::Ok
                      : blames_holder      ? ToolStatus::ProblemFault
                                           : ToolStatus::Failed,
                      base::name_of(evaluation.verdict), to_json(evaluation), evaluation};
    if (request.tool == kProfileKernel && result.ok()) {
      result.text = "the profile of " + request.kernel.text;
      result.result = {
          {"hints", {{{"code", base::contains(request.kernel.text, "limit") ? "stop" : "coalesce"}}}}};
    }
    return result_from_json(to_json(result));
  }

  std::atomic<int> contests = 0;
  double margin = 0.02;
  std::string timer = "clock";
  std::function<std::optional<ToolResult>(const ToolRequest&)> intercept;

 private:
  static bool is_wrong(const std::string& code, const ToolRequest& request) {
    const bool new_draws = request.options.seed || request.tool == kSubmitKernel;
    return base::contains(code, "wrong") || (base::contains(code, "overfit") && new_draws) ||
           (base::contains(code, "torch") && request.options.require_kernel);
  }

  judge::Evaluation judged(const ToolRequest& request) {
    const std::string& code = request.kernel.text;
    const std::string& holder = request.opponent.text;
    if (!holder.empty()) ++contests;
    if (is_wrong(code, request))
      return {judge::Verdict::Incorrect, {{judge::Code::WrongOutput, judge::Severity::Error, "it differs"}}};
    if (is_wrong(holder, request)) return {judge::Verdict::ProblemError, {{judge::Code::BadBaseline}}};
    judge::Evaluation evaluation{judge::Verdict::Correct};
    if (base::contains(code, "barrier"))
      evaluation.findings.push_back({judge::Code::DivergentBarrier, judge::Severity::Warning});
    judge::Timing& timing = evaluation.timing.emplace();
    timing.timer = timer;
    timing.definition = judge::Definition::DeviceTime;
    const std::size_t lucky = holder.empty() ? code.find("reads ") : std::string::npos;
    timing.candidate.span.median = std::atof(code.c_str() + (lucky == std::string::npos ? 0 : lucky + 6));
    const double ratio = (holder.empty() ? 1000 : std::atof(holder.c_str())) / timing.candidate.span.median;
    timing.speedup = {ratio, ratio, ratio};
    timing.outcome = measure::classify(timing.speedup, margin);
    return evaluation;
  }
};

}  // namespace winnow::service
