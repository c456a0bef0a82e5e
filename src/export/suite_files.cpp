#include "export/suite_files.hpp"

#include "base/names.hpp"
#include "base/text.hpp"
#include "base/words.hpp"
#include "device/hardware_names.hpp"
#include "judge/warm/warm_problem.hpp"
#include "problem/solution.hpp"

namespace winnow::exporting {
namespace {

using judge::protocol::Bundled;
using problem::Binding;
using problem::SuiteKind;

constexpr const char* kSolutionFile = "solution.json";
constexpr const char* kSubmissionFile = "submission.py";

bool mentions(const Bundled& bundle, std::string_view word) {
  return std::ranges::any_of(bundle.files,
                             [&](const auto& file) { return base::contains(file.second, word); });
}

std::string language_of(const Bundled& bundle, SuiteKind format) {
  const bool is_sol = format == SuiteKind::Sol;
  if (bundle.binding != Binding::Python) {
    const bool has_cuda =
        std::ranges::any_of(bundle.files, [](const auto& file) { return file.first.ends_with(".cu"); });
    if (!is_sol) return has_cuda ? "cuda" : "cpp";
    return mentions(bundle, "cutlass/") ? "cutlass" : "cuda_cpp";
  }
  if (mentions(bundle, "import triton")) return "triton";
  if (is_sol) return mentions(bundle, "cutlass.cute") ? "cute_dsl" : "pytorch";
  return mentions(bundle, "import tilelang") ? "tilelang" : "python";
}

Json build_spec(const Bundled& bundle, SuiteKind format, const device::Specs& device) {
  Json spec{{"entry_point", bundle.entry_point}, {"destination_passing_style", bundle.takes_outputs}};
  const bool is_compiled = bundle.binding != Binding::Python;
  if (is_compiled) spec["binding"] = base::name_of(bundle.binding);
  if (format == SuiteKind::FlashInfer) {
    spec.update(
        {{"language", language_of(bundle, format)}, {"target_hardware", {device.gpu ? device.name : "CPU"}}});
    return spec;
  }
  spec.update({{"languages", {language_of(bundle, format)}},
               {"target_hardware", {device::is_among_hardware(device, {"B200"}) ? "B200" : "LOCAL"}}});
  // All three are spelled out, or the suite would add fast math.
  if (is_compiled) {
    spec["compile_options"] = {
        {"cflags", bundle.cflags}, {"cuda_cflags", bundle.cuda_cflags}, {"ld_flags", bundle.ld_flags}};
  }
  return spec;
}

std::string solution_json(const Bundled& bundle, const Order& order, SuiteKind format,
                          const device::Specs& device) {
  Json sources = Json::array();
  for (const auto& [path, content] : bundle.files)
    sources.push_back({{"path", path}, {"content", content.empty() ? "\n" : content}});
  return base::dump_json({{"name", order.name},
                          {"definition", order.problem.entry.task},
                          {"author", order.author},
                          {"spec", build_spec(bundle, format, device)},
                          {"sources", sources}},
                         2) +
         '\n';
}

std::string submission_text(const Bundled& bundle, const problem::SuiteTask& task,
                            const device::Specs& device) {
  std::string text;
  if (!mentions(bundle, "#!POPCORN leaderboard"))
    text += "#!POPCORN leaderboard " + base::one_line(task.name, 200) + '\n';
  const auto gpu = std::ranges::find_if(
      task.gpus, [&](const std::string& name) { return device::is_among_hardware(device, {name}); });
  if (gpu != task.gpus.end() && !mentions(bundle, "#!POPCORN gpu"))
    text += "#!POPCORN gpu " + base::one_line(*gpu, 200) + '\n';
  return text + bundle.files.begin()->second;
}

// Empty if there is none.
std::string obstacle_to(const Bundled& bundle, SuiteKind format) {
  if (!bundle.obstacle.empty())
    return "SOL-ExecBench forbids load_inline, so the kernel must become a C++ bundle, but " +
           bundle.obstacle;
  if (format == SuiteKind::Sol && bundle.binding == Binding::TvmFfi)
    return "SOL-ExecBench has no tvm-ffi binding";
  const bool is_one_module = bundle.files.size() == 1 && bundle.entry_point.ends_with(".py::custom_kernel");
  if (format == SuiteKind::GpuMode && !is_one_module)
    return "a submission is one Python file that defines custom_kernel";
  return {};
}

class SuiteExport {
 public:
  SuiteExport(judge::Judge& judge, const Order& order, const judge::Progress& progress)
      : judge_(judge),
        order_(order),
        progress_(progress),
        format_(order.format.value_or(order.problem.entry.suite)) {}

  Outcome carry_out(const Destination& destination) {
    judge::Options untimed = order_.options;
    untimed.timed = false;
    untimed.protocol = judge::Protocol::Winnow;
    outcome_.evaluation = judge_.evaluate(order_.problem, order_.candidate, untimed, progress_);
    if (!outcome_.evaluation.correct()) return outcome_;
    const auto failed = judge::failure_of([&] { write_and_try(destination); });
    if (failed && judge::exit_status(failed->verdict) == 3) throw base::MachineError(failed->finding.message);
    if (failed) refuse(failed->finding.message);
    return outcome_;
  }

 private:
  void refuse(const std::string& reason) {
    judge::Findings& findings = outcome_.evaluation.findings;
    findings.insert(findings.begin(),
                    judge::failure(judge::Verdict::Correct, judge::Code::NotExportable, reason).finding);
  }

  Bundled bundle(judge::WarmProblem& warm, const problem::SuiteTask& task) const {
    const auto smallest = std::ranges::min_element(task.workloads, {}, &problem::Workload::size);
    const judge::LoadedCandidate candidate =
        warm.load(order_.candidate, order_.options, {.progress = progress_});
    return candidate.worker().ask(
        judge::protocol::BundleSolution{static_cast<std::size_t>(smallest - task.workloads.begin()),
                                        format_ == SuiteKind::Sol},
        "while its files were collected");
  }

  void write_and_try(const Destination& destination) {
    const auto warm = judge_.open(order_.problem, order_.options);
    const problem::SuiteTask task = problem::task_in(warm->reference().problem().source).value();
    const Bundled bundled = bundle(*warm, task);
    if (const std::string obstacle = obstacle_to(bundled, format_); !obstacle.empty())
      return refuse(obstacle);

    const bool is_submission = format_ == SuiteKind::GpuMode;
    const std::string file = is_submission ? kSubmissionFile : kSolutionFile;
    const std::string text = is_submission ? submission_text(bundled, task, warm->device())
                                           : solution_json(bundled, order_, format_, warm->device());
    if (progress_) progress_("judging " + file);
    judge::Options both = order_.options;
    both.protocol = judge::Protocol::Native;
    judge::Evaluation written = judge_.evaluate(
        order_.problem,
        is_submission ? base::Source{file, text} : problem::read_solution(file, text, order_.problem.entry),
        both, progress_);
    if (!written.correct()) {
      const std::string reason = fmt::format("as {} it is {}: {}", file, base::name_of(written.verdict),
                                             written.findings.at(0).message);
      throw judge::failure(written.verdict, judge::Code::NotExportable, reason);
    }
    outcome_.evaluation = std::move(written);
    Files files{{file, text}};
    if (std::string traces = traces_of(task, format_, order_.name, outcome_.evaluation); !traces.empty())
      files[is_submission ? "results.txt" : "traces.jsonl"] = std::move(traces);
    destination.commit(files);
    SuiteFiles& made = outcome_.suite_files.emplace(SuiteFiles{base::name_of(format_), order_.folder});
    for (const auto& [name, content] : files) made.files.push_back(name);
    made.remarks = remarks(is_submission ? text : "");
  }

  std::vector<std::string> remarks(const std::string& submission) const {
    std::vector<std::string> said;
    if (const auto& native = outcome_.evaluation.native; native && !native->passed)
      said.emplace_back("The kernel is right by winnow's rules, but the suite's own would reject it.");
    if (base::contains(base::lower_case(submission), "stream"))
      said.emplace_back(
          "GPU MODE's server refuses a source that has the word 'stream' in it, as this one has.");
    return said;
  }

  judge::Judge& judge_;
  const Order& order_;
  const judge::Progress& progress_;
  SuiteKind format_;
  Outcome outcome_;
};

}  // namespace

Outcome export_for_suite(judge::Judge& judge, const Order& order, const Destination& destination,
                         const judge::Progress& progress) {
  return SuiteExport(judge, order, progress).carry_out(destination);
}

}  // namespace winnow::exporting
