#include <fmt/core.h>

#include "base/names.hpp"
#include "base/text.hpp"
#include "judge/judge.hpp"

namespace winnow::judge {
namespace {

std::string times_line(std::string_view side, const Times& times, bool with_host) {
  const auto us = base::format_microseconds;
  std::string line = fmt::format("{:<10} median {}, mean {}, std {} ({} calls)", side, us(times.span.median),
                                 us(times.span.mean), us(times.span.std), times.span.samples);
  if (with_host) line += fmt::format("; kernels {}, host {}", us(times.kernel.median), us(times.host.median));
  return line + '\n';
}

std::string ratio_text(double ratio) {
  return fmt::format("{:.{}f}", ratio, ratio >= 100 ? 0 : ratio >= 0.1 ? 2 : 4);
}

std::string timing_lines(const Timing& timing, const RenderOptions& options) {
  const bool on_device = timing.timer != "clock";
  std::string text = times_line("candidate", timing.candidate, on_device);
  if (options.speedup) {
    text += times_line("reference", timing.reference, on_device);
    const char* outcome =
        timing.outcome == measure::Outcome::Tie ? "tie, no clear change" : base::name_of(timing.outcome);
    text += fmt::format("speedup    {}x (95% interval {} to {}) against {} PyTorch: {}\n",
                        ratio_text(timing.speedup.value), ratio_text(timing.speedup.low),
                        ratio_text(timing.speedup.high), timing.baseline == "eager" ? "eager" : "compiled",
                        outcome);
    if (timing.eager_us && timing.compile_us) {
      text += fmt::format("baselines  eager {}, compiled {}\n", base::format_microseconds(*timing.eager_us),
                          base::format_microseconds(*timing.compile_us));
    }
  }
  text += fmt::format("timed on   {}; timer {}, {} cache\n",
                      timing.inputs.empty() ? "no inputs" : timing.inputs, timing.timer, timing.cache);
  if (options.speedup && timing.candidate_joules && timing.reference_joules) {
    text += fmt::format(
        "energy     {:.3g} mJ a call (reference {:.3g} mJ), of the whole GPU, in calls back to back\n",
        *timing.candidate_joules * 1e3, *timing.reference_joules * 1e3);
  }
  return text;
}

std::string build_line(const BuildSummary& build) {
  if (build.path == compile::BuildPath::None) return {};
  return fmt::format(
      "build      {} path, {}{}\n", base::name_of(build.path),
      build.cached ? "cached" : fmt::format("{:.1f} s", build.seconds),
      build.fallback_reason.empty() ? "" : "; the fast path did not serve: " + build.fallback_reason);
}

std::string figure_lines(const Evaluation& evaluation) {
  std::string text;
  if (const auto& errors = evaluation.errors; errors && evaluation.correct()) {
    text +=
        fmt::format("error      max abs {:.3g}, mean abs {:.3g}, max rel {:.3g}; {:.0f}% of the allowance\n",
                    errors->max_abs, errors->mean_abs, errors->max_rel, 100 * errors->allowance_used);
  }
  if (const auto& memory = evaluation.memory) {
    text +=
        fmt::format("memory     {} at the peak (reference {})\n", base::format_bytes(memory->candidate_bytes),
                    base::format_bytes(memory->reference_bytes));
  }
  if (evaluation.kernel_share)
    text += fmt::format("kernels    {:.0f}% of the device time is the candidate's own\n",
                        100 * *evaluation.kernel_share);
  if (evaluation.sol)
    text +=
        fmt::format("sol        {:.2g} (the least possible time over the measured one)\n", *evaluation.sol);
  return text + build_line(evaluation.build);
}

}  // namespace

std::string render(const Evaluation& evaluation, const RenderOptions& options) {
  std::string text = base::name_of(evaluation.verdict);
  if (evaluation.planned_trials > 0) {
    text += fmt::format(": {} of {} trials passed on {} (--seed {})", evaluation.passed_trials(),
                        evaluation.planned_trials, evaluation.environment.device, evaluation.seed);
  }
  text += '\n';
  if (evaluation.timing) text += timing_lines(*evaluation.timing, options);
  text += evaluation.correct() ? figure_lines(evaluation) + lint::render(evaluation.findings)
                               : lint::render(evaluation.findings) + figure_lines(evaluation);
  // A crash's finding quotes the output already.
  if (const auto output = base::trim(evaluation.output);
      !output.empty() && !lint::has_code(evaluation.findings, "crash")) {
    text += fmt::format("the candidate printed:\n{}\n", base::shorten(output, 1000));
  }
  return base::printable(text);
}

std::string render(const ProblemReport& report) {
  std::string text;
  if (!report.failure) {
    text = fmt::format("inputs     {}\noutputs    {}\ntimed on   {}\n", base::join(report.inputs, ", "),
                       base::join(report.outputs, ", "), report.timed_inputs);
  }
  return base::printable(text) + lint::render(report.findings);
}

}  // namespace winnow::judge
