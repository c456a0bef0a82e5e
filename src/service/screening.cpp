#include "service/screening.hpp"

#include <fmt/core.h>

#include <atomic>
#include <map>
#include <set>
#include <utility>

#include "base/cancel.hpp"
#include "base/errors.hpp"
#include "base/parallel.hpp"
#include "base/text.hpp"
#include "base/waiting.hpp"
#include "base/words.hpp"
#include "device/specs.hpp"
#include "problem/solution.hpp"

namespace winnow::service {
namespace {

// Each holds a worker, and on a GPU a context with it, which takes as long to make as a small Triton variant.
constexpr int kMostBuildsAtOnce = 8;
constexpr int kMostJitLanes = 4;
// For all tunings together. More would take every place, and the driver would be busy with contexts that each
// serve one variant.
constexpr int kMostLanesOnADevice = 16;
constexpr double kLookSeconds = 0.05;

// Triton and the like compile inside the worker, and keep nothing for the next.
bool has_extensions(const std::string& code) {
  const auto solution = problem::solution_of(code);
  return base::contains(code, "cpp_extension") || (solution && solution->binding != problem::Binding::Python);
}

// Lanes side by side each take the next variant, in a worker that they keep.
class Screener {
 public:
  Screener(judge::Judge& judge, const ToolRequest& request, const std::vector<Variant>& variants,
           const judge::Progress& progress, const base::Deadline& time_up)
      : judge_(judge),
        request_(request),
        variants_(variants),
        progress_(progress),
        time_up_(time_up),
        tunings_(judge.tunings(judge.specs(request.options.device))) {
    ++tunings_;
  }
  Screener(const Screener&) = delete;
  ~Screener() { --tunings_; }

  void run() {
    const bool builds = has_extensions(request_.kernel.text);
    int lanes = 1;
    if (judge_.specs(request_.options.device).gpu) {
      lanes = std::clamp(base::usable_cores() / 2, 2, builds ? kMostBuildsAtOnce : kMostJitLanes);
    } else if (builds) {
      build_all();  // On the CPU a compiler would disturb the measurements.
    }
    base::for_each_in_parallel(lanes, lanes, [&](std::size_t lane) { run_lane(lane); });
  }

  void hand_over(std::vector<TunedVariant>& tried) {
    for (auto& [index, evaluation] : judged_) tried.push_back({variants_[index], std::move(evaluation)});
  }

 private:
  // The threads all wait for the same things.
  void say_once(std::string_view stage) {
    const std::lock_guard lock(mutex_);
    if (progress_ && said_.emplace(stage).second) progress_(stage);
  }

  void note(std::size_t index, judge::Evaluation evaluation) {
    base::throw_if_cancelled();  // Ctrl-C reaches the workers too, and their death is no verdict.
    const std::lock_guard lock(mutex_);
    judged_.emplace(index, std::move(evaluation));
  }

  // The first is always tried, so that there is a result.
  bool is_too_late_for(std::size_t index) const { return index > 0 && time_up_.passed(); }

  // Their libraries stay in the cache.
  void build_all() {
    const std::size_t count = variants_.size();
    say_once(fmt::format("building {} variant{}", count, count == 1 ? "" : "s"));
    base::for_each_in_parallel(count, std::min(base::usable_cores(), kMostBuildsAtOnce), [&](std::size_t i) {
      if (is_too_late_for(i)) return;
      const base::WaitListener listener([&](std::string_view notice) { say_once(notice); });
      const judge::BuildCheck built =
          judge_.build(request_.problem, source_of(request_, variants_[i]), request_.options);
      if (built.failure == judge::Verdict::BuildError)
        note(i, {*built.failure, built.findings, std::nullopt, built.build});
      ++built_;
    });
  }

  bool has_next() {
    const std::lock_guard lock(mutex_);
    return find_next();
  }

  // Under the mutex.
  bool find_next() {
    while (judged_.contains(next_)) ++next_;
    return next_ < variants_.size() && (next_ < built_ || !is_too_late_for(next_));
  }

  std::optional<std::size_t> take_next() {
    const std::lock_guard lock(mutex_);
    if (!find_next()) return std::nullopt;
    if (progress_)
      progress_(fmt::format("variant {} of {}: {}", next_ + 1, variants_.size(), label_of(variants_[next_])));
    return next_++;
  }

  bool is_open(std::size_t lane) const {
    return lane == 0 || std::cmp_less(lane, kMostLanesOnADevice / tunings_);
  }

  // One that is closed has no worker, and opens again when other tunings have ended.
  void run_lane(std::size_t lane) {
    const base::WaitListener listener([&](std::string_view notice) { say_once(notice); });
    const base::OnUnwind release_the_closed([&] { failed_ = true; });
    while (!failed_ && has_next()) {
      if (is_open(lane)) {
        screen_while_open(lane);
      } else {
        base::sleep_for(kLookSeconds);
      }
    }
  }

  void screen_while_open(std::size_t lane) {
    judge::Screening screening;
    while (const auto index = is_open(lane) ? take_next() : std::nullopt) {
      note(*index, judge_.evaluate(request_.problem, source_of(request_, variants_[*index]), request_.options,
                                   {}, variants_.size() > 1 ? &screening : nullptr));
    }
  }

  judge::Judge& judge_;
  const ToolRequest& request_;
  const std::vector<Variant>& variants_;
  const judge::Progress& progress_;
  const base::Deadline& time_up_;
  std::atomic<int>& tunings_;
  std::mutex mutex_;
  std::set<std::string> said_;
  std::atomic<bool> failed_ = false;
  std::size_t next_ = 0;
  // The first ones. Those are tried whatever the time, since their cost is spent.
  std::atomic<std::size_t> built_ = 0;
  std::map<std::size_t, judge::Evaluation> judged_;
};

}  // namespace

std::string label_of(const Variant& variant) {
  std::vector<std::string> parts;
  for (const auto& constant : variant.constants.items()) {
    const Json& value = constant.value();
    parts.push_back(constant.key() + "=" + (value.is_string() ? value.get<std::string>() : value.dump()));
  }
  return base::join(parts, " ");
}

base::Source source_of(const ToolRequest& request, const Variant& variant) {
  return {request.kernel.name, variant.code};
}

void screen_variants(judge::Judge& judge, const ToolRequest& request, const std::vector<Variant>& variants,
                     std::vector<TunedVariant>& tried, const judge::Progress& progress,
                     const base::Deadline& time_up) {
  Screener screener(judge, request, variants, progress, time_up);
  const base::OnUnwind keep_what_there_is([&] { screener.hand_over(tried); });
  screener.run();
  screener.hand_over(tried);
}

}  // namespace winnow::service
