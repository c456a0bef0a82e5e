#include "judge/sizes/sizer.hpp"

#include <fmt/format.h>

#include "base/hash.hpp"
#include "base/text.hpp"
#include "judge/sizes/fit.hpp"
#include "judge/sizes/workloads.hpp"

namespace winnow::judge {
namespace {

constexpr std::size_t kSizingsKept = 256;

// A cheap sieve, so that the usual small problem never pays the seconds that an estimate takes: the product
// of the numbers in its top-level assignments, with the largest twice, as for a square matrix.
double most_elements_spelled(std::string_view text) {
  double product = 1;
  double largest = 1;
  for (std::string_view line : base::split(text, '\n')) {
    line = line.substr(0, line.find('#'));
    const std::size_t equals = line.find('=');
    if (equals == std::string_view::npos || line.find_first_of(" \t") == 0) continue;
    if (line.find("**") != std::string_view::npos || line.find("<<") != std::string_view::npos)
      return HUGE_VAL;
    double number = 0;
    for (const char letter : std::string(line.substr(equals)) + ' ') {
      if (letter >= '0' && letter <= '9') {
        number = 10 * number + (letter - '0');
      } else if (letter != '_') {
        largest = std::max(largest, number);
        product *= std::max(std::exchange(number, 0), 1.0);
      }
    }
  }
  return product * largest;
}

Failure cannot_fit(const Fitting& smallest, const std::vector<SizeChange>& changes,
                   const MemoryModel& memory) {
  const double need = memory.need(smallest.footprint);
  const std::string sizes = changes.empty() ? "No module-level constant makes it smaller"
                                            : "The smallest sizes found are " + render(changes);
  return failure(
      Verdict::InfrastructureError, Code::CannotFit,
      fmt::format("the problem cannot be shrunk to {}: judging it takes at least {:.0f} MB, and its "
                  "weights alone are {}. {}",
                  base::format_bytes(memory.budget()), std::ceil(need / (1 << 20)),
                  base::format_bytes(smallest.footprint.weights), sizes),
      "allow more memory, choose sizes with --set, or move the problem's sizes into constants");
}

Failure too_large(const Footprint& footprint, const device::Specs& device) {
  return failure(
      Verdict::InfrastructureError, Code::OutOfMemory,
      fmt::format("the problem is too large for this machine's {} of memory: one call has {} of inputs "
                  "and {} of weights, and allocates {} more",
                  base::format_bytes(static_cast<double>(device.memory_bytes)),
                  base::format_bytes(footprint.inputs), base::format_bytes(footprint.weights),
                  base::format_bytes(footprint.peak)),
      "shrink it with --fit, or choose its sizes with --set");
}

}  // namespace

SizedProblem Sizer::with(problem::Problem problem, std::vector<std::string> settings) {
  if (settings.empty()) return {std::move(problem), {}};
  protocol::Rewritten rewritten = worker_.rewrite(problem, settings);
  problem.source.text = std::move(rewritten.text);
  return {std::move(problem), std::move(rewritten.changes), std::move(settings)};
}

SizedProblem Sizer::fitted(const problem::Problem& problem, const Options& options) {
  const MemoryModel memory = memory_model(options);
  const std::vector<Knob> knobs = find_knobs(worker_.rewrite(problem, options.set).numbers, options.set);
  const auto sized = [&](const std::vector<Knob>& turned) {
    std::vector<std::string> settings = options.set;
    for (std::string& setting : settings_for(turned, knobs)) settings.push_back(std::move(setting));
    return with(problem, std::move(settings));
  };
  const Fitting fitting = fit_knobs(knobs, memory, [&](const std::vector<Knob>& turned) {
    return worker_.footprint(sized(turned).problem, options.mode, &problem);
  });
  // What is wrong with a broken problem matters more than its size.
  if (fitting.fits || fitting.footprint.outcome == Footprint::Outcome::Fails) return sized(fitting.knobs);
  throw cannot_fit(fitting, sized(fitting.knobs).changes, memory);
}

// A GPU refuses an allocation that is too large. Linux grants it, and later kills some process or other.
void Sizer::refuse_the_hopeless(const problem::Problem& problem, const Options& options) {
  const device::Specs& device = workers_.specs(options.device);
  if (device.gpu ||
      sizeof(float) * most_elements_spelled(problem.source.text) < static_cast<double>(device.memory_bytes))
    return;
  const Footprint footprint = worker_.footprint(problem, options.mode);
  if (memory_model(options).hopeless(footprint)) throw too_large(footprint, device);
}

MemoryModel Sizer::memory_model(const Options& options) {
  const device::Specs& device = workers_.specs(options.device);
  return {device.memory_bytes, device.id.is_cuda(), options};
}

SizedProblem Sizer::apply(problem::Problem problem, const Options& all_options) {
  const Options options = options_of<ProblemOptions, SizeOptions>(all_options, all_options);
  if (!workers_.confinement()) problem.source = base::located(std::move(problem.source));
  const std::string key = base::LabelledHash()
                              .add("problem", base::dump_json(base::json_of(problem)))
                              .add("options", key_of(options))
                              .hex();
  {
    const std::lock_guard lock(mutex_);
    if (worker_.refresh()) known_.clear();
    if (const auto known = known_.find(key); known != known_.end()) return known->second;
  }
  const bool fit = options.fit || options.fit_mb;
  SizedProblem sized;
  if (problem.entry.are_functions()) {
    sized = with(std::move(problem), options.set);
    narrow_workloads(sized, options, memory_model(options), workers_.specs(options.device));
  } else {
    if (!options.workloads.empty())
      throw base::UsageError("--workloads is for a problem of SOL-ExecBench, FlashInfer Trace or GPU MODE");
    sized = fit ? fitted(problem, options) : with(problem, options.set);
    if (!fit) refuse_the_hopeless(sized.problem, options);
  }

  const std::lock_guard lock(mutex_);
  if (known_.size() >= kSizingsKept) known_.clear();
  return known_[key] = std::move(sized);
}

}  // namespace winnow::judge
