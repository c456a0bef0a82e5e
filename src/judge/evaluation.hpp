// All that the judge has to say about one candidate. docs/verdict.md describes the JSON.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/json_fwd.hpp"
#include "compile/builder.hpp"
#include "lint/finding.hpp"
#include "measure/activity.hpp"
#include "measure/statistics.hpp"

namespace winnow::judge {

enum class Verdict { Correct, Incorrect, BuildError, Crashed, Timeout, ProblemError, InfrastructureError };
constexpr auto names(Verdict) {
  return std::array{"correct", "incorrect",     "build_error",         "crashed",
                    "timeout", "problem_error", "infrastructure_error"};
}

// 0 for correct, 1 for the candidate's fault, 2 for the problem's and 3 for the machine's.
int exit_status(Verdict verdict);

// Over all the candidate's extensions.
struct BuildSummary {
  compile::BuildPath path = compile::BuildPath::None;
  bool cached = false;
  double seconds = 0;
  std::string fallback_reason;
  std::string remarks;
};

struct Trial {
  std::string draw;  // "own", "negated", "times 3", ...
  std::uint64_t seed = 0;
  std::string inputs;  // "float32[18, 44]"
  bool passed = false;
};

// Against the float64 reference, over the problem's own draws.
struct Errors {
  double max_abs = 0;
  double mean_abs = 0;
  double max_rel = 0;
  double allowance_used = 0;  // The worst element's error over its allowance, on any draw.
};

// One side's times, in microseconds.
struct Times {
  measure::Summary span;    // The headline: first start to last end on the device.
  measure::Summary kernel;  // The sum of the activities.
  measure::Summary host;    // From the call until the device is idle.
};

struct Timing {
  std::string timer;     // "cupti", "events" or "clock".
  std::string cache;     // "cold" or "warm".
  std::string baseline;  // "eager" or "compile"; of both, the faster.
  std::string inputs;    // The timed dtypes and sizes.
  Times candidate;
  Times reference;
  measure::Ratio speedup;
  measure::Outcome outcome = measure::Outcome::Tie;
  std::optional<double> eager_us;
  std::optional<double> compile_us;
  std::optional<double> candidate_joules;
  std::optional<double> reference_joules;
};

// The most that one call has allocated at once, beyond its inputs and weights.
struct PeakMemory {
  std::uint64_t candidate_bytes = 0;
  std::uint64_t reference_bytes = 0;
  std::string method;
};

// The least that a timed call has to do.
struct Work {
  std::uint64_t bytes = 0;               // Inputs and weights read once, outputs written once.
  std::uint64_t matrix_flops = 0;        // Of the reference's matrix products and convolutions.
  std::string dtype;                     // The coarsest floating-point type involved.
  std::uint64_t output_bytes = 0;        // Among `bytes`.
  std::uint64_t element_operations = 0;  // One for each element of each of the reference's operators.
};

// One of several recorded shapes.
struct ShapeTiming {
  std::string inputs;
  double candidate_us = 0;  // Medians.
  double reference_us = 0;
  measure::Ratio speedup;
  measure::Outcome outcome = measure::Outcome::Tie;
};

// A constant of the problem that --set or --fit has changed. The values are Python source.
struct SizeChange {
  std::string name;
  std::string from;
  std::string to;
};

// A shape that --vary-shapes has tried.
struct OtherShape {
  std::vector<SizeChange> sizes;
  std::string inputs;
  Verdict verdict = Verdict::Correct;
  std::string reason;  // Why it failed.
};

struct Generality {
  bool general = false;
  std::vector<OtherShape> tried;
};

// As KernelBench gives them, in milliseconds.
struct HarnessTimes {
  double mean = 0;
  double std = 0;
  double min = 0;
  double max = 0;
  int num_trials = 0;
};

// The result under KernelBench's rules.
struct HarnessResult {
  bool compiled = false;
  bool correctness = false;
  std::string reason;  // Why not.
  int passed_trials = 0;
  int trials = 0;
  std::optional<double> max_difference;
  std::string timer;
  std::optional<HarnessTimes> runtime;
  std::optional<HarnessTimes> ref_runtime;
};

struct Environment {
  std::string device;  // "cuda:0"
  std::string device_name;
  std::string driver;
  std::string torch;
};

struct Evaluation {
  Verdict verdict = Verdict::InfrastructureError;
  lint::Findings findings;
  BuildSummary build;
  std::vector<Trial> trials;  // Those that ran.
  int planned_trials = 0;
  std::optional<Errors> errors;
  std::optional<double> kernel_share;
  std::optional<double> sol;
  std::optional<Timing> timing;  // Only if the verdict is Correct.
  std::optional<PeakMemory> memory;
  std::optional<Work> work;
  std::vector<measure::Activity> activities;  // Of one call on the timed sizes.
  std::uint64_t seed = 0;
  std::string mode = "train";
  bool backward = false;
  int ranks = 1;
  std::vector<ShapeTiming> shapes;  // If the problem records several. `timing` is then that of the worst.
  std::vector<SizeChange> sizes;
  std::optional<Generality> other_shapes;
  std::optional<HarnessResult> kernelbench;
  std::string precision;
  bool loosened = false;  // The user or the problem has overruled the judge's defaults.
  std::vector<std::string> missing_sandbox_layers;
  std::string output;  // What the candidate printed, shortened.
  Environment environment;
  double seconds = 0;

  bool correct() const { return verdict == Verdict::Correct; }
  int passed_trials() const;
  // The geometric mean over `shapes`.
  double mean_speedup() const;
};

Json to_json(const std::vector<SizeChange>& sizes);
// "N 4096 -> 512, M 8 -> 2"
std::string render(const std::vector<SizeChange>& sizes);
Json to_json(const Evaluation& evaluation);

struct RenderOptions {
  bool speedup = true;  // Benchmarks hide the reference's time from the model.
};
// For a person or a model. Safe on a terminal.
std::string render(const Evaluation& evaluation, const RenderOptions& options = {});

}  // namespace winnow::judge
