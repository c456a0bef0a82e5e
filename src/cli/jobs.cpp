#include "cli/jobs.hpp"

#include <algorithm>

#include "base/errors.hpp"
#include "cli/server.hpp"

namespace winnow::cli {
namespace {

JobResult eval_job(judge::Judge& judge, const Job& job, const judge::Progress& progress) {
  const judge::Evaluation evaluation =
      judge.evaluate(job.sources.at(0), job.sources.at(1), job.options, progress);
  return {to_json(evaluation), render(evaluation), exit_status(evaluation.verdict)};
}

JobResult audit_job(judge::Judge& judge, const Job& job, const judge::Progress& progress) {
  JobResult result{{{"problems", Json::array()}}};
  for (const base::Source& problem : job.sources) {
    progress("auditing " + problem.name);
    const judge::ProblemReport report = judge.audit(problem, job.options);
    Json entry{{"problem", problem.name}};
    entry.update(to_json(report));
    result.document["problems"].push_back(std::move(entry));
    if (!result.text.empty()) result.text += '\n';
    result.text += problem.name + '\n' + render(report) + (report.findings.empty() ? "nothing found\n" : "");
    if (report.failure) result.status = std::max(result.status, exit_status(*report.failure));
  }
  return result;
}

}  // namespace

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

int run_and_print(const Context& context, Job job) {
  judge::validate(job.options);
  for (std::string& path : job.options.allow_read) path = std::filesystem::absolute(path);
  std::optional<JobResult> result = ask_server(context.installation, job);
  if (!result) {
    judge::Judge judge(context.installation, {.spare_worker = false, .hidden = {".winnow"}});
    result = run_job(judge, job, Context::stage);
  }
  context.print(result->document, result->text);
  return result->status;
}

}  // namespace winnow::cli
