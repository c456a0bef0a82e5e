#include "agent/tool_functions.hpp"

#include <fmt/core.h>

#include "agent/tuner.hpp"
#include "base/hash.hpp"
#include "base/names.hpp"
#include "base/random.hpp"
#include "device/specs.hpp"
#include "lint/static_check.hpp"
#include "llm/members.hpp"

namespace winnow::agent {
namespace {

std::string evaluation_key(const ToolContext& context) {
  return base::LabelledHash()
      .add("problem", context.request.problem.text)
      .add("folder", context.request.problem.folder)
      .add("kernel", context.kernel.text)
      .add("options", base::dump_json(judge::to_json(context.request.options)))
      .hex();
}

judge::Evaluation evaluate_kernel(const ToolContext& context, const judge::Options& options) {
  judge::Evaluation evaluation =
      context.judge.evaluate({context.request.problem}, context.kernel, options, context.progress);
  if (evaluation.verdict != judge::Verdict::InfrastructureError) {
    context.memory.evaluations.put(evaluation_key(context), evaluation);
  }
  return evaluation;
}

ToolResult report_evaluation(const ToolContext& context, const judge::Evaluation& evaluation) {
  const Json json = judge::to_json(evaluation);
  return {status_of(evaluation.verdict),
          judge::render(evaluation, {.speedup = !context.request.hide_speedup}), json, json};
}

}  // namespace

ToolStatus status_of(judge::Verdict verdict) {
  switch (verdict) {
    case judge::Verdict::Correct:
      return ToolStatus::Ok;
    case judge::Verdict::ProblemError:
      return ToolStatus::ProblemFault;
    case judge::Verdict::InfrastructureError:
      return ToolStatus::MachineFault;
    default:
      return ToolStatus::Failed;
  }
}

ToolResult describe_problem(const ToolContext& context) {
  const device::Specs specs = device::query_specs(device::resolve_device(context.request.options.device));
  profile::prepare_counters(context.judge, context.request.options);  // Every run ends with a profile.
  const auto report =
      context.judge.audit({context.request.problem}, context.request.options, context.progress);
  return {status_of(report.failure.value_or(judge::Verdict::Correct)),
          judge::render(report.findings),
          {{"device", specs.id.name()},
           {"device_name", specs.name},
           {"architecture", specs.architecture},
           {"inputs", report.inputs},
           {"outputs", report.outputs},
           {"timed_inputs", report.timed_inputs},
           {"input_sets", report.input_sets},
           {"sizes", judge::render(report.sizes)},
           {"resized_source", report.resized_source},
           {"mode", report.mode},
           {"checks_buffers", report.checks_buffers}}};
}

ToolResult get_gpu_specs(const ToolContext& context) {
  const profile::DeviceReport report = profile::measure_device(context.judge, context.request.options);
  return {ToolStatus::Ok, device::render(report.specs) + profile::render(report), profile::to_json(report)};
}

ToolResult ert_roofline(const ToolContext& context) {
  const profile::DeviceReport report = profile::measure_device(context.judge, context.request.options);
  return {ToolStatus::Ok, profile::render(report), profile::to_json(report)};
}

ToolResult compile_kernel(const ToolContext& context) {
  const judge::BuildCheck check = context.judge.build({context.request.problem}, context.kernel,
                                                      context.request.options, context.progress);
  const judge::BuildSummary& build = check.build;
  std::string text = check.failure ? base::name_of(*check.failure) : "built";
  if (!check.failure) text += build.cached ? " (from the cache)" : fmt::format(" in {:.1f} s", build.seconds);
  text += "\n" + judge::render(check.findings);
  if (!build.fallback_reason.empty())
    text += "It needed PyTorch's full headers: " + build.fallback_reason + "\n";
  text += build.remarks;
  return {status_of(check.failure.value_or(judge::Verdict::Correct)),
          text,
          {{"built", !check.failure},
           {"verdict", check.failure ? Json(base::name_of(*check.failure)) : Json()},
           {"findings", judge::to_json(check.findings)},
           {"build",
            {{"path", base::name_of(build.path)}, {"cached", build.cached}, {"seconds", build.seconds}}}}};
}

ToolResult run_correctness(const ToolContext& context) {
  return report_evaluation(context, evaluate_kernel(context, context.request.options));
}

ToolResult submit_kernel(const ToolContext& context) {
  // With a seed from the user the draws can be repeated, and yet a rejection tells nothing of the next
  // kernel's.
  judge::Options options = context.request.options;
  options.seed = base::derive_seed(options.seed.value_or(base::random_seed()),
                                   "final verdict on " + base::sha256_hex(context.kernel.text));
  return report_evaluation(context, evaluate_kernel(context, options));
}

ToolResult profile_kernel(const ToolContext& context) {
  const ToolRequest& request = context.request;
  profile::prepare_counters(context.judge, request.options);
  const std::optional<judge::Evaluation> known = context.memory.evaluations.get(evaluation_key(context));
  const judge::Evaluation evaluation = known ? *known : evaluate_kernel(context, request.options);
  ToolResult result = report_evaluation(context, evaluation);
  if (!evaluation.correct()) {
    result.text += "There is no profile, because the kernel has to be right first.\n";
    return result;
  }
  const std::optional<profile::Profile> previous = context.memory.profiles.get(request.series);
  const profile::Profile found =
      profile::profile_candidate(context.judge, request.problem, context.kernel, request.options, evaluation,
                                 previous ? &*previous : nullptr, context.progress);
  if (!request.series.empty()) context.memory.profiles.put(request.series, found);
  result.text = profile::render(found);
  result.result = profile::to_json(found);
  return result;
}

ToolResult disassemble_kernel(const ToolContext& context) {
  const ToolRequest& request = context.request;
  const profile::Disassembly disassembly =
      profile::disassemble(context.judge, request.problem, context.kernel, request.options,
                           {.kernel = llm::text_member(request.arguments, "function")});
  return {status_of(disassembly.failure.value_or(judge::Verdict::Correct)), profile::render(disassembly),
          profile::to_json(disassembly)};
}

ToolResult static_check(const ToolContext& context) {
  const base::Source& problem = context.request.problem;
  const judge::Findings findings = lint::static_check(context.judge.installation(), context.kernel,
                                                      problem.text.empty() ? nullptr : &problem);
  return {judge::has_error(findings) ? ToolStatus::Failed : ToolStatus::Ok,
          findings.empty() ? "no findings" : judge::render(findings),
          {{"findings", judge::to_json(findings)}}};
}

ToolResult tune_kernel(const ToolContext& context) {
  const ToolRequest& request = context.request;
  auto variants = make_variants(context.kernel.text, request.arguments.at("constants"));
  if (!variants) return {ToolStatus::BadCall, variants.error().message};
  const Tuning tuning = tune(context.judge, request.problem, context.kernel.name, std::move(*variants),
                             request.options, context.progress);
  ToolResult result{status_of(tuning.verdict()), render(tuning, {.speedup = !request.hide_speedup}),
                    to_json(tuning)};
  if (const TunedVariant* best = tuning.best()) {
    result.made_kernel = best->variant.code;
    result.evaluation = judge::to_json(best->evaluation);
  }
  return result;
}

}  // namespace winnow::agent
