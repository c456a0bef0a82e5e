// What each tool does, and at the end the table of them all.
#include <fmt/core.h>

#include "base/hash.hpp"
#include "base/json_fields.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "export/exporter.hpp"
#include "export/targets.hpp"
#include "judge/result/failure.hpp"
#include "lint/static_check.hpp"
#include "profile/profiler.hpp"
#include "service/catalogue.hpp"
#include "service/guides.hpp"
#include "service/host.hpp"
#include "service/listing.hpp"
#include "service/task.hpp"
#include "service/toolbox.hpp"
#include "service/tuner.hpp"

namespace winnow::service {
namespace {

using judge::Progress;

ToolStatus status_of(std::optional<judge::Verdict> verdict) {
  if (!verdict || verdict == judge::Verdict::Correct) return ToolStatus::Ok;
  if (verdict == judge::Verdict::ProblemError) return ToolStatus::ProblemFault;
  return verdict == judge::Verdict::InfrastructureError ? ToolStatus::MachineFault : ToolStatus::Failed;
}

std::string evaluation_key(ToolState& state, const ToolRequest& request) {
  const std::string surroundings = state.judge.surroundings(request.problem, request.options);
  return base::sha256_hex(base::dump_json(base::json_of(
      std::tie(request.problem, request.kernel, request.options, request.opponent, surroundings))));
}

ToolResult result_of(const ToolRequest& request, const judge::Evaluation& evaluation) {
  return {status_of(evaluation.verdict), judge::render(evaluation, {.speedup = !request.hide_speedup}),
          judge::to_json(evaluation), evaluation};
}

judge::Evaluation evaluate(ToolState& state, const ToolRequest& request, const judge::Options& options,
                           const Progress& progress) {
  const std::string key = options.timed ? evaluation_key(state, request) : "";
  judge::Evaluation evaluation = state.judge.evaluate(request.problem, request.kernel, options, progress);
  if (options.timed && evaluation.verdict != judge::Verdict::InfrastructureError)
    state.evaluations.put(key, evaluation);
  return evaluation;
}

// A command may also give `timing`.
ToolResult run_correctness(ToolState& state, const ToolRequest& request, const Progress& progress) {
  judge::Options options = request.options;
  options.timed = request.arguments.value("timing", true);
  return result_of(request, evaluate(state, request, options, progress));
}

ToolResult submit_kernel(ToolState& state, const ToolRequest& request, const Progress& progress) {
  // With a seed from the user the draws can be repeated, and yet a rejection tells nothing of the next
  // kernel's.
  judge::Options options = request.options;
  options.seed = base::derive_seed(options.seed.value_or(base::random_seed()),
                                   "final verdict on " + base::sha256_hex(request.kernel.text));
  options.warn_of = judge::Hazards::AllButHuge;
  return result_of(request, evaluate(state, request, options, progress));
}

struct Profiled {
  judge::Evaluation evaluation;
  std::optional<profile::Profile> profile;  // If the kernel is correct.
};

Profiled judge_and_profile(ToolState& state, const ToolRequest& request,
                           const std::optional<judge::Evaluation>& known,
                           const std::optional<profile::Profile>& previous, const Progress& progress) {
  profile::prepare_counters(state.judge, request.options);
  const judge::Evaluation evaluation = known ? *known : evaluate(state, request, request.options, progress);
  if (!evaluation.correct()) return {evaluation};
  return {evaluation,
          profile::profile_candidate(state.judge, request.problem, request.kernel, request.options,
                                     evaluation, previous ? &*previous : nullptr, progress)};
}

ToolResult profile_kernel(ToolState& state, const ToolRequest& request, const Progress& progress) {
  const auto [evaluation, found] =
      judge_and_profile(state, request, state.evaluations.get(evaluation_key(state, request)),
                        state.profiles.get(request.series), progress);
  if (!found) {
    ToolResult result = result_of(request, evaluation);
    result.add_notice("There is no profile, because the kernel has to be right first.");
    return result;
  }
  if (!request.series.empty()) state.profiles.put(request.series, *found);
  return {ToolStatus::Ok, profile::render(*found, {.speedup = !request.hide_speedup}),
          profile::to_json(*found), evaluation};
}

// A new evaluation and the profile in one document. The argument `since` is an earlier kernel to compare
// with, and `raw` adds what the profiler itself printed.
ToolResult report_profile(ToolState& state, const ToolRequest& request, const Progress& progress) {
  std::vector<ToolRequest> steps(request.arguments.contains("since") ? 2 : 1, request);
  if (steps.size() > 1)
    steps[0].kernel = base::from_json<base::Source>(request.arguments["since"], base::Reading::Message);
  Profiled latest;
  for (const ToolRequest& step : steps) {
    latest = judge_and_profile(state, step, std::nullopt, latest.profile, progress);
    if (latest.profile) continue;
    ToolResult result = result_of(step, latest.evaluation);
    result.text.insert(0, base::printable(step.kernel.name) + " is not profiled: ");
    if (&step != &steps.back()) result.evaluation.reset();  // It is not of the request's kernel.
    return result;
  }
  const auto& [evaluation, found] = latest;
  Json document = judge::to_json(evaluation);
  document.update(profile::to_json(*found));
  document["seconds"] = evaluation.seconds + found->seconds;
  document["profile_seconds"] = found->seconds;
  document["ceilings"] = to_json(found->seen.ceilings);
  if (request.arguments.value("raw", false)) document["counters"]["ncu_output"] = found->seen.ncu_log;
  return {ToolStatus::Ok, profile::render(*found) + judge::render(evaluation.findings), document, evaluation};
}

// A command may also give `max_bytes`.
ToolResult disassemble_kernel(ToolState& state, const ToolRequest& request, const Progress& /*progress*/) {
  profile::ListingOptions listing{.kernel = request.arguments.value("function", "")};
  listing.max_bytes = request.arguments.value("max_bytes", listing.max_bytes);
  const profile::Disassembly code =
      profile::disassemble(state.judge, request.problem, request.kernel, request.options, listing);
  return {status_of(code.failure), profile::render(code), profile::to_json(code)};
}

ToolResult compile_kernel(ToolState& state, const ToolRequest& request, const Progress& progress) {
  const judge::BuildCheck check =
      state.judge.build(request.problem, request.kernel, request.options, progress);
  const judge::BuildSummary& build = check.build;
  std::string text = check.failure ? base::name_of(*check.failure) : "built";
  if (!check.failure) text += build.cached ? " (from the cache)" : fmt::format(" in {:.1f} s", build.seconds);
  text += "\n" + judge::render(check.findings);
  if (!build.fallback_reason.empty())
    text += "It needed PyTorch's full headers: " + build.fallback_reason + "\n";
  return {status_of(check.failure),
          text + build.remarks,
          {{"built", !check.failure},
           {"verdict", base::json_of(check.failure)},
           {"findings", judge::to_json(check.findings)},
           {"build",
            {{"path", base::name_of(build.path)},
             {"cached", build.cached},
             {"seconds", build.seconds},
             {"fallback_reason", build.fallback_reason.empty() ? Json() : Json(build.fallback_reason)}}},
           {"remarks", build.remarks}}};
}

ToolResult static_check(ToolState& state, const ToolRequest& request, const Progress& /*progress*/) {
  const base::Source& problem = request.problem.source;
  const judge::Findings findings =
      lint::static_check(state.judge.installation(), request.kernel,
                         problem.text.empty() ? nullptr : &problem, request.problem.entry);
  return {judge::has_error(findings) ? ToolStatus::Failed : ToolStatus::Ok,
          findings.empty() ? "no findings" : judge::render(findings),
          {{"findings", judge::to_json(findings)}}};
}

// For before long work, or else only the first right kernel would show it.
std::optional<judge::Failure> fault_of_baseline(judge::Judge& judge, const ToolRequest& request) {
  if (!request.options.has_baseline_file()) return std::nullopt;
  const base::Source source = judge::baseline_source(request.options, request.problem.entry);
  judge::Options options = request.options;
  options.baseline = "eager";
  options.baseline_text.clear();
  options.require_kernel = options.strict = options.robust = options.sanitize = options.vary_shapes = false;
  options.timed = false;
  const judge::Evaluation evaluation = judge.evaluate(request.problem, source, options);
  if (evaluation.correct()) return std::nullopt;
  return judge::blame_baseline(source.name, {evaluation.verdict, evaluation.findings.at(0)});
}

// A command may also give `partial`, to get what there is when it is cancelled.
ToolResult tune_kernel(ToolState& state, const ToolRequest& request, const Progress& progress) {
  const auto variants = make_variants(request.kernel.text, request.arguments.at("constants"));
  if (!variants) return {ToolStatus::BadCall, variants.error().message};
  if (const auto fault = fault_of_baseline(state.judge, request))
    return result_of(request, {fault->verdict, {fault->finding}});
  const Tuning tuning = tune(state.judge, request, *variants, progress);
  ToolResult result{status_of(tuning.verdict()), render(tuning, {.speedup = !request.hide_speedup}),
                    to_json(tuning)};
  if (const TunedVariant* best = tuning.best()) {
    result.made_kernel = best->variant.code;
    result.evaluation = best->evaluation;
  }
  for (const TunedVariant& tried : tuning.variants)
    result.variants.push_back(
        {label_of(tried.variant), tried.variant.code, judge::to_json(tried.evaluation)});
  const auto was_disturbed = [](const TunedVariant& tried) {
    return judge::has_code(tried.evaluation.findings, judge::Code::CpuBusy);
  };
  if (std::ranges::any_of(tuning.variants, was_disturbed))
    result.add_notice(
        "Other work was running on the cores, so times that are not side by side may be far off.");
  result.interrupted = tuning.interrupted;
  return result;
}

ToolResult export_kernel(ToolState& state, const ToolRequest& request, const Progress& progress) {
  const std::string usual = exporting::default_name(request.problem);
  const exporting::Outcome outcome = exporting::export_kernel(
      state.judge.installation(), {.spare_worker = false},
      {request.problem, request.kernel, request.options, request.arguments.at("out").get<std::string>(),
       request.arguments.value("name", usual)},
      progress);
  const ToolStatus judged = status_of(outcome.evaluation.verdict);
  return {outcome.has_written() || judged != ToolStatus::Ok ? judged : ToolStatus::Failed, render(outcome),
          to_json(outcome)};
}

// A command may also give `refresh`, to measure again.
ToolResult get_gpu_specs(ToolState& state, const ToolRequest& request, const Progress& /*progress*/) {
  const profile::DeviceReport report =
      profile::measure_device(state.judge, request.options, request.arguments.value("refresh", false));
  return {ToolStatus::Ok, device::render(report.specs) + profile::render(report), profile::to_json(report)};
}

ToolResult ert_roofline(ToolState& state, const ToolRequest& request, const Progress& /*progress*/) {
  const profile::DeviceReport report = profile::measure_device(state.judge, request.options);
  return {ToolStatus::Ok, profile::render(report), profile::to_json(report)};
}

ToolResult audit_problem(ToolState& state, const ToolRequest& request, const Progress& progress) {
  const std::string& name = request.problem.source.name;
  if (progress) progress("auditing " + name);
  return audit_result(name, state.judge.audit(request.problem, request.options));
}

// The first prompt's facts about the device and the inputs.
ToolResult problem_facts(ToolState& state, const ToolRequest& request, const Progress& progress) {
  const device::Specs specs = device::query_specs(device::resolve_device(request.options.device));
  profile::prepare_counters(state.judge, request.options);  // Every run ends with a profile.
  const judge::ProblemReport report = state.judge.audit(request.problem, request.options, progress);
  if (const auto fault = report.failure ? std::nullopt : fault_of_baseline(state.judge, request))
    return {status_of(fault->verdict), judge::render(judge::Findings{fault->finding})};
  return {status_of(report.failure),
          judge::render(report.findings),
          {{"device", specs.id.name()},
           {"device_name", specs.name},
           {"architecture", specs.architecture},
           {"inputs", report.inputs},
           {"outputs", report.outputs},
           {"timed_inputs", report.timed_inputs},
           {"input_sets", report.input_sets},
           {"weighted", report.weighted},
           {"ranged", report.ranged},
           {"sizes", judge::render(report.sizes)},
           {"resized_source", report.resized_source},
           {"mode", report.mode},
           {"checks_buffers", report.checks_buffers}}};
}

ToolResult describe_problem(ToolState& state, const ToolRequest& request, const Progress& progress) {
  ToolResult facts = problem_facts(state, request, progress);
  if (!facts.ok()) return facts;
  Json variables = task_variables(request.problem, request.options, facts.result);
  const std::string backend = backend_for(request.arguments.value("backend", ""), facts.result);
  ToolResult result{.text = render_task(Prompts({}), backend, variables) + '\n'};
  result.result = {{"task", result.text}, {"backend", backend}, {"baseline", request.options.baseline}};
  for (const char* key : {"device", "device_name", "inputs", "outputs", "timed_inputs"})
    result.result[key] = facts.result.at(key);
  if (!facts.text.empty()) result.add_notice(std::string(base::trim(facts.text)));
  return result;
}

ToolResult read_guide(ToolState& state, const ToolRequest& request, const Progress& /*progress*/) {
  return guide_result(state.judge.installation(), request.arguments.value("topic", ""),
                      request.arguments.value("language", ""));
}

// What a sweep records of where a run was made.
ToolResult describe_machine(ToolState& /*state*/, const ToolRequest& request, const Progress& /*progress*/) {
  const device::Specs specs = device::query_specs(device::resolve_device(request.options.device));
  return {ToolStatus::Ok,
          specs.name,
          {{"device", specs.id.name()},
           {"device_name", specs.name},
           {"driver", specs.gpu ? Json(specs.gpu->driver) : Json()},
           {"torch", host().torch_version()},
           {"winnow", base::version()}}};
}

const char* const kTuneParameters = R"({
  "constants": {
    "type": "object",
    "description": "The values to try for each constant, such as {\"BLOCK\": [64, 128], \"UNROLL\": [1, 4]}. {\"A/B\": [\"1/2\", \"3/4\"]} tries just those pairs.",
    "additionalProperties": {"type": "array", "items": {"type": ["number", "string", "boolean"]}}},
  "max_seconds": {"type": "number", "minimum": 0,
                  "description": "No further variant or final starts after this. The winner is still judged in full."}})";

const char* const kDisassembleParameters = R"({
  "function": {"type": "string", "description": "List only the functions with this in their name."}})";

const char* const kDescribeParameters = R"({
  "backend": {"type": "string", "enum": ["cuda", "cpp", "triton", "cupy", "cute", "tilelang"],
              "description": "The language of the example. By default cuda on a GPU, and cpp on the CPU."}})";

const char* const kGuideParameters = R"({
  "topic": {"type": "string", "description": "Leave it out for the list of topics."},
  "language": {"type": "string", "enum": ["triton", "cuda"], "description": "Of the example. By default both."}})";

const char* const kListParameters = R"({
  "limit": {"type": "integer", "minimum": 0, "maximum": 1000000000,
            "description": "How many of the latest to show; 500 by default."}})";

const char* const kGetParameters = R"({
  "kernel_id": {"type": "string", "description": "Such as k2, or best."}})";

const char* const kExportParameters = R"({
  "out": {"type": "string", "minLength": 1, "description": "A folder that is new, empty or an earlier export."},
  "name": {"type": "string", "description": "The package's name."}})";

}  // namespace

ToolResult audit_result(const std::string& name, const judge::ProblemReport& report) {
  Json entry{{"problem", name}};
  entry.update(judge::to_json(report));
  return {status_of(report.failure),
          name + '\n' + judge::render(report) + (report.findings.empty() ? "nothing found\n" : ""), entry};
}

std::span<const ToolDefinition> all_tools() {
  static const std::vector<ToolDefinition> kTools{
      {kGetGpuSpecs, get_gpu_specs, "The device's architecture, memory, bandwidth, peak rates and limits.",
       Needs::Nothing, true},
      {"compile_kernel", compile_kernel,
       "Builds a kernel and constructs its ModelNew, without calling forward.", Needs::KernelAndProblem},
      {kRunCorrectness, run_correctness,
       "Builds a kernel, compares it with the reference on many inputs, and times it if it is right.",
       Needs::KernelAndProblem},
      {kProfileKernel, profile_kernel,
       "Says what limits a right kernel, how much is left to gain, and what to try next.",
       Needs::KernelAndProblem, true},
      {kDisassembleKernel, disassemble_kernel,
       "A kernel's machine code, led by its instruction mix, access widths and spills.",
       Needs::KernelAndProblem, true, Json::parse(kDisassembleParameters)},
      {"ert_roofline", ert_roofline,
       "The bandwidths, throughputs and launch time that the device was measured to reach.", Needs::Nothing,
       true},
      {"static_check", static_check,
       "Reads a kernel, without running it, for hazards and for breaches of the rules.", Needs::Kernel, true},
      {kTuneKernel,
       tune_kernel,
       "Builds, checks and times every combination of values for constants that the kernel defines with "
       "#define, constexpr, const or a Python assignment. Gives a table, and the fastest as a new kernel.",
       Needs::KernelAndProblem,
       false,
       Json::parse(kTuneParameters),
       {"constants"}},
      {kSubmitKernel, submit_kernel,
       "Gives a kernel its final verdict, on inputs that no earlier check has used.",
       Needs::KernelAndProblem},
      {kDescribeProblem, describe_problem,
       "The task: the reference, its inputs, the rules of the verdict, the baseline and an example kernel.",
       Needs::Problem, false, Json::parse(kDescribeParameters)},
      {"read_guide", read_guide,
       "A short guide to a kind of GPU kernel, with a tested example: reductions, matvec, products, "
       "attention, "
       "scans, gathers, or hopper for wgmma and TMA.",
       Needs::Nothing, true, Json::parse(kGuideParameters)},
      {.name = kListKernels,
       .description =
           "The kernels tried so far, with their parents, verdicts, times and notes, and which is the best.",
       .needs = Needs::Problem,
       .own_parameters = Json::parse(kListParameters),
       .look = list_kernels},
      {.name = kGetKernel,
       .description = "An earlier kernel's source, and its result.",
       .own_parameters = Json::parse(kGetParameters),
       .required = {"kernel_id"},
       .look = get_kernel},
      {.name = "export_kernel",
       .run = export_kernel,
       .description = "Judges a kernel on hard inputs too, and writes it as a package that needs PyTorch "
                      "alone, or as the solution for a suite.",
       .needs = Needs::KernelAndProblem,
       .own_parameters = Json::parse(kExportParameters),
       .required = {"out"},
       .writes_files = true},
      // From the first without a description on, they are for the fronts alone.
      {kAuditProblem, audit_problem},
      {kReportProfile, report_profile},
      {kProblemFacts, problem_facts},
      {kDescribeMachine, describe_machine},
  };
  return kTools;
}

}  // namespace winnow::service
