#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/json_fwd.hpp"
#include "compile/builder.hpp"

namespace winnow::judge {

enum class Precision { AsMade, Fp32, Tf32, Fp16, Bf16 };
constexpr auto names(Precision) { return std::array{"default", "fp32", "tf32", "fp16", "bf16"}; }

enum class Draws { All, Own };
constexpr auto names(Draws) { return std::array{"all", "own"}; }

enum class Baseline { Eager, Compile, Both };
constexpr auto names(Baseline) { return std::array{"eager", "compile", "both"}; }

enum class Mode { Auto, Train, Eval };
constexpr auto names(Mode) { return std::array{"auto", "train", "eval"}; }

enum class Protocol { Winnow, KernelBench };
constexpr auto names(Protocol) { return std::array{"winnow", "kernelbench"}; }

enum class Timer { Auto, Events };
constexpr auto names(Timer) { return std::array{"auto", "events"}; }

// Each field is the option of `winnow eval` with that name.
struct Options {
  std::string device;  // Empty: a GPU if there is one.
  // Without one, the judge picks a secret seed for each problem and keeps it while that problem is warm.
  std::optional<std::uint64_t> seed;
  Precision precision = Precision::AsMade;
  compile::BuildMode build = compile::BuildMode::Auto;
  double timeout = 120;  // Seconds that the candidate's own code may run. Builds have a limit of their own.
  int trials = 5;        // Of the problem's own draws.
  bool strict = false;
  bool require_kernel = false;
  std::optional<double> min_kernel_share;
  std::optional<double> tolerance;
  Draws draws = Draws::All;
  bool sanitize = false;
  bool require_sandbox = false;
  bool warm_cache = false;
  Baseline baseline = Baseline::Eager;
  bool energy = false;
  std::vector<std::string> allow_read;
  std::vector<std::string> set;  // Each is NAME=VALUE.
  bool fit = false;
  std::optional<double> fit_mb;  // Implies `fit`.
  bool vary_shapes = false;
  int ranks = 1;
  Mode mode = Mode::Auto;
  bool backward = false;
  Protocol protocol = Protocol::Winnow;
  Timer timer = Timer::Auto;
  std::optional<int> timed_calls;  // The least number, of each side.
  double timeout_scale = 0;        // The timeout grows by this many times what the reference needs.
};

// Throws a UsageError that names the option.
void validate(const Options& options);
Json to_json(const Options& options);
// Missing keys keep their defaults. Throws UsageError for an unknown key, a wrong type or a bad value.
Options options_from_json(const Json& json);

}  // namespace winnow::judge
