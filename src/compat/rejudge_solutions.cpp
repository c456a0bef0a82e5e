#include <mutex>

#include "base/cancel.hpp"
#include "base/json_fields.hpp"
#include "base/parallel.hpp"
#include "base/text.hpp"
#include "compat/rejudge.hpp"
#include "compat/saved_verdict.hpp"
#include "compat/solution_files.hpp"
#include "device/device_id.hpp"
#include "export/suite_files.hpp"
#include "service/toolbox.hpp"

namespace winnow::compat {
namespace {

struct JudgedSolution {
  FoundSolution found;
  std::optional<judge::Evaluation> evaluation;
  int status = 0;  // As judge::exit_status, if it got no verdict.

  std::optional<bool> passed_there() const {
    if (found.traces_passed || !evaluation || !evaluation->native) return found.traces_passed;
    return evaluation->native->passed;
  }
};

// Each verdict is saved at once, under all that it depends on.
class SolutionJudge {
 public:
  SolutionJudge(const base::Installation& installation, const RejudgeRequest& request)
      : tools_(installation), request_(request), options_(request.options) {
    options_.device = device::resolve_device(options_.device).name();
    options_.protocol = judge::Protocol::Native;
  }

  // Gives the word for the line of progress.
  std::string settle(JudgedSolution& one) {
    const FoundSolution& found = one.found;
    one.status = judge::exit_status(judge::Verdict::ProblemError);
    if (!found.obstacle.empty()) return "not judged";
    const service::ToolRequest call{service::kRunCorrectness, found.problem, found.kernel, options_};
    const base::Path saved = request_.out / "verdicts" / (verdict_key(call) + ".json");
    if (const auto json = base::parse_json(base::try_read_file(saved).value_or("")); json && !request_.again)
      one.evaluation = saved_verdict(*json);
    try {
      if (!one.evaluation) judge_anew(one, call, saved);
    } catch (const base::UsageError& error) {  // Such as --workloads that this problem lacks.
      one.found.obstacle = error.what();
    }
    if (!one.evaluation) return "not judged";
    one.status = 0;
    return base::name_of(one.evaluation->verdict);
  }

 private:
  void judge_anew(JudgedSolution& one, const service::ToolRequest& call, const base::Path& saved) {
    service::ToolResult result = tools_.call(call, {});
    base::throw_if_cancelled();  // Ctrl-C reaches the workers too, and is not the kernel's crash.
    if (result.has_verdict()) {
      base::write_file_atomically(saved, base::dump_json(to_json(result.evaluation.value()), 2) + '\n');
      one.evaluation = std::move(result.evaluation);
      return;
    }
    one.found.obstacle = result.evaluation ? result.evaluation->findings.at(0).message : result.text;
    if (result.status == service::ToolStatus::MachineFault)
      one.status = judge::exit_status(judge::Verdict::InfrastructureError);
  }

  service::Toolbox tools_;
  const RejudgeRequest& request_;
  judge::Options options_;
};

Json entry_of(const JudgedSolution& one) {
  const auto& evaluation = one.evaluation;
  const bool is_rejected = evaluation && !evaluation->correct();
  return {{"file", one.found.file},
          {"name", one.found.name},
          {"problem", one.found.problem.entry.task},
          {"passed_there", base::json_of(one.passed_there())},
          {"there_by", one.found.traces_passed ? "traces" : "native"},
          {"native_reason", evaluation && evaluation->native ? evaluation->native->reason : ""},
          {"verdict", evaluation ? base::json_of(evaluation->verdict) : Json()},
          {"code", is_rejected ? base::json_of(evaluation->findings.at(0).code) : Json()},
          {"reason", is_rejected ? evaluation->findings.at(0).message : one.found.obstacle},
          {"speedup", evaluation && evaluation->suite ? Json(evaluation->suite->ranking_speedup) : Json()}};
}

struct Group {
  const char* key;
  const char* heading;  // None where the two agree.
};

Group group_of(const JudgedSolution& one) {
  if (!one.evaluation) return {"not_judged", "Not judged"};
  const bool here = one.evaluation->correct();
  if (one.passed_there().value_or(here) == here) return {here ? "correct" : "rejected", nullptr};
  return here ? Group{"newly_accepted", "Fail there, and pass here"}
              : Group{"newly_rejected", "Pass there, and fail here"};
}

Rejudged summary_of(const std::vector<JudgedSolution>& all) {
  Rejudged result{
      {{"counts",
        {{"correct", 0}, {"rejected", 0}, {"newly_rejected", 0}, {"newly_accepted", 0}, {"not_judged", 0}}},
       {"solutions", Json::array()}}};
  std::map<std::string, std::string, std::greater<>> sections;
  Json& counts = result.document["counts"];
  for (const JudgedSolution& one : all) {
    const Group group = group_of(one);
    Json entry = entry_of(one);
    entry["group"] = group.key;
    counts[group.key] = counts[group.key].get<int>() + 1;
    result.status = std::max(result.status, one.status);
    const std::string reason = entry[entry["verdict"] == "correct" ? "native_reason" : "reason"];
    if (group.heading != nullptr)
      sections[group.heading] +=
          fmt::format("  {}: {}\n", one.found.file.string(), base::one_line(reason, 400));
    result.document["solutions"].push_back(std::move(entry));
  }
  for (const auto& [heading, lines] : sections) result.text += fmt::format("{}:\n{}\n", heading, lines);
  const auto count = [&](const char* key) { return counts[key].get<int>(); };
  result.text = base::printable(result.text) + fmt::format(
                                                   "{} solutions: {} correct, {} rejected by both, {} pass "
                                                   "only there, {} pass only here, {} not judged\n",
                                                   all.size(), count("correct"), count("rejected"),
                                                   count("newly_rejected"), count("newly_accepted"),
                                                   count("not_judged"));
  return result;
}

// GPU MODE's lines name no solution, so they cannot share a file.
std::string all_traces(const std::vector<JudgedSolution>& all) {
  std::string text;
  for (const JudgedSolution& one : all) {
    const auto task = one.evaluation ? problem::task_in(one.found.problem.source) : std::nullopt;
    if (task && task->suite != problem::SuiteKind::GpuMode)
      text += exporting::traces_of(*task, task->suite, one.found.name, *one.evaluation);
  }
  return text;
}

}  // namespace

Rejudged rejudge_solutions(const base::Installation& installation, const RejudgeRequest& request,
                           const problem::Suite& suite, const judge::Progress& progress) {
  std::vector<JudgedSolution> all;
  for (FoundSolution& found : find_solutions(request.run, request.out, suite))
    all.push_back({std::move(found)});
  SolutionJudge judge(installation, request);
  std::mutex mutex;
  std::size_t done = 0;
  base::for_each_in_parallel(all.size(), request.jobs, [&](std::size_t index) {
    const std::string outcome = judge.settle(all[index]);
    const std::scoped_lock lock(mutex);
    progress(fmt::format("[{}/{}] {}: {}", ++done, all.size(), all[index].found.file.string(), outcome));
  });
  Rejudged result = summary_of(all);
  base::write_file_atomically(request.out / "results.json", base::dump_json(result.document, 2) + '\n');
  if (const std::string traces = all_traces(all); !traces.empty())
    base::write_file_atomically(request.out / "traces.jsonl", traces);
  result.text += fmt::format("The results are in {}\n", request.out.string());
  return result;
}

}  // namespace winnow::compat
