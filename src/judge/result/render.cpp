#include <fmt/core.h>

#include "base/names.hpp"
#include "base/text.hpp"
#include "judge/result/evaluation.hpp"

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

std::string speedup_text(const measure::Ratio& speedup) {
  return fmt::format("{}x (95% interval {} to {})", ratio_text(speedup.value), ratio_text(speedup.low),
                     ratio_text(speedup.high));
}

const char* outcome_text(measure::Outcome outcome, const measure::Ratio& speedup) {
  if (outcome != measure::Outcome::Tie) return base::name_of(outcome);
  return speedup.low > 1 || speedup.high < 1 ? "tie, within what two processes differ by"
                                             : "tie, no clear change";
}

std::string loop_line(const Loop& loop, const RenderOptions& options) {
  const std::string line = fmt::format("in a loop  {} a call", base::format_microseconds(loop.candidate_us));
  if (!options.speedup) return line + '\n';
  return line + fmt::format(" against {}, {}: {}\n", base::format_microseconds(loop.reference_us),
                            speedup_text(loop.speedup), outcome_text(loop.outcome, loop.speedup));
}

std::string timing_lines(const Timing& timing, const RenderOptions& options) {
  const bool on_device = timing.timer != "clock";
  std::string text = times_line("candidate", timing.candidate, on_device);
  if (options.speedup) {
    const std::string opponent = timing.baseline == "eager"     ? "eager PyTorch"
                                 : timing.baseline == "compile" ? "compiled PyTorch"
                                                                : timing.baseline;
    text += times_line("reference", timing.reference, on_device);
    text += fmt::format("speedup    {} against {}: {}\n", speedup_text(timing.speedup), opponent,
                        outcome_text(timing.outcome, timing.speedup));
  }
  // By the clock alone, the two are the same measurement.
  if (timing.loop && on_device) text += loop_line(*timing.loop, options);
  if (options.speedup) {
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
        fmt::format("error      max abs {:.3g}, mean abs {:.3g}, max rel {:.3g}; {:.0f}% of the allowance",
                    errors->max_abs, errors->mean_abs, errors->max_rel, 100 * errors->allowance_used);
    if (errors->rms_used && errors->slope_used)
      text += fmt::format(", and {:.0f}% of the whole output's",
                          100 * std::max(*errors->rms_used, *errors->slope_used));
    text += '\n';
  }
  if (evaluation.hazards && evaluation.hazards->empty()) {
    text += has_code(evaluation.findings, Code::HazardsNotTried)
                ? "hazards    none found, of those that were tried\n"
                : "hazards    none found\n";
  }
  if (const auto& memory = evaluation.memory) {
    text +=
        fmt::format("memory     {} at the peak (reference {})\n", base::format_bytes(memory->candidate_bytes),
                    base::format_bytes(memory->reference_bytes));
  }
  if (evaluation.kernel_share)
    text += fmt::format("kernels    {:.0f}% of the device time is the candidate's own\n",
                        100 * *evaluation.kernel_share);
  if (evaluation.sol) {
    const std::string counted =
        evaluation.work ? fmt::format(", if all {} of the reference's tensors must move",
                                      base::format_bytes(static_cast<double>(evaluation.work->bytes)))
                        : "";
    text += fmt::format("sol        {:.2g} (the least possible time over the measured one{})\n",
                        *evaluation.sol, counted);
  }
  return text + build_line(evaluation.build);
}

std::string score_line(const std::optional<double>& score, const std::string& note) {
  return score ? fmt::format("score      {:.4g}: {}\n", *score, note) : "score      none: " + note + '\n';
}

std::string suite_lines(const SuiteTimes& suite, const RenderOptions& options) {
  const auto worst = std::ranges::find(suite.workloads, suite.worst, &WorkloadTime::number);
  if (worst == suite.workloads.end()) return {};
  std::string text = "workload   " + describe_workload(worst->number, worst->label) + '\n';
  if (suite.workloads.size() > 1) {
    text = "workloads  it ranks by " + base::format_microseconds(suite.ranking_us);
    if (options.speedup) text += fmt::format(", {}x", ratio_text(suite.ranking_speedup));
    text += fmt::format("; above is the worst, {}\n", describe_workload(worst->number, worst->label));
  }
  return options.speedup ? text + score_line(suite.score, suite.score_note) : text;
}

std::string shape_name(const Evaluation& evaluation, std::size_t index, const ShapeTiming& shape) {
  if (!evaluation.suite || index >= evaluation.suite->workloads.size()) return "shape      " + shape.inputs;
  const WorkloadTime& workload = evaluation.suite->workloads[index];
  return "workload   " + describe_workload(workload.number, workload.label);
}

std::string shape_lines(const Evaluation& evaluation, const RenderOptions& options) {
  std::string of_suite = evaluation.suite ? suite_lines(*evaluation.suite, options) : "";
  if (!evaluation.shapes) return of_suite;
  std::string text;
  std::size_t index = 0;
  for (const ShapeTiming& shape : evaluation.shapes->each) {
    text += shape_name(evaluation, index++, shape) + ": " + base::format_microseconds(shape.candidate_us);
    if (options.speedup)
      text += fmt::format(", {}x, {}", ratio_text(shape.speedup.value), base::name_of(shape.outcome));
    if (shape.loop && evaluation.timing->timer != "clock") {
      text += "; in a loop " + base::format_microseconds(shape.loop->candidate_us);
      if (options.speedup) text += fmt::format(", {}x", ratio_text(shape.loop->speedup.value));
    }
    if (shape.weight) text += fmt::format("; {:.3g}% of the calls", 100 * *shape.weight);
    text += '\n';
  }
  if (evaluation.suite) return text + of_suite;
  if (const auto& mean_us = evaluation.shapes->weighted_us) {
    text += "shapes     the mean call takes " + base::format_microseconds(*mean_us);
    if (options.speedup)
      text += fmt::format(", {}x", ratio_text(evaluation.shapes->weighted_speedup.value_or(0)));
    return text + "; above is the shape that costs the reference most\n";
  }
  if (!options.speedup) return text;
  return text + fmt::format("shapes     worst {}x (above), geometric mean {}x\n",
                            ratio_text(evaluation.timing->speedup.value),
                            ratio_text(evaluation.shapes->mean_speedup));
}

std::string scope_line(const Evaluation& evaluation) {
  return fmt::format("judged     {}, in {} mode{}\n",
                     evaluation.judged == Passes::Both ? "forward and backward" : "the forward pass only",
                     evaluation.mode,
                     evaluation.ranks > 1 ? fmt::format(", on each of {} ranks", evaluation.ranks) : "");
}

std::string sizes_line(const std::vector<SizeChange>& sizes) {
  if (sizes.empty()) return {};
  return fmt::format("sizes      {}; not comparable with the problem as published\n", render(sizes));
}

std::string generality_lines(const Generality& generality) {
  std::string text = fmt::format("kernel     {}, by {} other shapes\n", base::name_of(generality.outcome),
                                 generality.tried.size());
  for (const OtherShape& shape : generality.tried) {
    text += fmt::format("           {}: {}{}\n", render(shape.sizes), base::name_of(shape.verdict),
                        shape.reason.empty() ? "" : "; " + shape.reason);
  }
  return text;
}

std::string harness_line(const HarnessResult& result, const RenderOptions& options) {
  std::string text = "under KernelBench's rules: ";
  if (!result.correctness)
    return text + (result.compiled ? "incorrect; " : "not compiled; ") + result.reason + '\n';
  text += "correct";
  if (result.runtime) text += fmt::format(", mean {:.3g} ms", result.runtime->mean);
  if (options.speedup && result.runtime && result.ref_runtime) {
    text += fmt::format(" against {:.3g} ms, {}x", result.ref_runtime->mean,
                        ratio_text(result.ref_runtime->mean / result.runtime->mean));
  }
  return text + '\n';
}

std::string native_lines(const NativeResult& result, const RenderOptions& options) {
  std::string text = fmt::format("under the rules of {}: ", result.suite);
  if (!result.passed) return text + "failed; " + result.reason + '\n';
  text += "passed";
  if (result.time_ms) text += ", " + base::format_microseconds(1e3 * *result.time_ms);
  if (options.speedup && result.speedup) text += fmt::format(", {}x", ratio_text(*result.speedup));
  if (options.speedup && result.score) text += fmt::format(", score {:.4g}", *result.score);
  return text + '\n';
}

}  // namespace

std::string describe_workload(int number, const std::string& label) {
  return label.empty() ? std::to_string(number) : fmt::format("{} ({})", number, label);
}

std::string render(const std::vector<SizeChange>& sizes) {
  std::vector<std::string> parts;
  parts.reserve(sizes.size());
  for (const SizeChange& size : sizes)
    parts.push_back(fmt::format("{} {} -> {}", size.name, size.from, size.to));
  return base::join(parts, ", ");
}

std::string render(const Evaluation& evaluation, const RenderOptions& options) {
  std::string text = base::name_of(evaluation.verdict);
  if (evaluation.verdict == Verdict::BuildError && has_code(evaluation.findings, Code::MissingHardware))
    text = "compiled, but not run: without a GPU, that counts as " + text;
  if (evaluation.planned_trials > 0) {
    const Environment& where = evaluation.environment;
    text += fmt::format(
        ": {} of {} trials passed on {} (--seed {})", evaluation.passed_trials(), evaluation.planned_trials,
        where.device == "cpu" ? where.device : where.device + ", " + where.device_name, evaluation.seed);
  }
  text += '\n';
  text += sizes_line(evaluation.sizes);
  if (evaluation.timing)
    text +=
        timing_lines(*evaluation.timing, options) + shape_lines(evaluation, options) + scope_line(evaluation);
  if (evaluation.other_shapes) text += generality_lines(*evaluation.other_shapes);
  text += evaluation.correct() ? figure_lines(evaluation) + render(evaluation.findings)
                               : render(evaluation.findings) + figure_lines(evaluation);
  if (evaluation.kernelbench) {
    text += harness_line(*evaluation.kernelbench, options);
  } else if (evaluation.native) {
    text += native_lines(*evaluation.native, options);
  }
  // A crash's finding quotes the output already.
  if (const auto output = base::trim(evaluation.output);
      !output.empty() && !has_code(evaluation.findings, Code::Crash)) {
    text += fmt::format("the candidate printed:\n{}\n", base::shorten(output, 4000));
  }
  return base::printable(text);
}

std::string render(const ProblemReport& report) {
  std::string text;
  if (!report.failure) {
    text = fmt::format("inputs     {}\noutputs    {}\ntimed on   {}\n", base::join(report.inputs, ", "),
                       base::join(report.outputs, ", "), report.timed_inputs);
  }
  return base::printable(sizes_line(report.sizes) + text) + render(report.findings);
}

}  // namespace winnow::judge
