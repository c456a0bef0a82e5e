#include "judge/sizes/sizer.hpp"

#include <fmt/format.h>

#include <cmath>
#include <utility>

#include "base/hash.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "judge/result/failure.hpp"
#include "judge/sizes/fit.hpp"
#include "judge/workers/size_worker.hpp"
#include "judge/workers/worker_pool.hpp"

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

struct Sizer::State {
  WorkerPool& workers;
  SizeWorker surveyor{workers};
  std::mutex mutex;
  std::map<std::string, SizedProblem> known;

  SizedProblem with(const base::Source& problem, std::vector<std::string> settings) {
    if (settings.empty()) return {problem, {}};
    Rewritten rewritten = surveyor.rewrite(problem, settings);
    return {std::move(rewritten.source), std::move(rewritten.changes), std::move(settings)};
  }

  SizedProblem fitted(const base::Source& problem, const Options& options, const MemoryModel& memory) {
    const Rewritten start = surveyor.rewrite(problem, options.set);
    const std::vector<Knob> knobs = find_knobs(start.numbers, options.set);
    const auto sized = [&](const std::vector<Knob>& turned) {
      std::vector<std::string> settings = options.set;
      for (std::string& setting : settings_for(turned, knobs)) settings.push_back(std::move(setting));
      return with(problem, std::move(settings));
    };
    const Fitting fitting = fit_knobs(knobs, memory, [&](const std::vector<Knob>& turned) {
      return surveyor.footprint(sized(turned).source, options);
    });
    // What is wrong with a broken problem matters more than its size.
    if (fitting.fits || fitting.footprint.outcome == Footprint::Outcome::Fails) return sized(fitting.knobs);
    throw cannot_fit(fitting, sized(fitting.knobs).changes, memory);
  }

  // A GPU refuses an allocation that is too large. Linux grants it, and later kills some process or other.
  void refuse_the_hopeless(const base::Source& problem, const Options& options, const MemoryModel& memory) {
    const device::Specs& device = workers.specs(options.device);
    if (device.gpu ||
        sizeof(float) * most_elements_spelled(problem.text) < static_cast<double>(device.memory_bytes))
      return;
    const Footprint footprint = surveyor.footprint(problem, options);
    if (memory.hopeless(footprint)) throw too_large(footprint, device);
  }
};

Sizer::Sizer(WorkerPool& workers) : state_(new State{workers}) {}
Sizer::~Sizer() = default;

SizeWorker& Sizer::surveyor() { return state_->surveyor; }

MemoryModel Sizer::memory_model(const Options& options) {
  const device::Specs& device = state_->workers.specs(options.device);
  return {device.memory_bytes, device.id.is_cuda(), options};
}

SizedProblem Sizer::apply(const base::Source& problem, const Options& options) {
  const bool fit = options.fit || options.fit_mb;
  const MemoryModel memory = memory_model(options);
  const Json question{to_json(problem),  options.set,      fit,           memory.budget(), memory.gpu(),
                      options.precision, options.backward, options.ranks, options.mode};
  const std::string key = base::LabelledHash().add("question", base::dump_json(question)).hex();
  {
    const std::lock_guard lock(state_->mutex);
    if (const auto known = state_->known.find(key); known != state_->known.end()) return known->second;
  }
  SizedProblem sized = fit ? state_->fitted(problem, options, memory) : state_->with(problem, options.set);
  if (!fit) state_->refuse_the_hopeless(sized.source, options, memory);

  const std::lock_guard lock(state_->mutex);
  if (state_->known.size() >= kSizingsKept) state_->known.clear();
  return state_->known[key] = std::move(sized);
}

}  // namespace winnow::judge
