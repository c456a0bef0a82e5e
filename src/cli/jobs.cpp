#include "cli/jobs.hpp"

#include "base/errors.hpp"
#include "cli/server.hpp"

namespace winnow::cli {
namespace {

JobResult eval_job(judge::Judge& judge, const Job& job, const judge::Progress& progress) {
  const judge::Evaluation evaluation =
      judge.evaluate({job.sources.at(0)}, job.sources.at(1), job.options, progress);
  return {to_json(evaluation), render(evaluation), exit_status(evaluation.verdict)};
}

JobResult audit_job(judge::Judge& judge, const Job& job, const judge::Progress& progress) {
  const base::Source& problem = job.sources.at(0);
  progress("auditing " + problem.name);
  return audit_result(problem.name, judge.audit({problem}, job.options));
}

}  // namespace

JobResult audit_result(const std::string& name, const judge::ProblemReport& report) {
  Json entry{{"problem", name}};
  entry.update(to_json(report));
  return {{{"problems", Json::array({entry})}},
          name + '\n' + render(report) + (report.findings.empty() ? "nothing found\n" : ""),
          report.failure ? exit_status(*report.failure) : kDone};
}

Json to_json(const Job& job) {
  Json sources = Json::array();
  for (const base::Source& source : job.sources) sources.push_back(to_json(source));
  return {{"name", job.name}, {"sources", sources}, {"options", to_json(job.options)}, {"raw", job.raw}};
}

Job job_from_json(const Json& json) {
  Job job{json.at("name"), {}, judge::options_from_json(json.at("options")), json.value("raw", false)};
  for (const Json& source : json.at("sources")) job.sources.push_back(base::source_from_json(source));
  return job;
}

JobResult run_job(judge::Judge& judge, const Job& job, const judge::Progress& progress) {
  if (job.name == "eval") return eval_job(judge, job, progress);
  if (job.name == "audit") return audit_job(judge, job, progress);
  if (job.name == "profile") return profile_job(judge, job, progress);
  throw base::UsageError("there is no job '" + job.name + "'");
}

JobResult JobRunner::run(Job job) {
  judge::validate(job.options);
  for (std::string& path : job.options.allow_read) path = std::filesystem::absolute(path);
  if (!judge_) {
    if (auto result = ask_server(installation_, job)) return std::move(*result);
    judge_.emplace(installation_, judge::JudgeSettings{.spare_worker = false, .hidden = {".winnow"}});
  }
  return run_job(*judge_, job, Context::stage);
}

int run_and_print(const Context& context, Job job) {
  const JobResult result = JobRunner(context.installation).run(std::move(job));
  context.print(result.document, result.text);
  return result.status;
}

}  // namespace winnow::cli
