// Work for a judge, as plain JSON, so that it runs alike in this process and in `winnow serve`.
#pragma once

#include <string>

#include "base/json.hpp"
#include "cli/command.hpp"
#include "judge/judge.hpp"

namespace winnow::cli {

struct Job {
  std::string name;  // "eval", "audit" or "profile".
  std::vector<base::Source> sources;
  judge::Options options;
  bool raw = false;  // For a profile: with what the profiler itself printed.
};

struct JobResult {
  Json document;
  std::string text;
  int status = kDone;
};

Json to_json(const Job& job);
Job job_from_json(const Json& json);

JobResult audit_result(const std::string& name, const judge::ProblemReport& report);

// Its sources are the problem and one or more candidates. The last is reported, against the one before it.
JobResult profile_job(judge::Judge& judge, const Job& job, const judge::Progress& progress);

// Throws UsageError and Cancelled.
JobResult run_job(judge::Judge& judge, const Job& job, const judge::Progress& progress);

// Runs jobs in the server if there is one, and else in a judge of its own, which stays warm between them.
class JobRunner {
 public:
  explicit JobRunner(base::Installation installation) : installation_(std::move(installation)) {}
  JobResult run(Job job);

 private:
  base::Installation installation_;
  std::optional<judge::Judge> judge_;
};

// Runs one job, prints its result and gives its exit status.
int run_and_print(const Context& context, Job job);

}  // namespace winnow::cli
